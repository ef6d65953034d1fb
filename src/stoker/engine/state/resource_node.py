"""One resource of a tree, as expressions, nesting types and the walker see it."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from stoker.model.claims import RECORDED
from stoker.model.ids import short_id
from stoker.model.notes import NOT_FOUND, load_notes, part, within
from stoker.model.states import Action, Status
from stoker.model.values import UNKNOWN, Json, JsonObject, Marked, follow
from stoker.plugin import Properties, ResourceType
from stoker.plugin.private.nesting import NestingType
from stoker.store.records import Condition, ResourceRecord
from stoker.template.blueprint import EvaluationError

if TYPE_CHECKING:
    from stoker.engine.state.stack_node import StackNode


class NotLoaded(Exception):
    """An expression needs all the resources of a stack, of which only some have been read."""

    def __init__(self, stack: "StackNode") -> None:
        self.stack = stack


class ResourceNode:
    __slots__ = ("child", "conditional", "record", "stack", "tentative", "unknown")

    def __init__(self, record: ResourceRecord, stack: "StackNode") -> None:
        self.record = record
        self.stack = stack
        self.child: StackNode | None = None
        # In a plan, the attributes that cannot be known yet. True means all but the predicted.
        self.unknown: frozenset[str] | bool = False
        self.conditional = False  # In a plan, whether it exists at all depends on an unknown.
        self.tentative = False  # In a plan, its change or its removal depends on an unknown.

    @property
    def handler(self) -> ResourceType[Any]:
        return self.stack.tree.catalog.find(self.record.kind)

    @property
    def key(self) -> str:
        return self.record.id

    @property
    def name(self) -> str:
        return self.record.name

    @property
    def type(self) -> str:
        return self.record.state.implementation or self.record.type

    @property
    def id(self) -> str | None:
        return self.record.physical_id

    @property
    def action(self) -> Action:
        return self.record.action

    @property
    def status(self) -> Status:
        return self.record.status

    @property
    def created_at(self) -> float:
        return self.record.created_at

    @property
    def properties(self) -> JsonObject:
        return (
            {} if self.absent else self.handler.properties.normalised(self.record.state.properties)
        )

    @property
    def secret(self) -> frozenset[str]:
        return frozenset(self.record.state.secret)

    @property
    def metadata(self) -> Marked:
        return Marked(self.record.state.metadata, self.record.state.secret_metadata)

    @property
    def data(self) -> Mapping[str, Json]:
        return self.record.state.data

    @property
    def path(self) -> tuple[str, ...]:
        return (*self.stack.path, self.record.name)

    @property
    def member_path(self) -> str | None:
        """The path of the nearest member of a group that is this resource, or holds it."""
        node = self
        while holder := node.stack.parent:
            if isinstance(holder.handler, NestingType) and holder.handler.is_group:
                return "/".join(node.path)
            node = holder
        return None

    @property
    def placement_hints(self) -> Sequence[JsonObject]:
        if not self.stack.tree.hints:
            return ()
        stored = self.stack.hints.get("placement", {}).get(self.name, ())
        hints = ({key: self._hinted(value) for key, value in each.items()} for each in stored)
        return [each for each in hints if "" not in each.values()]

    def _hinted(self, value: Json) -> Json:
        """Empty for a RECORDED attribute that has no value."""
        if not (isinstance(value, dict) and RECORDED in value):
            return value
        way, *attribute = value[RECORDED]
        source = self.stack.resource_at(way)
        return (source and follow(source.record.state.attributes, attribute)) or ""

    @property
    def absent(self) -> bool:
        return self.record.state.condition == Condition.ABSENT

    @property
    def attached(self) -> bool:
        """Whether it is still in its stack, which it is until it has been deleted."""
        stack = self.stack
        return stack.resources.get(self.name) is self or self in stack.retired.get(self.name, ())

    @property
    def leaving(self) -> bool:
        """Whether it, or a stack around it, is retired."""
        holder = self.stack.parent
        return not self.record.current or (holder is not None and holder.leaving)

    def known_as(self) -> list[str]:
        try:
            reference = self.reference().value
        except EvaluationError:
            reference = None
        return [each for each in (self.id, reference) if isinstance(each, str)]

    def parsed(self) -> Properties:
        return self.handler.properties.from_stored(self.record.state.properties)

    def physical_name(self, limit: int = 255) -> str:
        return physical_name(self.stack.record.name, self.record, limit)

    def reference(self) -> Marked:
        if self.conditional:
            return Marked(UNKNOWN, self.record.state.secret_reference)
        if self.absent:
            return Marked(UNKNOWN if self.unknown else None)
        handler, state = self.handler, self.record.state
        if isinstance(handler, NestingType) and self.child:
            return handler.nested_reference(self)
        if state.reference is not None:
            return Marked(state.reference, state.secret_reference)
        return Marked(UNKNOWN if self.unknown is True and not self.id else self.id)

    def attribute(self, name: str, path: Sequence[Json] = ()) -> Marked:
        found = self._attribute(name, path)
        return Marked(UNKNOWN, found.secret) if self.conditional else found

    def _attribute(self, name: str, path: Sequence[Json]) -> Marked:
        if self.absent and not self.unknown:
            return NOT_FOUND
        handler, state = self.handler, self.record.state
        if isinstance(handler, NestingType):
            if self.unknown is True or not self.child:
                return Marked(UNKNOWN) if self.unknown else NOT_FOUND
            if self.child.partial and handler.reads_resources(name):
                raise NotLoaded(self.child)
            return handler.nested_attribute(self, name, path)
        declared = handler.attributes.get(name)
        if declared is None and not handler.any_attribute and name != "show":
            raise EvaluationError(f"The Referenced Attribute ({self.name} {name}) is incorrect.")
        if declared is None or declared.follows is None:
            secret = bool(state.secret)
        else:
            secret = any(each in state.secret for each in declared.follows)
        secret = secret or bool(declared and declared.secret)
        if self.unknown and (
            name not in state.attributes if self.unknown is True else name in self.unknown
        ):
            return Marked(UNKNOWN, secret)
        if declared and declared.echoes:
            notes = within(load_notes(state.notes), declared.echoes)
            return part(Marked(state.attributes.get(name), secret, notes), path)
        value = handler.attribute(state.attributes, name, path)
        return NOT_FOUND._replace(secret=secret) if value is None else Marked(value, secret)

    def attribute_names(self) -> Sequence[str]:
        handler = self.handler
        if isinstance(handler, NestingType):
            return handler.nested_attribute_names(self) if self.child else ()
        return [name for name in handler.attributes if name != "show"]


def physical_name(stack_name: str, record: ResourceRecord, limit: int) -> str:
    """The stack's name is cut first, then the resource's; the unique end always stays."""
    unique = short_id(record.id)
    room = limit - len(unique) - 2
    name = record.name[: max(room - 2, 0)]
    return "-".join(filter(None, (stack_name[: max(room - len(name), 0)], name, unique)))
