"""Chooses the zone that a new machine tries first, so as to spread its group."""

import hashlib
from collections import Counter
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager

from stoker.plugin import ResourceContext, Step
from stoker.resources.shared.concurrency import lock


def spread_group(step: Step) -> str:
    """One label for the same machine in each member of a group, or else for a stack's machines."""
    names = step.path.split("/")
    names[(step.member_path or step.path).count("/")] = "*"
    return _label(step.root_id, *names)


def slot(path: str) -> str:
    return _label(path)


class ZoneCounts:
    """The zones of a group's machines, counting those that this process is about to start."""

    def __init__(self) -> None:
        self.users = 0
        self.loaded = False
        self._zones: dict[str, str] = {}
        self._counts: Counter[str] = Counter()

    def load(self, placements: Mapping[str, str]) -> None:
        self._zones.update(placements)
        self._counts, self.loaded = Counter(self._zones.values()), True

    def _record(self, slot: str, zone: str) -> None:
        if slot in self._zones:
            self._counts[self._zones[slot]] -= 1
        self._zones[slot] = zone
        self._counts[zone] += 1

    def choose(self, slot: str, zones: Sequence[str], *, spread: bool) -> str:
        """The emptiest zone, or the first. A replacement stays in the zone of the old volumes."""
        before = self._zones.get(slot)
        zone = min(zones, key=lambda each: (each != before, spread and self._counts[each]))
        self._record(slot, zone)
        return zone


# Machines that start together share one count, so that it takes one call and they see each
# other. It is kept under the lock that they share, and dropped when the last of them is done.
_in_use: dict[object, ZoneCounts] = {}


@asynccontextmanager
async def zone_counts(
    step: ResourceContext, group: str, *, needed: bool
) -> AsyncIterator[ZoneCounts]:
    loading = lock("zones", group)
    counts = _in_use.setdefault(loading, ZoneCounts())
    counts.users += 1
    try:
        async with loading:
            if needed and not counts.loaded:
                counts.load(await step.cloud.compute.placements(step.token.project, group))
        yield counts
    finally:
        counts.users -= 1
        if not counts.users:
            del _in_use[loading]


def _label(*parts: str) -> str:
    return hashlib.sha256("/".join(parts).encode()).hexdigest()[:24]
