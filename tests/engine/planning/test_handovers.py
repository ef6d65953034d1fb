"""Links, addresses, keys and volumes that pass to another resource, in both dialects."""

import json

import pytest

from stoker.clouds.compute import Instance
from stoker.clouds.errors import Invalid
from stoker.clouds.networks import Port, PublicAddress, Router
from stoker.clouds.volumes import Volume
from tests.fixtures import stacks as heat
from tests.resources.aws.templates import att, aws, cfn, instance, ref
from tests.resources.templates import leaves_nothing, network, succeeds, updated

KEY = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAI"


def vpc(cidr="10.7.1.0/24"):
    return {
        "Vpc": aws("EC2::VPC", CidrBlock="10.7.0.0/16"),
        "Gateway": aws("EC2::InternetGateway"),
        "Subnet": aws("EC2::Subnet", VpcId=ref("Vpc"), CidrBlock=cidr, MapPublicIpOnLaunch=True),
        "Web": instance(SubnetId=ref("Subnet")),
    }


ATTACHMENT = aws("EC2::VPCGatewayAttachment", VpcId=ref("Vpc"), InternetGatewayId=ref("Gateway"))
TABLE = {
    "Table": aws("EC2::RouteTable", VpcId=ref("Vpc")),
    "Routed": aws(
        "EC2::SubnetRouteTableAssociation", RouteTableId=ref("Table"), SubnetId=ref("Subnet")
    ),
}
ELASTIC = {"Db": instance(SubnetId=ref("Subnet")), "Ip": aws("EC2::EIP", InstanceId=ref("Db"))}
NESTED = aws(
    "CloudFormation::Stack",
    TemplateURL="part.yaml",
    Parameters={name: ref(name) for name in ("Vpc", "Gateway")},
)
PART = cfn({"Attached": ATTACHMENT}) | {
    "Parameters": {name: {"Type": "String"} for name in ("Vpc", "Gateway")}
}


def interrupted(plan):
    return {"/".join(each.path) for each in plan.changes if each.interruption}


def is_open(sim):
    return any(each.external_network_id for each in sim.every(Router))


@pytest.mark.parametrize("new", [ATTACHMENT, NESTED])
async def test_a_gateway_passes_to_another_attachment_under_public_addresses(stacks, sim, new):
    kept = vpc() | TABLE | ELASTIC
    stack = await succeeds(stacks.up(cfn(kept | {"Old": ATTACHMENT})))
    before, associations = sim.everything(), len(sim.calls("associate"))

    await updated(stack, cfn(kept | {"New": new}), files={"part.yaml": json.dumps(PART)})

    assert (sim.everything(), len(sim.calls("associate"))) == (before, associations)
    assert (await stack.check()).status == "CHECK_COMPLETE"
    await leaves_nothing(stack, sim)


async def test_a_rollback_gives_the_gateway_back(stacks, sim):
    stack = await succeeds(stacks.up(cfn(vpc() | {"Old": ATTACHMENT})))
    before, late = sim.everything(), aws("EC2::EIP", {"DependsOn": "New"})
    sim.fail_next("ensure_public_address", Invalid("planted"))

    await stack.update(cfn(vpc() | {"New": ATTACHMENT, "Ip": late}), rollback=True)

    assert (stack.status, sim.everything()) == ("ROLLBACK_COMPLETE", before)
    await stack.update(cfn(vpc() | {"Old": ATTACHMENT, "Second": ATTACHMENT}))
    assert "already joined" in stack.reason


@pytest.mark.parametrize("failing", ["default_network", "ensure_public_address"])
async def test_a_gateway_that_was_being_passed_on_is_still_detached(stacks, sim, failing):
    stack = await succeeds(stacks.up(cfn(vpc() | {"Old": ATTACHMENT})))
    await stacks.crash()
    late = aws("EC2::EIP", {"DependsOn": "New"})
    await stack.update(cfn(vpc() | {"New": ATTACHMENT, "Ip": late}), wait=False)
    sim.fail_next(failing, Invalid("planted"))
    await stacks.restart()
    assert (await stack.settle()).status == "UPDATE_FAILED" and is_open(sim)

    await updated(stack, cfn(vpc()))

    assert not is_open(sim)


@pytest.mark.parametrize("table", [{}, TABLE])
async def test_an_address_from_launch_goes_with_the_gateway(stacks, sim, table):
    stack = await succeeds(stacks.up(cfn(vpc() | table | {"Attached": ATTACHMENT})))
    assert sim.every(PublicAddress)

    await updated(stack, cfn(vpc()))

    assert sim.every(PublicAddress) == [] and not is_open(sim)


