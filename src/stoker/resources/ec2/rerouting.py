"""Detaches public addresses while their subnet moves between routers, which they would block."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

from stoker.clouds.errors import Invalid, Missing
from stoker.clouds.networks import Port, PublicAddress
from stoker.plugin import Step
from stoker.resources.ec2.public_addresses import launch_token
from stoker.resources.ec2.vpc import our_token
from stoker.resources.shared.finder import Finder


@asynccontextmanager
async def rerouting(step: Step, subnet_id: str) -> AsyncIterator[None]:
    """Detach our public addresses in the subnet for the block. If it fails, call `point_back`."""
    find, targets = Finder.of(step), dict(step.data.get("rerouted", {}))
    for address in await step.cloud.things.every(PublicAddress):
        if not (address.router_id and our_token(step, address)):
            continue
        with suppress(Missing):  # It is being deleted meanwhile.
            port = await find.get(Port, address.port_id)
            if any(each.subnet_id == subnet_id for each in port.fixed_ips):
                targets[address.id] = [port.id, address.fixed_address]
                await step.save(rerouted=dict(targets))
                await step.cloud.networks.associate(step.token.project, address.id, "")
    yield
    await point_back(step)


async def point_back(step: Step) -> None:
    if not (targets := step.data.get("rerouted")):
        return
    for id, target in targets.items():
        address = None
        try:
            if not (address := await Finder.of(step).get(PublicAddress, id)).port_id:
                await step.cloud.networks.associate(step.token.project, id, *target)
        except (Missing, Invalid) as error:
            step.note(f"public address {id} no longer leads anywhere: {error}")
            if address and (token := launch_token(address)):  # Nothing else can ever use it.
                await step.cloud.things.remove(PublicAddress, token)
    await step.save(rerouted=None)
