"""Changes that need an order between resources, each made by one update of the approved plan."""

import json
from collections import Counter
from pathlib import Path

import pytest

from stoker.clouds.compute import Instance
from stoker.clouds.errors import Invalid
from stoker.clouds.load_balancing import Balancer, Pool
from stoker.clouds.networks import Port, PublicAddress
from stoker.clouds.volumes import Volume
from tests.fixtures.services import service
from tests.fixtures.stacks import attr, dummy, hot, ref, resource, server
from tests.resources.templates import leaves_nothing, network, succeeds, updated, volume


def param(name):
    return {"get_param": name}


def nested(resources, *parameters):
    declared = {name: {"type": "string"} for name in parameters}
    return {"part.yaml": json.dumps(hot(resources, parameters=declared))}


def port(address=None, net="net"):
    fixed = {"fixed_ips": [{"ip_address": address}]} if address else {}
    return resource("OS::Neutron::Port", network=ref(net), **fixed)


def attachment(disk, machine):
    return resource("OS::Cinder::VolumeAttachment", volume_id=disk, instance_uuid=machine)


def found(sim, kind, id):
    return next(each for each in sim.every(kind) if each.id == id)


async def test_two_ports_swap_their_addresses(stacks, sim):
    stack = await stacks.up(hot({**network(), "a": port("10.1.0.11"), "b": port("10.1.0.12")}))
    before = stack.ids

    plan = await updated(stack, hot({**network(), "a": port("10.1.0.12"), "b": port("10.1.0.11")}))

    # Either may have its turn first.
    told = sorted(each.interruption.partition(" gives up")[0] for each in plan.changes)
    assert told == ["if need be, it", "it"]
    held = [found(sim, Port, before[name]).fixed_ips[0].address for name in "ab"]
    assert (held, stack.ids) == (["10.1.0.12", "10.1.0.11"], before)


async def test_a_port_and_a_volume_pass_from_one_nested_stack_to_another(stacks, sim):
    machine = server(networks=[{"port": param("port")}], availability_zone="zone-a")
    files = nested({"s": machine, "a": attachment(param("disk"), ref("s"))}, "port", "disk")
    shared = {**network(), "port": port(), "disk": volume(availability_zone="zone-a")}
    node = resource("part.yaml", port=ref("port"), disk=ref("disk"))
    stack = await stacks.up(hot({**shared, "blue": node}), files=files)

    plan = await updated(stack, hot({**shared, "green": node}), files=files)

    (green,), (disk,) = sim.every(Instance), sim.every(Volume)
    assert [each.port_id for each in green.nics] == [stack.ids["port"]]
    assert [each.instance_id for each in disk.attachments] == [stack.child("green").ids["s"]]
    assert any(each.interruption for each in plan.changes if each.path[0] == "blue")


def keyed(owner, **more):
    public = f"ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAI{owner[0].upper() * 43} {owner}"
    key = resource("OS::Nova::KeyPair", name="ops", public_key=public, **more)
    return hot({"key": key, "web": server(key_name=ref("key"))})


async def test_a_new_key_of_the_same_name_reaches_the_servers_that_use_it(stacks):
    stack = await stacks.up(keyed("ann"))
    before = stack.ids["web"]

    plan = await updated(stack, keyed("bob"))

    assert {each.path[0]: each.action for each in plan.changes}["web"] == "replace"
    assert stack.ids["web"] != before


async def test_what_must_go_first_is_not_deleted_against_its_deletion_policy(stacks, sim):
    stack = await stacks.up(keyed("ann", deletion_policy="Retain"))
    before = sim.everything()

    await stack.update(keyed("bob", deletion_policy="Retain"))

    assert stack.status == "UPDATE_FAILED" and "retain" in stack.reason.lower()
    assert sim.everything() == before


async def test_a_subnet_outlasts_nested_ports_that_name_only_its_network(stacks, sim):
    files = nested({"port": resource("OS::Neutron::Port", network=param("net"))}, "net")
    member = resource("part.yaml", net=ref("net"))
    group = resource("OS::Heat::ResourceGroup", count=3, resource_def=member)
    stack = await succeeds(stacks.up(hot({**network(), "group": group}), files=files))

    await leaves_nothing(stack, sim)

    assert not any(each.error for each in sim.calls("remove_*"))


async def test_a_server_goes_to_the_zone_of_a_volume_that_a_nested_stack_attaches(stacks, sim):
    disk = {"v": volume(availability_zone="zone-b"), "a": attachment(ref("v"), param("server"))}
    resources = {name: server() for name in "ab"}
    resources |= {f"{name}_disk": resource("part.yaml", server=ref(name)) for name in "ab"}

    await succeeds(stacks.up(hot(resources), files=nested(disk, "server")))

    assert [each.zone for each in sim.every(Instance)] == ["zone-b", "zone-b"]


