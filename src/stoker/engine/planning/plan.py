"""A plan: what an update would do to each resource, at any depth, and why."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from operator import attrgetter

from stoker.engine.planning.decide import Verb
from stoker.engine.planning.desired_state import DesiredState
from stoker.model.diagnostics import Diagnostic
from stoker.model.limits import MIB
from stoker.model.line_diff import line_diff
from stoker.model.values import MASK, Json, JsonObject, has_unknown, spell_unknown, text_size
from stoker.store.records import ResourceRecord
from stoker.template.blueprint import Blueprint

MAY_GO = "a value that is known after apply decides whether it stays"
_SHOWN_IN_FULL = 4 * MIB  # Of all the values in one plan. Later long ones show only their size.
_ALWAYS_SHOWN = 200


@dataclass(frozen=True, slots=True)
class Difference:
    """A property, or `metadata` or a policy. Secrets are masked; `new` may hold UNKNOWN."""

    name: str
    old: Json
    new: Json
    forces_replacement: bool = False
    itemised: bool = False  # Its type has worded it, and `name` need not be a property's.

    def to_json(self) -> JsonObject:
        return {
            "name": self.name,
            "old": self.old,
            "new": spell_unknown(self.new),
            "known": not has_unknown(self.new),
            "forces_replacement": self.forces_replacement,
            "lines": line_diff(self.old, spell_unknown(self.new)),
        }


@dataclass(slots=True)
class Entry:
    path: tuple[str, ...]
    type: str
    action: Verb
    reason: str = ""
    differences: Sequence[Difference] = ()
    certain: bool = True  # False where a value known only after apply may make it needless.
    moved_from: tuple[str, ...] | None = None
    nests: bool = False
    contents_known: bool = True  # False for a nested stack that cannot be looked into yet.
    retained: bool = False  # What it deletes or replaces stays in the cloud.
    temporary: bool = False  # The same update deletes it again.
    in_name_only: bool = False  # Its changed properties resolve to what it already has.
    loses: str = ""  # What data is lost with it, such as "its root disk".
    # An unknown value decides whether it stays. `action` is then what happens if it does.
    may_go: bool = False
    interruption: str = ""  # How it is out of service while it makes way for another.
    advice: str = ""
    refusal: str = ""  # Why applying it would be refused.
    protected: bool = False  # The refusal guards an object, and so bars the whole update.
    region: str | None = None
    recorded: ResourceRecord | None = None
    wanted: DesiredState | None = None

    @property
    def resource_id(self) -> str | None:
        """The id of the existing resource that the entry changes."""
        return self.recorded.id if self.recorded else None

    @property
    def loses_data(self) -> bool:
        return bool(self.loses)

    def at(self, path: tuple[str, ...]) -> "Entry":
        return Entry(path, *_all_but_the_path(self))

    def at_worst(self) -> "Entry":
        """The entry as users see it."""
        if not self.may_go:
            return self
        return replace(self, action=Verb.DELETE, certain=False, reason=MAY_GO)

    def shown_properties(self) -> JsonObject:
        """The desired properties, or the recorded ones for a deletion."""
        if self.wanted is None:
            return self.recorded.shown_properties() if self.recorded else {}
        secret, properties = self.wanted.secret, self.wanted.properties
        return {k: MASK if k in secret else spell_unknown(v) for k, v in properties.items()}

    def to_json(self, differences: list[JsonObject] | None = None) -> JsonObject:
        """`differences` stand in the place of its own."""
        if differences is None:
            differences = [each.to_json() for each in self.differences]
        return {
            "path": "/".join(self.path),
            "resource_id": self.resource_id,
            "type": self.type,
            "action": self.action.value,
            "reason": self.reason,
            "differences": differences,
            "certain": self.certain,
            "moved_from": "/".join(self.moved_from) if self.moved_from else None,
            "contents_known": self.contents_known,
            "retained": self.retained,
            "temporary": self.temporary,
            "loses_data": self.loses_data,
            "loses": self.loses,
            "interruption": self.interruption,
            "advice": self.advice,
            "refusal": self.refusal,
        }


_all_but_the_path = attrgetter(*(each.name for each in fields(Entry)[1:]))


@dataclass(slots=True)
class Plan:
    entries: list[Entry]  # Every resource, unchanged ones too, each before those inside it.
    warnings: list[Diagnostic] = field(default_factory=list)
    revision: int | None = None  # Of the stack that it was made against.
    # The stacks that could be compiled before anything is made, by path.
    blueprints: Mapping[tuple[str, ...], Blueprint] = field(default_factory=dict)
    unread: int = 0  # The unchanged resources that have no entry.
    outputs: Sequence[str] = ()  # Those that are known to get another value.

    @property
    def changes(self) -> list[Entry]:
        """The entries worth showing. A change inside a nested stack stands for the stack's own."""
        shown = (each.at_worst() for each in self.entries)
        acting = [each for each in shown if each.action is not Verb.NONE or each.moved_from]
        around = {entry.path[:depth] for entry in acting for depth in range(1, len(entry.path))}
        return [
            entry
            for entry in acting
            if entry.action is not Verb.UPDATE
            or entry.path not in around
            or entry.moved_from
            or entry.refusal
            or any(each.itemised for each in entry.differences)
        ]

    def to_json(self) -> JsonObject:
        changes = self.changes
        return {
            "changes": list(_abridged(changes)),
            "unchanged": len(self.entries) + self.unread - len(changes),
            "revision": self.revision,
        }


def _abridged(entries: Sequence[Entry]) -> Iterator[JsonObject]:
    """A text that a thousand members share would otherwise be sent a thousand times."""
    left = _SHOWN_IN_FULL

    def shown(value: Json) -> Json:
        nonlocal left
        size = text_size(value)
        if size <= _ALWAYS_SHOWN or has_unknown(value):
            return value
        if size > left:
            return f"({size:,} characters, not shown)"
        left -= size
        return value

    # Members that are alike share their list of differences, which is worded once if it is short.
    worded: dict[int, list[JsonObject]] = {}
    for entry in entries:
        if (differences := worded.get(id(entry.differences))) is None:
            before = left
            abridged = (replace(e, old=shown(e.old), new=shown(e.new)) for e in entry.differences)
            differences = [each.to_json() for each in abridged]
            if left == before:
                worded[id(entry.differences)] = differences
        yield entry.to_json(differences)
