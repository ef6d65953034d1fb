"""Making and changing networks, subnets, ports, routers and floating IPs."""

from collections.abc import Sequence

from stoker.clouds.addressing import completed
from stoker.clouds.compute import NicSpec
from stoker.clouds.errors import InUse, Invalid
from stoker.clouds.networks import (
    Network,
    NetworkSpec,
    Port,
    PortSpec,
    PublicAddress,
    PublicAddressSpec,
    Router,
    RouterInterface,
    RouterInterfaceSpec,
    RouterSpec,
    Subnet,
    SubnetSpec,
)
from stoker.clouds.openstack.api import Api
from stoker.clouds.openstack.firewall.calls import NeutronFirewall
from stoker.clouds.openstack.marks import Mark
from stoker.clouds.openstack.networks.clients import (
    AddressClient,
    InterfaceClient,
    NetworkClient,
    PortClient,
    RouterClient,
    SubnetClient,
)
from stoker.clouds.openstack.neutron import passed_through
from stoker.clouds.remote.capability import threaded
from stoker.clouds.remote.object_store import ObjectStore, check_unchanged
from stoker.clouds.token import Token
from stoker.model.ports import ip_version
from stoker.model.values import JsonObject

_OF_GATEWAY = ("enable_snat", "external_fixed_ips")


