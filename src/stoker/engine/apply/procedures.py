"""The stages of each kind of operation."""

from collections.abc import Awaitable, Callable

from sqlalchemy import Connection

from stoker.catalog.catalog import Catalog
from stoker.catalog.checked import Checked, type_name
from stoker.engine.apply import stack_actions
from stoker.engine.apply.adjustments import adjust
from stoker.engine.apply.converge import converge, reread_outputs, settle
from stoker.engine.apply.snapshots import (
    delete_contents,
    read_seeds,
    restore_contents,
    take_snapshot,
)
from stoker.engine.apply.teardown import clean_up, delete_nested, empty, stop_if_unapproved
from stoker.engine.apply.up_to_date import has_nothing_to_do
from stoker.engine.apply.walk import Walk
from stoker.engine.requests.adoption import seed
from stoker.engine.requests.protection import spare_externals
from stoker.engine.runtime.kept_definitions import Compiled, Kept
from stoker.engine.runtime.worker import off_the_loop
from stoker.engine.state.journal import retry_outages
from stoker.engine.state.loading import bundle_of
from stoker.engine.state.refresh_reach import Reaches
from stoker.engine.state.stack_node import StackNode
from stoker.model.errors import Conflict
from stoker.model.states import Action, Status
from stoker.model.values import Marked
from stoker.plugin.private.adjustments import TakesSignals
from stoker.store.queries import exports
from stoker.store.queries.snapshots import remove_snapshot, snapshots_of
from stoker.store.queries.stacks import get_definition
from stoker.store.records import OperationKind


async def carry_out(walk: Walk) -> None:
    stack = walk.tree.stack(walk.operation.stack_id)
    if stack is None:
        return  # The nested stack that it named has gone meanwhile.
    if stack.parent:
        walk.mark_stack(stack, walk.action, Status.IN_PROGRESS)
    await _PROCEDURES[walk.operation.kind](walk, stack)


async def _compiled(walk: Walk, definition_id: str) -> Kept:
    """The result is kept while the stack is adjusted, and ahead of any signal that it may get."""
    context, tree, root_id = walk.context, walk.tree, walk.operation.root_id
    if not (kept := context.definitions.get(root_id, definition_id)):
        compiled = context.compiled.pop(definition_id, None) or await _compile(walk, definition_id)
        reaches = Reaches(context.catalog, compiled.checked, compiled.hints)
        kept = Kept(definition_id, compiled, reaches)
        if walk.mode.adjusting or _takes_signals(context.catalog, compiled.checked):
            context.definitions.keep(root_id, kept)
        else:
            context.definitions.forget(root_id)
    _, tree.zones, tree.hints = kept.compiled
    return kept


async def _compile(walk: Walk, definition_id: str) -> Compiled:
    context, tree = walk.context, walk.tree
    definition = await retry_outages(lambda: context.database.read(get_definition, definition_id))
    tree.zones = definition["zones"]
    checked = await off_the_loop(context.catalog.compile, bundle_of(definition), tree.root.identity)
    return Compiled(checked, tree.zones, definition.get("hints", {}))


def _takes_signals(catalog: Catalog, checked: Checked) -> bool:
    kinds = set(map(type_name, checked.blueprint.resources.values()))
    return any(isinstance(catalog.find(kind), TakesSignals) for kind in kinds)


