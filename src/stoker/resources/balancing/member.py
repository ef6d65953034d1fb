"""OS::Octavia::PoolMember."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Annotated, Any, ClassVar

from pydantic import Field

from stoker.clouds.cloud import Cloud
from stoker.clouds.features import Feature
from stoker.clouds.load_balancing import Member, Pool
from stoker.model.ports import HIGHEST_PORT
from stoker.model.values import JsonObject, has_unknown
from stoker.plugin import (
    AsText,
    Attribute,
    Claim,
    Finding,
    InPlace,
    KnownResource,
    Outcome,
    PlannedResource,
    Properties,
    ResourceType,
    Step,
    StepFailed,
)
from stoker.plugin.private.balancing import Membership, membership_notes
from stoker.resources.balancing.memberships import held_memberships, set_memberships
from stoker.resources.balancing.octavia import PoolRef
from stoker.resources.balancing.octavia_only import for_octavia, lacking, refuse_lacking
from stoker.resources.balancing.routing import require_route
from stoker.resources.groups.traffic import health_of
from stoker.resources.networking.claims import id_of
from stoker.resources.shared.cloud_object_type import SHOW
from stoker.resources.shared.declarations import IpAddress, SubnetRef
from stoker.resources.shared.dependencies import sharing
from stoker.resources.shared.finder import Finder
from stoker.resources.shared.preflight import refusals_of

_SHOWN = {"address", "protocol_port", "weight", "admin_state_up"}


class MemberProperties(Properties):
    pool: PoolRef
    address: IpAddress = Field(description="The balancer must have a route to it.")
    protocol_port: int = Field(ge=1, le=HIGHEST_PORT, description="Where the member listens.")
    weight: Annotated[int, InPlace] = Field(1, ge=0, le=256, description="Its share of requests.")
    admin_state_up: Annotated[bool, InPlace] = Field(
        True, description="False lets it finish its requests, and gives it no more."
    )
    subnet: SubnetRef | None = Field(
        None,
        description="Outside OpenStack, the balancer must have a route to it.",
    )
    tags: Annotated[list[Any] | None, InPlace, AsText] = None
    monitor_address: IpAddress | None = Field(None, description="It needs OpenStack.")
    monitor_port: int | None = Field(None, ge=1, le=HIGHEST_PORT, description="It needs OpenStack.")


class PoolMember(ResourceType[MemberProperties]):
    """An address and port in a pool. It is drained before it goes.

    In the template of a group's members, it has each rolling update wait for the pool's check.
    """

    needs = ("load_balancing",)
    attributes: ClassVar[Mapping[str, Attribute]] = SHOW

    async def preflight(self, cloud: Cloud, project: str, given: JsonObject) -> Iterable[Finding]:
        return lacking(cloud, given)

    async def preflight_in_context(
        self, cloud: Cloud, project: str, planned: PlannedResource
    ) -> Iterable[Finding]:
        if not cloud.lacks(Feature.WEIGHTS):
            return ()
        members = []
        for each in sharing(planned.me, planned.siblings, "pool"):
            if not has_unknown(
                [weight := each.value("weight"), up := each.value("admin_state_up")]
            ):
                given = self.properties.normalised({"weight": weight, "admin_state_up": up})
                draining = not given["admin_state_up"]
                members.append(
                    Member(address="", port=0, weight=given["weight"], draining=draining)
                )
        return refusals_of(cloud, ["weight"], members)

    def claims(self, me: KnownResource) -> Iterator[Claim]:
        """Octavia takes an address and port only once in a pool."""
        given = me.properties
        if not has_unknown(port := given["protocol_port"]):
            pool = id_of(me, given["pool"])
            yield Claim("place in the pool", str(port), within=pool, cidr=given["address"] or None)

    async def create(self, step: Step, wanted: MemberProperties) -> Outcome:
        refuse_lacking(step.cloud, wanted)
        if not wanted.address:
            raise StepFailed("the member has no address")
        extras = for_octavia(
            step.cloud, wanted, "subnet", "tags", "monitor_address", "monitor_port"
        )
        find = Finder.of(step)
        pool = await find.get(Pool, wanted.pool)
        if subnet := extras.pop("subnet", None):
            extras["subnet_id"] = (await find.subnet(subnet)).id
        elif wanted.subnet and step.cloud.runs_machines:
            await require_route(step, pool, await find.subnet(wanted.subnet), wanted.address)
        member = Member(
            address=wanted.address,
            port=wanted.protocol_port,
            weight=wanted.weight,
            draining=not wanted.admin_state_up,
            extras=extras,
        )
        membership = Membership(pool.id, member)
        await set_memberships(step, [membership])
        await step.save(**membership_notes(membership))
        id = step.id or step.token.id
        shown = wanted.model_dump(include=_SHOWN) | {"tags": wanted.tags or []}
        return Outcome(id, {"show": {"id": id, "pool_id": membership.pool_id, **shown}})

    adopt = create

    async def update(
        self, step: Step, before: MemberProperties, wanted: MemberProperties
    ) -> Outcome:
        return await self.create(step, wanted)

    async def delete(self, step: Step, recorded: MemberProperties) -> None:
        await set_memberships(step, [])

    async def check(self, step: Step, recorded: MemberProperties) -> None:
        if None in await health_of(step, held_memberships(step)):
            raise StepFailed(f"{recorded.address} is no longer in its pool")
