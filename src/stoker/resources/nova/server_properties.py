"""The properties of OS::Nova::Server, and the machine that they describe."""

import math
from collections.abc import Collection, Iterable
from typing import Annotated, Any, Literal

from pydantic import Field

from stoker.clouds.compute import Disk, InstanceSpec
from stoker.clouds.features import Feature
from stoker.clouds.machine_types import Constraints
from stoker.model.notes import Path, substitute
from stoker.model.values import JsonObject, follow, has_unknown
from stoker.plugin import (
    AsText,
    Deprecated,
    InPlace,
    Problem,
    Properties,
    Renamed,
    RestrictsAccess,
    Unsupported,
)
from stoker.resources.machines.model import Connection, Drive, Machine
from stoker.resources.neutron.port_settings import PortSettings
from stoker.resources.shared.cloud_object_type import as_text
from stoker.resources.shared.declarations import (
    FlavorRef,
    GroupName,
    ImageRef,
    IpAddress,
    KeyPairRef,
    NetworkRef,
    PartialSpecs,
    Passed,
    PortRef,
    SnapshotRef,
    SubnetRef,
    Uses,
    VolumeRef,
    ZoneRef,
    at_least_one,
    at_most_one,
    exactly_one,
    extras_of,
    given_among,
    known_maps,
)
from stoker.resources.shared.partial_specs import with_metadata, with_user_data

_ROOT_DEVICES = ("vda", "/dev/vda")
_SOURCES = ("volume_id", "image", "snapshot_id", "swap_size", "ephemeral_size")


class BlockDevice(Properties):
    device_name: str = Field(description='Such as "vdb". The server boots from "vda".')
    volume_id: VolumeRef | None = None
    snapshot_id: SnapshotRef | None = None
    volume_size: int | None = Field(None, description="In GiB, for a copy of the snapshot.")
    delete_on_termination: bool | None = Field(
        None, description="Delete the volume with the server, if it was made for the server."
    )

    @classmethod
    def cross_check(cls, given: JsonObject) -> Iterable[Problem]:
        yield from exactly_one(given, "volume_id", "snapshot_id")

    def drive(self) -> Drive:
        return Drive(
            volume=self.volume_id or "",
            snapshot=self.snapshot_id or "",
            size_gib=self.volume_size or 0,
            device=_device(self.device_name),
            boot=self.device_name in _ROOT_DEVICES,
            goes_with_machine=bool(self.delete_on_termination),
        )


class BlockDeviceV2(Properties):
    device_name: str | None = None
    volume_id: VolumeRef | None = None
    image_id: Annotated[str | None, Renamed("image")] = None
    image: ImageRef | None = None
    snapshot_id: SnapshotRef | None = None
    swap_size: int | None = Field(None, description="In MiB.")
    ephemeral_size: int | None = Field(None, ge=1, description="In GiB.")
    ephemeral_format: Annotated[Literal["ext2", "ext3", "ext4", "xfs", "ntfs"] | None, Passed] = (
        None
    )
    device_type: Annotated[Literal["cdrom", "disk"] | None, Passed] = None
    disk_bus: Annotated[
        Literal["ide", "lame_bus", "sata", "scsi", "usb", "virtio"] | None, Passed
    ] = None
    boot_index: int | None = Field(None, description="The server boots from 0, the default.")
    volume_size: int | None = Field(None, description="In GiB, for a copy.")
    delete_on_termination: bool | None = Field(
        None, description="Delete the volume with the server, if it was made for the server."
    )
    volume_type: Annotated[str | None, Passed] = None

    @classmethod
    def cross_check(cls, given: JsonObject) -> Iterable[Problem]:
        yield from exactly_one(given, *_SOURCES)
        if isinstance(swap := given.get("swap_size"), int) and swap < 1:
            yield Problem(("swap_size",), "it must be at least 1", "for no swap, remove the entry")

    def drive(self) -> Drive:
        scratch = self.ephemeral_size or math.ceil((self.swap_size or 0) / 1024)
        told = self.model_dump(include={"swap_size", "ephemeral_size", "boot_index"})
        extras = extras_of(self) | {key: value for key, value in told.items() if value}
        doomed = self.delete_on_termination
        return Drive(
            volume=self.volume_id or "",
            image=self.image or "",
            snapshot=self.snapshot_id or "",
            size_gib=scratch or self.volume_size or 0,
            device=_device(self.device_name),
            boot=not scratch and not self.boot_index,
            scratch=bool(scratch),
            goes_with_machine=bool(scratch) if doomed is None else doomed,
            volume_extras={"volume_type": extras.pop("volume_type")} if self.volume_type else {},
            extras=extras,
        )


class OwnPortSettings(PortSettings):
    no_fixed_ips: Annotated[bool, InPlace, Passed] = False


