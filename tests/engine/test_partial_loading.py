"""Scaling, healing and signals read the part of a stack that they change, however large it is."""

import json

import pytest

from stoker.catalog.catalog import Catalog
from stoker.clouds.load_balancing import Pool
from stoker.clouds.volumes import Volume
from stoker.controllers.healing.survey import Survey
from stoker.engine.apply.resource_change import ResourceChange
from stoker.engine.apply.step import RunningStep
from stoker.engine.planning.approval import Approval, Harm
from stoker.engine.planning.nodes import SetMetadata
from stoker.engine.queue import runner
from stoker.engine.requests.marks import set_protection
from stoker.plugin.private.scaling import Resize
from stoker.store.queries.maintenance import healed_roots
from stoker.store.queries.operations import change_operation
from stoker.store.queries.stacks import find_resource
from stoker.store.records import ResourceRecord
from stoker.template.blueprint import Bundle
from tests.fixtures.services import scale, service
from tests.fixtures.stacks import attr, dummy, hot, ref, resource, server, value
from tests.resources.templates import leaves_nothing, succeeds

MEMBER = json.dumps(hot({"a": dummy(), "b": value(ref("a"))}, {"id": ref("a")}))


def policy(amount):
    return resource(
        "OS::Heat::ScalingPolicy",
        auto_scaling_group_id=ref("g"),
        adjustment_type="change_in_capacity",
        scaling_adjustment=amount,
    )


async def scaled(stacks, size, **outputs):
    sizes = {"min_size": 0, "max_size": 99, "desired_capacity": size}
    group = resource("OS::Heat::AutoScalingGroup", resource={"type": "member.yaml"}, **sizes)
    resources = {"g": group, "up": policy(1), "down": policy(-1)}
    template = hot(resources, {"size": attr("g", "current_size"), **outputs})
    bundle = {"template": template, "files": {"member.yaml": MEMBER}}
    return await stacks.up(**bundle), bundle


@pytest.fixture
def rows_read(monkeypatch):
    read, from_row = set(), ResourceRecord.from_row

    def noting(*arguments):
        record = from_row(*arguments)
        read.add(record.id)
        return record

    monkeypatch.setattr(ResourceRecord, "from_row", noting)
    return read


@pytest.mark.parametrize(("action", "grows_by"), [("up", 1), ("down", -1), ("heal", 0)])
async def test_the_rows_read_do_not_grow_with_the_group(stacks, rows_read, action, grows_by):
    counts = []
    for size in (3, 12):
        stack, bundle = await scaled(stacks, size)
        inside = stack.child("g").child("member-2")
        before, policy = inside.resources["a"], stack.resources.get(action)
        rows_read.clear()

        if policy:
            await stacks.engine.resources.signal(policy.id, None)
        else:
            await stacks.engine.adjustments.replace(before.id, "it is ill")
        await stack.settle()

        counts.append(len(rows_read))
        assert stack.outputs["size"] == len(stack.child("g").ids) == size + grows_by
        assert (inside.ids["a"] != before.physical_id) == (action == "heal")
        assert (await stack.plan(**bundle)).changes == []
    assert counts[0] == counts[1]


def signalled(bystanders):
    """Each bystander depends on the handle, and a late signal changes nothing of it."""
    waits = {"handle": ref("handle"), "timeout": 60}
    others = {f"m{n}": server(metadata={"h": ref("handle")}) for n in range(bystanders)}
    both = [attr("wait", "data"), attr("fixed", "value")]
    resources = {
        **others,
        "handle": resource("OS::Heat::WaitConditionHandle"),
        "wait": resource("OS::Heat::WaitCondition", depends_on=[*others], **waits),
        "fixed": value("kept"),
        "apart": value("unread"),
        "between": value(attr("wait", "data")),
        "reader": dummy(depends_on="between", metadata={"seen": both}),
        "nested": resource("inner.yaml", handle=ref("handle")),
    }
    outputs = {"both": both, "inner": attr("nested", "data"), "apart": attr("apart", "value")}
    inner = hot(
        {"wait": resource("OS::Heat::WaitCondition", handle={"get_param": "handle"}, timeout=60)},
        {"data": attr("wait", "data")},
        parameters={"handle": {"type": "string"}},
    )
    return {"template": hot(resources, outputs), "files": {"inner.yaml": json.dumps(inner)}}


