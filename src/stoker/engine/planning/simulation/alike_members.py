"""Plans the new members of a group once, where they are alike and nothing ties them to others."""

from dataclasses import dataclass

from stoker.catalog.checked import Checked
from stoker.engine.planning.decide import Verb
from stoker.engine.planning.plan import Entry
from stoker.engine.planning.simulation.entries import Entries
from stoker.engine.state.resource_node import ResourceNode
from stoker.engine.state.stack_node import StackNode


@dataclass(slots=True)
class _Planned:
    stack: StackNode
    checked: Checked
    entries: list[Entry]
    repeatable: bool | None = None  # None until a second member is like it.


class AlikeMembers:
    def __init__(self, entries: Entries) -> None:
        self._entries = entries
        self._last: dict[StackNode, _Planned] = {}  # By the stack of each group.

    def remember(self, member: ResourceNode, checked: Checked, entries_before: int) -> None:
        """Call it once the member's new stack has been planned."""
        if member.child:
            entries = self._entries.since(entries_before)
            self._last[member.stack] = _Planned(member.child, checked, entries)

    def copy_to(self, member: ResourceNode, checked: Checked) -> bool:
        """Give the member's new stack the plan of the one before it. Returns whether it could.

        The compiler shares one map of definitions among members only if their inputs are equal.
        """
        last, own = self._last.get(member.stack), member.child
        if not (last and own and last.checked.blueprint.resources is checked.blueprint.resources):
            return False
        if own.record.region != last.stack.record.region or own.hints != last.stack.hints:
            return False
        if last.repeatable is None:
            plain = all(map(self._is_plain_create, last.entries))
            last.repeatable = plain and not any(map(_can_be_found, last.stack.descendants()))
        if not last.repeatable:
            return False
        own.take_copies(last.stack)
        own.record.outputs, own.checked = last.stack.record.outputs, last.stack.checked
        self._entries.repeat(last.entries, member.path)
        return True

    def _is_plain_create(self, entry: Entry) -> bool:
        moves = entry.recorded or entry.path in self._entries.moves
        return entry.action is Verb.CREATE and not (entry.refusal or moves)


def _can_be_found(node: ResourceNode) -> bool:
    """Whether another resource could refer to it, or collide with it."""
    state = node.record.state
    has_id = node.id is not None and node.child is None
    return bool(has_id or state.claims or node.handler.fixed_name(state.properties))
