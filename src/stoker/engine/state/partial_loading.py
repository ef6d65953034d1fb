"""Reads only the part of a tree that scaling, healing or a signal needs, and more on demand.

The part holds the targets, every resource that is not at rest, and the stacks around those. Of a
group it holds only the members on the way, and for a refresh only as much of the root stack as that
can reach. So a resource that has not been read is current and complete, and code that looks for
the others need not know that the tree is partial.
"""

from collections import defaultdict
from collections.abc import Awaitable, Callable, Collection, Iterable
from dataclasses import dataclass, field
from typing import TypeVar

from sqlalchemy import Connection

from stoker.catalog.catalog import Catalog
from stoker.engine.runtime.context import EngineContext
from stoker.engine.state.journal import retry_outages
from stoker.engine.state.refresh_reach import Reaches
from stoker.engine.state.resource_node import NotLoaded, ResourceNode
from stoker.engine.state.stack_node import StackNode
from stoker.engine.state.tree import Tree
from stoker.model.errors import NotFound
from stoker.model.states import Status
from stoker.plugin.private.nesting import NestingType
from stoker.store.queries import exports, subtrees
from stoker.store.queries.stacks import get_stack
from stoker.store.records import ResourceRecord, StackRecord

T = TypeVar("T")


@dataclass
class _Rows:
    stacks: dict[str, StackRecord] = field(default_factory=dict)
    resources: dict[str, ResourceRecord] = field(default_factory=dict)
    whole: set[str] = field(default_factory=set)  # The stacks whose resources are all here.

    def add(self, records: Iterable[ResourceRecord]) -> None:
        self.resources.update((each.id, each) for each in records)

    def add_stacks(self, connection: Connection, ids: Iterable[str | None]) -> None:
        lacking = {each for each in ids if each and each not in self.stacks}
        self.stacks.update((each.id, each) for each in subtrees.live_stacks(connection, lacking))

    def add_children(self, connection: Connection) -> None:
        """A nested stack's own record has its outputs, which its neighbours read."""
        self.add_stacks(connection, [each.child_id for each in self.resources.values()])


async def load_part(
    context: EngineContext, root_id: str, keys: Collection[str], reaches: Reaches | None = None
) -> Tree:
    """Only a refresh gives `reaches`. It adds no resource, so the unread ones are not counted."""
    in_root = (lambda names: reaches.of(names).read) if reaches else None

    def read(connection: Connection) -> Tree:
        root = get_stack(connection, root_id)
        exported = exports.exported_values(connection, root.project)
        # The exports are published together, so each stack that has one must be there.
        exporting = exports.own_exports(connection, root_id).values() if exported else ()
        targets = subtrees.resources_by_id(connection, keys)
        targets += subtrees.unsettled_resources(connection, root_id)
        rows = _around(connection, context.catalog, root, targets, exporting, in_root)
        tree = Tree(context.catalog, [root], (), exported)
        tree.root.partial = True
        tree.take_in(rows.stacks.values(), rows.resources.values(), rows.whole)
        tree.partial = True
        if not reaches:
            tree.unread = subtrees.count_under(connection, root_id) - len(rows.resources)
        return tree

    return await context.database.read(read)


def _around(
    connection: Connection,
    catalog: Catalog,
    root: StackRecord,
    targets: Collection[ResourceRecord],
    stack_ids: Iterable[str] = (),
    in_root: Callable[[frozenset[str]], frozenset[str]] | None = None,
) -> _Rows:
    """Given the root stack's names on the way, `in_root` adds those to read. By default, all."""
    rows = _Rows({root.id: root})
    rows.add(targets)
    names: dict[str, set[str]] = defaultdict(set)  # By stack, those on the way to a target.
    for each in targets:
        names[each.stack_id].add(each.name)
    level = {*names, *stack_ids}
    passed = {root.id}
    while level := level - passed:
        passed |= level
        rows.add_stacks(connection, level)
        found = [rows.stacks[each] for each in level if each in rows.stacks]
        for stack in found:
            names[stack.parent_id or ""].add(stack.parent_resource or "")
        level = {stack.parent_id or root.id for stack in found}
    by_name: set[str | None] = set()
    if in_root:
        by_name.add(root.id)
        names[root.id] |= in_root(frozenset(names[root.id]))
    for stack_id in sorted(passed & rows.stacks.keys(), key=lambda each: _depth(rows, each)):
        if stack_id in by_name:
            records = subtrees.resources_named(connection, stack_id, names[stack_id])
        else:
            records = subtrees.resources_in(connection, [stack_id])
            rows.whole.add(stack_id)
        rows.add(records)
        by_name.update(
            each.child_id for each in records if each.child_id and _is_group(catalog, each)
        )
    rows.add_children(connection)
    return rows


