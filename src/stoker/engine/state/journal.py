"""A walker's writes: gathered in memory, then committed in order, in fenced batches."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from operator import attrgetter
from typing import Any, TypeVar

from sqlalchemy import Connection

from stoker.engine.runtime.pacing import Pacer
from stoker.model.backoff import Backoff
from stoker.model.errors import Unavailable
from stoker.model.values import JsonObject
from stoker.store.db.bulk import BulkInsert, delete_by_id
from stoker.store.db.database import Database
from stoker.store.db.notifier import stack_topic
from stoker.store.queries.stacks import SAVE_RESOURCES, add_events, has_event, lock_epoch
from stoker.store.records import STACK_FIELDS, EventRecord, ResourceRecord, StackRecord
from stoker.store.tables.stacks import resources, stacks

T = TypeVar("T")
log = logging.getLogger(__name__)

_LINGER = 0.01  # How long a result waits to share a commit with its dependants' intents.
_OUTAGE_BACKOFF = Backoff(first=0.05, longest=2)
_BACKLOG = 200  # Rows, beyond which a walker starts nothing until they are written.
_QUIET_TURNS = 3  # Of the event loop. A step takes about so many from one write to its next.
_SAVE_STACKS = BulkInsert(stacks, STACK_FIELDS, overwrite=True)
_SAVE_DESCRIBED_STACKS = BulkInsert(stacks, (*STACK_FIELDS, "document"), overwrite=True)
_stack_row = attrgetter(*STACK_FIELDS)


class Fenced(Exception):
    """Another walker has taken the stack. This one must write nothing more."""


async def retry_outages(attempt: Callable[[], Awaitable[T]]) -> T:
    """Work pauses while the database is away, however long that is."""
    failures = 0
    while True:
        try:
            return await attempt()
        except Unavailable as error:
            log.warning("pausing: %s", error)
        await asyncio.sleep(_OUTAGE_BACKOFF.pause(failures := failures + 1))


class _Batch:
    def __init__(self) -> None:
        self.resources: dict[str, ResourceRecord | None] = {}  # None drops the row.
        self.stacks: dict[str, StackRecord] = {}
        self.documents: dict[str, JsonObject] = {}
        self.events: list[EventRecord] = []
        self.changes: list[Callable[[Connection], object]] = []
        self.results: list[Any] = []
        self.awaited = False
        self.sleepers: list[asyncio.Future[None]] = []

    def ended(self) -> asyncio.Future[None]:
        self.sleepers.append(asyncio.get_running_loop().create_future())
        return self.sleepers[-1]

    def __bool__(self) -> bool:
        return bool(self.resources or self.stacks or self.events or self.changes)


class Journal:
    def __init__(self, database: Database, root_id: str, epoch: int) -> None:
        self._database, self._root_id, self._epoch = database, root_id, epoch
        self._batch = _Batch()
        self._pacer = Pacer()
        self._writing: _Batch | None = None
        self._task: asyncio.Task[None] | None = None
        self._timer: asyncio.TimerHandle | None = None
        self.error: Exception | None = None  # Once set, nothing more is written.
        self.on_error: Callable[[], None] = lambda: None
        self.waits_for_space = True  # It commits nothing while the disk is full.

    def put(self, record: ResourceRecord) -> None:
        """The record is read when the batch closes, so changes until the next await count."""
        self._open().resources[record.id] = record

    def drop(self, record: ResourceRecord) -> None:
        self._open().resources[record.id] = None

    def put_stack(self, record: StackRecord, document: JsonObject | None = None) -> None:
        """For nested stacks. Requests write to the root's row too, so only `write` changes that."""
        self._open().stacks[record.id] = record
        if document is not None:
            self._batch.documents[record.id] = document

    def add_event(self, event: EventRecord) -> None:
        self._open().events.append(event)

    async def flush(self) -> None:
        """Return once all that was put so far is on disk."""
        batch = self._batch or self._writing
        if batch is not None and not self.error:
            batch.awaited = True
            self._start()
            await batch.ended()
        if self.error:
            raise self.error

    async def write(self, change: Callable[[Connection], T]) -> T:
        """Commit a change together with all that was put so far. It must not raise."""
        batch = self._batch
        position = len(batch.changes)
        batch.changes.append(change)
        await self.flush()
        result: T = batch.results[position]
        return result

    async def yield_to_loop(self) -> None:
        """Give the event loop a turn, and the writer time to catch up."""
        if len(self._batch.resources) > _BACKLOG and self._writing is not None:
            await self._writing.ended()
        else:
            await self._pacer.next_turn()

    async def yield_to_writer(self) -> None:
        """As `yield_to_loop`, and wait too for the commit that any step is waiting for."""
        await self.yield_to_loop()
        batch = self._batch if self._batch.awaited else self._writing
        if batch is not None and not self.error:
            await batch.ended()

    def close(self) -> None:
        """Forget what was not yet written, as a crash would."""
        self.error = self.error or Fenced()
        for pending in (self._timer, self._task):
            if pending:
                pending.cancel()

    def _open(self) -> _Batch:
        if self._timer is None:
            self._timer = asyncio.get_running_loop().call_later(_LINGER, self._linger_over)
        return self._batch

    def _linger_over(self) -> None:
        self._batch.awaited = True
        self._start()

    def _start(self) -> None:
        if self._task is None and not self.error:
            self._task = asyncio.create_task(self._drain())

    async def _drain(self) -> None:
        while self._batch.awaited and not self.error:
            await self._gather()
            if self._timer:
                self._timer.cancel()
            batch, self._batch, self._timer = self._batch, _Batch(), None
            self._writing = batch
            try:
                await self._commit(batch)
            except Exception as error:
                self.error = error
                self._pacer.wake(self._batch.sleepers)
                self.on_error()
            self._writing = None
            self._pacer.wake(batch.sleepers)
        self._task = None

    async def _gather(self) -> None:
        """Let the steps that are ready join the batch, for as long as it grows. It never idles."""
        batch, size = self._batch, 1
        while size < len(batch.resources) < _BACKLOG:
            size = len(batch.resources)
            for _ in range(_QUIET_TURNS):
                await self._pacer.next_turn()

    async def _commit(self, batch: _Batch) -> None:
        # Rows are read here, on the event loop, where nothing else is changing them.
        kept = [record.to_row() for record in batch.resources.values() if record]
        dropped = [key for key, record in batch.resources.items() if record is None]
        documents = batch.documents
        described = [(*_stack_row(batch.stacks[key]), documents[key]) for key in documents]
        others = [
            _stack_row(record) for key, record in batch.stacks.items() if key not in documents
        ]

        tried = False

        def commit(connection: Connection) -> list[object]:
            nonlocal tried
            if lock_epoch(connection, self._root_id) != self._epoch:
                raise Fenced
            _SAVE_DESCRIBED_STACKS.run(connection, described)
            _SAVE_STACKS.run(connection, others)
            SAVE_RESOURCES.run(connection, kept)
            delete_by_id(connection, resources, dropped)
            # An earlier try may have been committed, with only its answer lost.
            if not (tried and batch.events and has_event(connection, batch.events[-1])):
                add_events(connection, batch.events)
            tried = True
            return [change(connection) for change in batch.changes]

        def attempt() -> Awaitable[list[object]]:
            if self.waits_for_space:
                self._database.require_space()
            return self._database.write(commit)

        batch.results = await retry_outages(attempt)
        self._database.notifier.notify(stack_topic(self._root_id))
