"""A group's new members are planned once, and that gives the plan which each would get alone."""

import json

import pytest

from tests.fixtures.stacks import attr, hot, ref, resource, server, value
from tests.resources.templates import succeeds

# An entry for a single resource keeps the compiler from taking any two members as alike.
APART = {"resource_registry": {"resources": {"g": {"*": {"nobody": {"hooks": "pre-delete"}}}}}}
INNER = hot({"deep": value("x")}, {"out": attr("deep", "value")})
MEMBERS = {
    "plain": {
        "port": resource("OS::Neutron::Port", network="private"),
        "web": server(networks=[{"port": ref("port")}]),
        "inner": resource("inner.yaml"),
        "it": value(attr("inner", "out")),
    },
    "one address for all": {
        "port": resource(
            "OS::Neutron::Port", network="private", fixed_ips=[{"ip_address": "10.0.0.9"}]
        ),
        "it": value("x"),
    },
    "a fixed name": {"net": resource("OS::Neutron::Net", name="shared"), "it": value("x")},
    "its stack's name": {"it": value({"get_param": "OS::stack_name"})},
    "long text": {"it": value("x" * 900_000)},
}


def site(count):
    group = resource("OS::Heat::ResourceGroup", count=count, resource_def={"type": "member.yaml"})
    return hot({"g": group, "all": value(attr("g", "out")), "last": value(attr("g", "resource.2"))})


def files(kind):
    member = hot(MEMBERS[kind], {"out": {"str_split": ["x", "axb"]}, "it": attr("it", "value")})
    return {"member.yaml": json.dumps(member), "inner.yaml": json.dumps(INNER)}


@pytest.mark.parametrize("kind", MEMBERS)
async def test_the_plan_of_a_new_group_is_that_of_members_planned_apart(stacks, kind):
    together = await stacks.plan(site(6), files=files(kind))
    apart = await stacks.plan(site(6), files=files(kind), environment=APART)

    assert together.to_json() == apart.to_json()
    assert [each.path for each in together.entries if each.path[-1] == "it"] == [
        ("g", str(index), "it") for index in range(6)
    ]


async def test_a_group_that_grows_plans_only_its_new_members_as_creates(stacks):
    stack = await stacks.up(site(3), files=files("plain"))

    plan = await stack.plan(site(6), files=files("plain"))

    created = {each.path[1] for each in plan.changes if each.action == "create"}
    assert created == {"3", "4", "5"}
    await succeeds(stack.update(site(6), files=files("plain"), plan=plan))
