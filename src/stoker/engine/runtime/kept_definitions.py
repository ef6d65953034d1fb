"""Keeps compiled definitions in memory, so that a signal or a scaling step compiles nothing."""

from collections.abc import Sequence
from typing import NamedTuple

from stoker.catalog.checked import Checked
from stoker.engine.state.refresh_reach import Reaches
from stoker.model.values import JsonObject

_MOST_WEIGHT = 20_000  # Each unit stands for a few kilobytes of memory.
_LEAST_WEIGHT = 20
_TEXT_PER_UNIT = 1000


class Compiled(NamedTuple):
    checked: Checked
    zones: Sequence[str]
    hints: JsonObject


class Kept(NamedTuple):
    definition_id: str
    compiled: Compiled
    reaches: Reaches


class KeptDefinitions:
    """At most one for each root stack. The one that has gone unused for longest makes room."""

    def __init__(self) -> None:
        self._kept: dict[str, Kept] = {}
        self._weights: dict[str, int] = {}

    def get(self, root_id: str, definition_id: str | None) -> Kept | None:
        kept = self._kept.get(root_id)
        if kept is None or kept.definition_id != definition_id:
            return None
        self._kept[root_id] = self._kept.pop(root_id)
        return kept

    def keep(self, root_id: str, kept: Kept) -> None:
        self.forget(root_id)
        blueprint = kept.compiled.checked.blueprint
        weight = _LEAST_WEIGHT + len(blueprint.resources) + blueprint.text_length // _TEXT_PER_UNIT
        if weight <= _MOST_WEIGHT:
            while sum(self._weights.values()) + weight > _MOST_WEIGHT:
                self.forget(next(iter(self._kept)))
            self._kept[root_id], self._weights[root_id] = kept, weight

    def forget(self, root_id: str) -> None:
        self._kept.pop(root_id, None)
        self._weights.pop(root_id, None)
