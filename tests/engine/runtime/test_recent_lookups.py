"""A walker asks a cloud about the same network once, unless the answer may have changed."""

import pytest

from stoker.clouds.networks import Network, NetworkSpec, SubnetSpec
from stoker.clouds.token import Token
from stoker.engine.runtime.cloud_gate import Impatient
from stoker.engine.runtime.recent_lookups import RecentLookups
from tests.fixtures.stacks import dummy, hot, ref, resource

pytestmark = pytest.mark.usefixtures("clock")


def port(network, after=()):
    return {**resource("OS::Neutron::Port", network=network), "depends_on": list(after)}


async def test_more_ports_on_one_network_ask_no_more_about_it(stacks, sim):
    async def questions(count):
        sim.forget_calls()
        ports = {f"p{n}": port("private", [f"p{n - 1}"] if n else []) for n in range(count)}
        assert (await stacks.up(hot(ports))).status == "CREATE_COMPLETE"
        return len(sim.calls("find_*net*"))

    assert await questions(2) == await questions(8)


async def test_a_subnet_that_the_walker_adds_shows_in_its_next_look_up(stacks, sim):
    cloud = stacks.engine.context.gate.guard(sim, None, Impatient(), RecentLookups())
    network = await cloud.networks.ensure_network(Token("a", "here", "demo"), NetworkSpec())
    assert (await cloud.things.find(Network, "demo", network.id)).subnet_ids == ()

    spec = SubnetSpec(network_id=network.id, cidr="10.1.0.0/24")
    made = await cloud.networks.ensure_subnet(Token("b", "here", "demo"), spec)

    assert (await cloud.things.find(Network, "demo", network.id)).subnet_ids == (made.id,)


async def test_a_change_by_hand_shows_after_a_second(stacks, sim):
    pause = {**dummy(wait_secs=5), "depends_on": ["early"]}
    template = hot(
        {
            "net": resource("OS::Neutron::Net"),
            "first": resource("OS::Neutron::Subnet", network=ref("net"), cidr="10.1.0.0/24"),
            "early": port(ref("net"), ["first"]),
            "pause": pause,
            "late": port(ref("net"), ["pause"]),
        }
    )
    stack = await stacks.up(template, wait=False)
    await stack.waiting("pause")

    sim.change(next(each.id for each in sim.every(Network)), name="renamed")

    await stack.settle()
    assert stack.resources["late"].state.attributes["network"]["name"] == "renamed"
