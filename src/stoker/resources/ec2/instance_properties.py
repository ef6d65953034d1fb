"""The properties of AWS::EC2::Instance, and the machine that they describe."""

from collections.abc import Iterable
from typing import Annotated, Any, Literal

from pydantic import Field, field_validator

from stoker.clouds.features import INSTANCE_PROFILE, Feature
from stoker.clouds.machine_types import Constraints
from stoker.model.values import Json, JsonObject
from stoker.plugin import (
    CamelProperties,
    InPlace,
    Problem,
    RestrictsAccess,
)
from stoker.plugin.properties import PropertyError
from stoker.resources.ec2.block_devices import BlockDeviceMappings
from stoker.resources.ec2.tags import Tag, as_map
from stoker.resources.ec2.user_data import decoded, with_decoded_user_data
from stoker.resources.machines.model import Connection, Drive, Machine
from stoker.resources.shared.declarations import (
    FlavorRef,
    GroupName,
    ImageRef,
    IpAddress,
    KeyPairRef,
    OnEc2,
    PartialSpecs,
    Rehearsed,
    RehearsedFixed,
    SubnetRef,
    Uses,
    VolumeRef,
    ZoneRef,
    at_most_one,
    exactly_one,
    known_maps,
    on_ec2_unless,
    rehearsed_unless,
)
from stoker.resources.shared.partial_specs import with_metadata, with_user_data

_EC2_OPTIONS = {
    *("cpu_options", "credit_specification", "ebs_optimized", "metadata_options", "monitoring"),
    *("instance_initiated_shutdown_behavior", "source_dest_check"),
}

OnlyRehearsedText = Annotated[str | None, rehearsed_unless("default")]
# Stoker 0.1 took these and did nothing, so removing one must not replace the machine.
_NeverHonoured = Annotated[OnlyRehearsedText, InPlace]
InstanceProfile = Annotated[
    str | None, Uses(INSTANCE_PROFILE), Field(description="A name or an ARN. It needs EC2.")
]


class GivenVolume(CamelProperties):
    device: str
    volume_id: VolumeRef


class MetadataOptions(CamelProperties):
    http_endpoint: str | None = None
    http_protocol_ipv6: str | None = None
    http_put_response_hop_limit: int | None = None
    http_tokens: str | None = None
    instance_metadata_tags: str | None = None


class CpuOptions(CamelProperties):
    core_count: int | None = None
    threads_per_core: int | None = None
    amd_sev_snp: str | None = None
    nested_virtualization: str | None = None


class Credits(CamelProperties):
    cpu_credits: str | None = Field(None, alias="CPUCredits")


class TemplateVersion(CamelProperties):
    launch_template_id: str | None = Field(None, description="A launch template of this stack.")
    launch_template_name: str | None = None
    version: str = Field(description="Such as its LatestVersionNumber.")

    @classmethod
    def cross_check(cls, given: JsonObject) -> Iterable[Problem]:
        return exactly_one(given, "LaunchTemplateId", "LaunchTemplateName")


class Interface(CamelProperties):
    """An existing interface, or the settings of one that is made with the instance."""

    device_index: int | None = None
    network_interface_id: str | None = None
    subnet_id: str | None = None
    group_set: list[str] | None = None
    private_ip_address: IpAddress | None = None
    associate_public_ip_address: bool | None = None
    description: str | None = None
    delete_on_termination: Annotated[bool | None, rehearsed_unless(True)] = None
    associate_carrier_ip_address: Rehearsed = None
    connection_tracking_specification: Rehearsed = None
    ena_queue_count: Rehearsed = None
    ena_srd_specification: Rehearsed = None
    interface_type: Rehearsed = None
    ipv4_prefix_count: Rehearsed = None
    ipv4_prefixes: Rehearsed = None
    ipv6_address_count: Rehearsed = None
    ipv6_addresses: Rehearsed = None
    ipv6_prefix_count: Rehearsed = None
    ipv6_prefixes: Rehearsed = None
    network_card_index: Rehearsed = None
    primary_ipv6: Rehearsed = None
    private_ip_addresses: Rehearsed = None
    secondary_private_ip_address_count: Rehearsed = None

    def connection(self, subnet: str | None) -> Connection:
        if self.network_interface_id:
            return Connection(port=self.network_interface_id)
        return Connection(
            subnet=self.subnet_id or subnet or "", address=self.private_ip_address or ""
        )


