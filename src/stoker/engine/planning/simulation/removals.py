"""The part of a plan that says what leaves a stack, what may, and what data goes with it."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from stoker.engine.planning.arrange import KEEPS
from stoker.engine.planning.decide import Refusal, Verb, may_have_survived
from stoker.engine.planning.plan import MAY_GO, Entry
from stoker.engine.requests.protection import fate, refuse_if_protected
from stoker.engine.state.resource_node import ResourceNode
from stoker.engine.state.stack_node import StackNode
from stoker.model.states import DeletionPolicy
from stoker.plugin import ITS_DATA, ROOT_DISK
from stoker.store.records import Condition, ResourceRecord


@dataclass(frozen=True, slots=True)
class _Holder:
    """What becomes of the resource that stands for a stack."""

    goes: bool = False
    may_go: bool = False
    retained: bool = False
    hidden: bool = False  # The stack may stay, with contents that are not known yet.


_STAYS = _Holder()


class Removals:
    """Reads a tree on which an update has been acted out. Both maps are by resource id."""

    def __init__(
        self, kept: Mapping[str, Entry], replaced: Mapping[str, Entry], *, busy: bool
    ) -> None:
        self._kept, self._replaced = kept, replaced
        self._busy = busy  # Another operation is still at work on the stack.

    def entries(self, stack: StackNode, holder: _Holder = _STAYS) -> Iterator[Entry]:
        """Yields the deletions, and completes the entries of what is replaced or may go."""
        for node in stack.everything():
            if node.absent and not node.child:
                if (
                    self._busy
                    and (holder.goes or not node.record.current)
                    and not node.record.state.replaced
                ):
                    reason = "the operation under way may make it first"
                    yield Entry(node.path, node.record.type, Verb.DELETE, reason, certain=False)
                continue
            entry = self._kept.get(node.key) or self._replaced.get(node.key)
            if holder.goes or not node.record.current or (holder.hidden and not entry):
                if entry is None:
                    yield (entry := _deletion(node, holder))
                inside = _leave(node, entry, holder)
            elif entry:
                inside = _stay(node, entry, holder)
            else:
                inside = holder  # It is new, but an existing resource may have moved into it.
            if node.child:
                yield from self.entries(node.child, inside)


def _deletion(node: ResourceNode, holder: _Holder) -> Entry:
    entry = Entry(node.path, node.record.type, Verb.DELETE, "it is no longer wanted")
    entry.recorded, entry.nests = node.record, node.child is not None
    if holder.hidden and node.record.current:
        entry.certain, entry.reason = False, MAY_GO
    elif not holder.goes:
        try:
            refuse_if_protected(node, replaced=False, made_before=None)
        except Refusal as refusal:
            entry.refusal, entry.protected = str(refusal), True
    return entry


def _leave(node: ResourceNode, entry: Entry, holder: _Holder) -> _Holder:
    record = node.record
    policy = fate(record, replaced=record.state.replaced)
    if holder.hidden and record.current:  # It may be removed, replaced or rebuilt.
        policies = {fate(record, replaced=each) for each in (False, True)}
        entry.retained = policies == {DeletionPolicy.RETAIN}
        entry.loses = loss_of(node, record) if DeletionPolicy.DELETE in policies else ""
        if node.handler.implements("erasing_cause") and not record.state.external:
            entry.loses = entry.loses or ROOT_DISK
        return holder
    if node.conditional or holder.may_go:  # It may be removed instead of being replaced.
        policy = min(policy, fate(record, replaced=False), key=KEEPS.index)
    entry.retained = policy == DeletionPolicy.RETAIN or (holder.retained and holder.goes)
    # What a failed delete left is replaced only if it is gone, or if a property says so.
    spared = entry.wanted and may_have_survived(record, entry.wanted)
    spared = spared and not any(each.forces_replacement for each in entry.differences)
    if policy == DeletionPolicy.DELETE and not (entry.retained or spared):
        entry.loses = loss_of(node, record) or entry.loses
    return _Holder(goes=entry.certain, retained=entry.retained, hidden=not entry.certain)


def _stay(node: ResourceNode, entry: Entry, holder: _Holder) -> _Holder:
    assert entry.recorded
    alone = entry.may_go or node.conditional
    entry.may_go = alone or holder.may_go
    if entry.may_go:
        policy = fate(entry.recorded, replaced=False)
        entry.retained = policy == DeletionPolicy.RETAIN or (holder.retained and not alone)
        if policy == DeletionPolicy.DELETE and not entry.retained:
            entry.loses = loss_of(node, entry.recorded) or entry.loses
    return _Holder(may_go=entry.may_go, retained=entry.retained, hidden=not entry.contents_known)


def loss_of(node: ResourceNode, recorded: ResourceRecord) -> str:
    """The data that deleting it loses, in words."""
    handler, state = node.handler, recorded.state
    if state.condition in (Condition.ABSENT, Condition.MAKING):
        return ""
    if handler.implements("loss"):  # Only then are the properties worth parsing.
        return handler.loss(handler.properties.from_stored(state.properties))
    return ITS_DATA if handler.holds_data else ""


def suggest_moves(entries: list[Entry]) -> None:
    """A resource that vanishes while another of its type appears was most likely renamed."""
    created: dict[str, list[Entry]] = {}
    for entry in reversed(entries):
        if entry.action is Verb.CREATE and entry.wanted:
            created.setdefault(entry.wanted.kind, []).append(entry)
    for entry in entries:
        if entry.action is not Verb.DELETE or not (
            (entry.loses or entry.interruption) and entry.certain and entry.recorded
        ):
            continue
        if candidates := created.get(entry.recorded.kind):
            new = candidates.pop()
            shared = 0
            while shared < min(len(new.path), len(entry.path)) - 1 and (
                new.path[shared] == entry.path[shared]
            ):
                shared += 1
            way = "/".join([*[".."] * (len(new.path) - 1 - shared), *entry.path[shared:]])
            entry.advice = (
                f"if it became {'/'.join(new.path)}, keep it by giving that resource "
                f"`metadata: {{stoker: {{moved_from: {way}}}}}`"
            )
