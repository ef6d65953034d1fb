"""A router's static routes, and the ports that a floating IP forwards."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Annotated, Literal

from pydantic import Field

from stoker.plugin import (
    ApiField,
    CustomConstraint,
    InPlace,
    Json,
    JsonObject,
    KnownResource,
    Observed,
    Properties,
    ResourceContext,
    Route,
    Sibling,
    Subresource,
    Use,
)
from stoker.plugin.resource_type import P
from stoker.resources.networking.claims import id_of, public_address_uses, range_use
from stoker.resources.openstack.base import OpenStackAttachment
from stoker.resources.openstack.neutron.base import NeutronResource
from stoker.resources.shared.declarations import Cidr, IpAddress, PortRef, RouterRef, known_maps
from stoker.resources.shared.dependencies import Siblings, links_of_router, routes_out


def _write_routes(route: Route, held: list[JsonObject], wanted: list[JsonObject]) -> None:
    if leaving := [each for each in held if each not in wanted]:
        route("PUT", "remove_extraroutes", {"router": {"routes": leaving}})
    if coming := [each for each in wanted if each not in held]:
        route("PUT", "add_extraroutes", {"router": {"routes": coming}})


class _Routes(OpenStackAttachment[P], NeutronResource[P]):
    envelope, list_key, extension = "router", "routes", "extraroute-atomic"
    subresources = {"routes": Subresource(write=_write_routes, shared=True)}

    def implied_dependencies(self, me: Sibling, siblings: Siblings) -> Iterable[str]:
        return links_of_router(me, siblings)  # A next hop must be on a subnet of the router.


def _next_hop_use(me: KnownResource, router: str, address: Json, property: str) -> Use:
    """Neutron keeps a router's interface for as long as a route leads through it."""
    return range_use(id_of(me, me.properties[router]), address, property)


class StaticRoute(Properties):
    destination: Cidr
    nexthop: IpAddress


class RouteSetProperties(Properties):
    router: RouterRef
    routes: Annotated[list[StaticRoute], InPlace] = Field([])


class ExtraRouteSet(_Routes[RouteSetProperties]):
    """Adds static routes to a router, and leaves its others alone."""

    collection, unique = "routers/{router}", ("routes",)

    def uses(self, me: KnownResource) -> Iterable[Use]:
        routes = known_maps(me.properties["routes"])
        return [_next_hop_use(me, "router", each["nexthop"], "routes") for each in routes]


class RouteProperties(Properties):
    router_id: RouterRef
    destination: Annotated[Cidr, ApiField(sent=False)]
    nexthop: Annotated[IpAddress, ApiField(sent=False)]


class ExtraRoute(_Routes[RouteProperties]):
    """Adds one static route to a router. OS::Neutron::ExtraRouteSet adds several."""

    collection, unique = "routers/{router_id}", ("destination", "nexthop")

    def uses(self, me: KnownResource) -> Iterable[Use]:
        return [_next_hop_use(me, "router_id", me.properties["nexthop"], "nexthop")]

    async def fields(self, step: ResourceContext, wanted: RouteProperties) -> JsonObject:
        return {"routes": [{"destination": wanted.destination, "nexthop": wanted.nexthop}]}

    async def observe(self, step: ResourceContext, found: JsonObject) -> Observed:
        fault = "" if found.get("routes") else "the router no longer has the route"
        return replace(await super().observe(step, found), fault=fault)


class ForwardProperties(Properties):
    floating_ip: Annotated[str, CustomConstraint("neutron.floatingip")]
    protocol: Annotated[Literal["tcp", "udp", "icmp", "icmp6", "sctp", "dccp"], InPlace]
    external_port: Annotated[int, InPlace] = Field(ge=1, le=65535)
    internal_port: Annotated[PortRef, InPlace, ApiField("internal_port_id")]
    internal_ip_address: Annotated[IpAddress, InPlace]
    internal_port_number: Annotated[int | None, InPlace, ApiField("internal_port")] = Field(
        None, ge=1, le=65535, description="By default, the same as `external_port`."
    )


class PortForward(NeutronResource[ForwardProperties]):
    """Forwards one port number of a floating IP to a private address."""

    collection, envelope = "floatingips/{floating_ip}/port_forwardings", "port_forwarding"
    extension, filters_by_name = "floating-ip-port-forwarding", False
    unique = ("protocol", "external_port")

    def implied_dependencies(self, me: Sibling, siblings: Siblings) -> Iterable[str]:
        return routes_out(siblings)

    def uses(self, me: KnownResource) -> Iterable[Use]:
        return public_address_uses(me, me.properties["internal_port"], "internal_port")

    async def fields(self, step: ResourceContext, wanted: ForwardProperties) -> JsonObject:
        return {"internal_port": wanted.external_port} | await super().fields(step, wanted)