class Interface(Properties):
    uuid: Annotated[str | None, Renamed("network")] = None
    network: NetworkRef | None = None
    allocate_network: Annotated[Literal["none", "auto"] | None, InPlace] = Field(
        None, description="No interface at all, or one on the default network."
    )
    fixed_ip: IpAddress | None = None
    port: Annotated[PortRef | None, RestrictsAccess] = None
    port_extra_properties: Annotated[OwnPortSettings | None, InPlace] = None
    subnet: SubnetRef | None = None
    floating_ip: str | None = Field(None, description="A floating IP to point at the interface.")
    tag: Annotated[str | None, Passed] = None

    @classmethod
    def cross_check(cls, given: JsonObject) -> Iterable[Problem]:
        yield from at_least_one(given, "network", "port", "subnet", "allocate_network")
        if "allocate_network" in given:
            for name in ("network", "port", "subnet", "fixed_ip", "floating_ip"):
                yield from at_most_one(given, "allocate_network", name)
        for name in ("fixed_ip", "port_extra_properties"):
            yield from at_most_one(given, "port", name)

    def connection(self) -> Connection:
        settings = self.port_extra_properties
        return Connection(
            port=self.port or "",
            network=self.network or "",
            subnet=self.subnet or "",
            address=self.fixed_ip or "",
            mac_address=(settings and settings.mac_address) or "",
            port_security=not settings or settings.port_security_enabled is not False,
            public_address=self.floating_ip or "",
            extras=(extras_of(settings) if settings else {}) | extras_of(self),
        )


class SwiftData(Properties):
    container: str | None = Field(None, min_length=1)
    object: str | None = Field(None, min_length=1)


