"""Ends an operation: its last commit, with the stack's status and any rollback."""

from dataclasses import dataclass

from sqlalchemy import Connection

from stoker.engine.apply.failed_adjustments import failures_after
from stoker.engine.apply.halt import Cause
from stoker.engine.apply.resource_action import interrupt
from stoker.engine.apply.up_to_date import leaves_up_to_date
from stoker.engine.apply.walk import Walk, usual_reason
from stoker.engine.queue.enqueue import CONVERGING, begin, begin_rollback, can_roll_back, show
from stoker.model import clock
from stoker.model.states import Action, Status
from stoker.model.values import JsonObject
from stoker.store.db.long_texts import drop_unused_texts
from stoker.store.queries import exports
from stoker.store.queries.operations import get_operation, remove_operation
from stoker.store.queries.retention import drop_unused_definitions, prune_events
from stoker.store.queries.snapshots import change_snapshot, remove_snapshot, snapshots_of
from stoker.store.queries.stacks import change_stack, get_stack
from stoker.store.queries.trusts import trust_of
from stoker.store.records import Condition, OperationKind, StackRecord


@dataclass(frozen=True, slots=True)
class Ending:
    failure: str | None = None
    roll_back: bool = False  # Even where the stack has rollback off.


async def conclude(walk: Walk, ending: Ending) -> None:
    cause = walk.halt.cause
    if walk.action in (Action.SUSPEND, Action.RESUME, Action.SNAPSHOT):
        _show_marks_again(walk)
    if cause is not Cause.SUPERSEDED:
        ending = _settle(walk, ending, cause or Cause.FAILED)
    up_to_date = ending.failure is None and walk.reached and leaves_up_to_date(walk)
    root_id, is_refresh = walk.operation.root_id, bool(walk.operation.options.refresh)

    def commit(connection: Connection) -> tuple[str | None, bool]:
        # The end of any operation, a refresh too, may free a trust that the stack has replaced.
        quiet = is_refresh and trust_of(connection, root_id) is None
        return _commit(connection, walk, ending, up_to_date), quiet

    following, quiet = await walk.journal.write(commit)
    walk.context.queue_changed(root_id, following, quiet=quiet)


def _show_marks_again(walk: Walk) -> None:
    """The next update still replaces what was marked unhealthy, so its status must say so."""
    for node in walk.tree.root.descendants():
        state = node.record.state
        marked = state.marked_unhealthy and state.condition == Condition.BROKEN
        if marked and node.status is Status.COMPLETE:
            walk.mark(node, Action.CHECK, Status.FAILED, "it is marked unhealthy")


def _settle(walk: Walk, ending: Ending, cause: Cause) -> Ending:
    """Leave nothing in progress, and say what a timeout was waiting for."""
    if ending.failure is None:
        target = walk.tree.stack(walk.operation.stack_id)
        if target and target.parent:
            walk.mark_stack(target, walk.action, Status.COMPLETE)
        return ending
    for node in walk.tree.root.descendants():
        if node.status is Status.IN_PROGRESS and not walk.is_held(node):
            interrupt(walk, node, cause)
    for stack in walk.tree.stacks():
        ours = stack.parent and not walk.is_held(stack.parent)
        if ours and stack.record.status is Status.IN_PROGRESS:
            walk.mark_stack(stack, stack.record.action, Status.FAILED, ending.failure)
    if cause is Cause.TIMED_OUT and walk.awaited:
        more = f" and {len(walk.awaited) - 3} more" if len(walk.awaited) > 3 else ""
        return Ending(f"{ending.failure}: {', '.join(walk.awaited[:3])}{more}")
    return ending


def _commit(connection: Connection, walk: Walk, ending: Ending, up_to_date: bool) -> str | None:
    """Returns the id of the rollback or the deletion, if one follows."""
    operation = get_operation(connection, walk.operation.id)
    if operation is None:
        return None  # This commit went through before, but its answer was lost.
    root = get_stack(connection, operation.root_id)
    remove_operation(connection, operation.id)
    changes = _changes(connection, walk, root, ending)
    if not operation.stop:
        changes["up_to_date_epoch"] = root.epoch if up_to_date else None
        changes["failed_adjustments"] = failures_after(
            walk, root.failed_adjustments, ending.failure
        )
    following = None
    if root.operation_id != operation.id or operation.stop:
        change_stack(connection, root.id, **changes)
    elif ending.failure is None:
        cause = operation.options.cause
        reason = usual_reason(walk.action, Status.COMPLETE) + (f" after: {cause}" if cause else "")
        show(connection, root, walk.action, Status.COMPLETE, reason, **changes)
    else:
        cause = operation.options.cause
        reason = ending.failure + (f"; it was rolling back after: {cause}" if cause else "")
        show(connection, root, walk.action, Status.FAILED, reason, **changes)
        # Once the clean-up has begun, some of the old resources are gone for good.
        wished = (ending.roll_back or not root.disable_rollback) and not walk.reached
        if operation.options.deletes_on_failure and not (root.protected or walk.reached):
            following = begin(connection, root, OperationKind.DELETE).id
        elif wished and can_roll_back(root, operation):
            following = begin_rollback(connection, root, operation, ending.failure).id
    if not operation.stop:
        _end_snapshot(connection, walk, ending)
    if operation.kind not in (OperationKind.CREATE, OperationKind.ADJUST):
        drop_unused_definitions(connection, root.id)
        if not walk.tree.partial:  # It may read every row, so it waits for an operation that did.
            drop_unused_texts(connection, root.id)
    if operation.kind is not OperationKind.CREATE:
        keep = walk.context.limits.max_events_per_stack
        prune_events(connection, root.id, keep, operation.created_at)
    return following


def _changes(connection: Connection, walk: Walk, root: StackRecord, ending: Ending) -> JsonObject:
    operation, walked = walk.operation, walk.tree.root.record
    changes: JsonObject = {
        "revision": root.revision + (not operation.options.refresh),
        "protected": root.protected or walked.protected,
    }
    if operation.kind in CONVERGING or operation.kind is OperationKind.ADJUST:
        changes["outputs"] = walked.outputs
    if walk.reached:
        changes["settled_definition_id"] = operation.definition_id
        if walk.done_before:  # Those stacks were not walked again, so their imports are unseen.
            exports.add_imports(connection, root.id, walk.tree.imported)
        elif root.operation_id == operation.id and walk.tree.exported:
            exports.set_imports(connection, root.id, walk.tree.imported)
    deleted = walk.action is Action.DELETE and operation.stack_id == root.id
    if deleted and ending.failure is None:
        changes.update(deleted_at=clock.now(), outputs={})
        if walk.tree.exported:
            exports.forget(connection, root.id)
        for snapshot in (
            snapshots_of(connection, root.id) if operation.kind is OperationKind.ABANDON else ()
        ):
            remove_snapshot(connection, snapshot.id)
    return changes


def _end_snapshot(connection: Connection, walk: Walk, ending: Ending) -> None:
    operation = walk.operation
    if operation.kind in (OperationKind.SNAPSHOT, OperationKind.DELETE_SNAPSHOT):
        status = Status.FAILED if ending.failure else Status.COMPLETE
        reason = ending.failure or usual_reason(Action.SNAPSHOT, Status.COMPLETE)
        change_snapshot(connection, operation.options.snapshot, status=status, reason=reason)
