"""A root stack and all below it, in memory, with an index by id and reference."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress

from stoker.catalog.catalog import Catalog
from stoker.engine.state.resource_node import ResourceNode
from stoker.engine.state.stack_node import StackNode
from stoker.engine.state.upgrades import upgrade
from stoker.model.errors import NotFound
from stoker.model.values import JsonObject, Marked
from stoker.store.records import ResourceRecord, StackRecord


class Tree:
    def __init__(
        self,
        catalog: Catalog,
        stacks: Iterable[StackRecord],
        resources: Iterable[ResourceRecord] = (),
        exported: Mapping[str, Marked] | None = None,
    ) -> None:
        self.catalog = catalog
        self.exported = exported or {}  # What the project's stacks export.
        self.zones: Sequence[str] = ()  # For Fn::GetAZs, as stored with the definition.
        self.hints: JsonObject = {}  # Likewise.
        self.imported: set[str] = set()
        self.may_vary = False  # Walking it again with the same definition may change something.
        self.has_retired = False  # Whether any resource is retired, or has been since it was read.
        self._known_as: dict[str, dict[str, ResourceNode]] = {}
        self._unindexed: list[ResourceNode] | None = None  # None until the first `find`.
        self.partial = False  # Only a part was read. See `partial_loading`.
        self.unread = 0  # How many resources have not been.
        self.seen: set[str] = set()  # The ids of all its resources, deleted ones too.
        self.on_load: Callable[[Sequence[ResourceNode]], object] | None = None
        self._stacks: dict[str, StackNode] = {}
        self.take_in(stacks, resources)
        self.root = next(each for each in self._stacks.values() if each.record.parent_id is None)

    def take_in(
        self,
        stacks: Iterable[StackRecord],
        resources: Iterable[ResourceRecord],
        whole: Collection[str] | None = None,
    ) -> list[ResourceNode]:
        """Add the rows that it lacks. `whole` names the stacks that come with every resource."""
        for stack in stacks:
            if stack.id not in self._stacks:
                self._stacks[stack.id] = StackNode(stack, self, None)
                self._stacks[stack.id].partial = whole is not None
        added = []
        for record in sorted(resources, key=lambda each: each.created_at):
            if record.id in self.seen or record.stack_id not in self._stacks:
                continue
            with suppress(NotFound):  # Its plug-in is not installed, which its next action reports.
                upgrade(record, self.catalog.find(record.kind))
            node = ResourceNode(record, self._stacks[record.stack_id])
            node.stack.attach(node)
            self.seen.add(record.id)
            added.append(node)
            if child := self._stacks.get(record.child_id or ""):
                node.child, child.parent = child, node
        for id in whole or ():
            self._stacks[id].partial = False
        if self._unindexed is not None:
            self._unindexed += added
        return added

    def dismantle(self) -> None:
        """Break its cycles, so that it is freed now and not by some later collection."""
        for stack in list(self.stacks()):
            stack.resources, stack.retired, stack.parent, stack.checked = {}, {}, None, None
        self._known_as, self._unindexed = {}, None

    def may_hold(self, path: Sequence[str]) -> bool:
        """Whether a current resource has this path, or one that has not been read may have it."""
        stack: StackNode | None = self.root
        for name in path:
            if stack is None or name not in stack.resources:
                return stack is not None and stack.partial
            stack = stack.resources[name].child
        return True

    def stacks(self, *, current: bool = False) -> Iterator[StackNode]:
        """With `current`, without those that are on their way out."""
        pending = [self.root]
        while pending:
            yield (stack := pending.pop())
            nodes = stack.resources.values() if current else stack.everything()
            pending += (node.child for node in nodes if node.child)

    def find(self, reference: str) -> ResourceNode | None:
        """Find by id or reference. It prefers a current resource, then one that is no stack."""
        found = self.find_all(reference)
        return max(found, key=lambda node: (not node.leaving, len(node.path)), default=None)

    def find_all(self, reference: str) -> list[ResourceNode]:
        for node in self.root.descendants() if self._unindexed is None else self._unindexed:
            for name in node.known_as():
                self._known_as.setdefault(name, {})[node.key] = node
        self._unindexed = []
        nodes = self._known_as.get(reference, {}).values()
        return [node for node in nodes if node.attached and reference in node.known_as()]

    def is_leaving(self, reference: str) -> bool:
        found = self.find(reference) if self.has_retired else None
        return found is not None and found.leaving

    def renamed(self, node: ResourceNode) -> None:
        """Index the resource again, since its id or its reference may have changed."""
        if self._unindexed is not None:
            self._unindexed.append(node)

    def stack(self, stack_id: str) -> StackNode | None:
        return next((each for each in self.stacks() if each.record.id == stack_id), None)

    def resource(self, key: str) -> ResourceNode | None:
        return next((each for each in self.root.descendants() if each.key == key), None)
