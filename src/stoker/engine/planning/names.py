"""Ties a property that calls an object by its fixed name to the resource that has the name.

Names need not be unique, so a replacement shares its name with the old object for a while. The
binding says which of them a resource means, and when it has to follow to the other.
"""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from functools import cache
from typing import Any, NamedTuple, TypeAlias

from stoker.catalog.checked import Validation
from stoker.engine.state.resource_node import ResourceNode
from stoker.model.claims import NameBinding
from stoker.model.errors import NotFound
from stoker.model.notes import Path, substitute
from stoker.model.values import UNKNOWN, Json, JsonObject
from stoker.plugin import Properties, ResourceType
from stoker.plugin.shape import Shape, shape_of
from stoker.store.records import Condition

# Where a value holds references: their kind, or the same for each key. None stands for any item.
_Places: TypeAlias = "str | Mapping[str | None, _Places]"


class _Reference(NamedTuple):
    path: Path
    property: str
    kind: str
    name: str


class Names:
    """An index of a copied subtree answers from `outer` for the resources that it lacks."""

    def __init__(self, outer: "Names | None") -> None:
        self._outer = outer
        self._by_name: dict[tuple[str, str], dict[str, ResourceNode]] = defaultdict(dict)
        # The resources that are known to stay. Another may yet be retired when its stack is walked.
        self._confirmed: set[str] = set()

    def index(self, node: ResourceNode) -> None:
        if name := _fixed_name(node):
            self._by_name[name][node.key] = node

    def confirm(self, node: ResourceNode) -> None:
        if _fixed_name(node):
            self._confirmed.add(node.key)

    def bind(self, node: ResourceNode, handler: ResourceType[Any], given: JsonObject) -> None:
        """Call it before the properties are applied."""
        if not (self._by_name or self._outer):
            node.record.state.names = ()
            return
        found = ((e, self._meant(node, e.kind, e.name)) for e in self._references(handler, given))
        node.record.state.names = [_binding(each, holder) for each, holder in found if holder]

    def complete(self, node: ResourceNode) -> bool:
        """Bind the names that were applied with no holder in view. Returns whether it did."""
        state, added = node.record.state, []
        known = {each[:3] for each in state.names}
        with suppress(NotFound):  # Its plug-in is not installed, which its next action reports.
            for each in self._references(node.handler, state.properties):
                if each[1:] not in known and (holders := self._holders(node, *each[2:])):
                    added.append(_binding(each, min(holders, key=lambda e: e.created_at)))
        state.names = [*state.names, *added] if added else state.names
        return bool(added)

    def named_by(self, node: ResourceNode) -> Iterator[ResourceNode]:
        for each in self._references(node.handler, node.record.state.properties):
            yield from self._holders(node, each.kind, each.name)

    def moved(self, node: ResourceNode) -> Iterator[tuple[str, bool]]:
        """Each property with a name that now means another object, and whether that is sure."""
        for each in node.record.state.names:
            holder = self._meant(node, each.kind, each.name)
            if holder and not holder.leaving and holder.id != each.id:
                yield each.property, not holder.tentative

    def with_ids(
        self, node: ResourceNode | None, handler: ResourceType[Any], given: JsonObject
    ) -> JsonObject:
        """The properties as they would be if they referred to each such resource by its id."""
        if not (self._by_name or self._outer):
            return given
        found = ((e, self._meant(node, e.kind, e.name)) for e in self._references(handler, given))
        ids = {each.path: holder.id or UNKNOWN for each, holder in found if holder}
        result: JsonObject = substitute(given, ids)
        return result

    def _meant(self, user: ResourceNode | None, kind: str, name: str) -> ResourceNode | None:
        """The holder that it is bound to for as long as that stays, and otherwise the nearest."""
        bound = {each.holder for each in user.record.state.names} if user else ()
        return max(
            self._holders(user, kind, name),
            key=lambda each: (
                not each.leaving,
                self._is_confirmed(each),
                each.key in bound,
                user is not None and each.stack is user.stack,
                each.created_at,
            ),
            default=None,
        )

    def _is_confirmed(self, node: ResourceNode) -> bool:
        return node.key in self._confirmed or bool(self._outer and self._outer._is_confirmed(node))

    def _holders(self, user: ResourceNode | None, kind: str, name: str) -> list[ResourceNode]:
        return [
            each
            for each in self._indexed((kind, name)).values()
            if each.attached
            and each.record.state.condition in (Condition.SOUND, Condition.BROKEN)
            and _fixed_name(each) == (kind, name)
            and (user is None or user.stack.identity.region == each.stack.identity.region)
        ]

    def _indexed(self, name: tuple[str, str]) -> dict[str, ResourceNode]:
        own = self._by_name.get(name, {})
        return self._outer._indexed(name) | own if self._outer else own

    def _references(self, handler: ResourceType[Any], given: JsonObject) -> Iterator[_Reference]:
        if not (self._by_name or self._outer):
            return
        for path, kind, name in _found(_places_in(handler.properties), given, ()):
            if self._indexed((kind, name)):
                field = shape_of(handler.properties).at(path[:1])
                yield _Reference(path, (field and field.renamed_to) or str(path[0]), kind, name)


def names_given(validation: Validation) -> set[tuple[str, str]]:
    """The kinds and fixed names of the objects that the templates make."""
    return set(filter(None, (e.type.fixed_name(e.properties) for e in validation.resources)))


def paths_naming(
    names: Collection[tuple[str, str]], handler: ResourceType[Any], given: JsonObject
) -> list[Path]:
    found = _found(_places_in(handler.properties), given, ()) if names else ()
    return [path for path, kind, name in found if (kind, name) in names]


def _binding(reference: _Reference, holder: ResourceNode) -> NameBinding:
    return NameBinding(reference.property, reference.kind, reference.name, holder.key, holder.id)


def _fixed_name(node: ResourceNode) -> tuple[str, str] | None:
    try:
        return node.handler.fixed_name(node.record.state.properties)
    except NotFound:
        return None


@cache
def _places_in(model: type[Properties]) -> _Places:
    return _places(shape_of(model))


def _places(shape: Shape) -> _Places:
    if shape.refers_to:
        return shape.refers_to
    fields = shape.fields or {}
    parts: dict[str | None, Shape] = {
        name: fields[each.renamed_to or name] for name, each in fields.items()
    }
    parts |= {None: shape.item} if shape.item else {}
    return {name: found for name, each in parts.items() if (found := _places(each))}


def _found(places: _Places, value: Json, path: Path) -> Iterator[tuple[Path, str, str]]:
    if isinstance(places, str):
        if isinstance(value, str):
            yield path, places, value
    elif isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            if inner := places.get(None) or places.get(str(key)):
                yield from _found(inner, item, (*path, key))
