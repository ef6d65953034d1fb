"""Neutron, with the extensions that templates can use."""

import itertools
from ipaddress import ip_address, ip_network

from tests.clouds.openstack.fake.service import Service, id_of, only, route

_COMMON = {"description": "", "tags": []}
_RULE = dict.fromkeys(
    ["protocol", "port_range_min", "port_range_max", "remote_ip_prefix", "remote_group_id"]
)
# For each collection: the fields that can change, with their defaults, and those that cannot.
_FIELDS = {
    "networks": (
        {
            "name": "",
            "admin_state_up": True,
            "shared": False,
            "port_security_enabled": True,
            "mtu": 1450,
        }
        | {"qos_policy_id": None, "router:external": False, "dns_domain": ""},
        """availability_zone_hints provider:network_type provider:physical_network
        provider:segmentation_id""",
    ),
    "subnets": (
        {
            "name": "",
            "gateway_ip": "",
            "allocation_pools": [],
            "dns_nameservers": [],
            "enable_dhcp": True,
            "host_routes": [],
            "segment_id": None,
            "service_types": [],
        },
        "network_id cidr ip_version subnetpool_id prefixlen ipv6_ra_mode ipv6_address_mode",
    ),
    "ports": (
        {
            "name": "",
            "admin_state_up": True,
            "fixed_ips": None,
            "security_groups": None,
            "device_id": "",
        }
        | {
            "device_owner": "",
            "port_security_enabled": True,
            "allowed_address_pairs": [],
            "binding:vnic_type": "normal",
            "dns_name": "",
            "extra_dhcp_opts": [],
            "propagate_uplink_status": True,
            "qos_policy_id": None,
        },
        "network_id mac_address",
    ),
    "routers": (
        {"name": "", "admin_state_up": True, "external_gateway_info": None},
        "ha distributed availability_zone_hints flavor_id",
    ),
    "floatingips": (
        {"port_id": None, "fixed_ip_address": None, "qos_policy_id": None},
        "floating_network_id floating_ip_address subnet_id dns_name dns_domain",
    ),
    "security-groups": ({"name": "", "stateful": True}, ""),
    "security-group-rules": ({}, f"security_group_id direction ethertype {' '.join(_RULE)}"),
    **dict.fromkeys(("qos/policies", "segments", "subnetpools"), ({"name": ""}, "")),
}
_EXTENSIONS = """allowed-address-pairs dhcp_agent_scheduler dns-integration dvr ext-gw-mode l3-ha
    l3_agent_scheduler network_availability_zone port-security qos router_availability_zone segment
    provider stateful-security-group uplink-status-propagation"""
_ANY = f"({'|'.join(_FIELDS)})"


def _plural(table):
    return table.rpartition("/")[2].replace("-", "_")


