"""Carries out the nodes that bring one name in a stack to its desired state."""

import asyncio
from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial

from stoker.clouds.errors import CloudError, Missing
from stoker.engine.apply.halt import Halt
from stoker.engine.apply.handover import release, require_release, take_back
from stoker.engine.apply.member_activation import MemberActivation
from stoker.engine.apply.nested_stacks import RunningChildStack, load_inside
from stoker.engine.apply.recovery import keep_data
from stoker.engine.apply.resource_action import (
    act,
    bar,
    fail,
    pause_for_hook,
    record_outcome,
    refuse,
)
from stoker.engine.apply.stack_actions import resume_resource
from stoker.engine.apply.step import RunningStep
from stoker.engine.apply.walk import Walk
from stoker.engine.planning import nodes
from stoker.engine.planning.approval import Harm
from stoker.engine.planning.decide import Change, Refusal, Verb, refuse_if_barred
from stoker.engine.planning.desired_state import DesiredState, directive
from stoker.engine.requests.protection import refuse_if_destroying
from stoker.engine.state.resource_node import ResourceNode
from stoker.model.states import Action, Hook
from stoker.model.values import Json, joined_secrets, same
from stoker.plugin import Outcome, Properties, StepFailed
from stoker.plugin.properties import PropertyError
from stoker.store.records import Condition, OperationKind


def action_for(node: ResourceNode) -> Action:
    return Action.CREATE if node.absent else Action.UPDATE


