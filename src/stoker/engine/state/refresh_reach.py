"""Works out, from a root stack's definition alone, which of its resources a refresh can change.

A refresh changes no property and calls no cloud for a dependant. So most dependants only pass it
on, and it need neither read nor visit them.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

from stoker.catalog.catalog import Catalog
from stoker.catalog.checked import Checked, type_name
from stoker.engine.state.stack_node import with_hints
from stoker.model.values import JsonObject
from stoker.plugin import ResourceType
from stoker.plugin.private.nesting import NestingType
from stoker.template.blueprint import ResourceDefinition

_REACHES_KEPT = 64


class Reach(NamedTuple):
    checked: Checked  # Its graph has only the names to visit, and it has only the outputs to renew.
    read: frozenset[str]  # The names to visit, and all that they and those outputs read.


class Reaches:
    """`of` takes the names in the root stack that are, or that hold, the refresh's targets.

    With `enters` false, the caller has seen that no nested stack holds a type that `is_refreshed`.
    """

    def __init__(self, catalog: Catalog, checked: Checked, hints: JsonObject) -> None:
        self._catalog, self._checked, self._hints = catalog, checked, hints
        self.of = lru_cache(_REACHES_KEPT)(self._reach)

    @cached_property
    def _dependants(self) -> dict[str, list[str]]:
        found = defaultdict(list)
        for name, required in with_hints(self._checked, self._hints).requires.items():
            for each in required:
                found[each].append(name)
        return found

    def _reach(self, targets: frozenset[str], enters: bool = True) -> Reach:
        blueprint = self._checked.blueprint
        definitions = blueprint.resources
        targets = frozenset(each for each in targets if each in definitions)
        below = targets | self._below(targets, stop=lambda _: False)
        changing = {
            each for each in below if self._may_change(definitions[each], each in targets, enters)
        }
        readers = {
            each
            for each in below
            if (metadata := definitions[each].metadata) and metadata.references & changing
        }
        visited = targets | changing | readers
        requires: dict[str, set[str]] = {name: set() for name in sorted(visited)}
        for name in visited:
            for each in self._below([name], stop=visited.__contains__) & visited:
                requires[each].add(name)
        outputs = {k: v for k, v in blueprint.outputs.items() if v.value.references & changing}
        read = visited.union(
            *(_references(definitions[name]) for name in visited),
            *(output.value.references for output in outputs.values()),
        )
        graph = {name: frozenset(each) for name, each in requires.items()}
        return Reach(Checked(replace(blueprint, outputs=outputs), graph), read)

    def _below(self, names: Iterable[str], stop: Callable[[str], bool]) -> set[str]:
        """Their dependants at any distance, but for those behind a name at which to `stop`."""
        found, waiting = set[str](), list(names)
        for name in waiting:
            for each in self._dependants.get(name, ()):
                if each not in found:
                    found.add(each)
                    if not stop(each):
                        waiting.append(each)
        return found

    def _may_change(self, definition: ResourceDefinition, is_target: bool, enters: bool) -> bool:
        """Whether its attributes may. A nested template can read its own resource's metadata."""
        handler = self._catalog.find(type_name(definition))
        if isinstance(handler, NestingType) and (enters or is_target or definition.metadata):
            return True
        return is_refreshed(handler) or (is_target and handler.implements("refresh"))


def is_refreshed(handler: ResourceType[Any]) -> bool:
    """Whether `StackChanges` reads such a resource again where it only depends on a target."""
    return handler.implements("refresh") and not handler.uses_cloud


def _references(definition: ResourceDefinition) -> set[str]:
    """Unlike `requires`, they leave out what it only waits for."""
    policies = definition.update_policy, definition.creation_policy
    expressions = definition.properties, definition.metadata, *policies
    return {name for each in expressions if each for name in each.references}
