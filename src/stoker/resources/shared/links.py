"""Types that join two objects. A link carries no label, so its ends are saved first."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import ClassVar

from stoker.clouds.cloud import Cloud
from stoker.clouds.compute import Instance
from stoker.clouds.errors import Invalid, Missing
from stoker.clouds.networks import PublicAddress
from stoker.clouds.volumes import Volume
from stoker.model.claims import RECORDED
from stoker.model.values import UNKNOWN, Json, JsonObject
from stoker.plugin import (
    Claim,
    Finding,
    KnownResource,
    Outcome,
    ResourceType,
    Sibling,
    Step,
    StepFailed,
)
from stoker.resources.shared.cloud_object_type import P
from stoker.resources.shared.dependencies import Siblings, routes_out
from stoker.resources.shared.finder import Finder
from stoker.resources.shared.preflight import findings
from stoker.resources.shared.volume_moves import may_go_to, movable, move

Ends = list[str]  # The id of what is joined, the id of what it is joined to, and a detail.


class Link(ResourceType[P]):
    noun: ClassVar[str]

    async def ends(self, find: Finder, wanted: P) -> Ends | None:
        """None if the properties ask for no link."""
        raise NotImplementedError

    async def is_joined(self, step: Step, ends: Ends) -> bool:
        raise NotImplementedError

    async def is_taken(self, step: Step, ends: Ends) -> bool:
        """Whether something else has made this link, and keeps it."""
        return await self.is_joined(step, ends)

    async def join(self, step: Step, ends: Ends) -> JsonObject | None:
        """Returns any attributes of the link."""
        raise NotImplementedError

    async def separate(self, step: Step, ends: Ends) -> None:
        raise NotImplementedError

    async def preflight(self, cloud: Cloud, project: str, given: JsonObject) -> Iterable[Finding]:
        return await findings(self.properties, self.noun, cloud, project, given)

    async def create(self, step: Step, wanted: P) -> Outcome:
        find, noted = Finder.of(step), step.data.get("ends")
        ends = None if find.leaves_out(*dict(wanted).values()) else await self.ends(find, wanted)
        if ends != noted:
            await self.delete(step, wanted)
            if ends and await self.is_taken(step, ends):
                raise StepFailed(f"{self.noun} {ends[0]} is already joined to {ends[1]}")
            await step.save(ends=ends)
        return Outcome(ends[0], await self.join(step, ends) or {}) if ends else Outcome()

    async def update(self, step: Step, before: P, wanted: P) -> Outcome:
        return await self.create(step, wanted)

    async def delete(self, step: Step, recorded: P) -> None:
        if ends := step.data.get("ends"):
            with suppress(Missing):
                if await self.is_joined(step, ends):
                    await self.separate(step, ends)

    async def check(self, step: Step, recorded: P) -> None:
        if (ends := step.data.get("ends")) and not await self.is_joined(step, ends):
            raise StepFailed(f"{self.noun} {ends[0]} is no longer joined to {ends[1]}")

    async def adopt(self, step: Step, wanted: P) -> Outcome:
        await step.save(ends=await self.ends(Finder.of(step), wanted))
        return await self.create(step, wanted)

    async def release(self, step: Step, recorded: P) -> None:
        await self.delete(step, recorded)
        await step.save(ends=None)  # If its replacement joins the same ends, that link is not ours.

    async def reclaim(self, step: Step, recorded: P) -> Outcome:
        return await self.create(step, recorded)


class AddressLink(Link[P]):
    """Its ends are a public address, a port, and perhaps one of the port's addresses."""

    noun = "public address"
    needs: ClassVar[tuple[str, ...]] = ("networks",)

    def implied_dependencies(self, me: Sibling, siblings: Siblings) -> Iterable[str]:
        return routes_out(siblings)

    async def is_joined(self, step: Step, ends: Ends) -> bool:
        return (await Finder.of(step).get(PublicAddress, ends[0])).port_id == ends[1]

    async def join(self, step: Step, ends: Ends) -> None:
        await step.cloud.networks.associate(step.token.project, *ends)

    async def separate(self, step: Step, ends: Ends) -> None:
        await step.cloud.networks.associate(step.token.project, ends[0], "")


class VolumeLink(Link[P]):
    """Its ends are a volume, an instance and a device."""

    noun = "volume"
    needs: ClassVar[tuple[str, ...]] = ("compute", "volumes")
    end_properties: ClassVar[tuple[str, str, str]]  # Those that name the three.

    def claims(self, me: KnownResource) -> Iterable[Claim]:
        volume, server, device = map(me.properties.get, self.end_properties)
        device = device or me.attributes.get("device")  # The cloud may have chosen it.
        return [Claim("volume", volume), Claim("device", device or None, within=server)]

    def placement_hints(self, me: KnownResource) -> Iterator[tuple[Json, JsonObject]]:
        """A volume can be attached only in its own zone."""
        volume, server, _ = map(me.properties.get, self.end_properties)
        given = found.properties if (found := me.find(volume)) else {}
        zone = given.get("availability_zone") or given.get("AvailabilityZone")
        if zone is UNKNOWN:  # It may be the server's own, and a new server must then keep to it.
            yield server, {"zone": {RECORDED: [volume, "show", "zone"]}}
        elif zone:
            yield server, {"zone": zone}
        elif volume and not found:
            yield server, {"volume": volume}

    async def is_joined(self, step: Step, ends: Ends) -> bool:
        volume = await Finder.of(step).get(Volume, ends[0])
        return any(each.instance_id == ends[1] for each in volume.attachments)

    async def join(self, step: Step, ends: Ends) -> JsonObject:
        try:
            made = await step.cloud.volumes.attach(step.project, ends[0], ends[1], device=ends[2])
        except Invalid:
            await _bring_volume(step, ends[0], ends[1])
            raise
        return {"device": made.device}

    async def separate(self, step: Step, ends: Ends) -> None:
        await step.cloud.volumes.detach(step.token.project, ends[0], ends[1])


async def _bring_volume(step: Step, volume_id: str, instance_id: str) -> None:
    """Move the volume to the instance's zone. It returns only if that is needless or barred."""
    find = Finder.of(step)
    zone, volume = (await find.get(Instance, instance_id)).zone, await find.get(Volume, volume_id)
    new = await movable(step, volume) if volume.zone != zone else None
    if new and await may_go_to(step, [new], zone):
        await move(step, [new], zone)


async def first_port(find: Finder, server: str) -> str:
    instance = await find.get(Instance, server)
    if not instance.nics:
        raise StepFailed(f"instance {instance.id} has no network interface")
    return instance.nics[0].port_id
