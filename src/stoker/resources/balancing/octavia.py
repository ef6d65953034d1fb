"""OS::Octavia::LoadBalancer, Listener and Pool."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Annotated, ClassVar, Literal

from pydantic import Field

from stoker.clouds import load_balancing as model
from stoker.clouds.cloud import Cloud
from stoker.clouds.features import Feature, Support
from stoker.clouds.things import T
from stoker.model.ports import HIGHEST_PORT
from stoker.model.values import JsonObject
from stoker.plugin import (
    Attribute,
    Claim,
    CustomConstraint,
    Finding,
    InPlace,
    KnownResource,
    Problem,
    Properties,
    ResourceContext,
    RestrictsAccess,
    Step,
    StepFailed,
    Use,
)
from stoker.resources.balancing.octavia_only import for_octavia, lacking, refuse_lacking
from stoker.resources.balancing.rules import changing_rules
from stoker.resources.networking.claims import (
    BALANCER,
    PORT,
    address_claim,
    asked_range_uses,
    network_of,
)
from stoker.resources.shared.cloud_object_type import SHOW, CloudObjectType, P, name_for
from stoker.resources.shared.declarations import (
    Cidr,
    IpAddress,
    PartialSpecs,
    Passed,
    SubnetRef,
    Uses,
    at_least_one,
    extras_of,
    known_text,
)
from stoker.resources.shared.finder import Finder

BalancerRef = Annotated[str, CustomConstraint("octavia.loadbalancer")]
ListenerRef = Annotated[str, CustomConstraint("octavia.listener")]
PoolRef = Annotated[str, CustomConstraint("octavia.pool")]

_Protocol = Annotated[
    Literal["TCP", "HTTP", "HTTPS", "TERMINATED_HTTPS", "PROXY", "UDP"],
    Uses(Feature.UDP_BALANCING, lambda protocol: protocol == "UDP"),
    Field(description="HTTPS is passed through. TERMINATED_HTTPS and PROXY need OpenStack."),
]
_TRAFFIC: Mapping[str, model.Traffic] = {"HTTP": "http", "UDP": "udp"}  # The rest are TCP.
_ALGORITHMS: Mapping[str, Literal["round_robin", "least_connections", "source_ip"]] = {
    "ROUND_ROBIN": "round_robin",
    "LEAST_CONNECTIONS": "least_connections",
    "SOURCE_IP": "source_ip",
}
_PERSISTENCE: Mapping[str, Literal["source_ip", "http_cookie", "app_cookie"]] = {
    "SOURCE_IP": "source_ip",
    "HTTP_COOKIE": "http_cookie",
    "APP_COOKIE": "app_cookie",
}


class _OctaviaType(CloudObjectType[P, T]):
    needs = ("load_balancing",)
    live_attributes = True

    async def preflight(self, cloud: Cloud, project: str, given: JsonObject) -> Iterable[Finding]:
        return [*lacking(cloud, given), *await super().preflight(cloud, project, given)]

    async def ensure(self, step: Step, wanted: P) -> T:
        refuse_lacking(step.cloud, wanted)
        return await super().ensure(step, wanted)


class BalancerProperties(Properties):
    vip_subnet: Annotated[SubnetRef, Uses(Feature.PRIVATE_BALANCER)] = Field(
        description="The subnet from which it gets its address."
    )
    vip_address: IpAddress | None = None
    name: Annotated[str | None, InPlace] = None
    description: Annotated[str, InPlace, Passed] = ""
    admin_state_up: Annotated[bool, InPlace, Passed, RestrictsAccess] = True
    provider: Annotated[str | None, Passed] = None
    flavor: Annotated[str | None, Passed] = None
    availability_zone: Annotated[str | None, Passed] = None
    tenant_id: Annotated[str | None, Passed] = None


class LoadBalancer(_OctaviaType[BalancerProperties, model.Balancer]):
    """A load balancer on a subnet. A floating IP on `vip_port_id` makes it public."""

    kind = model.Balancer
    attributes: ClassVar[Mapping[str, Attribute]] = {
        "vip_address": Attribute("Its address.", follows=("vip_address",)),
        "vip_port_id": Attribute("The port that has its address.", follows=()),
        "vip_subnet_id": Attribute("Its subnet.", follows=("vip_subnet",)),
        "pools": Attribute("Its pools, each as a map with an `id`.", "list"),
        "flavor_id": Attribute("Its flavor, where the cloud has such.", follows=("flavor",)),
        **SHOW,
    }

    def claims(self, me: KnownResource) -> Iterator[Claim]:
        network = network_of(me, None, me.properties["vip_subnet"])
        address = me.attributes.get("vip_address") or me.properties.get("vip_address")
        yield address_claim(network, address, "vip_address")
        yield Claim(PORT, me.attributes.get("vip_port_id"))
        yield Claim(BALANCER, me.id)

    def uses(self, me: KnownResource) -> Iterable[Use]:
        return asked_range_uses(me, None, me.properties["vip_subnet"], None, "vip_subnet")

    async def spec(self, step: ResourceContext, wanted: BalancerProperties) -> model.BalancerSpec:
        find = Finder.of(step)
        return model.BalancerSpec(
            name=name_for(step, wanted.name),
            subnet_id=(await find.subnet(wanted.vip_subnet)).id,
            address=find.usable(wanted.vip_address, wanted.vip_subnet),
            extras=extras_of(wanted),
        )

    async def describe(self, step: ResourceContext, obj: model.Balancer) -> JsonObject:
        pools = await step.cloud.things.every(model.Pool)
        has_flavors = step.cloud.support("balancer.flavor") is Support.HONOURED
        return {
            "vip_address": obj.address,
            "vip_port_id": obj.port_id,
            "vip_subnet_id": obj.subnet_id,
            "pools": [{"id": each.id} for each in pools if each.balancer_id == obj.id],
            "flavor_id": obj.extras.get("flavor") if has_flavors else None,
        }


class ListenerProperties(Properties):
    loadbalancer: BalancerRef
    protocol: Annotated[_Protocol, RestrictsAccess]
    protocol_port: Annotated[int, RestrictsAccess] = Field(
        ge=1, le=HIGHEST_PORT, description="Where clients connect."
    )
    default_pool: Annotated[PoolRef | None, InPlace] = Field(
        None, description="Without it, the pool that names this listener serves it."
    )
    connection_limit: Annotated[int, InPlace] = Field(-1, ge=-1, description="-1 for no limit.")
    allowed_cidrs: Annotated[list[Cidr] | None, InPlace, RestrictsAccess] = Field(
        None, description="Who may connect. Without it, anyone; with an empty list, no one."
    )
    admin_state_up: Annotated[bool, InPlace, RestrictsAccess] = Field(
        True, description="False lets no one in."
    )
    name: Annotated[str | None, InPlace] = None
    description: Annotated[str, InPlace, Passed] = ""
    tenant_id: Annotated[str | None, Passed] = None
    default_tls_container_ref: Annotated[str | None, InPlace] = None
    sni_container_refs: Annotated[list[str] | None, InPlace] = None

    @classmethod
    def partial_specs(cls, given: JsonObject) -> PartialSpecs:
        if isinstance(limit := given.get("connection_limit"), int) and limit >= 0:
            limited = model.ListenerSpec(
                balancer_id="", protocol="tcp", port=0, connection_limit=limit
            )
            yield "connection_limit", limited


class Listener(_OctaviaType[ListenerProperties, model.Listener]):
    """A port on which a load balancer takes connections."""

    kind = model.Listener
    attributes: ClassVar[Mapping[str, Attribute]] = {
        "loadbalancers": Attribute("Its balancer, as a map with an `id`.", "list", follows=()),
        "default_pool_id": Attribute("The pool that serves it."),
        **SHOW,
    }

    async def preflight(self, cloud: Cloud, project: str, given: JsonObject) -> Iterable[Finding]:
        found = list(await super().preflight(cloud, project, given))
        if given["allowed_cidrs"] == []:
            found.append(Finding("allowed_cidrs", "an empty list lets no one in", warning=True))
        return found

    async def spec(self, step: ResourceContext, wanted: ListenerProperties) -> model.ListenerSpec:
        find = Finder.of(step)
        certificates = ("default_tls_container_ref", "sni_container_refs")
        own = for_octavia(step.cloud, wanted, "protocol", "admin_state_up", *certificates)
        allowed = wanted.allowed_cidrs if wanted.admin_state_up or own else []
        return model.ListenerSpec(
            name=name_for(step, wanted.name),
            balancer_id=await find.id(model.Balancer, wanted.loadbalancer),
            protocol=_TRAFFIC.get(wanted.protocol, "tcp"),
            port=wanted.protocol_port,
            pool_id=await find.id(model.Pool, wanted.default_pool),
            connection_limit=None if wanted.connection_limit < 0 else wanted.connection_limit,
            allowed_cidrs=None if allowed is None else tuple(allowed),
            extras=extras_of(wanted) | own,
        )

    async def spec_to_apply(self, step: Step, wanted: ListenerProperties) -> model.ListenerSpec:
        """Its rules are other resources' to change."""
        found = await self.owned(step) if step.id else None
        return replace(await self.spec(step, wanted), rules=found.rules if found else ())

    async def ensure(self, step: Step, wanted: ListenerProperties) -> model.Listener:
        async with changing_rules(step.id or step.token.id):
            return await super().ensure(step, wanted)

    def claims(self, me: KnownResource) -> Iterable[Claim]:
        given = me.properties
        port = f"{'udp' if given['protocol'] == 'UDP' else 'tcp'}/{given['protocol_port']}"
        return [Claim("listening port", port, within=given["loadbalancer"])]

    def uses(self, me: KnownResource) -> Iterable[Use]:
        return [Use(Claim(BALANCER, me.properties["loadbalancer"], property="loadbalancer"))]

    async def describe(self, step: ResourceContext, obj: model.Listener) -> JsonObject:
        pools = () if obj.pool_id else await step.cloud.things.every(model.Pool)
        serving = next((each.id for each in pools if each.listener_id == obj.id), None)
        return {
            "loadbalancers": [{"id": obj.balancer_id}],
            "default_pool_id": obj.pool_id or serving,
        }