class ServerProperties(Properties):
    name: Annotated[str | None, InPlace] = None
    image: Annotated[ImageRef | None, InPlace] = Field(
        None, description="It may be left out if the server boots from a volume."
    )
    flavor: Annotated[FlavorRef, InPlace]
    flavor_update_policy: Annotated[Literal["RESIZE", "REPLACE"], InPlace] = "RESIZE"
    image_update_policy: Annotated[
        Literal["REBUILD", "REPLACE", "REBUILD_PRESERVE_EPHEMERAL"], InPlace
    ] = "REBUILD"
    block_device_mapping: Annotated[
        list[BlockDevice] | None,
        Uses("volumes"),
        Uses(Feature.BOOT_FROM_VOLUME, lambda devices: _boots(devices, "device_name")),
    ] = None
    block_device_mapping_v2: Annotated[
        list[BlockDeviceV2] | None,
        Uses("volumes"),
        Uses(Feature.BOOT_FROM_VOLUME, lambda devices: _boots(devices, "boot_index")),
    ] = None
    key_name: Annotated[KeyPairRef | None, Uses(Feature.KEY_PAIRS)] = None
    admin_user: Annotated[str | None, Deprecated("use the image's own user")] = None
    availability_zone: ZoneRef | None = Field(
        None, description="Without it, servers are spread over the zones."
    )
    security_groups: Annotated[list[GroupName], Uses("firewall"), RestrictsAccess] = Field(
        [], description="Names or ids, for the ports that the server makes for itself."
    )
    networks: Annotated[list[Interface] | None, InPlace] = Field(
        None, description="Without it, the server is on the default network."
    )
    scheduler_hints: Annotated[
        dict[str, Any] | None,
        Uses(Feature.SERVER_GROUPS, lambda hints: isinstance(hints, dict) and "group" in hints),
        Uses("instance.scheduler_hints", lambda hints: bool(_other_hints(hints))),
        AsText,
    ] = Field(None, description='The hint "group" names a server group, on any cloud.')
    metadata: Annotated[dict[str, Any], InPlace, AsText] = Field({})
    user_data: Annotated[str, InPlace] = Field(
        "", description="A script or cloud-config, or the id of a software config."
    )
    user_data_format: Literal["HEAT_CFNTOOLS", "RAW", "SOFTWARE_CONFIG"] = "HEAT_CFNTOOLS"
    user_data_update_policy: Annotated[Literal["REPLACE", "IGNORE", "REBUILD"], InPlace] = "REPLACE"
    software_config_transport: Annotated[
        Literal["POLL_SERVER_CFN", "POLL_SERVER_HEAT", "POLL_TEMP_URL", "ZAQAR_MESSAGE"], InPlace
    ] = "POLL_SERVER_CFN"
    deployment_swift_data: Annotated[
        SwiftData | None, InPlace, Unsupported("Stoker serves the temporary URL itself")
    ] = None
    reservation_id: Annotated[str | None, Passed] = None
    config_drive: Annotated[bool | None, Passed] = None
    disk_config: Annotated[Literal["AUTO", "MANUAL"] | None, Passed] = Field(
        None, alias="diskConfig"
    )
    personality: Annotated[dict[str, Any], Passed, Deprecated("use user_data"), AsText] = Field({})
    admin_pass: Annotated[str | None, InPlace, Passed] = None
    tags: Annotated[list[str] | None, InPlace, Passed] = None

    @classmethod
    def cross_check(cls, given: JsonObject) -> Iterable[Problem]:
        old, new = given.get("block_device_mapping"), given.get("block_device_mapping_v2")
        yield from at_most_one(given, "block_device_mapping", "block_device_mapping_v2")
        boots = _boots(old, "device_name") or _boots(new, "boot_index") or has_unknown([old, new])
        if not (boots or given.get("image")):
            yield Problem((), 'give an "image", or a volume to boot from')
        interfaces = known_maps(given.get("networks"))
        if given.get("security_groups") and any(each.get("port") for each in interfaces):
            message = '"security_groups" would not apply to the port in "networks"'
            yield Problem(("security_groups",), message, "give them to the port", about_key=True)
        if len(interfaces) > 1 and any(each.get("allocate_network") for each in interfaces):
            yield Problem(("networks",), '"allocate_network" must be the only entry')

    @classmethod
    def problems(cls, given: JsonObject, secret: Collection[str] = ()) -> list[Problem]:
        found = super().problems(given, secret)
        for path, device in _doomed_volumes(super().normalised(given)):
            message = "a volume that the server did not make is never deleted with it"
            advice = "remove it, and let the volume's own resource delete the volume"
            # An id that is unknown before the stack exists is that of such a resource.
            harmless = has_unknown(device["volume_id"])
            found.append(Problem(path, message, advice, warning=harmless, about_key=True))
        return found

    @classmethod
    def normalised(cls, given: JsonObject) -> JsonObject:
        """Removing a `delete_on_termination` that had no effect must not replace the server."""
        values = super().normalised(given)
        cleared: JsonObject = substitute(
            values, {path: None for path, _ in _doomed_volumes(values)}
        )
        return cleared

    @classmethod
    def partial_specs(cls, given: JsonObject) -> PartialSpecs:
        yield "metadata", with_metadata(given.get("metadata"))
        indexes = [
            each.get("boot_index") for each in known_maps(given.get("block_device_mapping_v2"))
        ]
        if not has_unknown(indexes):
            disks = tuple(Disk(volume_id="", extras={"boot_index": e}) for e in indexes if e)
            yield "block_device_mapping_v2", InstanceSpec(machine_type="", disks=disks)
        yield "user_data", with_user_data(given.get("user_data"))
        if any(
            each.get("allocate_network") == "none" for each in known_maps(given.get("networks"))
        ):
            yield "networks", InstanceSpec(machine_type="", nics=())

    def machine(self) -> Machine:
        devices = self.block_device_mapping or self.block_device_mapping_v2 or ()
        asked = (e.connection() for e in self.networks or () if e.allocate_network != "none")
        hints = _other_hints(self.scheduler_hints)
        return Machine(
            name=self.name or "",
            image=self.image or "",
            flavor=self.flavor,
            constraints=Constraints(zones=tuple(filter(None, [self.availability_zone]))),
            key_name=self.key_name or "",
            metadata=as_text(self.metadata),
            connections=tuple(asked) if self.networks else (Connection(),),
            security_groups=tuple(self.security_groups),
            drives=tuple(each.drive() for each in devices),
            server_group=str((self.scheduler_hints or {}).get("group") or ""),
            extras=extras_of(self) | ({"scheduler_hints": hints} if hints else {}),
            user_data=self.user_data,
            user_data_format=self.user_data_format,
            transport=self.software_config_transport,
            admin_user=self.admin_user,
            rebuild_for_user_data=self.user_data_update_policy == "REBUILD",
            keep_ephemeral=self.image_update_policy == "REBUILD_PRESERVE_EPHEMERAL",
        )


def _boots(devices: Any, told_by: str) -> bool:
    if told_by == "device_name":
        return any(each.get(told_by) in _ROOT_DEVICES for each in known_maps(devices))
    bootable = (each for each in known_maps(devices) if given_among(each, *_SOURCES[:3]))
    return any(not each.get(told_by) for each in bootable)


def _doomed_volumes(given: JsonObject) -> Iterable[tuple[Path, JsonObject]]:
    """Each device that asks to delete a volume which the server did not make, with that key."""
    for name in ("block_device_mapping", "block_device_mapping_v2"):
        devices = given.get(name)
        for index, device in enumerate(devices if isinstance(devices, list) else ()):
            if follow(device, ["delete_on_termination"]) is True and device.get("volume_id"):
                yield (name, index, "delete_on_termination"), device


def _other_hints(hints: Any) -> JsonObject:
    return {k: v for k, v in hints.items() if k != "group"} if isinstance(hints, dict) else {}


def _device(name: str | None) -> str:
    return f"/dev/{name.removeprefix('/dev/')}" if name else ""