async def _reach_definition(walk: Walk, root: StackNode) -> None:
    operation = walk.operation
    if operation.definition_id is None:  # The rollback of a create or of an adoption.
        await empty(walk, root, walk.halt, keep=operation.options.keep)
        return
    if has_nothing_to_do(operation, root.record):
        walk.context.compiled.pop(operation.definition_id, None)
        walk.halt.check()
        walk.reached = True
        return
    checked = (await _compiled(walk, operation.definition_id)).compiled.checked
    if operation.kind is OperationKind.ADOPT and not root.resources:
        seed(walk, root, operation.options.resources)
    if operation.kind is OperationKind.CREATE and operation.options.snapshot:
        walk.seeds = await read_seeds(walk, operation.options.snapshot)
    await converge(walk, root, checked, walk.halt)
    await settle(walk, checked)
    if walk.failures:
        raise walk.failures[0]
    _spare_externals(walk)
    stop_if_unapproved(walk, root)
    await _publish_exports(walk)
    walk.reached = True
    has_leftovers = bool(root.retired)
    await clean_up(walk, root, walk.halt)
    if has_leftovers:
        await reread_outputs(walk, root, checked)
    if operation.options.snapshot:
        await restore_contents(walk, operation.options.snapshot, walk.halt)


def _spare_externals(walk: Walk) -> None:
    for node in spare_externals(walk.tree.root):
        walk.journal.put(node.record)


async def _publish_exports(walk: Walk) -> None:
    """This runs before the clean-up, so that nothing behind an export in use is deleted."""
    root = walk.tree.root.record
    published: dict[str, tuple[str, Marked]] = {}
    for stack in walk.tree.stacks(current=True):
        for key, output in stack.record.outputs.items():
            if name := output.get("export"):
                if name in published:
                    raise Conflict(f'the name "{name}" is exported twice')
                published[name] = (stack.record.id, stack.output(key))

    def publish(connection: Connection) -> Conflict | None:
        try:
            exports.publish(connection, root.project, root.id, published)
        except Conflict as conflict:  # It is raised before anything is written.
            return conflict
        return None

    if (published or walk.tree.exported) and (conflict := await walk.journal.write(publish)):
        raise conflict


async def _delete(walk: Walk, stack: StackNode) -> None:
    if stack.parent:
        await delete_nested(walk, stack, walk.halt)
        return
    keep = walk.operation.kind is OperationKind.ABANDON or walk.operation.options.keep
    _spare_externals(walk)
    root_id = stack.record.id
    walk.context.definitions.forget(root_id)
    if walk.operation.kind is OperationKind.DELETE:
        for snapshot in await retry_outages(
            lambda: walk.context.database.read(snapshots_of, root_id)
        ):
            await _drop_snapshot(walk, snapshot.id)
    await empty(walk, stack, walk.halt, keep=keep)


async def _drop_snapshot(walk: Walk, snapshot_id: str) -> None:
    await delete_contents(walk, snapshot_id, walk.halt)
    await walk.journal.write(lambda connection: remove_snapshot(connection, snapshot_id))


async def _adjust(walk: Walk, root: StackNode) -> None:
    record = root.record
    if record.definition_id and record.action is not Action.DELETE:
        await adjust(walk, await _compiled(walk, record.definition_id))
        if walk.settled:
            await _publish_exports(walk)


_PROCEDURES: dict[OperationKind, Callable[[Walk, StackNode], Awaitable[None]]] = {
    OperationKind.CREATE: _reach_definition,
    OperationKind.ADOPT: _reach_definition,
    OperationKind.UPDATE: _reach_definition,
    OperationKind.ROLLBACK: _reach_definition,
    OperationKind.RESTORE: _reach_definition,
    OperationKind.DELETE: _delete,
    OperationKind.ABANDON: _delete,
    OperationKind.SUSPEND: lambda walk, stack: stack_actions.suspend(walk, stack, walk.halt),
    OperationKind.RESUME: lambda walk, stack: stack_actions.resume(walk, stack, walk.halt),
    OperationKind.CHECK: lambda walk, stack: stack_actions.check(walk, stack, walk.halt),
    OperationKind.SNAPSHOT: lambda walk, _: take_snapshot(
        walk, walk.operation.options.snapshot, walk.halt
    ),
    OperationKind.DELETE_SNAPSHOT: lambda walk, _: _drop_snapshot(
        walk, walk.operation.options.snapshot
    ),
    OperationKind.ADJUST: _adjust,
}
