"""One stack of a tree: its current and retired resources, its identity and its outputs."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from stoker.catalog.checked import Checked
from stoker.engine.state.resource_node import ResourceNode
from stoker.model.ids import new_id
from stoker.model.notes import load_notes
from stoker.model.values import UNKNOWN, Json, JsonObject, Marked
from stoker.store.records import ResourceRecord, StackRecord
from stoker.template.blueprint import EvaluationError, StackIdentity
from stoker.template.compile.graph import with_implied

if TYPE_CHECKING:
    from stoker.engine.state.tree import Tree

DEFAULT_REGION = "RegionOne"
ANY_MEMBER = "/"  # In the hints of a group, it stands for each member. No name holds a slash.


def with_hints(checked: Checked, hints: JsonObject) -> Checked:
    """Adds the order that `simulation.hints` found for the stack."""
    for after in filter(None, map(hints.get, ("named", "after"))):
        known = checked.requires.keys()
        implied = {name: known & set(after[name]) for name in known if name in after}
        checked = replace(checked, requires=with_implied(checked.requires, implied))
    return checked


class StackNode:
    __slots__ = (
        "checked",
        "parent",
        "partial",
        "record",
        "resources",
        "retired",
        "tree",
        "unmade",
    )

    def __init__(self, record: StackRecord, tree: "Tree", parent: ResourceNode | None) -> None:
        self.record = record
        self.tree = tree
        self.parent = parent
        self.resources: dict[str, ResourceNode] = {}
        self.retired: dict[str, list[ResourceNode]] = {}  # By name, oldest first.
        self.checked: Checked | None = None  # Only while it is being walked.
        self.partial = False  # Some of its resources have not been read from the store.
        self.unmade = False  # It exists only in a plan.

    @property
    def id(self) -> Json:
        return UNKNOWN if self.unmade else self.record.id

    @property
    def name(self) -> Json:
        return UNKNOWN if self.unmade and self.parent else self.record.name

    @property
    def arn(self) -> Json:
        record = self.record
        arn = f"arn:openstack:heat::{record.project}:stacks/{record.name}/{record.id}"
        return UNKNOWN if self.unmade else arn

    @property
    def identity(self) -> StackIdentity:
        record = self.record
        region = record.region or DEFAULT_REGION
        return StackIdentity(self.name, self.id, record.project, region, self.tree.zones)

    @property
    def path(self) -> tuple[str, ...]:
        return self.parent.path if self.parent else ()

    @property
    def hints(self) -> JsonObject:
        """This stack's part of what `simulation.hints` found for the whole definition."""
        if self.parent is None:
            return self.tree.hints
        inside = self.parent.stack.hints.get("inside", {})
        found: JsonObject = inside.get(self.parent.name, inside.get(ANY_MEMBER, {}))
        return found

    @property
    def output_names(self) -> Sequence[str]:
        return list(self.record.outputs)

    def output(self, name: str) -> Marked:
        output = self.record.outputs.get(name)
        if output is None:
            raise EvaluationError(f'the nested stack has no output "{name}"')
        if "error" in output:
            raise EvaluationError(
                f"Error in {self.record.parent_resource} output {name}: {output['error']}"
            )
        return Marked(
            output["value"], output.get("secret", False), load_notes(output.get("notes", ()))
        )

    def leftovers(self) -> list[ResourceNode]:
        return [node for nodes in self.retired.values() for node in nodes]

    def has_leftovers(self) -> bool:
        """Whether a retired resource remains, at any depth."""
        nested = (node.child for node in self.resources.values() if node.child)
        return bool(self.retired) or any(child.has_leftovers() for child in nested)

    def everything(self) -> list[ResourceNode]:
        return [*self.resources.values(), *self.leftovers()]

    def descendants(self) -> Iterator[ResourceNode]:
        """Every resource at any depth, current or not, each before those inside it."""
        for node in self.everything():
            yield node
            if node.child:
                yield from node.child.descendants()

    def add(self, name: str, type: str, kind: str) -> ResourceNode:
        """A new current resource, of which nothing is made yet."""
        record = ResourceRecord(
            id=new_id(),
            root_id=self.record.root_id,
            stack_id=self.record.id,
            name=name,
            type=type,
            kind=kind,
        )
        node = self.resources[name] = ResourceNode(record, self)
        self.tree.seen.add(record.id)
        return node

    def attach(self, node: ResourceNode) -> None:
        node.stack = self
        if node.record.current:
            self.resources[node.name] = node
        else:
            self.retired.setdefault(node.name, []).append(node)
            self.tree.has_retired = True

    def detach(self, node: ResourceNode) -> None:
        if node.record.current:
            del self.resources[node.name]
        else:
            self.retired[node.name].remove(node)
            if not self.retired[node.name]:
                del self.retired[node.name]

    def resource_at(self, way: str) -> ResourceNode | None:
        """The current resource at a relative path, such as "../storage/disk"."""
        turn, _, rest = way.partition("/")
        if turn == "..":
            return self.parent.stack.resource_at(rest) if self.parent else None
        if not ((node := self.resources.get(turn)) and rest):
            return node
        return node.child.resource_at(rest) if node.child else None

    def copy(self, parent: ResourceNode | None) -> "StackNode":
        """A copy of this stack and all below it, which a plan may change."""
        twin = StackNode(replace(self.record), self.tree, parent)
        twin.unmade, twin.partial = self.unmade, self.partial
        twin.take_copies(self)
        return twin

    def take_copies(self, other: "StackNode") -> None:
        """Add a copy of each resource of the other stack, with all below it."""
        for node in other.everything():
            copied = ResourceNode(node.record.copy(), self)
            copied.unknown, copied.conditional = node.unknown, node.conditional
            copied.child = node.child.copy(copied) if node.child else None
            self.attach(copied)
