"""A pydantic model, reduced to the few kinds and constraints that templates know."""

import enum
import functools
import types
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Annotated, Any, Literal, Union, get_args, get_origin

from annotated_types import Ge, Le, MaxLen, MinLen
from pydantic import AfterValidator, BaseModel, BeforeValidator, PlainValidator, WrapValidator
from pydantic.fields import FieldInfo
from pydantic_core import to_jsonable_python

from stoker.model.values import Json
from stoker.plugin.markers import (
    CustomConstraint,
    Deprecated,
    Ignored,
    NullMeans,
    OnChange,
    RefersTo,
    Renamed,
    Unsupported,
    Usage,
)

_KINDS: dict[type, str] = {bool: "boolean", int: "integer", float: "number", str: "string"}
_UNDERSTOOD = (Ge, Le, MinLen, MaxLen)
_BOUNDS = {
    "ge": "minimum",
    "le": "maximum",
    "min_length": "min_length",
    "max_length": "max_length",
    "pattern": "pattern",
}


@dataclass(slots=True)
class Shape:
    """One property, or the items of one. It is complete once `shape_of` has returned."""

    kind: str = "any"
    model: type[BaseModel] | None = None
    fields: Mapping[str, "Shape"] | None = None  # By the name that templates use.
    free_form: bool = False
    item: "Shape | None" = None
    self_coercing: bool = False  # Its own validator or union decides which forms it takes.
    own_rules: bool = False  # It has validators or constraints that only pydantic applies.
    validators: list[Callable[[Any], Any]] = field(default_factory=list)  # All the others.

    required: bool = False
    default: Json = None
    description: str = ""
    on_change: OnChange = OnChange.REPLACE
    deprecated: Deprecated | None = None
    ignored: Ignored | None = None
    unsupported: Unsupported | None = None
    null_means: NullMeans | None = None
    usage: Usage | None = None
    renamed_to: str | None = None
    refers_to: str | None = None

    allowed: tuple[Json, ...] = ()
    minimum: float | None = None
    maximum: float | None = None
    min_length: int | None = None
    max_length: int | None = None
    pattern: str | None = None
    custom_constraints: list[str] = field(default_factory=list)

    # Worked out once for a model, since reading is on every resource's path.
    defaults: Mapping[str, Json] = field(default_factory=dict)
    required_names: tuple[str, ...] = ()
    unchecked: Mapping[str, type] = field(default_factory=dict)  # Any value of that type is right.

    def has_rules_for(self, value: Json) -> bool:
        """Whether a value that fits the shape could still be refused."""
        if self.own_rules or self.self_coercing or self.validators or self.pattern:
            return True
        if self.fields and isinstance(value, dict):
            fields = self.fields
            return any(fields[k].has_rules_for(v) for k, v in value.items() if k in fields)
        if self.item and isinstance(value, dict | list):
            items = value.values() if isinstance(value, dict) else value
            return any(map(self.item.has_rules_for, items))
        return False

    def add_validator(self, function: Callable[..., Any], mode: str = "after") -> None:
        """Stoker's own take only the value. Another package's may rely on all of pydantic."""
        if mode == "after" and getattr(function, "__module__", "").startswith("stoker."):
            self.validators.append(function)
        else:
            self.own_rules = True

    def has(self, usage: Usage) -> bool:
        """Whether this property, or any declared part of it, has the usage."""
        parts = self.fields.values() if self.fields else filter(None, [self.item])
        return self.usage is usage or any(each.has(usage) for each in parts)

    def at(self, path: Iterable[str | int]) -> "Shape | None":
        """The shape of a part, or None where nothing is declared of it."""
        shape: Shape | None = self
        for key in path:
            if shape:
                shape = shape.fields.get(str(key)) if shape.fields else shape.item
        return shape


@functools.cache
def shape_of(model: type[BaseModel]) -> Shape:
    return _from_annotation(model)


def _from_annotation(annotation: Any) -> Shape:
    origin, arguments = get_origin(annotation) or annotation, get_args(annotation)
    if origin is Annotated:
        return _marked(_from_annotation(arguments[0]), arguments[1:])
    if origin in (Union, types.UnionType):
        return _from_union([each for each in arguments if each is not type(None)])
    if origin is Literal:
        return _one_of(arguments)
    if origin is Any:
        return Shape()
    if not isinstance(origin, type):
        return Shape(own_rules=True)
    if issubclass(origin, enum.Enum):
        return _one_of(origin)
    if issubclass(origin, BaseModel):
        return _from_model(origin)
    if origin in _KINDS:
        return Shape(_KINDS[origin])
    if issubclass(origin, Mapping | Collection):
        is_map = issubclass(origin, Mapping)
        item = _from_annotation(arguments[1 if is_map else 0]) if arguments else Shape()
        if item.kind == "any":
            return Shape("map" if is_map else "list", own_rules=item.has_rules_for(None))
        return Shape("map" if is_map else "list", item=item)
    return Shape(own_rules=True)