def _has_hint(hints: Json, *, group: bool) -> bool:
    return any((each.get("Key") == "group") == group for each in known_maps(hints))


class InstanceProperties(CamelProperties):
    image_id: ImageRef | None = Field(None, description="Its launch template may give it.")
    instance_type: Annotated[FlavorRef, InPlace] = "m1.small"
    key_name: Annotated[KeyPairRef | None, Uses(Feature.KEY_PAIRS)] = None
    availability_zone: ZoneRef | None = None
    security_groups: Annotated[list[GroupName] | None, Uses("firewall"), RestrictsAccess] = None
    security_group_ids: Annotated[list[str] | None, InPlace, Uses("firewall"), RestrictsAccess] = (
        None
    )
    network_interfaces: Annotated[list[Any] | None, InPlace, RestrictsAccess] = Field(
        None,
        description="Ids, or maps of `DeviceIndex` with `NetworkInterfaceId`, or with `SubnetId`, "
        "`GroupSet`, `PrivateIpAddress` and `AssociatePublicIpAddress`.",
    )
    subnet_id: Annotated[SubnetRef | None, InPlace] = None
    tags: Annotated[list[Tag] | None, InPlace] = Field(None, description="Kept as metadata.")
    nova_scheduler_hints: Annotated[
        list[Tag] | None,
        Uses(Feature.SERVER_GROUPS, lambda hints: _has_hint(hints, group=True)),
        Uses("instance.scheduler_hints", lambda hints: _has_hint(hints, group=False)),
    ] = None
    user_data: str | None = Field(None, description="In Base64, or as plain text.")
    volumes: Annotated[list[GivenVolume], InPlace, Uses("volumes")] = Field([])
    block_device_mappings: BlockDeviceMappings = None
    disable_api_termination: Annotated[bool, InPlace] = Field(
        False, description="While it is true, the instance is protected."
    )
    kernel_id: _NeverHonoured = None
    placement_group_name: _NeverHonoured = None
    private_ip_address: IpAddress | None = None
    ram_disk_id: _NeverHonoured = None
    source_dest_check: Annotated[bool, InPlace, on_ec2_unless(True)] = True
    tenancy: Annotated[
        Literal["dedicated", "default", "host"] | None, InPlace, rehearsed_unless("default")
    ] = None
    instance_initiated_shutdown_behavior: Annotated[str, InPlace, on_ec2_unless("stop")] = "stop"
    cpu_options: OnEc2[CpuOptions] = None
    credit_specification: Annotated[OnEc2[Credits], InPlace] = None
    ebs_optimized: Annotated[OnEc2[bool], InPlace] = None
    iam_instance_profile: Annotated[InstanceProfile, InPlace] = None
    launch_template: TemplateVersion | None = None
    metadata_options: Annotated[OnEc2[MetadataOptions], InPlace] = None
    monitoring: Annotated[OnEc2[bool], InPlace] = None
    availability_zone_id: RehearsedFixed = None
    elastic_gpu_specifications: RehearsedFixed = None
    elastic_inference_accelerators: RehearsedFixed = None
    enclave_options: RehearsedFixed = None
    hibernation_options: RehearsedFixed = None
    host_resource_group_arn: RehearsedFixed = None
    ipv6_address_count: RehearsedFixed = None
    ipv6_addresses: RehearsedFixed = None
    license_specifications: RehearsedFixed = None
    additional_info: Rehearsed = None
    affinity: Rehearsed = None
    host_id: Rehearsed = None
    private_dns_name_options: Rehearsed = None
    propagate_tags_to_volume_on_creation: Rehearsed = None
    ramdisk_id: Rehearsed = None
    ssm_associations: Rehearsed = None

    @classmethod
    def cross_check(cls, given: JsonObject) -> Iterable[Problem]:
        if not given.get("LaunchTemplate") and "ImageId" not in given:
            yield Problem((), "Property ImageId not assigned")
        for name in ("SecurityGroups", "SecurityGroupIds", "PrivateIpAddress"):
            yield from at_most_one(given, "NetworkInterfaces", name)

    @classmethod
    def in_effect(cls, values: JsonObject) -> JsonObject:
        values = with_decoded_user_data(values)
        return values | {"PrivateIpAddress": None} if values["NetworkInterfaces"] else values

    @field_validator("network_interfaces")
    @classmethod
    def _are_interfaces(cls, given: list[Any] | None) -> list[Any] | None:
        if not all(given or ()):
            raise ValueError("an entry is empty")
        try:
            listed = [Interface.parse(each) for each in _as_maps(given)]
        except PropertyError as error:
            raise ValueError(str(error)) from None
        if len({frozenset(e.group_set or ()) for e in listed if not e.network_interface_id}) > 1:
            raise ValueError("the interfaces that are made with it must have the same GroupSet")
        return given

    def interfaces(self) -> list[Interface]:
        """In the order of their device indexes."""
        listed = enumerate(map(Interface.from_stored, _as_maps(self.network_interfaces)))
        placed = sorted(
            listed, key=lambda e: e[1].device_index if isinstance(e[1].device_index, int) else e[0]
        )
        return [each for _, each in placed]

    @classmethod
    def partial_specs(cls, given: JsonObject) -> PartialSpecs:
        yield "Tags", with_metadata(given.get("Tags"))
        yield "UserData", with_user_data(given.get("UserData"))

    def ec2_options(self) -> JsonObject:
        options = self.model_dump(by_alias=True, include=_EC2_OPTIONS, exclude_none=True)
        for each in self.block_device_mappings or ():
            if each.ebs and each.ebs.drive(each.device_name).is_root:
                options["RootVolume"] = each.ebs.root_options()
        return options

    def over(self, launch: JsonObject) -> "InstanceProperties":
        """With a launch template's value for each property that it leaves out."""
        own = self.model_dump(by_alias=True, exclude_defaults=True, warnings=False)
        merged = launch | own | {"Tags": [*launch.get("Tags", ()), *own.get("Tags", ())]}
        if "SecurityGroups" in own or "SecurityGroupIds" in own:
            merged["NetworkInterfaces"] = own.get("NetworkInterfaces")
        return self.from_stored(merged)

    def machine(self) -> Machine:
        interfaces = self.interfaces()
        listed = (group for each in interfaces for group in each.group_set or ())
        groups = (*(self.security_groups or ()), *(self.security_group_ids or ()), *listed)
        own = Connection(subnet=self.subnet_id or "", address=self.private_ip_address or "")
        given = (Drive(volume=each.volume_id, device=each.device) for each in self.volumes)
        made = [
            each.ebs.drive(each.device_name)
            for each in self.block_device_mappings or ()
            if each.ebs
        ]
        root_gib = next((each.size_gib for each in made if each.is_root), 0) or None
        hints = _hints(self.nova_scheduler_hints or [])
        server_group = str(hints.pop("group", ""))
        extras = {"scheduler_hints": hints, "iam_instance_profile": self.iam_instance_profile}
        return Machine(
            image=self.image_id or "",
            flavor=self.instance_type,
            constraints=Constraints(
                zones=tuple(filter(None, [self.availability_zone])), root_disk_gib=root_gib
            ),
            key_name=self.key_name or "",
            metadata=as_map(self.tags),
            connections=tuple(each.connection(self.subnet_id) for each in interfaces) or (own,),
            security_groups=groups,
            drives=(*made, *given),
            server_group=server_group,
            extras={name: value for name, value in extras.items() if value},
            user_data=decoded(self.user_data) or "",
            user_data_format="HEAT_CFNTOOLS",
        )


def _as_maps(interfaces: list[Any] | None) -> list[JsonObject]:
    return [e if isinstance(e, dict) else {"NetworkInterfaceId": e} for e in interfaces or ()]


def _hints(tags: list[Tag]) -> JsonObject:
    """A key that is repeated has a list of values."""
    values: dict[str, list[str]] = {}
    for tag in tags:
        values.setdefault(tag.key, []).append(tag.value)
    return {key: each if len(each) > 1 else each[0] for key, each in values.items()}


def account_use(given: JsonObject) -> str:
    """The property of a machine, or of its launch configuration, that lends it a role."""
    return "IamInstanceProfile" if given.get("IamInstanceProfile") else ""
