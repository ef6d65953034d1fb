"""OS::Neutron::Port."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Annotated, ClassVar, Literal

from pydantic import Field

from stoker.clouds import networks
from stoker.clouds.cloud import Cloud
from stoker.clouds.errors import Missing
from stoker.clouds.features import Feature
from stoker.clouds.firewall import SecurityGroup
from stoker.model.values import Json, JsonObject, has_unknown
from stoker.plugin import (
    Attribute,
    Finding,
    InPlace,
    NullMeans,
    Outcome,
    PlannedResource,
    Problem,
    Properties,
    Renamed,
    ResourceContext,
    RestrictsAccess,
    Sibling,
    Step,
    Unsupported,
)
from stoker.resources.networking.ports import PortResource
from stoker.resources.networking.subnets import has_leaving_subnet, staying_subnets
from stoker.resources.neutron.port_settings import PortSettings
from stoker.resources.neutron.subnet import subnet_attributes
from stoker.resources.shared.cloud_object_type import SHOW, name_for
from stoker.resources.shared.declarations import (
    PLACEHOLDER,
    GroupName,
    IpAddress,
    NetworkRef,
    PartialSpecs,
    Passed,
    SubnetRef,
    Uses,
    extras_of,
    known_maps,
    known_text,
)
from stoker.resources.shared.dependencies import Siblings, named_by, referred, subnets_behind
from stoker.resources.shared.finder import Finder
from stoker.resources.shared.preflight import refusal, refusals_of

_ADDRESSED = ("network", "fixed_ips", "no_fixed_ips")
_SHARED = ("device_id", "device_owner", "dns_name")


class FixedIp(Properties):
    subnet_id: Annotated[str | None, Renamed("subnet")] = None
    subnet: SubnetRef | None = None
    ip_address: IpAddress | None = None


class PortProperties(PortSettings):
    name: Annotated[str | None, InPlace] = None
    network_id: Annotated[str | None, Renamed("network")] = None
    network: NetworkRef
    fixed_ips: Annotated[list[FixedIp] | None, InPlace] = None
    no_fixed_ips: Annotated[bool, InPlace] = False
    security_groups: Annotated[
        list[GroupName] | None, InPlace, Uses("firewall"), RestrictsAccess, NullMeans([])
    ] = Field(
        None, description='Names or ids. Without it, "default"; an empty list lets nothing pass.'
    )
    replacement_policy: Annotated[
        Literal["REPLACE_ALWAYS", "AUTO"],
        InPlace,
        Unsupported("a port is kept, and moves to a replacing server", harmless=("AUTO",)),
    ] = "AUTO"
    device_id: Annotated[str, InPlace, Passed] = ""
    device_owner: Annotated[str, InPlace, Passed] = ""
    dns_name: Annotated[str | None, InPlace, Passed] = None
    tags: Annotated[list[str] | None, InPlace, Passed] = None

    @classmethod
    def cross_check(cls, given: JsonObject) -> Iterable[Problem]:
        if given.get("no_fixed_ips") is True and given.get("fixed_ips"):
            yield Problem(("fixed_ips",), 'it contradicts "no_fixed_ips"', about_key=True)
        if given.get("port_security_enabled") is False and given.get("security_groups"):
            yield Problem(("security_groups",), "they need port security", about_key=True)

    @classmethod
    def partial_specs(cls, given: JsonObject) -> PartialSpecs:
        if given.get("no_fixed_ips") is True:
            yield "no_fixed_ips", networks.PortSpec(network_id="", fixed_ips=())
        fixed = tuple(
            networks.FixedIp(
                subnet_id=known_text(each.get("subnet")),
                address=PLACEHOLDER if each.get("ip_address") else "",
            )
            for each in known_maps(given.get("fixed_ips"))
        )
        yield "fixed_ips", networks.PortSpec(network_id="", fixed_ips=fixed or None)


class Port(PortResource[PortProperties]):
    """A network interface, with addresses that outlive the server that has it."""

    address_property = "fixed_ips"
    attributes: ClassVar[Mapping[str, Attribute]] = {
        "admin_state_up": Attribute("Whether it is switched on.", "boolean"),
        "device_id": Attribute("The server or router that has it."),
        "device_owner": Attribute("The kind of device that has it, where the cloud tells."),
        "fixed_ips": Attribute(
            "Each `ip_address`, with its `subnet_id`.", "list", follows=_ADDRESSED
        ),
        "mac_address": Attribute("Its hardware address.", follows=("mac_address",)),
        "name": Attribute("Its name in the cloud.", follows=("name",)),
        "network_id": Attribute("Its network.", follows=("network",)),
        "security_groups": Attribute("The ids of its groups.", "list"),
        "status": Attribute("ACTIVE while a device has it, or else DOWN."),
        "tenant_id": Attribute("The project that has it.", follows=()),
        "allowed_address_pairs": Attribute("Other addresses that it may use.", "list"),
        "subnets": Attribute("The subnet of each address.", "list", follows=_ADDRESSED),
        "port_security_enabled": Attribute("Whether its traffic is filtered.", "boolean"),
        "qos_policy_id": Attribute("Its quality-of-service policy, if any."),
        "dns_assignment": Attribute("Its DNS names, where the cloud gives any.", "list"),
        "network": Attribute("Its network's `id`, `name` and `mtu`.", "map", follows=("network",)),
        "propagate_uplink_status": Attribute("As it was given.", "boolean"),
        **SHOW,
    }

    def implied_dependencies(self, me: Sibling, siblings: Siblings) -> Iterable[str]:
        yield from subnets_behind(me, siblings, "network", "network_id")
        yield from named_by(me, "security_groups", siblings, "OS::Neutron::SecurityGroup")

    def asked_for(self, given: JsonObject) -> Iterable[tuple[Json, Json, Json]]:
        fixed = known_maps(given.get("fixed_ips")) or ([] if given.get("no_fixed_ips") else [{}])
        return [(given["network"], each.get("subnet"), each.get("ip_address")) for each in fixed]

    async def preflight_in_context(
        self, cloud: Cloud, project: str, planned: PlannedResource
    ) -> Iterable[Finding]:
        subnets = referred(planned.me, planned.siblings, "OS::Neutron::Subnet", "fixed_ips")
        if len(subnets) > 1:
            spread = tuple(networks.FixedIp(subnet_id=each.name) for each in subnets)
            return refusals_of(
                cloud, ["fixed_ips"], networks.PortSpec(network_id="", fixed_ips=spread)
            )
        written = planned.given.get("fixed_ips")
        if not (planned.id and cloud.lacks(Feature.CHANGE_ADDRESSES)) or has_unknown(written):
            return ()
        find = Finder(cloud, project, lambda _: None)
        with suppress(Missing):  # Its step tells of a port that has vanished.
            port = await find.get(networks.Port, planned.id)
            wanted = [
                networks.FixedIp(
                    subnet_id=await find.id(networks.Subnet, each.get("subnet")),
                    address=each.get("ip_address") or "",
                )
                for each in known_maps(written)
            ]
            if not port.has(tuple(wanted) or None):
                why = "a port there keeps its addresses; rename the resource to replace it"
                return [refusal(cloud, ["fixed_ips"], why)]
        return ()

    async def spec(self, step: ResourceContext, wanted: PortProperties) -> networks.PortSpec:
        find = Finder.of(step)
        network = await find.network(wanted.network)
        fixed_ips = [
            networks.FixedIp(
                subnet_id=(await find.subnet(each.subnet, network)).id if each.subnet else "",
                address=find.usable(each.ip_address, wanted.network, each.subnet),
            )
            for each in wanted.fixed_ips or ()
        ]
        if not (fixed_ips or wanted.no_fixed_ips):
            fixed_ips = await _chosen_subnets(step, find, network)
        groups = [await find.id(SecurityGroup, each) for each in wanted.security_groups or ()]
        return networks.PortSpec(
            name=name_for(step, wanted.name),
            network_id=network.id,
            fixed_ips=() if wanted.no_fixed_ips else tuple(fixed_ips) or None,
            mac_address=wanted.mac_address or "",
            security_group_ids=None
            if wanted.security_groups is None
            else tuple(filter(None, groups)),
            port_security=wanted.port_security_enabled is not False,
            extras=extras_of(wanted),
        )

    async def spec_to_apply(self, step: Step, wanted: PortProperties) -> networks.PortSpec:
        """A port that has given up its address of one IP version gets another beside the rest."""
        spec = await self.spec(step, wanted)
        if spec.fixed_ips is None and step.given_up:
            network = await Finder.of(step).get(networks.Network, spec.network_id)
            chosen = await _in_staying_subnets(step, network, await _addresses(step))
            return replace(spec, fixed_ips=tuple(chosen) or None)
        return spec

    async def update(self, step: Step, before: PortProperties, wanted: PortProperties) -> Outcome:
        """Nova sets these fields too, so one is emptied only as the template drops it."""
        dropped = [name for name in _SHARED if name in step.changed and not getattr(wanted, name)]
        if dropped and "openstack" in step.cloud.providers:
            path, fields = f"ports/{(await self.existing(step)).id}", dict.fromkeys(dropped, "")
            await step.provider("openstack").request("network", "PUT", path, {"port": fields})
        return await super().update(step, before, wanted)

    async def describe(self, step: ResourceContext, obj: networks.Port) -> JsonObject:
        find, extras = Finder.of(step), obj.extras
        network = await find.get(networks.Network, obj.network_id)
        subnets = [await find.get(networks.Subnet, each.subnet_id) for each in obj.fixed_ips]
        return {
            "admin_state_up": extras.get("admin_state_up", True),
            "device_id": obj.device_id or extras.get("device_id", ""),
            "device_owner": extras.get("device_owner", ""),
            "fixed_ips": [
                {"subnet_id": each.subnet_id, "ip_address": each.address} for each in obj.fixed_ips
            ],
            "mac_address": obj.mac_address,
            "name": obj.name,
            "network_id": obj.network_id,
            "security_groups": list(obj.security_group_ids or ()),
            "status": "ACTIVE" if obj.device_id else "DOWN",
            "tenant_id": obj.project,
            "allowed_address_pairs": extras.get("allowed_address_pairs", []),
            "subnets": [
                {"id": each.id, **subnet_attributes(each), **each.extras.get("show", {})}
                for each in subnets
            ],
            "port_security_enabled": obj.port_security,
            "qos_policy_id": extras.get("qos_policy"),
            "dns_assignment": extras.get("dns_assignment", []),
            "network": {"id": network.id, "name": network.name, "mtu": network.mtu}
            | network.extras.get("show", {}),
            "propagate_uplink_status": extras.get("propagate_uplink_status"),
        }


async def _chosen_subnets(
    step: ResourceContext, find: Finder, network: networks.Network
) -> list[networks.FixedIp]:
    """Left to itself, a cloud may choose a subnet that is leaving, and leaves a bare port bare."""
    held = await _addresses(step)
    if held == [] or await has_leaving_subnet(find, network):
        return await _in_staying_subnets(step, network, held)
    return []


async def _addresses(step: ResourceContext) -> list[str] | None:
    """None if the port is not yet made."""
    port = await step.cloud.things.owned(networks.Port, step.token) if step.id else None
    return [each.address for each in port.fixed_ips or ()] if port else None


async def _in_staying_subnets(
    step: ResourceContext, network: networks.Network, held: list[str] | None
) -> list[networks.FixedIp]:
    subnets = await staying_subnets(Finder.of(step), network, held or ())
    return [networks.FixedIp(subnet_id=each.id) for each in subnets]