async def test_an_instance_that_made_way_gets_its_public_address_back(stacks, sim):
    stack = await succeeds(stacks.up(cfn(vpc() | {"Attached": ATTACHMENT})))
    (address,) = sim.every(PublicAddress)
    sim.fail_next("remove_subnet", Invalid("planted"))

    await stack.update(cfn(vpc("10.7.0.0/23") | {"Attached": ATTACHMENT}), rollback=True)

    assert stack.status == "ROLLBACK_COMPLETE", stack.reason
    assert [each.nics[0].public_addresses for each in sim.every(Instance)] == [(address.address,)]


@pytest.mark.parametrize("failing", [None, 0, 1, 2, 3])
async def test_instances_pass_round_the_volumes_that_they_list(stacks, sim, failing):
    def template(order):
        listed = [
            {"VolumeId": ref(name), "Device": f"/dev/sd{device}"}
            for name, device in zip(order, "fgfg", strict=True)
        ]
        disks = {name: aws("EC2::Volume", Size=1, AvailabilityZone="zone-a") for name in order}
        return cfn(
            disks | {"One": instance(Volumes=listed[:2]), "Two": instance(Volumes=listed[2:])}
        )

    def attached():
        held = {(a.instance_id, a.device): e.id for e in sim.every(Volume) for a in e.attachments}
        places = [(stack.ids[name], f"/dev/sd{at}") for name in ("One", "Two") for at in "fg"]
        return [held.get(each) for each in places]

    stack = await succeeds(stacks.up(template("ABCD")))
    if failing is not None:
        sim.fail_next("attach", Invalid("planted"), skip=failing, after=True)

    await stack.update(template("BCDA"), rollback=True)

    status, order = ("UPDATE", "BCDA") if failing is None else ("ROLLBACK", "ABCD")
    assert stack.status == f"{status}_COMPLETE", stack.reason
    assert attached() == [stack.ids[name] for name in order]


@pytest.mark.parametrize(("name", "cidr"), [("Other", "10.7.1.0/24"), ("Nat", "10.7.0.0/23")])
async def test_a_nat_gateway_goes_before_its_address_or_its_range_is_taken(stacks, name, cidr):
    nat = aws("EC2::NatGateway", SubnetId=ref("Subnet"), AllocationId=att("Ip.AllocationId"))
    kept = {"Ip": aws("EC2::EIP"), "Attached": ATTACHMENT}
    stack = await succeeds(stacks.up(cfn(vpc() | kept | {"Nat": nat})))

    plan = await updated(stack, cfn(vpc(cidr) | kept | {name: nat}))

    assert "Nat" in interrupted(plan)


@pytest.mark.parametrize("named", [ref("Key"), "ops"])
async def test_an_instance_follows_a_new_key_in_an_aws_key_pair(stacks, sim, named):
    def template(letter):
        key = aws("EC2::KeyPair", KeyName="ops", PublicKeyMaterial=KEY + letter * 43)
        return cfn({"Key": key, "Web": instance(KeyName=named)})

    stack = await succeeds(stacks.up(template("A")))
    before = stack.ids["Web"]

    plan = await updated(stack, template("B"))

    assert interrupted(plan) == {"Key"}
    assert [each.id for each in sim.every(Instance)] == [stack.ids["Web"]] != [before]


@pytest.mark.parametrize("nested", [False, True])
async def test_a_renamed_instance_stays_with_the_volume_that_has_its_zone(stacks, sim, nested):
    def disk(server, zone):
        attached = {"VolumeId": ref("Disk"), "InstanceId": server, "Device": "/dev/sdf"}
        return {
            "Disk": aws("EC2::Volume", Size=1, AvailabilityZone=zone),
            "Attached": aws("EC2::VolumeAttachment", **attached),
        }

    def template(name):
        given = {"Server": ref(name), "Zone": att(f"{name}.AvailabilityZone")}
        part = {"Part": aws("CloudFormation::Stack", TemplateURL="part.yaml", Parameters=given)}
        return cfn({name: instance(), **(part if nested else disk(*given.values()))})

    declared = {"Parameters": {name: {"Type": "String"} for name in ("Server", "Zone")}}
    files = {"part.yaml": json.dumps(cfn(disk(ref("Server"), ref("Zone"))) | declared)}
    stack = await succeeds(stacks.up(template("Old"), files=files))
    (old,) = sim.every(Instance)

    await updated(stack, template("New"), files=files)

    assert [(each.zone, each.volume_ids) for each in sim.every(Instance)] == [
        (old.zone, old.volume_ids)
    ]


