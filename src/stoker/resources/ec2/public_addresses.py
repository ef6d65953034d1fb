"""The public address that an instance gets at launch, until an Elastic IP takes its place."""

from collections.abc import Collection, Iterable
from contextlib import suppress

from stoker.clouds.compute import Instance
from stoker.clouds.errors import Invalid, Missing
from stoker.clouds.networks import Port, PublicAddress, PublicAddressSpec
from stoker.clouds.token import Token
from stoker.plugin import Relatives, Step
from stoker.resources.shared.cloud_object_type import name_for
from stoker.resources.shared.dependencies import Siblings, routes_out
from stoker.resources.shared.finder import Finder

_PART = "launch-address"


def routes_for_launch_addresses(siblings: Siblings, *, asked: bool = False) -> Iterable[str]:
    """What a machine waits for, where it or a subnet of its template may ask for an address."""
    mapping = (each.value("MapPublicIpOnLaunch") for each in siblings.get("AWS::EC2::Subnet", ()))
    asked = asked or any(str(each).lower() not in ("none", "false") for each in mapping)
    return routes_out(siblings) if asked else ()


async def subnet_gives_one(step: Step, subnet: str) -> bool:
    found = await step.service(Relatives).find(subnet) if subnet else None
    return bool(found and found.properties.get("MapPublicIpOnLaunch"))


async def give(step: Step, instance: Instance) -> None:
    if not instance.nics or instance.nics[0].public_addresses:
        return
    networks, token = step.cloud.networks, step.token.for_part(_PART)
    await step.save(launch_address=True)
    address = await networks.ensure_public_address(token, PublicAddressSpec(name=name_for(step)))
    await step.save(launch_address=address.id)
    try:
        await networks.associate(token.project, address.id, instance.nics[0].port_id)
    except Invalid as error:  # In AWS the address would exist, and lead nowhere.
        await remove(step)
        step.note(f"it gets no public address: {error}")


def was_given(step: Step) -> bool:
    return "launch_address" in step.data


async def remove(step: Step) -> None:
    if was_given(step):
        await step.cloud.things.remove(PublicAddress, step.token.for_part(_PART))


async def adopt(step: Step) -> None:
    if isinstance(id := step.data.get("launch_address"), str):
        with suppress(Missing):  # An Elastic IP has taken its place.
            await step.cloud.things.claim(PublicAddress, step.token.for_part(_PART), id)


async def disown(step: Step) -> None:
    if was_given(step):
        await step.cloud.things.disown(PublicAddress, step.token.for_part(_PART))


async def make_way(step: Step, port_id: str) -> None:
    """Release the port's launch address, before an Elastic IP is pointed there."""
    for address in await step.cloud.things.every(PublicAddress):
        if address.port_id == port_id and (token := launch_token(address)):
            await step.cloud.things.remove(PublicAddress, token)


async def remove_behind(step: Step, router_ids: Collection[str]) -> None:
    """Release this root stack's launch addresses behind routers that are losing their gateway."""
    for address in await step.cloud.things.every(PublicAddress):
        if address.router_id in router_ids and (token := launch_token(address)):
            with suppress(Missing):  # Its instance is being deleted too.
                port = await Finder.of(step).get(Port, address.port_id)
                if owner := await step.service(Relatives).find(port.device_id):
                    await step.cloud.things.remove(PublicAddress, token)
                    step.note(f"{owner.name} loses its public address {address.address}")


def launch_token(address: PublicAddress) -> Token | None:
    """Its token, if an instance got it at launch."""
    return address.token if address.token and address.token.part == _PART else None
