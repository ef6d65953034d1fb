"""What each group type decides for itself: its members, its pace and its load balancers."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import ClassVar

from stoker.model.errors import LimitExceeded
from stoker.model.values import JsonObject
from stoker.plugin import Step, StepFailed
from stoker.plugin.private.groups import PlanContext
from stoker.plugin.private.nesting import ChildInputs, Member, MembersChild, NestingType
from stoker.plugin.relatives import ResourceView
from stoker.plugin.resource_type import P
from stoker.resources.groups.pace import Pace, SignalRule

Define = Callable[[str], Member]
STATE = "state"  # The note that holds what `remember` returned.
COMPANIONS = "companions"  # In the state, the names of the resources that are no members.


def with_state(inputs: ChildInputs, state: JsonObject) -> ChildInputs:
    return replace(inputs, data={**inputs.data, STATE: state})


def state_of(inputs: ChildInputs) -> JsonObject:
    """The state that `remember` or `prepare` last returned."""
    return inputs.data.get(STATE) or {}


def recorded_companions(inputs: ChildInputs) -> set[str]:
    return set(state_of(inputs).get(COMPANIONS, ()))


class GroupRules(NestingType[P]):
    """The methods that take `inputs` are pure and may be given UNKNOWN, except where noted."""

    is_group = True

    # Whether one member is as good as another, so that a spare may take an old one's place.
    interchangeable: ClassVar[bool] = False

    def size(self, inputs: ChildInputs) -> int | None:
        """The number of members, or None while it is not known."""
        raise NotImplementedError

    def names(self, inputs: ChildInputs, size: int) -> list[str]:
        raise NotImplementedError

    def definer(self, inputs: ChildInputs) -> Define | None:
        """Gives the definition of a member of any name. None while that is not known."""
        raise NotImplementedError

    def members_are_alike(self, inputs: ChildInputs) -> bool:
        """Whether checking one member's definition checks them all."""
        return True

    def spare_names(self, inputs: ChildInputs, taken: set[str]) -> Iterator[str] | None:
        """Names for temporary members, or None where there can be none."""
        return None

    def keeps_spares(self, inputs: ChildInputs) -> bool:
        """Whether a spare of this roll stays, in the place of an old member."""
        return self.interchangeable

    def companions(self, inputs: ChildInputs, names: Sequence[str]) -> Mapping[str, Member]:
        """Resources that live beside the members, such as the volumes that these ones require.

        Each saves the note `members.COMPANION` before it does anything else.
        """
        return {}

    def recorded_members(self, inputs: ChildInputs) -> Sequence[str] | None:
        """The members that its state lists, if it keeps such a list."""
        return None

    def planned_state(self, inputs: ChildInputs, plan_context: PlanContext) -> JsonObject:
        """What `prepare` will give, as far as a plan can tell."""
        return state_of(inputs)

    def is_balanced(self, inputs: ChildInputs) -> bool:
        """Whether it puts its members in a load balancer."""
        return False

    # These run in an action, where every value is known.

    async def prepare(self, step: Step, inputs: ChildInputs, wanted: P) -> JsonObject:
        """The state to start from, with whatever had to be looked up or was requested."""
        return state_of(inputs)

    def remember(self, inputs: ChildInputs, names: list[str]) -> JsonObject:
        """The state to save, once it is settled that `names` will be the members."""
        return state_of(inputs)

    def creation_pace(self, inputs: ChildInputs) -> Pace | None:
        return None

    def creation_signals(self, inputs: ChildInputs) -> SignalRule | None:
        return None

    def update_pace(self, inputs: ChildInputs) -> Pace | None:
        """None to update all members at once."""
        return None

    def balancer_names(self, wanted: P) -> Sequence[str]:
        return ()

    def health_timeout(self, wanted: P) -> float | None:
        """How long new members get to become healthy when the group takes over a load balancer."""
        return None  # The cloud's own.

    def starts_healthy(self, wanted: P) -> bool:
        """Whether a new group is complete only once its load balancers find it healthy."""
        return False

    def address(self, member: ResourceView) -> str | None:
        """Where a load balancer reaches the member."""
        return None

    def member_names(self, inputs: ChildInputs) -> list[str] | None:
        size = self.size(inputs)
        if size is not None and size > inputs.max_resources:
            over = LimitExceeded(f"a group of {size:,}", "max_resources", inputs.max_resources)
            raise StepFailed(str(over))
        return None if size is None else self.names(inputs, size)

    def child_with(self, inputs: ChildInputs, defined: Mapping[str, Member]) -> MembersChild:
        return MembersChild({**defined, **self.companions(inputs, list(defined))})
