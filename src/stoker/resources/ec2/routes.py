"""AWS::EC2::Route and AWS::EC2::NatGateway.

In the neutral model a router has one way out, which its VPC's gateway attachment opens, and it
translates the addresses of what leaves by it. So these types only check that this way is open. EC2
has real routes and NAT gateways, and there they make them.
"""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Annotated, ClassVar, Literal

from pydantic import Field

from stoker.clouds import networks
from stoker.clouds.cloud import Cloud
from stoker.clouds.networks import PublicAddress, Router, RouterSpec
from stoker.plugin import (
    Attribute,
    CamelProperties,
    Claim,
    Finding,
    InPlace,
    JsonObject,
    KnownResource,
    Missing,
    Observed,
    Outcome,
    Problem,
    Relatives,
    ResourceContext,
    ResourceType,
    Sibling,
    Step,
    StepFailed,
    Use,
)
from stoker.resources.ec2.tags import RecordedTags, TakesStackTags, as_extras, noted_changes
from stoker.resources.ec2.vpc import ec2_options, main_router, our_token
from stoker.resources.networking.claims import PUBLIC_ADDRESS, asked_range_uses, id_of
from stoker.resources.shared.cloud_object_type import name_for
from stoker.resources.shared.declarations import (
    Cidr,
    OnEc2,
    Rehearsed,
    RehearsedFixed,
    RouterRef,
    SubnetRef,
    at_least_one,
    exactly_one,
    is_ec2,
    on_ec2_unless,
)
from stoker.resources.shared.dependencies import Siblings
from stoker.resources.shared.finder import Finder
from stoker.resources.shared.preflight import findings

_Target = Annotated[OnEc2[str], InPlace]
_ATTACHMENT = "AWS::EC2::VPCGatewayAttachment"


class RouteProperties(CamelProperties):
    route_table_id: RouterRef
    destination_cidr_block: Cidr | None = None
    destination_ipv6_cidr_block: RehearsedFixed = None
    destination_prefix_list_id: RehearsedFixed = None
    gateway_id: Annotated[str | None, InPlace] = Field(None, description="An internet gateway.")
    nat_gateway_id: Annotated[str | None, InPlace] = None
    instance_id: _Target = None
    network_interface_id: _Target = None
    transit_gateway_id: _Target = None
    vpc_endpoint_id: _Target = None
    vpc_peering_connection_id: _Target = None
    carrier_gateway_id: Rehearsed = None
    core_network_arn: Rehearsed = None
    egress_only_internet_gateway_id: Rehearsed = None
    local_gateway_id: Rehearsed = None
    odb_network_arn: Rehearsed = None

    @classmethod
    def cross_check(cls, given: JsonObject) -> Iterable[Problem]:
        names = [str(each.alias) for each in cls.model_fields.values()][1:]
        destinations = [each for each in names if each.startswith("Destination")]
        yield from at_least_one(given, *destinations)
        yield from exactly_one(given, *(each for each in names if each not in destinations))

    def target(self) -> JsonObject:
        given = self.model_dump(by_alias=True, exclude={"route_table_id", "destination_cidr_block"})
        return {name: value for name, value in given.items() if value}


class Route(ResourceType[RouteProperties]):
    """A route, such as to an internet gateway. It is complete once that way is open."""

    needs = ("networks",)
    attributes: ClassVar[Mapping[str, Attribute]] = {
        "CidrBlock": Attribute("Its destination.", follows=("DestinationCidrBlock",))
    }

    def implied_dependencies(self, me: Sibling, siblings: Siblings) -> Iterable[str]:
        return (each.name for each in siblings.get(_ATTACHMENT, ()))

    def claims(self, me: KnownResource) -> Iterable[Claim]:
        table, cidr = (
            id_of(me, me.properties["RouteTableId"]),
            me.properties["DestinationCidrBlock"],
        )
        return [Claim("route", cidr, within=table)] if cidr else ()

    def account_use(self, given: JsonObject) -> str:
        """These lead into networks that may be another project's."""
        beyond = ("TransitGatewayId", "VpcPeeringConnectionId")
        return next((name for name in beyond if given.get(name)), "")

    async def preflight(self, cloud: Cloud, project: str, given: JsonObject) -> Iterable[Finding]:
        return await findings(self.properties, Router.kind, cloud, project, given)

    async def create(self, step: Step, wanted: RouteProperties) -> Outcome:
        if router := await _table_of(step, wanted):
            await _set_route(step, router, wanted, wanted.target())
        return Outcome(attributes={"CidrBlock": wanted.destination_cidr_block})

    adopt = create

    async def update(self, step: Step, before: RouteProperties, wanted: RouteProperties) -> Outcome:
        return await self.create(step, wanted)

    async def delete(self, step: Step, recorded: RouteProperties) -> None:
        with suppress(Missing):
            router = await Finder.of(step).get(Router, recorded.route_table_id)
            if our_token(step, router):
                await _set_route(step, router, recorded, None)

    async def check(self, step: Step, recorded: RouteProperties) -> None:
        await _table_of(step, recorded)


