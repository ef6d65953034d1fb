"""AWS::ElasticLoadBalancingV2::ListenerRule."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Annotated, ClassVar, Literal

from pydantic import Field

from stoker.clouds.cloud import Cloud
from stoker.clouds.features import HTTP_RULES
from stoker.clouds.load_balancing import DEFAULT_PRIORITY, HttpRule, Listener
from stoker.plugin import (
    UNKNOWN,
    Attribute,
    CamelProperties,
    Claim,
    Finding,
    InPlace,
    JsonObject,
    KnownResource,
    Missing,
    Outcome,
    Problem,
    Relatives,
    ResourceType,
    Step,
    StepFailed,
    Unsupported,
)
from stoker.resources.balancing.rules import changing_rules
from stoker.resources.ec2.tags import RecordedTags
from stoker.resources.ec2.vpc import our_token
from stoker.resources.elbv2.actions import BARE_RULE, Actions, rule_for, spec_of
from stoker.resources.elbv2.arns import arn_for, id_in
from stoker.resources.shared.declarations import (
    PLACEHOLDER,
    Cidr,
    PartialSpecs,
    Rehearsed,
    exactly_one,
)
from stoker.resources.shared.finder import Finder
from stoker.resources.shared.partial_specs import known_models
from stoker.resources.shared.preflight import findings, unconfirmed

Patterns = list[Annotated[str, Field(min_length=1, max_length=128)]]

_ONCE = {
    "host-header": "hosts",
    "path-pattern": "paths",
    "http-request-method": "methods",
    "source-ip": "sources",
}
_NO_REGEX = Unsupported("give patterns with * and ? in Values")


class Values(CamelProperties):
    values: Patterns = Field(min_length=1)
    regex_values: Annotated[list[str] | None, _NO_REGEX] = None


class HeaderValues(Values):
    http_header_name: str = Field(pattern=r"^[A-Za-z0-9_.-]{1,40}$")


class QueryPair(CamelProperties):
    key: str = ""
    value: str


class QueryValues(CamelProperties):
    values: list[QueryPair] = Field(min_length=1)


class SourceValues(CamelProperties):
    values: list[Cidr] = Field(min_length=1)


class Condition(CamelProperties):
    field: Literal[
        "host-header",
        "path-pattern",
        "http-request-method",
        "http-header",
        "query-string",
        "source-ip",
    ]
    values: Patterns | None = Field(None, description="For a host or a path.")
    regex_values: Annotated[list[str] | None, _NO_REGEX] = None
    host_header_config: Values | None = None
    path_pattern_config: Values | None = None
    http_request_method_config: Values | None = None
    http_header_config: HeaderValues | None = None
    query_string_config: QueryValues | None = None
    source_ip_config: SourceValues | None = None

    @classmethod
    def cross_check(cls, given: JsonObject) -> Iterable[Problem]:
        """The settings must be those of its field, or the rule would match every request."""
        if given["Field"] is not UNKNOWN:
            own = given["Field"].title().replace("-", "") + "Config"
            if given["Field"] in ("host-header", "path-pattern"):
                yield from exactly_one(given, "Values", own)
            elif own not in given:
                yield Problem((), f"it needs {own}")

    @classmethod
    def partial_specs(cls, given: JsonObject) -> PartialSpecs:
        forwarding = replace(BARE_RULE, pools=((PLACEHOLDER, 1),))
        for each in known_models(cls, [given]):
            yield each.field, each.added_to(forwarding)

    def added_to(self, rule: HttpRule) -> HttpRule:
        config = getattr(self, self.field.replace("-", "_") + "_config")
        values = tuple(config.values if config else self.values or ())
        if self.field == "http-header":
            return replace(rule, headers=(*rule.headers, (config.http_header_name, values)))
        if self.field == "query-string":
            pairs = tuple((each.key, each.value) for each in config.values)
            return replace(rule, queries=(*rule.queries, pairs))
        if getattr(rule, _ONCE[self.field]):
            raise StepFailed(f"two of its conditions have the Field {self.field}")
        change: JsonObject = {_ONCE[self.field]: values}
        return replace(rule, **change)


class RuleProperties(CamelProperties):
    listener_arn: str
    priority: Annotated[int, InPlace] = Field(
        ge=1, le=DEFAULT_PRIORITY - 1, description="The lowest comes first."
    )
    conditions: Annotated[list[Condition], InPlace] = Field(min_length=1)
    actions: Actions
    tags: RecordedTags = None
    transforms: Rehearsed = None


class ListenerRule(ResourceType[RuleProperties]):
    """Takes a listener's requests by what they ask for. Each cloud refuses what it cannot match."""

    needs = ("load_balancing",)
    attributes: ClassVar[Mapping[str, Attribute]] = {
        "RuleArn": Attribute("The same as a reference to it.", follows=()),
        "IsDefault": Attribute("Always false.", "boolean", follows=()),
    }

    def claims(self, me: KnownResource) -> Iterable[Claim]:
        priority, listener = me.properties["Priority"], me.properties["ListenerArn"]
        name = str(priority) if isinstance(priority, int) else priority
        return [Claim("rule priority", name, within=listener, property="Priority")]

    async def preflight(self, cloud: Cloud, project: str, given: JsonObject) -> Iterable[Finding]:
        message = f'the balancers of the cloud "{cloud.name}" have no rules'
        if cloud.lacks(HTTP_RULES):
            return [Finding("", message)]
        found = await findings(self.properties, Listener.kind, cloud, project, given)
        return found or await unconfirmed(cloud, (), HTTP_RULES)

    async def create(self, step: Step, wanted: RuleProperties) -> Outcome:
        arn = arn_for(step, "listener-rule", step.token.id)
        outcome = Outcome(step.token.id, {"RuleArn": arn, "IsDefault": False}, arn)
        if Finder.of(step).leaves_out(wanted.listener_arn):
            return outcome
        try:
            listener = await Finder.of(step).get(Listener, id_in(wanted.listener_arn))
        except Missing:
            if not step.cloud.stands_in or await step.service(Relatives).find(wanted.listener_arn):
                raise
            step.note(f'the cloud "{step.cloud.name}" has no such listener: the rule has no effect')
            return outcome
        rule = await rule_for(step, wanted.actions, listener, wanted.priority)
        for each in wanted.conditions:
            rule = each.added_to(rule)
        await step.save(listener=listener.id)
        await _set_rule(step, listener.id, rule)
        return outcome

    adopt = create

    async def reclaim(self, step: Step, recorded: RuleProperties) -> Outcome:
        return await self.create(step, recorded)

    async def update(self, step: Step, before: RuleProperties, wanted: RuleProperties) -> Outcome:
        return await self.create(step, wanted)

    async def delete(self, step: Step, recorded: RuleProperties) -> None:
        if listener_id := step.data.get("listener"):
            with suppress(Missing):
                await _set_rule(step, listener_id, None)

    release = delete

    async def check(self, step: Step, recorded: RuleProperties) -> None:
        if listener_id := step.data.get("listener"):
            listener = await Finder.of(step).get(Listener, listener_id)
            if all(each.owner != step.token.id for each in listener.rules):
                raise StepFailed(f"it is no longer a rule of listener {listener_id}")


async def _set_rule(step: Step, listener_id: str, rule: HttpRule | None) -> None:
    async with changing_rules(listener_id):
        listener = await Finder.of(step).get(Listener, listener_id)
        if not (token := our_token(step, listener)):
            raise StepFailed(f"listener {listener_id} belongs to no stack of this project")
        # After an adoption the rule still has its former owner, which is the exported id.
        others = [each for each in listener.rules if each.owner not in (step.token.id, step.id)]
        if rule and any(each.priority == rule.priority for each in others):
            raise StepFailed(f"another rule of the listener has the priority {rule.priority}")
        if rule and listener.protocol != "http":
            raise StepFailed(
                f"only an HTTP listener has rules, and the cloud serves {listener_id} as"
                f" {listener.protocol.upper()}"
            )
        spec = replace(spec_of(listener), rules=(*others, *filter(None, [rule])))
        await step.cloud.load_balancing.ensure_listener(token, spec)
