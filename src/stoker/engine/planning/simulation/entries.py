"""Turns the nodes of the graph of changes into the entries that a plan shows."""

from collections.abc import Iterable, Iterator
from itertools import islice
from typing import TypeAlias

from stoker.engine.planning.decide import OperationMode, Refusal, Verb, refuse_if_barred
from stoker.engine.planning.handover import refuse_if_kept
from stoker.engine.planning.nodes import Decision, Release, Take
from stoker.engine.planning.plan import Entry
from stoker.engine.planning.simulation.differences import differences
from stoker.engine.planning.simulation.removals import Removals, loss_of, suggest_moves
from stoker.engine.requests.protection import refuse_if_destroying, spare_externals
from stoker.engine.state.resource_node import ResourceNode
from stoker.engine.state.stack_node import StackNode
from stoker.model.states import Status
from stoker.model.values import has_unknown
from stoker.plugin import ROOT_DISK
from stoker.plugin.private.groups import Forecast

Path: TypeAlias = tuple[str, ...]

_SPARE = "it keeps the minimum in service during the roll"
_RELIEVED = "a new member takes its place during the roll"


class Entries:
    """Make it before the tree is changed. A name that is passed twice still gets one entry."""

    def __init__(self, root: StackNode, mode: OperationMode) -> None:
        self._root, self._mode = root, mode
        self._by_path: dict[Path, Entry] = {}
        self._paths = {node.key: node.path for node in root.descendants()}
        self._replaced: dict[str, Entry] = {}  # By the id of what is replaced.
        self._interruptions: dict[str, str] = {}  # By the id of what makes way.
        self.kept: dict[str, Entry] = {}  # By the id of each existing resource that stays.
        self.moves: dict[Path, Path] = {}  # The source that each `moved_from` names.
        self.rolls: dict[Path, tuple[Forecast, bool]] = {}  # Those with spares, and if certain.

    def add(self, decision: Decision) -> Entry:
        node, wanted, change = decision.resource, decision.wanted, decision.change
        entry = self._by_path.get(node.path) or self._first(decision)
        if entry.action in (Verb.NONE, Verb.UPDATE) and change.cost > entry.action.cost:
            entry.action, entry.reason, entry.certain = change.verb, change.reason, change.certain
            entry.in_name_only = bool(change.renamed) and not change.changed
        entry.loses = entry.loses or (ROOT_DISK if change.erases else "")
        entry.differences = entry.differences or list(differences(node.record, wanted, change))
        if not entry.recorded and any(each.conditional for each in _lineage(node)):
            entry.certain = False
        if change.verb is Verb.REPLACE and entry.resource_id == node.key:
            self.kept.pop(node.key, None)
            self._replaced[node.key], entry.may_go = entry, False
        try:
            refuse_if_barred(node.record, wanted, change)
            if change.certain:
                refuse_if_destroying(node, wanted, change, None)
            for release in decision.releases if change.certain else ():
                refuse_if_kept(release, None)
        except Refusal as refusal:
            entry.refusal, entry.protected = str(refusal), refusal.kind == "Protected"
        for release in decision.releases:
            if words := _interruption(release):
                self._interruptions.setdefault(release.resource.key, words)
        return entry

    def _first(self, decision: Decision) -> Entry:
        node, wanted = decision.resource, decision.wanted
        entry = self._by_path[node.path] = Entry(node.path, wanted.type, Verb.NONE)
        entry.wanted, entry.nests, entry.region = wanted, wanted.nests, node.stack.record.region
        if not node.absent:
            entry.recorded, self.kept[node.key] = node.record.copy(), entry
            # With the values known, the choice among several of its name could fall on another.
            entry.may_go = node.name in node.stack.retired and has_unknown(wanted.properties)
            if (former := self._paths.get(node.key, node.path)) != node.path:
                entry.moved_from = None if self._moves_with_its_stack(node) else former
        return entry

    def __len__(self) -> int:
        return len(self._by_path)

    def since(self, count: int) -> list[Entry]:
        """Those that came after the first so many."""
        return list(islice(reversed(self._by_path.values()), len(self) - count))[::-1]

    def repeat(self, entries: Iterable[Entry], holder: Path) -> None:
        """Add the same entries for another nested stack of the same depth."""
        for each in entries:
            path = (*holder, *each.path[len(holder) :])
            self._by_path[path] = each.at(path)

    def take_back(self, entry: Entry, take: Take) -> None:
        if take.remakes and entry.recorded and entry.action is not Verb.REPLACE:
            entry.action, entry.reason = Verb.REPLACE, "it is made again after making way"
            entry.certain, entry.loses = True, loss_of(take.resource, entry.recorded)
        elif entry.action is Verb.NONE:
            entry.action, entry.reason = Verb.UPDATE, "it is connected again after making way"

    def refuse(self, node: ResourceNode, type: str, reason: str) -> None:
        unevaluated = Entry(node.path, type, Verb.CREATE if node.absent else Verb.UPDATE)
        entry = self._by_path.setdefault(node.path, unevaluated)
        entry.refusal = entry.refusal or reason
        if entry.action is Verb.NONE:
            entry.action = Verb.UPDATE

    def may_go(self, node: ResourceNode) -> None:
        if entry := self.kept.get(node.key):
            entry.may_go = True

    def finished(self) -> list[Entry]:
        """With the deletions, which only the finished tree shows."""
        self._refuse_contested_moves()
        spare_externals(self._root)
        busy = not self._mode.operation and self._root.record.status is Status.IN_PROGRESS
        removals = Removals(self.kept, self._replaced, busy=busy).entries(self._root)
        entries = [*self._by_path.values(), *removals]
        for entry in entries if self._interruptions or self.rolls else ():
            entry.interruption = self._interruptions.get(entry.resource_id or "", "")
            self._explain_spare(entry)
        suggest_moves(entries)
        return entries

    def _explain_spare(self, entry: Entry) -> None:
        for depth, name in enumerate(entry.path):
            forecast, certain = self.rolls.get(entry.path[:depth], (None, True))
            if forecast and (name in forecast.spares or name in forecast.relieved):
                entry.certain &= certain
                entry.temporary |= name in forecast.temporary
                entry.reason = _RELIEVED if name in forecast.relieved else _SPARE

    def _refuse_contested_moves(self) -> None:
        """Sibling stacks are walked at once, so either of two that want a resource could win."""
        existing = set(self._paths.values()) if self.moves else ()
        for path, source in self.moves.items():
            above = path[: len(source) - 1] == source[:-1] and len(source) <= len(path)
            if source in self._by_path and source in existing and not above:
                self._by_path[path].protected = True
                self._by_path[path].refusal = (
                    f"{'/'.join(path)} is moved from {'/'.join(source)}, which is still in its "
                    "template; remove it there, or drop moved_from"
                )

    def _moves_with_its_stack(self, node: ResourceNode) -> bool:
        holder = node.stack.parent
        former = self._paths.get(holder.key) if holder else None
        return former is not None and (*former, node.name) == self._paths[node.key]


