"""AWS::EC2::Instance."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Annotated, ClassVar

from pydantic import Field

from stoker.clouds import compute
from stoker.clouds.cloud import Cloud
from stoker.model.values import Json, JsonObject
from stoker.plugin import (
    Attribute,
    CamelProperties,
    Finding,
    Ignored,
    Outcome,
    ResourceContext,
    Sibling,
    Step,
    StepFailed,
)
from stoker.resources.ec2 import launch_template, listed_volumes, public_addresses
from stoker.resources.ec2.instance_properties import InstanceProperties, Interface, account_use
from stoker.resources.ec2.tags import TakesStackTags
from stoker.resources.ec2.vpc import ec2_options
from stoker.resources.groups.pace import ResourceSignal, SuccessShare, seconds
from stoker.resources.machines.lifecycle import Aspect, MachineResource
from stoker.resources.machines.model import Machine
from stoker.resources.shared.declarations import (
    known_maps,
)
from stoker.resources.shared.dependencies import Siblings, named_by
from stoker.resources.shared.preflight import findings
from stoker.resources.software import cfn_helpers
from stoker.resources.software.boot import Boot
from stoker.resources.waiting.signals import await_signals

_WIRED = ("SubnetId", "NetworkInterfaces")
_DETAILS = (
    *("Tags", "IamInstanceProfile", "CreditSpecification", "EbsOptimized", "MetadataOptions"),
    *("InstanceInitiatedShutdownBehavior", "Monitoring", "SourceDestCheck"),
)


class InstanceCreation(CamelProperties):
    resource_signal: ResourceSignal | None = Field(None, description="Signals that it waits for.")
    auto_scaling_creation_policy: Annotated[SuccessShare | None, Ignored("it is no group")] = None


class Instance(TakesStackTags[InstanceProperties], MachineResource[InstanceProperties]):
    """A machine. Its user data is run as by heat-cfntools, with its `Metadata` at hand."""

    creation_policy = InstanceCreation
    boot_properties, key_property = ("ImageId", "UserData"), "KeyName"
    wiring_properties = ("SubnetId", "NetworkInterfaces")
    aspects: ClassVar[Mapping[str, Aspect]] = {
        "InstanceType": "size",
        "NetworkInterfaces": "connections",
        "SubnetId": "connections",
        "SecurityGroupIds": "groups",
        "SecurityGroups": "groups",
        **dict.fromkeys(_DETAILS, "details"),
    }
    replacing_in_aws = _WIRED
    followed_in_place = ("SecurityGroups",)
    attributes: ClassVar[Mapping[str, Attribute]] = {
        "AvailabilityZone": Attribute("Its zone.", follows=("AvailabilityZone",)),
        "InstanceId": Attribute("Its id.", follows=()),
        "PrivateIp": Attribute("The address of its first interface.", follows=_WIRED),
        "PublicIp": Attribute("Its public address, or else its private one.", follows=_WIRED),
        "PrivateDnsName": Attribute("The same as PrivateIp.", follows=_WIRED),
        "PublicDnsName": Attribute("The same as PublicIp.", follows=_WIRED),
        "VpcId": Attribute("The VPC of its first interface.", follows=_WIRED),
        "State.Name": Attribute("Such as running.", follows=()),
        "show": Attribute(
            "All that the cloud tells of it.",
            "map",
            follows=("ImageId", "InstanceType", "KeyName", "Tags", *_WIRED),
        ),
    }

    shown_as: ClassVar[Mapping[str, str]] = {"InstanceId": "id", "State.Name": "state"}

    def machine(self, wanted: InstanceProperties) -> Machine:
        return wanted.machine()

    def machine_of(self, data: Mapping[str, Json], wanted: InstanceProperties) -> Machine:
        return _launched(data, wanted).machine()

    async def prepared(self, step: Step, wanted: InstanceProperties) -> Machine:
        launched = _launched(step.data, wanted)
        machine = launched.machine()
        return replace(
            machine, extras={**machine.extras, **ec2_options(step, **launched.ec2_options())}
        )

    async def preflight(self, cloud: Cloud, project: str, given: JsonObject) -> Iterable[Finding]:
        """`NetworkInterfaces` takes any value, so the settings in it are judged apart."""
        found = list(await super().preflight(cloud, project, given))
        for each in known_maps(given["NetworkInterfaces"]):
            inner = await findings(Interface, "port", cloud, project, Interface.normalised(each))
            found += (replace(one, property="NetworkInterfaces") for one in inner)
        return found

    def implied_dependencies(self, me: Sibling, siblings: Siblings) -> Iterable[str]:
        asked = any(
            "AssociatePublicIpAddress" in e for e in known_maps(me.value("NetworkInterfaces"))
        )
        yield from public_addresses.routes_for_launch_addresses(siblings, asked=asked)
        yield from launch_template.named_in(me.value("LaunchTemplate"), siblings)
        yield from named_by(me, "KeyName", siblings, "OS::Nova::KeyPair")

    def awaits_guests(self, given: JsonObject) -> bool:
        return "cfn-signal" in str(given["UserData"])

    def account_use(self, given: JsonObject) -> str:
        return account_use(given)

    def is_guarded(self, given: JsonObject) -> bool:
        return given["DisableApiTermination"] is True

    async def boot(self, step: Step, machine: Machine) -> Boot:
        user_data = await cfn_helpers.with_helpers(step, machine.user_data)
        return await super().boot(step, replace(machine, user_data=user_data))

    async def create(self, step: Step, wanted: InstanceProperties) -> Outcome:
        if wanted.launch_template and "launch" not in step.data:
            chosen = wanted.launch_template.model_dump(by_alias=True)
            await step.save(launch=(await launch_template.find_version(step, chosen))[0])
        launched = _launched(step.data, wanted)
        if wanted.launch_template and not launched.image_id:
            raise StepFailed("neither it nor its launch template has an ImageId")
        outcome = await super().create(step, wanted)
        public = next((each.associate_public_ip_address for each in launched.interfaces()), None)
        if public is None:
            public = await public_addresses.subnet_gives_one(
                step, launched.machine().connections[0].subnet
            )
        if public:
            await public_addresses.give(step, await self.existing(step))
            outcome = await self.refresh(step, wanted)
        if signals := InstanceCreation.parse(step.creation_policy).resource_signal:
            await step.save(id=outcome.id)
            await await_signals(step, step.token.id, signals.count, seconds(signals.timeout) or 0)
        return outcome

    async def update(
        self, step: Step, before: InstanceProperties, wanted: InstanceProperties
    ) -> Outcome:
        if "Volumes" in step.changed:
            await listed_volumes.note(step, before, wanted)
            await listed_volumes.move(step, (await self.existing(step)).id, wanted)
        outcome = await super().update(step, before, wanted)
        rewired = not step.changed.isdisjoint(_WIRED)
        return await self._with_launch_address(step, wanted, outcome) if rewired else outcome

    async def release(self, step: Step, recorded: InstanceProperties) -> None:
        await listed_volumes.note(step, recorded)
        await super().release(step, recorded)

    async def reclaim(self, step: Step, recorded: InstanceProperties) -> Outcome:
        if instance := await self.owned(step):
            await listed_volumes.note(step, recorded)
            await listed_volumes.move(step, instance.id, recorded)
        outcome = await super().reclaim(step, recorded)
        return await self._with_launch_address(step, recorded, outcome)

    async def _with_launch_address(
        self, step: Step, given: InstanceProperties, outcome: Outcome
    ) -> Outcome:
        """Its first interface may be a new one, to which the address must lead."""
        if not public_addresses.was_given(step):
            return outcome
        await public_addresses.give(step, await self.existing(step))
        return await self.refresh(step, given)

    async def signal(self, step: ResourceContext, recorded: Json, body: Json) -> None:
        await cfn_helpers.accept_from_machine(step, body)

    async def adopt(self, step: Step, wanted: InstanceProperties) -> Outcome:
        await public_addresses.adopt(step)
        return await super().adopt(step, wanted)

    async def disown(self, step: Step, recorded: InstanceProperties) -> None:
        await public_addresses.disown(step)
        await super().disown(step, recorded)

    async def delete(self, step: Step, recorded: InstanceProperties) -> None:
        await public_addresses.remove(step)
        await super().delete(step, recorded)

    async def describe(self, step: ResourceContext, obj: compute.Instance) -> JsonObject:
        private = next((each for nic in obj.nics for each in nic.addresses), "")
        public = next((each for nic in obj.nics for each in nic.public_addresses), private)
        return {
            "AvailabilityZone": obj.zone,
            "VpcId": obj.nics[0].network_id if obj.nics else None,
            "PrivateIp": private,
            "PublicIp": public,
            "PrivateDnsName": private,
            "PublicDnsName": public,
        }


def _launched(data: Mapping[str, Json], wanted: InstanceProperties) -> InstanceProperties:
    return wanted.over(data["launch"]) if "launch" in data else wanted
