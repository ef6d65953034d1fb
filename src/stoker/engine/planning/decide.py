"""Compares a recorded resource with its desired state, and names the change. Pure."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum

from stoker.engine.planning.desired_state import DesiredState
from stoker.engine.planning.questions import Answers
from stoker.model.states import Action, Status
from stoker.model.values import UNKNOWN, JsonObject, has_unknown, same
from stoker.plugin.markers import OnChange
from stoker.store.records import Condition, ResourceRecord


class Verb(StrEnum):
    """The kinds of change, from the least disruptive to the most."""

    NONE = "none"
    UPDATE = "update"
    READ = "read"  # An `external_id` is looked up.
    ADOPT = "adopt"
    CREATE = "create"
    REPLACE = "replace"
    DELETE = "delete"

    @property
    def cost(self) -> int:
        return _COST[self]


_COST = {verb: cost for cost, verb in enumerate(Verb)}


@dataclass(frozen=True, slots=True)
class Change:
    verb: Verb
    reason: str = ""
    changed: Sequence[str] = ()  # The properties whose values differ.
    cause: str | None = None  # The property that forces a replacement.
    certain: bool = True  # False where it rests on a value that is not yet known.
    erases: bool = False  # It is made in place, but wipes a disk.
    renamed: Sequence[str] = ()  # Properties with a new name for the same object. Not in `changed`.
    followed: Sequence[str] = ()  # Those of `changed` that read the same as before.

    @property
    def cost(self) -> int:
        return self.verb.cost


@dataclass(frozen=True, slots=True)
class OperationMode:
    operation: str = ""
    rolling_back: bool = False
    adjusting: bool = False
    resizing: bool = False  # The update only resizes groups, so it enters no other nested stack.
    origin: str = ""  # The definition that a rollback would return to, or is returning to.
    answers: Answers = field(default_factory=Answers)
    undoing_since: float | None = None  # In a rollback, when the failed operation was requested.

    def undoes(self, record: ResourceRecord) -> bool:
        """Whether the operation that is being rolled back made the resource."""
        return self.undoing_since is not None and record.created_at >= self.undoing_since


@dataclass(frozen=True, slots=True)
class Ties:
    """What the resources around one add to its decision."""

    # The properties that lead to a claim which has changed hands, each with whether that is sure.
    followed: Mapping[str, bool] = field(default_factory=dict)
    in_the_way: bool = False  # It would have to be deleted before a replacement could be made.
    misplaced: bool = False  # It is not where the resources that are to use it need it.


class Refusal(Exception):
    """The change is not allowed. `kind` is Heat's name for the cause."""

    def __init__(self, kind: str, message: str) -> None:
        super().__init__(message)
        self.kind = kind


_NO_CHANGE, _NEW = Change(Verb.NONE), Change(Verb.CREATE, "it is new")
_FOLLOWS = "what its {} leads to is replaced or changed"


def decide(record: ResourceRecord, wanted: DesiredState, mode: OperationMode, ties: Ties) -> Change:
    state = record.state
    if state.condition == Condition.ABSENT:
        if wanted.external_id:
            return Change(Verb.READ, "it is managed elsewhere")
        return _NEW if state.adoption is None else Change(Verb.ADOPT, _NEW.reason)
    if record.kind != wanted.kind:
        return Change(Verb.REPLACE, "its type changed")
    if state.condition == Condition.BROKEN:
        return Change(Verb.REPLACE, "it is unhealthy")
    again = state.operation == mode.operation
    if state.condition == Condition.MAKING:
        if state.adoption is not None:
            return Change(Verb.ADOPT, "its adoption is unfinished")
        unchanged = same(state.properties, wanted.properties)
        creating = (record.action, record.status) == (Action.CREATE, Status.IN_PROGRESS)
        if creating and (again if wanted.nests else unchanged):
            return Change(Verb.CREATE, "its creation is unfinished")
    if may_have_survived(record, wanted):
        if (change := _compare(record, wanted, mode, ties)).verb is Verb.REPLACE:
            return change
        reason = "its deletion did not finish; it is kept if it is still there"
        return Change(Verb.REPLACE, reason, change.changed, certain=False)
    if not wanted.nests and (fault := _fault(record, wanted, mode, ties)):
        return Change(Verb.REPLACE, fault)
    if ties.misplaced:
        return Change(Verb.REPLACE, "it must move to the zone of what is to be attached to it")
    if wanted.handler.replaced_on_every_update and not (
        again or mode.rolling_back or mode.adjusting
    ):
        return Change(Verb.REPLACE, "every update replaces it")
    return _compare(record, wanted, mode, ties)


def may_have_survived(record: ResourceRecord, wanted: DesiredState) -> bool:
    """Whether it holds data that an unfinished delete may have left. Only the cloud can tell."""
    state = record.state
    removing = state.condition == Condition.REMOVING and record.kind == wanted.kind
    return removing and record.status is not Status.COMPLETE and wanted.handler.holds_data


def _fault(
    record: ResourceRecord, wanted: DesiredState, mode: OperationMode, ties: Ties
) -> str | None:
    state = record.state
    if state.condition != Condition.SOUND:
        return (
            "it was never completed" if state.condition == Condition.MAKING else "it is half gone"
        )
    failed = record.status is Status.FAILED and not state.interrupted
    if not failed or record.action is Action.SNAPSHOT or state.external:
        return None
    if wanted.handler.holds_data or mode.rolling_back or ties.in_the_way:
        return None
    return f"its last {record.action.lower()} failed"


