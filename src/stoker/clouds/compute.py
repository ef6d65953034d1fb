"""Machines, and what they are made from. `stoker.clouds.things` has the rules of the calls."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from typing import ClassVar, Protocol

from stoker.clouds.machine_types import MachineType
from stoker.clouds.networks import FixedIp
from stoker.clouds.things import CloudObject, Spec
from stoker.clouds.token import Token
from stoker.model.values import Json


@dataclass(frozen=True, kw_only=True)
class Image:
    id: str
    name: str
    arch: str = "amd64"  # Empty for one that boots on any.
    min_disk_gib: int = 0
    min_memory_mib: int = 0
    supports: frozenset[str] = frozenset()  # Boot modes and devices, in the vendor's words.
    stand_in: bool = False  # Made up on the spot for an unknown name.
    advice: str = ""  # What a user of this name should know, such as how to get the real image.


@dataclass(frozen=True, kw_only=True)
class KeyPairSpec(Spec):
    """Its name is unique in its project: a second one raises InUse."""

    public_key: str


@dataclass(frozen=True, kw_only=True)
class KeyPair(KeyPairSpec, CloudObject):
    kind: ClassVar[str] = "key_pair"


@dataclass(frozen=True, kw_only=True)
class ServerGroupSpec(Spec):
    policy: str = "anti-affinity"  # Or "affinity"; either may begin with "soft-".


@dataclass(frozen=True, kw_only=True)
class ServerGroup(ServerGroupSpec, CloudObject):
    kind: ClassVar[str] = "server_group"


@dataclass(frozen=True, kw_only=True)
class NicSpec:
    """An existing port, or else one that the cloud makes, and deletes with the instance.

    With no port, subnet or network it is on the project's default network.
    """

    port_id: str = ""
    network_id: str = ""
    subnet_id: str = ""
    ipv6_subnet_id: str = ""  # For a second address, beside one in `subnet_id`.
    address: str = ""
    mac_address: str = ""
    port_security: bool = True
    extras: Mapping[str, Json] = field(default_factory=dict)

    @property
    def fixed_ips(self) -> tuple[FixedIp, ...] | None:
        """Those of a port that is made for it. None leaves them to the cloud."""
        if not (self.subnet_id or self.address):
            return None
        first = FixedIp(subnet_id=self.subnet_id, address=self.address)
        return (first, FixedIp(subnet_id=self.ipv6_subnet_id)) if self.ipv6_subnet_id else (first,)


@dataclass(frozen=True, kw_only=True)
class Nic:
    port_id: str
    network_id: str
    network_name: str
    mac_address: str
    addresses: tuple[str, ...]
    public_addresses: tuple[str, ...] = ()


@dataclass(frozen=True, kw_only=True)
class Disk:
    """A volume that is attached from the start. It outlives the instance."""

    volume_id: str  # Empty for a scratch disk on the host, where `Cloud.has_local_disks`.
    device: str = ""
    boot: bool = False
    read_only: bool = False
    extras: Mapping[str, Json] = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class InstanceSpec(Spec):
    machine_type: str  # A name that `Compute.machine_type` gave.
    image_id: str = ""  # Empty only with a boot disk.
    zone: str = ""
    root_disk_gib: int | None = None
    user_data: str = field(default="", repr=False)
    metadata: Mapping[str, str] = field(default_factory=dict)
    key_name: str = ""
    nics: tuple[NicSpec, ...] = (NicSpec(),)
    security_group_ids: tuple[str, ...] = ()  # For the ports that it makes; none means "default".
    disks: tuple[Disk, ...] = ()
    server_group_id: str = ""
    firewall_tag: str = ""  # Picks the shared exposure that applies. Spelt like a token's fields.
    # Labels for `Compute.placements`, spelt likewise. A replacement keeps the old one's slot.
    spread_group_id: str = ""
    slot: str = ""
    stack_id: str = ""  # Of its root stack, for a cloud that grants outbound access by stack.


class InstanceState(StrEnum):
    BUILDING = "building"
    RUNNING = "running"
    STOPPED = "stopped"  # Also one that shut down or died by itself.
    SUSPENDED = "suspended"
    FAILED = "failed"
    NO_CAPACITY = "no capacity"  # Accepted, and then the zone turned out to be full.


@dataclass(frozen=True, kw_only=True)
class Instance(CloudObject):
    kind: ClassVar[str] = "instance"

    state: InstanceState
    fault: str = ""  # The cloud's reason for the state, if it gives one.
    machine_type: str
    image_id: str = ""
    zone: str
    metadata: Mapping[str, str] = field(default_factory=dict)
    key_name: str = ""
    nics: tuple[Nic, ...] = ()  # In the order of the spec.
    volume_ids: tuple[str, ...] = ()
    server_group_id: str = ""
    firewall_tag: str = ""
    spread_group_id: str = ""
    slot: str = ""


@dataclass(frozen=True, kw_only=True)
class InstanceSnapshot(CloudObject):
    """A copy of a root disk. It outlives its instance."""

    kind: ClassVar[str] = "instance_snapshot"

    instance_id: str


@dataclass(frozen=True, kw_only=True)
class CommandResult:
    exit_code: int
    stdout: bytes
    stderr: bytes


class Compute(Protocol):
    """Removing an instance detaches its volumes, public addresses and the ports it was given."""

    async def zones(self) -> list[str]:
        """The usable zones. This call and the next three are cheap: a driver caches them."""

    async def machine_types(self) -> list[MachineType]: ...

    async def machine_type(self, reference: str) -> MachineType:
        """Look a type up by name, id or alias. Raises Missing."""

    async def image(self, project: str, reference: str = "") -> Image:
        """Look an image up by name, id or alias; "" is the default one. Raises Missing."""

    async def placements(self, project: str, spread_group_id: str) -> dict[str, str]:
        """The zone of each instance in the group, by its slot."""

    async def ensure_key_pair(self, token: Token, spec: KeyPairSpec) -> KeyPair: ...

    async def ensure_server_group(self, token: Token, spec: ServerGroupSpec) -> ServerGroup: ...

    async def ensure_instance(self, token: Token, spec: InstanceSpec) -> Instance:
        """An instance that carries the token, in any zone or state, is returned unchanged.

        It may still be BUILDING. Raises NoCapacity, having made nothing, if the zone is full.
        """

    async def set_state(self, project: str, id: str, state: InstanceState) -> Instance:
        """Stop, suspend, start or resume it: `state` is STOPPED, SUSPENDED or RUNNING."""

    async def set_details(
        self,
        project: str,
        id: str,
        *,
        name: str,
        metadata: Mapping[str, str],
        extras: Mapping[str, Json],
    ) -> Instance:
        """Replace the name, the metadata and the extras. Ownership labels stay."""

    async def set_nics(
        self, project: str, id: str, nics: Sequence[NicSpec], security_group_ids: Sequence[str] = ()
    ) -> Instance:
        """Keep each interface that fits one of `nics`, drop the others and add the rest.

        Every port that it makes, or has made, then has just these groups; none means "default".
        """

    async def resize(self, project: str, id: str, machine_type: str) -> Instance: ...

    async def rebuild(
        self, project: str, id: str, image_id: str, user_data: str, *, keep_ephemeral: bool = False
    ) -> Instance:
        """Boot it afresh on a new root disk. Its id, addresses and volumes stay."""

    async def snapshot_instance(self, token: Token, id: str, name: str) -> InstanceSnapshot: ...

    async def restore_instance(self, project: str, id: str, snapshot_id: str) -> Instance:
        """Boot it from a copy of the snapshot, which may be of another instance."""

    async def console_log(self, project: str, id: str) -> str: ...

    async def run_command(
        self,
        project: str,
        id: str,
        command: Sequence[str],
        *,
        stdin: bytes = b"",
        timeout: float | None = None,
    ) -> CommandResult:
        """Raises Invalid without Feature.EXEC. Never raises Transient, so is never repeated."""
