"""What the machines of a CloudFormation-style group are made from."""

from collections.abc import Iterable, Sequence
from typing import Annotated, Any

from pydantic import Field

from stoker.clouds.cloud import Cloud
from stoker.clouds.compute import Instance
from stoker.model.values import JsonObject
from stoker.plugin import (
    CamelProperties,
    CustomConstraint,
    Finding,
    Outcome,
    Problem,
    ResourceType,
    RestrictsAccess,
    Step,
)
from stoker.resources.ec2 import instance_properties as ec2
from stoker.resources.ec2.block_devices import BlockDeviceMapping
from stoker.resources.ec2.tags import Tag
from stoker.resources.ec2.user_data import with_decoded_user_data
from stoker.resources.shared.declarations import OnEc2, RehearsedFixed
from stoker.resources.shared.preflight import findings

NOT_FOR_MEMBERS = (
    *("InstanceId", "KernelId", "RamDiskId", "LaunchConfigurationName"),
    *("AssociatePublicIpAddress", "InstanceMonitoring", "SpotPrice", "PlacementTenancy"),
    *("ClassicLinkVPCId", "ClassicLinkVPCSecurityGroups"),
)


class LaunchProperties(CamelProperties):
    image_id: Annotated[str | None, CustomConstraint("glance.image")] = Field(
        None, description="The image's name or id."
    )
    instance_type: Annotated[str | None, CustomConstraint("nova.flavor")] = Field(
        None, description="The machine type."
    )
    instance_id: Annotated[str | None, CustomConstraint("nova.server")] = Field(
        None, description="A machine whose image, type and key serve where none is given."
    )
    key_name: Annotated[str | None, CustomConstraint("nova.keypair")] = Field(
        None, description="The key pair to log in with."
    )
    user_data: str | None = Field(None, description="What a machine runs when it first boots.")
    security_groups: Annotated[list[Any] | None, RestrictsAccess] = Field(
        None, description="Security groups, by name or id."
    )
    kernel_id: ec2.OnlyRehearsedText = None
    ram_disk_id: ec2.OnlyRehearsedText = None
    block_device_mappings: list[BlockDeviceMapping] | None = Field(
        None, description="Volumes to make with each machine."
    )
    nova_scheduler_hints: list[Tag] | None = Field(None, description="Hints for placing machines.")
    launch_configuration_name: str | None = Field(None, description="For the template's readers.")
    associate_public_ip_address: bool | None = Field(
        None, description="By default the subnet decides."
    )
    ebs_optimized: OnEc2[bool] = None
    iam_instance_profile: ec2.InstanceProfile = None
    instance_monitoring: OnEc2[bool] = None
    metadata_options: OnEc2[ec2.MetadataOptions] = None
    classic_link_vpc_id: RehearsedFixed = Field(None, alias="ClassicLinkVPCId")
    classic_link_vpc_security_groups: RehearsedFixed = Field(
        None, alias="ClassicLinkVPCSecurityGroups"
    )
    spot_price: RehearsedFixed = None
    placement_tenancy: ec2.OnlyRehearsedText = None

    @classmethod
    def cross_check(cls, given: JsonObject) -> Iterable[Problem]:
        if not (given.get("InstanceId") or (given.get("ImageId") and given.get("InstanceType"))):
            yield Problem((), "without InstanceId, both ImageId and InstanceType are required")

    @classmethod
    def in_effect(cls, values: JsonObject) -> JsonObject:
        return with_decoded_user_data(values)


async def modelled_on(step: Step, instance_id: str) -> JsonObject:
    """The properties of an instance like this one."""
    instance = await step.cloud.things.find(Instance, step.token.project, instance_id)
    found = {
        "ImageId": instance.image_id,
        "InstanceType": instance.machine_type,
        "KeyName": instance.key_name,
    }
    return {name: value for name, value in found.items() if value}


class LaunchConfiguration(ResourceType[LaunchProperties]):
    """Settings for the machines of a group, which also get its metadata. It makes nothing."""

    needs = ("compute",)

    def account_use(self, given: JsonObject) -> str:
        return ec2.account_use(given)

    async def preflight(self, cloud: Cloud, project: str, given: JsonObject) -> Iterable[Finding]:
        """As for the machines that will be made from it."""
        # Only a plan needs the machine's type, which brings in all the code that runs one.
        from stoker.resources.ec2 import instance as ec2_instance

        shared = {name: each for name, each in given.items() if name not in NOT_FOR_MEMBERS}
        machine = ec2_instance.Instance()
        own = {name: each for name, each in given.items() if name in NOT_FOR_MEMBERS}
        return [
            *await machine.preflight(cloud, project, machine.properties.normalised(shared)),
            *await findings(
                self.properties, "instance", cloud, project, own | {"InstanceId": None}
            ),
        ]

    def replacement_cause(
        self, before: JsonObject, wanted: JsonObject, changed: Sequence[str]
    ) -> str | None:
        return next(iter(changed), None)  # A group knows a configuration by its reference alone.

    async def adopt(self, step: Step, wanted: LaunchProperties) -> Outcome:
        return await self.create(step, wanted)

    async def create(self, step: Step, wanted: LaunchProperties) -> Outcome:
        if wanted.instance_id:
            await step.save(model=await modelled_on(step, wanted.instance_id))
        return Outcome()
