"""Calls a model's validators directly, since building it in pydantic slows `stoker validate`.

This can only tell that values are right. Where it cannot, pydantic says what is wrong, and where.
The values are known, and have been read against the shape without an error.
"""

from typing import Any

from stoker.model.values import Json, JsonObject
from stoker.plugin.shape import Shape


def passes(shape: Shape, value: Json) -> bool:
    try:
        _validated(shape, value)
    except ValueError:
        return False
    return True


def fields_pass(shape: Shape, given: JsonObject) -> bool:
    """For some of a model's properties, to which its rules for the whole do not yet apply."""
    fields = shape.fields or {}
    parts = (passes(fields[name], value) for name, value in given.items() if name in fields)
    return not shape.own_rules and all(parts)


def _validated(shape: Shape, value: Any) -> Any:
    """The value as a model holds it."""
    # To `re`, a pattern's `$` also matches before a last newline. To pydantic it does not.
    doubtful = shape.pattern and str(value).endswith("\n")
    if doubtful or shape.own_rules or shape.self_coercing:
        raise ValueError("only pydantic can tell")
    if shape.model and shape.fields is not None:
        declared = zip(shape.model.model_fields, shape.fields.items(), strict=True)
        given = {key: _validated(each, value[n]) for key, (n, each) in declared if n in value}
        value = shape.model.model_construct(**given)
    elif shape.item and isinstance(value, dict):
        value = {key: _validated(shape.item, each) for key, each in value.items()}
    elif shape.item:
        value = [_validated(shape.item, each) for each in value]
    for validator in shape.validators:
        value = validator(value)
    return value
