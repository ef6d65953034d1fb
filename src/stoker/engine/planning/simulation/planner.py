"""Makes a plan by simulating the graph of changes on a copy of the tree. It does no I/O."""

import posixpath
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import closing
from dataclasses import dataclass, replace
from graphlib import TopologicalSorter

from stoker.catalog.checked import Checked
from stoker.engine.planning import nodes
from stoker.engine.planning.arrange import add_lacking, declared_move
from stoker.engine.planning.children import compile_child, ensure_child, region_of
from stoker.engine.planning.decide import OperationMode, Refusal, Verb
from stoker.engine.planning.desired_state import DesiredState
from stoker.engine.planning.focus import Focus
from stoker.engine.planning.graph import MOST_PASSES, ChangeGraph, StackChanges
from stoker.engine.planning.handover import record_release
from stoker.engine.planning.holders import Holders, declares_ties
from stoker.engine.planning.plan import Entry
from stoker.engine.planning.scope import evaluate_outputs
from stoker.engine.planning.simulation.alike_members import AlikeMembers
from stoker.engine.planning.simulation.effects import (
    forget_refreshed,
    simulate_create,
    simulate_update,
)
from stoker.engine.planning.simulation.entries import Entries, Path, add_releases
from stoker.engine.state.resource_node import ResourceNode
from stoker.engine.state.stack_node import StackNode
from stoker.model.errors import InvalidTemplate
from stoker.model.values import has_unknown
from stoker.plugin import ResourceView, StepFailed
from stoker.plugin.private.groups import Forecast, Forecasting
from stoker.plugin.private.nesting import Child, MembersChild, NestingType
from stoker.template.blueprint import EvaluationError
from stoker.template.compile.inspection import property_references


def plan_entries(
    root: StackNode, checked: Checked, mode: OperationMode, focus: Focus | None = None
) -> list[Entry]:
    """Simulate the update and list its changes. `root` is changed, so it must be a copy."""
    if focus:
        focus.condemn()
    graph = ChangeGraph(root, mode, end_state)
    untouched = root.copy(None) if any(e.record.state.claims for e in root.descendants()) else None
    entries = Planner(graph).run(checked, focus)
    if untouched and _may_hide_releases(entries):
        # The cloud must not be asked about ids that are made up.
        silent = replace(mode, answers=mode.answers.copy())
        again = _SecondLook(ChangeGraph(untouched, silent, end_state))
        add_releases(entries, again.run(checked, focus))
    return entries


def _may_hide_releases(entries: Collection[Entry]) -> bool:
    """Whether a claim leads through an id that is not yet known, or the order decides who waits."""
    acting = [each for each in entries if each.action is not Verb.NONE and not each.nests]
    tied = [each for each in acting if each.wanted and declares_ties(each.wanted.handler)]
    unknown = (each.wanted and has_unknown(each.wanted.properties) for each in tied)
    if any(each.recorded for each in acting) and any(unknown):
        return True
    return len(tied) > 1 and any(map(_lets_go_by_itself, tied))


def _lets_go_by_itself(entry: Entry) -> bool:
    """Then it has to make way only if the other resource's turn comes first."""
    if not (entry.recorded and entry.action is Verb.UPDATE):
        return False
    state = entry.recorded.state
    ties = (*(state.claims or ()), *(each.claim for each in state.uses))
    return not {e.property for e in ties}.isdisjoint(e.name for e in entry.differences)


def end_state(graph: ChangeGraph) -> Holders:
    """The resources as the update under way will leave them."""
    assert graph.root.checked
    end = ChangeGraph(graph.root.copy(None), graph.mode, None)
    Planner(end).converge(end.root, graph.root.checked)
    return end.holders