async def test_an_output_that_a_group_does_not_have_fails_alone(stacks):
    member = {"type": "OS::Heat::RandomString"}
    group = resource("OS::Heat::AutoScalingGroup", min_size=1, max_size=1, resource=member)
    outputs = {"odd": attr("g", "value"), "size": attr("g", "current_size")}

    stack = await succeeds(stacks.up(hot({"g": group}, outputs)))

    assert stack.outputs == {"odd": None, "size": 1}
    assert stack.warnings


def published(net="net", router="router"):
    return hot(
        {
            **network(net),
            router: resource("OS::Neutron::Router", external_gateway_info={"network": "public"}),
            "uplink": resource(
                "OS::Neutron::RouterInterface", router=ref(router), subnet=ref(f"{net}_subnet")
            ),
            "port": port(net=net),
            "web": server(networks=[{"port": ref("port")}]),
            "ip": resource(
                "OS::Neutron::FloatingIP", floating_network="public", port_id=ref("port")
            ),
        }
    )


@pytest.mark.parametrize("replaced", ["net", "router"])
async def test_a_router_or_a_network_is_replaced_under_a_floating_ip(stacks, sim, replaced):
    stack = await stacks.up(published())
    before = stack.ids["ip"]

    await updated(stack, published(**{replaced: "other"}))

    (address,) = sim.every(PublicAddress)
    router = stack.ids["other" if replaced == "router" else "router"]
    assert (address.id, address.port_id, address.router_id) == (before, stack.ids["port"], router)
    await leaves_nothing(stack, sim)


def associated(first):
    return hot(
        {
            **network(routed=True),
            "a": port(),
            "b": port(),
            "web": server(networks=[{"port": ref(first)}]),
            "ip": resource("OS::Neutron::FloatingIP", floating_network="public"),
            "link": resource(
                "OS::Nova::FloatingIPAssociation", floating_ip=ref("ip"), server_id=ref("web")
            ),
        }
    )


async def test_an_address_that_names_a_server_follows_its_first_interface(stacks, sim):
    stack = await stacks.up(associated("a"))

    await updated(stack, associated("b"))

    assert [each.port_id for each in sim.every(PublicAddress)] == [stack.ids["b"]]


async def test_an_external_resource_is_planned_as_read(stacks):
    owner = await stacks.up(hot({"disk": volume()}))
    external = {"type": "OS::Cinder::Volume", "external_id": owner.ids["disk"]}

    plan = await stacks.plan(hot({"theirs": external, "ours": volume()}))

    assert {each.path[0]: each.action for each in plan.changes} == {
        "theirs": "read",
        "ours": "create",
    }


async def test_a_plan_does_not_take_an_external_resources_name_for_its_id(stacks):
    stack = await stacks.up(hot({"port": resource("OS::Neutron::Port", network="private")}))

    theirs = {"type": "OS::Neutron::Net", "external_id": "private"}
    plan = await updated(stack, hot({"net": theirs, "port": port()}))

    assert [(each.action, each.certain) for each in plan.changes if each.path == ("port",)] == [
        ("replace", False)
    ]


async def test_an_attachment_gives_up_a_device_that_the_cloud_chose(stacks, sim):
    kept = {"web": server(), "a": volume(), "b": volume(), "old": attachment(ref("a"), ref("web"))}
    stack = await succeeds(stacks.up(hot(kept)))
    new = attachment(ref("b"), ref("web"))
    new["properties"]["mountpoint"] = "/dev/vdb"

    await updated(stack, hot({**kept, "new": new}))

    devices = [found(sim, Volume, stack.ids[name]).attachments[0].device for name in "ab"]
    assert devices == ["/dev/vdc", "/dev/vdb"]


async def test_a_removed_server_takes_its_floating_ip_off_a_port_that_stays(stacks, sim):
    kept = {**network(routed=True), "port": port()}
    kept["ip"] = resource("OS::Neutron::FloatingIP", floating_network="public")
    web = server(networks=[{"port": ref("port"), "floating_ip": ref("ip")}])
    stack = await succeeds(stacks.up(hot({**kept, "web": web})))

    await updated(stack, hot(kept))

    assert [each.port_id for each in sim.every(PublicAddress)] == [""]


