"""Runs one operation to its end. Running it again, here or on another node, is always safe."""

import asyncio
import logging
from collections.abc import Callable
from enum import Enum, auto
from functools import partial
from typing import NamedTuple

from sqlalchemy import Connection

from stoker.engine.apply.conclusion import Ending, conclude
from stoker.engine.apply.failed_adjustments import targets_of
from stoker.engine.apply.failure import Failure
from stoker.engine.apply.halt import Cause, Halted
from stoker.engine.apply.procedures import carry_out
from stoker.engine.apply.remaking import reopen_creates
from stoker.engine.apply.resource_context import open_cloud
from stoker.engine.apply.up_to_date import has_nothing_to_do
from stoker.engine.apply.walk import Walk
from stoker.engine.queue import crash_loops, refresh_pacing
from stoker.engine.queue.scheduler import preempt, requeue
from stoker.engine.runtime.context import EngineContext
from stoker.engine.runtime.keystone_login import CURRENT_LOGIN
from stoker.engine.runtime.worker import CURRENT_PROJECT
from stoker.engine.state.journal import Fenced, Journal, retry_outages
from stoker.engine.state.loading import load_tree
from stoker.engine.state.partial_loading import load_part, load_unfinished
from stoker.engine.state.refresh_reach import Reaches
from stoker.engine.state.resource_node import ResourceNode
from stoker.engine.state.tree import Tree
from stoker.model import clock
from stoker.model.errors import BadRequest, NotFound, StokerError
from stoker.store.db.notifier import operations_topic
from stoker.store.queries.exports import exported_values
from stoker.store.queries.operation_runs import crashes_before, record_resumption
from stoker.store.queries.operations import change_operation, get_operation, queue_of
from stoker.store.queries.stacks import change_stack, lock_stack
from stoker.store.records import OperationKind, OperationRecord, StackRecord, Stop

log = logging.getLogger(__name__)

DEFAULT_TIMEOUT_MINUTES = 60
_GRACE_SECONDS = 30.0  # For a superseded walk's calls to finish. Tokens cover any later effect.
_STOPS = {Stop.CANCELLED.value: Cause.CANCELLED, Stop.SUPERSEDED.value: Cause.SUPERSEDED}
_REMOVING = (OperationKind.DELETE, OperationKind.ABANDON)


class _Unclaimed(Enum):
    ENDED = auto()
    NOT_FIRST = auto()
    SUSPECT = auto()  # It may run only on probation.
    KEEPS_CRASHING = auto()


class _Claim(NamedTuple):
    operation: OperationRecord
    root: StackRecord
    tree: Tree | None  # Set only for a new stack, whose tree need not be loaded.
    beside: frozenset[str]
    crashes: int


async def run_operation(context: EngineContext, operation_id: str) -> None:
    """Wait until the operation is first in its queue, and run it until it ends or is taken over."""
    database = context.database
    operation = await retry_outages(lambda: database.read_row(get_operation, operation_id))
    if operation is None:
        return
    probation = crash_loops.Probation(context, operation_id)
    try:
        with database.notifier.listening(operations_topic(operation.root_id)) as changed:
            reason = await _claim_and_run(context, operation, probation, changed)
    except Fenced:
        log.info("operation %s was taken over", operation_id)
        return
    except MemoryError:
        reason = crash_loops.OUT_OF_MEMORY
    finally:
        probation.release()
    if reason:
        log.error("operation %s is failed: %s", operation_id, reason)
        await retry_outages(lambda: database.write(crash_loops.fail_unloaded, operation, reason))
        context.queue_changed(operation.root_id)


async def _claim_and_run(
    context: EngineContext,
    operation: OperationRecord,
    probation: crash_loops.Probation,
    changed: asyncio.Event,
) -> str | None:
    """Returns the reason, if the operation must be failed without being run."""
    refusal = None
    while True:
        await refresh_pacing.rest(context, operation, changed)
        claim = partial(context.database.write, _claim, context, operation, probation.held)
        match await retry_outages(claim):
            case _Unclaimed.ENDED:
                return None
            case _Unclaimed.KEEPS_CRASHING:
                return crash_loops.CRASHED
            case _Unclaimed.SUSPECT:
                await probation.acquire()
            case _Unclaimed.NOT_FIRST:
                probation.release()
                await changed.wait()
                changed.clear()
            case claimed:
                try:
                    with (
                        probation.watching(claimed.crashes),
                        refresh_pacing.metered(context, operation),
                    ):
                        if await _run(context, claimed, changed, refusal):
                            return None
                except BadRequest as error:  # The database will never take what the walk wrote.
                    if refusal:
                        raise
                    refusal = str(error)


def _claim(
    connection: Connection, context: EngineContext, wanted: OperationRecord, on_probation: bool
) -> _Claim | _Unclaimed:
    """Start or resume the operation, if it is first in its queue."""
    try:
        root = lock_stack(connection, wanted.root_id)
    except NotFound:
        return _Unclaimed.ENDED
    queue = queue_of(connection, root.id)
    if not queue or queue[0].id != wanted.id:
        return _Unclaimed.NOT_FIRST if any(e.id == wanted.id for e in queue) else _Unclaimed.ENDED
    operation, tree, crashes = queue[0], None, 0
    if operation.deadline is None:
        minutes = root.timeout_mins or DEFAULT_TIMEOUT_MINUTES
        operation.started, operation.deadline = True, clock.steady() + minutes * 60
        change_operation(connection, operation.id, started=True, deadline=operation.deadline)
        if operation.kind is OperationKind.CREATE:
            tree = Tree(context.catalog, [root], (), exported_values(connection, root.project))
    else:
        crashes = crashes_before(connection, operation, context.process)
        if crashes >= crash_loops.FAILED_AFTER:
            return _Unclaimed.KEEPS_CRASHING
        if crashes >= crash_loops.SUSPECT_AFTER and not on_probation:
            return _Unclaimed.SUSPECT
        record_resumption(connection, operation, context.process, crashes)
    root.epoch += 1
    change_stack(connection, root.id, epoch=root.epoch)
    beside = frozenset(each.id for each in queue[1:] if each.started)
    return _Claim(operation, root, tree, beside, crashes)