async def test_a_late_signal_reads_and_compiles_only_what_it_can_change(
    stacks, rows_read, monkeypatch
):
    stack = await stacks.up(**signalled(5), wait=False)
    await stack.waiting("wait")
    await stack.signal("handle", {"id": "a", "data": 0})
    names = {each.id: each.name for each in stack.every_resource}
    handle, compiled, compile = stack.resources["handle"].id, [], Catalog.compile
    monkeypatch.setattr(Catalog, "compile", lambda *each: compiled.append(1) or compile(*each))

    async def read_for(number):
        rows_read.clear()
        await stacks.engine.resources.signal(handle, {"id": "a", "data": number})
        await stack.settle()
        read, data = {names[each] for each in rows_read}, json.dumps({"a": number})
        assert stack.outputs == {"both": [data, "kept"], "inner": data, "apart": "unread"}
        assert stack.resources["reader"].state.metadata == {"seen": [data, "kept"]}
        return read

    reached = {"handle", "wait", "reader", "fixed", "nested"}
    assert (await read_for(1), compiled) == (reached, [])
    await stacks.restart()
    await read_for(2)
    assert (await read_for(3), compiled) == (reached, [1])

    changed = signalled(5)
    changed["template"]["outputs"]["new"] = {"value": attr("wait", "data")}
    await stack.update(**changed)
    await stack.signal("handle", {"id": "a", "data": 4})
    assert stack.outputs["new"] == json.dumps({"a": 4})


async def test_a_late_signal_enters_a_group_only_for_what_it_can_change_there(stacks, rows_read):
    member = server(metadata={"h": ref("handle")})
    facade = hot({"a": dummy(metadata={"resource_facade": "metadata"})})
    resources = {
        "handle": resource("OS::Heat::WaitConditionHandle"),
        "wait": resource("OS::Heat::WaitCondition", handle=ref("handle"), timeout=60),
        "g": resource("OS::Heat::ResourceGroup", count=3, resource_def=member),
        "nested": resource("facade.yaml", metadata={"seen": attr("wait", "data")}),
    }
    template = hot(resources, {"all": [attr("g", "refs")], "data": attr("wait", "data")})
    stack = await stacks.up(template, files={"facade.yaml": json.dumps(facade)}, wait=False)
    await stack.waiting("wait")
    await stack.signal("handle")
    members = {each.id for each in stack.child("g").resources.values()}
    handle, before = stack.resources["handle"].id, stack.outputs
    rows_read.clear()

    await stacks.engine.resources.signal(handle, {"data": "late"})
    await stack.settle()

    assert rows_read.isdisjoint(members)
    data = json.dumps({"1": None, "2": "late"})
    assert stack.outputs == {**before, "data": data}
    assert stack.child("nested").resources["a"].state.metadata == {"seen": data}


async def test_a_refresh_that_an_update_overtakes_reads_what_the_new_metadata_needs(
    stacks, monkeypatch
):
    stack = await stacks.up(**signalled(0), wait=False)
    await stack.waiting("wait")
    await stack.signal("handle")
    changed, load_part, run, seen = signalled(0), runner.load_part, ResourceChange.run, []
    changed["template"]["resources"]["reader"]["metadata"] = {
        "seen": [attr("wait", "data"), attr("apart", "value")]
    }

    async def overtaken(*arguments):
        monkeypatch.setattr(runner, "load_part", load_part)
        await stack.update(**changed, wait=False)
        await stacks.database.write(change_operation, refresh, stop=None)  # It has yet to hear.
        return await load_part(*arguments)

    async def noting(change, node):
        if isinstance(node, SetMetadata):
            seen.append(node.wanted.metadata.value["seen"][1])
        await run(change, node)

    monkeypatch.setattr(runner, "load_part", overtaken)
    monkeypatch.setattr(ResourceChange, "run", noting)
    refresh = await stacks.engine.adjustments.refresh(stack.resources["handle"].id)
    await stack.settle()

    assert seen == ["unread"]


async def test_an_output_that_reads_every_member_still_gets_them_all(stacks):
    stack, _ = await scaled(stacks, 3, ids=attr("g", "outputs_list", "id"))
    before = stack.outputs["ids"]

    await stack.signal("up")

    assert stack.outputs["ids"] == [*before, stack.child("g").child("member-4").ids["a"]]