async def test_a_plans_totals_count_each_resource_once(stacks):
    def template(size):
        return hot({"same": volume(), "part": resource("part.yaml", size=size)})

    files = nested({"same": volume(), "disk": volume(size=param("size"))}, "size")
    stack = await stacks.up(template("1"), files=files)

    plan = (await stack.plan(template("2"), files=files)).to_json()

    assert len(plan["changes"]) + plan["unchanged"] == len(stack.every_resource)


def floating(port=None):
    return resource(
        "OS::Neutron::FloatingIP", floating_network="public", port_id=port and ref(port)
    )


def pointing(sim):
    return {each.id: each.port_id for each in sim.every(PublicAddress)}


async def test_a_server_takes_its_floating_ip_off_a_port_that_it_leaves(stacks, sim):
    kept = {**network(routed=True), "port": port(), "ip": floating()}
    web = server(networks=[{"port": ref("port"), "floating_ip": ref("ip")}])
    stack = await succeeds(stacks.up(hot({**kept, "web": web})))

    await updated(stack, hot({**kept, "web": server(networks=[{"network": ref("net")}])}))

    assert pointing(sim) == {stack.ids["ip"]: ""}


async def test_a_port_gets_another_floating_ip(stacks, sim):
    kept = {**network(routed=True), "port": port()}
    stack = await succeeds(stacks.up(hot({**kept, "old": floating("port")})))

    await updated(stack, hot({**kept, "new": floating("port")}))

    assert pointing(sim) == {stack.ids["new"]: stack.ids["port"]}


async def test_a_port_that_loses_its_address_has_another_before_it_is_used(stacks, sim):
    kept = {**network(routed=True), "a": port()}
    stack = await succeeds(stacks.up(hot(kept)))
    address = found(sim, Port, stack.ids["a"]).fixed_ips[0].address
    taker, ip = port(address) | {"depends_on": "a"}, floating("a") | {"depends_on": "b"}

    await updated(stack, hot({**kept, "b": taker, "ip": ip}))

    assert pointing(sim) == {stack.ids["ip"]: stack.ids["a"]}


async def test_a_rule_goes_before_the_same_one_is_made_under_another_name(stacks, sim):
    group = resource("OS::Neutron::SecurityGroup")
    rule = resource("OS::Neutron::SecurityGroupRule", security_group=ref("group"))
    stack = await succeeds(stacks.up(hot({"group": group, "old": rule})))

    await updated(stack, hot({"group": group, "new": rule}))

    calls = [each.name.split("_")[0] for each in sim.calls("*_security_rule") if each.changing]
    assert calls[:3] == ["ensure", "remove", "ensure"]


def guarded(group):
    return hot(
        {
            group: resource("OS::Neutron::SecurityGroup", name="web"),
            "port": resource("OS::Neutron::Port", network="private", security_groups=["web"]),
            "server": server(security_groups=["web"]),
            "machine": resource("Stoker::Machine", security_groups=["web"]),
        }
    )


async def test_what_names_a_security_group_moves_to_its_replacement_in_place(stacks, sim):
    stack = await succeeds(stacks.up(guarded("old")))
    before = stack.ids

    await updated(stack, guarded("new"))

    assert all(stack.ids[name] == before[name] for name in ("port", "server", "machine"))
    assert [stack.ids["new"] in each.security_group_ids for each in sim.every(Port)] == [True] * 3


async def test_what_names_a_network_moves_to_its_replacement(stacks, sim):
    def template(name):
        made = network(name)
        made[name]["properties"]["name"] = "inner"
        return hot({**made, "web": server(networks=[{"network": "inner"}])})

    stack = await succeeds(stacks.up(template("old")))

    await updated(stack, template("new"))

    assert [each.network_id for each in sim.every(Instance)[0].nics] == [stack.ids["new"]]


def with_disk_in(zone):
    disk = {"v": volume(availability_zone=zone), "a": attachment(ref("v"), ref("web"))}
    return hot({"web": server(), **disk})


async def test_a_server_moves_to_a_new_volumes_zone_only_as_a_plan_has_shown(stacks, sim):
    stack = await succeeds(stacks.up(hot({"web": server()})))
    before = stack.ids["web"]

    await stack.update(with_disk_in("zone-b"))
    assert (stack.status, stack.ids["web"]) == ("UPDATE_FAILED", before)
    plan = await updated(stack, with_disk_in("zone-b"))

    assert [each.path for each in plan.changes if each.loses] == [("web",)]
    assert [each.zone for each in sim.every(Instance)] == ["zone-b"]


async def test_a_server_stays_where_a_stand_in_puts_its_new_volume(stacks):
    stack = await succeeds(stacks.up(hot({"web": server()})))
    before = stack.ids["web"]

    await updated(stack, with_disk_in("nova"))

    assert stack.ids["web"] == before


