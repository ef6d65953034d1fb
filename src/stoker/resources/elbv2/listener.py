"""AWS::ElasticLoadBalancingV2::Listener."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Annotated, ClassVar

from pydantic import Field

from stoker.clouds.load_balancing import DEFAULT_PRIORITY, Balancer, Listener, ListenerSpec
from stoker.plugin import (
    Attribute,
    CamelProperties,
    Claim,
    Difference,
    InPlace,
    JsonObject,
    KnownResource,
    Outcome,
    Problem,
    ResourceContext,
    Step,
    Use,
)
from stoker.resources.balancing.rules import changing_rules
from stoker.resources.ec2.tags import Tags, TakesStackTags, as_extras, noted_changes
from stoker.resources.ec2.vpc import ec2_options
from stoker.resources.elbv2.actions import Actions, rule_for
from stoker.resources.elbv2.arns import arn_for, id_in
from stoker.resources.elbv2.target_group import TRAFFIC, PortNumber, Protocol
from stoker.resources.networking.claims import BALANCER
from stoker.resources.shared.cloud_object_type import SHOW, OwnsObject, name_for
from stoker.resources.shared.declarations import OnEc2, Rehearsed, known_text
from stoker.resources.shared.finder import Finder

_EC2_OPTIONS = {"alpn_policy", "certificates", "protocol", "ssl_policy"}


class Certificate(CamelProperties):
    certificate_arn: str | None = None


class ListenerProperties(CamelProperties):
    load_balancer_arn: str
    port: Annotated[PortNumber, InPlace] = Field(6081, description="Only a gateway's has none.")
    protocol: Annotated[Protocol, InPlace] = "GENEVE"
    default_actions: Actions
    alpn_policy: Annotated[OnEc2[list[str]], InPlace] = None
    certificates: Annotated[OnEc2[list[Certificate]], InPlace] = None
    ssl_policy: Annotated[OnEc2[str], InPlace] = None
    listener_attributes: Rehearsed = None
    mutual_authentication: Rehearsed = None
    tags: Tags = None

    @classmethod
    def cross_check(cls, given: JsonObject) -> Iterable[Problem]:
        if len(missing := [name for name in ("Port", "Protocol") if name not in given]) == 1:
            yield Problem((), f"Property {missing[0]} not assigned")


class LoadBalancerListener(
    TakesStackTags[ListenerProperties], OwnsObject[ListenerProperties, Listener]
):
    """A port of a load balancer, and what it does with the requests that no rule matches."""

    kind = Listener
    needs = ("load_balancing",)
    attributes: ClassVar[Mapping[str, Attribute]] = {
        "ListenerArn": Attribute("The same as a reference to it.", follows=()),
        "Endpoint": Attribute(
            "The `host:port` at which it answers. AWS lacks it.", follows=("Port",)
        ),
        **SHOW,
    }

    def account_use(self, given: JsonObject) -> str:
        return "Certificates" if given.get("Certificates") else ""

    def claims(self, me: KnownResource) -> Iterable[Claim]:
        port, balancer = me.properties["Port"], me.properties["LoadBalancerArn"]
        return [
            Claim("listener port", str(port) if isinstance(port, int) else port, within=balancer)
        ]

    def uses(self, me: KnownResource) -> Iterable[Use]:
        balancer = id_in(known_text(me.properties["LoadBalancerArn"]))
        return [Use(Claim(BALANCER, balancer, property="LoadBalancerArn"))]

    async def describe(self, step: ResourceContext, obj: Listener) -> JsonObject:
        arn = arn_for(step, f"listener/app/{obj.name}/{obj.balancer_id}", obj.id)
        return {"ListenerArn": arn, "Endpoint": obj.endpoint}

    async def outcome(self, step: ResourceContext, obj: Listener) -> Outcome:
        outcome = await super().outcome(step, obj)
        return replace(outcome, reference=outcome.attributes["ListenerArn"])

    async def create(self, step: Step, wanted: ListenerProperties) -> Outcome:
        if Finder.of(step).leaves_out(wanted.load_balancer_arn):
            arn = f"{wanted.load_balancer_arn}/{step.token.id}"  # Its rules are left out too.
            return Outcome(attributes={"ListenerArn": arn}, reference=arn)
        balancer = await Finder.of(step).get(Balancer, id_in(wanted.load_balancer_arn))
        options = wanted.model_dump(by_alias=True, include=_EC2_OPTIONS, exclude_none=True)
        spec = ListenerSpec(
            name=name_for(step),
            balancer_id=balancer.id,
            protocol=TRAFFIC[wanted.protocol],
            port=wanted.port,
            extras=ec2_options(step, **options)
            | as_extras(step, await noted_changes(step, wanted.tags)),
        )
        own = await rule_for(step, wanted.default_actions, spec, DEFAULT_PRIORITY)
        # Every cloud can serve one pool, and only some have rules.
        pool_id = own.pools[0][0] if len(own.pools) == 1 else ""
        await step.save(pool_id=pool_id)
        async with changing_rules(step.id or step.token.id):
            found = await step.cloud.things.owned(Listener, step.token)
            others = [e for e in (found.rules if found else ()) if e.priority != DEFAULT_PRIORITY]
            spec = replace(
                spec, pool_id=pool_id, rules=tuple(others) if pool_id else (*others, own)
            )
            listener = await step.cloud.load_balancing.ensure_listener(step.token, spec)
        return await self.outcome(step, listener)

    async def update(
        self, step: Step, before: ListenerProperties, wanted: ListenerProperties
    ) -> Outcome:
        if "pool_id" in step.data:
            await self.existing(step)
        return await self.create(step, wanted)

    async def adopt(self, step: Step, wanted: ListenerProperties) -> Outcome:
        await super().adopt(step, wanted)
        return await self.create(step, wanted)

    async def differences(
        self, step: ResourceContext, recorded: ListenerProperties
    ) -> Sequence[Difference]:
        listener = await self.existing(step)
        pairs = {
            "Port": (recorded.port, listener.port),
            "DefaultActions": (step.data["pool_id"], listener.pool_id),
        }
        return [Difference(name, *pair) for name, pair in pairs.items() if pair[0] != pair[1]]
