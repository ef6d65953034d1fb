"""Restarts a machine in place, and keeps the disks of whatever an adjustment must replace."""

import uuid

from sqlalchemy import Connection

from stoker.clouds.errors import CloudError
from stoker.engine.apply.failure import Failure
from stoker.engine.apply.halt import Halt
from stoker.engine.apply.snapshots import attempt_of, part_of
from stoker.engine.apply.step import RunningStep
from stoker.engine.apply.walk import Walk
from stoker.engine.planning.decide import Change, Verb
from stoker.engine.requests.protection import fate
from stoker.engine.state.resource_node import ResourceNode
from stoker.model import clock
from stoker.model.ids import short_id
from stoker.model.states import Action, DeletionPolicy, Status
from stoker.plugin import StepFailed
from stoker.plugin.private.adjustments import Adjustments, Recovery
from stoker.store.queries.snapshots import add_part, add_snapshot, snapshots_of
from stoker.store.records import Condition, SnapshotRecord


async def recover(step: RunningStep, reason: str, recovery: Recovery) -> None:
    """A restart leaves the resource's status alone. A replacement is an operation of its own."""
    walk, node, state = step.walk, step.node, step.node.record.state
    step.attempt = walk.operation.id
    try:
        restarted = await node.handler.restart(step, reboot=recovery is Recovery.REBOOT)
    except (StepFailed, CloudError) as error:
        step.note(f"it could not be started again: {error}")
        if recovery is Recovery.START or isinstance(error, CloudError):
            raise Failure.of(node, Action.RESUME, error) from None
        await step.service(Adjustments).replace(node.key, reason)
        return
    if not restarted and recovery is Recovery.RENEW:
        await step.service(Adjustments).replace(node.key, reason)
        return
    if restarted:
        step.note("it was started again, with its disk")
    if state.condition == Condition.BROKEN and not state.marked_unhealthy:
        state.condition = Condition.SOUND
        walk.mark(node, Action.CHECK, Status.COMPLETE)


async def keep_data(walk: Walk, node: ResourceNode, change: Change, halt: Halt) -> None:
    """Before an adjustment replaces or erases a resource, add a snapshot of it to its stack's.

    Raises Failure, with the resource untouched, where a snapshot is possible and was not made.
    """
    state, root = node.record.state, walk.tree.root.record
    deleted = (
        change.verb is Verb.REPLACE and fate(node.record, replaced=True) == DeletionPolicy.DELETE
    )
    made = state.condition in (Condition.SOUND, Condition.BROKEN)
    if not (made and (deleted or change.erases)):
        return
    id = str(uuid.uuid5(uuid.UUID(walk.operation.id), node.key))
    step = RunningStep(walk, node, halt, resumed=True)
    step.attempt = attempt_of(id, node.key)
    try:
        saved = await node.handler.salvage(step, node.parsed())
    except (StepFailed, CloudError) as error:
        refusal = StepFailed(f"it is left as it is, since its disk could not be kept: {error}")
        step.note(str(refusal))
        raise Failure.of(node, Action.SNAPSHOT, refusal) from None
    if not saved:
        return
    snapshot = SnapshotRecord(
        id=id,
        root_id=root.id,
        project=root.project,
        name=f"kept-{'-'.join(node.path)[-200:]}-{short_id(id)}",
        action=Action.CREATE,
        status=Status.COMPLETE,
        reason=f"It holds only {'/'.join(node.path)}, as that was before it was replaced",
        created_at=clock.now(),
        definition_id=root.settled_definition_id or root.definition_id or "",
    )

    def record(connection: Connection) -> None:
        if all(each.id != id for each in snapshots_of(connection, root.id)):
            add_snapshot(connection, snapshot)
        add_part(connection, id, node.key, part_of(node, saved))

    step.note(f"its disk is kept in the snapshot {snapshot.name} ({id})")
    await walk.journal.write(record)
