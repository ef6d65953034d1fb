"""Emulated machines. Each one's user data is kept as its note "user data"."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from stoker.clouds.compute import (
    Instance,
    InstanceSnapshot,
    InstanceSpec,
    InstanceState,
    KeyPair,
    KeyPairSpec,
    NicSpec,
    ServerGroup,
    ServerGroupSpec,
)
from stoker.clouds.emulator.ledger import Ledger, from_spec
from stoker.clouds.emulator.ports import groups_for, implicit_port, plug
from stoker.clouds.emulator.relations import deduplicated, ports_of, unplug, with_derived
from stoker.clouds.emulator.transaction import Capability, changes, reads
from stoker.clouds.emulator.volumes import attach
from stoker.clouds.errors import InUse, Invalid, Missing
from stoker.clouds.machine_types import MachineType
from stoker.clouds.networks import Port, PortSpec
from stoker.clouds.things import Spec
from stoker.clouds.token import Token
from stoker.model.values import Json

_SETTLED = (InstanceState.RUNNING, InstanceState.STOPPED, InstanceState.SUSPENDED)


class EmulatedCompute(Capability):
    """A cloud adds `image`, `console_log` and `run_command`."""

    async def zones(self) -> list[str]:
        return list(self.runner.setup.zones)

    async def machine_types(self) -> list[MachineType]:
        return list(self.runner.setup.machine_types)

    async def machine_type(self, reference: str) -> MachineType:
        return self.known_type(reference)

    @reads
    def placements(self, ledger: Ledger, project: str, spread_group_id: str) -> dict[str, str]:
        query = """SELECT slot, zone FROM placements
            WHERE spread_group = ? AND project = ? AND region = ?"""
        return dict(ledger.db.execute(query, (spread_group_id, project, ledger.region)))

    @changes
    def ensure_key_pair(self, ledger: Ledger, token: Token, spec: KeyPairSpec) -> KeyPair:
        old = deduplicated(ledger, KeyPair, token)
        if not old and ledger.named(KeyPair, token.project, spec.name):
            raise InUse(f'a key pair named "{spec.name}" already exists')
        return ledger.put(from_spec(KeyPair, token, spec, old, ("name", "public_key")))

    @changes
    def ensure_server_group(
        self, ledger: Ledger, token: Token, spec: ServerGroupSpec
    ) -> ServerGroup:
        old = deduplicated(ledger, ServerGroup, token)
        return ledger.put(from_spec(ServerGroup, token, spec, old, ("policy",)))

    @changes
    def ensure_instance(self, ledger: Ledger, token: Token, spec: InstanceSpec) -> Instance:
        if old := deduplicated(ledger, Instance, token):
            return with_derived(ledger, old)
        zone = spec.zone or ledger.setup.zones[0]
        self._check(ledger, token.project, spec, zone)
        made = from_spec(
            Instance,
            token,
            Spec(name=spec.name, extras=_readable(spec.extras)),
            None,
            state=InstanceState.BUILDING,
            machine_type=self.type_in(ledger, spec.machine_type).name,
            image_id=spec.image_id,
            zone=zone,
            metadata=spec.metadata,
            key_name=spec.key_name,
            server_group_id=spec.server_group_id,
            firewall_tag=spec.firewall_tag,
            spread_group_id=spec.spread_group_id,
            slot=spec.slot,
        )
        made = self._boot(ledger, made, spec.user_data)
        if made.spread_group_id:
            row = (made.spread_group_id, made.project, ledger.region, made.slot, zone, made.id)
            ledger.db.execute("INSERT INTO placements VALUES (?, ?, ?, ?, ?, ?)", row)
        _connect_ports(ledger, made, spec.nics, spec.security_group_ids)
        for disk in spec.disks:
            device = disk.device or ("/dev/vda" if disk.boot else "")
            attach(ledger, made, disk.volume_id, device, disk.read_only)
        return with_derived(ledger, made)

    @changes
    def set_state(self, ledger: Ledger, project: str, id: str, state: InstanceState) -> Instance:
        if state not in _SETTLED:
            raise Invalid(f'an instance cannot be asked to be "{state}"')
        return with_derived(ledger, ledger.put(replace(_settled(ledger, project, id), state=state)))

    @changes
    def set_details(
        self,
        ledger: Ledger,
        project: str,
        id: str,
        *,
        name: str,
        metadata: Mapping[str, str],
        extras: Mapping[str, Json],
    ) -> Instance:
        old = ledger.get(Instance, project, id)
        return with_derived(
            ledger, ledger.put(replace(old, name=name, metadata=metadata, extras=_readable(extras)))
        )

    @changes
    def set_nics(
        self,
        ledger: Ledger,
        project: str,
        id: str,
        nics: Sequence[NicSpec],
        security_group_ids: Sequence[str] = (),
    ) -> Instance:
        instance = ledger.get(Instance, project, id)
        _connect_ports(ledger, instance, nics, security_group_ids)
        return with_derived(ledger, instance)

    @changes
    def resize(self, ledger: Ledger, project: str, id: str, machine_type: str) -> Instance:
        name = self.type_in(ledger, machine_type).name
        return with_derived(
            ledger, ledger.put(replace(_settled(ledger, project, id), machine_type=name))
        )

    @changes
    def rebuild(
        self,
        ledger: Ledger,
        project: str,
        id: str,
        image_id: str,
        user_data: str,
        *,
        keep_ephemeral: bool = False,
    ) -> Instance:
        rebuilt = replace(ledger.get(Instance, project, id), image_id=image_id)
        return with_derived(ledger, self._boot(ledger, rebuilt, user_data))

    @changes
    def snapshot_instance(
        self, ledger: Ledger, token: Token, id: str, name: str
    ) -> InstanceSnapshot:
        if old := deduplicated(ledger, InstanceSnapshot, token):
            return old
        instance = ledger.get(Instance, token.project, id)
        if instance.state is not InstanceState.FAILED:  # One that fails to boot still has its disk.
            _settled(ledger, token.project, id)
        made = ledger.put(from_spec(InstanceSnapshot, token, Spec(name=name), None, instance_id=id))
        ledger.set_note(made.id, "image", instance.image_id)
        return made

    @changes
    def restore_instance(self, ledger: Ledger, project: str, id: str, snapshot_id: str) -> Instance:
        snapshot = ledger.get(InstanceSnapshot, project, snapshot_id)
        old = ledger.get(Instance, project, id)
        ledger.set_note(id, "restored from", snapshot.id)
        restored = replace(old, image_id=ledger.note(snapshot.id, "image"))
        return with_derived(ledger, self._boot(ledger, restored, ledger.note(id, "user data")))

    def type_in(self, ledger: Ledger, name: str) -> MachineType:
        """Like `known_type`, for a cloud that also has the types which its stacks make."""
        return self.known_type(name)

    def known_type(self, name: str) -> MachineType:
        for each in self.runner.setup.machine_types:
            if each.name == name:
                return each
        raise Missing(f'there is no machine type "{name}"')

    def admit(self, ledger: Ledger, spec: InstanceSpec, zone: str) -> None:
        """Raise unless a new instance can go in this zone."""
        if zone not in ledger.setup.zones:
            zones = ", ".join(ledger.setup.zones)
            raise Invalid(f'there is no zone "{zone}"; the zones are {zones}')

    def booted(self, ledger: Ledger, instance: Instance) -> Instance:
        """The instance to store when it boots, for the first time or afresh."""
        return replace(instance, state=InstanceState.RUNNING, fault="")

    def _boot(self, ledger: Ledger, instance: Instance, user_data: str) -> Instance:
        instance = ledger.put(self.booted(ledger, instance))
        ledger.set_note(instance.id, "user data", user_data)
        return instance

    def _check(self, ledger: Ledger, project: str, spec: InstanceSpec, zone: str) -> None:
        if not spec.image_id and not any(disk.boot for disk in spec.disks):
            raise Invalid("an instance needs an image or a boot disk")
        if spec.key_name and not ledger.named(KeyPair, project, spec.key_name):
            raise Missing(f'there is no key pair "{spec.key_name}"')
        if spec.server_group_id:
            ledger.get(ServerGroup, project, spec.server_group_id)
        self.admit(ledger, spec, zone)


def _readable(extras: Mapping[str, Json]) -> dict[str, Json]:
    """Like user data, passwords and files go into a machine and never come back in a list."""
    return {k: v for k, v in extras.items() if k not in ("admin_pass", "personality")}


def _settled(ledger: Ledger, project: str, id: str) -> Instance:
    instance = ledger.get(Instance, project, id)
    if instance.state not in _SETTLED:
        raise InUse(f"instance {id} is {instance.state}")
    return instance


def _connect_ports(
    ledger: Ledger, instance: Instance, nics: Sequence[NicSpec], groups: Sequence[str]
) -> None:
    spare = ports_of(ledger, instance.id)
    kept: dict[int, Port] = {}
    # The most specific go first, so that a looser one does not take their only fitting port.
    for index, nic in sorted(enumerate(nics), key=lambda e: (not e[1].address, not e[1].subnet_id)):
        if port := next((each for each in spare if _fits(ledger, each, nic)), None):
            spare.remove(port)
            kept[index] = port if nic.port_id else _reconciled(ledger, port, nic, groups)
    for port in spare:
        unplug(ledger, port)
    order = [
        (kept.get(index) or _new_port(ledger, instance, nic, groups)).id
        for index, nic in enumerate(nics)
    ]
    ledger.set_note(instance.id, "ports", order)


def _reconciled(ledger: Ledger, port: Port, nic: NicSpec, groups: Sequence[str]) -> Port:
    ids = groups_for(ledger, port.project, _groups_of(nic, groups), nic.port_security)
    return ledger.put(replace(port, security_group_ids=ids, extras=nic.extras))


def _groups_of(nic: NicSpec, groups: Sequence[str]) -> tuple[str, ...] | None:
    return (tuple(groups) or None) if nic.port_security else ()


def _fits(ledger: Ledger, port: Port, nic: NicSpec) -> bool:
    if nic.port_id or not ledger.note(port.id, "implicit"):
        return nic.port_id == port.id
    if not (nic.network_id or nic.subnet_id or ledger.is_preset(port.network_id)):
        return False
    if nic.mac_address not in ("", port.mac_address) or nic.port_security != port.port_security:
        return False
    if nic.ipv6_subnet_id not in ("", *(each.subnet_id for each in port.fixed_ips)):
        return False
    return nic.network_id in ("", port.network_id) and any(
        nic.subnet_id in ("", each.subnet_id) and nic.address in ("", each.address)
        for each in port.fixed_ips
    )


def _new_port(ledger: Ledger, instance: Instance, nic: NicSpec, groups: Sequence[str]) -> Port:
    if nic.port_id:
        return plug(ledger, instance.project, nic.port_id, instance.id)
    spec = PortSpec(
        network_id=nic.network_id,
        fixed_ips=nic.fixed_ips,
        mac_address=nic.mac_address,
        security_group_ids=_groups_of(nic, groups),
        port_security=nic.port_security,
        extras=nic.extras,
    )
    return implicit_port(ledger, instance.project, instance.id, spec)
