"""Read-only views of the other resources and stacks under the same root stack."""

from collections.abc import Mapping, Sequence
from typing import Protocol

from stoker.model.states import Action, Status
from stoker.model.values import Json, JsonObject, Marked


class ResourceView(Protocol):
    """In a plan it shows the resource as it will be, with UNKNOWN for what cannot be known."""

    @property
    def key(self) -> str:
        """The id of its token."""

    @property
    def name(self) -> str: ...

    @property
    def type(self) -> str:
        """After aliases are resolved."""

    @property
    def id(self) -> str | None: ...

    @property
    def action(self) -> Action: ...

    @property
    def status(self) -> Status: ...

    @property
    def created_at(self) -> float: ...

    @property
    def properties(self) -> JsonObject:
        """Normalised."""

    @property
    def secret(self) -> frozenset[str]:
        """The properties that are secret."""

    @property
    def metadata(self) -> Marked: ...

    @property
    def data(self) -> Mapping[str, Json]: ...

    @property
    def child(self) -> "StackView | None": ...

    def reference(self) -> Marked: ...

    def attribute(self, name: str, path: Sequence[Json] = ()) -> Marked:
        """Raises EvaluationError for an attribute that the type lacks."""


class StackView(Protocol):
    @property
    def id(self) -> Json: ...

    @property
    def name(self) -> Json: ...

    @property
    def arn(self) -> Json: ...

    @property
    def resources(self) -> Mapping[str, ResourceView]:
        """The current resource of each name that the stack wants."""

    @property
    def partial(self) -> bool:
        """Whether `resources` may lack some. Those that it lacks are complete and sound."""

    @property
    def output_names(self) -> Sequence[str]: ...

    def output(self, name: str) -> Marked:
        """Raises EvaluationError for an output that is absent or failed."""


class Relatives(Protocol):
    """For `step.service`: the other resources under the same root stack."""

    async def find(self, reference: str) -> ResourceView | None:
        """The resource with this id, or for which `get_resource` gives this text."""

    async def find_all(self, reference: str) -> Sequence[ResourceView]:
        """Every such resource, also one that is leaving. An attachment has its object's id."""

    async def is_leaving(self, reference: str) -> bool:
        """Whether that resource has been replaced or removed, and only waits to be deleted."""

    async def named(self, name: str) -> ResourceView | None:
        """The resource of this name in the same stack."""
