"""A type's properties: one declaration that drives checks, coercion, updates and docs."""

from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from typing import Self, cast

from pydantic import BaseModel, ConfigDict, ValidationError
from pydantic.alias_generators import to_pascal

from stoker.model.values import JsonObject, has_unknown, scrub
from stoker.plugin.coercion import Problem, Reading
from stoker.plugin.heat_schema import describe
from stoker.plugin.markers import OnChange
from stoker.plugin.shape import shape_of
from stoker.plugin.stored import declared_part, unvalidated
from stoker.plugin.validators import fields_pass, passes


class PropertyError(Exception):
    """Names each bad property and what is wrong with it."""

    def __init__(self, problems: Sequence[Problem]) -> None:
        super().__init__("; ".join(map(str, problems)))
        self.problems = problems


class Properties(BaseModel):
    """Extend it for a type's properties, and for each map with known keys inside them.

    Fields are `str`, `int`, `float`, `bool`, `Literal`, an enum, `list`, `dict`, another model or
    `Any`. A null takes the default; for a required field, the empty value of its kind.
    """

    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)

    @classmethod
    def cross_check(cls, given: JsonObject) -> Iterable[Problem]:
        """Override it for rules that span properties, to have them checked before anything is made.

        `given` is coerced and valid, lacks defaults and nulls, and may hold UNKNOWN anywhere.
        A message must not quote a value.
        """
        return ()

    @classmethod
    def in_effect(cls, values: JsonObject) -> JsonObject | None:
        """Override it where `cross_check` refuses what an earlier schema took and did not use.

        It is given normalised values, and gives those that were used. None drops a list's item.
        """
        return values

    @classmethod
    def text_properties(cls, given: JsonObject) -> Collection[str]:
        """The properties of any kind that other properties make strings, as a `type` may."""
        return ()

    @classmethod
    def parse(cls, given: JsonObject, secret: Collection[str] | None = None) -> Self:
        """Check and coerce fully known values. Raises PropertyError.

        Its message shows no value of the properties in `secret`; by default, no value at all.
        """
        reading = Reading(secret)
        values = reading.read_fields(shape_of(cls), given, ())
        if errors := [each for each in reading.problems if not each.warning]:
            raise PropertyError(errors)
        try:
            return cls.model_validate(values)
        except ValidationError as error:
            raise PropertyError(_translate(error, values, reading)) from None

    @classmethod
    def from_stored(cls, stored: JsonObject) -> Self:
        """Like `parse`, for values that an earlier schema accepted. It never raises.

        A property that the type has lost is dropped. One that it has gained and requires is None.
        """
        with suppress(PropertyError):
            return cls.parse(stored)
        with suppress(PropertyError):
            return cls.parse(declared_part(shape_of(cls), stored))
        return cast(Self, unvalidated(shape_of(cls), cls.normalised(stored)))

    @classmethod
    def problems(cls, given: JsonObject, secret: Collection[str] = ()) -> list[Problem]:
        """Every error and warning that can be told from values that may hold UNKNOWN."""
        reading, shape = Reading(secret), shape_of(cls)
        values = reading.read_fields(shape, given, ())
        if not all(each.warning for each in reading.problems):
            return reading.problems
        if not shape.has_rules_for(values):
            return reading.problems
        known = {name: value for name, value in values.items() if not has_unknown(value)}
        complete = len(known) == len(values)
        if passes(shape, known) if complete else fields_pass(shape, known):
            return reading.problems
        try:
            cls.model_validate(known)
        except ValidationError as error:
            return reading.problems + [
                each
                for each in _translate(error, values, reading)
                if complete or (each.path and each.path[0] in known)
            ]
        return reading.problems

    @classmethod
    def normalised(cls, given: JsonObject) -> JsonObject:
        """Plain data with defaults filled in and values coerced, for comparing. Never raises.

        A value that is invalid or UNKNOWN stays as it was given, and an undeclared key is dropped.
        Callers must not change the result's inner values: they may be shared.
        """
        reading = Reading(None, fill=True)
        values = reading.read_fields(shape_of(cls), given, ())
        values = cls.in_effect(values) or values
        return declared_part(shape_of(cls), values) if reading.problems else values

    @classmethod
    def as_once_accepted(cls, given: JsonObject) -> JsonObject:
        """`given`, with each value that is now refused put as an earlier schema used it.

        The result compares as unchanged. Where that does not make it valid, it is `given`.
        """
        mended, done = given, set[str]()
        # Rules that span properties are checked only once each property is valid.
        while errors := [each for each in cls.problems(mended) if not each.warning]:
            used = cls.normalised(given)
            refused = cls.with_new_names([str(each.path[0]) for each in errors if each.path])
            if not (names := (refused & used.keys()) - done):
                return given
            mended, done = mended | {name: used[name] for name in names}, done | names
        return mended

    @classmethod
    def on_change(cls, name: str) -> OnChange:
        field = (shape_of(cls).fields or {}).get(name)
        # A model that takes any property has no reason to replace.
        return field.on_change if field else OnChange.IN_PLACE

    @classmethod
    def with_new_names(cls, names: Collection[str]) -> frozenset[str]:
        """The names, and those to which `normalised` moves their values. For secret marks."""
        fields = shape_of(cls).fields or {}
        new = (fields[name].renamed_to for name in names if name in fields)
        return frozenset((*names, *filter(None, new)))

    @classmethod
    def heat_schema(cls) -> JsonObject:
        """Each property by name, in the shape of Heat's resource type routes."""
        schema: JsonObject = describe(shape_of(cls))["schema"]
        return schema


class CamelProperties(Properties):
    """Templates spell the field `image_id` as `ImageId`. `Field(alias=...)` overrides that."""

    model_config = ConfigDict(alias_generator=to_pascal)


class FreeForm(Properties):
    """Takes any property besides those declared. They are in `model_extra`."""

    model_config = ConfigDict(extra="allow")


def _translate(error: ValidationError, values: JsonObject, reading: Reading) -> list[Problem]:
    """What a model's own validators found. They may quote values, so secrets are masked."""
    secrets = [value for name, value in values.items() if reading.is_secret((name,))]
    return [
        Problem(each["loc"], scrub(each["msg"].removeprefix("Value error, "), secrets))
        for each in error.errors(include_url=False, include_input=False)
    ]