async def test_a_rollback_returns_to_the_server_in_the_old_zone(stacks, sim):
    stack = await succeeds(stacks.up(hot({"web": server()})))
    before, template = sim.everything(), with_disk_in("zone-b")
    sim.fail_next("attach", Invalid("planted"))

    await stack.update(template, plan=await stack.plan(template), rollback=True)

    assert (stack.status, sim.everything()) == ("ROLLBACK_COMPLETE", before)


@pytest.mark.parametrize("cidr", ["10.1.0.0/16", "10.2.0.0/24"])
@pytest.mark.parametrize("named", [{"subnet": ref("net_subnet")}, {"network": ref("net")}])
async def test_a_service_and_its_balancer_move_to_a_new_subnet(stacks, sim, cidr, named):
    web = service(units=2, load_balancer={"port": 80}, **named)
    stack = await succeeds(stacks.up(hot({**network(), "web": web})))

    await updated(stack, hot({**network(cidr=cidr), "web": web}))

    assert [each.subnet_id for each in sim.every(Balancer)] == [stack.ids["net_subnet"]]
    await leaves_nothing(stack, sim)


@pytest.mark.parametrize("cidr", ["10.1.0.0/16", "10.2.0.0/24"])
async def test_a_subnet_is_replaced_under_what_names_only_its_network(stacks, sim, cidr):
    users = {"port": port(), "web": server(networks=[{"network": ref("net")}])}
    stack = await succeeds(stacks.up(hot({**network(), **users})))
    before = stack.ids

    await updated(stack, hot({**network(cidr=cidr), **users}))

    assert all(stack.ids[name] == before[name] for name in users)
    subnets = [ip.subnet_id for each in sim.every(Port) for ip in each.fixed_ips]
    assert subnets == [stack.ids["net_subnet"]] * 2


@pytest.mark.parametrize(
    "ranges",
    [
        ("10.1.0.0/16", "fd00:1::/64"),
        ("10.2.0.0/24", "fd00:1::/64"),
        ("10.1.0.0/24", "fd00:1::/56"),
        ("10.1.0.0/24", "fd00:2::/64"),
    ],
)
async def test_both_ip_versions_stay_when_the_subnet_of_one_is_replaced(stacks, sim, ranges):
    def template(four, six):
        subnet = resource("OS::Neutron::Subnet", network=ref("net"), ip_version=6, cidr=six)
        web = server(networks=[{"network": ref("net")}])
        return hot({**network(cidr=four), "six": subnet, "port": port(), "web": web})

    stack = await succeeds(stacks.up(template("10.1.0.0/24", "fd00:1::/64")))

    await updated(stack, template(*ranges))

    subnets = [[ip.subnet_id for ip in each.fixed_ips] for each in sim.every(Port)]
    assert subnets == [[stack.ids["net_subnet"], stack.ids["six"]]] * 2


async def test_a_name_means_the_object_that_stays_before_the_old_ones_stack_is_walked(stacks, sim):
    net = resource("OS::Neutron::Net", name="inner")
    users = {
        "subnet": resource("OS::Neutron::Subnet", network="inner", cidr="10.1.0.0/24"),
        "port": resource("OS::Neutron::Port", network="inner"),
    }
    part = resource("part.yaml")
    stack = await succeeds(stacks.up(hot({**users, "part": part}), files=nested({"net": net})))

    moved = hot({**users, "net": net, "part": part | {"depends_on": "port"}})
    await updated(stack, moved, files=nested({}))

    assert [each.network_id for each in sim.every(Port)] == [stack.ids["net"]]
    assert stack.resources["port"].created_at < stack.child("part").record.updated_at


async def test_a_balancer_leaves_a_security_group_that_is_replaced(stacks, sim):
    def template(name):
        group = resource("AWS::EC2::SecurityGroup", GroupDescription="front")
        placed = {"Subnets": [ref("net_subnet")], "SecurityGroups": [ref(name)]}
        balancer = resource("AWS::ElasticLoadBalancingV2::LoadBalancer", **placed)
        return hot({**network(), name: group, "balancer": balancer})

    stack = await succeeds(stacks.up(template("old")))

    await updated(stack, template("new"))

    assert [each.security_group_ids for each in sim.every(Port)] == [(stack.ids["new"],)]


async def test_each_member_means_its_own_object_of_a_name_that_they_share(stacks, sim):
    group = resource("OS::Neutron::SecurityGroup", name="web")
    files = nested({"group": group, "server": server(security_groups=["web"])})
    members = resource("OS::Heat::ResourceGroup", count=3, resource_def={"type": "part.yaml"})

    stack = await succeeds(stacks.up(hot({"g": members}), files=files))

    made = [stack.child("g").child(name).ids for name in "012"]
    joined = {each.device_id: each.security_group_ids for each in sim.every(Port)}
    assert joined == {each["server"]: (each["group"],) for each in made}


