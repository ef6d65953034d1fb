"""The base of every group type. It plans, rolls out and reads the members that its rules name."""

from collections.abc import Collection, Sequence

from stoker.model.notes import as_list, as_map, part
from stoker.model.values import Json, Marked
from stoker.plugin import Outcome, Step
from stoker.plugin.private.groups import Forecast, PlanContext, Sample
from stoker.plugin.private.nesting import Child, ChildInputs, MembersChild, Resizing
from stoker.plugin.properties import PropertyError
from stoker.plugin.relatives import ResourceView
from stoker.plugin.resource_type import P
from stoker.resources.groups import members
from stoker.resources.groups.rolling import at_risk, batches_for, unproven
from stoker.resources.groups.rollout import Rollout
from stoker.resources.groups.rules import GroupRules, recorded_companions, with_state
from stoker.resources.groups.traffic import Traffic
from stoker.resources.nested import reading


def _members_among(inputs: ChildInputs, read: Collection[str]) -> list[str]:
    companions = recorded_companions(inputs)
    return [name for name in read if name not in companions]


class Group(GroupRules[P]):
    def child(self, inputs: ChildInputs) -> Child | None:
        reading.sound_properties(self.properties, inputs)
        read = inputs.existing.resources if inputs.existing and inputs.existing.partial else None
        names = self.member_names(inputs) if read is None else _members_among(inputs, read)
        define = self.definer(inputs)
        if names is None or define is None:
            return None
        return self.child_with(inputs, {name: define(name) for name in names})

    def forecast(self, inputs: ChildInputs, plan_context: PlanContext) -> Forecast | None:
        inputs = with_state(inputs, self.planned_state(inputs, plan_context))
        if inputs.existing and inputs.existing.partial:
            return self._forecast_of_part(inputs, inputs.existing.resources)
        child, define = self.child(inputs), self.definer(inputs)
        if not (isinstance(child, MembersChild) and define):
            return None
        try:
            pace = self.update_pace(inputs) if inputs.existing else None
        except PropertyError:  # The policy is not known yet, and so neither are the spares.
            return None
        names, balanced = self.member_names(inputs) or [], self.is_balanced(inputs)
        if not (pace and (pace.min_in_service or balanced)):
            return Forecast(child)
        changing = at_risk(inputs, names, plan_context.outdated(child))
        plan = batches_for(
            self, inputs, names, pace, changing=changing, unhealthy=(), balanced=balanced
        )
        spares = [name for batch in plan.batches for name in batch if name not in child.members]
        return Forecast(
            self.child_with(inputs, {name: define(name) for name in (*plan.final, *spares)}),
            spares=frozenset(spares),
            temporary=frozenset(spares).difference(plan.final),
            relieved=frozenset(names).difference(plan.final),
            changing=frozenset(changing),
        )

    def _forecast_of_part(self, inputs: ChildInputs, read: Collection[str]) -> Forecast | None:
        """The group is only resized, so the members that have not been read stay as they are."""
        reading.sound_properties(self.properties, inputs)
        unread = set(self.recorded_members(inputs) or ()).difference(read)
        names, define = self.member_names(inputs), self.definer(inputs)
        if names is None or define is None:
            return None
        return Forecast(self.child_with(inputs, {n: define(n) for n in names if n not in unread}))

    def resizing(self, inputs: ChildInputs) -> Resizing | None:
        before = self.recorded_members(inputs)
        if before is None or unproven(inputs) or self.properties.problems(inputs.properties):
            return None
        if (size := self.size(inputs)) is None or size > inputs.max_resources:
            return None
        return Resizing(len(before), set(before).difference(self.names(inputs, size)))

    def sample(self, inputs: ChildInputs, most: int) -> Sample:
        size, define = self.size(inputs), self.definer(inputs)
        names = self.names(inputs, min(size or 1, most))
        child = self.child_with(inputs, {name: define(name) for name in names}) if define else None
        return Sample(child, size, self.members_are_alike(inputs))

    async def create(self, step: Step, wanted: P) -> Outcome:
        await Rollout(self, step, wanted, creating=True).run()
        return Outcome()

    async def update(self, step: Step, before: P, wanted: P) -> Outcome:
        await Rollout(self, step, wanted, creating=False).run()
        return Outcome()

    async def delete(self, step: Step, recorded: P) -> None:
        await Traffic.leave(step)

    def works_in_part(self, inputs: ChildInputs) -> bool:
        return True

    def reads_resources(self, attribute: str) -> bool:
        return True

    def members_of(self, me: ResourceView) -> dict[str, ResourceView]:
        return members.in_order(reading.stack_of(me).resources)

    def nested_attribute_names(self, me: ResourceView) -> Sequence[str]:
        needs_a_path = ("attributes", "outputs", "outputs_list")
        return [name for name in self.attributes if name not in needs_a_path]

    def nested_attribute(self, me: ResourceView, name: str, path: Sequence[Json]) -> Marked:
        """Any name that is not the group's own gives a list of each member's attribute."""
        if name.startswith(reading.RESOURCE_PREFIX):
            return reading.inner(me, reading.stack_of(me).resources, name, path)
        if name == "refs":
            return part(as_list(self.from_each(me, ())), path)
        if name == "refs_map":
            return part(as_map(self.from_each(me, ())), path)
        if name != "attributes":
            return as_list(self.from_each(me, [name, *path]))
        if not path:
            raise reading.no_such_attribute(me, name)
        return as_map(self.from_each(me, path))

    def from_each(self, me: ResourceView, path: Sequence[Json]) -> dict[str, Marked]:
        return {name: reading.read(each, path) for name, each in self.members_of(me).items()}
