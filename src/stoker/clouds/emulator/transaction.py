"""Runs each emulated cloud call in one SQLite transaction."""

import sqlite3
from collections.abc import Callable, Coroutine, Sequence
from dataclasses import dataclass
from functools import wraps
from typing import Any, Concatenate, ParamSpec, TypeVar

from stoker.clouds.emulator.database import EmulatorDatabase
from stoker.clouds.emulator.ledger import Ledger, RegionSetup

P = ParamSpec("P")
R = TypeVar("R")


@dataclass(frozen=True)
class TransactionRunner:
    file: EmulatorDatabase
    setup: RegionSetup

    def ledger(self, db: sqlite3.Connection) -> Ledger:
        return Ledger(db, self.setup, self.file.recent)

    async def call(
        self, name: str, arguments: Sequence[object], work: Callable[[Ledger], R], *, changing: bool
    ) -> R:
        """Run a call as one transaction. A cloud extends this to add its own effects."""
        return await self.file.transact(lambda db: work(self.ledger(db)))

    async def scan(self, name: str, arguments: Sequence[object], work: Callable[[Ledger], R]) -> R:
        """Run a call that reads many objects, on another thread."""
        await self.call(name, arguments, lambda _: None, changing=False)
        return await self.file.scan(lambda db: work(self.ledger(db)))


class Capability:
    """Its calls are written as plain functions of the ledger, under `changes` or `reads`."""

    def __init__(self, runner: TransactionRunner) -> None:
        self.runner = runner


C = TypeVar("C", bound=Capability)
_Blocking = Callable[Concatenate[C, Ledger, P], R]
_Async = Callable[Concatenate[C, P], Coroutine[Any, Any, R]]


def changes(method: _Blocking[C, P, R]) -> _Async[C, P, R]:
    return _as_transaction(method, changing=True)


def reads(method: _Blocking[C, P, R]) -> _Async[C, P, R]:
    return _as_transaction(method, changing=False)


def _as_transaction(method: _Blocking[C, P, R], *, changing: bool) -> _Async[C, P, R]:
    @wraps(method)
    async def call(self: C, /, *args: P.args, **options: P.kwargs) -> R:
        return await self.runner.call(
            method.__name__,
            [*args, *options.values()],
            lambda ledger: method(self, ledger, *args, **options),
            changing=changing,
        )

    return call
