"""Finds what one nested stack must know of another before either is made.

A port waits for its network's subnets and for what it calls by a fixed name, and a server goes
where its volumes will be, whichever templates declare them. To see that, a create is acted out
with a made-up id for each resource. The result is stored with the definition, as a tree of maps
with these keys:

    named       by name, the resources of the same stack that make what it calls by a fixed name
    after       by name, the others that it must also wait for, unless that would close a cycle
    placement   by name, what the types of later resources say about where it must go
    inside      by name, the hints of its nested stack
"""

import posixpath
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace

from stoker.catalog.checked import Validation
from stoker.engine.planning.decide import OperationMode
from stoker.engine.planning.graph import ChangeGraph
from stoker.engine.planning.names import names_given, paths_naming
from stoker.engine.planning.simulation.planner import PlannerWithIds, PlanOutlook
from stoker.engine.state.resource_node import ResourceNode
from stoker.engine.state.stack_node import ANY_MEMBER, StackNode
from stoker.engine.state.tree import Tree
from stoker.model.claims import RECORDED
from stoker.model.values import Json, JsonObject, has_unknown
from stoker.plugin import Sibling
from stoker.plugin.private.groups import Forecast, Sampled
from stoker.plugin.private.nesting import Child

_MOST_ALIKE = 100  # Members that are alike may still each be given a volume of their own.


def needs_hints(validation: Validation) -> bool:
    orders = validation.nested and _any_type_has(validation, "implied_dependencies")
    return bool(orders or _any_type_has(validation, "placement_hints") or _uses_names(validation))


def _uses_names(validation: Validation) -> bool:
    names = names_given(validation)
    naming = (paths_naming(names, each.type, each.properties) for each in validation.resources)
    return bool(names) and any(naming)


def _any_type_has(validation: Validation, method: str) -> bool:
    return any(kind.implements(method) for kind in {each.type for each in validation.resources})


def find_hints(tree: Tree, validation: Validation) -> JsonObject:
    """Of the tree, only the root stack's own record is read."""
    if not needs_hints(validation):
        return {}
    places = _any_type_has(validation, "placement_hints")
    empty = Tree(tree.catalog, [replace(tree.root.record)], (), tree.exported)
    empty.zones = tree.zones
    survey = _Survey(ChangeGraph(empty.root, OperationMode(), None), _MOST_ALIKE if places else 1)
    survey.converge(empty.root, validation.root)
    resources = [node for node in empty.root.descendants() if not node.absent]
    survey.order_by_names(resources)
    if (names := _uses_names(validation)) or validation.nested:
        survey.order(resources, within_stacks=names)
    survey.place(resources)
    return survey.hints_of(empty.root)


@dataclass(frozen=True, slots=True)
class _Relative:
    """A resource at any depth, as a sibling of all the others."""

    name: str
    type: str
    properties: JsonObject

    def references(self, property: str) -> frozenset[str]:
        return frozenset()  # Each has become an id in the value.

    def value(self, property: str) -> Json:
        return self.properties.get(property)


