from itertools import product
from typing import Annotated, Any, Literal

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import AfterValidator, Field, field_validator

from stoker.catalog.registry import TypeRegistry
from stoker.model.values import UNKNOWN
from stoker.plugin import (
    CamelProperties,
    CustomConstraint,
    FreeForm,
    Ignored,
    Immutable,
    InPlace,
    Problem,
    Properties,
    Renamed,
)
from stoker.plugin.properties import OnChange, PropertyError


class Rule(Properties):
    port: int = Field(80, ge=1, le=65535)
    protocol: Literal["tcp", "udp"] = "tcp"


class CloudObject(Properties):
    name: Annotated[str, InPlace, CustomConstraint("dns_name")] = Field(description="Its name.")
    size: Annotated[int, Immutable] = 1
    ratio: float | None = None
    on: bool = False
    rules: list[Rule] = Field(default_factory=list)
    labels: dict[str, str] | None = None
    network: str | None = None
    network_id: Annotated[str | None, Renamed("network")] = None
    kernel: Annotated[str | None, Ignored("images bring their own")] = None
    anything: Any = None

    @field_validator("network")
    @classmethod
    def no_spaces(cls, value):
        if " " in value:
            raise ValueError(f"{value} holds a space")
        return value

    @classmethod
    def cross_check(cls, given):
        if "ratio" in given and "size" in given:
            yield Problem(("ratio",), "give either ratio or size")


def errors(given, secret=()):
    return [str(each) for each in CloudObject.problems(given, secret) if not each.warning]


@pytest.mark.parametrize(
    ("name", "written", "read"),
    [
        ("name", 1, "1"),
        ("name", True, "True"),
        ("name", None, ""),
        ("size", "3", 3),
        ("size", 3.0, 3),
        ("size", None, 1),
        ("ratio", " 2 ", 2),
        ("ratio", "1e2", 100.0),
        ("on", "TRUE", True),
        ("labels", {"a": 1}, {"a": "1"}),
    ],
)
def test_values_are_coerced_as_heat_does(name, written, read):
    given = {"name": "a", name: written}
    assert getattr(CloudObject.parse(given), name) == read
    assert CloudObject.normalised(given)[name] == read


@pytest.mark.parametrize(
    ("name", "written", "message"),
    [
        ("name", 1.5, "name: 1.5 is not a string (put it in quotes)"),
        ("size", "3.0", "size: Value '3.0' is not an integer"),
        ("ratio", "nan", 'ratio: "nan" is not a number'),
        ("on", "yes", 'on: "yes" is not a valid boolean (write true or false)'),
        ("rules", "a,b", 'rules: "a,b" is not a list'),
        ("labels", [], "labels: [] is not a map"),
        ("rules", [{"port": 0}], "rules.0.port: 0 is out of range (min: 1, max: 65535)"),
        ("nmae", "b", 'nmae: Unknown Property nmae (did you mean "name"?)'),
        ("network", "a b", "network: a b holds a space"),
    ],
)
def test_bad_values_are_named(name, written, message):
    assert errors({"name": "a", name: written}) == [message]


def test_what_is_known_is_checked_beside_what_is_not():
    rules = [UNKNOWN, {"port": UNKNOWN, "protocol": "tpc"}]
    assert [each.path for each in CloudObject.problems({"name": UNKNOWN, "rules": rules})] == [
        ("rules", 1, "protocol")
    ]
    assert errors({"name": UNKNOWN, "network": "a b"}) == ["network: a b holds a space"]
    assert errors({"name": "a", "size": UNKNOWN, "ratio": 1}) == [
        "ratio: give either ratio or size"
    ]
    assert errors({"size": UNKNOWN}) == ["Property name not assigned"]
    assert len(errors({"size": UNKNOWN, "nme": "a"})) == 1  # One typo is one error.


def test_defaults_are_filled_in_at_every_depth():
    assert CloudObject.normalised({"name": UNKNOWN, "rules": [None]})["rules"] == [
        {"port": 80, "protocol": "tcp"}
    ]


def test_an_old_name_means_the_new_one():
    old = {"name": "a", "network_id": "n", "kernel": "k"}
    assert CloudObject.normalised(old) == CloudObject.normalised(
        {"name": "a", "network": "n", "kernel": "k"}
    )
    assert CloudObject.parse(old).network == "n"
    assert [each.warning for each in CloudObject.problems(old)] == [True, True]
    assert errors({**old, "network": "m"})
    assert CloudObject.with_new_names({"network_id"}) == {"network_id", "network"}


