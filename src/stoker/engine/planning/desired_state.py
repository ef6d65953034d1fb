"""A resource as its definition wants it, with every expression evaluated."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from stoker.catalog.checked import type_name
from stoker.catalog.resource_checks import account_problems
from stoker.engine.planning.scope import StackScope
from stoker.engine.state.resource_node import ResourceNode
from stoker.engine.state.stack_node import StackNode
from stoker.engine.state.upgrades import upgrade
from stoker.model.notes import dump_notes
from stoker.model.states import DeletionPolicy, Hook
from stoker.model.values import UNKNOWN, Json, JsonObject, Marked
from stoker.plugin import ResourceType
from stoker.plugin.noted_values import settle
from stoker.plugin.private.nesting import ChildInputs, NestingType
from stoker.template.blueprint import EvaluationError, Expression, ResourceDefinition
from stoker.template.compile.compiler import evaluate_properties
from stoker.template.compile.inspection import outline_of

_NOTHING = Marked({})


@dataclass(slots=True)
class DesiredState:
    type: str
    kind: str
    implementation: str
    handler: ResourceType[Any]
    properties: JsonObject
    secret: frozenset[str]
    metadata: Marked  # Its mark stands for the update policy too.
    update_policy: JsonObject
    creation_policy: JsonObject
    deletion_policy: DeletionPolicy
    replace_policy: DeletionPolicy | None
    external_id: str | None
    hooks: frozenset[Hook]
    restricted: frozenset[str]
    opaque: bool = False  # One function gives all the properties, and is not yet known.
    notes: Sequence[Json] = ()  # On the properties, and recorded with them.
    deleted_on_rollback: bool = False
    follows_aws: bool = False  # AWS's update rules apply.

    @property
    def nests(self) -> bool:
        return isinstance(self.handler, NestingType)

    @classmethod
    def evaluate(cls, stack: StackNode, definition: ResourceDefinition) -> "DesiredState":
        """Raises EvaluationError."""
        scope, kind = StackScope(stack), type_name(definition)
        handler = stack.tree.catalog.find(kind)
        properties, secret, notes = evaluate_properties(definition, scope)
        if opaque := not isinstance(properties, dict):
            names: Iterable[str] = handler.properties.heat_schema()
            if definition.is_template and stack.checked:
                names = outline_of(stack.checked.blueprint, definition.implementation).parameters
            properties = dict.fromkeys(names, UNKNOWN)
        node = stack.resources.get(definition.name)
        recorded = node.record.state.properties if node else None
        blueprint = stack.checked.blueprint if stack.checked else None
        old = bool(blueprint and blueprint.from_first_release)
        properties, notes, problems = settle(
            handler.properties, properties, notes, recorded, first_release=old
        )
        if problems and not definition.external_id:
            raise EvaluationError("; ".join(f"property {each}" for each in problems))
        if blueprint and not opaque:
            for problem in account_problems(blueprint, handler, properties):
                raise EvaluationError(f"{problem.message}; {problem.suggestion}")
            if tags := blueprint.resource_tags:
                properties = handler.with_tags(properties, tags)
        metadata = evaluate_map(definition.metadata, scope)
        policy = evaluate_map(definition.update_policy, scope)
        return cls(
            definition.type,
            kind,
            definition.implementation,
            handler,
            properties,
            handler.properties.with_new_names(secret) if secret else secret,
            metadata._replace(secret=True) if policy.secret else metadata,
            policy.value,
            evaluate_map(definition.creation_policy, scope).value,
            definition.deletion_policy,
            definition.replace_policy,
            definition.external_id,
            definition.hooks,
            definition.restricted_actions,
            opaque,
            dump_notes(notes) if notes else (),
            definition.deleted_on_rollback,
            bool(blueprint and blueprint.follows_aws),
        )

    @classmethod
    def as_recorded(cls, node: ResourceNode) -> "DesiredState":
        record, state = node.record, node.record.state
        return cls(
            record.type,
            record.kind,
            state.implementation or record.kind,
            node.handler,
            state.properties,
            frozenset(state.secret),
            Marked(state.metadata, state.secret_metadata),
            state.update_policy,
            state.creation_policy,
            state.deletion_policy,
            state.replace_policy,
            record.physical_id if state.external else None,
            frozenset(state.hooks) & {Hook.PRE_DELETE, Hook.POST_DELETE},  # No other may pause it.
            frozenset(),
            notes=state.notes,
            deleted_on_rollback=state.deleted_on_rollback,
        )

    def inputs(self, node: ResourceNode) -> ChildInputs:
        return ChildInputs(
            self.implementation,
            self.properties,
            self.secret,
            self.update_policy,
            self.creation_policy,
            node.data,
            node.child,
            node.stack.name,
            node.name,
            node.stack.tree.catalog.limits.max_resources,
        )

    def record_settings(self, node: ResourceNode) -> None:
        """Record all but the properties: these take effect with no call to a cloud."""
        record, state = node.record, node.record.state
        record.type, record.kind, state.implementation = self.type, self.kind, self.implementation
        upgrade(record, self.handler)  # For a record that is new, or comes from an export.
        state.metadata, state.secret_metadata, _ = self.metadata
        state.update_policy, state.creation_policy = self.update_policy, self.creation_policy
        state.deletion_policy, state.replace_policy = self.deletion_policy, self.replace_policy
        state.deleted_on_rollback, state.hooks = self.deleted_on_rollback, sorted(self.hooks)
        protect = directive(state.metadata, "protect")
        if self.handler.implements("is_guarded"):
            both = map(self.handler.properties.normalised, (state.properties, self.properties))
            was, now = map(self.handler.is_guarded, both)
            protect = now or (False if was and protect is None else protect)
        if isinstance(protect, bool):  # Only an explicit `false` lifts a protection.
            record.protected = protect
        record.heal = directive(state.metadata, "heal") is True

    def record_properties(self, node: ResourceNode) -> None:
        state = node.record.state
        state.properties, state.secret = self.properties, sorted(self.secret)
        state.notes, state.external = self.notes, bool(self.external_id)


def directive(metadata: Json, name: str) -> Json:
    """A setting under the key `stoker` of a resource's metadata, where Heat ignores it."""
    ours = metadata.get("stoker") if isinstance(metadata, dict) else None
    return ours.get(name) if isinstance(ours, dict) else None


def evaluate_map(expression: Expression | None, scope: StackScope) -> Marked:
    if expression is None or (result := expression.evaluate(scope)).value is None:
        return _NOTHING
    if not isinstance(result.value, dict) and result.value is not UNKNOWN:
        raise EvaluationError("metadata and policies must be maps")
    return result
