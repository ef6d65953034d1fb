"""Servers, as Nova has them."""

from collections import defaultdict
from collections.abc import Mapping
from urllib.parse import quote

from stoker.clouds.compute import Instance, InstanceState, Nic
from stoker.clouds.errors import Invalid
from stoker.clouds.openstack.api import Api
from stoker.clouds.openstack.firewall.calls import NeutronFirewall
from stoker.clouds.openstack.marks import Mark
from stoker.clouds.openstack.networks.clients import OWN_PORT, PortClient
from stoker.clouds.openstack.shown import shown
from stoker.clouds.remote.notes import RESERVED, without_reserved
from stoker.clouds.remote.object_store import KindClient, digest, ownership, token_digest
from stoker.clouds.remote.threads import locked
from stoker.clouds.token import TOKEN_LABEL, Token
from stoker.model.values import JsonObject

# The fields of an instance that are kept in its metadata.
KEPT = {
    "firewall_tag": "stoker-firewall-tag",
    "server_group_id": "stoker-server-group",
    "slot": "stoker-slot",
    "spread_group_id": "stoker-spread-group",
}
PORT_ORDER = "stoker-ports"
_TASK = "OS-EXT-STS:task_state"
_STATES = {
    **dict.fromkeys(
        ("ACTIVE", "MIGRATING", "PASSWORD", "REBOOT", "HARD_REBOOT"), InstanceState.RUNNING
    ),
    **dict.fromkeys(
        ("BUILD", "REBUILD", "RESIZE", "VERIFY_RESIZE", "REVERT_RESIZE"), InstanceState.BUILDING
    ),
    **dict.fromkeys(("SUSPENDED", "PAUSED"), InstanceState.SUSPENDED),
    "ERROR": InstanceState.FAILED,
}


def token_tag(token: Token) -> str:
    """Nova lists servers by tag, and not by metadata."""
    return f"stoker-token-{token_digest(token)}"


def spread_tag(project: str, spread_group_id: str) -> str:
    return f"stoker-spread-{digest(project, spread_group_id)}"


def port_order(port_ids: list[str]) -> str:
    return " ".join(each[:8] for each in port_ids)