def _depth(rows: _Rows, stack_id: str) -> int:
    parent = rows.stacks[stack_id].parent_id
    return 1 + _depth(rows, parent) if parent in rows.stacks else 0


def _is_group(catalog: Catalog, record: ResourceRecord) -> bool:
    try:
        handler = catalog.find(record.kind)
    except NotFound:
        return False
    return isinstance(handler, NestingType) and handler.is_group


async def load_stack(context: EngineContext, stack: StackNode, *, deep: bool = True) -> None:
    """Read the rest of the stack's resources, and with `deep` all that lies below them."""
    while stack.tree.partial:
        below = (node.child for node in stack.descendants() if node.child) if deep else ()
        if not (lacking := [each.record.id for each in (stack, *below) if each.partial]):
            return

        def read(connection: Connection, ids: list[str] = lacking) -> _Rows:
            rows = _Rows(whole=set(ids))
            rows.add(subtrees.resources_in(connection, ids))
            rows.add_children(connection)
            return rows

        await _load(context, stack.tree, read)


async def load_unfinished(context: EngineContext, tree: Tree) -> None:
    """Read all that lies in a group where an update stopped, or in a stack that it retired.

    Such a group's notes may be out of date, and what is retired may hold what a target needs.
    """
    for node in list(tree.root.descendants()):
        stopped = node.status is not Status.COMPLETE and _is_group(context.catalog, node.record)
        if node.child and (stopped or not node.record.current):
            await load_stack(context, node.child)


async def load_members(context: EngineContext, stack: StackNode, names: Collection[str]) -> None:
    """Read these resources of the stack, with all that lies below them."""

    def read(connection: Connection) -> _Rows:
        rows = _Rows()
        rows.add(subtrees.resources_named(connection, stack.record.id, names))
        rows.add_children(connection)
        return rows

    for node in await _load(context, stack.tree, read) if names else ():
        if node.child:
            await load_stack(context, node.child)


async def find_resource(context: EngineContext, tree: Tree, reference: str) -> ResourceNode | None:
    """As `Tree.find`. A reference that is no physical id can lie anywhere."""

    root = tree.root.record

    def known_as() -> Awaitable[list[ResourceRecord]]:
        return context.database.read_row(subtrees.resources_known_as, root.id, reference)

    if tree.partial:
        if unread := [each for each in await retry_outages(known_as) if each.id not in tree.seen]:
            await _load(context, tree, lambda c: _around(c, context.catalog, root, unread))
        if tree.find(reference) is None:
            await load_stack(context, tree.root)
    return tree.find(reference)


async def with_loading(context: EngineContext, evaluate: Callable[[], Awaitable[T]]) -> T:
    """Evaluation has no effects, so it is simply tried again once what it needs has been read."""
    while True:
        try:
            return await evaluate()
        except NotLoaded as lacking:
            await load_stack(context, lacking.stack, deep=False)


async def _load(
    context: EngineContext, tree: Tree, read: Callable[[Connection], _Rows]
) -> list[ResourceNode]:
    rows = await retry_outages(lambda: context.database.read(read))
    added = tree.take_in(rows.stacks.values(), rows.resources.values(), rows.whole)
    tree.unread -= len(added)
    if tree.on_load:
        tree.on_load(added)
    return added