def add_releases(entries: Iterable[Entry], others: Iterable[Entry]) -> None:
    """Add what another simulation of the same update has shown of who must make way."""
    by_id = {each.resource_id: each for each in others if each.resource_id}
    for entry in entries:
        if other := by_id.get(entry.resource_id or ""):
            if other.interruption and not entry.interruption:
                entry.interruption = f"if need be, {other.interruption}"
            if entry.action.cost < other.action.cost <= Verb.REPLACE.cost and not entry.nests:
                entry.action, entry.reason, entry.certain = other.action, other.reason, False
                entry.loses = entry.loses or other.loses


def _lineage(node: ResourceNode) -> Iterator[ResourceNode]:
    yield node
    if node.stack.parent:
        yield from _lineage(node.stack.parent)


def _interruption(release: Release) -> str:
    """It names kinds and never values, which may be secret."""
    if release.resource.status is not Status.COMPLETE and not release.claims:
        return ""
    kinds = " and ".join(dict.fromkeys(each.kind for each in release.claims))
    how = "is deleted" if release.deletes else f"gives up its {kinds}" if kinds else "is released"
    if release.by_successor:
        return f"the old one {how} first, so neither serves until the new one is ready"
    return f"it {how} first, to make way for {'/'.join(release.taker.path)}"
