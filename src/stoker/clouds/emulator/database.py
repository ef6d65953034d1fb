"""The SQLite file that holds an emulated cloud, and that several processes may share."""

import asyncio
import os
import sqlite3
import threading
import time
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import closing
from itertools import islice
from pathlib import Path
from typing import Any, TypeVar

from stoker.clouds.errors import Invalid, Transient

R = TypeVar("R")
Work = Callable[[sqlite3.Connection], R]

FORMAT = 1
_LOCK_TIMEOUT = 30.0  # Seconds to wait for another process to let go of the file.
_RETRY = 0.002
_RECENT_SECONDS = 1
_BATCH = 64  # A longer transaction holds up the event loop for more than it saves.

_TABLES = (
    """CREATE TABLE things (seq INTEGER PRIMARY KEY, id TEXT UNIQUE, region TEXT, kind TEXT,
        project TEXT, name TEXT, token TEXT, preset INTEGER, data TEXT)""",
    "CREATE INDEX things_by_name ON things (kind, name)",
    "CREATE INDEX things_by_token ON things (token)",
    """CREATE TABLE links (target TEXT, kind TEXT, source TEXT REFERENCES things (id)
        ON DELETE CASCADE, PRIMARY KEY (target, kind, source)) WITHOUT ROWID""",
    "CREATE INDEX links_by_source ON links (source)",
    """CREATE TABLE notes (id TEXT REFERENCES things (id) ON DELETE CASCADE, key TEXT, value TEXT,
        PRIMARY KEY (id, key))""",
    """CREATE TABLE leases (subnet TEXT, address TEXT, holder TEXT REFERENCES things (id)
        ON DELETE CASCADE DEFERRABLE INITIALLY DEFERRED, PRIMARY KEY (subnet, address))""",
    "CREATE INDEX leases_by_holder ON leases (holder)",
)
# It repeats what the instances say, so a file that lacks it gets it when it is opened.
_PLACEMENTS = (
    """CREATE TABLE placements (spread_group TEXT, project TEXT, region TEXT, slot TEXT, zone TEXT,
        id TEXT REFERENCES things (id) ON DELETE CASCADE,
        PRIMARY KEY (spread_group, project, region, id)) WITHOUT ROWID""",
    "CREATE INDEX placements_by_id ON placements (id)",
    """INSERT INTO placements SELECT json_extract(data, '$.spread_group_id'), project, region,
        json_extract(data, '$.slot'), json_extract(data, '$.zone'), id
        FROM things WHERE kind = 'instance' AND json_extract(data, '$.spread_group_id') > '' """,
)


class _Busy(Exception):
    """Another thread or process is in a transaction."""


