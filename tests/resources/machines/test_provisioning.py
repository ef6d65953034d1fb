import json
from collections import Counter

import pytest

from stoker.clouds.compute import InstanceState
from stoker.clouds.errors import Invalid, QuotaExceeded, RateLimited, Transient
from stoker.resources.machines.provisioning import TRIES
from tests.fixtures.stacks import attr, eventually, hot, ref, resource, server
from tests.resources.templates import leaves_nothing, notes, succeeds, volume

ONE = hot({"web": server()})


def zones(sim):
    return Counter(each.zone for each in sim.instances())


def most_at_once(sim):
    """The most instances that can have existed together, by the record of calls."""
    live = most = 0
    for call in sim.calls("*_instance"):
        if call.changing and not call.error:
            live += 1 if call.name == "ensure_instance" else -1
            most = max(most, live)
    return most


async def test_machines_spread_over_zones_with_one_look(stacks, sim):
    stack = await succeeds(stacks.up(hot({f"s{n}": server() for n in range(7)})))
    assert sorted(zones(sim).values()) == [2, 2, 3]
    assert len(sim.calls("placements")) == 1

    await stack.update(hot({f"s{n}": server() for n in range(9)}))
    assert sorted(zones(sim).values()) == [3, 3, 3]


async def test_a_wave_of_machines_that_follows_a_large_one_does_not_look_again(clock, stacks, sim):
    first = {f"s{n}": server() for n in range(101)}
    await succeeds(stacks.up(hot({**first, "last": {**server(), "depends_on": list(first)}})))

    assert list(zones(sim).values()) == [34, 34, 34]
    calls = [each.name for each in sim.calls() if each.changing or each.name == "placements"]
    assert calls[-2:] == ["ensure_instance"] * 2


async def test_each_group_spreads_by_itself_though_its_members_are_stacks(stacks, sim):
    def group(role):
        member = {"type": "member.yaml", "properties": {"role": role}}
        return resource("OS::Heat::ResourceGroup", count=3, resource_def=member)

    member = hot({"s": server(name={"get_param": "role"})}, parameters={"role": {"type": "string"}})
    template = hot({role: group(role) for role in ("web", "db", "cache")})
    await succeeds(stacks.up(template, files={"member.yaml": json.dumps(member)}))

    assert len({(each.name, each.zone) for each in sim.instances()}) == 9


async def test_a_volume_pins_a_machine_and_a_replacement_stays_in_its_zone(stacks, sim):
    def template(user_data):
        given = [{"device_name": "vdb", "volume_id": ref("far")}]
        return hot(
            {
                "far": volume(availability_zone="zone-c"),
                "pinned": server(block_device_mapping=given),
                "free": resource(
                    "AWS::EC2::Instance",
                    ImageId="debian",
                    InstanceType="m1.tiny",
                    UserData=user_data,
                ),
                "near": volume(availability_zone=attr("free", "AvailabilityZone")),
                "link": resource(
                    "OS::Cinder::VolumeAttachment", instance_uuid=ref("free"), volume_id=ref("near")
                ),
            }
        )

    stack = await succeeds(stacks.up(template("one")))
    before = stack.ids

    await succeeds(stack.update(template("two")))

    by_id = {each.id: each for each in sim.instances()}
    assert by_id[stack.ids["pinned"]].zone == "zone-c"
    assert stack.ids["free"] != before["free"]
    assert by_id[stack.ids["free"]].volume_ids == (before["near"],)


async def test_an_affinity_group_stays_together(stacks, sim):
    group = resource("OS::Nova::ServerGroup", policies=["affinity"])
    servers = {f"s{n}": server(scheduler_hints={"group": ref("group")}) for n in range(3)}
    stack = await succeeds(stacks.up(hot({"group": group, **servers})))

    assert len(zones(sim)) == 1
    assert {each.server_group_id for each in sim.instances()} == {stack.ids["group"]}


async def test_passing_faults_end_in_one_instance_in_the_next_zone(stacks, sim):
    sim.fail_next("ensure_instance", Transient("503"))
    sim.fail_next("ensure_instance", RateLimited("slow down"))
    sim.fill_zone("zone-a")

    stack = await succeeds(stacks.up(ONE))

    assert zones(sim) == {"zone-b": 1}
    for cause in ("503", "slow down", "no capacity in zone-a"):
        assert any(cause in each for each in notes(stack))


@pytest.mark.parametrize("error", [Invalid("no such image"), QuotaExceeded("out of cores")])
async def test_a_final_error_fails_at_once(stacks, sim, error):
    sim.fail_next("ensure_instance", error)

    stack = await stacks.up(ONE)

    assert (stack.status, sim.changes()) == ("CREATE_FAILED", ["ensure_instance"])
    assert str(error) in stack.reason


async def test_with_every_zone_full_it_gives_up_and_says_why(stacks, sim):
    sim.poll_interval = 0.001
    for zone in await sim.compute.zones():
        sim.fill_zone(zone)

    stack = await stacks.up(ONE)

    assert f"has no room for another instance (tried {TRIES} times)" in stack.reason
    assert len(sim.calls("ensure_instance")) == 3 * TRIES


@pytest.mark.parametrize(
    "state", [InstanceState.BUILDING, InstanceState.FAILED, InstanceState.NO_CAPACITY]
)
async def test_a_bad_boot_is_deleted_before_the_next_starts(stacks, sim, state):
    sim.boot_timeout = 0.05
    sim.spoil_boots(state, "bad host", times=2)

    stack = await succeeds(stacks.up(ONE))

    assert [(each.id, each.state) for each in sim.instances()] == [(stack.ids["web"], "running")]
    assert (len(sim.calls("ensure_instance")), most_at_once(sim)) == (3, 1)
    await leaves_nothing(stack, sim)


async def test_a_slow_boot_is_awaited_across_a_crash(stacks, sim):
    sim.spoil_boots()
    stack = await stacks.up(ONE, wait=False)
    (instance,) = await eventually(sim.instances)
    assert instance.id in (await stack.waiting("web")).waiting_for

    await stacks.restart()
    sim.change(instance.id, state=InstanceState.RUNNING)

    await succeeds(stack.settle())
    assert [each.id for each in sim.instances()] == [instance.id]


async def test_a_hanging_boot_does_not_hold_up_a_delete(stacks, sim):
    sim.spoil_boots()
    stack = await stacks.up(ONE, wait=False)
    await stack.waiting("web")

    await leaves_nothing(stack, sim)
