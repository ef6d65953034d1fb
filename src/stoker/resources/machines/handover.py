"""What a machine claims and uses, and how it gives those up and takes them back."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress

from stoker.clouds.compute import Instance, InstanceState, Nic, NicSpec
from stoker.clouds.errors import Missing
from stoker.clouds.networks import Port
from stoker.clouds.volumes import Volume
from stoker.model.values import Json, JsonObject, follow
from stoker.plugin import Claim, KnownResource, Step, Use
from stoker.resources.machines import public_addresses
from stoker.resources.machines.instance_builder import InstanceBuilder
from stoker.resources.machines.model import KEY_PAIR_NAME, Machine
from stoker.resources.networking.claims import (
    ADDRESS,
    FIRST_INTERFACE,
    GATEWAY,
    MAC_ADDRESS,
    PORT,
    PUBLIC_ADDRESS,
    PUBLIC_SIDE,
    RANGE,
    ROUTE,
    address_claim,
    addresses_of,
    asked_range_uses,
    first_port_of,
    id_of,
    network_of,
    public_side,
    range_use,
    route_uses,
)
from stoker.resources.shared.finder import Finder

_VOLUME = "volume"
_OF_INTERFACES = (PORT, ADDRESS, RANGE, MAC_ADDRESS)


def claims(me: KnownResource, machine: Machine, interfaces: str) -> Iterator[Claim]:
    """`interfaces` is the property that gives its interfaces."""
    for each in machine.connections:
        yield Claim(PORT, id_of(me, each.port), property=interfaces, part=id_of(me, each.port))
        yield address_claim(network_of(me, each.network, each.subnet), each.address, interfaces)
        yield Claim(MAC_ADDRESS, each.mac_address, property=interfaces)
        yield Claim(PUBLIC_ADDRESS, id_of(me, each.public_address), property=interfaces)
    # Until it is updated, its first interface is taken to stay.
    ports = [nic["port_id"] for nic in _nics(me)] or [first_port_of(me)]
    for index, each in enumerate(machine.connections):
        if each.public_address:
            yield public_side(me, each.port or follow(ports, [index]), interfaces)
    yield from (Claim(_VOLUME, each.volume) for each in machine.drives)
    for nic in _nics(me)[:1]:
        yield Claim(
            FIRST_INTERFACE, nic["port_id"], me.id, property=interfaces, part=nic["port_id"]
        )
    for nic in _own_nics(me, machine):
        yield Claim(PORT, nic["port_id"], property=interfaces, part=nic["port_id"])
        for address in nic["addresses"]:
            yield address_claim(nic["network_id"], address, interfaces, nic["port_id"])


def uses(me: KnownResource, machine: Machine, interfaces: str, key: str) -> Iterator[Use]:
    """`key` is the property that names its key pair."""
    yield Use(Claim(KEY_PAIR_NAME, machine.key_name, property=key), blocking=False)
    for nic in _own_nics(me, machine):
        yield from (
            range_use(nic["network_id"], a, interfaces, nic["port_id"]) for a in nic["addresses"]
        )
    for index, each in enumerate(machine.connections):
        addresses = [(claim.within, claim.cidr) for claim in addresses_of(me, each.port)[0]]
        for network, address in addresses:
            # Where interfaces are fixed so are a port's addresses, and a port goes with its own.
            blocking = bool(me.data.get("fixed_nics"))
            yield Use(address_claim(network, address, interfaces, id_of(me, each.port)), blocking)
        if not (each.port or me.attributes):
            for use in asked_range_uses(me, each.network, each.subnet, each.address, interfaces):
                addresses.append((use.claim.within, use.claim.cidr))
                yield use
        for nic in _nics(me)[index : index + 1]:
            addresses += [(nic["network_id"], address) for address in nic["addresses"]]
        for network, address in addresses if each.public_address else ():
            yield from route_uses(me, network, address, interfaces)


def _nics(me: KnownResource) -> list[JsonObject]:
    return list(follow(me.attributes, ("show", "nics")) or ())


def _own_nics(me: KnownResource, machine: Machine) -> list[JsonObject]:
    """Those whose ports were made for it."""
    given = {id_of(me, each.port) for each in machine.connections}
    return [nic for nic in _nics(me) if nic["port_id"] not in given]


def takes_deleting(data: Mapping[str, Json], given_up: Sequence[Claim]) -> bool:
    return bool(data.get("fixed_nics")) and any(each.kind in _OF_INTERFACES for each in given_up)


async def release(step: Step, machine: Machine, instance: Instance) -> None:
    cloud, project, given_up = step.cloud, step.token.project, step.given_up
    await public_addresses.find_unsaved(step, machine)
    # One that is still booting might come up beside the new one.
    if instance.state is InstanceState.BUILDING or takes_deleting(step.data, given_up):
        await public_addresses.detach(step, lambda address, port: True)
        await cloud.things.remove(Instance, step.token)
        return
    volumes = [each.name for each in given_up if each.kind == _VOLUME]
    if volumes and instance.state is InstanceState.RUNNING:  # It may be writing to them.
        await cloud.compute.set_state(project, instance.id, InstanceState.STOPPED)
    for reference in volumes:
        with suppress(Missing):
            volume = await cloud.things.find(Volume, project, reference)
            await cloud.volumes.detach(project, volume.id, instance.id)
    find, ports = Finder.of(step), set()
    for claim in given_up:
        with suppress(Missing):
            ports |= {await find.id(Port, claim.name)} if claim.kind == PORT else set()
    kept = [n for n in instance.nics if n.port_id not in ports and not _is_lost(n, given_up)]
    taken = {each.name for each in given_up if each.kind in (PUBLIC_ADDRESS, PUBLIC_SIDE)}
    unrouted = any(each.kind in (ROUTE, GATEWAY) for each in given_up)
    served = set() if unrouted else {each.port_id for each in kept} - taken
    await public_addresses.detach(
        step, lambda address, port: address in taken or port not in served
    )
    if len(kept) < len(instance.nics):
        await cloud.compute.set_nics(
            project, instance.id, [NicSpec(port_id=n.port_id) for n in kept]
        )


def _is_lost(nic: Nic, given_up: Sequence[Claim]) -> bool:
    for claim in given_up:
        here = claim.kind == RANGE and claim.within in (nic.network_id, nic.network_name)
        addresses = nic.addresses if here or claim.kind == ADDRESS else ()
        if any(claim._replace(cidr=each).collides(claim) for each in addresses):
            return True
        if (claim.kind, claim.name) == (MAC_ADDRESS, nic.mac_address):
            return True
    return False


async def reclaim(step: Step, machine: Machine, instance: Instance) -> None:
    builder, cloud, project = InstanceBuilder(step, machine), step.cloud, step.token.project
    kinds = {each.kind for each in step.given_up}
    lost = len(instance.nics) != len(machine.connections) or not kinds.isdisjoint(_OF_INTERFACES)
    # A new route may lead only to the new interfaces of the update that follows.
    if lost or (kinds & {ROUTE, GATEWAY} and not step.data.get("fixed_nics")):
        nics, groups = await builder.nics(instance), await builder.security_group_ids()
        instance = await cloud.compute.set_nics(project, instance.id, nics, groups)
    given = [each for each in machine.drives if each.volume]
    if given and (_VOLUME in kinds or not kinds):
        for drive in given:
            volume = await cloud.things.find(Volume, project, drive.volume)
            await cloud.volumes.attach(project, volume.id, instance.id, device=drive.device)
        await cloud.compute.set_state(project, instance.id, InstanceState.RUNNING)
    await public_addresses.point(step, machine, instance)