class ResourceChange:
    """`converge` walks a nested stack. The Decision comes before the nodes that need its values."""

    wanted: DesiredState
    change: Change
    properties: Properties | None = None  # None for an external resource.

    def __init__(self, walk: Walk, halt: Halt, converge: Callable[..., Awaitable[None]]) -> None:
        self.walk, self.halt, self.converge = walk, halt, converge

    async def run(self, node: nodes.Node) -> None:
        walk = self.walk
        match node:
            case nodes.Decision():
                self.wanted, self.change = node.wanted, node.change
                if node.acts or node.releases:
                    await self._prepare(node)
            case nodes.Create():
                await self._create(node.resource, node.requires)
                self._finish(node.resource, Hook.POST_CREATE)
            case nodes.Release():
                await release(walk, node, self.halt)
            case nodes.Switch(old, new):
                if new.absent:
                    walk.note(old, f"it will be replaced: {self.change.reason}")
                else:
                    walk.note(new, "it is back in use")
                walk.journal.put(old.record)
                walk.journal.put(new.record)
            case nodes.Take(resource):
                if self.change.changed:
                    self._record_pending(resource)
                await take_back(walk, node, self.wanted, self.properties, self.halt)
            case nodes.Update(resource, requires, requests):
                await self._update(resource, requires, requests)
                self._finish(resource, Hook.POST_UPDATE)
            case nodes.Keep(resource, requires):
                self._keep(resource, requires)
            case nodes.SetMetadata(resource, wanted):
                state = resource.record.state
                state.metadata, state.secret_metadata, _ = wanted.metadata
                walk.journal.put(resource.record)
            case nodes.Pause(resource, hook):
                await pause_for_hook(walk, resource, hook, self.halt)
                resource.record.state.post_hook = None
                walk.journal.put(resource.record)
            case nodes.Verify(resource):
                await self._look_for_survivor(resource)
            case nodes.Wait():
                await self._wait()

    async def _prepare(self, decision: nodes.Decision) -> None:
        walk, node = self.walk, decision.resource
        if node.child:
            asked = self.change.verb is Verb.NONE and walk.operation.options.requests
            resizes = asked or (walk.mode.resizing and not node.stack.parent)
            await load_inside(walk, node, whole=not resizes)
        self.properties = self._admit(decision)
        if walk.mode.adjusting:
            await keep_data(walk, node, self.change, self.halt)

    def _admit(self, decision: nodes.Decision) -> Properties | None:
        """Make every check that can refuse the change, before anything is touched."""
        walk, chosen, wanted, change = self.walk, decision.resource, self.wanted, self.change
        current = chosen.stack.resources[chosen.name]
        try:
            refuse_if_barred(chosen.record, wanted, change)
            refuse_if_destroying(chosen, wanted, change, walk.made_before)
            if change.verb is Verb.REPLACE:
                walk.require_approval(chosen, Harm.REMOVE)
            elif change.erases:
                walk.require_approval(chosen, Harm.REBUILD)
            for each in decision.releases:
                require_release(walk, each)
            if wanted.external_id:
                return None
            if walk.operation.kind is OperationKind.ADOPT and change.verb is Verb.CREATE:
                raise StepFailed("the data to adopt says nothing of this resource")
            if self._was_accepted_before(chosen):
                return wanted.handler.properties.from_stored(wanted.properties)
            return wanted.handler.properties.parse(wanted.properties, wanted.secret)
        except Refusal as refusal:
            raise bar(walk, current, Action.UPDATE, refusal) from None
        except (PropertyError, StepFailed) as error:
            raise refuse(walk, current, action_for(current), error) from None

    def _was_accepted_before(self, chosen: ResourceNode) -> bool:
        """Whether the wanted properties passed a check once, perhaps under an earlier schema."""
        state = chosen.record.state
        if chosen.absent or state.external or chosen.record.kind != self.wanted.kind:
            return False
        return self.walk.mode.rolling_back or same(state.properties, self.wanted.properties)

    async def _create(self, node: ResourceNode, requires: Sequence[str]) -> None:
        wanted, state = self.wanted, node.record.state
        adoption = state.adoption

        async def work(step: RunningStep) -> Outcome:
            if wanted.external_id:
                found = await wanted.handler.look_up(step, wanted.external_id)
                return replace(found, id=wanted.external_id, reference=found.reference or found.id)
            if wanted.nests:
                with self._child_stack(step):
                    return await wanted.handler.create(step, self.properties)
            make = wanted.handler.create if adoption is None else wanted.handler.adopt
            return await make(step, self.properties)

        wanted.record_settings(node)
        wanted.record_properties(node)
        state.condition, state.requires = Condition.MAKING, requires
        if seed := self.walk.seeds.get(node.path):
            state.data = {**seed, **state.data}
        self.walk.changes.holders.record_intent(node, wanted)
        action = Action.CREATE if adoption is None else Action.ADOPT
        await act(self.walk, node, action, work, self.halt)
        state.condition, state.adoption = Condition.SOUND, None
        state.released, state.given_up = False, ()

    async def _update(
        self, node: ResourceNode, requires: Sequence[str], requests: Sequence[Json]
    ) -> None:
        wanted, change, state = self.wanted, self.change, node.record.state
        if state.suspended:
            await resume_resource(self.walk, node, self.halt)

        async def work(step: RunningStep) -> Outcome:
            step.changed, step.requests = frozenset(change.changed), requests
            if wanted.external_id:
                if not state.external:
                    await wanted.handler.disown(step, node.parsed())
                return Outcome()
            if state.external:
                return await self._take_over(step)
            if not (change.changed or wanted.nests or requests):
                return Outcome()
            if step.repairing and not wanted.nests:
                drift = await wanted.handler.differences(step, node.parsed())
                step.changed |= {each.aspect for each in drift} & node.properties.keys()
            with self._child_stack(step):
                return await wanted.handler.update(step, node.parsed(), self.properties)

        # Timers carry on for the same update, even under an operation that took it over.
        ours = state.operation == self.walk.operation.id
        afresh = not (ours or (not wanted.nests and same(state.pending, wanted.properties)))
        wanted.record_settings(node)
        self._record_pending(node)
        state.requires = sorted({*state.requires, *requires})
        await act(self.walk, node, Action.UPDATE, work, self.halt, afresh=afresh)
        wanted.record_properties(node)
        state.condition, state.pending, state.unsure = Condition.SOUND, None, ()
        # What a nested stack has yet to delete may still need what it used to require.
        waiting = node.child is not None and node.child.has_leftovers()
        state.former_requires = sorted({*state.former_requires, *state.requires}) if waiting else ()
        state.requires = requires

    def _record_pending(self, node: ResourceNode) -> None:
        wanted, state = self.wanted, node.record.state
        state.pending, state.unsure = wanted.properties, list(self.change.changed)
        state.secret = joined_secrets(state.secret, wanted.secret)
        if self.change.changed:
            self.walk.changes.holders.record_intent(node, wanted)

    def _finish(self, node: ResourceNode, hook: Hook) -> None:
        """This shares the commit of the action's result."""
        pauses = hook in self.wanted.hooks and not self.walk.mode.rolling_back
        node.record.state.post_hook = hook if pauses else None
        self.walk.changes.holders.record_result(node)
        for user in self.walk.changes.holders.widen_users(node) if self.change.changed else ():
            self.walk.journal.put(user.record)
        self._protect_stack(node)

    def _keep(self, node: ResourceNode, requires: Sequence[str]) -> None:
        record, state, wanted = node.record, node.record.state, self.wanted
        lists: list[tuple[Sequence[object], Sequence[object]]] = [
            (state.requires, requires),
            (state.secret, sorted(wanted.secret)),
            (state.hooks, sorted(wanted.hooks)),
            (state.notes, wanted.notes),
        ]
        was = (record.type, state.implementation, state.secret_metadata)
        now = (wanted.type, wanted.implementation, wanted.metadata.secret)
        if now != was or any(list(old) != list(new) for old, new in lists):
            wanted.record_settings(node)
            wanted.record_properties(node)
            state.requires = requires
            self.walk.journal.put(record)
        self._protect_stack(node)

    def _protect_stack(self, node: ResourceNode) -> None:
        if directive(self.wanted.metadata.value, "protect") == "stack":
            node.stack.record.protected = True
            if node.stack.parent:
                self.walk.journal.put_stack(node.stack.record)

    async def _take_over(self, step: RunningStep) -> Outcome:
        """Adopt what was external, then apply the properties that the template has changed."""
        handler, state = self.wanted.handler, step.record.state
        outcome = await handler.adopt(step, self.properties)
        # A property that is given for the first time describes the object as it is.
        step.changed &= handler.properties.with_new_names(state.properties)
        if not step.changed:
            return outcome
        record_outcome(step.node, outcome)
        before = handler.properties.from_stored({**self.wanted.properties, **state.properties})
        return await handler.update(step, before, self.properties)

    @contextmanager
    def _child_stack(self, step: RunningStep) -> Iterator[None]:
        """Offer a nesting type the ChildStack service for one action."""
        if not self.wanted.nests:
            yield
            return
        activation = MemberActivation(step) if step.requests else None
        converge = partial(self.converge, activation=activation)
        step.child_stack = child_stack = RunningChildStack(step, self.wanted, converge)
        yield
        child_stack.finish()

    async def _look_for_survivor(self, node: ResourceNode) -> None:
        step = RunningStep(self.walk, node, self.halt, resumed=True)
        try:
            await node.handler.check(step, node.parsed())
        except (StepFailed, Missing):
            return
        except CloudError as error:  # The cloud has not said that the object is gone.
            raise fail(self.walk, node, Action.DELETE, error) from None
        node.record.state.condition = Condition.SOUND
        await step.save(final_snapshot=None)  # A later delete needs a newer one.

    async def _wait(self) -> None:
        ended = asyncio.Event()
        self.walk.name_ended.add(ended)
        try:
            self.halt.check()
            await self.halt.sleep(None, ended)
            self.halt.check()
        finally:
            self.walk.name_ended.discard(ended)
