"""What a resource holds that no other can, and what it needs another to go on holding."""

from functools import lru_cache
from ipaddress import IPv4Network, IPv6Network, ip_network
from typing import NamedTuple

from stoker.model.values import Json

# In a placement hint, {RECORDED: [reference, attribute, ...]} stands for an attribute as that
# resource has it when the hint is read. The hint is left out while there is no such value.
RECORDED = "recorded"


class Claim(NamedTuple):
    """Something that only one resource can have at a time, such as an address or a fixed name.

    Two claims collide if their `kind`, `name` and `within` are equal and their `cidr`s overlap.
    The engine drops a claim in which one of those is None or UNKNOWN.
    """

    kind: str  # In words, for a plan: "address", "volume".
    name: Json = ""
    within: Json = ""  # Its scope, such as a network's id.
    cidr: Json = ""  # An address or a range, where the claim is to one.
    property: str = ""  # The property that asks for it.
    part: str = ""  # The claims and uses of one part of a resource are given up together.
    # What the name stands for. Its users follow a new holder only if this differs.
    version: Json = ""

    def collides(self, other: "Claim") -> bool:
        if self[:3] != other[:3]:
            return False
        if self.cidr == other.cidr or not (self.cidr and other.cidr):
            return True
        mine, theirs = _parsed(self.cidr), _parsed(other.cidr)
        return mine.version == theirs.version and mine.overlaps(theirs)

    def normalised(self) -> "Claim":
        """With its `cidr` in a standard form. Raises ValueError if that is no address or range."""
        cidr = self.cidr and _standard(self.cidr)
        return self if cidr == self.cidr else Claim(*self[:3], cidr, *self[4:])

    def single_address(self) -> str | None:
        """Its `cidr` in a standard form, if that is a single address."""
        parsed = _parsed(self.cidr) if self.cidr else None
        single = parsed and parsed.prefixlen == parsed.max_prefixlen
        return _standard(self.cidr) if single else None


@lru_cache(maxsize=32)  # One resource is dealt with at a time. More would only hold memory.
def _parsed(cidr: str) -> IPv4Network | IPv6Network:
    return ip_network(cidr, strict=False)


@lru_cache(maxsize=32)
def _standard(cidr: str) -> str:
    return str(_parsed(cidr))


class Use(NamedTuple):
    """A resource's need of another's claim, as a port needs the range of a subnet.

    When the claim passes to another resource, the user's `claim.property` counts as changed.
    """

    claim: Claim
    blocking: bool = True  # The holder cannot give the claim up until the user has let go.


class Binding(NamedTuple):
    """A use, with the resource that held the claim when the user was last applied."""

    claim: Claim  # It has the holder's `version`.
    blocking: bool
    holder: str | None  # None where no resource of the root stack is known to hold it.


class NameBinding(NamedTuple):
    """A fixed name in a property, with the resource that had it when the property was applied."""

    property: str
    kind: str
    name: str
    holder: str
    id: str | None  # That of the holder's object. In a plan, None for one that is not yet made.
