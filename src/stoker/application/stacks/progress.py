"""Reads stacks as the command and the dashboard do: whole trees, and changes as they happen.

A cursor marks how far a reader has got. A request that passes one is held until there is news.
"""

import asyncio
import zlib

from sqlalchemy import Connection
from typing_extensions import TypedDict

from stoker.application.backend import Backend
from stoker.application.long_polling import first_of
from stoker.application.stacks.views import (
    BriefStackView,
    EventView,
    ResourceView,
    StackView,
    StackWithResources,
    brief_stack_view,
    event_view,
    path_order,
    resource_view,
    stack_view,
)
from stoker.model.errors import Unavailable
from stoker.store.db.notifier import EVERY_STACK, operations_topic, stack_topic
from stoker.store.queries import overview
from stoker.store.records import StackRecord

_PAGE = 1000
_MOST_EVENTS = 5000
_MOST_ACTIVE = 50
# While work goes on, changes are gathered for this long, so that following costs it little.
_GATHER_SECONDS = 0.1
_LONGEST_GATHER_SECONDS = 0.5


class StackPage(TypedDict):
    """`next` is the marker of the next page."""

    stacks: list[BriefStackView]
    next: str | None


class WatchedStackPage(StackPage):
    cursor: str


class StackTree(TypedDict):
    """`cursor` stands after the stack's last event."""

    stack: StackWithResources | StackView
    cursor: str


class _State(TypedDict):
    stack: StackView
    operation_id: str | None
    operations: list[str]
    operation_ids: list[str]
    active: list[ResourceView]
    active_count: int


class Progress(_State):
    """With `more`, further events can be had at once."""

    events: list[EventView]
    more: bool
    cursor: str


class QueuedWork(TypedDict):
    """The events of these operations follow `cursor`."""

    stack_id: str
    operation_ids: list[str]
    cursor: str


async def cursor_of(backend: Backend, stack: StackRecord) -> str:
    return str(await backend.database.read(overview.last_event, stack.root_id))


async def page_of_stacks(backend: Backend, project: str, marker: str | None) -> StackPage:
    """The live root stacks, newest first."""
    found = await backend.database.read(overview.live_roots, project, marker, _PAGE)
    following = found[-1].id if len(found) == _PAGE else None
    return {"stacks": list(map(brief_stack_view, found)), "next": following}


async def await_stacks(backend: Backend, project: str, after: str, wait: float) -> WatchedStackPage:
    """The first page, once it differs from the one that gave `after`, or after `wait` seconds."""
    deadline = asyncio.get_running_loop().time() + wait
    with backend.database.notifier.listening(EVERY_STACK) as changed:
        while True:
            changed.clear()
            page = await page_of_stacks(backend, project, None)
            cursor, left = _checksum(page), deadline - asyncio.get_running_loop().time()
            if cursor != after or not await first_of(left, changed, backend.stopping):
                return {**page, "cursor": cursor}
            if await first_of(_GATHER_SECONDS, backend.stopping):
                raise Unavailable("the server is stopping")


async def stack_tree(
    backend: Backend, stack: StackRecord, *, resources: bool, secrets: bool
) -> StackTree:
    shown = stack_view(stack, secrets=secrets)
    if resources:
        found = await backend.database.read(overview.resources_under, stack)
        found.sort(key=lambda each: path_order(each.path))
        listed = [resource_view(each.row, each.path, each.holder.name) for each in found]
        shown = StackWithResources(**shown, resources=listed)
    return {"stack": shown, "cursor": await cursor_of(backend, stack)}


async def await_progress(
    backend: Backend, stack: StackRecord, after: str, wait: float, *, brief: bool = False
) -> Progress:
    """What has happened since `after`. If that is nothing, it waits `wait` seconds for news.

    With `brief` it gives neither events nor resources, and only a change of the queue is news.
    """
    database, seen = backend.database, int(after.partition(".")[0] or 0)
    deadline = asyncio.get_running_loop().time() + wait
    with (
        database.notifier.listening(stack_topic(stack.root_id)) as changed,
        database.notifier.listening(operations_topic(stack.root_id)) as begun_or_ended,
    ):
        wakers = (begun_or_ended, backend.stopping, *([] if brief else [changed]))
        gathers = wait > 0 and not brief
        while True:
            if gathers and (pause := await database.read(_gather_seconds, stack.root_id)):
                await first_of(min(wait, pause), begun_or_ended)
            changed.clear()
            begun_or_ended.clear()
            now = await (
                database.read_row(overview.brief_progress, stack)
                if brief
                else database.read(overview.progress, stack, seen, _MOST_EVENTS, _MOST_ACTIVE)
            )
            progress = _progress(now, seen)
            left = deadline - asyncio.get_running_loop().time()
            if progress["cursor"] != after or not await first_of(left, *wakers):
                return progress
            if backend.stopping.is_set():
                raise Unavailable("the server is stopping")


def _gather_seconds(connection: Connection, root_id: str) -> float:
    """Each answer scans what is under way, so a larger operation is reported less often."""
    if not overview.unfinished(connection, root_id):
        return 0
    unsettled = overview.count_unsettled(connection, root_id)
    return min(_GATHER_SECONDS + unsettled / 2000, _LONGEST_GATHER_SECONDS)


def _progress(now: overview.Progress, seen: int) -> Progress:
    state: _State = {
        "stack": stack_view(now.stack),
        "operation_id": now.stack.operation_id,
        "operations": list(now.operations.values()),
        "operation_ids": list(now.operations),
        "active": [resource_view(each.row, each.path, each.holder.name) for each in now.active],
        "active_count": now.active_count,
    }
    # A wait can begin with no event, so the cursor also sums up the state that was shown.
    last = now.events[-1].seq if now.events else seen
    return {
        **state,
        "events": list(map(event_view, now.events)),
        "more": len(now.events) == _MOST_EVENTS,
        "cursor": f"{last}.{_checksum(state)}",
    }


def _checksum(shown: object) -> str:
    return f"{zlib.crc32(ascii(shown).encode()):x}"
