"""The base class of every server type: it creates, changes, reads and deletes an instance."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import ClassVar, Literal, cast

from stoker.clouds.cloud import Cloud
from stoker.clouds.compute import Instance, InstanceState
from stoker.clouds.errors import InUse, Invalid, Missing, NoCapacity
from stoker.clouds.features import Feature
from stoker.clouds.machine_types import MachineType
from stoker.clouds.volumes import Volume
from stoker.model.values import UNKNOWN, Json, JsonObject, follow, same, spell_unknown
from stoker.plugin import (
    ITS_DATA,
    ROOT_DISK,
    Claim,
    Difference,
    Finding,
    KnownResource,
    Outcome,
    ResourceContext,
    Step,
    StepFailed,
    Use,
)
from stoker.resources.machines import handover, public_addresses, snapshots
from stoker.resources.machines.instance_builder import InstanceBuilder, hinted_zone, own_drives
from stoker.resources.machines.interfaces import compare_groups, compare_nics
from stoker.resources.machines.model import Machine
from stoker.resources.machines.provisioning import booted, provision
from stoker.resources.services.peers import declare_addresses
from stoker.resources.shared.cloud_object_type import OwnsObject, P, name_for
from stoker.resources.shared.finder import Finder
from stoker.resources.shared.renaming import size_of
from stoker.resources.software.boot import Boot, prepare_boot
from stoker.resources.software.cloud_config_keys import ignored_keys

Aspect = Literal["details", "size", "connections", "groups", "image", "user_data", "transport"]

_REPAIRED_BY: Mapping[str, Aspect] = {
    "name": "details",
    "metadata": "details",
    "flavor": "size",
    "interfaces": "connections",
    "security_groups": "connections",
    "stack's security group": "groups",
}
_UNBUILT = (InstanceState.BUILDING, InstanceState.FAILED, InstanceState.NO_CAPACITY)


class MachineResource(OwnsObject[P, Instance]):
    """A subclass provides `aspects`, `machine` and `describe`."""

    kind = Instance
    is_machine = True
    needs: ClassVar[tuple[str, ...]] = ("compute",)
    aspects: ClassVar[Mapping[str, Aspect]] = {}  # The part that each in-place property changes.
    boot_properties: ClassVar[tuple[str, str]] = ("image", "user_data")  # As the type names them.
    key_property: ClassVar[str] = "key_name"
    wiring_properties: ClassVar[Sequence[str]] = ("networks",)  # Those that give its interfaces.

    def machine(self, wanted: P) -> Machine:
        raise NotImplementedError

    def machine_of(self, data: Mapping[str, Json], wanted: P) -> Machine:
        """For a type whose notes add to its properties."""
        return self.machine(wanted)

    async def prepared(self, step: Step, wanted: P) -> Machine:
        """The machine to create or update, once anything that is made for it beforehand exists."""
        return self.machine_of(step.data, wanted)

    def groups_made_for(self, step: ResourceContext) -> Sequence[str]:
        """The ids of the security groups that `prepared` has added."""
        return ()

    async def boot(self, step: Step, machine: Machine) -> Boot:
        """The final user data, and the attributes that come of making it."""
        return await prepare_boot(
            step,
            user_data=machine.user_data,
            format=machine.user_data_format,
            transport=machine.transport,
            admin_user=machine.admin_user,
        )

    def replacement_cause_from(
        self, data: Mapping[str, Json], before: JsonObject, wanted: JsonObject
    ) -> str | None:
        interfaces = (name for name, aspect in self.aspects.items() if aspect == "connections")
        changed = (name for name in interfaces if not same(before.get(name), wanted.get(name)))
        return next(changed, None) if data.get("fixed_nics") else None

    def erasing_cause(self, wanted: JsonObject, changed: Sequence[str]) -> str | None:
        rebuilds = wanted.get("user_data_update_policy") in ("REBUILD", UNKNOWN)
        erasing = ("image", "user_data") if rebuilds else ("image",)
        return next((name for name in changed if self.aspects.get(name) in erasing), None)

    def loss(self, recorded: P) -> str:
        drives = self.machine(recorded).drives
        if any(each.goes_with_machine and not (each.volume or each.is_root) for each in drives):
            return ITS_DATA
        return "" if any(each.boot for each in drives) else ROOT_DISK

    async def preflight(self, cloud: Cloud, project: str, given: JsonObject) -> Iterable[Finding]:
        found = list(await super().preflight(cloud, project, given))
        image, user_data = (given.get(name) for name in self.boot_properties)
        named = None if image is UNKNOWN else image or ""
        found += await ignored_keys(cloud, project, self.boot_properties[1], user_data, named)
        return found

    async def create(self, step: Step, wanted: P) -> Outcome:
        machine = await self.prepared(step, wanted)
        builder, boot = InstanceBuilder(step, machine), await self.boot(step, machine)
        spec, zones = await builder.instance(boot.user_data)
        # A volume that names no zone may land in the first, and its machine must then be there.
        beside_volumes = machine.takes_attachments and step.member_path != step.path
        spread = not (beside_volumes and step.cloud.lacks(Feature.ZONELESS_VOLUMES))
        await _note_fixed_nics(step)
        instance = await provision(
            step, spec, zones, spread=spread, on_stranded=builder.move_volumes
        )
        await declare_addresses(step, instance)
        if await public_addresses.point(step, machine, instance):
            instance = await self.existing(step)
        return await self._outcome(step, machine, instance, boot.attributes)

    async def update(self, step: Step, before: P, wanted: P) -> Outcome:
        """It applies `step.changed`, which also names what a failed update may have left."""
        old, new = self.machine_of(step.data, before), await self.prepared(step, wanted)
        changed = {self.aspects.get(name) for name in step.changed}
        builder, compute, project = (
            InstanceBuilder(step, new),
            step.cloud.compute,
            step.token.project,
        )
        instance = await self.existing(step)
        if step.repairing:
            changed |= {
                _REPAIRED_BY.get(each.aspect) for each in await self.differences(step, wanted)
            }
            if instance.state is not InstanceState.RUNNING:
                instance = await compute.set_state(project, instance.id, InstanceState.RUNNING)
        if "details" in changed:
            instance = await self._set_details(step, old, new, instance)
        if "size" in changed:
            size = await builder.machine_type(instance.zone)
            if size.name != instance.machine_type:
                instance = await booted(step, await compute.resize(project, instance.id, size.name))
        if changed & {"connections", "groups"}:
            if _retags(old, new):
                step.note("a new tag takes effect only when its interface is next attached")
            await public_addresses.find_unsaved(step, old)
            nics, groups = await builder.nics(instance), await builder.security_group_ids()
            instance = await compute.set_nics(project, instance.id, nics, groups)
            await declare_addresses(step, instance)
            if await public_addresses.point(step, new, instance):
                instance = await self.existing(step)
        image_id = instance.image_id
        if "image" in changed and not await builder.has_image(instance):
            image_id = await builder.image_id()
        rebuild = (
            image_id != instance.image_id
            or ("image" in changed and instance.state in _UNBUILT)
            or ("user_data" in changed and new.rebuild_for_user_data)
        )
        if not (rebuild or "transport" in changed):
            return await self._outcome(step, new, instance)
        boot = await self.boot(step, new)
        if rebuild:
            await step.save(former_image=instance.image_id)
            rebuilding = compute.rebuild(
                project, instance.id, image_id, boot.user_data, keep_ephemeral=new.keep_ephemeral
            )
            instance = await booted(step, await rebuilding)
        return await self._outcome(step, new, instance, boot.attributes)

    async def delete(self, step: Step, recorded: P) -> None:
        things, machine = step.cloud.things, self.machine_of(step.data, recorded)
        await declare_addresses(step, None)
        await public_addresses.find_unsaved(step, machine)
        await public_addresses.detach(step, lambda address, port: True)
        await things.remove(Instance, step.token)
        for token, drive in own_drives(step.token, machine):
            # A machine that never came up has no attributes, and wrote nothing worth keeping.
            if drive.goes_with_machine or not step.attributes:
                await things.remove(Volume, token)
            else:
                await things.disown(Volume, token)

    async def suspend(self, step: Step, recorded: P) -> None:
        instance = await self.existing(step)
        await step.cloud.compute.set_state(step.token.project, instance.id, InstanceState.SUSPENDED)

    async def resume(self, step: Step, recorded: P) -> None:
        instance = await self.existing(step)
        await step.cloud.compute.set_state(step.token.project, instance.id, InstanceState.RUNNING)

    async def restart(self, step: Step, *, reboot: bool) -> bool:
        instance, compute = await self.existing(step), step.cloud.compute
        running = instance.state is InstanceState.RUNNING
        restarted = step.data.get("restart") == step.attempt  # By an earlier run of this step.
        if running and (restarted or not reboot):
            return restarted
        try:
            if running:
                await compute.set_state(step.project, instance.id, InstanceState.STOPPED)
            await step.save(restart=step.attempt)
            await booted(
                step, await compute.set_state(step.project, instance.id, InstanceState.RUNNING)
            )
        except (InUse, Invalid, Missing, NoCapacity) as error:
            raise StepFailed(str(error)) from None
        return True

    async def salvage(self, step: Step, recorded: P) -> Json:
        instance = await step.cloud.things.owned(Instance, step.token)
        return await snapshots.salvage(step, self.machine_of(step.data, recorded), instance)

    def fault(self, obj: Instance) -> str:
        reason = f": {obj.fault}" if obj.fault else ""
        return (
            ""
            if obj.state is InstanceState.RUNNING
            else f"instance {obj.id} is {obj.state}{reason}"
        )

    async def differences(self, step: ResourceContext, recorded: P) -> Sequence[Difference]:
        machine, instance = self.machine_of(step.data, recorded), await self.existing(step)
        if instance.state in (InstanceState.FAILED, InstanceState.NO_CAPACITY):
            raise StepFailed(f"instance {instance.id} is {instance.state}: {instance.fault}")
        size = instance.machine_type
        if machine.flavor:
            wanted = await Finder.of(step).machine_type(machine.flavor)
            size = size if await _is_stand_in_for(step.cloud, wanted, size) else wanted.name
        ours = {key: instance.metadata.get(key) for key in machine.metadata}
        pairs: dict[str, tuple[Json, Json]] = {
            "state": (InstanceState.RUNNING.value, instance.state.value),
            "name": (machine.name or instance.name, instance.name),
            "metadata": (dict(machine.metadata), ours),
            "flavor": (size, instance.machine_type),
        }
        found = [Difference(name, *pair) for name, pair in pairs.items() if pair[0] != pair[1]]
        find, fixed = Finder.of(step), step.data.get("fixed_nics")
        if not fixed and (rewired := await compare_nics(find, machine, instance)):
            return [*found, *rewired]
        groups = (*machine.security_groups, *self.groups_made_for(step))
        return found + await compare_groups(
            find, replace(machine, security_groups=groups), instance
        )

    async def refresh(self, step: Step, recorded: P) -> Outcome:
        instance = await step.cloud.things.owned(Instance, step.token)
        return (
            await self._outcome(step, self.machine_of(step.data, recorded), instance)
            if instance
            else Outcome()
        )

    async def snapshot(self, step: Step, recorded: P) -> Json:
        return await snapshots.take(
            step, self.machine_of(step.data, recorded), await self.existing(step)
        )

    async def restore(self, step: Step, recorded: P, snapshot: Json) -> Outcome:
        machine, instance = self.machine_of(step.data, recorded), await self.existing(step)
        instance = await snapshots.restore(step, machine, instance, snapshot)
        return await self._outcome(step, machine, await booted(step, instance))

    async def delete_snapshot(self, step: Step, snapshot: Json) -> None:
        await snapshots.delete(step, snapshot)

    async def adopt(self, step: Step, wanted: P) -> Outcome:
        await super().adopt(step, wanted)
        await _note_fixed_nics(step)
        machine, instance = self.machine_of(step.data, wanted), await self.existing(step)
        for token, _ in own_drives(step.token, machine):
            if volume_id := step.data.get(token.part):
                await step.cloud.things.claim(Volume, token, volume_id)
        await declare_addresses(step, instance)
        boot = await self.boot(step, machine)  # Its guest's credential is admitted again.
        return await self._outcome(step, machine, instance, boot.attributes)

    async def disown(self, step: Step, recorded: P) -> None:
        for token, _ in own_drives(step.token, self.machine_of(step.data, recorded)):
            await step.cloud.things.disown(Volume, token)
        await super().disown(step, recorded)

    def claims(self, me: KnownResource) -> Iterable[Claim]:
        return handover.claims(me, self._known_machine(me), self._interfaces_property(me))

    def uses(self, me: KnownResource) -> Iterable[Use]:
        return handover.uses(
            me, self._known_machine(me), self._interfaces_property(me), self.key_property
        )

    def release_deletes(self, me: KnownResource, claims: Sequence[Claim]) -> bool:
        return handover.takes_deleting(me.data, claims)

    def placement_doubt(self, attributes: JsonObject, hints: Sequence[JsonObject]) -> Json:
        zone = follow(attributes, ("show", "zone"))
        return {"zone": zone, "hints": hints} if zone and hints[0].get("zone") != zone else None

    async def must_move(self, cloud: Cloud, project: str, given: JsonObject, doubt: Json) -> bool:
        machine = self.machine_of({}, cast(P, self.properties.from_stored(spell_unknown(given))))
        if machine.constraints.zones or not cloud.lacks(Feature.ATTACH_ACROSS_ZONES):
            return False
        return await hinted_zone(cloud, project, doubt["hints"]) not in ("", doubt["zone"])

    def _known_machine(self, me: KnownResource) -> Machine:
        return self.machine_of(me.data, cast(P, me.parsed))

    def _interfaces_property(self, me: KnownResource) -> str:
        given = (name for name in self.wiring_properties if me.properties.get(name))
        return next(given, self.wiring_properties[0])

    async def release(self, step: Step, recorded: P) -> None:
        if instance := await step.cloud.things.owned(Instance, step.token):
            await handover.release(step, self.machine_of(step.data, recorded), instance)

    async def reclaim(self, step: Step, recorded: P) -> Outcome:
        if not (instance := await step.cloud.things.owned(Instance, step.token)):
            return await self.create(step, recorded)
        machine = await self.prepared(step, recorded)
        await handover.reclaim(step, machine, instance)
        instance = await self.existing(step)
        await declare_addresses(step, instance)
        return await self._outcome(step, machine, instance)

    def attributes_as_named(self, machine: Machine, instance: Instance) -> Mapping[str, Json]:
        """Attributes that depend on how the template names networks, besides `describe`'s."""
        return {}

    async def _outcome(
        self, step: Step, machine: Machine, instance: Instance, more: Mapping[str, Json] = {}
    ) -> Outcome:
        described = await self.outcome(step, instance)
        attributes = {**described.attributes, **self.attributes_as_named(machine, instance), **more}
        return replace(described, attributes=attributes)

    async def _set_details(
        self, step: Step, old: Machine, new: Machine, instance: Instance
    ) -> Instance:
        """Metadata that someone else added stays."""
        ours = {*old.metadata, *step.data.get("metadata_keys", ())}
        await step.save(metadata_keys=sorted({*ours, *new.metadata}))
        others = {k: v for k, v in instance.metadata.items() if k not in ours}
        return await step.cloud.compute.set_details(
            step.token.project,
            instance.id,
            name=name_for(step, new.name),
            metadata=others | dict(new.metadata),
            extras=new.extras,
        )


async def _note_fixed_nics(step: Step) -> None:
    """A plan sees no cloud, so it learns from this note that new interfaces mean a new machine."""
    if step.cloud.lacks(Feature.CHANGE_NICS):
        await step.save(fixed_nics=True)


async def _is_stand_in_for(cloud: Cloud, wanted: MachineType, actual: str) -> bool:
    if wanted.name == actual or not cloud.stands_in:
        return False
    found = await cloud.compute.machine_type(actual)
    return (wanted.stand_in or found.stand_in) and size_of(wanted) == size_of(found)


def _retags(old: Machine, new: Machine) -> bool:
    tags = {(c.port, c.network, c.subnet): c.extras.get("tag") for c in old.connections}
    wanted = (((c.port, c.network, c.subnet), c.extras.get("tag")) for c in new.connections)
    return any(tags.get(key, tag) != tag for key, tag in wanted)
