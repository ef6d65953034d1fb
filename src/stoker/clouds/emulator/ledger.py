"""Reads and writes one region's objects inside one transaction."""

import json
import sqlite3
import uuid
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

from stoker.clouds.errors import Invalid, Missing
from stoker.clouds.kinds import KINDS, from_data, spec_fields, to_data
from stoker.clouds.machine_types import MachineType
from stoker.clouds.things import CloudObject, Spec, T
from stoker.clouds.token import Token
from stoker.model import randomness
from stoker.model.json_bytes import dump_json
from stoker.model.values import Json


@dataclass(frozen=True, kw_only=True)
class RehearsedObject(CloudObject):
    """An object of a provider's collection, with its fields in `extras`. It is not in KINDS."""

    kind = "rehearsed_object"

    collection: str

    def changed(self, fields: Mapping[str, Json]) -> Self:
        merged = {**self.extras, **fields}
        return replace(self, name=str(merged.get("name") or ""), extras=merged)


STORED_KINDS: list[type[CloudObject]] = [*KINDS, RehearsedObject]
_KINDS_BY_NAME = {kind.kind: kind for kind in STORED_KINDS}
_MOST_RECENT = 1024


@dataclass(frozen=True, kw_only=True)
class RegionSetup:
    """What a region has from the start."""

    region: str
    zones: tuple[str, ...]
    machine_types: tuple[MachineType, ...]
    private_cidr: str  # Of each project's default network.
    public_cidr: str


class Ledger:
    def __init__(
        self, db: sqlite3.Connection, setup: RegionSetup, recent: dict[str, Any] | None = None
    ) -> None:
        """`recent` has objects by their stored text, since most calls read what others just did."""
        self._recent = {} if recent is None else recent
        self.db = db
        self.setup = setup
        self.region = setup.region

    def get(self, kind: type[T], project: str, id: str) -> T:
        """Raises Missing unless the project can see it."""
        if found := self.visible(kind, project, id):
            return found
        raise Missing(f'there is no {kind.noun()} "{id}"')

    def visible(self, kind: type[T], project: str, id: str) -> T | None:
        found = self.peek(kind, id)
        return found if found and found.project in ("", project) else None

    def peek(self, kind: type[T], id: str) -> T | None:
        found = self._select(kind, "id = ?", id)
        return found[0] if found else None

    def any_kind(self, id: str) -> CloudObject:
        row = self.db.execute("SELECT kind FROM things WHERE id = ?", (id,)).fetchone()
        found = row and self.peek(_KINDS_BY_NAME[row[0]], id)
        if not isinstance(found, CloudObject):
            raise Missing(f'nothing in {self.region} has the id "{id}"')
        return found

    def named(self, kind: type[T], project: str, name: str) -> list[T]:
        where = "kind = ? AND name = ? AND project IN ('', ?)"
        return self._select(kind, where, kind.kind, name, project)

    def carrying(self, kind: type[T], token: Token) -> list[T]:
        return [each for each in self._select(kind, "token = ?", token.key) if each.token == token]

    def every(self, kind: type[T]) -> list[T]:
        return self._select(kind, "kind = ? AND NOT preset", kind.kind)

    def naming(self, kind: type[T], target: str, limit: int = -1) -> list[T]:
        """The objects of a kind that hold this id in one of their fields."""
        where = "id IN (SELECT source FROM links WHERE target = ? AND kind = ? LIMIT ?)"
        return self._select(kind, where, target, kind.kind, limit)

    def is_preset(self, id: str) -> bool:
        query = "SELECT 1 FROM things WHERE id = ? AND preset"
        return self.db.execute(query, (id,)).fetchone() is not None

    def put(self, obj: T, *, preset: bool = False) -> T:
        data, token = to_data(obj), obj.token
        text = dump_json(data).decode()
        self._remember(text, obj)
        row = (obj.id, self.region, obj.kind, obj.project, obj.name, token and token.key)
        self.db.execute(
            """INSERT INTO things VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT (id) DO UPDATE
            SET project = excluded.project, name = excluded.name, token = excluded.token,
            data = excluded.data""",
            (*row, preset, text),
        )
        self.db.execute("DELETE FROM links WHERE source = ?", (obj.id,))
        links = [(target, obj.kind, obj.id) for target in set(_ids_in(data))]
        self.db.executemany("INSERT INTO links VALUES (?, ?, ?)", links)
        return obj

    def drop(self, id: str) -> None:
        self.db.execute("DELETE FROM things WHERE id = ?", (id,))

    def note(self, id: str, key: str) -> Json:
        """A stored value that the model has no field for. It is deleted with its object."""
        query = "SELECT value FROM notes WHERE id = ? AND key = ?"
        row = self.db.execute(query, (id, key)).fetchone()
        return json.loads(row[0]) if row else None

    def set_note(self, id: str, key: str, value: Json) -> None:
        self.db.execute("REPLACE INTO notes VALUES (?, ?, ?)", (id, key, json.dumps(value)))

    def _select(self, kind: type[T], where: str, *values: object) -> list[T]:
        # The unary plus keeps SQLite from choosing the index on kind over a narrower one.
        query = f"SELECT data FROM things WHERE {where} AND +kind = ? AND region = ? ORDER BY seq"
        rows = self.db.execute(query, (*values, kind.kind, self.region))
        return [
            self._recent.get(text) or self._remember(text, from_data(kind, json.loads(text)))
            for (text,) in rows
        ]

    def _remember(self, text: str, obj: T) -> T:
        if len(self._recent) >= _MOST_RECENT:
            self._recent.clear()
        self._recent[text] = obj
        return obj


def new_id() -> str:
    return str(uuid.UUID(bytes=randomness.randbytes(16), version=4))


def from_spec(
    kind: type[T], token: Token, spec: Spec, old: T | None, fixed: tuple[str, ...] = (), **more: Any
) -> T:
    """The object that the spec describes: a new one, or `old` with all but `fixed` changed."""
    wanted = spec_fields(spec) | more
    if old is None:
        return kind(**{"id": new_id(), **wanted}, project=token.project, labels=token.labels())
    for name in fixed:
        if wanted.pop(name) not in ("", getattr(old, name)):
            raise Invalid(f"the {name} of {kind.noun()} {old.id} cannot be changed")
    return replace(old, **wanted)


def _ids_in(data: Json) -> Iterator[str]:
    for key, value in data.items():
        if not value or key in ("labels", "metadata", "extras"):
            continue
        if key.endswith("_id"):
            yield value
        elif key.endswith("_ids"):
            yield from value
        elif isinstance(value, dict | list):
            for item in value if isinstance(value, list) else [value]:
                if isinstance(item, dict):
                    yield from _ids_in(item)
