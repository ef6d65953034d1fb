"""Pieces of template that these tests share."""

from tests.fixtures.stacks import ref, resource


def network(name="net", cidr="10.1.0.0/24", *, routed=False):
    """A network with a subnet, and perhaps a router to the outside."""
    made = {
        name: resource("OS::Neutron::Net"),
        f"{name}_subnet": resource("OS::Neutron::Subnet", network=ref(name), cidr=cidr),
    }
    if routed:
        outside = {"network": "public"}
        made["router"] = resource("OS::Neutron::Router", external_gateway_info=outside)
        made["uplink"] = resource(
            "OS::Neutron::RouterInterface", router=ref("router"), subnet=ref(f"{name}_subnet")
        )
    return made


def volume(**keys):
    return resource("OS::Cinder::Volume", **{"size": 1, **keys})


def notes(stack):
    return [each.reason for each in stack.events()]


async def succeeds(action):
    stack = await action
    assert stack.status.endswith("_COMPLETE") and "ROLLBACK" not in stack.status, stack.reason
    return stack


async def updated(stack, template, **bundle):
    """Returns the plan. Nothing is left for a second update."""
    plan = await stack.plan(template, **bundle)
    await succeeds(stack.update(template, plan=plan, **bundle))
    assert (await stack.plan(template, **bundle)).changes == []
    return plan


async def leaves_nothing(stack, sim):
    await succeeds(stack.delete())
    assert sim.everything() == []