def outdated(
    graph: ChangeGraph, node: ResourceNode, wanted: DesiredState, child: Child
) -> dict[str, bool]:
    """The existing resources of its stack that `child` would change, and whether for certain."""
    if (stack := node.child) is None:
        return {}
    checked, depth = compile_child(node, wanted, child, stack), len(stack.path)
    existing = {name for name, each in stack.resources.items() if not each.absent}
    planner = Planner(ChangeGraph(stack.copy(node), graph.mode, None, graph))
    planner.converge(planner.graph.root, checked)
    found: dict[str, bool] = {}
    for entry in map(Entry.at_worst, planner.entries.finished()):
        name, *inside = entry.path[depth:]
        changes = entry.action is not Verb.NONE if entry.wanted else bool(inside)
        if changes and not entry.in_name_only and name in existing and name in checked.requires:
            found[name] = found.get(name, False) or entry.certain
    return found


@dataclass(slots=True)
class PlanOutlook:
    graph: ChangeGraph
    node: ResourceNode
    wanted: DesiredState
    certain: bool = True  # That any member is outdated.
    all_certain: bool = True  # Which members are.

    def referent(self, property: str) -> ResourceView | None:
        stack, value = self.node.stack, self.wanted.properties.get(property)
        assert stack.checked
        names = property_references(stack.checked.blueprint.resources[self.node.name], property)
        read = [stack.resources[name] for name in names if name in stack.resources]
        if len(read) == 1 and (isinstance(value, dict) or read[0].reference().value == value):
            return read[0]
        return stack.tree.find(value) if isinstance(value, str) else None

    def outdated(self, child: MembersChild) -> Collection[str]:
        found = outdated(self.graph, self.node, self.wanted, child)
        self.certain, self.all_certain = any(found.values()), all(found.values())
        return found


