"""Visits the nodes of a graph, each after all that it requires, as many at once as that allows."""

import asyncio
from collections import deque
from collections.abc import Callable, Collection, Coroutine, Hashable, Mapping
from typing import Any, TypeVar

from stoker.engine.apply.halt import Cause, Halt, Halted
from stoker.engine.runtime.pacing import STEPS_PER_TURN
from stoker.engine.state.journal import Journal

K = TypeVar("K", bound=Hashable)

# Beyond so many, only a few more start for each commit. While they wait for a cloud, their number
# soon grows. While they need the processor they finish as fast, and few are held in memory.
_MANY_VISITS = 64
_GROWTH = 1 / 16


async def walk_graph(
    requires: Mapping[K, Collection[K]],
    visit: Callable[[K], Coroutine[Any, Any, None]],
    halt: Halt,
    journal: Journal,
    tolerated: tuple[type[Exception], ...] = (),
) -> list[Exception]:
    """The first error sets `halt`, and is raised once the visits under way have ended.

    A `tolerated` error only skips the nodes that require its own, and is returned.

    A requirement that is not itself a node counts as met. A cycle is broken at its last node.
    """
    unmet: dict[K, int] = {}
    dependants: dict[K, list[K]] = {}
    for key, required in requires.items():
        unmet[key] = 0
        for each in required:
            if each in requires:
                unmet[key] += 1
                dependants.setdefault(each, []).append(key)
    ready = deque(key for key, count in unmet.items() if not count)
    running: set[Any] = set()  # Of tasks.
    errors: list[Exception] = []
    passed_over: list[Exception] = []
    changed = asyncio.Event()

    def skip_after(key: K) -> None:
        skipped = [key]
        while skipped:
            for each in dependants.pop(skipped.pop(), ()):
                if unmet.pop(each, None) is not None:
                    skipped.append(each)

    def take() -> K:
        del unmet[key := ready.popleft()]
        return key

    async def work(key: K) -> None:
        """A task goes on to the next ready node, since a new one costs as much as a short visit."""
        try:
            for left in reversed(range(STEPS_PER_TURN)):
                await run(key)
                if not (left and ready) or halt.cause or len(running) > _MANY_VISITS:
                    break
                key = take()
                if ready:
                    changed.set()
        finally:
            running.discard(asyncio.current_task())
            changed.set()

    async def run(key: K) -> None:
        try:
            halt.check()
            await visit(key)
        except tolerated as error:
            passed_over.append(error)
            skip_after(key)
        except Exception as error:
            errors.append(error)
            if not isinstance(error, Halted):
                halt.set(Cause.FAILED)
        else:
            for each in dependants.pop(key, ()):
                if each in unmet:
                    unmet[each] -= 1
                    if not unmet[each]:
                        ready.append(each)

    try:
        instant = False  # The last visits waited for nothing, so one task fills a turn.
        while running or (unmet and not halt.cause):
            if not running and not ready:
                ready.append(_last_on_a_cycle(requires, unmet))
            starts = 1 if instant else max(STEPS_PER_TURN, int(len(running) * _GROWTH))
            for _ in range(0 if halt.cause else min(len(ready), starts)):
                running.add(asyncio.create_task(work(take())))
            if ready and not halt.cause:
                many = len(running) > _MANY_VISITS
                await (journal.yield_to_writer() if many else journal.yield_to_loop())
                instant = not running
            else:
                changed.clear()
                await changed.wait()
                instant = False
    except BaseException:
        for task in running:
            task.cancel()
        if running:
            await asyncio.wait(running)
        raise
    if errors:
        raise next((each for each in errors if not isinstance(each, Halted)), errors[0])
    if unmet:
        halt.check()
    return passed_over


def _last_on_a_cycle(requires: Mapping[K, Collection[K]], unmet: Mapping[K, int]) -> K:
    """Every node in `unmet` waits for another one there."""
    trail: dict[K, int] = {}
    key = next(iter(unmet))
    while key not in trail:
        trail[key] = len(trail)
        key = next(each for each in requires[key] if each in unmet)
    cycle = set(list(trail)[trail[key] :])
    return next(each for each in reversed(list(unmet)) if each in cycle)


def reversed_graph(requires: Mapping[K, Collection[K]]) -> dict[K, list[K]]:
    required_by: dict[K, list[K]] = {key: [] for key in requires}
    for key, required in requires.items():
        for each in required:
            if each in required_by:
                required_by[each].append(key)
    return required_by
