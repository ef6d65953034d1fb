"""Resolves a machine's network interfaces, and compares them with those of its instance."""

from collections.abc import Collection

from stoker.clouds.compute import Instance, Nic, NicSpec
from stoker.clouds.errors import Missing
from stoker.clouds.firewall import DEFAULT_GROUP, SecurityGroup
from stoker.clouds.networks import Port, Subnet
from stoker.plugin import Difference
from stoker.resources.machines.model import Connection, Machine
from stoker.resources.networking.subnets import has_leaving_subnet, staying_subnets
from stoker.resources.shared.finder import Finder


async def nic_for(
    find: Finder, wanted: Connection, held: Collection[str] = ()
) -> tuple[NicSpec, Subnet | None]:
    """The interface's spec, and its subnet where the connection determines one.

    `held` has the addresses that the machine has already.
    """
    if wanted.port:
        port = await find.get(Port, wanted.port)
        subnet = await find.get(Subnet, port.fixed_ips[0].subnet_id) if port.fixed_ips else None
        return NicSpec(port_id=port.id, extras=wanted.extras), subnet
    network = await find.network(wanted.network) if wanted.network else None
    subnet = await find.subnet(wanted.subnet, network) if wanted.subnet else None
    second = None
    if network and not (subnet or wanted.address) and await has_leaving_subnet(find, network):
        by_version = iter(await staying_subnets(find, network, held))
        subnet, second = next(by_version, None), next(by_version, None)
    spec = NicSpec(
        network_id=network.id if network else "",
        subnet_id=subnet.id if subnet else "",
        ipv6_subnet_id=second.id if second else "",
        address=find.usable(wanted.address, wanted.network, wanted.subnet),
        mac_address=wanted.mac_address,
        port_security=wanted.port_security,
        extras=wanted.extras,
    )
    return spec, subnet


async def compare_nics(find: Finder, machine: Machine, instance: Instance) -> list[Difference]:
    """The difference lists the missing interfaces as wanted, and the extra ones as found."""
    try:
        wanted = [await nic_for(find, each) for each in machine.connections]
    except Missing:  # That port or network has drifted itself, and the machine will follow it.
        return []
    spare, lacking = list(instance.nics), []
    # The most specific go first, so that a looser one does not take the only one that fits them.
    for spec, subnet in sorted(wanted, key=lambda each: _looseness(*each)):
        network_id = subnet.network_id if subnet else spec.network_id
        if nic := next((each for each in spare if _fits(spec, network_id, each)), None):
            spare.remove(nic)
        elif spec.port_id:
            lacking.append(f"port {spec.port_id}")
        else:
            lacking.append(f"{spec.address} on {network_id or 'the default network'}".lstrip())
    added = [f"port {each.port_id}" for each in spare]
    return [Difference("interfaces", lacking, added)] if lacking or added else []


async def compare_groups(find: Finder, machine: Machine, instance: Instance) -> list[Difference]:
    """As `compare_nics`. The default group, and those that carry an exposure, do not count."""
    try:
        wanted = [await find.get(SecurityGroup, each) for each in machine.security_groups if each]
    except Missing:
        return []
    held = [{*(e.security_group_ids or ())} for e in await guarded_ports(find, machine, instance)]
    lacking = [each for each in wanted if any(each.id not in ids for ids in held)]
    others = set[str]().union(*held) - {each.id for each in wanted}
    listed = await find.cloud.things.every(SecurityGroup) if others else []
    added = [each for each in listed if each.id in others]
    lacked, gained = (
        sorted({each.name or each.id for each in groups} - {DEFAULT_GROUP})
        for groups in (lacking, added)
    )
    return [Difference("security_groups", lacked, gained)] if lacked or gained else []


async def guarded_ports(find: Finder, machine: Machine, instance: Instance) -> list[Port]:
    """The ports that were made for the machine, and so take its security groups."""
    given = {each.port for each in machine.connections} - {""}
    all_guarded = all(each.port_security for each in machine.connections)
    ports = [await find.get(Port, e.port_id) for e in instance.nics if e.port_id not in given]
    return [e for e in ports if e.name not in given and (e.port_security or all_guarded)]


def _looseness(spec: NicSpec, subnet: Subnet | None) -> list[bool]:
    return [not each for each in (spec.port_id, spec.address, subnet or spec.network_id)]


def _fits(spec: NicSpec, network_id: str, nic: Nic) -> bool:
    if spec.port_id:
        return spec.port_id == nic.port_id
    return network_id in ("", nic.network_id) and spec.address in ("", *nic.addresses)