class EmulatorDatabase:
    """Transactions are short, so they run on the caller's thread. Waiting for another process
    never holds up an event loop. The file opens on first use."""

    def __init__(self, path: Path, more_tables: Sequence[str] = ()) -> None:
        self.path = path
        self._tables = (*_TABLES, *more_tables)
        self.recent: dict[str, Any] = {}  # For each `Ledger`. It is emptied soon after any work.
        self._emptied_at = 0.0
        self._lock = threading.Lock()
        self._connection: sqlite3.Connection | None = None
        self._queues: dict[
            asyncio.AbstractEventLoop, deque[tuple[Work[Any], asyncio.Future[Any]]]
        ] = {}

    async def transact(self, work: Work[R]) -> R:
        """Work that arrives together shares a commit, which costs more than the work does."""
        loop = asyncio.get_running_loop()
        answer: asyncio.Future[R] = loop.create_future()
        if loop not in self._queues:
            self._queues[loop] = deque()
            loop.call_soon(self._gather, loop, 0)
        self._queues[loop].append((work, answer))
        return await answer

    def transact_now(self, work: Work[R]) -> R:
        deadline = time.monotonic() + _LOCK_TIMEOUT
        while True:
            try:
                return self._attempt(work, deadline)
            except _Busy:
                time.sleep(_RETRY)

    async def scan(self, work: Work[R]) -> R:
        """A long read of one moment's state, on another thread. It holds up no writer."""

        def read() -> R:
            with closing(sqlite3.connect(self.path, _LOCK_TIMEOUT, isolation_level=None)) as db:
                db.execute("BEGIN")
                return work(db)

        return await asyncio.to_thread(read)

    def close(self) -> None:
        with self._lock:
            if self._connection:
                self._connection.close()
            self._connection = None

    def _gather(self, loop: asyncio.AbstractEventLoop, before: int) -> None:
        """Let more work join, for as long as each turn of the loop brings some."""
        if before < (waiting := len(self._queues[loop])) < _BATCH:
            loop.call_soon(self._gather, loop, waiting)
        else:
            self._serve(loop, time.monotonic() + _LOCK_TIMEOUT)

    def _serve(self, loop: asyncio.AbstractEventLoop, deadline: float) -> None:
        queue = self._queues[loop]
        batch = list(islice(queue, _BATCH))
        try:
            results = self._attempt(
                lambda db: [_in_savepoint(db, *each) for each in batch], deadline
            )
        except _Busy:
            loop.call_later(_RETRY, self._serve, loop, deadline)
            return
        except Exception as error:
            results = [(None, error)] * len(batch)
        for value, failure in results:
            _, answer = queue.popleft()
            if answer.cancelled():
                continue
            if failure:
                answer.set_exception(failure)
            else:
                answer.set_result(value)
        if queue:
            loop.call_soon(self._gather, loop, 0)
        else:
            del self._queues[loop]
            if (now := time.monotonic()) > self._emptied_at:
                self._emptied_at = now + _RECENT_SECONDS
                loop.call_later(_RECENT_SECONDS, self.recent.clear)

    def _attempt(self, work: Work[R], deadline: float) -> R:
        if time.monotonic() > deadline:
            raise Transient(f"{self.path} stays locked by another process")
        if not self._lock.acquire(blocking=False):
            raise _Busy
        try:
            db = self._connection = self._connection or self._open()
            db.execute("BEGIN IMMEDIATE")
            with db:
                return work(db)
        except (sqlite3.OperationalError, OSError) as error:
            if getattr(error, "sqlite_errorcode", 0) & 0xFF == sqlite3.SQLITE_BUSY:
                raise _Busy from None
            raise Invalid(f"{self.path} cannot be used: {error}") from error
        finally:
            self._lock.release()

    def _open(self) -> sqlite3.Connection:
        self.path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        if not self.path.exists():  # It holds user data, and so perhaps secrets.
            os.close(os.open(self.path, os.O_CREAT | os.O_WRONLY, 0o600))
        db = sqlite3.connect(self.path, 0, isolation_level=None, check_same_thread=False)
        try:
            self._prepare(db)
        except BaseException as error:
            db.close()
            if getattr(error, "sqlite_errorcode", 0) == sqlite3.SQLITE_NOTADB:
                raise Invalid(f"{self.path} is not an emulated cloud's file") from None
            raise
        return db

    def _prepare(self, db: sqlite3.Connection) -> None:
        db.execute("PRAGMA foreign_keys = ON")
        db.execute("PRAGMA temp_store = MEMORY")
        db.execute("BEGIN IMMEDIATE")
        with db:
            (version,) = db.execute("PRAGMA user_version").fetchone()
            if version == 0 and not db.execute("SELECT 1 FROM sqlite_master").fetchone():
                for statement in self._tables:
                    db.execute(statement)
                db.execute(f"PRAGMA user_version = {FORMAT}")
            elif version != FORMAT:
                raise Invalid(f"{self.path} is not an emulated cloud's file in format {FORMAT}")
            if not db.execute("SELECT 1 FROM sqlite_master WHERE name = 'placements'").fetchone():
                for statement in _PLACEMENTS:
                    db.execute(statement)
        db.execute("PRAGMA journal_mode = WAL")
        db.execute("PRAGMA synchronous = NORMAL")


def _in_savepoint(
    db: sqlite3.Connection, work: Work[Any], answer: asyncio.Future[Any]
) -> tuple[Any, Exception | None]:
    """Work that raises leaves no trace, and does not spoil the rest of its batch."""
    if answer.cancelled():
        return None, None
    db.execute("SAVEPOINT work")
    try:
        return work(db), None
    except sqlite3.OperationalError:
        raise
    except Exception as error:
        db.execute("ROLLBACK TO work")
        return None, error
    finally:
        if db.in_transaction:
            db.execute("RELEASE work")