@pytest.mark.parametrize(
    "bad",
    [
        {"size": "hunter2"},
        {"network": "hunter2 x"},
        {"rules": [{"protocol": "hunter2"}]},
        {"labels": {"hunter2": []}},
    ],
)
def test_errors_never_show_a_secret(bad):
    given = {"name": "a", **bad}
    (message,) = errors(given, secret=set(bad))
    with pytest.raises(PropertyError) as raised:
        CloudObject.parse(given)
    assert "hunter2" not in message + str(raised.value)


def test_camel_case_and_free_form():
    class Instance(CamelProperties):
        image_id: Annotated[str, InPlace]

    assert Instance.parse({"ImageId": "x"}).image_id == "x"
    assert Instance.on_change("ImageId") is OnChange.IN_PLACE
    assert FreeForm.parse({"a": [1]}).model_extra == {"a": [1]}


def test_schema_has_heats_shape():
    schema = CloudObject.heat_schema()
    assert schema["name"] == {
        "type": "string",
        "description": "Its name.",
        "required": True,
        "constraints": [{"custom_constraint": "dns_name"}],
        "update_allowed": True,
        "immutable": False,
    }
    port = schema["rules"]["schema"]["*"]["schema"]["port"]
    assert port["constraints"] == [{"range": {"min": 1, "max": 65535}}]


KEYS = st.sampled_from([*CloudObject.model_fields, *Rule.model_fields, "other"])
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text() | st.just(UNKNOWN),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner, max_size=3),
    max_leaves=6,
)


@settings(derandomize=True, deadline=None, max_examples=200)
@given(st.dictionaries(KEYS, VALUES, max_size=4))
def test_any_input_gives_problems_and_never_a_crash(given):
    normal = CloudObject.normalised(given)
    if not errors(given):
        assert repr(sorted(CloudObject.normalised(normal).items())) == repr(sorted(normal.items()))


def test_rules_that_only_pydantic_knows_are_checked_at_any_depth():
    class Inner(Properties):
        share: float = Field(1, gt=0)

    class Outer(Properties):
        inner: list[Inner] | None = None
        word: Annotated[str, AfterValidator(int)] = "1"

    assert Outer.problems({"inner": [{"share": 1}], "word": "2"}) == []
    assert [each.path for each in Outer.problems({"inner": [{"share": 0}]})] == [
        ("inner", 0, "share")
    ]
    assert [each.path for each in Outer.problems({"word": "x"})] == [("word",)]


PARTS = {
    "OS::Neutron::SecurityGroupRule": {
        "security_group": ["g"],
        "protocol": [None, "tcp", "icmp", "none"],
        "port_range_min": [None, 0, 22, "300"],
        "port_range_max": [None, 22],
        "remote_ip_prefix": [None, "10.0.0.1/8", "::/0", "10.0.0.1"],
    },
    "AWS::EC2::SecurityGroupIngress": {
        "GroupId": ["g"],
        "IpProtocol": ["tcp", "icmp", -1],
        "FromPort": [None, -1, "22.0", "x", 300],
        "ToPort": [None, 22],
        "CidrIp": ["10.0.0.1", "::/0", "nowhere"],
    },
    "OS::Neutron::Subnet": {
        "network": ["n"],
        "cidr": ["10.0.0.0/24", "10.0.0.0/33"],
        "allocation_pools": [None, *([{"start": f"10.{n}.0.5", "end": "10.0.0.9"}] for n in "01x")],
    },
    "AWS::AutoScaling::AutoScalingGroup": {
        "InstanceId": ["i"],
        "MinSize": [1],
        "MaxSize": [1],
        "HealthCheckType": ["ELB", "ELB\n", "other"],
    },
}


@pytest.mark.parametrize("name", PARTS)
def test_validators_that_are_called_directly_agree_with_pydantic(name):
    model, verdicts = TypeRegistry().get(name).properties, set()
    for values in product(*PARTS[name].values()):
        properties = dict(zip(PARTS[name], values, strict=True))
        try:
            errors = model.parse(properties, secret=()) and []
        except PropertyError as error:
            errors = list(error.problems)
        assert model.problems(properties) == errors, properties
        verdicts.add(not errors)
    assert verdicts == {True, False}
