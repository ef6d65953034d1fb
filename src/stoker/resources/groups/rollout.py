"""Takes a group from what it is to what is wanted, in batches where a policy asks for them."""

import hashlib
import json
from typing import Any

from stoker.model.states import Action
from stoker.model.values import JsonObject
from stoker.plugin import Step, StepFailed
from stoker.plugin.private.adjustments import Adjustments
from stoker.plugin.private.nesting import ChildInputs, ChildStack, Member, MembersChild
from stoker.plugin.private.scaling import Resize
from stoker.resources.groups import members, readiness
from stoker.resources.groups.batches import Schedule
from stoker.resources.groups.pace import Pace
from stoker.resources.groups.rolling import BATCH, at_risk, batches_for, unproven
from stoker.resources.groups.rules import STATE, GroupRules, recorded_companions, with_state
from stoker.resources.groups.traffic import Traffic

# The group's notes.
_UNDO = "undo"  # The state from before the properties last changed.
_SCHEDULE = "course"  # The action that saved the state, and its schedule.


def _is_partial(inputs: ChildInputs) -> bool:
    return inputs.existing is not None and inputs.existing.partial


class BadRelease(StepFailed):
    roll_back = True


class Rollout:
    """One create or update of a group. After a crash it resumes at the saved batch."""

    def __init__(self, group: GroupRules[Any], step: Step, wanted: Any, *, creating: bool) -> None:
        self.group, self.step, self.wanted, self.creating = group, step, wanted, creating
        self.child_stack = step.service(ChildStack)
        inputs = self.child_stack.inputs
        self.pace = group.creation_pace(inputs) if creating else group.update_pace(inputs)
        self.adopting = step.stack_action is Action.ADOPT
        self.definitions: dict[str, Member] = {}

    async def run(self) -> None:
        unread, names = await self._members_unread(), self.group.balancer_names(self.wanted)
        traffic = await Traffic.join(self.step, self.child_stack, names, self.group.address)
        schedule = self._saved(_SCHEDULE) or await self._set_schedule(traffic)
        try:
            if self.pace:
                await self._run_batches(schedule["batches"], self.pace, traffic)
            if (final := schedule["final"]) is None:  # It was set when only a part had been read.
                final = list(self.group.recorded_members(self.child_stack.inputs) or ())
            await self.child_stack.load(unread.difference(final))
            await traffic.drain(members.existing(self.child_stack.inputs).keys() - set(final))
            # Any step may have read more members since, and all that are read must be named.
            unread.difference_update(members.existing(self.child_stack.inputs))
            await self.child_stack.converge(self._child([e for e in final if e not in unread]))
        except StepFailed:
            await traffic.serve(without=self._unproven())
            raise
        await traffic.serve()
        await traffic.reseat_drained()
        if self.creating and not self.adopting:
            await self._await_new_group(final, traffic)
        if self._unproven():
            await self.step.save(batch=None)

    async def _members_unread(self) -> set[str]:
        """A group that is just as its state says is resized without reading its members.

        Any other is read whole here.
        """
        inputs = self.child_stack.inputs
        if not (inputs.existing and _is_partial(inputs)):
            return set()
        listed = self.group.recorded_members(inputs)
        resizes = all(map(Resize.from_request, self.step.service(Adjustments).requests))
        rolling = self._unproven() or (self._saved(_SCHEDULE) or {}).get("batches")
        if listed is not None and resizes and not rolling:
            unread = set(listed).difference(inputs.existing.resources)
            beside = recorded_companions(inputs).difference(inputs.existing.resources)
            expected = len(unread) + len(beside)
            if await self.child_stack.count_unread() == expected:
                return unread
        await self.child_stack.load()
        return set()

    async def _await_new_group(self, names: list[str], traffic: Traffic) -> None:
        inputs = self.child_stack.inputs
        if signals := self.group.creation_signals(inputs):
            await readiness.await_signals(self.step, signals, signals.count, "the new members")
        timeout = self.group.health_timeout(self.wanted)
        # What serves now may be a group that this one replaces, and that goes once it is complete.
        if self.step.stack_action is Action.UPDATE and await traffic.others_serve():
            try:
                await traffic.await_health(names, timeout, "the new members")
            except StepFailed as error:
                raise BadRelease(str(error)) from error
        elif self.group.starts_healthy(self.wanted):
            await traffic.await_health(names, timeout, "the new members")

    def _saved(self, note: str) -> JsonObject | None:
        saved: JsonObject = self.child_stack.inputs.data.get(note) or {}
        return saved if saved.get("attempt") == self.step.attempt else None

    def _unproven(self) -> set[str]:
        return unproven(self.child_stack.inputs)

    def _child(self, names: list[str], inputs: ChildInputs | None = None) -> MembersChild:
        inputs = inputs or self.child_stack.inputs
        if missing := [name for name in names if name not in self.definitions]:
            define = self.group.definer(inputs)
            assert define is not None
            self.definitions.update((name, define(name)) for name in missing)
        return self.group.child_with(inputs, {name: self.definitions[name] for name in names})

    async def _set_schedule(self, traffic: Traffic) -> JsonObject:
        """Choose the members and the batches, and commit them before any member is touched."""
        inputs = self.child_stack.inputs
        digest = hashlib.sha256(json.dumps(inputs.properties, sort_keys=True).encode()).hexdigest()
        saved = state = inputs.data.get(STATE) or {}
        undo = inputs.data.get(_UNDO)
        if saved.get("for") != digest:
            if self.step.stack_action is Action.ROLLBACK and undo and undo["for"] == digest:
                state = undo
            undo = saved or None
        inputs = with_state(inputs, state)
        inputs = with_state(inputs, await self.group.prepare(self.step, inputs, self.wanted))
        names = self.group.member_names(inputs)
        assert names is not None
        plan = await self._batches(inputs, names, traffic)
        state = {**self.group.remember(inputs, plan.final), "for": digest}
        schedule = {
            "attempt": self.step.attempt,
            "batches": plan.batches,
            "final": None if _is_partial(inputs) else plan.final,
        }
        if plan.batches or state != saved:
            await self.step.save(state=state, undo=undo, course=schedule)
        return schedule

    async def _batches(self, inputs: ChildInputs, names: list[str], traffic: Traffic) -> Schedule:
        if not (pace := self.pace) or self.adopting or _is_partial(inputs):
            return Schedule([], names)
        changing: set[str] = set()
        if not self.creating:
            changing = at_risk(inputs, names, self.child_stack.outdated(self._child(names, inputs)))
            if not changing:
                return Schedule([], names)
        plan = batches_for(
            self.group,
            inputs,
            names,
            pace,
            changing=changing,
            unhealthy=await traffic.unhealthy(members.sound(inputs)),
            balanced=bool(traffic.targets),
        )
        pauses = pace.pause * (len(plan.batches) - 1)
        if (
            pauses >= self.child_stack.seconds_left
            and self.step.stack_action is not Action.ROLLBACK
        ):
            raise StepFailed(
                f"the policy's pauses take {pauses:g} s, and the stack's timeout leaves "
                f"{self.child_stack.seconds_left:.0f} s: shorten them, or raise the timeout"
            )
        return plan

    async def _run_batches(self, batches: list[list[str]], pace: Pace, traffic: Traffic) -> None:
        first = (self._saved(BATCH) or {}).get("number", 1)
        for number, names in enumerate(batches[first - 1 :], first):
            what = f"batch {number} of {len(batches)}"
            if number > 1 and pace.pause:
                await self.step.sleep(pace.pause, what=f"the pause before {what}")
            batch = self._saved(BATCH)
            if not batch or batch["number"] != number or not batch["names"]:
                batch = await self._begin(number, names, what)
            await self._run_batch(batch, pace, traffic, what)
            await self.step.save(
                batch={"attempt": self.step.attempt, "number": number + 1, "names": []}
            )

    async def _begin(self, number: int, names: list[str], what: str) -> JsonObject:
        batch = {
            "attempt": self.step.attempt,
            "number": number,
            "names": names,
            "newest": readiness.newest(self.child_stack.inputs, names),
        }
        if self.pace and self.pace.signals:
            await readiness.forget_signals(self.step)
        self.step.note(f"Starting {what}: {', '.join(names)}")  # First, to share the commit.
        await self.step.save(batch=batch)
        return batch

    async def _run_batch(self, batch: JsonObject, pace: Pace, traffic: Traffic, what: str) -> None:
        names = batch["names"]
        await traffic.drain(names, keep_one=True)
        try:
            child = self._child(names)
            await self.child_stack.converge(child, only=child.members)
        except StepFailed as error:
            if pace.guarded and self._is_release():
                raise BadRelease(str(error)) from error
            raise
        await traffic.serve(undrain=names)
        if self.creating:
            return
        try:
            if pace.signals:
                new = readiness.count_new(self.child_stack.inputs, names, batch["newest"])
                await readiness.await_signals(self.step, pace.signals, new, what)
            await traffic.await_health(names, pace.health_timeout, what)
        except StepFailed as error:
            if self._is_release():
                raise BadRelease(str(error)) from error
            raise
        await self.child_stack.clean_up()

    def _is_release(self) -> bool:
        """Whether there is an earlier definition to go back to."""
        asked = self.step.service(Adjustments).requests
        return not (self.creating or asked) and self.step.stack_action is Action.UPDATE