def balanced_group(size):
    listener = {"LoadBalancerPort": "80", "InstancePort": "80", "Protocol": "HTTP"}
    launch = {"ImageId": "debian", "InstanceType": "m1.small"}
    group = {"MinSize": 0, "MaxSize": 99, "DesiredCapacity": size, "AvailabilityZones": ["zone-a"]}
    return {
        "lb": resource(
            "AWS::ElasticLoadBalancing::LoadBalancer",
            AvailabilityZones=["zone-a"],
            Listeners=[listener],
        ),
        "launch": resource("AWS::AutoScaling::LaunchConfiguration", **launch),
        "g": resource(
            "AWS::AutoScaling::AutoScalingGroup",
            LaunchConfigurationName=ref("launch"),
            LoadBalancerNames=[ref("lb")],
            **group,
        ),
    }


def balanced_service(size):
    return {"g": service(units=size, load_balancer={"port": 80}, exposed=True)}


@pytest.mark.parametrize("resources", [balanced_group, balanced_service])
async def test_a_pool_keeps_the_members_that_are_not_read(stacks, sim, rows_read, resources):
    stack = await succeeds(stacks.up(hot(resources(6))))
    members = stack.child("g").resources
    rows_read.clear()

    async def adjusted(adjustment):
        await adjustment
        await stack.settle()
        (pool,) = sim.every(Pool)
        pooled = await sim.load_balancing.member_health("demo", pool.id)
        assert {each.instance_id for each in pooled} == {each.id for each in sim.instances()}
        return len(pooled)

    async def resize(size):
        request = Resize("exact", size, "a test", by_hand=True).request()
        await stacks.engine.adjustments.ask(key, request)

    key = stacks.read(find_resource, stack.id, "g").id
    assert await adjusted(resize(7)) == 7
    assert await adjusted(resize(6)) == 6
    assert await adjusted(stacks.engine.adjustments.replace(members["member-2"].id, "ill")) == 6
    assert rows_read.isdisjoint(members[f"member-{n}"].id for n in range(3, 7))


async def test_members_that_are_read_during_a_resize_stay(stacks, sim, monkeypatch):
    """The first release kept no note of who is in a pool, so draining one member reads them all."""
    save = RunningStep.save
    with monkeypatch.context() as patch:
        patch.setattr(RunningStep, "save", lambda me, pooled=None, **notes: save(me, **notes))
        stack = await succeeds(stacks.up(hot(balanced_group(4))))
    before = stack.child("g").ids

    await scale(stack, "g", 3)

    del before["member-1"]
    assert stack.child("g").ids == before and len(sim.instances()) == 3


async def test_a_services_volumes_are_read_only_with_their_units(stacks, sim, rows_read):
    template = hot({"g": service(units=5, volumes=[{"path": "/data", "size": 1}])})
    stack = await succeeds(stacks.up(template))
    key, before = stack.resources["g"].id, stack.child("g").resources
    volumes = {each.id for each in sim.every(Volume)}

    async def numbers_read(adjustment):
        rows_read.clear()
        await adjustment
        await stack.settle()
        return {name.split("-")[1] for name, each in before.items() if each.id in rows_read}

    def resize(size):
        request = Resize("exact", size, "a test", by_hand=True).request()
        return stacks.engine.adjustments.ask(key, request)

    healing = stacks.engine.adjustments.replace(before["member-2"].id, "it is ill")
    assert await numbers_read(healing) == {"2"}
    assert await numbers_read(resize(4)) == {"5"}
    assert await numbers_read(resize(6)) == {"5"}
    assert await numbers_read(resize(5)) == set()

    after, attached = stack.child("g").resources, sim.every(Volume)
    assert {each.id for each in attached if each.attachments} == volumes and len(attached) == 6
    assert after["member-2"].id != before["member-2"].id
    assert after["member-2"].state.requires == before["member-2"].state.requires != []
    assert (await stack.plan(template)).changes == []
    await leaves_nothing(stack, sim)


async def test_a_volume_is_repaired_together_with_its_unit(stacks, sim, rows_read):
    stack = await succeeds(
        stacks.up(hot({"g": service(units=3, volumes=[{"path": "/d", "size": 1}])}))
    )
    before = stack.child("g").resources
    approval = Approval({each.id: frozenset(Harm) for each in before.values()})
    rows_read.clear()

    await stacks.engine.adjustments.replace(before["volume-2-d"].id, "it is gone", repair=approval)
    await stack.settle()

    read = {name for name, each in before.items() if each.id in rows_read}
    assert read == {"member-2", "volume-2-d"}
    assert stack.child("g").ids["volume-2-d"] != before["volume-2-d"].physical_id


