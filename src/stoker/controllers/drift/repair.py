"""Plans the repair of drift, and queues the part of it that an approved plan covers."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress

from stoker.controllers.drift.detection import Drift, Remedy
from stoker.controllers.healing.ordering import Dependants, independent
from stoker.controllers.reconcile_loop import note
from stoker.engine.engine import Engine
from stoker.engine.planning.approval import Approval, Harm
from stoker.engine.planning.decide import OperationMode, Verb
from stoker.engine.planning.focus import Focus
from stoker.engine.planning.plan import Difference, Entry, Plan
from stoker.engine.planning.simulation.planner import plan_entries
from stoker.engine.planning.simulation.removals import loss_of
from stoker.engine.requests.protection import fate
from stoker.engine.runtime.worker import off_the_loop
from stoker.engine.state.loading import bundle_of
from stoker.engine.state.resource_node import ResourceNode
from stoker.engine.state.tree import Tree
from stoker.model.adjustments import Follow
from stoker.model.errors import NotFound
from stoker.model.states import DeletionPolicy
from stoker.plugin import ROOT_DISK
from stoker.plugin.private.adjustments import REPAIR, Recovery
from stoker.store.operation_options import OperationOptions
from stoker.store.queries.stacks import get_definition

_KEPT = "whatever is left of it is first kept as a snapshot"


async def plan_repair(engine: Engine, tree: Tree, drifts: Sequence[Drift]) -> Plan:
    """The repair of each resource, and all that may follow a replacement."""
    nodes = {node.key: node for node in tree.root.descendants()}
    entries = {d.key: _entry(nodes[d.key], d) for d in drifts if d.remedy is not Remedy.NONE}
    replaced = {key for key, each in entries.items() if each.action is Verb.REPLACE}
    following, made = Dependants(tree).of(replaced), []
    for each in await _plan_update(engine, tree, replaced) if entries else ():
        key = each.resource_id
        if key is None:
            made += [each] if replaced and each.action is Verb.CREATE else []
        elif key not in replaced and (key in following or not nodes[key].record.current):
            repair, follows = entries.get(key), each.at_worst()
            if not repair or follows.loses or follows.action in (Verb.REPLACE, Verb.DELETE):
                entries[key] = each
    for each in entries.values():
        each.advice = _KEPT if each.loses and each.action is not Verb.DELETE else ""
    return Plan([*entries.values(), *made], revision=tree.root.record.revision)


def _entry(node: ResourceNode, drift: Drift) -> Entry:
    entry = Entry(node.path, drift.type, Verb(drift.remedy), drift.reason, recorded=node.record)
    entry.differences = [Difference(d.aspect, d.found, d.wanted) for d in drift.differences]
    if drift.remedy is Remedy.REPLACE:
        entry.retained = fate(node.record, replaced=True) == DeletionPolicy.RETAIN
        loses = "" if entry.retained else loss_of(node, node.record)
        entry.loses = "" if drift.vanished and loses == ROOT_DISK else loses
    return entry


async def _plan_update(engine: Engine, tree: Tree, broken: set[str]) -> list[Entry]:
    """Empty after a failed update, since nothing then follows an adjustment."""
    root, context = tree.root.record, engine.context
    if root.definition_id is None or root.definition_id != root.settled_definition_id:
        return []
    definition = await context.database.read(get_definition, root.definition_id)
    tree.zones, tree.hints = definition["zones"], definition.get("hints", {})

    def plan() -> list[Entry]:
        copy = tree.root.copy(None)
        options = OperationOptions(replace=dict.fromkeys(broken, ""), follow=Follow.EVERYTHING)
        focus = Focus((node for node in copy.descendants() if node.key in broken), options)
        checked = context.catalog.compile(bundle_of(definition), copy.identity)
        return plan_entries(copy, checked, OperationMode(adjusting=True), focus)

    return await off_the_loop(plan)


async def queue_repairs(
    engine: Engine, tree: Tree, drifts: Sequence[Drift], approval: Approval
) -> list[tuple[Drift, str | None]]:
    """Queue the approved repairs that need no other first. Returns each with its operation."""

    def is_approved(drift: Drift) -> bool:
        replaces = drift.remedy is Remedy.REPLACE and not approval.lacking(drift.key, [Harm.REMOVE])
        return replaces or drift.remedy is Remedy.UPDATE

    async def queue(drift: Drift) -> str | None:
        adjustments = engine.adjustments
        await note(engine, drift.key, f"repairing it: {drift.reason}")
        with suppress(NotFound):
            if drift.remedy is Remedy.REPLACE:
                return await adjustments.replace(drift.key, drift.reason, repair=approval)
            if drift.stopped:
                start = Recovery.START
                return await adjustments.recover(drift.key, drift.reason, start, repair=approval)
            return await adjustments.ask(drift.key, REPAIR, repair=approval)
        return None

    first = independent(tree, {each.key for each in drifts if is_approved(each)})
    chosen = [each for each in drifts if each.key in first]
    return list(zip(chosen, await asyncio.gather(*map(queue, chosen)), strict=True))
