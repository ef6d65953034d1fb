"""The one model of a machine, onto which every server type translates its properties."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from stoker.clouds.machine_types import Constraints
from stoker.model.values import Json

KEY_PAIR_NAME = "key pair name"  # The kind of a key pair's claim, which its machines use.


@dataclass(frozen=True, kw_only=True)
class Connection:
    """A network interface. With no port, subnet or network, it is on the default network."""

    port: str = ""
    network: str = ""
    subnet: str = ""
    address: str = ""
    mac_address: str = ""
    port_security: bool = True
    public_address: str = ""
    extras: Mapping[str, Json] = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class Drive:
    """An existing volume, or one that is made for the machine: blank, or a copy."""

    volume: str = ""
    image: str = ""
    snapshot: str = ""
    size_gib: int = 0
    device: str = ""
    boot: bool = False
    scratch: bool = False
    is_root: bool = False  # It describes the root disk. The first release made a volume for it.
    goes_with_machine: bool = False  # Only a volume that was made for the machine ever does.
    extras: Mapping[str, Json] = field(default_factory=dict)
    volume_extras: Mapping[str, Json] = field(default_factory=dict)


@dataclass(slots=True, kw_only=True)  # Freezing it would triple the cost of making one.
class Machine:
    """Its references to other objects are as the template wrote them: names or ids."""

    name: str = ""
    image: str = ""  # Empty for the cloud's default, unless it boots from a drive.
    flavor: str = ""  # Empty to choose by `constraints`.
    constraints: Constraints = field(default_factory=Constraints)  # Its zones always apply.
    key_name: str = ""
    metadata: Mapping[str, str] = field(default_factory=dict)
    connections: tuple[Connection, ...] = (Connection(),)
    security_groups: tuple[str, ...] = ()
    drives: tuple[Drive, ...] = ()
    server_group: str = ""
    firewall_tag: str = ""
    takes_attachments: bool = True  # Another resource may attach a volume to it later.
    extras: Mapping[str, Json] = field(default_factory=dict)

    user_data: str = field(default="", repr=False)
    user_data_format: str = "RAW"
    transport: str = "POLL_SERVER_CFN"
    admin_user: str | None = None
    rebuild_for_user_data: bool = False
    keep_ephemeral: bool = False
