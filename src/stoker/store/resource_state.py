"""The encrypted part of a resource's row, and its stored form."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import MISSING, dataclass, field, fields
from enum import StrEnum
from itertools import compress
from operator import attrgetter, ne
from typing import Any, NamedTuple, Self

from stoker.model.claims import Binding, Claim, NameBinding
from stoker.model.states import Action, DeletionPolicy, Hook
from stoker.model.values import Json, JsonObject


class Condition(StrEnum):
    """What is known of the real object, whatever status the last action shows."""

    ABSENT = "absent"  # No call was ever made.
    MAKING = "making"  # A create began and has not succeeded.
    SOUND = "sound"
    BROKEN = "broken"  # A check, or a user, found it unfit.
    REMOVING = "removing"


class StoredFailure(NamedTuple):
    """How an action failed, so that a resumed operation fails in the same way."""

    path: Sequence[str]
    action: Action
    kind: str
    message: str
    roll_back: bool


class FormerPlace(NamedTuple):
    """Where a resource was before a move, so that a rollback can move it back."""

    stack_id: str
    name: str
    definition_id: str  # The definition that had it there.


@dataclass(slots=True)
class ResourceState:
    """The field names are the stored keys, so none may be renamed, and a new one needs a default.

    Replace a container instead of changing it: the writer's thread may still be reading it.
    """

    condition: Condition = Condition.ABSENT

    # The definition that was last applied.
    implementation: str = ""
    schema_version: int = 0  # That of its type, when this was stored.
    properties: JsonObject = field(default_factory=dict)
    secret: Sequence[str] = ()  # The properties that are secret.
    notes: Sequence[Json] = ()  # On the properties, as `dump_notes` gives them.
    metadata: JsonObject = field(default_factory=dict)
    secret_metadata: bool = False
    update_policy: JsonObject = field(default_factory=dict)
    creation_policy: JsonObject = field(default_factory=dict)
    deletion_policy: DeletionPolicy = DeletionPolicy.DELETE
    replace_policy: DeletionPolicy | None = None
    deleted_on_rollback: bool = False  # By the rollback of its creation, whatever its policy.
    external: bool = False
    hooks: Sequence[Hook] = ()

    # What its type has returned or saved.
    attributes: JsonObject = field(default_factory=dict)
    reference: Json = None
    secret_reference: bool = False
    data: JsonObject = field(default_factory=dict)

    # Its ties to other resources, which are named by id.
    requires: Sequence[str] = ()
    former_requires: Sequence[str] = ()  # What the leftovers in its nested stack may still need.
    claims: Sequence[Claim] | None = None  # None until its type has been asked.
    uses: Sequence[Binding] = ()
    names: Sequence[NameBinding] = ()
    released: bool = False  # It has made way for another, and must take back what it needs.
    given_up: Sequence[Claim] = ()

    # Its last action.
    operation: str | None = None
    attempt: str | None = None
    timers: Mapping[str, float] = field(default_factory=dict)  # When each of its waits ends.
    interrupted: bool = False  # It was stopped from outside, and did not fail of itself.
    failure: StoredFailure | None = None
    pending: JsonObject | None = None  # The properties that an unfinished update is applying.
    unsure: Sequence[str] = ()  # The properties that such an update may have half applied.
    post_hook: Hook | None = None
    marked_unhealthy: bool = False
    suspended: bool = False

    # Its way into and out of its stack.
    adoption: JsonObject | None = None  # Its part of an export, until it is adopted.
    former_place: FormerPlace | None = None
    replaced: bool = False
    retired_by: str | None = None  # The operation after which it was no longer current.
    never_completed: bool = False  # Its deletion began while it was still MAKING.

    @classmethod
    def from_json(cls, stored: JsonObject) -> Self:
        """A key that no field has any longer is dropped."""
        known = {name: value for name, value in stored.items() if name in _DEFAULTS}
        for name in known.keys() & _READERS.keys():
            known[name] = _READERS[name](known[name])
        return cls(**known)

    def to_json(self) -> JsonObject:
        """Only the fields that differ from their defaults."""
        values = _values(self)
        differ = map(ne, values, _DEFAULTS.values())
        stored = dict(compress(zip(_DEFAULTS, values, strict=True), differ))
        for name in stored.keys() & _SEQUENCES:
            if not stored[name]:
                del stored[name]
        for name in stored.keys() & _WRITERS.keys():
            stored[name] = _WRITERS[name](stored[name])
        return stored

    def copy(self) -> "ResourceState":
        return ResourceState(*_values(self))


def _as_lists(named_tuples: Sequence[Sequence[Json]]) -> Json:
    return list(map(list, named_tuples))


def _claims(stored: Json) -> list[Claim]:
    return [Claim(*each) for each in stored]


_DEFAULTS: JsonObject = {
    e.name: {} if e.default is MISSING else e.default for e in fields(ResourceState)
}
_values = attrgetter(*_DEFAULTS)
_SEQUENCES = frozenset(name for name, default in _DEFAULTS.items() if default == ())
_WRITERS: Mapping[str, Callable[[Any], Json]] = {
    "claims": _as_lists,
    "given_up": _as_lists,
    "uses": lambda uses: [[list(claim), *rest] for claim, *rest in uses],
    "names": _as_lists,
    "failure": lambda failure: [list(failure.path), *failure[1:]],
    "former_place": list,
}
_READERS: Mapping[str, Callable[[Json], Any]] = {
    "condition": Condition,
    "deletion_policy": DeletionPolicy,
    "replace_policy": DeletionPolicy,
    "hooks": lambda stored: [Hook(each) for each in stored],
    "post_hook": Hook,
    "claims": _claims,
    "given_up": _claims,
    "uses": lambda stored: [Binding(Claim(*claim), *rest) for claim, *rest in stored],
    "names": lambda stored: [NameBinding(*each) for each in stored],
    "failure": lambda stored: StoredFailure(stored[0], Action(stored[1]), *stored[2:]),
    "former_place": FormerPlace._make,
}
