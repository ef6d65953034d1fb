"""Injected faults and the record of calls. Both are rows, so they reach every process."""

import json
import sqlite3
from collections.abc import Callable, Collection
from dataclasses import dataclass
from enum import StrEnum
from fnmatch import fnmatchcase
from typing import NamedTuple

from stoker.clouds import errors
from stoker.model.values import Json

TABLES = (
    """CREATE TABLE faults (seq INTEGER PRIMARY KEY AUTOINCREMENT, effect TEXT, call TEXT,
        about TEXT, skip INTEGER, times INTEGER, detail TEXT)""",
    """CREATE TABLE calls (seq INTEGER PRIMARY KEY, name TEXT, subject TEXT, changing INTEGER,
        error TEXT)""",
)
_CALLS_KEPT = 200_000


class Effect(StrEnum):
    FAIL_BEFORE = "fail before"
    FAIL_AFTER = "fail after"
    STALL = "stall"
    BOOT = "boot"
    FULL_ZONE = "full zone"
    REVOKED = "revoked"
    HEALTH = "health"


class Call(NamedTuple):
    name: str  # The method; those of `things` end in the kind, as in "remove_instance".
    subject: str  # The name in its spec, or else the id, name or token that it was given.
    changing: bool
    error: str = ""


@dataclass(frozen=True)
class Fault:
    seq: int
    detail: Json


class Faults:
    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db

    def add(
        self,
        effect: Effect,
        detail: Json,
        *,
        call: str = "*",
        about: str = "*",
        skip: int = 0,
        times: int | None = None,
    ) -> None:
        row = (effect, call, about, skip, times, json.dumps(detail))
        self._db.execute("INSERT INTO faults VALUES (NULL, ?, ?, ?, ?, ?, ?)", row)

    def clear(self, effect: Effect | None = None) -> None:
        self._db.execute("DELETE FROM faults WHERE effect = coalesce(?, effect)", (effect,))

    def any(self) -> bool:
        return self._db.execute("SELECT 1 FROM faults LIMIT 1").fetchone() is not None

    def holds(self, fault: Fault) -> bool:
        query = "SELECT 1 FROM faults WHERE seq = ?"
        return self._db.execute(query, (fault.seq,)).fetchone() is not None

    def take(
        self, effects: Collection[Effect], call: str, subjects: Callable[[], Collection[str]]
    ) -> tuple[Effect, Fault] | None:
        """The oldest fault that is due, counted as used once."""
        query = "SELECT * FROM faults WHERE times IS NOT 0 ORDER BY seq"
        for seq, effect, pattern, about, skip, _, detail in self._db.execute(query).fetchall():
            if effect not in effects or not fnmatchcase(call, pattern):
                continue
            if about != "*" and not any(fnmatchcase(each, about) for each in subjects()):
                continue
            counter = "skip" if skip else "times"
            self._db.execute(f"UPDATE faults SET {counter} = {counter} - 1 WHERE seq = ?", (seq,))
            if not skip:
                return Effect(effect), Fault(seq, json.loads(detail))
        return None

    def detail(self, effect: Effect, *subjects: str) -> Json:
        """The detail of a fault that is due for one of these subjects, or None."""
        due = self.take([effect], "", lambda: subjects)
        return due[1].detail if due else None

    def record(self, call: Call) -> None:
        seq = self._db.execute("INSERT INTO calls VALUES (NULL, ?, ?, ?, ?)", call).lastrowid or 0
        if seq % 1000 == 0:
            self._db.execute("DELETE FROM calls WHERE seq <= ?", (seq - _CALLS_KEPT,))

    def calls(self) -> list[Call]:
        rows = self._db.execute("SELECT name, subject, changing, error FROM calls ORDER BY seq")
        return [Call(name, subject, bool(changes), error) for name, subject, changes, error in rows]

    def forget_calls(self) -> None:
        self._db.execute("DELETE FROM calls")


def stored(error: errors.CloudError) -> Json:
    name = type(error).__name__
    if getattr(errors, name, None) is not type(error):
        raise TypeError(f"{name} is not one of the kinds in stoker.clouds.errors")
    delay = [error.retry_after] if isinstance(error, errors.RateLimited) else []
    return [name, str(error), *delay]


def error_from(detail: Json) -> errors.CloudError:
    name, *arguments = detail
    error: errors.CloudError = getattr(errors, name)(*arguments)
    return error