class Persistence(Properties):
    type: Literal["SOURCE_IP", "HTTP_COOKIE", "APP_COOKIE"]
    cookie_name: str | None = Field(None, description="For APP_COOKIE.")

    @classmethod
    def cross_check(cls, given: JsonObject) -> Iterable[Problem]:
        if given["type"] == "APP_COOKIE" and not given.get("cookie_name"):
            yield Problem((), 'APP_COOKIE needs "cookie_name"')
        if given["type"] in ("SOURCE_IP", "HTTP_COOKIE") and given.get("cookie_name"):
            yield Problem(("cookie_name",), "it goes only with APP_COOKIE", about_key=True)


class PoolProperties(Properties):
    listener: ListenerRef | None = Field(None, description="The listener that it serves.")
    loadbalancer: BalancerRef | None = Field(None, description="By default, the listener's.")
    protocol: _Protocol
    lb_algorithm: Annotated[
        Literal["ROUND_ROBIN", "LEAST_CONNECTIONS", "SOURCE_IP", "SOURCE_IP_PORT"], InPlace
    ] = Field(description="How a member is chosen. SOURCE_IP_PORT needs OpenStack.")
    session_persistence: Annotated[Persistence | None, InPlace] = Field(
        None, description="Keeps a client with one member."
    )
    name: Annotated[str | None, InPlace] = None
    description: Annotated[str, InPlace, Passed] = ""
    admin_state_up: Annotated[bool, InPlace, Passed, RestrictsAccess] = True
    tls_enabled: Annotated[bool | None, InPlace, RestrictsAccess] = Field(
        None, description="True needs OpenStack."
    )

    @classmethod
    def cross_check(cls, given: JsonObject) -> Iterable[Problem]:
        return at_least_one(given, "listener", "loadbalancer")

    @classmethod
    def partial_specs(cls, given: JsonObject) -> PartialSpecs:
        plain, kept = (
            model.PoolSpec(balancer_id="", protocol="tcp"),
            given.get("session_persistence"),
        )
        if algorithm := _ALGORITHMS.get(known_text(given.get("lb_algorithm"))):
            yield "lb_algorithm", replace(plain, algorithm=algorithm)
        if isinstance(kept, dict) and (
            persistence := _PERSISTENCE.get(known_text(kept.get("type")))
        ):
            yield "session_persistence", replace(plain, persistence=persistence)


