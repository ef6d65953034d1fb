"""Types that stand for a nested stack. The engine walks the child; the type only describes it."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import ClassVar, Protocol, TypeAlias

from stoker.model.limits import Limits
from stoker.model.values import Json, JsonObject, Marked
from stoker.plugin.observed import Outcome
from stoker.plugin.relatives import ResourceView, StackView
from stoker.plugin.resource_type import P, ResourceType
from stoker.plugin.step import Step, StepFailed


@dataclass(frozen=True, slots=True)
class TemplateChild:
    file: str | None  # A name in the stack's files, or None with `text`.
    parameters: Mapping[str, Marked]
    text: str | None = None
    region: str | None = None
    timeout_minutes: float | None = None
    secret_text: bool = False  # A secret went into `text`.


@dataclass(frozen=True, slots=True)
class Member:
    """A resource given as plain values: nothing in it is read as a function."""

    type: str
    properties: JsonObject
    metadata: JsonObject = field(default_factory=dict)
    requires: frozenset[str] = frozenset()
    secret: frozenset[str] = frozenset()  # The properties that are secret.
    secret_metadata: bool = False


@dataclass(frozen=True, slots=True)
class MembersChild:
    members: Mapping[str, Member]


Child: TypeAlias = TemplateChild | MembersChild


@dataclass(frozen=True, slots=True)
class ChildInputs:
    """All that a child's description may depend on. Values may hold UNKNOWN."""

    implementation: str
    properties: JsonObject  # As given, not normalised.
    secret: frozenset[str]
    update_policy: JsonObject = field(default_factory=dict)
    creation_policy: JsonObject = field(default_factory=dict)
    data: Mapping[str, Json] = field(default_factory=dict)
    existing: StackView | None = None
    stack_name: Json = ""
    name: str = ""
    max_resources: int = Limits().max_resources


@dataclass(frozen=True, slots=True)
class Resizing:
    size_before: int
    leaving: Collection[str]


class ChildStack(Protocol):
    """A service for the actions of a NestingType."""

    @property
    def inputs(self) -> ChildInputs:
        """With the latest saved data and state of the child."""

    @property
    def seconds_left(self) -> float:
        """Until the operation times out."""

    async def converge(
        self, child: Child, *, only: Collection[str] | None = None, clean_up: bool = False
    ) -> StackView:
        """Make the nested stack match `child`, creating it if need be. Raises StepFailed.

        With `only`, existing resources of other names stay, even unwanted ones. What is removed
        or replaced is deleted at the end of the whole operation, or now with `clean_up`.
        """

    async def load(self, names: Collection[str] | None = None) -> None:
        """Where the stack is `partial`, read these resources, or all of them."""

    async def count_unread(self) -> int:
        """How many resources the store has for the stack that have not been read."""

    async def clean_up(self) -> None:
        """Delete now what earlier calls of `converge` removed or replaced."""

    def outdated(self, child: Child) -> frozenset[str]:
        """The existing resources that `converge` would change, at any depth below them."""


class NestingType(ResourceType[P]):
    """`update` runs in every update, since a change may lie anywhere below.

    The engine carries every other action (delete, suspend, check, snapshot, ...) through the
    child itself, after the type's own method, if it has one. The resource's id is the child's.
    """

    any_attribute = True
    is_group: ClassVar[bool] = False  # The resources of its stack are the members of a group.
    size_properties: ClassVar[Collection[str]] = ()  # They only add members, or remove some.

    def child(self, inputs: ChildInputs) -> Child | None:
        """The nested stack as it should end up, or None while that is not known. Pure."""
        raise NotImplementedError

    def nested_attribute(self, me: ResourceView, name: str, path: Sequence[Json]) -> Marked:
        """Read from `me.child`, which exists. Raises EvaluationError for an unknown name."""
        raise NotImplementedError

    def reads_resources(self, attribute: str) -> bool:
        """Whether `nested_attribute` needs the stack's resources for it, beyond its outputs."""
        return attribute.startswith("resource.")

    def works_in_part(self, inputs: ChildInputs) -> bool:
        """Whether `child`, `refresh` and a resize cope with an `existing` stack that is partial."""
        return False

    def read_together(self, inputs: ChildInputs) -> Collection[str]:
        """The unread resources of a partial stack without which those read cannot be walked."""
        return ()

    def resizing(self, inputs: ChildInputs) -> Resizing | None:
        """What new `size_properties` do to a stack that is not read, if its notes tell."""
        return None

    def nested_attribute_names(self, me: ResourceView) -> Sequence[str]:
        """The attributes that `get_attr` gives when none is named."""
        return list(self.attributes)

    def nested_reference(self, me: ResourceView) -> Marked:
        return Marked(me.child.id if me.child else None)

    async def create(self, step: Step, wanted: P) -> Outcome:
        child_stack = step.service(ChildStack)
        child = self.child(child_stack.inputs)
        if child is None:
            raise StepFailed("the nested stack depends on a value that is not known")
        await child_stack.converge(child)
        return Outcome()

    async def update(self, step: Step, before: P, wanted: P) -> Outcome:
        return await self.create(step, wanted)
