"""One run of one operation: the tree that it works on, and how it records what happens."""

import asyncio
from collections.abc import Callable, Collection, Coroutine, Mapping
from functools import cached_property
from typing import Any

from stoker.clouds.cloud import Cloud
from stoker.engine.apply.halt import Halt
from stoker.engine.apply.traversal import K, walk_graph
from stoker.engine.planning.approval import Approval, Harm
from stoker.engine.planning.decide import OperationMode
from stoker.engine.planning.graph import ChangeGraph
from stoker.engine.planning.questions import Answers
from stoker.engine.planning.simulation.planner import end_state
from stoker.engine.runtime.context import EngineContext
from stoker.engine.runtime.recent_lookups import RecentLookups
from stoker.engine.state.events import resource_event, stack_event
from stoker.engine.state.journal import Journal
from stoker.engine.state.resource_node import ResourceNode
from stoker.engine.state.stack_node import StackNode
from stoker.engine.state.tree import Tree
from stoker.model import clock
from stoker.model.states import Action, Status
from stoker.model.values import JsonObject
from stoker.store.records import OperationKind, OperationRecord

STATE_CHANGED = "state changed"


class Walk:
    def __init__(
        self,
        context: EngineContext,
        operation: OperationRecord,
        tree: Tree,
        journal: Journal,
        cloud: Cloud | Exception,  # Why there is none fails only the steps that need one.
        beside: Collection[str] = (),  # The adjustments that it takes turns with.
    ) -> None:
        self.context, self.operation, self.tree = context, operation, tree
        self.journal, self.cloud = journal, cloud
        self.halt, self.beside, self.lookups = Halt(), beside, RecentLookups()
        self.preempted = self.starting_over = False
        self.remaking: dict[str, tuple[JsonObject, str]] = {}  # See `apply/remaking.py`.
        self.action = operation.kind.action or Action.UPDATE
        rolling_back = operation.kind is OperationKind.ROLLBACK
        origin = operation.definition_id if rolling_back else tree.root.record.settled_definition_id
        self.mode = OperationMode(
            operation.id,
            rolling_back=rolling_back,
            adjusting=operation.kind is OperationKind.ADJUST,
            resizing=operation.options.resizing,
            origin=origin or "",
            answers=Answers(operation.options.synonyms),
            undoing_since=operation.options.failed_since,
        )
        self.failures: list[
            Exception
        ] = []  # An adjustment goes on past them, and fails at its end.
        self.deleted = 0  # How many resources it has removed.
        self.name_ended: set[asyncio.Event] = set()  # One for each name that waits for another.
        approved = operation.options.approved
        self.approval = Approval.from_stored(approved) if approved else None
        self.seeds: dict[tuple[str, ...], JsonObject] = {}  # See `ResourceType.seed`.
        self.reached = False  # All that is wanted exists; at most the clean-up remains.
        self.awaited: list[str] = []  # What was still awaited when time ran out.
        # The nested stacks that an earlier run of this operation completed, or that a resize skips.
        self.done_before = {
            node.key
            for node in tree.root.descendants()
            if node.child
            and (self.mode.resizing or node.record.state.operation == operation.id)
            and node.status is node.child.record.status is Status.COMPLETE
        }
        self.resource_count = tree.unread + sum(
            node.record.current for node in tree.root.descendants()
        )

    @cached_property
    def changes(self) -> ChangeGraph:
        graph = ChangeGraph(self.tree.root, self.mode, end_state)
        graph.finished, self.tree.on_load = self.done_before, graph.holders.take_in
        for node in () if self.mode.adjusting else graph.holders.completed:
            self.journal.put(node.record)
        return graph

    @property
    def settled(self) -> bool:
        """Whether the stack has reached the definition that it wants."""
        root = self.tree.root.record
        return root.definition_id == root.settled_definition_id

    @property
    def made_before(self) -> float | None:
        """In a rollback, when the operation that failed was requested."""
        return self.operation.options.failed_since

    def require_approval(self, node: ResourceNode, *harms: Harm) -> None:
        """Raises Refusal if the operation came with a plan that did not show these harms."""
        if self.approval:
            self.approval.require(node, harms, self.operation.created_at)

    def is_held(self, node: ResourceNode) -> bool:
        """Whether another adjustment has it in progress."""
        return node.record.state.operation in self.beside and node.status is Status.IN_PROGRESS

    async def graph(
        self,
        requires: Mapping[K, Collection[K]],
        visit: Callable[[K], Coroutine[Any, Any, None]],
        halt: Halt,
        *tolerated: type[Exception],
    ) -> list[Exception]:
        return await walk_graph(requires, visit, halt, self.journal, tolerated)

    def mark(
        self, node: ResourceNode, action: Action, status: Status, reason: str = STATE_CHANGED
    ) -> None:
        record = node.record
        record.action, record.status, record.reason = action, status, reason
        record.updated_at = clock.now()
        record.waiting_for = record.waiting_until = None
        self.tree.renamed(node)
        self.journal.put(record)
        self.journal.add_event(resource_event(record, "/".join(node.path)))

    def note(self, node: ResourceNode, message: str) -> None:
        self.journal.add_event(resource_event(node.record, "/".join(node.path), message))

    def mark_stack(
        self, stack: StackNode, action: Action, status: Status, reason: str | None = None
    ) -> None:
        """Set a nested stack's status. The root's is set when its operation starts and ends."""
        record = stack.record
        if (record.action, record.status) == (action, status):
            return
        if status is Status.IN_PROGRESS and action not in (Action.CREATE, Action.ADOPT):
            record.updated_at = clock.now()
        if (action, status) == (Action.DELETE, Status.COMPLETE):
            record.deleted_at, record.outputs = clock.now(), {}
        record.action, record.status = action, status
        record.reason = reason or usual_reason(action, status)
        self.journal.put_stack(record)
        self.journal.add_event(stack_event(record, "/".join(stack.path)))


def usual_reason(action: Action, status: Status) -> str:
    return (
        f"Stack {action} {'started' if status is Status.IN_PROGRESS else 'completed successfully'}"
    )
