"""Builds a resource type from one of AWS's resource schemas."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Annotated, Any, ClassVar

from pydantic import Field, create_model

from stoker.clouds.cloud import Cloud
from stoker.model.values import same
from stoker.plugin import (
    UNKNOWN,
    AsText,
    Attribute,
    Claim,
    Finding,
    InPlace,
    Json,
    JsonObject,
    KnownResource,
    Observed,
    Outcome,
    Problem,
    Properties,
    ResourceContext,
    ResourceType,
    Step,
    StepFailed,
    has_unknown,
)
from stoker.resources.aws.cloud_control import PROVIDER, CloudControl
from stoker.resources.aws.references import resolved
from stoker.resources.aws.rehearsal import Rehearsal
from stoker.resources.aws.schema import Schema, has_reference, values_at, without
from stoker.resources.ec2.tags import with_stack_tags
from stoker.resources.machines.model import KEY_PAIR_NAME

_READ_LAG = 60  # The seconds for which AWS may not show an object that it has made.
_ATTRIBUTE_TYPES: Mapping[str, Any] = {"array": "list", "object": "map"}
# Templates hide a database's login, and nothing that says where the database is holds it.
_LOGIN = re.compile(r"(Master|Admin)User(name|password)?$", re.IGNORECASE)
_LOCATION = ("Arn", "Id", "Url", "Address", "Port", "Endpoint")


class SchemaProperties(Properties):
    source: ClassVar[Schema]

    @classmethod
    def cross_check(cls, given: JsonObject) -> Iterable[Problem]:
        return cls.source.read(given)[1]

    @classmethod
    def in_effect(cls, values: JsonObject) -> JsonObject:
        return values | cls.source.read(values)[0]

    def for_aws(self) -> JsonObject:
        return self.source.read(self.model_dump(by_alias=True))[0]


class SchemaType(ResourceType[SchemaProperties]):
    provider, can_rehearse = PROVIDER, True
    live_attributes, resolves_references = False, True
    schema: ClassVar[Schema]

    def replacement_cause(
        self, before: JsonObject, wanted: JsonObject, changed: Sequence[str]
    ) -> str | None:
        for path in self.schema.paths("createOnlyProperties"):
            if path[0] in changed and not same(values_at(before, path), values_at(wanted, path)):
                return path[0]
        return super().replacement_cause(before, wanted, changed)

    def with_tags(self, given: JsonObject, tags: Mapping[str, str]) -> JsonObject:
        """Not where a change of tags would replace the object."""
        tagging = self.schema.document.get("tagging", {})
        name = tagging.get("tagProperty", "/properties/Tags").removeprefix("/properties/")
        part = self.schema.at([name])
        if (
            not (part and tagging.get("tagUpdatable", True))
            or self.properties.on_change(name) is not InPlace
        ):
            return given
        if self.schema.kinds(part) == ["array"]:
            return (
                with_stack_tags(given, tags, name)
                if self.schema.lists_keys_and_values(part)
                else given
            )
        own = given.get(name) or {}
        return given | {name: {**tags, **own}} if isinstance(own, dict) else given

    def claims(self, me: KnownResource) -> Iterator[Claim]:
        """Only where AWS deletes first. Elsewhere a name that is taken fails the replacement."""
        if self.schema.document.get("replacementStrategy") == "delete_then_create":
            key = [
                values_at(me.properties, each) for each in self.schema.paths("primaryIdentifier")
            ]
            if None not in key and not has_unknown(key) and not self.holds_data:
                yield Claim("identifier", repr(key), within=self.schema.name)

    async def preflight(self, cloud: Cloud, project: str, given: JsonObject) -> Iterable[Finding]:
        handlers = self.schema.document.get("handlers", {})
        if PROVIDER in cloud.providers and not {"create", "read", "delete"} <= handlers.keys():
            return [Finding("", f"AWS's Cloud Control API cannot make {self.schema.name}")]
        return ()

    async def create(self, step: Step, wanted: SchemaProperties) -> Outcome:
        async with resolved(step, self.schema, wanted.for_aws()) as given:
            await step.save(id=await self._objects(step).create(step, given))
        return await self._once_readable(step)

    async def update(
        self, step: Step, before: SchemaProperties, wanted: SchemaProperties
    ) -> Outcome:
        objects, given = self._objects(step), wanted.for_aws()
        if not (step.id and (current := await objects.get(step, step.id))):
            raise self.gone(step)
        # AWS patches what it reads, which lacks the write-only values, so those are sent again.
        fixed = self.schema.paths("createOnlyProperties")
        unread = {e[0] for e in self.schema.paths("writeOnlyProperties") if e not in fixed}
        names = sorted(step.changed | (unread & given.keys()))
        async with resolved(step, self.schema, given) as values:
            await objects.update(step, step.id, current, {name: values.get(name) for name in names})
        return await self._once_readable(step)

    async def delete(self, step: Step, recorded: SchemaProperties) -> None:
        await self._objects(step).delete(step)

    async def read(self, step: ResourceContext, id: str) -> Observed | None:
        if (found := await self._objects(step).get(step, id)) is None:
            return None
        attributes = {name: values_at(found, name.split(".")) for name in self.attributes}
        key = [values_at(found, each) for each in self.schema.paths("primaryIdentifier")]
        rehearsed = step.provider(PROVIDER).rehearsed
        properties = self.schema.read(found)[0]
        return Observed(
            id, attributes, "|".join(map(str, key)) if rehearsed else id, properties=properties
        )

    async def expected(self, step: ResourceContext, recorded: SchemaProperties) -> JsonObject:
        """It leaves out what AWS does not give back, or gives back in another spelling."""
        unread = (
            *self.schema.paths("writeOnlyProperties"),
            *self.schema.paths("propertyTransform"),
        )
        known = without(recorded.for_aws(), unread)
        return {name: value for name, value in known.items() if not has_reference(value)}

    async def adopt(self, step: Step, wanted: SchemaProperties) -> Outcome:
        outcome = await super().adopt(step, wanted)
        await self._objects(step).adopt(step, str(outcome.id))
        return outcome

    def _objects(self, step: ResourceContext) -> CloudControl | Rehearsal:
        rehearsed = step.provider(PROVIDER).rehearsed
        return Rehearsal(self.schema) if rehearsed else CloudControl(self.schema.name)

    async def _once_readable(self, step: Step) -> Outcome:
        async def visible() -> Observed | None:
            return await self.read_own(step)

        what, pause = f"{step.id} to be readable", step.cloud.poll_interval
        return await step.wait(visible, what=what, timeout=_READ_LAG, every=pause)


class _WithSnapshots(SchemaType):
    """A template may give these the policy Snapshot, which only a rehearsal can follow."""

    async def snapshot(self, step: Step, recorded: SchemaProperties) -> Json:
        if not step.provider(PROVIDER).rehearsed:
            message = f"AWS's Cloud Control API takes no snapshot of {self.schema.name}"
            raise StepFailed(f"{message}: take one yourself, and use the policy Delete or Retain")
        return None


class _KeyPair(SchemaType):
    def claims(self, me: KnownResource) -> Iterator[Claim]:
        """A machine keeps the key that it started with, so it follows one that differs."""
        key = me.properties.get("PublicKeyMaterial") or me.attributes.get("KeyPairId") or UNKNOWN
        yield Claim(KEY_PAIR_NAME, me.properties.get("KeyName") or me.id, version=key)


def type_from_schema(document: JsonObject, *, holds_data: bool) -> ResourceType[Any]:
    schema = Schema(document)
    members = {
        "__doc__": document.get("description") or schema.name,
        "schema": schema,
        "properties": _model(schema),
        "attributes": _attributes(schema),
        "holds_data": holds_data,
    }
    usual = _WithSnapshots if holds_data else SchemaType
    base = _KeyPair if schema.name == "AWS::EC2::KeyPair" else usual
    kind: type[SchemaType] = type(schema.name, (base,), members)
    return kind()


def _model(schema: Schema) -> type[SchemaProperties]:
    handlers, fixed = schema.document.get("handlers"), schema.paths("createOnlyProperties")
    updates, read_only = not handlers or "update" in handlers, schema.paths("readOnlyProperties")
    fields: dict[str, Any] = {}
    for at, name in enumerate(schema.document["properties"]):
        if [name] not in read_only:
            part = schema.at([name])
            markers: list[object] = [Field(alias=name, description=part.get("description", ""))]
            markers += [InPlace] if updates and [name] not in fixed else []
            markers += [AsText] if schema.kinds(part) == ["string"] else []
            fields[f"property_{at}"] = (Annotated[Any, *markers], None)
    model: type[SchemaProperties] = create_model(schema.name, __base__=SchemaProperties, **fields)
    model.source = schema
    return model


def _attributes(schema: Schema) -> dict[str, Attribute]:
    """AWS offers some properties as attributes too, and no schema says which, so all are."""
    unread = schema.paths("writeOnlyProperties")
    readable = tuple(
        name for name in schema.document["properties"] if all(name != e[0] for e in unread)
    )
    fixed = tuple(e[0] for e in schema.paths("createOnlyProperties") if e[0] in readable)
    made = [each for each in schema.paths("readOnlyProperties") if "*" not in each]
    attributes = {}
    for path in (*([name] for name in readable), *made):
        part, name = schema.at(path), ".".join(path)
        kind = next(iter(schema.kinds(part)), "any")
        follows: tuple[str, ...] = (
            (name,)
            if path not in made
            else fixed
            if name.endswith(("Arn", "Id", "Url"))
            else readable
        )
        if path in made and name.endswith(_LOCATION):
            follows = tuple(each for each in follows if not _LOGIN.search(each))
        attributes[name] = Attribute(
            part.get("description", ""), _ATTRIBUTE_TYPES.get(kind, kind), follows=follows
        )
    return attributes