def _one_of(choices: Iterable[Any]) -> Shape:
    values = tuple(each.value if isinstance(each, enum.Enum) else each for each in choices)
    return Shape(_KINDS[type(values[0])], allowed=values)


def _from_union(members: list[Any]) -> Shape:
    if members in ([int, float], [float, int]):
        return Shape("number")
    shape = _from_annotation(members[0])
    shape.self_coercing |= len(members) > 1
    return shape


def _from_model(model: type[BaseModel]) -> Shape:
    spell = model.model_config.get("alias_generator")
    declared = model.__pydantic_decorators__
    fields = {}
    for key, info in model.model_fields.items():
        shape = fields[info.alias or (spell(key) if callable(spell) else key)] = _from_field(info)
        for each in declared.field_validators.values():
            if {key, "*"} & {*each.info.fields}:
                shape.add_validator(each.func, each.info.mode)
    shape = Shape(
        "map",
        model,
        fields,
        free_form=model.model_config.get("extra") == "allow",
        defaults={name: each.default for name, each in fields.items()},
        required_names=tuple(name for name, each in fields.items() if each.required),
        unchecked={name: kind for name, each in fields.items() if (kind := _unchecked(each))},
    )
    for whole in declared.model_validators.values():
        shape.add_validator(whole.func, whole.info.mode)
    return shape


def _unchecked(shape: Shape) -> type | None:
    bounds = (shape.minimum, shape.maximum, shape.min_length, shape.max_length, shape.pattern)
    marked = shape.deprecated or shape.ignored or shape.unsupported
    if shape.allowed or marked or any(b is not None for b in bounds):
        return None
    return {"string": str, "boolean": bool, "integer": int, "number": int}.get(shape.kind)


def _from_field(info: FieldInfo) -> Shape:
    shape = _marked(_from_annotation(info.annotation), [info])
    shape.required = info.is_required()
    if not shape.required:
        shape.default = _plain(info.get_default(call_default_factory=True))
    return shape


def _plain(default: Any) -> Json:
    if isinstance(default, BaseModel):
        model: type[BaseModel] = type(default)
        names = zip(shape_of(model).fields or {}, model.model_fields, strict=True)
        return {name: _plain(getattr(default, key)) for name, key in names}
    if isinstance(default, list | tuple):
        return [_plain(each) for each in default]
    return to_jsonable_python(default)


def _marked(shape: Shape, markers: Iterable[Any]) -> Shape:
    for marker in markers:
        match marker:
            case FieldInfo():
                shape.description = marker.description or shape.description
                _marked(shape, marker.metadata)
            case OnChange():
                shape.on_change = marker
            case Deprecated():
                shape.deprecated = marker
            case Renamed(to):
                shape.renamed_to, shape.deprecated = to, Deprecated(f'use "{to}"')
            case Ignored():
                shape.ignored = marker
            case Unsupported():
                shape.unsupported = marker
            case NullMeans():
                shape.null_means = marker
            case Usage():
                shape.usage = marker
            case RefersTo(kind):
                shape.refers_to = kind
            case CustomConstraint(name):
                shape.custom_constraints.append(name)
            case BeforeValidator() | PlainValidator() | WrapValidator():
                shape.self_coercing = True
            case AfterValidator(function):
                shape.add_validator(function)
            case _ if getattr(marker, "__dict__", {}).keys() == {"pattern"}:
                shape.pattern = getattr(marker.pattern, "pattern", marker.pattern)
            case _:
                bounds = {ours: getattr(marker, theirs, None) for theirs, ours in _BOUNDS.items()}
                for ours, bound in bounds.items():
                    if bound is not None:
                        setattr(shape, ours, getattr(bound, "pattern", bound))
                # Markers of our own mean nothing to pydantic; any other may.
                ours_alone = type(marker).__module__.startswith("stoker.")
                shape.own_rules |= not ours_alone and not isinstance(marker, _UNDERSTOOD)
    return shape
