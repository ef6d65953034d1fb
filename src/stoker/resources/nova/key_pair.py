"""OS::Nova::KeyPair."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Annotated, ClassVar, Literal

from pydantic import Field

from stoker.clouds import compute
from stoker.model.values import JsonObject
from stoker.plugin import (
    UNKNOWN,
    Attribute,
    Claim,
    KnownResource,
    Outcome,
    Problem,
    Properties,
    ResourceContext,
    Step,
    StepFailed,
)
from stoker.resources.machines.model import KEY_PAIR_NAME
from stoker.resources.shared.cloud_object_type import SHOW, CloudObjectType
from stoker.resources.shared.concurrency import in_thread
from stoker.resources.shared.declarations import PartialSpecs, Passed, extras_of, known_text
from stoker.resources.shared.finder import Finder


class KeyPairProperties(Properties):
    name: str = Field(min_length=1, max_length=255)
    save_private_key: bool = Field(False, description="Keep a generated private key, encrypted.")
    public_key: str | None = Field(None, description="Without it, an RSA pair is generated.")
    type: Literal["ssh", "x509"] | None = None
    user: Annotated[str | None, Passed] = None

    @classmethod
    def cross_check(cls, given: JsonObject) -> Iterable[Problem]:
        if given.get("type") == "x509" and not given.get("public_key"):
            yield Problem(("type",), 'give the certificate as "public_key"')

    @classmethod
    def partial_specs(cls, given: JsonObject) -> PartialSpecs:
        if key := known_text(given.get("public_key")):
            yield "public_key", compute.KeyPairSpec(public_key=key)


class KeyPair(CloudObjectType[KeyPairProperties, compute.KeyPair]):
    """An SSH key that servers accept. Its id is its name."""

    kind = compute.KeyPair
    needs = ("compute",)
    attributes: ClassVar[Mapping[str, Attribute]] = {
        "public_key": Attribute("In OpenSSH's form."),
        "private_key": Attribute("Empty unless it was generated and saved.", secret=True),
        **SHOW,
    }

    async def create(self, step: Step, wanted: KeyPairProperties) -> Outcome:
        if not (wanted.public_key or step.data.get("public_key")):
            public, private = await in_thread(_generate)
            kept = private if wanted.save_private_key else None
            await step.save(public_key=public, private_key=kept)
        return await super().create(step, wanted)

    async def spec(self, step: ResourceContext, wanted: KeyPairProperties) -> compute.KeyPairSpec:
        return compute.KeyPairSpec(
            name=wanted.name,
            public_key=wanted.public_key or step.data["public_key"],
            extras=extras_of(wanted) | ({"type": "x509"} if wanted.type == "x509" else {}),
        )

    async def outcome(self, step: ResourceContext, obj: compute.KeyPair) -> Outcome:
        described = await super().outcome(step, obj)
        keys = {"public_key": obj.public_key, "private_key": step.data.get("private_key", "")}
        return replace(described, id=obj.name, attributes={**described.attributes, **keys})

    def claims(self, me: KnownResource) -> Iterable[Claim]:
        """A server keeps the key that it started with, so it follows one that differs."""
        key = me.properties.get("public_key") or me.attributes.get("public_key") or UNKNOWN
        return [Claim(KEY_PAIR_NAME, me.properties.get("name") or me.id, version=key)]

    async def adopt(self, step: Step, wanted: KeyPairProperties) -> Outcome:
        found = await Finder.of(step).get(self.kind, step.id or "")
        if bool(wanted.user) != ("user" in found.extras):
            raise StepFailed(f'the key pair "{found.name}" that was found is another user\'s')
        return await super().adopt(step, wanted)


def _generate() -> tuple[str, str]:
    from cryptography.hazmat.primitives import serialization as form
    from cryptography.hazmat.primitives.asymmetric import rsa

    key = rsa.generate_private_key(public_exponent=65537, key_size=3072)
    public = key.public_key().public_bytes(form.Encoding.OpenSSH, form.PublicFormat.OpenSSH)
    private = key.private_bytes(
        form.Encoding.PEM, form.PrivateFormat.TraditionalOpenSSL, form.NoEncryption()
    )
    return public.decode(), private.decode()
