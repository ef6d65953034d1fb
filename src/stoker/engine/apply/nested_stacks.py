"""The ChildStack service, through which a nesting type creates and updates its nested stack."""

import asyncio
from collections.abc import Awaitable, Callable, Collection
from typing import TypeAlias

from stoker.catalog.checked import Checked
from stoker.engine.apply.halt import Cause, Halt
from stoker.engine.apply.resource_action import interrupt
from stoker.engine.apply.step import RunningStep
from stoker.engine.apply.teardown import clean_up_early
from stoker.engine.apply.walk import Walk
from stoker.engine.planning.children import compile_child_off_loop, ensure_child, region_of
from stoker.engine.planning.desired_state import DesiredState
from stoker.engine.planning.scope import shown_document, shown_parameters
from stoker.engine.planning.simulation.planner import outdated
from stoker.engine.state.journal import retry_outages
from stoker.engine.state.partial_loading import load_members, load_stack
from stoker.engine.state.resource_node import ResourceNode
from stoker.engine.state.stack_node import StackNode
from stoker.model import clock
from stoker.model.states import Action, Status
from stoker.plugin import StepFailed
from stoker.plugin.private.nesting import (
    Child,
    ChildInputs,
    MembersChild,
    NestingType,
    TemplateChild,
)
from stoker.store.queries.stacks import MEMBERS_OMITTED
from stoker.store.queries.subtrees import count_in

Converge: TypeAlias = Callable[
    [Walk, StackNode, Checked, Halt, Collection[str] | None], Awaitable[None]
]


async def load_inside(walk: Walk, node: ResourceNode, *, whole: bool = False) -> None:
    """Read all that lies in its nested stack, unless its type can work on a part of that."""
    if not (node.child and walk.tree.partial and isinstance(handler := node.handler, NestingType)):
        return
    inputs = DesiredState.as_recorded(node).inputs(node)
    if whole or not handler.works_in_part(inputs):
        await load_stack(walk.context, node.child)
    elif node.child.partial:
        await load_members(walk.context, node.child, handler.read_together(inputs))


class RunningChildStack:
    def __init__(self, step: RunningStep, wanted: DesiredState, converge: Converge) -> None:
        self._step, self._wanted, self._converge = step, wanted, converge
        self._walk, self._node = step.walk, step.node

    @property
    def inputs(self) -> ChildInputs:
        return self._wanted.inputs(self._node)

    @property
    def seconds_left(self) -> float:
        deadline = self._walk.operation.deadline
        return float("inf") if deadline is None else deadline - clock.steady()

    async def converge(
        self, child: Child, *, only: Collection[str] | None = None, clean_up: bool = False
    ) -> StackNode:
        walk, node, halt = self._walk, self._node, self._step.halt
        halt.check()
        stack = ensure_child(node, region_of(child))
        record, new = stack.record, stack.record.action is Action.INIT
        minutes = child.timeout_minutes if isinstance(child, TemplateChild) else None
        record.timeout_mins = minutes or node.stack.record.timeout_mins
        walk.journal.put(node.record)
        if new or record.status is not Status.IN_PROGRESS or node.action is not Action.CREATE:
            walk.mark_stack(stack, self._action(new), Status.IN_PROGRESS)
        read = set(stack.resources) if stack.partial else None
        if read is not None and isinstance(child, MembersChild):
            await self.load({name for e in child.members.values() for name in e.requires} - read)
        checked = await compile_child_off_loop(node, self._wanted, child, stack)
        blueprint = checked.blueprint
        record.description, record.parameters = blueprint.description, shown_parameters(blueprint)
        document = shown_document(blueprint) | ({} if read is None else {MEMBERS_OMITTED: True})
        walk.journal.put_stack(record, document if only is None or new else None)
        described = read.union(checked.requires) if read is not None and only is None else None
        if described is not None and not described.issuperset(stack.resources):
            only = described  # Another step has read more members meanwhile, and those stay.
        try:
            if minutes:
                await self._converge_within(minutes, stack, checked, only)
            else:
                await self._converge(walk, stack, checked, halt, only)
        finally:
            stack.checked = None
            walk.journal.put_stack(record)
        if clean_up:
            await self.clean_up()
        return stack

    async def load(self, names: Collection[str] | None = None) -> None:
        if (stack := self._node.child) and names is None:
            await load_stack(self._walk.context, stack)
        elif stack and stack.partial and names:
            await load_members(self._walk.context, stack, names)

    async def count_unread(self) -> int:
        if (stack := self._node.child) is None:
            return 0
        database, read = self._walk.context.database, len(stack.everything())
        return await retry_outages(lambda: database.read(count_in, stack.record.id)) - read

    async def clean_up(self) -> None:
        if self._node.child:
            await clean_up_early(self._walk, self._node.child, self._step.halt)

    def outdated(self, child: Child) -> frozenset[str]:
        return frozenset(outdated(self._walk.changes, self._node, self._wanted, child))

    def finish(self) -> None:
        """Mark the nested stack complete, once the type's action has succeeded."""
        stack = self._node.child
        if stack and stack.record.status is Status.IN_PROGRESS:
            self._walk.mark_stack(stack, stack.record.action, Status.COMPLETE)

    def _action(self, new: bool) -> Action:
        if new or self._node.action is not Action.UPDATE:
            return Action.ADOPT if self._node.action is Action.ADOPT else Action.CREATE
        return Action.UPDATE

    async def _converge_within(
        self, minutes: float, stack: StackNode, checked: Checked, only: Collection[str] | None
    ) -> None:
        until = await self._step.timer("the nested stack", minutes * 60)
        try:
            async with asyncio.timeout(until - clock.steady()):
                await self._converge(self._walk, stack, checked, self._step.halt, only)
        except TimeoutError:
            for node in stack.descendants():
                if node.status is Status.IN_PROGRESS:
                    interrupt(self._walk, node, Cause.TIMED_OUT)
            raise StepFailed(f"Timed out after {minutes:g} minutes") from None