def neutron(kind, **properties):
    return heat.resource(f"OS::Neutron::{kind}", **properties)


def renamed(resources, old, new):
    return heat.hot(json.loads(json.dumps(resources).replace(f'"{old}"', f'"{new}"')))


async def test_what_leads_through_a_routers_interface_lets_go_of_it(stacks):
    hop, router = {"destination": "10.9.0.0/24", "nexthop": "10.1.0.9"}, heat.ref("router")
    resources = network(routed=True) | {
        "one": neutron("ExtraRoute", router_id=router, **hop),
        "set": neutron("ExtraRouteSet", router=router, routes=[hop | {"nexthop": "10.1.0.8"}]),
        "inner": neutron("Port", network=heat.ref("net"), fixed_ips=[{"ip_address": "10.1.0.9"}]),
        "ip": neutron("FloatingIP", floating_network="public"),
        "forward": neutron(
            "FloatingIPPortForward",
            floating_ip=heat.ref("ip"),
            protocol="tcp",
            external_port=22,
            internal_port=heat.ref("inner"),
            internal_ip_address="10.1.0.9",
        ),
    }
    stack = await succeeds(stacks.up(heat.hot(resources)))

    plan = await updated(stack, renamed(resources, "uplink", "other"))

    assert interrupted(plan) == {"uplink", "one", "set", "forward"}
    assert (await stack.check()).status == "CHECK_COMPLETE"


async def test_a_plan_shows_that_an_interface_goes_before_one_to_a_new_network(stacks):
    stack = await succeeds(stacks.up(heat.hot(network(routed=True))))

    plan = await updated(stack, renamed(network(routed=True), "net", "other"))

    assert interrupted(plan) == {"uplink"}


async def test_a_plan_follows_a_new_subnet_into_another_stack(stacks):
    resources = network(routed=True)
    link = neutron(
        "RouterInterface", **{name: {"get_param": name} for name in ("router", "subnet")}
    )
    declared = {name: {"type": "string"} for name in ("router", "subnet")}
    files = {"link.yaml": json.dumps(heat.hot({"link": link}, parameters=declared))}
    resources["uplink"]["type"] = "link.yaml"
    resources["inner"] = neutron("Port", network=heat.ref("net"))
    resources["ip"] = neutron("FloatingIP", floating_network="public", port_id=heat.ref("inner"))
    stack = await succeeds(stacks.up(heat.hot(resources), files=files))

    plan = await updated(stack, renamed(resources, "net", "other"), files=files)

    made_way = {each.path for each in stack.events() if "way for" in each.reason}
    assert interrupted(plan) == made_way == {"uplink/link", "ip"}


async def test_a_router_and_a_port_swap_addresses(stacks, sim):
    def template(gateway, address):
        made = network(routed=True)
        pools = [{"start": "10.1.0.10", "end": "10.1.0.99"}]
        made["net_subnet"]["properties"] |= {"gateway_ip": gateway, "allocation_pools": pools}
        port = neutron("Port", network=heat.ref("net"), fixed_ips=[{"ip_address": address}])
        return heat.hot(made | {"port": port})

    stack = await succeeds(stacks.up(template("10.1.0.1", "10.1.0.254")))

    await updated(stack, template("10.1.0.254", "10.1.0.1"))

    held = {each.id == stack.ids["port"]: each.fixed_ips[0].address for each in sim.every(Port)}
    assert held == {True: "10.1.0.1", False: "10.1.0.254"}


async def test_a_pool_never_has_one_address_and_port_twice(stacks, sim):
    def octavia(kind, **properties):
        return heat.resource(f"OS::Octavia::{kind}", **properties)

    served = {"loadbalancer": heat.ref("lb"), "protocol": "HTTP", "lb_algorithm": "ROUND_ROBIN"}
    resources = network() | {
        "lb": octavia("LoadBalancer", vip_subnet=heat.ref("net_subnet")),
        "web": octavia("Pool", **served),
        "old": octavia("PoolMember", pool=heat.ref("web"), address="10.1.0.9", protocol_port=80),
    }
    stack = await succeeds(stacks.up(heat.hot(resources)))

    plan = await updated(stack, renamed(resources, "old", "new"))

    steps = [each.path for each in stack.events() if each.path == "new" or "way" in each.reason]
    assert interrupted(plan) == {"old"} and steps[0] == "old"
    assert [each.address for each in sim.members(stack.ids["web"])] == ["10.1.0.9"]
