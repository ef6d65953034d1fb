"""What a type is given when it declares its claims and uses."""

from collections.abc import Mapping, Sequence
from typing import Protocol

from stoker.model.claims import Claim
from stoker.model.values import Json, JsonObject
from stoker.plugin.properties import Properties


class KnownResource(Protocol):
    """A resource as it is recorded, or as it is wanted.

    One that is only wanted has no attributes and no data, and in a plan its properties may hold
    UNKNOWN.
    """

    @property
    def id(self) -> str | None:
        """None until it is made."""

    @property
    def properties(self) -> JsonObject:
        """Normalised, and with another resource's id in the place of its fixed name."""

    @property
    def parsed(self) -> Properties:
        """The same as the type's model. An unknown value is the text "(known after apply)"."""

    @property
    def attributes(self) -> Mapping[str, Json]: ...

    @property
    def data(self) -> Mapping[str, Json]: ...

    @property
    def claims(self) -> Sequence[Claim]:
        """Those that it holds now."""

    def find(self, reference: Json) -> "KnownResource | None":
        """The resource under the same root stack that has this id or reference."""

    def holder(self, claim: Claim) -> "KnownResource | None":
        """The resource under the same root stack that holds the claim."""
