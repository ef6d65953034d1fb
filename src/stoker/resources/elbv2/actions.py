"""What a listener or a rule does with a request, and the listener's list of rules that holds it."""

from collections.abc import Iterable
from dataclasses import fields, replace
from typing import Annotated, Literal

from pydantic import AfterValidator, Field

from stoker.clouds.features import EC2_OPTIONS, HTTP_RULES
from stoker.clouds.load_balancing import HttpRule, Listener, ListenerSpec
from stoker.model.values import follow
from stoker.plugin import CamelProperties, InPlace, Json, JsonObject, Problem, Step
from stoker.resources.elbv2.target_group import pool_for
from stoker.resources.shared.declarations import (
    PLACEHOLDER,
    PartialSpecs,
    Rehearsed,
    Uses,
    exactly_one,
    known_maps,
    rehearsed_unless,
)
from stoker.resources.shared.partial_specs import known_models

_NEEDED = {"redirect": "RedirectConfig", "fixed-response": "FixedResponseConfig"}
BARE_RULE = HttpRule(owner="", priority=1)  # A plan fills in one part, for the cloud to vet.


def _is_several(groups: Json) -> bool:
    return len(known_maps(groups)) > 1


class WeightedGroup(CamelProperties):
    target_group_arn: str
    weight: int = Field(1, ge=0, le=999)


class Stickiness(CamelProperties):
    enabled: Annotated[bool, rehearsed_unless(False)] = False
    duration_seconds: int | None = None


class Forward(CamelProperties):
    target_groups: Annotated[list[WeightedGroup], Uses(HTTP_RULES, _is_several)] = Field(
        [], max_length=5
    )
    target_group_stickiness_config: Stickiness | None = None


class Redirect(CamelProperties):
    status_code: Literal["HTTP_301", "HTTP_302"]
    protocol: Literal["HTTP", "HTTPS", "#{protocol}"] = "#{protocol}"
    host: str = Field("#{host}", pattern=r"^[!-~]+$")
    port: str = Field("#{port}", pattern=r"^([0-9]{1,5}|#\{port\})$")
    path: str = Field("/#{path}", pattern=r"^/[!-~]*$")
    query: str = Field("#{query}", pattern=r"^[!-~]*$")

    def location(self, own_scheme: str, own_port: int) -> str:
        scheme = own_scheme if self.protocol == "#{protocol}" else self.protocol.lower()
        port = self.port.replace("#{port}", str(own_port))
        port = "" if (scheme, port) in (("http", "80"), ("https", "443")) else f":{port}"
        return f"{scheme}://{self.host}{port}{self.path}" + f"?{self.query}" * bool(self.query)

    def added_to(self, rule: HttpRule, own_scheme: str, own_port: int) -> HttpRule:
        location = self.location(own_scheme, own_port)
        return replace(rule, status=int(self.status_code[-3:]), location=location)


class FixedResponse(CamelProperties):
    status_code: str = Field(pattern=r"^[245][0-9][0-9]$")
    content_type: Literal[
        "text/plain", "text/css", "text/html", "application/javascript", "application/json"
    ] = "text/plain"
    message_body: str = Field("", max_length=1024)

    def added_to(self, rule: HttpRule) -> HttpRule:
        status = int(self.status_code)
        return replace(rule, status=status, content_type=self.content_type, body=self.message_body)


class Action(CamelProperties):
    type: Annotated[
        Literal[
            "forward",
            "redirect",
            "fixed-response",
            "authenticate-cognito",
            "authenticate-oidc",
            "jwt-validation",
        ],
        rehearsed_unless("forward", *_NEEDED),
    ] = Field(description="The last three are only rehearsed: nobody can log in, so all get 401.")
    target_group_arn: str | None = None
    forward_config: Forward | None = None
    redirect_config: Annotated[Redirect | None, Uses(HTTP_RULES)] = None
    fixed_response_config: Annotated[FixedResponse | None, Uses(HTTP_RULES)] = None
    order: int | None = None
    authenticate_cognito_config: Rehearsed = None
    authenticate_oidc_config: Rehearsed = None
    jwt_validation_config: Rehearsed = None

    @classmethod
    def cross_check(cls, given: JsonObject) -> Iterable[Problem]:
        if given["Type"] == "forward" and "ForwardConfig" not in given:
            yield from exactly_one(given, "TargetGroupArn", "ForwardConfig")
        elif (needed := _NEEDED.get(given["Type"])) and needed not in given:
            yield Problem((), f"it needs {needed}")

    @classmethod
    def partial_specs(cls, given: JsonObject) -> PartialSpecs:
        for redirect in known_models(Redirect, known_maps([given.get("RedirectConfig")])):
            yield "RedirectConfig", redirect.added_to(BARE_RULE, "http", 80)
        for fixed in known_models(FixedResponse, known_maps([given.get("FixedResponseConfig")])):
            yield "FixedResponseConfig", fixed.added_to(BARE_RULE)
        if _is_several(groups := follow(given, ["ForwardConfig", "TargetGroups"])):
            yield "ForwardConfig", replace(BARE_RULE, pools=((PLACEHOLDER, 1),) * len(groups))

    @property
    def is_final(self) -> bool:
        return self.type in ("forward", *_NEEDED)

    def groups(self) -> list[tuple[str, int]]:
        listed = self.forward_config.target_groups if self.forward_config else ()
        weighted = [(each.target_group_arn, each.weight) for each in listed]
        return weighted or [(self.target_group_arn or "", 1)]


def _has_one_final(actions: list[Action]) -> list[Action]:
    if sum(each.is_final for each in actions) != 1:
        raise ValueError("exactly one action must be a forward, a redirect or a fixed response")
    return actions


Actions = Annotated[list[Action], InPlace, AfterValidator(_has_one_final)]


async def rule_for(
    step: Step, actions: list[Action], listener: ListenerSpec, priority: int
) -> HttpRule:
    """A rule that matches every request. For a forward, it makes sure of the pools."""
    rule, (action,) = (
        HttpRule(owner=step.token.id, priority=priority),
        (e for e in actions if e.is_final),
    )
    if action.type == "redirect" and (redirect := action.redirect_config):
        secure = follow(dict(listener.extras), [EC2_OPTIONS, "Protocol"]) == "HTTPS"
        rule = redirect.added_to(rule, "https" if secure else "http", listener.port)
    elif action.type == "fixed-response" and (fixed := action.fixed_response_config):
        rule = fixed.added_to(rule)
    else:
        rule = replace(rule, pools=await _pools(step, action.groups(), listener.balancer_id))
    return rule if len(actions) == 1 else HttpRule(owner=rule.owner, priority=priority, status=401)


async def _pools(
    step: Step, groups: list[tuple[str, int]], balancer_id: str
) -> tuple[tuple[str, int], ...]:
    """Notes that another token made are those of an adoption, whose pools are taken over."""
    adopted = step.data["pools"] if step.data.get("made_by", step.token.id) != step.token.id else []
    ids = [
        await pool_for(step, group, balancer_id, follow(adopted, [at]) or "")
        for at, (group, _) in enumerate(groups)
    ]
    await step.save(pools=ids, made_by=step.token.id)
    return tuple((id, weight) for id, (_, weight) in zip(ids, groups, strict=True) if id)


def spec_of(listener: Listener) -> ListenerSpec:
    return ListenerSpec(
        **{each.name: getattr(listener, each.name) for each in fields(ListenerSpec)}
    )
