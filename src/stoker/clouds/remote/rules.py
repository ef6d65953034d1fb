"""Conversions and checks of the neutral model that every driver needs."""

from collections.abc import Iterable, Sequence

from stoker.clouds.addressing import host_address, parse_address, parse_range
from stoker.clouds.compute import Instance, Nic, NicSpec
from stoker.clouds.errors import Invalid
from stoker.clouds.firewall import Endpoint, Opening, Rule
from stoker.clouds.networks import FixedIp, Network, Subnet
from stoker.clouds.remote.object_store import ObjectStore
from stoker.clouds.volumes import Volume, VolumeSpec
from stoker.model.ports import HIGHEST_PORT, PortRange, ip_version

# Stands for the internet where a vendor has no external network, under Neutron's usual name.
EXTERNAL_NETWORK = Network(id="public", name="public", external=True)


def rule_of(opening: Opening) -> Rule:
    ports = opening.ports
    first, last = (None, None) if ports.protocol == "icmp" else (ports.first, ports.last)
    return Rule(
        ip_version=ip_version(opening.cidr),
        protocol=ports.protocol,
        first_port=first,
        last_port=last,
        cidr=opening.cidr,
    )


def openings_of(rules: Iterable[Rule]) -> frozenset[Opening]:
    """A rule that was widened by hand shows as all that it lets in, so that it is repaired."""
    found = set()
    for rule in rules:
        if rule.direction == "ingress" and rule.cidr:
            first, last = rule.first_port or 1, rule.last_port or HIGHEST_PORT
            for protocol in ("tcp", "udp", "icmp"):
                if rule.protocol in ("", protocol):
                    ends = () if protocol == "icmp" else (first, last)
                    found.add(Opening(PortRange(protocol, *ends), rule.cidr))
    return frozenset(found)


def endpoints_of(instance: Instance, openings: Iterable[Opening]) -> list[Endpoint]:
    """The endpoints at the instance's public address, or else at its first address."""
    public = [each for nic in instance.nics for each in nic.public_addresses]
    hosts = public or [each for nic in instance.nics for each in nic.addresses]
    ranges = sorted({each.ports for each in openings if each.ports.protocol != "icmp"})
    return [Endpoint(ports, hosts[0], ports.first) for ports in ranges] if hosts else []


def fits(wanted: NicSpec, nic: Nic, subnet_ids: Sequence[str]) -> bool:
    if wanted.port_id:
        return wanted.port_id == nic.port_id
    return (
        wanted.network_id in ("", nic.network_id)
        and wanted.subnet_id in ("", *subnet_ids)
        and wanted.ipv6_subnet_id in ("", *subnet_ids)
        and wanted.address in ("", *nic.addresses)
        and wanted.mac_address in ("", nic.mac_address)
    )


def check_external(network_id: str) -> None:
    if network_id not in ("", EXTERNAL_NETWORK.id):
        raise Invalid(
            f'{network_id} is not an external network; the only one is "{EXTERNAL_NETWORK.name}"'
        )


def subnets_for(
    objects: ObjectStore, project: str, network_id: str, fixed: FixedIp
) -> list[Subnet]:
    """The subnets that can give the address. Raises Invalid if there is none."""
    ids = (
        (fixed.subnet_id,)
        if fixed.subnet_id
        else objects.get(Network, project, network_id).subnet_ids
    )
    subnets = [objects.get(Subnet, project, each) for each in ids]
    if not subnets:
        raise Invalid(f"the network {network_id} has no subnet in this region")
    if network_id not in ("", subnets[0].network_id):
        raise Invalid(f"the subnet {fixed.subnet_id} is not on the network {network_id}")
    if fixed.address:
        address = parse_address(fixed.address)
        subnets = [each for each in subnets if address in parse_range(each.cidr)] or subnets
        host_address(subnets[0].cidr, fixed.address)
    return subnets


def grows(volume: Volume, spec: VolumeSpec) -> bool:
    if 0 < spec.size_gib < volume.size_gib:
        raise Invalid(f"the volume {volume.id} has {volume.size_gib} GiB, and cannot shrink")
    return spec.size_gib > volume.size_gib
