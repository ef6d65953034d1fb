"""Plans the new members of a group once, where they are alike and nothing ties them to others."""

from dataclasses import dataclass

from stoker.catalog.checked import Checked
from stoker.engine.planning.entries import Entries
from stoker.engine.planning.plan import Entry
from stoker.engine.state.resource_node import ResourceNode
from stoker.engine.state.stack_node import StackNode


@dataclass(slots=True)
class _Planned:
    stack: StackNode
    checked: Checked
    entries: list[Entry] | None = None  # None until a second member is like it.


class AlikeMembers:
    def __init__(self, entries: Entries) -> None:
        self._entries = entries
        self._last: dict[StackNode, _Planned] = {}  # By the stack of each group.

    def remember(self, member: ResourceNode, checked: Checked) -> None:
        """Call it once the member's new stack has been planned."""
        if member.child and checked.blueprint.resources:
            self._last[member.stack] = _Planned(member.child, checked)

    def copy_to(self, member: ResourceNode, checked: Checked) -> bool:
        """Give the member's new stack the plan of the one before it. Returns whether it could.

        The compiler shares one map of definitions among members only if their inputs are equal.
        """
        last, own = self._last.get(member.stack), member.child
        if not (last and own and last.checked.blueprint.resources is checked.blueprint.resources):
            return False
        if own.record.region != last.stack.record.region or own.hints != last.stack.hints:
            return False
        if last.entries is None:
            last.entries = self._plain_creates(last.stack)
        if not last.entries:
            return False
        own.take_copies(last.stack)
        own.record.outputs, own.checked = last.stack.record.outputs, last.stack.checked
        self._entries.repeat(last.entries, member.path)
        return True

    def _plain_creates(self, stack: StackNode) -> list[Entry]:
        """The entries inside it, or none if any other resource could find one of its resources."""
        nodes = list(stack.descendants())
        entries = [each for node in nodes if (each := self._entries.plain_create(node))]
        return entries if len(entries) == len(nodes) and not any(map(_can_be_found, nodes)) else []


def _can_be_found(node: ResourceNode) -> bool:
    state = node.record.state
    has_id = node.id is not None and node.child is None
    return bool(has_id or state.claims or node.handler.fixed_name(state.properties))
