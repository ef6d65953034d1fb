"""Runs one action on one resource: the intent is committed, then the effect, then the result."""

from collections.abc import Awaitable, Callable, Sequence
from functools import partial
from typing import TypeVar

from stoker.engine.apply.failure import Failure
from stoker.engine.apply.halt import Cause, Halt, Halted
from stoker.engine.apply.step import RunningStep
from stoker.engine.apply.walk import STATE_CHANGED, Walk
from stoker.engine.planning.decide import Refusal
from stoker.engine.state.journal import retry_outages
from stoker.engine.state.resource_node import ResourceNode
from stoker.model.errors import NotFound
from stoker.model.ids import new_id
from stoker.model.states import Action, Hook, Status
from stoker.model.values import Json
from stoker.plugin import Outcome
from stoker.store.db.notifier import resource_topic
from stoker.store.queries.operations import hook_cleared, pause_at_hook
from stoker.store.records import Condition

T = TypeVar("T")


class StillInUse(Exception):
    """A delete met "in use". Its action stays in progress, to be tried again later."""


class Remark(str):
    """An action's result that becomes the reason of its last event."""


async def act(
    walk: Walk,
    node: ResourceNode,
    action: Action,
    work: Callable[[RunningStep], Awaitable[T]],
    halt: Halt,
    *,
    afresh: bool = False,
    reason: str = STATE_CHANGED,
) -> T:
    """Raises Failure or Halted, with that recorded. An unfinished `action` is resumed.

    What the caller changes in the record just before, or just after, shares the commit. An
    action without effects does not wait for it: commits keep their order, so its result is on
    disk before any effect that depends on it.
    """
    record, state = node.record, node.record.state
    resumed = not afresh and (record.action, record.status) == (action, Status.IN_PROGRESS)
    if not resumed:
        state.attempt, state.timers = new_id(), {}
        walk.mark(node, action, Status.IN_PROGRESS, reason)
    state.operation, state.interrupted, state.failure = walk.operation.id, False, None
    walk.journal.put(record)
    if _has_effects(node):
        await walk.journal.flush()
    step = RunningStep(walk, node, halt, resumed=resumed)
    try:
        result = await retry_outages(partial(_run, step, work))
    except Halted as halted:
        if halted.cause is not Cause.SUPERSEDED:
            interrupt(walk, node, halted.cause)
        raise
    except StillInUse:
        raise
    except Exception as error:
        if walk.journal.error:
            raise walk.journal.error from None
        raise fail(walk, node, action, error) from None
    finally:
        step.close()
    state.attempt, state.timers = None, {}
    if isinstance(result, Outcome):
        record_outcome(node, result)
    if action in (Action.CREATE, Action.ADOPT):
        record.physical_id = record.physical_id or node.physical_name()
    walk.mark(
        node, action, Status.COMPLETE, result if isinstance(result, Remark) else STATE_CHANGED
    )
    return result


def _has_effects(node: ResourceNode) -> bool:
    try:
        return node.handler.has_effects
    except NotFound:  # Its plug-in is not installed, which the action reports.
        return True


async def _run(step: RunningStep, work: Callable[[RunningStep], Awaitable[T]]) -> T:
    try:
        return await work(step)
    finally:
        step.resumed = True  # In case the database went away, and the work must run again.


def record_outcome(node: ResourceNode, outcome: Outcome) -> None:
    record, state = node.record, node.record.state
    record.physical_id = outcome.id or record.physical_id
    if outcome.attributes:
        state.attributes = {**state.attributes, **outcome.attributes}
    if outcome.reference is not None:
        state.reference, state.secret_reference = outcome.reference, outcome.secret_reference


async def refresh(step: RunningStep) -> None:
    """Read the attributes again. No status changes, so a failure is only noted."""
    node, state = step.node, step.node.record.state
    if state.condition != Condition.SOUND or state.external:
        return
    if not node.handler.implements("refresh"):
        return
    try:
        record_outcome(node, await node.handler.refresh(step, node.parsed()))
    except Halted:
        raise
    except Exception as error:
        step.note(f"it could not be refreshed: {Failure.of(node, Action.UPDATE, error).message}")
    step.walk.journal.put(node.record)


def fail(
    walk: Walk, node: ResourceNode, action: Action, error: Exception, secrets: Sequence[Json] = ()
) -> Failure:
    """Record the failure, and return it for the caller to raise."""
    failure, state = Failure.of(node, action, error, secrets), node.record.state
    state.operation, state.failure = walk.operation.id, failure.to_stored()
    reason = failure.resource_reason(len(node.stack.path))
    walk.mark(node, action, Status.FAILED, reason)
    if node.child and node.child.record.status is Status.IN_PROGRESS:
        reason = failure.stack_reason(len(node.path))
        walk.mark_stack(node.child, node.child.record.action, Status.FAILED, reason)
    return failure


def refuse(
    walk: Walk, node: ResourceNode, action: Action, error: Exception, secrets: Sequence[Json] = ()
) -> Failure:
    """Record a failure that had no effect, so the next update need not replace the resource."""
    state = node.record.state
    state.interrupted = state.interrupted or node.status is not Status.FAILED
    return fail(walk, node, action, error, secrets)


def bar(walk: Walk, node: ResourceNode, action: Action, refusal: Refusal) -> Failure:
    """A change that is not allowed fails the stack, and leaves the resource exactly as it is."""
    walk.note(node, str(refusal))
    return Failure.of(node, action, refusal)


def repeat_failure(walk: Walk, node: ResourceNode) -> None:
    """A resumed operation fails where it had failed, instead of trying again."""
    state = node.record.state
    if state.failure and state.operation == walk.operation.id:
        raise Failure.from_stored(state.failure)


def interrupt(walk: Walk, node: ResourceNode, cause: Cause) -> None:
    """Record that the running action will not go on."""
    record = node.record
    record.state.interrupted = True
    waiting = f" while waiting for {record.waiting_for}" if record.waiting_for else ""
    reason = f"{record.action} aborted ({cause.reason}{waiting})"
    walk.mark(node, record.action, Status.FAILED, reason)
    if waiting and cause is Cause.TIMED_OUT:
        walk.awaited.append(f"{'/'.join(node.path)}{waiting}")
    if node.child and node.child.record.status is Status.IN_PROGRESS:
        walk.mark_stack(node.child, node.child.record.action, Status.FAILED, reason)


async def pause_for_hook(walk: Walk, node: ResourceNode, hook: Hook, halt: Halt) -> None:
    """Wait until a user clears the hook. It pauses once in each operation."""
    database, key = walk.context.database, (walk.operation.id, node.key, hook.value)
    cleared = await retry_outages(lambda: database.read(hook_cleared, *key))
    if cleared and hook not in (node.record.waiting_for or ""):
        return
    if cleared is None:
        walk.note(node, f"{walk.action} paused until Hook {hook} is cleared")
        await walk.journal.write(lambda connection: pause_at_hook(connection, *key))

    async def probe() -> bool | None:
        return await database.read(hook_cleared, *key) or None

    step = RunningStep(walk, node, halt, resumed=False)
    await step.wait(probe, what=f"the hook {hook} to be cleared", topics=[resource_topic(node.key)])
    walk.note(node, f"Hook {hook} is cleared")
