"""Changes the volumes that an instance lists in its `Volumes`.

An update that stops part of the way leaves some that no recorded property lists. So each is noted
before it is attached, and the next change detaches those that it does not want.
"""

from contextlib import suppress

from stoker.clouds.errors import Missing
from stoker.clouds.volumes import Volume
from stoker.plugin import Step
from stoker.resources.ec2.instance_properties import InstanceProperties
from stoker.resources.shared.finder import Finder


async def note(step: Step, *given: InstanceProperties) -> None:
    noted = step.data.get("listed_volumes", [])
    if new := [pair for each in given for pair in _pairs(each) if pair not in noted]:
        await step.save(listed_volumes=[*noted, *new])


async def move(step: Step, instance_id: str, wanted: InstanceProperties) -> None:
    """Call `note` first, with `wanted` and with what the instance had before."""
    find, volumes, pairs = Finder.of(step), step.cloud.volumes, _pairs(wanted)
    if not (noted := step.data.get("listed_volumes")):
        return
    for volume, _ in (each for each in noted if each not in pairs):
        with suppress(Missing):
            await volumes.detach(step.project, await find.id(Volume, volume), instance_id)
    for volume, device in pairs:
        await volumes.attach(
            step.project, await find.id(Volume, volume), instance_id, device=device
        )
    await step.save(listed_volumes=None)


def _pairs(given: InstanceProperties) -> list[list[str]]:
    return [[each.volume_id, each.device] for each in given.volumes]