class Pool(_OctaviaType[PoolProperties, model.Pool]):
    """The members among which a listener's requests are shared."""

    kind = model.Pool
    attributes: ClassVar[Mapping[str, Attribute]] = {
        "healthmonitor_id": Attribute("The id of its health monitor, if it has one."),
        "listeners": Attribute("The listeners that it serves, each with an `id`.", "list"),
        "members": Attribute("Each member's `address` and `protocol_port`.", "list"),
        **SHOW,
    }

    def uses(self, me: KnownResource) -> Iterable[Use]:
        name = "loadbalancer" if me.properties.get("loadbalancer") else "listener"
        named = me.find(me.properties[name]) if name == "listener" else me
        return [Use(Claim(BALANCER, named and named.properties["loadbalancer"], property=name))]

    async def spec(self, step: ResourceContext, wanted: PoolProperties) -> model.PoolSpec:
        find, kept = Finder.of(step), wanted.session_persistence
        listener = await find.get(model.Listener, wanted.listener) if wanted.listener else None
        balancer_id = await find.id(model.Balancer, wanted.loadbalancer)
        if not (listener or balancer_id):
            raise StepFailed('give one of "listener" or "loadbalancer"')
        return model.PoolSpec(
            name=name_for(step, wanted.name),
            balancer_id=balancer_id or (listener.balancer_id if listener else ""),
            listener_id=listener.id if listener else "",
            protocol=_TRAFFIC.get(wanted.protocol, "tcp"),
            algorithm=_ALGORITHMS[wanted.lb_algorithm.removesuffix("_PORT")],
            persistence=_PERSISTENCE[kept.type] if kept else "",
            cookie_name=(kept.cookie_name or "") if kept else "",
            extras=extras_of(wanted)
            | for_octavia(step.cloud, wanted, "protocol", "lb_algorithm", "tls_enabled"),
        )

    async def describe(self, step: ResourceContext, obj: model.Pool) -> JsonObject:
        listeners = await step.cloud.things.every(model.Listener)
        members = await step.cloud.load_balancing.member_health(step.token.project, obj.id)
        return {
            "healthmonitor_id": monitor_id(obj.id) if obj.health_check else None,
            "listeners": [
                {"id": e.id} for e in listeners if e.id == obj.listener_id or e.pool_id == obj.id
            ],
            "members": [{"address": e.address, "protocol_port": e.port} for e in members],
        }


def monitor_id(pool_id: str) -> str:
    """A pool has one check at most, which has no id of its own in the clouds' model."""
    return f"{pool_id}:monitor"
