"""Spaces out the refreshes of a stack, so that a burst of signals shares a few of them.

After each refresh the stack rests in proportion to what that one cost. A lone signal never waits.
"""

import asyncio
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from stoker.engine.runtime.context import EngineContext
from stoker.engine.state.journal import retry_outages
from stoker.model import clock
from stoker.store.queries.operations import queue_of
from stoker.store.records import OperationRecord

_REST_PER_CPU_SECOND = 20
_LONGEST_REST = 5


@contextmanager
def metered(context: EngineContext, operation: OperationRecord) -> Iterator[None]:
    """Wrap an operation's run. Only a refresh earns its stack a rest."""
    began = time.process_time()
    yield
    if operation.options.refresh:
        rest = min((time.process_time() - began) * _REST_PER_CPU_SECOND, _LONGEST_REST)
        now = clock.steady()
        context.resting = {id: until for id, until in context.resting.items() if until > now}
        context.resting[operation.root_id] = now + rest


async def rest(context: EngineContext, operation: OperationRecord, changed: asyncio.Event) -> None:
    """A refresh waits out its stack's rest, unless that would hold up another operation."""
    left = context.resting.get(operation.root_id, 0) - clock.steady()
    if not operation.options.refresh or left <= 0:
        return
    with suppress(TimeoutError):
        async with asyncio.timeout(left):
            while await retry_outages(lambda: _is_alone(context, operation)):
                await changed.wait()
                changed.clear()


async def _is_alone(context: EngineContext, operation: OperationRecord) -> bool:
    queue = await context.database.read_row(queue_of, operation.root_id)
    return [each.id for each in queue] == [operation.id]
