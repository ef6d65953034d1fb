"""Chooses the zone that a new machine tries first, so as to spread its group."""

import hashlib
from collections import Counter
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager

from stoker.model import clock
from stoker.plugin import ResourceContext, Step
from stoker.resources.shared.concurrency import lock

_LARGE = 100
_WAVE_SECONDS = 1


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
        self.idle_since = 0.0
        self._zones: dict[str, str] = {}
        self._counts: Counter[str] = Counter()

    @property
    def is_large(self) -> bool:
        return len(self._zones) > _LARGE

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
# A large group's machines start in many waves, and each wave would list all those before it.
_between_waves: dict[object, ZoneCounts] = {}


@asynccontextmanager
async def zone_counts(
    step: ResourceContext, group: str, *, needed: bool
) -> AsyncIterator[ZoneCounts]:
    loading = lock("zones", group)
    for key, each in list(_between_waves.items()):
        if clock.steady() > each.idle_since + _WAVE_SECONDS:
            del _between_waves[key]
    counts = _in_use.setdefault(loading, _between_waves.pop(loading, ZoneCounts()))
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
            if counts.is_large:
                _between_waves[loading], counts.idle_since = counts, clock.steady()


def _label(*parts: str) -> str:
    return hashlib.sha256("/".join(parts).encode()).hexdigest()[:24]