class NeutronNetworks:
    def __init__(self, api: Api, objects: ObjectStore, firewall: NeutronFirewall) -> None:
        self._api, self.objects, self._firewall = api, objects, firewall
        self._networks, self._subnets = NetworkClient(api), SubnetClient(api)
        self.ports = PortClient(api)
        self._routers, self._interfaces = RouterClient(api), InterfaceClient(api)
        self._addresses = AddressClient(api)
        objects.add(
            self._networks,
            self._subnets,
            self.ports,
            self._routers,
            self._interfaces,
            self._addresses,
        )

    def default_network_blocking(self, project: str, *, external: bool = False) -> Network:
        return self.objects.get(Network, project, self._networks.default(external=external)["id"])

    default_network = threaded(default_network_blocking)

    @threaded
    def ensure_network(self, token: Token, spec: NetworkSpec) -> Network:
        text = spec.cidr and f"cidr={spec.cidr}"
        network = self._networks.ensure(
            self.objects, token, {"name": spec.name}, spec.extras, text=text
        )
        self._networks.schedule(
            network.id, spec.extras.get("dhcp_agent_ids"), "dhcp-agents", "dhcp-networks"
        )
        return network

    @threaded
    def ensure_subnet(self, token: Token, spec: SubnetSpec) -> Subnet:
        network = self.objects.get(Network, token.project, spec.network_id)
        fields: JsonObject = {
            "name": spec.name,
            "network_id": network.id,
            "dns_nameservers": [*spec.dns_servers],
        }
        filled = completed(spec) if spec.cidr else spec
        if spec.cidr:
            fields |= {"cidr": filled.cidr, "ip_version": ip_version(spec.cidr)}
        if filled.gateway != "":
            fields["gateway_ip"] = filled.gateway
        if filled.allocation_pools:
            fields["allocation_pools"] = [
                {"start": a, "end": b} for a, b in filled.allocation_pools
            ]

        def amend(item: JsonObject, body: JsonObject) -> JsonObject:
            check_unchanged(self._subnets.read(item), network_id=network.id, cidr=filled.cidr)
            return body

        text = spec.zone and f"zone={spec.zone}"
        return self._subnets.ensure(
            self.objects, token, fields, spec.extras, text=text, amend=amend
        )

    @threaded
    def ensure_port(self, token: Token, spec: PortSpec) -> Port:
        def amend(item: JsonObject, body: JsonObject) -> JsonObject:
            check_unchanged(
                self.ports.read(item), network_id=spec.network_id, mac_address=spec.mac_address
            )
            return self.with_current_fields(item, body)

        fields = {"name": spec.name, **self._port_fields(token.project, spec)}
        return self.ports.ensure(self.objects, token, fields, spec.extras, amend=amend)

    def own_port(self, project: str, nic: NicSpec, group_ids: Sequence[str]) -> JsonObject:
        """The fields of a port that an instance makes for itself."""
        network_id = nic.network_id
        if not network_id:
            subnet = self.objects.get(Subnet, project, nic.subnet_id) if nic.subnet_id else None
            network_id = subnet.network_id if subnet else self.default_network_blocking(project).id
        spec = PortSpec(
            network_id=network_id,
            fixed_ips=() if nic.extras.get("no_fixed_ips") else nic.fixed_ips,
            mac_address=nic.mac_address,
            security_group_ids=tuple(group_ids) or None,
            port_security=nic.port_security,
        )
        return passed_through(self._api, nic.extras) | self._port_fields(project, spec)

    def with_current_fields(self, item: JsonObject, body: JsonObject) -> JsonObject:
        """A port's new fields, with the addresses and the exposure that it has."""
        body, spare = dict(body), list(item["fixed_ips"])
        if body.get("port_security_enabled", True):
            wanted = {
                *body["security_groups"],
                *self._firewall.exposing_among(item["security_groups"]),
            }
            body["security_groups"] = (
                item["security_groups"]
                if wanted == set(item["security_groups"])
                else sorted(wanted)
            )
        if "fixed_ips" in body:
            given, body["fixed_ips"] = body["fixed_ips"], []
            for each in sorted(given, key=lambda entry: "ip_address" not in entry):
                held = next((one for one in spare if each.items() <= one.items()), each)
                spare = [one for one in spare if one is not held]
                body["fixed_ips"].append(held)
        return body

    @threaded
    def ensure_router(self, token: Token, spec: RouterSpec) -> Router:
        gateway: JsonObject = {}
        if spec.external_network_id:
            gateway["network_id"] = self.objects.get(
                Network, token.project, spec.external_network_id
            ).id
            gateway |= {key: spec.extras[key] for key in _OF_GATEWAY if key in spec.extras}
        if "external_fixed_ips" in gateway:
            gateway["external_fixed_ips"] = list(
                map(self._external_address, gateway["external_fixed_ips"])
            )

        def amend(item: JsonObject, body: JsonObject) -> JsonObject:
            held = item.get("external_gateway_info") or {}
            same = bool(held) == bool(gateway) and held | gateway == held
            return body | {
                "external_gateway_info": item.get("external_gateway_info") if same else gateway
            }

        fields = {"name": spec.name} | ({"external_gateway_info": gateway} if gateway else {})
        extras = {key: value for key, value in spec.extras.items() if key not in _OF_GATEWAY}
        text = spec.network_id and f"network={spec.network_id}"
        router = self._routers.ensure(self.objects, token, fields, extras, text=text, amend=amend)
        agents = extras.get("l3_agent_ids") or list(filter(None, [extras.get("l3_agent_id")]))
        self._routers.schedule(router.id, agents, "l3-agents", "l3-routers")
        return router

    @threaded
    def ensure_router_interface(self, token: Token, spec: RouterInterfaceSpec) -> RouterInterface:
        """The port comes first, so that the interface is never there without its labels."""
        router = self.objects.get(Router, token.project, spec.router_id)

        def make() -> None:
            if spec.port_id:
                if (port := self.objects.get(Port, token.project, spec.port_id)).device_id:
                    raise InUse(f"the port {port.id} is in use by {port.device_id}")
                self._interfaces.label(port.id, token.labels())
                return
            subnet = self.objects.get(Subnet, token.project, spec.subnet_id)
            if not subnet.gateway:
                raise Invalid(f"the subnet {subnet.id} has no gateway address for a router")
            body: JsonObject = {
                "network_id": subnet.network_id,
                "fixed_ips": [{"subnet_id": subnet.id, "ip_address": subnet.gateway}],
                "security_groups": [],
                "description": str(Mark(token.labels(), self._interfaces.role)),
            }
            network = self.objects.get(Network, token.project, subnet.network_id)
            if "port_security_enabled" in network.extras:  # So it is on a port that Neutron makes.
                body["port_security_enabled"] = False
            self._interfaces.create(body)

        with self.objects.ensuring(RouterInterface, token, make) as interface:
            if interface.router_id:
                check_unchanged(
                    interface, router_id=router.id, subnet_id=spec.subnet_id, port_id=spec.port_id
                )
                return interface
            self._api.neutron.call(
                "PUT", f"routers/{router.id}/add_router_interface", {"port_id": interface.id}
            )
            return self.objects.reread(interface)

    @threaded
    def ensure_public_address(self, token: Token, spec: PublicAddressSpec) -> PublicAddress:
        network_id = (
            spec.network_id or self.default_network_blocking(token.project, external=True).id
        )
        fields = {"floating_network_id": self.objects.get(Network, token.project, network_id).id}
        fields |= {"floating_ip_address": spec.address} if spec.address else {}

        def amend(item: JsonObject, body: JsonObject) -> JsonObject:
            check_unchanged(self._addresses.read(item), network_id=network_id, address=spec.address)
            return body

        return self._addresses.ensure(self.objects, token, fields, spec.extras, amend=amend)

    @threaded
    def associate(
        self, project: str, address_id: str, port_id: str, fixed_address: str = ""
    ) -> PublicAddress:
        public = self.objects.get(PublicAddress, project, address_id)
        if port_id:
            self.objects.get(Port, project, port_id)
        if public.port_id != port_id or fixed_address not in ("", public.fixed_address):
            fixed = {"fixed_ip_address": fixed_address} if fixed_address else {}
            self._addresses.update(public.id, port_id=port_id or None, **fixed)
        return self.objects.reread(public)

    def _port_fields(self, project: str, spec: PortSpec) -> JsonObject:
        network = self.objects.get(Network, project, spec.network_id)
        fields: JsonObject = {"network_id": network.id}
        # A port follows its network, unless it has groups, which would otherwise do nothing.
        secured = spec.port_security and (
            network.extras.get("port_security_enabled", True) or spec.security_group_ids
        )
        if "port_security_enabled" in network.extras or not spec.port_security:
            fields["port_security_enabled"] = bool(secured)
        fields["security_groups"] = self._firewall.group_ids(
            project, spec.security_group_ids if secured else ()
        )
        if spec.fixed_ips is not None:
            for each in filter(lambda fixed: fixed.subnet_id, spec.fixed_ips):
                self.objects.get(Subnet, project, each.subnet_id)
            given = ({"subnet_id": e.subnet_id, "ip_address": e.address} for e in spec.fixed_ips)
            fields["fixed_ips"] = [{key: value for key, value in e.items() if value} for e in given]
        return fields | ({"mac_address": spec.mac_address} if spec.mac_address else {})

    def _external_address(self, given: JsonObject) -> JsonObject:
        fields = dict(given)
        if subnet := fields.pop("subnet", None):
            fields["subnet_id"] = self._api.neutron.id_of("subnets", subnet)
        return fields