async def test_a_deployment_reports_without_reading_the_others_of_its_group(stacks, rows_read):
    resources = {name: server(user_data_format="SOFTWARE_CONFIG") for name in "abc"}
    resources["config"] = resource("OS::Heat::SoftwareConfig", config="true")
    servers = {name: ref(name) for name in "abc"}
    resources["g"] = resource(
        "OS::Heat::SoftwareDeploymentGroup", config=ref("config"), servers=servers
    )
    stack = await succeeds(stacks.up(hot(resources), answers_waits=True))
    members = stack.child("g").resources
    rows_read.clear()

    await stacks.engine.adjustments.refresh(members["b"].id)
    await stacks.engine.adjustments.replace(members["b"].id, "it is ill")
    await stack.settle()

    assert rows_read.isdisjoint(members[name].id for name in "ac")
    after = stack.child("g").resources
    assert [name for name in "abc" if after[name].id != members[name].id] == ["b"]
    assert (await stack.plan(hot(resources))).changes == []


async def test_a_failed_update_does_not_reach_the_members_through_scaling(stacks, rows_read):
    stack, bundle = await scaled(stacks, 3)
    resources = bundle["template"]["resources"]
    resources["g"]["depends_on"], resources["gate"] = "gate", dummy(fail=True)
    bundle["files"] = {"member.yaml": json.dumps(hot({"other": dummy()}, {"id": "new"}))}
    assert (await stack.update(**bundle)).status == "UPDATE_FAILED"
    members, policy = stack.child("g").resources, stack.resources["up"]
    rows_read.clear()

    await stacks.engine.resources.signal(policy.id, None)
    await stack.settle()

    assert rows_read.isdisjoint(each.id for each in members.values())
    assert len(stack.child("g").ids) == 4
    assert all(stack.child("g").child(name).ids.keys() == {"a", "b"} for name in members)


async def test_a_new_member_takes_an_address_from_a_stack_that_a_failed_update_retired(stacks):
    port = resource("OS::Neutron::Port", network="private", fixed_ips=[{"ip_address": "10.64.0.9"}])
    group = resource("OS::Heat::AutoScalingGroup", resource=port, min_size=0, max_size=1)
    kept, files = {"g": group, "up": policy(1)}, {"old.yaml": json.dumps(hot({"port": port}))}
    stack = await succeeds(stacks.up(hot({**kept, "old": resource("old.yaml")}), files=files))
    await stack.update(hot({**kept, "gate": dummy(fail=True)}))

    await stack.signal("up")

    assert stack.child("g").statuses == {"member-1": "CREATE_COMPLETE"}


async def test_a_failed_member_is_replaced_without_reading_the_sound_ones(stacks, rows_read):
    stack, _ = await scaled(stacks, 4)
    members, policy = stack.child("g").resources, stack.resources["up"]
    await stacks.engine.resources.mark_unhealthy(members["member-2"].id, True)
    rows_read.clear()

    await stacks.engine.resources.signal(policy.id, None)
    await stack.settle()

    assert rows_read.isdisjoint(members[f"member-{n}"].id for n in (1, 3, 4))
    assert set(stack.child("g").statuses.values()) == {"CREATE_COMPLETE"}
    assert stack.outputs["size"] == 4


@pytest.mark.parametrize("repair", [False, True])
@pytest.mark.parametrize(
    "group",
    [
        resource("OS::Heat::ResourceChain", resources=["member.yaml"] * 3),
        resource("OS::Heat::ResourceGroup", resource_def={"type": "member.yaml"}, count=3),
    ],
)
async def test_one_member_of_any_group_is_mended_alone(stacks, rows_read, group, repair):
    stack = await succeeds(stacks.up(hot({"g": group}), files={"member.yaml": MEMBER}))
    inside, others = stack.child("g").child("1"), stack.child("g").resources
    ill = inside.resources["a"]
    approval = Approval({ill.id: frozenset(Harm)}) if repair else None
    rows_read.clear()

    await stacks.engine.adjustments.replace(ill.id, "it is ill", repair=approval)
    await stack.settle()

    assert rows_read.isdisjoint(others[name].id for name in "02")
    assert inside.outputs["id"] == inside.ids["a"] != ill.physical_id


