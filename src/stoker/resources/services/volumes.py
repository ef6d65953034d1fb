"""The volumes of a service's units. Each belongs to a unit's number, and outlives the unit."""

import hashlib
import itertools
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Annotated

from pydantic import Field

from stoker.clouds.compute import InstanceState
from stoker.clouds.features import Feature
from stoker.clouds.volumes import Volume, VolumeSpec
from stoker.model.values import UNKNOWN, Json, JsonObject, has_unknown
from stoker.plugin import InPlace, Outcome, Properties, ResourceContext, Step
from stoker.plugin.private.groups import DetailedMember
from stoker.plugin.private.nesting import ChildInputs, Member
from stoker.resources.groups import members
from stoker.resources.groups.rules import recorded_companions, state_of
from stoker.resources.services.properties import Constraints, path_slug
from stoker.resources.shared.finder import Finder
from stoker.resources.shared.volumes import VolumeResource

TAG = "volume_tag"  # In the service's state. It makes its volumes' names unique in the cloud.
_TYPE = "Stoker::UnitVolume"


class UnitVolumeProperties(Properties):
    name: str
    path: str
    number: int = Field(description="That of its unit.")
    size: Annotated[int, InPlace]
    # These decide its zone when it is made.
    constraints: Annotated[Constraints | None, InPlace] = None
    subnet: Annotated[str | None, InPlace] = None


class UnitVolume(VolumeResource[UnitVolumeProperties]):
    """A volume of a service's unit. Only a Stoker::Service makes one."""

    async def create(self, step: Step, wanted: UnitVolumeProperties) -> Outcome:
        await step.save(id=None, **{members.COMPANION: True})
        return await super().create(step, wanted)

    async def restore(self, step: Step, recorded: UnitVolumeProperties, snapshot: Json) -> Outcome:
        """Its unit is stopped so that it writes nothing over it, and is restored next."""
        for each in (await self.existing(step)).attachments:
            await step.cloud.compute.set_state(
                step.project, each.instance_id, InstanceState.STOPPED
            )
        return await super().restore(step, recorded, snapshot)

    async def spec(self, step: ResourceContext, wanted: UnitVolumeProperties) -> VolumeSpec:
        made = await step.cloud.things.owned(Volume, step.token)
        zone = made.zone if made else await _zone(step, wanted)
        return VolumeSpec(name=wanted.name, size_gib=wanted.size, zone=zone)


async def _zone(step: ResourceContext, wanted: UnitVolumeProperties) -> str:
    """Its unit must run where it is, so volumes are spread over the zones that suit the units."""
    if not step.cloud.lacks(Feature.ZONELESS_VOLUMES):
        return ""
    find, bounds = Finder.of(step), (wanted.constraints or Constraints.parse({})).neutral()
    if wanted.subnet and (zone := (await find.subnet(wanted.subnet)).zone):
        return zone
    zones = [await find.zone(each) for each in bounds.zones] or await step.cloud.compute.zones()
    offering = (await find.matching(bounds)).zones
    zones = [each for each in zones if each in offering] or zones
    return zones[(wanted.number - 1) % len(zones)]


def wanted_by(inputs: ChildInputs) -> list[JsonObject] | None:
    """The service's `volumes`, or None while their paths are not known."""
    given = inputs.properties.get("volumes") or []
    if given is UNKNOWN or any(each is UNKNOWN or has_unknown(each["path"]) for each in given):
        return None
    return [{**each, "path": each["path"].rstrip("/")} for each in given]


def mounts(inputs: ChildInputs, member: str) -> dict[str, JsonObject]:
    """For each volume of one unit, by the name of its resource: its path and its cloud's name."""
    number = members.serial(member)
    return {
        _resource_name(number, each["path"]): {
            "path": each["path"],
            "volume": _cloud_name(inputs, number, each["path"]),
        }
        for each in wanted_by(inputs) or ()
    }


def definitions(inputs: ChildInputs, names: Sequence[str]) -> Mapping[str, Member]:
    """The volumes of these units, and those that units which have gone left behind."""
    placement = {key: inputs.properties.get(key) for key in ("constraints", "subnet")}
    found = {}
    for name, number, each in _volumes(inputs, names):
        properties = {"name": _cloud_name(inputs, number, each["path"]), "number": number}
        properties |= each | {k: v for k, v in placement.items() if v is not None}
        secret = inputs.secret.intersection(placement)
        found[name] = DetailedMember(_TYPE, properties, secret=secret, internal=True)
    return found


def resource_names(inputs: ChildInputs, names: Sequence[str]) -> list[str]:
    """Those of `definitions`, with the volumes that have not been read."""
    return sorted(_unread(inputs).union(name for name, _, _ in _volumes(inputs, names)))


def unread_partners(inputs: ChildInputs) -> set[str]:
    """The volumes of the units that have been read, and the units of such volumes."""
    read, recorded = _read(inputs), recorded_companions(inputs)
    if not recorded:
        return set()
    units = {f"member-{number}" for number in _numbers(read)}
    units = units.union(read).intersection(state_of(inputs)["members"])
    return units.union(name for unit in units for name in mounts(inputs, unit)).difference(read)


def _volumes(inputs: ChildInputs, names: Sequence[str]) -> Iterator[tuple[str, int, JsonObject]]:
    """Each one's resource name, its unit's number, and its entry in the service's `volumes`."""
    read, numbers = _read(inputs), set(map(members.serial, names))
    for number, each in itertools.product(
        sorted(numbers | _numbers(read)), wanted_by(inputs) or ()
    ):
        if (name := _resource_name(number, each["path"])) in read or number in numbers:
            yield name, number, each


def member_names(inputs: ChildInputs, known: Sequence[str], size: int) -> list[str]:
    """The highest numbers leave first. New units take the volumes that were kept, lowest first."""
    names = sorted(known, key=members.serial)[:size]
    taken = set(map(members.serial, names))

    def free_numbers() -> Iterator[int]:
        kept = _numbers([*_read(inputs), *_unread(inputs)]) - taken
        yield from sorted(kept)
        yield from (each for each in itertools.count(1) if each not in taken and each not in kept)

    return [*names, *(f"member-{n}" for n in itertools.islice(free_numbers(), size - len(names)))]


def _read(inputs: ChildInputs) -> Collection[str]:
    return inputs.existing.resources if inputs.existing else ()


def _unread(inputs: ChildInputs) -> set[str]:
    """The volumes that only the service's state tells of."""
    partial = inputs.existing and inputs.existing.partial
    return recorded_companions(inputs).difference(_read(inputs)) if partial else set()


def _numbers(names: Collection[str]) -> set[int]:
    """Those of the volumes among these resources."""
    return {int(name.split("-")[1]) for name in names if name.startswith("volume-")}


def _resource_name(number: int, path: str) -> str:
    return f"volume-{number}-{path_slug(path)}"


def _cloud_name(inputs: ChildInputs, number: int, path: str) -> Json:
    """A unit names its volume so, because a restore gives a volume a new id on some clouds."""
    digest = hashlib.sha256(path.encode()).hexdigest()[:8]
    tag = state_of(inputs).get(TAG)
    return f"unit-{number}-{digest}-{tag}" if tag else UNKNOWN
