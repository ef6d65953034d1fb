"""Carries out an adjustment: acts on its targets, then lets what depends on them follow."""

from contextlib import suppress

from stoker.catalog.checked import Checked
from stoker.engine.apply.converge import converge_targets, settle
from stoker.engine.apply.failed_adjustments import targets_of
from stoker.engine.apply.failure import Failure
from stoker.engine.apply.teardown import clean_up, drop_failed_tries
from stoker.engine.apply.walk import Walk
from stoker.engine.planning.focus import Focus
from stoker.engine.runtime.kept_definitions import Kept
from stoker.engine.state.journal import retry_outages
from stoker.engine.state.partial_loading import load_stack
from stoker.engine.state.refresh_reach import Reaches, is_refreshed
from stoker.model.errors import NotFound
from stoker.model.states import Action, Status
from stoker.store.queries.subtrees import nested_kinds


async def adjust(walk: Walk, definition: Kept) -> None:
    """One resource that fails holds up only those that depend on it."""
    root, options = walk.tree.root, walk.operation.options
    checked = definition.compiled.checked
    keys = {*targets_of(walk.operation), *options.refresh}
    targets = (
        node
        for node in root.descendants()
        if node.key in keys
        and (node.record.current or node.record.state.retired_by == walk.operation.id)
    )
    focus = Focus(targets, options, settled=walk.settled)
    for node in focus.condemn():
        walk.mark(node, Action.CHECK, Status.FAILED, options.replace[node.key])
    if focus.refreshing and walk.settled:
        checked = await _reached(walk, definition.reaches, focus)
    elif root.partial:  # An update was accepted between this refresh's claim and its read.
        await load_stack(walk.context, root, deep=False)
    outputs = root.record.outputs
    await converge_targets(walk, root, checked, walk.halt, focus)
    root.record.outputs = outputs | root.record.outputs  # A refresh renews only some.
    if walk.settled and options.replace:
        await settle(walk, checked)
    if walk.failures:
        with suppress(Failure):  # Or a machine that never comes up would leave one each time.
            await drop_failed_tries(walk, walk.halt)
        raise walk.failures[0]
    if not focus.refreshing:
        await clean_up(walk, root, walk.halt)


async def _reached(walk: Walk, reaches: Reaches, focus: Focus) -> Checked:
    """The part of the root stack's definition that a refresh must visit."""
    context, root, names = walk.context, walk.tree.root, frozenset(e[0] for e in focus.targets)
    checked = reaches.of(names).checked
    dependants = map(root.resources.get, checked.requires.keys() - names)
    if any(node and node.child for node in dependants):
        kinds = await retry_outages(lambda: context.database.read(nested_kinds, root.record.id))
        with suppress(NotFound):  # A plug-in is not installed, which the visit reports.
            if not any(is_refreshed(context.catalog.find(kind)) for kind in kinds):
                return reaches.of(names, enters=False).checked
    return checked