class InstanceClient(KindClient[Instance]):
    kind = Instance

    def __init__(self, api: Api, ports: PortClient, firewall: NeutronFirewall) -> None:
        self.api, self.ports, self.firewall = api, ports, firewall

    def items(self, **filters: str) -> list[JsonObject]:
        return self.api.nova.listed("servers/detail", "servers", **filters)

    def read(self, items: list[JsonObject]) -> list[Instance]:
        if not items:
            return []
        one, neutron = len(items) == 1, self.api.neutron
        ports = neutron.listed(
            "ports",
            **({"device_id": items[0]["id"]} if one else {"project_id": self.api.project_id}),
        )
        only = (
            {"port_id": [each["id"] for each in ports]}
            if one
            else {"project_id": self.api.project_id}
        )
        public, nics = defaultdict(list), defaultdict(list)
        for each in neutron.listed("floatingips", "", **only) if ports else ():
            public[each["port_id"]].append(each["floating_ip_address"])
        used = {"id": sorted({each["network_id"] for each in ports})} if one else {}
        networks = {e["id"]: e for e in neutron.listed("networks", "", **used)} if ports else {}
        for each in ports:
            nic = Nic(
                port_id=each["id"],
                network_id=each["network_id"],
                network_name=networks.get(each["network_id"], {}).get("name", ""),
                mac_address=each["mac_address"],
                addresses=tuple(fixed["ip_address"] for fixed in each["fixed_ips"]),
                public_addresses=tuple(public[each["id"]]),
            )
            nics[each["device_id"]].append(nic)
        links = self._links(ports, networks) if one and items[0]["status"] != "BUILD" else {}
        return [_instance(each, nics[each["id"]], links) for each in items]

    def _links(self, ports: list[JsonObject], networks: JsonObject) -> JsonObject:
        """By port, its network and its subnets, which Heat gives beside each address."""
        ids = {port["id"]: [each["subnet_id"] for each in port["fixed_ips"]] for port in ports}
        wanted = sorted({id for each in ids.values() for id in each})
        listed = self.api.neutron.listed("subnets", id=wanted) if wanted else []
        subnets = {each["id"]: shown(each) for each in listed}
        return {
            port["id"]: {
                "network": shown(networks.get(port["network_id"], {})),
                "subnets": [subnets[id] for id in ids[port["id"]] if id in subnets],
            }
            for port in ports
        }

    def every(self) -> list[Instance]:
        return self.read(self.items())

    def carrying(self, token: Token) -> list[Instance]:
        return self.read(self.items(tags=token_tag(token)))

    def by_id(self, id: str) -> Instance | None:
        item = self.api.nova.find("servers", id)
        return self.read([item])[0] if item else None

    def named(self, name: str) -> list[Instance]:
        # Nova takes a name for a regular expression, in its database's dialect.
        plain = "".join(each if each.isalnum() and each.isascii() else "." for each in name)
        return self.read([each for each in self.items(name=plain) if each["name"] == name])

    def settled(self, id: str) -> JsonObject:
        def probe() -> JsonObject | None:
            item = self.api.nova.get(f"servers/{id}")["server"]
            return None if item.get(_TASK) or item["status"] == "BUILD" else item

        return self.api.until(probe, f"the server {id} to finish its task")

    def set_metadata(self, id: str, before: Mapping[str, str], after: Mapping[str, str]) -> None:
        if changed := {key: value for key, value in after.items() if before.get(key) != value}:
            self.api.nova.call("POST", f"servers/{id}/metadata", {"metadata": changed})
        # The token goes first, so that calls which are cut short leave labels of no other token.
        for key in sorted(before.keys() - after.keys(), key=lambda each: each != TOKEN_LABEL):
            self.api.nova.delete(f"servers/{id}/metadata/{quote(key, safe='')}")

    def relabel(self, obj: Instance, labels: Mapping[str, str]) -> None:
        """The metadata decides ownership, so this order is safe to repeat after a crash."""
        self.settled(obj.id)
        for port in self.ports.items(device_id=obj.id):
            if self.ports.mark(port).role == OWN_PORT:
                self.ports.update(port["id"], description=str(Mark(labels, OWN_PORT)))
        if token := Token.from_labels(labels):
            self.api.nova.call("PUT", f"servers/{obj.id}/tags/{token_tag(token)}")
        self.set_metadata(obj.id, obj.labels, labels)
        if obj.token:
            self.api.nova.delete(f"servers/{obj.id}/tags/{token_tag(obj.token)}")

    def delete(self, obj: Instance) -> None:
        def is_gone() -> bool:
            item = self.api.nova.find("servers", obj.id)
            if item and item["status"] == "SOFT_DELETED":
                self.api.nova.call("POST", f"servers/{obj.id}/action", {"forceDelete": None})
            elif (
                item
                and item["status"] == "ERROR"
                and not item.get(_TASK)
                and obj.fault != _fault(item)
            ):
                raise Invalid(f"Nova could not delete the server {obj.id}: {_fault(item)}")
            return item is None

        with locked("exposure", obj.id):  # Nothing may expose it again meanwhile.
            self.firewall.expose_ports(obj, [each.port_id for each in obj.nics], on=False)
            self.firewall.unexpose(obj.id)
            self.api.nova.delete(f"servers/{obj.id}")
            self.api.until(is_gone, f"the server {obj.id} to be deleted")

    def delete_leftovers(self, token: Token) -> None:
        for port in self.ports.own_ports(token.labels()):
            self.api.neutron.delete(f"ports/{port['id']}")
        for id in self.firewall.exposed(token):
            if not self.api.nova.find("servers", id):
                self.firewall.unexpose(id)


def _fault(item: JsonObject) -> str:
    return str(item.get("fault", {}).get("message", ""))


def _in_order(item: JsonObject, nics: list[Nic]) -> tuple[Nic, ...]:
    """Nova lists the interfaces by network, so its order serves only where ours is not noted."""
    noted = item["metadata"].get(PORT_ORDER, "").split()
    listed = [each["addr"] for held in item.get("addresses", {}).values() for each in held]

    def place(nic: Nic) -> tuple[int, int, str]:
        ours = (at for at, start in enumerate(noted) if start == nic.port_id[:8])
        novas = (at for at, address in enumerate(listed) if address in nic.addresses)
        return next(ours, len(noted)), next(novas, len(listed)), nic.port_id

    return tuple(sorted(nics, key=place))


def _instance(item: JsonObject, nics: list[Nic], links: JsonObject) -> Instance:
    metadata, state = item["metadata"], _STATES.get(item["status"], InstanceState.STOPPED)
    # The scheduler's refusal has no code of its own, but leaves the server with no host.
    if state is InstanceState.FAILED and not item.get("hostId"):
        state = InstanceState.NO_CAPACITY
    return Instance(
        id=item["id"],
        name=item["name"],
        labels=ownership(metadata),
        state=state,
        fault=_fault(item),
        machine_type=item["flavor"]["original_name"],
        image_id=item["image"]["id"] if item["image"] else "",
        zone=item.get("OS-EXT-AZ:availability_zone") or "",
        metadata=without_reserved(metadata),
        key_name=item.get("key_name") or "",
        nics=_in_order(item, nics),
        volume_ids=tuple(each["id"] for each in item["os-extended-volumes:volumes_attached"]),
        **{field: metadata.get(key, "") for field, key in KEPT.items()},
        extras={
            "tags": [each for each in item["tags"] if not each.startswith(RESERVED)],
            "instance_name": item.get("OS-EXT-SRV-ATTR:instance_name", item["id"]),
            **{key: item.get(key, "") for key in ("accessIPv4", "accessIPv6")},
            "links": links,
            "show": shown(item),
        },
    )