async def test_an_aws_site_moves_to_an_overlapping_subnet(stacks, sim):
    site = (Path(__file__).parents[2] / "resources/aws/web.yaml").read_text()
    stack = await succeeds(stacks.up(site, answers_waits=True))

    def census():
        pools = sorted(len(sim.members(each.id)) for each in sim.every(Pool))
        pointed = sum(map(bool, pointing(sim).values()))
        return Counter(each.kind for each in sim.everything()), pools, pointed

    before = census()

    await updated(stack, site.replace("10.7.1.0/24", "10.7.1.0/25"))

    assert census() == before
    assert [each.subnet_id for each in sim.every(Balancer)] == [stack.ids["Subnet"]]


async def test_a_server_waits_for_the_key_that_it_names_before_any_guessed_order(stacks, sim):
    public = keyed("ann")["resources"]["key"]
    bare = resource("OS::Neutron::Port", network=param("net"))
    late = resource("OS::Neutron::Subnet", network=param("net"), cidr="10.2.0.0/24")
    inside = {"x": {"key": public, "port": bare}, "z": {"late": late}}
    files = {f"{name}.yaml": nested(each, "net")["part.yaml"] for name, each in inside.items()}
    for first, second in ("ab", "ba"):  # A cycle's weak link is found from either end.
        parts = {
            first: resource("x.yaml", net=ref("net"), depends_on="net_subnet"),
            second: server(key_name="ops"),
            "z": resource("z.yaml", net=ref("net"), depends_on=second),
        }
        stack = await succeeds(stacks.up(hot({**network(), **parts}), files=files))

        assert [each.key_name for each in sim.every(Instance)] == ["ops"]
        await leaves_nothing(stack, sim)


async def test_a_router_is_replaced_under_an_address_that_a_failed_update_pointed(stacks, sim):
    def template(router, **pointed):
        made = published(router=router)
        web = server(networks=[{"subnet": ref("net_subnet"), **pointed}])
        made["resources"] |= {"ip": floating(), "web": web}
        return made

    stack = await succeeds(stacks.up(template("router")))
    sim.fail_next("associate", Invalid("planted"), after=True)
    await stack.update(template("router", floating_ip=ref("ip")))
    assert stack.status == "UPDATE_FAILED"

    await updated(stack, template("other", floating_ip=ref("ip")))

    assert [each.router_id for each in sim.every(PublicAddress)] == [stack.ids["other"]]


async def test_a_route_is_freed_of_an_address_that_a_port_has_brought_along(stacks, sim):
    def template(subnet, link, **more):
        fixed = [{"subnet": ref(subnet)}]
        joined = {"router": ref("router"), "subnet": ref("second")}
        made = {
            **network(routed=True),
            "second": resource("OS::Neutron::Subnet", network=ref("net"), cidr="10.2.0.0/24"),
            link: resource("OS::Neutron::RouterInterface", **joined),
            "port": resource("OS::Neutron::Port", network=ref("net"), fixed_ips=fixed),
            "ip": floating(),
            "gate": dummy(depends_on="port", **more),
            "web": server(
                networks=[{"port": ref("port"), "floating_ip": ref("ip")}], depends_on="gate"
            ),
        }
        return hot(made)

    stack = await succeeds(stacks.up(template("net_subnet", "link")))
    await stack.update(template("second", "link", fail=True))
    assert stack.status == "UPDATE_FAILED"

    await updated(stack, template("second", "other_link"))

    assert pointing(sim) == {stack.ids["ip"]: stack.ids["port"]}


async def test_a_rollback_keeps_a_server_whose_key_and_port_both_changed(stacks, sim):
    def template(letter, address):
        key = f"ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAI{letter * 43}"
        return hot(
            {
                **network(),
                "key": resource("OS::Nova::KeyPair", name="ops", public_key=key),
                "port": {**port(address), "depends_on": ["key"]},
                "web": server(key_name="ops", networks=[{"port": ref("port")}]),
            }
        )

    stack = await succeeds(stacks.up(template("A", "10.1.0.11")))
    original = stack.ids["web"]
    sim.fail_next("ensure_instance", Invalid("no room"))

    await stack.update(template("B", "10.1.0.12"), rollback=True)

    assert stack.status == "ROLLBACK_COMPLETE", stack.reason
    assert [each.id for each in sim.instances()] == [original]