class Neutron(Service):
    def __init__(self, cloud):
        super().__init__(cloud)
        self._numbers, self._hosting = itertools.count(1), set()
        self.default_group = self.make("security-groups", {"name": "default"})["id"]
        self.public = id_of("public network")
        self.make("networks", {"name": "public", "router:external": True}, id=self.public)
        outside = {"name": "public", "network_id": self.public, "cidr": "198.18.0.0/16"}
        self.make("subnets", outside | {"ip_version": 4}, id=id_of("public subnet"))
        private = self.make("networks", {"name": "private"})["id"]
        subnet = self.make(
            "subnets", {"network_id": private, "cidr": "10.0.0.0/24", "ip_version": 4}
        )
        router = self.make("routers", {"external_gateway_info": {"network_id": self.public}})
        gateway = [{"subnet_id": subnet["id"], "ip_address": "10.0.0.1"}]
        self._join(router, self.make("ports", {"network_id": private, "fixed_ips": gateway}))
        for table, name in (
            ("qos/policies", "gold"),
            ("segments", "rack"),
            ("subnetpools", "ranges"),
        ):
            self.stock(table, name)

    def error(self, status, kind):
        return {"NeutronError": {"type": kind, "message": kind, "detail": ""}}

    def make(self, table, body, **known):
        changing, fixed = _FIELDS[table]
        item = (
            _COMMON
            | {"project_id": self.cloud.project}
            | changing
            | only(body, f"description project_id {fixed} {' '.join(changing)}")
        )
        self.check_owner(item["project_id"])
        getattr(self, f"_check_{_plural(table)}", lambda item: None)(item)
        item = self.add(table, item | known)
        for ethertype in ("IPv4", "IPv6") if table == "security-groups" else ():
            self.make(
                "security-group-rules",
                {"security_group_id": item["id"], "direction": "egress", "ethertype": ethertype},
            )
        return item

    def shown(self, table, item):
        if table == "networks":
            return item | {
                "subnets": [each["id"] for each in self.all("subnets", network_id=item["id"])]
            }
        if table == "security-groups":
            return item | {
                "security_group_rules": self.all(
                    "security-group-rules", security_group_id=item["id"]
                )
            }
        return item

    @route("GET", "quotas/{}/details")
    def quota_details(self, project):
        return {"quota": {"port": {"limit": 500, "used": len(self.all("ports")), "reserved": 0}}}

    @route("GET", "extensions")
    def extensions(self):
        return {"extensions": [{"alias": e} for e in {*_EXTENSIONS.split()} - self.cloud.lacking]}

    @route("GET", "(?:networks|routers)/{}/(?:dhcp|l3)-agents")
    def agents(self, id):
        return {"agents": [{"id": agent} for agent, hosted in self._hosting if hosted == id]}

    @route("POST", "agents/{}/(?:dhcp-networks|l3-routers)")
    def host(self, agent):
        self._hosting.add((agent, *only(self.request.json, "network_id router_id").values()))

    @route("GET", _ANY)
    def index(self, table):
        found = self.all(table)
        for key, values in self.request.queries.items():
            if key not in ("limit", "marker"):
                assert all(key in each for each in found), f"{table} have no {key}"
                found = [
                    e
                    for e in found
                    if set(values) & set(e[key] if isinstance(e[key], list) else [e[key]])
                ]
        return self.page(_plural(table), [self.shown(table, each) for each in found])

    @route("GET", _ANY + "/{}")
    def show(self, table, id):
        return {_plural(table)[:-1]: self.shown(table, self.get(table, id))}

    @route("POST", _ANY)
    def create(self, table):
        return self.show(table, self.make(table, self.request.json[_plural(table)[:-1]])["id"])

    @route("PUT", _ANY + "/{}")
    def update(self, table, id):
        assert _FIELDS[table][0], f"{table} cannot be changed"
        body = only(
            self.request.json[_plural(table)[:-1]], f"description {' '.join(_FIELDS[table][0])}"
        )
        after = (
            self.get(table, id) | ({"fixed_ip_address": None} if "port_id" in body else {}) | body
        )
        getattr(self, f"_check_{_plural(table)}", lambda item: None)(after)
        self.get(table, id).update(after)
        return self.show(table, id)

    @route("PUT", _ANY + "/{}/tags")
    def tag(self, table, id):
        assert all(len(each) <= 255 and "," not in each for each in self.request.json["tags"])
        self.get(table, id).update(only(self.request.json, "tags"))

    @route("DELETE", _ANY + "/{}")
    def delete(self, table, id):
        item, ports = self.get(table, id), self.all("ports")
        uses = {
            "networks": lambda port: port["network_id"] == id,
            "subnets": lambda port: any(each["subnet_id"] == id for each in port["fixed_ips"]),
            "routers": lambda port: port["device_id"] == id,
            "security-groups": lambda port: id in port["security_groups"],
        }.get(table, lambda port: False)
        self.refuse_if(
            any(map(uses, ports)) or item.get("device_owner", "").startswith("network:"),
            409,
            "InUse",
        )
        del self.tables[table][id]
        for other, field in (
            ("subnets", "network_id"),
            ("security-group-rules", "security_group_id"),
            ("security-group-rules", "remote_group_id"),
        ):
            for each in self.all(other, **{field: id}):
                del self.tables[other][each["id"]]
        for each in self.all("floatingips", port_id=id):
            each.update(port_id=None, fixed_ip_address=None)

    @route("PUT", "routers/{}/add_router_interface")
    def add_interface(self, id):
        self._join(
            self.get("routers", id),
            self.get("ports", only(self.request.json, "port_id")["port_id"]),
        )

    @route("PUT", "routers/{}/remove_router_interface")
    def remove_interface(self, id):
        port = self.get("ports", self.request.json["port_id"])
        self.refuse_if(port["device_id"] != id, 404, "RouterInterfaceNotFound")
        pointed = (self.get("ports", e["port_id"]) for e in self.all("floatingips") if e["port_id"])
        self.refuse_if(
            any(_subnets(port) & _subnets(each) for each in pointed),
            409,
            "RouterInterfaceInUseByFloatingIP",
        )
        del self.tables["ports"][port["id"]]

    def _join(self, router, port):
        self.refuse_if(port["device_id"], 409, "PortInUse")
        port.update(device_id=router["id"], device_owner="network:router_interface")

    def _check_networks(self, item):
        physical = item.get("provider:physical_network")
        self.refuse_if(physical not in (None, "physnet1", "physnet2"), 400, "InvalidInput")

    def _check_subnets(self, item):
        whole = ip_network(item.setdefault("cidr", f"10.128.0.0/{item.get('prefixlen')}"))
        beside = [
            e
            for e in self.all("subnets", network_id=self.get("networks", item["network_id"])["id"])
            if e["id"] != item.get("id")
        ]
        self.refuse_if(
            any(whole.overlaps(ip_network(each["cidr"])) for each in beside), 400, "InvalidInput"
        )
        item["gateway_ip"] = str(whole[1]) if item["gateway_ip"] == "" else item["gateway_ip"]
        item["allocation_pools"] = item["allocation_pools"] or [
            {"start": str(whole[2]), "end": str(whole[-2])}
        ]

    def _check_ports(self, item):
        subnets = self.all("subnets", network_id=self.get("networks", item["network_id"])["id"])
        others = [
            e for e in self.all("ports", network_id=item["network_id"]) if e["id"] != item.get("id")
        ]
        taken = {fixed["ip_address"] for each in others for fixed in each["fixed_ips"]}
        if item["fixed_ips"] is None:
            item["fixed_ips"] = [{"subnet_id": each["id"]} for each in subnets[:1]]
        for fixed in item["fixed_ips"]:
            address = only(fixed, "subnet_id ip_address").get("ip_address")
            fitting = [e for e in subnets if fixed.get("subnet_id", e["id"]) == e["id"]]
            fitting = [
                e for e in fitting if not address or ip_address(address) in ip_network(e["cidr"])
            ]
            self.refuse_if(not fitting, 400, "InvalidIpForSubnet")
            self.refuse_if(address in taken, 409, "IpAddressAlreadyAllocated")
            start = ip_address(fitting[0]["allocation_pools"][0]["start"])
            free = next(str(start + n) for n in itertools.count() if str(start + n) not in taken)
            fixed.update(subnet_id=fitting[0]["id"], ip_address=address or free)
            taken.add(fixed["ip_address"])
        if item["security_groups"] is None:
            item["security_groups"] = [self.default_group]
        for each in item["security_groups"]:
            self.get("security-groups", each)
            self.refuse_if(
                not item["port_security_enabled"], 400, "PortSecurityAndIPRequiredForSecurityGroups"
            )
        item.setdefault("mac_address", f"fa:16:3e:{next(self._numbers).to_bytes(3).hex(':')}")

    def _check_routers(self, item):
        if gateway := item["external_gateway_info"] or None:
            self.refuse_if(
                only(gateway, "network_id enable_snat external_fixed_ips")["network_id"]
                != self.public,
                400,
                "BadRequest",
            )
        item["external_gateway_info"] = gateway and {"enable_snat": True} | gateway

    def _check_floatingips(self, item):
        self.refuse_if(item["floating_network_id"] != self.public, 400, "BadRequest")
        item.setdefault("floating_ip_address", str(ip_address("198.18.0.0") + next(self._numbers)))
        if item["port_id"]:
            port = self.get("ports", item["port_id"])
            joins = self.all("ports", device_owner="network:router_interface")
            routers = [
                self.get("routers", e["device_id"]) for e in joins if _subnets(e) & _subnets(port)
            ]
            self.refuse_if(
                not any(e["external_gateway_info"] for e in routers),
                404,
                "ExternalGatewayForFloatingIPNotFound",
            )
            item["fixed_ip_address"] = (
                item["fixed_ip_address"] or port["fixed_ips"][0]["ip_address"]
            )

    def _check_security_group_rules(self, item):
        item.update(_RULE | item)
        self.get("security-groups", item["security_group_id"])
        self.refuse_if(
            item["protocol"] in ("tcp", "udp") and item["port_range_min"] == 0,
            400,
            "InvalidPortValue",
        )

        def essence(rule):
            anywhere = rule["remote_ip_prefix"] in ("0.0.0.0/0", "::/0")
            return (
                rule
                | {"id": "", "description": ""}
                | ({"remote_ip_prefix": None} if anywhere else {})
            )

        self.refuse_if(
            essence(item) in map(essence, self.all("security-group-rules")),
            409,
            "SecurityGroupRuleExists",
        )


def _subnets(port):
    return {each["subnet_id"] for each in port["fixed_ips"]}