def _compare(
    record: ResourceRecord, wanted: DesiredState, mode: OperationMode, ties: Ties
) -> Change:
    state = record.state
    if state.unsure or ties.followed or not same(state.properties, wanted.properties):
        return _compare_properties(record, wanted, mode, ties.followed)
    if record.status is not Status.COMPLETE or state.suspended or state.pending is not None:
        return Change(Verb.UPDATE, f"its last {record.action.lower()} did not complete")
    if wanted.external_id != (record.physical_id if state.external else None):
        return Change(Verb.UPDATE, "its owner changed")
    for what, recorded, new in (
        ("metadata", state.metadata, wanted.metadata.value),
        ("update policy", state.update_policy, wanted.update_policy),
        ("deletion policy", state.deletion_policy, wanted.deletion_policy),
        ("replace policy", state.replace_policy, wanted.replace_policy),
    ):
        if not same(recorded, new):
            return Change(Verb.UPDATE, f"its {what} changed", certain=not has_unknown(new))
    return _NO_CHANGE


def _compare_properties(
    record: ResourceRecord, wanted: DesiredState, mode: OperationMode, following: Mapping[str, bool]
) -> Change:
    state, handler = record.state, wanted.handler
    before = handler.properties.normalised(state.properties)
    after = handler.properties.normalised(wanted.properties)
    renamed = [
        name
        for name in _differing(before, after)
        if _is_destructive(wanted, before, after, name)
        and mode.answers.means_the_same(record, handler, name, before.get(name), after.get(name))
    ]
    before = {**before, **{name: after.get(name) for name in renamed}}
    followed = [name for name in following if same(before.get(name), after.get(name))]
    before |= dict.fromkeys(followed, UNKNOWN)
    changed = _differing(before, after)
    sure = [
        name
        for name in changed
        if following.get(name) or not (name in followed or has_unknown(after.get(name)))
    ]
    cause = None
    if changed and not wanted.external_id:
        kept = set(followed).intersection(handler.followed_in_place)
        for names in (sure, changed):
            if not cause and (forcing := [name for name in names if name not in kept]):
                cause = handler.replacement_cause(before, after, forcing)
        cause = cause or handler.replacement_cause_from(state.data, before, after)
        if wanted.follows_aws and not cause:
            cause = next((name for name in changed if name in handler.replacing_in_aws), None)
    unsettled = [*changed, *(name for name in state.unsure if name not in changed)]
    ours = not (state.external or wanted.external_id)
    erasing = handler.erasing_cause(after, unsettled) if ours else None

    def is_sure(name: str) -> bool:
        return name in sure if name in changed else not has_unknown(after.get(name))

    if cause:
        certain = bool(sure) and is_sure(cause)
        reason = _FOLLOWS.format(cause) if cause in followed else f"{cause} cannot change in place"
        # Where the replacement turns out to be needless, the rebuild is still to be made.
        erases = bool(erasing) and not certain
        return Change(Verb.REPLACE, reason, changed, cause, certain, erases, followed=followed)
    reason, certain = "its properties changed", bool(sure) or not changed
    if erasing:
        reason, certain = (
            f"a new {erasing} rebuilds it, which erases its root disk",
            is_sure(erasing),
        )
    elif followed and followed == changed:
        reason = _FOLLOWS.format(followed[0])
    elif renamed and not changed:
        reason = f"its new {renamed[0]} resolves to the one that it has"
    return Change(Verb.UPDATE, reason, unsettled, None, certain, bool(erasing), renamed, followed)


def _is_destructive(wanted: DesiredState, before: JsonObject, after: JsonObject, name: str) -> bool:
    handler = wanted.handler
    erases = handler.erasing_cause(after, [name])
    return bool(erases or handler.replacement_cause(before, after, [name]))


def _differing(before: JsonObject, after: JsonObject) -> list[str]:
    return [name for name in {**after, **before} if not same(before.get(name), after.get(name))]


def refuse_if_barred(record: ResourceRecord, wanted: DesiredState, change: Change) -> None:
    """Raises Refusal for a change that the schema or the environment forbids."""
    if change.verb not in (Verb.UPDATE, Verb.REPLACE) and not record.state.external:
        return
    named = wanted.external_id not in (None, UNKNOWN.value)
    if named and record.physical_id not in (None, wanted.external_id):
        raise Refusal("NotSupported", "external_id cannot be changed to name another resource")
    stored, known = record.state.schema_version, wanted.handler.schema_version
    if record.kind == wanted.kind and stored != known and not record.state.external:
        why = "its upgrade_state failed" if stored < known else "install the newer type again"
        message = f"it was stored under schema version {stored} of its type, not {known}: {why}"
        raise Refusal("NotSupported", message)
    if not change.certain:
        return
    for name in change.changed:
        if wanted.handler.properties.on_change(name) is OnChange.REFUSE:
            raise Refusal("NotSupported", f"the property {name} cannot be changed")
    if change.verb in wanted.restricted:
        raise Refusal("ResourceActionRestricted", f"{change.verb} is restricted for resource.")