class Planner:
    def __init__(self, graph: ChangeGraph) -> None:
        self.graph = graph
        self.entries = Entries(graph.root, graph.mode)
        self._members = AlikeMembers(self.entries)

    def run(self, checked: Checked, focus: Focus | None) -> list[Entry]:
        self.converge(self.graph.root, checked, focus)
        for _ in range(MOST_PASSES):
            if unsettled := self.graph.unsettled():
                self.converge(self.graph.root, checked, unsettled)
        return self.entries.finished()

    def converge(
        self,
        stack: StackNode,
        checked: Checked,
        focus: Focus | None = None,
        everything: bool = False,
    ) -> None:
        if focus is None:
            self.entries.moves.update(_declared_moves(stack, checked))
        changes = self.graph.open(stack, checked, focus=focus, everything=everything)
        if focus is None:
            list(add_lacking(stack, checked))
        for name in self.in_order(changes.checked.requires):
            if changes.concerns(name):
                self._visit(changes, name)
        if focus is None:
            forget_refreshed(stack, self.entries.kept)
        if stack.parent:
            stack.record.outputs = evaluate_outputs(stack, checked.blueprint)

    def in_order(self, requires: Mapping[str, Collection[str]]) -> Iterable[str]:
        return TopologicalSorter(requires).static_order()

    def _visit(self, changes: StackChanges, name: str) -> None:
        resources, definition = changes.stack.resources, changes.checked.blueprint.resources[name]
        resources[name].conditional = definition.uncertain
        try:
            with closing(changes.nodes(name, changes.desired(name))) as graph_nodes:
                self._act_out(changes, graph_nodes)
        except (EvaluationError, InvalidTemplate, Refusal, StepFailed) as error:
            self.entries.refuse(resources[name], definition.type, str(error))
            resources[name].unknown = True
        resources[name].conditional = definition.uncertain

    def _act_out(self, changes: StackChanges, graph_nodes: Iterator[nodes.Node]) -> None:
        holders = self.graph.holders
        for each in graph_nodes:
            match each:
                case nodes.Decision(resource, wanted, change):
                    entry = self.entries.add(each)
                    resource.tentative = not change.certain
                case nodes.Release(resource):
                    state = resource.record.state
                    state.released, state.given_up = True, [*state.given_up, *each.claims]
                    record_release(each)
                case nodes.Switch(old, new):
                    new.tentative = old.tentative
                case nodes.Take(resource, remakes):
                    self.entries.take_back(entry, each)
                    given_up = {claim.property for claim in resource.record.state.given_up}
                    if remakes:
                        self.create(resource, wanted)
                    else:
                        simulate_update(resource, wanted, given_up, holders)
                case nodes.Create(resource):
                    self.create(resource, wanted)
                    self._look_inside(resource, wanted, entry)
                case nodes.Update(resource):
                    simulate_update(resource, wanted, change.changed, holders)
                    self._look_inside(resource, wanted, entry)
                case nodes.Keep(resource):
                    wanted.record_settings(resource)
                    wanted.record_properties(resource)
                case nodes.Enter(resource, inside, everything) if resource.child:
                    if checked := resource.child.checked or _compiled(resource, inside):
                        self.converge(resource.child, checked, changes.focus, everything)

    def create(self, node: ResourceNode, wanted: DesiredState) -> None:
        simulate_create(node, wanted, self.graph.holders)

    def forecast(self, plan_context: PlanOutlook) -> Child | Forecast | None:
        """The nested stack as the type's action would leave it, if that is known."""
        handler, inputs = plan_context.wanted.handler, plan_context.wanted.inputs(plan_context.node)
        if isinstance(handler, Forecasting):
            return handler.forecast(inputs, plan_context)
        return handler.child(inputs) if isinstance(handler, NestingType) else None

    def _look_inside(self, node: ResourceNode, wanted: DesiredState, entry: Entry) -> None:
        if not wanted.nests:
            return
        plan_context = PlanOutlook(self.graph, node, wanted)
        forecast = self.forecast(plan_context)
        node.unknown, entry.contents_known = forecast is None, forecast is not None
        if forecast is None:
            return
        child = forecast.child if isinstance(forecast, Forecast) else forecast
        new = node.child is None
        nested = ensure_child(node, region_of(child))
        nested.unmade |= new
        checked = compile_child(node, wanted, child, nested)
        if not (new and self._members.copy_to(node, checked)):
            before = len(self.entries)
            self.converge(nested, checked)
            if new:
                self._members.remember(node, checked, before)
        if isinstance(forecast, Forecast) and forecast.spares:
            self.entries.rolls[node.path] = forecast, plan_context.certain
            for name in (
                forecast.changing if forecast.relieved and not plan_context.all_certain else ()
            ):
                if name in nested.resources:  # It may be the one that a spare relieves.
                    self.entries.may_go(nested.resources[name])
            for name in forecast.temporary:
                nested.detach(nested.resources[name])


class PlannerWithIds(Planner):
    """It makes up an id for each new resource, so that claims can be followed through them."""

    def create(self, node: ResourceNode, wanted: DesiredState) -> None:
        super().create(node, wanted)
        if not wanted.nests:
            node.record.physical_id = wanted.external_id or node.key
            node.record.state.reference = None
            self.graph.holders.index(node)


class _SecondLook(PlannerWithIds):
    """An operation starts names together that this takes in turn, so it tries the other order."""

    def in_order(self, requires: Mapping[str, Collection[str]]) -> Iterable[str]:
        sorter = TopologicalSorter(requires)
        sorter.prepare()
        while ready := sorter.get_ready():
            yield from reversed(ready)
            sorter.done(*ready)


def _compiled(node: ResourceNode, wanted: DesiredState) -> Checked | None:
    assert isinstance(wanted.handler, NestingType) and node.child
    child = wanted.handler.child(wanted.inputs(node))
    return compile_child(node, wanted, child, node.child) if child else None


def _declared_moves(stack: StackNode, checked: Checked) -> Iterator[tuple[Path, Path]]:
    """Pairs of a new path and the path that its `moved_from` names."""
    for name, definition in checked.blueprint.resources.items():
        present = stack.resources.get(name)
        if (not present or present.absent) and (way := declared_move(stack, definition)):
            source = posixpath.normpath("/".join([*stack.path, way]))
            yield (*stack.path, name), tuple(source.split("/"))