async def _table_of(step: Step, route: RouteProperties) -> Router | None:
    """None where a rehearsal leaves it out. Raises StepFailed if the way out is closed."""
    find = Finder.of(step)
    if find.leaves_out(route.route_table_id, route.gateway_id):
        return None
    router = await find.get(Router, route.route_table_id)
    leads_out = route.gateway_id and not await _is_vpn_gateway(step, route.gateway_id)
    if leads_out and not router.external_network_id and await main_router(step, router.network_id):
        raise StepFailed(f"the VPC of route table {router.id} has no internet gateway attached")
    return router


async def _is_vpn_gateway(step: Step, reference: str) -> bool:
    found = await step.service(Relatives).find(reference)
    return reference.startswith("vgw-") or bool(found and found.type == "AWS::EC2::VPNGateway")


async def _set_route(
    step: Step, router: Router, route: RouteProperties, target: JsonObject | None
) -> None:
    if is_ec2(step.cloud):
        if not (token := our_token(step, router)):
            raise StepFailed(f"route table {router.id} belongs to no stack of this project")
        spec = RouterSpec(
            name=router.name,
            network_id=router.network_id,
            external_network_id=router.external_network_id,
            extras=ec2_options(step, Routes={route.destination_cidr_block: target}),
        )
        await step.cloud.networks.ensure_router(token, spec)


class NatGatewayProperties(CamelProperties):
    subnet_id: SubnetRef | None = None
    allocation_id: str | None = Field(
        None, description="Outside `ec2`, traffic leaves from the router's own address."
    )
    connectivity_type: Annotated[Literal["public", "private"], on_ec2_unless("public")] = "public"
    private_ip_address: OnEc2[str] = None
    tags: RecordedTags = None
    availability_mode: RehearsedFixed = None
    vpc_id: RehearsedFixed = None
    availability_zone_addresses: Rehearsed = None
    max_drain_duration_seconds: Rehearsed = None
    secondary_allocation_ids: Rehearsed = None
    secondary_private_ip_address_count: Rehearsed = None
    secondary_private_ip_addresses: Rehearsed = None

    @classmethod
    def cross_check(cls, given: JsonObject) -> Iterable[Problem]:
        return at_least_one(given, "SubnetId", "VpcId")


class NatGateway(TakesStackTags[NatGatewayProperties]):
    """A NAT gateway on `ec2`. Elsewhere it stands for the address translation of the routers."""

    needs = ("networks",)
    live_attributes = False
    attributes: ClassVar[Mapping[str, Attribute]] = {
        "NatGatewayId": Attribute("Its id.", follows=())
    }

    def implied_dependencies(self, me: Sibling, siblings: Siblings) -> Iterable[str]:
        return (each.name for each in siblings.get(_ATTACHMENT, ()))

    def claims(self, me: KnownResource) -> Iterable[Claim]:
        return [Claim(PUBLIC_ADDRESS, id_of(me, me.properties["AllocationId"]))]

    def uses(self, me: KnownResource) -> Iterable[Use]:
        subnet = me.properties["SubnetId"]
        return asked_range_uses(me, None, subnet, None, "SubnetId") if subnet else ()

    async def preflight(self, cloud: Cloud, project: str, given: JsonObject) -> Iterable[Finding]:
        found = await findings(self.properties, Router.kind, cloud, project, given)
        if given["AllocationId"] and not is_ec2(cloud):
            message = "outgoing traffic has the router's address, and not that of AllocationId"
            found.append(Finding("AllocationId", message, warning=True))
        return found

    async def create(self, step: Step, wanted: NatGatewayProperties) -> Outcome:
        find, id = Finder.of(step), step.id or step.physical_name()
        subnet_id = (await find.subnet(wanted.subnet_id)).id if wanted.subnet_id else ""
        allocation = None if find.leaves_out(wanted.allocation_id) else wanted.allocation_id
        address_id = await find.id(PublicAddress, allocation)
        if is_ec2(step.cloud):
            options = ec2_options(
                step,
                ConnectivityType=wanted.connectivity_type,
                AllocationId=address_id,
                PrivateIpAddress=wanted.private_ip_address,
            )
            tags = as_extras(step, await noted_changes(step, wanted.tags))
            spec = networks.NatGatewaySpec(
                name=name_for(step), subnet_id=subnet_id, extras=options | tags
            )
            made = await step.provider("ec2").call(
                lambda aws: aws.gateways.ensure_nat(step.token, spec)
            )
            id = made.id
        return Outcome(id, {"NatGatewayId": id})

    async def update(
        self, step: Step, before: NatGatewayProperties, wanted: NatGatewayProperties
    ) -> Outcome:
        await self.check(step, before)
        return await self.create(step, wanted)

    async def read(self, step: ResourceContext, id: str) -> Observed | None:
        if is_ec2(step.cloud):
            if not (found := await step.cloud.things.owned(networks.NatGateway, step.token)):
                return None
            id = found.id
        return Observed(id, {"NatGatewayId": id})

    async def adopt(self, step: Step, wanted: NatGatewayProperties) -> Outcome:
        if is_ec2(step.cloud):
            await step.cloud.things.claim(networks.NatGateway, step.token, step.id or "")
        return await super().adopt(step, wanted)

    async def delete(self, step: Step, recorded: NatGatewayProperties) -> None:
        if is_ec2(step.cloud):
            await step.cloud.things.remove(networks.NatGateway, step.token)

    async def disown(self, step: Step, recorded: NatGatewayProperties) -> None:
        if is_ec2(step.cloud):
            await step.cloud.things.disown(networks.NatGateway, step.token)