async def _run(
    context: EngineContext, claim: _Claim, changed: asyncio.Event, refusal: str | None
) -> bool:
    """Return False if the operation yielded with work left. A `refusal` fails it at once."""
    operation, root, tree, beside, _ = claim
    began, preemption = clock.steady(), None
    CURRENT_PROJECT.set(root.project)
    CURRENT_LOGIN.set(None)  # This task may have inherited that of some request.
    journal = Journal(context.database, root.id, root.epoch)
    journal.waits_for_space = operation.kind not in _REMOVING
    try:
        tree = tree or await retry_outages(lambda: _tree_for(context, operation, root))
        cloud = await retry_outages(lambda: open_cloud(context, root))
        walk = Walk(context, operation, tree, journal, cloud, beside)
        if walk.mode.adjusting:
            preemption = asyncio.create_task(preempt(walk, clock.steady() - began))
        ending = Ending(refusal) if refusal else await _supervise(walk, changed)
        journal.waits_for_space = False  # A delete may be waiting for this operation to end.
        if walk.starting_over:
            await reopen_creates(walk)
            return False
        if walk.preempted and ending.failure:
            await requeue(walk)
            return False
        await conclude(walk, ending)
        return True
    except (Fenced, asyncio.CancelledError):
        if tree:
            _report_cut_off(context.gate.on_cut_off, tree, operation.id)
        raise
    finally:
        if preemption:
            preemption.cancel()
        journal.close()


async def _tree_for(context: EngineContext, operation: OperationRecord, root: StackRecord) -> Tree:
    if has_nothing_to_do(operation, root):
        return Tree(context.catalog, [root])
    options = operation.options
    if options.resizing or operation.kind is OperationKind.ADJUST:
        keys = {*targets_of(operation), *options.refresh}
        tree = await load_part(context, root.id, keys, _reaches(context, operation, root))
        if not any(
            node.key in options.replace and _is_shared(node) for node in tree.root.descendants()
        ):
            if not options.resizing and root.definition_id != root.settled_definition_id:
                await load_unfinished(context, tree)
            return tree
    return await load_tree(context, root.id)


def _reaches(
    context: EngineContext, operation: OperationRecord, root: StackRecord
) -> Reaches | None:
    """For a refresh that can leave most of the root stack unread.

    The first release stored no ties between resources, and they are found only among all of them.
    """
    if not operation.options.refresh or root.definition_id != root.settled_definition_id:
        return None
    kept = context.definitions.get(root.id, root.definition_id)
    return kept.reaches if kept and not kept.compiled.checked.blueprint.from_first_release else None


def _is_shared(node: ResourceNode) -> bool:
    """Whether any member of a group may use it without referring to it, as with a subnet."""
    return node.member_path is None and not node.handler.is_machine


def _report_cut_off(report: Callable[[str, set[str]], None], tree: Tree, operation_id: str) -> None:
    acted_on = (n for n in tree.root.descendants() if n.record.state.operation == operation_id)
    if keys := {node.key for node in acted_on if not node.absent and node.handler.needs}:
        report(tree.root.record.cloud, keys)


async def _supervise(walk: Walk, changed: asyncio.Event) -> Ending:
    """Do the work, while watching for the deadline and for a request to stop."""
    operation: OperationRecord | None = walk.operation
    deadline = walk.operation.deadline or float("inf")
    reread = partial(walk.context.database.read_row, get_operation, walk.operation.id)
    work = asyncio.create_task(carry_out(walk))
    work.add_done_callback(lambda _: changed.set())
    walk.journal.on_error = changed.set
    try:
        while True:
            if operation is None:
                raise Fenced
            if operation.stop:
                walk.halt.set(_STOPS[operation.stop])
                walk.journal.waits_for_space = False
            if operation.stop == Stop.SUPERSEDED:
                deadline = min(deadline, clock.steady() + _GRACE_SECONDS)
            try:
                async with asyncio.timeout(deadline - clock.steady()):
                    await changed.wait()
            except TimeoutError:
                walk.halt.set(Cause.TIMED_OUT)
                break
            changed.clear()
            if work.done() or walk.journal.error:
                break
            operation = await retry_outages(reread)
    finally:
        if work.cancel():
            await asyncio.wait([work])
    error = None if work.cancelled() else work.exception()
    if walk.journal.error:
        raise walk.journal.error
    if isinstance(error, MemoryError):
        raise error
    return Ending(Cause.TIMED_OUT.reason) if work.cancelled() else _ending(walk, error)


def _ending(walk: Walk, error: BaseException | None) -> Ending:
    if error is None:
        return Ending()
    if isinstance(error, Failure):
        target = walk.tree.stack(walk.operation.stack_id)
        return Ending(error.stack_reason(len(target.path) if target else 0), error.roll_back)
    if isinstance(error, Halted | StokerError):
        return Ending(str(error))
    log.error("operation %s failed unexpectedly", walk.operation.id, exc_info=error)
    return Ending(f"an internal error ({type(error).__name__}) stopped it; see the server's log")
