"""OS::Neutron::Router and OS::Neutron::RouterInterface."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Annotated, Any, ClassVar

from pydantic import Field

from stoker.clouds import networks
from stoker.clouds.cloud import Cloud
from stoker.clouds.features import Feature
from stoker.model.values import Json, JsonObject, follow
from stoker.plugin import (
    Attribute,
    Claim,
    Deprecated,
    Finding,
    InPlace,
    KnownResource,
    Outcome,
    PlannedResource,
    Problem,
    Properties,
    Renamed,
    ResourceContext,
    RestrictsAccess,
    Step,
    Use,
)
from stoker.resources.networking.claims import (
    GATEWAY,
    GATEWAY_ADDRESS,
    PORT,
    RANGE,
    ROUTE,
    address_claim,
    addresses_of,
    id_of,
    ranges_of,
    subnet_claims,
)
from stoker.resources.shared.cloud_object_type import SHOW, CloudObjectType, name_for
from stoker.resources.shared.declarations import (
    PLACEHOLDER,
    IpAddress,
    NetworkRef,
    PartialSpecs,
    Passed,
    PortRef,
    RouterRef,
    SubnetRef,
    at_most_one,
    exactly_one,
    extras_of,
)
from stoker.resources.shared.dependencies import NETWORK, referred, sharing
from stoker.resources.shared.finder import Finder
from stoker.resources.shared.preflight import refusal, unconfirmed


class ExternalAddress(Properties):
    ip_address: IpAddress | None = None
    subnet: str | None = None


class Gateway(Properties):
    network: Annotated[NetworkRef, InPlace] = Field(description="An external network.")
    enable_snat: Annotated[bool | None, InPlace, Passed, RestrictsAccess] = None
    external_fixed_ips: Annotated[list[ExternalAddress] | None, InPlace, Passed] = None


class RouterProperties(Properties):
    name: Annotated[str | None, InPlace] = None
    external_gateway_info: Annotated[Gateway | None, InPlace] = None
    value_specs: Annotated[dict[str, Any], InPlace, Passed] = Field({})
    admin_state_up: Annotated[bool, InPlace, Passed, RestrictsAccess] = True
    l3_agent_id: Annotated[str | None, InPlace, Passed, Deprecated('use "l3_agent_ids"')] = None
    l3_agent_ids: Annotated[list[str] | None, InPlace, Passed] = None
    distributed: Annotated[bool | None, Passed] = None
    ha: Annotated[bool | None, Passed] = None
    availability_zone_hints: Annotated[list[Any] | None, InPlace, Passed] = None
    tags: Annotated[list[str] | None, InPlace, Passed] = None
    tenant_id: Annotated[str | None, Passed] = None

    @classmethod
    def cross_check(cls, given: JsonObject) -> Iterable[Problem]:
        return at_most_one(given, "l3_agent_id", "l3_agent_ids")


class Router(CloudObjectType[RouterProperties, networks.Router]):
    """Joins subnets to each other and, with a gateway, to the outside."""

    kind = networks.Router
    needs = ("networks",)
    attributes: ClassVar[Mapping[str, Attribute]] = {
        "status": Attribute("ACTIVE.", follows=()),
        "external_gateway_info": Attribute("Its gateway's `network_id`, if it has one.", "map"),
        "name": Attribute("Its name in the cloud.", follows=("name",)),
        "admin_state_up": Attribute("Whether it is switched on.", "boolean"),
        "tenant_id": Attribute("The project that has it.", follows=()),
        **SHOW,
    }

    def claims(self, me: KnownResource) -> Iterator[Claim]:
        if me.properties.get("external_gateway_info"):
            yield Claim(GATEWAY, me.id, property="external_gateway_info")

    async def preflight_in_context(
        self, cloud: Cloud, project: str, planned: PlannedResource
    ) -> Iterable[Finding]:
        if not planned.id:
            return ()
        return await unconfirmed(cloud, ["availability_zone_hints"], "router.change_zone_hints")

    async def spec(self, step: ResourceContext, wanted: RouterProperties) -> networks.RouterSpec:
        outside, extras = "", extras_of(wanted)
        if gateway := wanted.external_gateway_info:
            outside = (await Finder.of(step).network(gateway.network, external=True)).id
            extras |= extras_of(gateway)
        name = name_for(step, wanted.name)
        return networks.RouterSpec(name=name, external_network_id=outside, extras=extras)

    async def update(
        self, step: Step, before: RouterProperties, wanted: RouterProperties
    ) -> Outcome:
        """A gateway that the router's own properties never gave is a RouterGateway's, and stays."""
        held, spec = await self.existing(step), await self.spec(step, wanted)
        if not (before.external_gateway_info or wanted.external_gateway_info):
            spec = replace(spec, external_network_id=held.external_network_id)
        return await self.outcome(step, await step.cloud.networks.ensure_router(step.token, spec))

    async def describe(self, step: ResourceContext, obj: networks.Router) -> JsonObject:
        gateway = {
            "network_id": obj.external_network_id,
            "enable_snat": obj.extras.get("enable_snat", True),
            "external_fixed_ips": obj.extras.get("external_fixed_ips", []),
        }
        return {
            "status": "ACTIVE",
            "external_gateway_info": gateway if obj.external_network_id else None,
            "name": obj.name,
            "admin_state_up": obj.extras.get("admin_state_up", True),
            "tenant_id": obj.extras.get("project_id", obj.project),
        }


class InterfaceProperties(Properties):
    router_id: Annotated[str | None, Renamed("router")] = None
    router: RouterRef
    subnet_id: Annotated[str | None, Renamed("subnet")] = None
    subnet: SubnetRef | None = None
    port_id: Annotated[str | None, Renamed("port")] = None
    port: PortRef | None = None

    @classmethod
    def cross_check(cls, given: JsonObject) -> Iterable[Problem]:
        return exactly_one(given, "subnet", "port")

    @classmethod
    def partial_specs(cls, given: JsonObject) -> PartialSpecs:
        if given.get("port"):
            yield "port", networks.RouterInterfaceSpec(router_id="", port_id=PLACEHOLDER)


class RouterInterface(CloudObjectType[InterfaceProperties, networks.RouterInterface]):
    """Joins a router to a subnet, at its gateway address or through a port."""

    kind = networks.RouterInterface
    needs = ("networks",)

    async def preflight_in_context(
        self, cloud: Cloud, project: str, planned: PlannedResource
    ) -> Iterable[Finding]:
        if not cloud.lacks(Feature.ROUTER_ACROSS_NETWORKS):
            return ()
        siblings = planned.siblings
        joined = {
            network.name
            for each in sharing(planned.me, siblings, "router", "router_id")
            for subnet in referred(each, siblings, "OS::Neutron::Subnet", "subnet", "subnet_id")
            for network in referred(subnet, siblings, "OS::Neutron::Net", *NETWORK)
        }
        why = f"a router there joins one network, and this joins {' and '.join(sorted(joined))}"
        return [refusal(cloud, ["subnet"], why)] if len(joined) > 1 else ()

    async def spec(
        self, step: ResourceContext, wanted: InterfaceProperties
    ) -> networks.RouterInterfaceSpec:
        find = Finder.of(step)
        return networks.RouterInterfaceSpec(
            router_id=await find.id(networks.Router, wanted.router),
            subnet_id=(await find.subnet(wanted.subnet)).id if wanted.subnet else "",
            port_id=await find.id(networks.Port, wanted.port),
        )

    async def id_to_adopt(self, step: Step, wanted: InterfaceProperties) -> str:
        """Heat's id for it is no object's, but "ROUTER:subnet_id=ID" or "ROUTER:port_id=ID"."""
        router_id, is_heats, end = (step.id or "").partition(":")
        for each in await step.cloud.things.every(self.kind) if is_heats else ():
            ends = each.subnet_id, each.port_id
            if each.router_id == router_id and end.rpartition("=")[2] in ends:
                return each.id
        return await super().id_to_adopt(step, wanted)

    def claims(self, me: KnownResource) -> Iterator[Claim]:
        """Only one router has a subnet's gateway address, and a router joins no two like ranges."""
        given = me.properties
        yield Claim("subnet", id_of(me, given.get("subnet")))
        yield Claim(PORT, id_of(me, given.get("port")))
        for each in _joined_ranges(me):
            yield each._replace(kind=ROUTE)
            yield each._replace(within=id_of(me, given["router"]))
        if subnet := me.find(given.get("subnet")):
            for each in subnet_claims(subnet):
                yield address_claim(each.within, _gateway_address(subnet), "subnet")

    def uses(self, me: KnownResource) -> Iterator[Use]:
        subnet, port = (me.properties.get(name) for name in ("subnet", "port"))
        yield from (
            Use(each._replace(property="port", part="")) for each in addresses_of(me, port)[0]
        )
        if found := me.find(subnet):
            gateways = (each for each in found.claims if each.kind == GATEWAY_ADDRESS)
            for each in (*subnet_claims(found), *gateways):
                yield Use(each._replace(property="subnet"))

    async def outcome(self, step: ResourceContext, obj: networks.RouterInterface) -> Outcome:
        """The subnet may be none of the stack's, and then only the cloud knows its range."""
        described = await super().outcome(step, obj)
        subnet = await Finder.of(step).get(networks.Subnet, obj.subnet_id)
        joined = {"joined": [subnet.network_id, subnet.cidr]}
        return replace(described, attributes={**described.attributes, **joined})


def _gateway_address(subnet: KnownResource) -> Json:
    """In a plan, the attribute may be lacking or out of date."""
    if asked := subnet.properties.get("gateway_ip"):
        return asked
    return subnet.attributes.get("gateway_ip")


def _joined_ranges(me: KnownResource) -> list[Claim]:
    if joined := me.attributes.get("joined"):
        return [Claim(RANGE, within=joined[0], cidr=joined[1])]
    port = me.find(me.properties.get("port"))
    subnet = follow(port.attributes, ("show", "fixed_ips", 0, "subnet_id")) if port else None
    return ranges_of(me, subnet or me.properties.get("subnet"))