class _Survey(PlannerWithIds):
    def __init__(self, graph: ChangeGraph, most_alike: int) -> None:
        super().__init__(graph)
        self._most_alike = most_alike
        self._after: dict[str, set[str]] = defaultdict(set)  # Each is by resource id.
        self._named: dict[str, set[str]] = defaultdict(set)
        self._placement: dict[str, list[JsonObject]] = defaultdict(list)
        self._alike: set[str] = set()

    def forecast(self, plan_context: PlanOutlook) -> Child | Forecast | None:
        handler, inputs = plan_context.wanted.handler, plan_context.wanted.inputs(plan_context.node)
        if not isinstance(handler, Sampled):
            return super().forecast(plan_context)
        sample = handler.sample(inputs, 1)
        size = sample.size or 1
        if sample.alike:
            self._alike.add(plan_context.node.key)
        return handler.sample(inputs, 1 if sample.alike and size > self._most_alike else size).child

    def order(self, resources: Sequence[ResourceNode], *, within_stacks: bool) -> None:
        """A stack's own graph lacks only what shows once its fixed names are resolved."""
        with_ids = self.graph.holders.names.with_ids
        by_name = {"/".join(node.path): node for node in resources}
        relatives = {
            name: _Relative(name, e.type, with_ids(e, e.handler, e.record.state.properties))
            for name, e in by_name.items()
        }
        by_type: dict[str, list[Sibling]] = defaultdict(list)
        for each in relatives.values():
            by_type[each.type].append(each)
        for name, node in by_name.items():
            found = node.handler.implied_dependencies(relatives[name], by_type)
            awaited = [by_name[each] for each in found if each in by_name]
            for other in awaited:
                if within_stacks or other.stack is not node.stack:
                    self._wait(node, other, awaited)

    def order_by_names(self, resources: Sequence[ResourceNode]) -> None:
        """A claim that has a version, such as a key pair's, is to a name too."""
        holders = self.graph.holders
        claims = (claim for node in resources for claim in node.record.state.claims or ())
        kinds = {each.kind for each in claims if each.version}
        for node in resources:
            uses = holders.uses_of(node.handler, holders.recorded(node)) if kinds else ()
            held = (
                e for use in uses if use.claim.kind in kinds for e in holders.holding(use.claim)
            )
            for other in (*holders.names.named_by(node), *held):
                if parting := _parting(node, other):
                    self._named[parting[0].key].add(parting[1].name)

    def _wait(self, node: ResourceNode, other: ResourceNode, awaited: list[ResourceNode]) -> None:
        if (parting := _parting(node, other)) is None:
            return
        mine, theirs = parting
        # Stacks that each bring their own router must not be made one after another.
        own = (each for each in awaited if each.type == other.type and mine in _holders(each))
        if not (theirs.child and next(own, None)):
            self._after[mine.key].add(theirs.name)

    def place(self, resources: Sequence[ResourceNode]) -> None:
        holders = self.graph.holders
        for node in resources:
            if node.handler.implements("placement_hints"):
                for reference, hint in node.handler.placement_hints(holders.recorded(node)):
                    target = holders.find(reference) if isinstance(reference, str) else None
                    if target and not has_unknown(hint):
                        stored = {key: self._stored(e, target) for key, e in hint.items()}
                        self._placement[target.key].append(stored)

    def _stored(self, value: Json, target: ResourceNode) -> Json:
        """A made-up id becomes a path from the target's stack, which suits any group member."""
        if not (isinstance(value, dict) and RECORDED in value):
            return value
        reference, *attribute = value[RECORDED]
        source = self.graph.holders.find(reference)
        assert source, "the type has found it"
        way = posixpath.relpath("/".join(("", *source.path)), "/" + "/".join(target.stack.path))
        return {RECORDED: [way, *attribute]}

    def hints_of(self, stack: StackNode) -> JsonObject:
        resources = stack.resources.items()
        inside = {name: self.hints_of(node.child) for name, node in resources if node.child}
        if not any(inside.values()):
            inside = {}
        elif stack.parent and stack.parent.key in self._alike:
            inside[ANY_MEMBER] = next(iter(inside.values()))
        hints = {
            "named": {n: sorted(self._named[e.key]) for n, e in resources if e.key in self._named},
            "after": {n: sorted(self._after[e.key]) for n, e in resources if e.key in self._after},
            "placement": {
                n: self._placement[e.key] for n, e in resources if e.key in self._placement
            },
            "inside": inside,
        }
        return {key: each for key, each in hints.items() if each}


def _parting(one: ResourceNode, other: ResourceNode) -> tuple[ResourceNode, ResourceNode] | None:
    """The two resources that hold these where their paths part, unless they are group members."""
    pairs = zip(_holders(one), _holders(other), strict=False)
    found = next(((a, b) for a, b in pairs if a is not b), None)
    holder = found and found[0].stack.parent
    return None if holder and _is_group(holder) else found


def _holders(node: ResourceNode) -> list[ResourceNode]:
    """From the root stack down to the resource itself."""
    return [*_holders(node.stack.parent), node] if node.stack.parent else [node]


def _is_group(node: ResourceNode) -> bool:
    return isinstance(node.handler, Sampled)
