"""The compiler's input, a Bundle, and its output, a Blueprint, with their parts."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Protocol

from stoker.model.diagnostics import Diagnostic
from stoker.model.json_bytes import dump_json
from stoker.model.states import DeletionPolicy, Hook
from stoker.model.values import UNKNOWN, Json, JsonObject, Marked, Notes
from stoker.template.dialects import AWS
from stoker.template.parameters.stored_values import AwsAccess

if TYPE_CHECKING:
    from stoker.template.parsed.origin import Origin


@dataclass(frozen=True, slots=True)
class Bundle:
    """All that a user sends to define a stack. It is stored as JSON, field by field."""

    template: str | JsonObject
    template_name: str = "template"
    files: Mapping[str, str] = field(default_factory=dict)
    environment: str | JsonObject = field(default_factory=dict)
    environment_files: Sequence[str] = ()  # Names in `files`, merged in order over `environment`.
    parameters: Mapping[str, Json] = field(default_factory=dict)
    legacy_scalars: Sequence[str] | None = ()  # The server sets it: see `bundles.legacy`.
    by_administrator: bool = True  # The server sets it too. Without it, some types are refused.
    on_shared_account: bool = False  # Likewise. With it, more types need an administrator.
    stack_tags: Sequence[str] = ()  # The server sets these three as well.
    aws_access: AwsAccess = "rehearsed"
    aws_values: Mapping[str, str] = field(default_factory=dict)  # See `parameters.stored_values`.


@dataclass(frozen=True, slots=True)
class StackIdentity:
    """The values of the pseudo parameters. Each is a string, or UNKNOWN before there is one."""

    name: Json
    id: Json
    project: Json
    region: Json
    zones: Json = ("nova",)  # What Fn::GetAZs gives: a sequence of names, or UNKNOWN.


NO_STACK_YET = StackIdentity(UNKNOWN, UNKNOWN, UNKNOWN, UNKNOWN, UNKNOWN)


@dataclass(frozen=True, slots=True)
class Facade:
    """What a nested template may read of the resource that stands for it."""

    metadata: Marked = field(default_factory=lambda: Marked({}))
    deletion_policy: DeletionPolicy = DeletionPolicy.DELETE
    update_policy: Marked = field(default_factory=lambda: Marked({}))


UNKNOWN_FACADE = Facade()  # For a template that is checked without its parent. Compare with `is`.


class EvaluationError(Exception):
    """An expression has no value. The message never holds a secret."""


class Scope(Protocol):
    """The state that expressions read. Each method may give UNKNOWN or raise EvaluationError."""

    def reference(self, resource: str) -> Marked: ...

    def attribute(self, resource: str, name: str, path: Sequence[Json]) -> Marked:
        """The attribute with `path` already followed."""

    def attributes(self, resource: str) -> Marked: ...

    def imported(self, export: str) -> Marked: ...


class Expression(Protocol):
    """A compiled value that needs only a scope: parameters, conditions and files are bound."""

    @property
    def references(self) -> frozenset[str]:
        """The resources that it reads."""

    def evaluate(self, scope: Scope) -> Marked:
        """The value in this scope. Callers must not change it, because it may be shared."""


@dataclass(frozen=True, slots=True)
class ResourceDefinition:
    name: str
    type: str  # As written.
    implementation: str  # After the resource registry: a type's name, or a name in `files`.
    is_template: bool
    properties: Expression  # Gives a mapping. See `evaluate_properties`.
    requires: frozenset[str]  # `depends_on`, and every resource that an expression reads.
    metadata: Expression | None = None
    update_policy: Expression | None = None
    creation_policy: Expression | None = None
    deletion_policy: DeletionPolicy = DeletionPolicy.DELETE
    replace_policy: DeletionPolicy | None = None  # UpdateReplacePolicy.
    deleted_on_rollback: bool = False  # RetainExceptOnCreate, whose `deletion_policy` is RETAIN.
    external_id: str | None = None
    hooks: frozenset[Hook] = frozenset()
    restricted_actions: frozenset[str] = frozenset()  # Of "update" and "replace".
    uncertain: bool = False  # Its condition is not yet known, so it may turn out to be absent.
    internal: bool = False  # A built-in type gave it a type that no template may name.


@dataclass(frozen=True, slots=True)
class OutputDefinition:
    name: str
    description: str | None
    value: Expression  # Gives None where the output's condition is false.
    export: str | None = None


@dataclass(frozen=True, slots=True)
class BoundParameter:
    value: Json
    text: str  # As Heat's API shows it: "1", "True", "a,b", or the mask.
    secret: bool
    immutable: bool
    defaulted: bool = False  # The value is the default that the template declares.
    notes: Notes = ()


@dataclass(frozen=True, slots=True)
class Blueprint:
    """One template with its parameters bound. Resources whose condition is false are absent."""

    description: str
    parameters: Mapping[str, BoundParameter]  # The dialect's pseudo parameters too.
    resources: Mapping[str, ResourceDefinition]
    outputs: Mapping[str, OutputDefinition]
    template: JsonObject  # Parsed, hidden defaults masked, as the template route gives it.
    environment: JsonObject  # Merged, hidden values masked, as the environment route gives it.
    imports: frozenset[str] = frozenset()  # Export names read by Fn::ImportValue.
    warnings: Sequence[Diagnostic] = ()
    slow: bool = False  # An expression may take seconds, so keep it off an event loop.
    origin: "Origin" = field(kw_only=True, repr=False, compare=False)  # For this package alone.

    @property
    def by_administrator(self) -> bool:
        return self.origin.library.by_administrator

    @property
    def on_shared_account(self) -> bool:
        return self.origin.library.on_shared_account

    @property
    def aws_access(self) -> AwsAccess:
        return self.origin.library.aws.access

    @property
    def text_length(self) -> int:
        """Roughly how many characters it holds on to, its bundle's files among them."""
        given = [self.template, self.environment, [each.value for each in self.parameters.values()]]
        return len(dump_json(given)) + sum(map(len, self.origin.library.files.values()))

    @property
    def follows_aws(self) -> bool:
        """Whether AWS's update rules and stack tags apply to its resources."""
        return self.origin.outline.dialect is AWS

    @property
    def resource_tags(self) -> dict[str, str]:
        """The stack's tags of the form key=value, which its resources carry too."""
        if not (self.follows_aws and (tags := self.origin.library.aws.stack_tags)):
            return {}
        return {key: value for key, sign, value in (e.partition("=") for e in tags) if key and sign}

    @property
    def from_first_release(self) -> bool:
        """Whether the first release accepted and stored this very definition."""
        return self.origin.library.legacy is None
