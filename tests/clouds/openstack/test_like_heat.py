"""What a comparison with real Heat found, held on the fake. See `make compare-heat`."""

import json

import pytest

from stoker.clouds.compute import Instance
from stoker.plugin import Provider
from tests.clouds.openstack.fake.service import PROJECT, id_of
from tests.fixtures.services import drift_of
from tests.fixtures.stacks import attr, hot, ref, resource, server
from tests.resources.templates import network, succeeds


async def test_attributes_have_openstacks_own_fields_and_no_labels(stacks, vendor, cloud):
    stacks.clouds["openstack"] = cloud
    resources = network(routed=True) | {
        "port": resource("OS::Neutron::Port", network=ref("net")),
        "web": server(networks=[{"port": ref("port")}], metadata={"role": "web"}),
    }
    link = ("web", "addresses", ref("net"), 0)
    outputs = {
        "range": attr(*link, "subnets", 0, "cidr"),
        "network": attr(*link, "network", "id"),
        "shared": attr("port", "network", "shared"),
        "owner": attr("port", "subnets", 0, "project_id"),
        "image": attr("web", "show", "image", "id"),
    }

    stack = await succeeds(stacks.up(hot(resources, outputs), cloud="openstack"))

    assert stack.outputs == {
        "range": "10.1.0.0/24",
        "network": stack.ids["net"],
        "shared": False,
        "owner": PROJECT,
        "image": id_of("debian"),
    }
    shown = str([each.state.attributes for each in stack.every_resource])
    assert "stoker1:" not in shown and "stoker-" not in shown
    assert vendor.neutron.get("ports", stack.ids["uplink"])["port_security_enabled"] is False
    await succeeds(stack.delete())


async def test_an_update_empties_a_dropped_owner_and_lists_no_replaced_subnet(
    stacks, vendor, cloud
):
    def template(cidr, **owner):
        port = resource("OS::Neutron::Port", network="private", **owner)
        return hot(network(cidr=cidr) | {"port": port}, {"subnets": attr("net", "subnets")})

    stacks.clouds["openstack"] = cloud
    stack = await succeeds(stacks.up(template("10.1.0.0/24", device_owner="a"), cloud="openstack"))

    await succeeds(stack.update(template("10.2.0.0/24")))

    assert stack.outputs == {"subnets": [stack.ids["net_subnet"]]}
    assert vendor.neutron.get("ports", stack.ids["port"])["device_owner"] == ""
    await succeeds(stack.delete())


async def test_outputs_show_that_a_dropped_association_has_gone(stacks):
    resources = network(routed=True) | {
        "port": resource("OS::Neutron::Port", network=ref("net")),
        "address": resource("OS::Neutron::FloatingIP", floating_network="public"),
    }
    ends = {"floatingip_id": ref("address"), "port_id": ref("port")}
    linked = resources | {"link": resource("OS::Neutron::FloatingIPAssociation", **ends)}
    outputs = {"port": attr("address", "port_id")}
    stack = await succeeds(stacks.up(hot(linked, outputs)))
    assert stack.outputs == {"port": stack.ids["port"]}

    await succeeds(stack.update(hot(resources, outputs)))

    assert stack.outputs == {"port": None}


async def test_what_heat_made_is_adopted_as_it_is_and_deleted(stacks, vendor, cloud):
    """Heat has its own names, its own id for an interface, and ports without a resource."""
    stacks.clouds["openstack"], request = cloud, Provider(cloud, "openstack").request

    async def made(service, path, **fields):
        key = path.removeprefix("os-").replace("-", "_")[:-1]
        answer = await request(service, "POST", path, {key: fields}, microversion=versions[service])
        return answer[key]["id"]

    versions, before = {"network": "", "compute": "2.60"}, vendor.holdings()
    ids = {"net": await made("network", "networks", name="old-net-1")}
    on_net = {"network_id": ids["net"]}
    ids["net_subnet"] = await made(
        "network", "subnets", name="old-subnet-2", cidr="10.1.0.0/24", ip_version=4, **on_net
    )
    ids["router"] = await made("network", "routers", name="old-router-3")
    gateway = await made("network", "ports", fixed_ips=[{"ip_address": "10.1.0.1"}], **on_net)
    joining = f"routers/{ids['router']}/add_router_interface"
    await request("network", "PUT", joining, {"port_id": gateway})
    ids["uplink"] = f"{ids['router']}:subnet_id={ids['net_subnet']}"
    ids["apart"] = await made("compute", "os-server-groups", name="old-4", policies=["affinity"])
    port = await made("network", "ports", name="old-web-5-port-0", **on_net)
    sizes = {"imageRef": id_of("debian"), "flavorRef": "2"}
    ids["web"] = await made("compute", "servers", name="old-5", networks=[{"port": port}], **sizes)
    resources = network(routed=True) | {
        "router": resource("OS::Neutron::Router"),
        "apart": resource("OS::Nova::ServerGroup", policies=["affinity"]),
        "web": server(networks=[{"subnet": ref("net_subnet")}]),
    }
    exported = {k: {"type": resources[k]["type"], "resource_id": id} for k, id in ids.items()}
    exported["web"]["resource_data"] = {"internal_ports": json.dumps([{"id": port}])}
    export = {"template": hot(resources), "resources": exported}

    stack = await succeeds(stacks.up("", adopt_data=export, cloud="openstack"))

    assert (stack.ids, await drift_of(stack)) == (ids | {"uplink": gateway}, [])
    await succeeds(stack.delete())
    assert vendor.holdings() == before


@pytest.mark.parametrize("order", ["ab", "ba"])
async def test_a_server_that_heat_made_has_its_interfaces_in_novas_order(
    stacks, vendor, cloud, order
):
    stacks.clouds["openstack"] = cloud
    ports = {name: resource("OS::Neutron::Port", network=ref("net")) for name in "ab"}
    stack = await succeeds(stacks.up(hot(network() | ports), cloud="openstack"))
    first, second = sorted(stack.ids[name] for name in "ab")[:: 1 if order == "ab" else -1]
    web = server(networks=[{"port": first}, {"port": second}])
    other = await succeeds(stacks.up(hot({"web": web}), cloud="openstack"))
    made = other.ids["web"]

    del vendor.nova.get("servers", made)["metadata"]["stoker-ports"]

    found = await cloud.things.find(Instance, "demo", made)
    assert [each.port_id for each in found.nics] == [first, second]
    for each in (other, stack):
        await succeeds(each.delete())
