"""Markers, annotated types and checks for declaring the properties of cloud types."""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cache
from typing import Annotated, Any, Final, TypeVar

from pydantic import AfterValidator, BaseModel, Field

from stoker.clouds.addressing import parse_address
from stoker.clouds.cloud import Cloud
from stoker.clouds.errors import Invalid
from stoker.model.ports import parse_cidr
from stoker.model.values import UNKNOWN, Json, JsonObject
from stoker.plugin import CustomConstraint, InPlace, Problem, RefersTo


@dataclass(frozen=True, slots=True)
class Uses:
    """Any value but the default needs this feature, or this capability, of the cloud."""

    feature: str
    when: Callable[[Json], bool] | None = None  # Narrows the values; it may be given UNKNOWN.


# As a feature: the neutral model lacks it. A cloud that rehearses warns, and any other refuses.
REHEARSAL: Final = "rehearsal"
EC2_ONLY: Final = "ec2 only"  # Likewise, but `ec2` honours it.
TAGS: Final = "tags"  # A cloud whose objects take none warns.


def rehearsed_unless(*usual: Json) -> Uses:
    """For a property of which the neutral model gives only these values."""
    words = {str(each).lower() for each in usual}
    return Uses(REHEARSAL, lambda value: str(value).lower() not in words)


def on_ec2_unless(*usual: Json) -> Uses:
    """As `rehearsed_unless`, for a property that `ec2` honours."""
    return Uses(EC2_ONLY, rehearsed_unless(*usual).when)


def is_ec2(cloud: Cloud) -> bool:
    return "ec2" in cloud.providers


# A change to it replaces the resource, as it does in AWS.
RehearsedFixed = Annotated[
    Any,
    rehearsed_unless(False),
    Field(description="Only rehearsed: `sim` and `local` warn, and other clouds refuse it."),
]
Rehearsed = Annotated[RehearsedFixed, InPlace]
T = TypeVar("T")
OnEc2 = Annotated[
    T | None,
    on_ec2_unless(False),
    Field(description="Only `ec2` honours it: `sim` and `local` warn, and other clouds refuse it."),
]

# A model may have a classmethod `partial_specs(given)`. It yields a property's name, and a spec
# with only that property filled in, for `Cloud.vet`. `given` may hold UNKNOWN.
PartialSpecs = Iterator[tuple[str, object]]
PLACEHOLDER: Final = "something"  # In a partial spec, an id or an address that is not yet known.


class _Passed:
    pass


# Only OpenStack has the property. Any value but its default goes to the cloud as an extra.
Passed: Final = _Passed()


def _address(text: str) -> str:
    try:
        return str(parse_address(text))
    except Invalid as error:
        raise ValueError(str(error)) from None


def _optional_address(text: str) -> str:
    return text and _address(text)


def _cidr(text: str) -> str:
    if "/" not in text:
        raise ValueError(f'"{text}" is not a CIDR, such as 192.0.2.0/24')
    return parse_cidr(text)


def _address_or_cidr(text: str) -> str:
    return parse_cidr(text) if "/" in text else _address(text)


def _mac_address(text: str) -> str:
    if not re.fullmatch(r"[0-9a-f]{2}(:[0-9a-f]{2}){5}", text, re.IGNORECASE):
        raise ValueError(f'"{text}" is not a MAC address, such as fa:16:3e:00:00:01')
    return text.lower()


IpAddress = Annotated[str, CustomConstraint("ip_addr"), AfterValidator(_optional_address)]
Cidr = Annotated[str, CustomConstraint("net_cidr"), AfterValidator(_cidr)]
IpOrCidr = Annotated[str, CustomConstraint("ip_or_cidr"), AfterValidator(_address_or_cidr)]
MacAddress = Annotated[str, CustomConstraint("mac_addr"), AfterValidator(_mac_address)]

# Names or ids of cloud objects. `preflight` looks each one up.
FlavorRef = Annotated[str, CustomConstraint("nova.flavor")]
ImageRef = Annotated[str, CustomConstraint("glance.image")]
KeyPairRef = Annotated[str, CustomConstraint("nova.keypair")]
ServerRef = Annotated[str, CustomConstraint("nova.server"), RefersTo("instance")]
ZoneRef = Annotated[str, CustomConstraint("nova.zone")]
NetworkRef = Annotated[str, CustomConstraint("neutron.network"), RefersTo("network")]
PortRef = Annotated[str, CustomConstraint("neutron.port"), RefersTo("port")]
RouterRef = Annotated[str, CustomConstraint("neutron.router"), RefersTo("router")]
SecurityGroupRef = Annotated[
    str, CustomConstraint("neutron.security_group"), RefersTo("security_group")
]
SubnetRef = Annotated[str, CustomConstraint("neutron.subnet"), RefersTo("subnet")]
SnapshotRef = Annotated[str, CustomConstraint("cinder.snapshot")]
VolumeRef = Annotated[str, CustomConstraint("cinder.volume"), RefersTo("volume")]
# As SecurityGroupRef, where Heat's schema has no constraint and so nothing is looked up early.
GroupName = Annotated[str, RefersTo("security_group")]


def is_set(value: Json, default: Json) -> bool:
    return value not in (None, "", [], {}, default)


def extras_of(properties: BaseModel) -> JsonObject:
    """The `Passed` properties that are set, under the names that templates use."""
    extras: JsonObject = {}
    model: type = type(properties)
    for key, default in _passed(model):
        if (value := getattr(properties, key)) is not None and is_set(value, default):
            extras |= properties.model_dump(include={key}, by_alias=True, exclude_none=True)
    return extras


@cache
def _passed(model: type[BaseModel]) -> list[tuple[str, Json]]:
    fields = model.model_fields.items()
    return [(key, field.default) for key, field in fields if Passed in field.metadata]


def given_among(given: JsonObject, *names: str) -> list[str]:
    return [name for name in names if given.get(name) not in (None, "", [])]


def at_most_one(given: JsonObject, *names: str) -> Iterator[Problem]:
    """An unknown value may yet turn out to be null, so it does not count."""
    found = [name for name in names if given.get(name) not in (None, "", [], UNKNOWN)]
    if len(found) > 1:
        yield Problem((found[1],), f"give only one of {_listed(found, 'and')}", about_key=True)


def at_least_one(given: JsonObject, *names: str) -> Iterator[Problem]:
    if not given_among(given, *names):
        yield Problem((), f"give one of {_listed(names, 'or')}")


def exactly_one(given: JsonObject, *names: str) -> Iterator[Problem]:
    yield from at_least_one(given, *names)
    yield from at_most_one(given, *names)


def known_maps(value: Any) -> list[JsonObject]:
    """The maps in a list property, as far as they are known."""
    return [each for each in value if isinstance(each, dict)] if isinstance(value, list) else []


def known_text(value: Json) -> str:
    return value if isinstance(value, str) else ""


def _listed(names: Iterable[str], joiner: str) -> str:
    *others, last = (f'"{name}"' for name in names)
    return f"{', '.join(others)} {joiner} {last}"