async def test_healing_keeps_its_list_of_machines_by_reading_what_changed(stacks, rows_read):
    member = {"type": "OS::Nova::Server", "properties": server()["properties"]}
    sizes = {"min_size": 0, "max_size": 9, "desired_capacity": 4}
    healed = {"stoker": {"heal": True}}
    group = resource("OS::Heat::AutoScalingGroup", resource=member, metadata=healed, **sizes)
    stack = await succeeds(stacks.up(hot({"g": group, "up": policy(1), "down": policy(-1)})))
    survey, last = Survey(stacks.engine), stack.child("g").resources["member-4"].id

    async def watched():
        rows_read.clear()
        await survey.update(*stacks.read(healed_roots))
        return sorted(each.path[1][-1] for each in survey.watched), last in rows_read

    assert await watched() == (["1", "2", "3", "4"], True)
    await stack.signal("up")
    await stack.signal("down")
    await set_protection(stacks.engine.context, stack.id, "g/member-2", True)
    assert await watched() == (["3", "4", "5"], False)


def counted(kind, size, member="member.yaml", **outputs):
    if kind == "ResourceGroup":
        group = resource("OS::Heat::ResourceGroup", resource_def={"type": member}, count=size)
    else:
        sizes = {"min_size": 0, "max_size": 99, "desired_capacity": size}
        group = resource("OS::Heat::AutoScalingGroup", resource={"type": member}, **sizes)
    template = hot({"g": group, "other": resource("member.yaml")}, outputs)
    return {"template": template, "files": {"member.yaml": MEMBER}}


@pytest.mark.parametrize("kind", ["ResourceGroup", "AutoScalingGroup"])
@pytest.mark.parametrize("size", [3, 5])
async def test_an_update_that_only_resizes_reads_no_member_that_stays(
    stacks, rows_read, kind, size
):
    stack, bundle = await stacks.up(**counted(kind, 4)), counted(kind, size)
    before = {each.id for each in stack.every_resource}
    whole = await stacks.engine.changes.plan_update(stack.id, Bundle(**bundle), whole=True)
    rows_read.clear()

    plan = await stack.plan(**bundle)
    await succeeds(stack.update(**bundle, plan=plan))

    read = set(rows_read)
    assert read & before & {e.id for e in stack.every_resource} == {
        each.id for each in stack.resources.values()
    }
    assert plan.to_json() == whole.to_json()
    assert len(stack.child("g").ids) == size
    assert (await stack.plan(**bundle)).changes == []


async def test_a_resize_still_brings_every_member_a_changed_file(stacks):
    stack = await stacks.up(**counted("ResourceGroup", 2))
    changed = json.dumps(hot({"a": dummy()}, {"id": "new"}))
    bundle = counted("ResourceGroup", 3, ids=attr("g", "id")) | {"files": {"member.yaml": changed}}

    await succeeds(stack.update(**bundle))

    assert stack.outputs["ids"] == ["new"] * 3


async def test_a_resize_gives_outputs_every_member(stacks):
    stack = await stacks.up(**counted("ResourceGroup", 2, ids=attr("g", "id")))
    await succeeds(stack.update(**counted("ResourceGroup", 3, ids=attr("g", "id"))))
    members = [stack.child("g").child(name).ids["a"] for name in "012"]
    assert stack.outputs["ids"] == members


async def test_what_reads_a_groups_size_follows_a_resize(stacks):
    def bundle(size):
        made = counted("AutoScalingGroup", size, told=attr("other", "size"))
        made["template"]["resources"]["other"] = resource("o.yaml", n=attr("g", "current_size"))
        told = {"v": value({"get_param": "n"})}
        other = hot(told, {"size": attr("v", "value")}, parameters={"n": {"type": "number"}})
        return made | {"files": {**made["files"], "o.yaml": json.dumps(other)}}

    stack = await stacks.up(**bundle(1))
    plan = await stack.plan(**bundle(2))
    await succeeds(stack.update(**bundle(2), plan=plan))

    assert [each.action for each in plan.changes if each.path[0] == "other"] == ["update"]
    assert stack.outputs["told"] == 2
