"""AWS::EC2::InternetGateway and AWS::EC2::VPCGatewayAttachment."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Annotated, ClassVar

from stoker.clouds.networks import Router, RouterSpec
from stoker.plugin import (
    Attribute,
    CamelProperties,
    Claim,
    InPlace,
    KnownResource,
    Outcome,
    Relatives,
    ResourceView,
    Sibling,
    Step,
    StepFailed,
)
from stoker.resources.ec2.public_addresses import remove_behind
from stoker.resources.ec2.tags import RecordedTags, TakesStackTags, as_map, kept_tags, noted_changes
from stoker.resources.ec2.vpc import main_router, our_token
from stoker.resources.networking.claims import id_of
from stoker.resources.shared.declarations import NetworkRef, is_ec2, rehearsed_unless
from stoker.resources.shared.dependencies import Siblings
from stoker.resources.shared.finder import Finder
from stoker.resources.shared.links import Ends, Link


class InternetGatewayProperties(CamelProperties):
    tags: RecordedTags = None


class InternetGateway(TakesStackTags[InternetGatewayProperties]):
    """Stands for the cloud's external network. Nothing is made until it is attached."""

    attributes: ClassVar[Mapping[str, Attribute]] = {
        "InternetGatewayId": Attribute("Its id.", follows=())
    }

    async def create(self, step: Step, wanted: InternetGatewayProperties) -> Outcome:
        return Outcome(attributes={"InternetGatewayId": step.id or step.physical_name()})

    async def update(
        self, step: Step, before: InternetGatewayProperties, wanted: InternetGatewayProperties
    ) -> Outcome:
        changes = dict.fromkeys(as_map(before.tags)) | await noted_changes(step, wanted.tags)
        if changes and is_ec2(step.cloud):
            await step.provider("ec2").call(lambda aws: aws.gateways.retag(step.token.id, changes))
        return Outcome()


class AttachmentProperties(CamelProperties):
    vpc_id: NetworkRef
    internet_gateway_id: Annotated[str | None, InPlace] = None
    vpn_gateway_id: Annotated[str | None, InPlace, rehearsed_unless()] = None


class GatewayAttachment(Link[AttachmentProperties]):
    """Gives a VPC's router, and each of its route tables, a way to the outside."""

    # A gateway cannot be detached under public addresses, so it passes to another attachment as it
    # is. Both then have it in their notes, and only the last of them to go detaches it.

    noun = "VPC"
    needs = ("networks",)

    def implied_dependencies(self, me: Sibling, siblings: Siblings) -> Iterable[str]:
        return (each.name for each in siblings.get("AWS::EC2::RouteTable", ()))

    def claims(self, me: KnownResource) -> Iterator[Claim]:
        if me.properties.get("InternetGatewayId"):
            yield Claim("internet gateway", within=id_of(me, me.properties["VpcId"]))

    async def ends(self, find: Finder, wanted: AttachmentProperties) -> Ends | None:
        if not wanted.internet_gateway_id:
            return None
        outside = await find.cloud.networks.default_network(find.project, external=True)
        return [(await find.network(wanted.vpc_id)).id, outside.id]

    async def create(self, step: Step, wanted: AttachmentProperties) -> Outcome:
        outcome = await super().create(step, wanted)
        if step.data.get("offered"):
            await step.save(offered=None)
        await _tag_gateway(step, wanted)
        return outcome

    async def release(self, step: Step, recorded: AttachmentProperties) -> None:
        await step.save(offered=True)

    async def delete(self, step: Step, recorded: AttachmentProperties) -> None:
        if (ends := step.data.get("ends")) and await _others_with(step, ends):
            await step.save(ends=None)
        await super().delete(step, recorded)

    async def is_taken(self, step: Step, ends: Ends) -> bool:
        if others := await _others_with(step, ends):
            return not all(each.data.get("offered") for each in others)
        return await self.is_joined(step, ends)

    async def is_joined(self, step: Step, ends: Ends) -> bool:
        return any(each.external_network_id for each in await _routers(step, ends[0]))

    async def join(self, step: Step, ends: Ends) -> None:
        if await main_router(step, ends[0]) is None:
            raise StepFailed(f"network {ends[0]} was not made by an AWS::EC2::VPC")
        await _set_gateway(step, *ends)

    async def separate(self, step: Step, ends: Ends) -> None:
        await remove_behind(step, {each.id for each in await _routers(step, ends[0])})
        await _set_gateway(step, ends[0], "")


async def _others_with(step: Step, ends: Ends) -> list[ResourceView]:
    """The other attachments under the root stack that have these ends."""
    found = await step.service(Relatives).find_all(ends[0])
    return [e for e in found if e.key != step.token.id and e.data.get("ends") == ends]


async def _tag_gateway(step: Step, wanted: AttachmentProperties) -> None:
    """On EC2 the attachment makes the real gateway, so it passes the tags on."""
    if wanted.internet_gateway_id and is_ec2(step.cloud):
        vpc = await Finder.of(step).network(wanted.vpc_id)
        if gateway := await step.service(Relatives).find(wanted.internet_gateway_id):
            tags = as_map(InternetGatewayProperties.from_stored(gateway.properties).tags)
            await step.provider("ec2").call(
                lambda aws: aws.gateways.name_internet_gateway(vpc.id, gateway.key, tags)
            )


async def _routers(step: Step, network_id: str) -> list[Router]:
    every = await step.cloud.things.every(Router)
    return [each for each in every if each.network_id == network_id and our_token(step, each)]


async def _set_gateway(step: Step, network_id: str, outside: str) -> None:
    for router in await _routers(step, network_id):
        if router.token and router.external_network_id != outside:
            spec = RouterSpec(
                name=router.name,
                network_id=network_id,
                external_network_id=outside,
                extras=kept_tags(router),
            )
            await step.cloud.networks.ensure_router(router.token, spec)
