"""Queries on services, their units and their machines. All go by the ids of their resources."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any, NamedTuple

from sqlalchemy import (
    ColumnElement,
    Connection,
    Select,
    Table,
    bindparam,
    delete,
    select,
    true,
    update,
)

from stoker.model.errors import BadRequest, NotFound
from stoker.model.guests.services import FirewallMode, Ports, Report, ServiceListener, UnitState
from stoker.model.ports import ANY_IPV4, PortRange
from stoker.model.values import JsonObject
from stoker.store.db.connect import upsert
from stoker.store.db.prepared import fetch_all
from stoker.store.queries.trusts import TRUSTING_ROOT
from stoker.store.tables.services import machines, services, stack_addresses, units
from stoker.store.tables.stacks import resources, stacks


class Site(NamedTuple):
    cloud: str
    region: str | None
    root_id: str | None = None  # Where each stack acts through its own trust, each is a site.


@dataclass(frozen=True, slots=True)
class ServiceRow:
    id: str
    root_id: str
    project: str
    cidrs: Sequence[str]
    listener: ServiceListener | None
    trouble: str = ""
    sources: Sequence[str] = ()  # The last that anyone gave, in force or not.
    peers: Sequence[str] = ()  # With a balancer, the addresses of its stack.


@dataclass(frozen=True, slots=True)
class MachineRow:
    id: str
    project: str
    instance_id: str
    address: str
    firewall: FirewallMode
    trouble: str = ""
    closed: bool = False  # Of its network, only its own stack reaches it.


@dataclass(frozen=True, slots=True)
class UnitRow:
    id: str
    service_id: str
    machine_id: str
    ports: Sequence[PortRange]  # Those that it has open.
    state: UnitState = UnitState.PENDING
    message: str = ""


@dataclass(frozen=True, slots=True)
class Layout:
    services: dict[str, ServiceRow]
    machines: dict[str, MachineRow]
    units: list[UnitRow]


def layout_at(connection: Connection, site: Site) -> Layout:
    here = (stacks.c.cloud == site.cloud) & stacks.c.region.is_not_distinct_from(site.region)
    if site.root_id:
        here &= stacks.c.root_id == site.root_id
    return _layout(connection, here, here, here)


def layout_of_root(connection: Connection, root_id: str) -> Layout:
    under = resources.c.root_id == root_id
    return _layout(connection, under, under, under)


def layout_of_machine(connection: Connection, id: str) -> Layout:
    """Everything that the machine's firewall rules depend on."""
    on_it = units.c.machine_id == id
    served = services.c.resource_id.in_(select(units.c.service_id).where(on_it))
    return _layout(connection, served, machines.c.resource_id == id, on_it)


def layout_of_service(connection: Connection, id: str) -> Layout:
    """Everything that the service's own rules depend on. Its machines may have other units."""
    its = units.c.service_id == id
    used = machines.c.resource_id.in_(select(units.c.machine_id).where(its))
    return _layout(connection, services.c.resource_id == id, used, its)


def _layout(connection: Connection, *which: ColumnElement[bool]) -> Layout:
    plain = (each for each in units.c if each.name not in ("workload", "output"))
    queries = (
        _placed(services, *services.c, stacks.c.root_id, stacks.c.project),
        _placed(machines, *machines.c, stacks.c.project, stack_addresses.c.closed_on).outerjoin(
            stack_addresses, stack_addresses.c.resource_id == machines.c.resource_id
        ),
        _placed(units, *plain),
    )
    found = [connection.execute(q.where(w)).all() for q, w in zip(queries, which, strict=True)]
    peers = {
        root_id: _addresses_of(connection, root_id)
        for root_id in {r.root_id for r in found[0] if r.front}
    }
    return Layout(
        {
            r.resource_id: ServiceRow(
                r.resource_id,
                r.root_id,
                r.project,
                r.cidrs,
                r.front and ServiceListener(**r.front),
                r.trouble,
                r.sources,
                peers.get(r.root_id, ()),
            )
            for r in found[0]
        },
        {
            r.resource_id: MachineRow(
                r.resource_id,
                r.project,
                r.instance_id,
                r.address,
                FirewallMode(r.firewall),
                r.trouble,
                r.closed_on is not None,
            )
            for r in found[1]
        },
        [
            UnitRow(
                r.resource_id,
                r.service_id,
                r.machine_id,
                Ports.from_json(r.ports).open,
                UnitState(r.state),
                r.message,
            )
            for r in found[2]
        ],
    )


def _addresses_of(connection: Connection, root_id: str) -> list[str]:
    query = select(stack_addresses.c.addresses).filter_by(root_id=root_id)
    return [address for each in connection.scalars(query) for address in each]


def _placed(table: Table, *columns: Any) -> Select[Any]:
    """Its rows, each joined to its resource and to the stack that holds that."""
    return (
        select(*columns)
        .select_from(table)
        .join(resources, resources.c.id == table.c.resource_id)
        .join(stacks, stacks.c.id == resources.c.stack_id)
    )


def firewalled_sites(connection: Connection) -> set[Site]:
    guarded = machines.c.firewall != FirewallMode.NONE.value
    return {
        Site(row.cloud, row.region, row.trusting_root)
        for table, which in ((machines, guarded), (services, true()))
        for row in connection.execute(
            _placed(table, stacks.c.cloud, stacks.c.region, TRUSTING_ROOT).where(which).distinct()
        )
    }


def declare_service(
    connection: Connection,
    id: str,
    exposed: bool,
    sources: Sequence[str],
    listener: ServiceListener | None,
) -> None:
    """With no `sources`, the earlier ones stay.

    `expose` and `unexpose` hold until the template changes its mind about `exposed`.
    """
    query = select(services).where(services.c.resource_id == id).with_for_update()
    old = connection.execute(query).first()
    sources = sources or (old.sources if old else [])
    in_force = bool(old.cidrs) if old and bool(old.declared) == exposed else exposed
    cidrs = sources or [ANY_IPV4]
    row = {
        "resource_id": id,
        "declared": cidrs if exposed else [],
        "cidrs": cidrs if in_force else [],
        "sources": sources,
        "front": listener and asdict(listener),
        "trouble": "",
    }
    connection.execute(upsert(connection, services, keep=("trouble",)), row)


def expose(connection: Connection, id: str, cidrs: Sequence[str]) -> bool:
    """Empty `cidrs` close the service. Returns False if the resource is not a service."""
    values = {"cidrs": cidrs, "sources": cidrs} if cidrs else {"cidrs": []}
    change = update(services).where(services.c.resource_id == id).values(values)
    return connection.execute(change).rowcount > 0


def withdraw_service(connection: Connection, id: str) -> None:
    connection.execute(delete(services).where(services.c.resource_id == id))


def declare_machine(connection: Connection, machine: MachineRow) -> None:
    row = {k: v for k, v in asdict(machine).items() if k not in ("id", "project", "closed")}
    connection.execute(upsert(connection, machines), {**row, "resource_id": machine.id})


def machine_with(connection: Connection, root_id: str, instance_id: str) -> tuple[str, str] | None:
    """The id of the machine's resource, and its address."""
    query = _placed(machines, machines.c.resource_id, machines.c.address).where(
        machines.c.instance_id == instance_id, resources.c.root_id == root_id
    )
    row = connection.execute(query).first()
    return (row.resource_id, row.address) if row else None


def set_trouble(connection: Connection, ids: Sequence[str], trouble: str) -> list[str]:
    """Returns the machines and services whose trouble has changed."""
    changed: list[str] = []
    for table in (machines, services):
        for id in ids:
            differs = (table.c.resource_id == id) & (table.c.trouble != trouble)
            if connection.execute(update(table).where(differs).values(trouble=trouble)).rowcount:
                changed.append(id)
    return changed


def place_unit(
    connection: Connection,
    id: str,
    stack_id: str,
    machine_id: str,
    workload: JsonObject,
    declared: Sequence[PortRange],
    first_state: UnitState,
) -> None:
    """A report stays only while the workload's revision does."""
    holder = _placed(services, services.c.resource_id).where(resources.c.child_id == stack_id)
    service_id = connection.scalar(holder)
    if service_id is None:
        raise BadRequest("only a Stoker::Service makes units")
    old = connection.execute(
        select(units).where(units.c.resource_id == id).with_for_update()
    ).first()
    ports = replace(Ports.from_json(old.ports if old else {}), declared=tuple(declared))
    same = old is not None and old.workload["revision"] == workload["revision"]
    row = {"resource_id": id, "service_id": service_id, "machine_id": machine_id}
    row |= {"state": first_state.value, "message": "", "output": ""}
    connection.execute(
        upsert(connection, units, keep=("state", "message", "output") if same else ()),
        {**row, "workload": workload, "ports": ports.to_json()},
    )


def stop_unit(connection: Connection, id: str) -> str | None:
    """Ask its agent to stop it. Returns its machine's id, unless no agent has ever taken it up."""
    row = connection.execute(select(units).filter_by(resource_id=id).with_for_update()).first()
    if row is None or row.state in (UnitState.PENDING, UnitState.SIMULATED, UnitState.DONE):
        return None
    stopped = {**row.workload, "stopped": True}
    connection.execute(update(units).filter_by(resource_id=id).values(workload=stopped))
    return str(row.machine_id)


def withdraw_unit(connection: Connection, id: str) -> str | None:
    """Returns its service, if that has rules of its own that may have rested on the unit."""
    query = (
        select(services.c.resource_id, services.c.cidrs, services.c.front, machines.c.firewall)
        .select_from(units)
        .join(services, services.c.resource_id == units.c.service_id)
        .join(machines, machines.c.resource_id == units.c.machine_id)
    )
    row = connection.execute(query.where(units.c.resource_id == id)).first()
    connection.execute(delete(units).where(units.c.resource_id == id))
    concerned = row and row.cidrs and (row.front or row.firewall == FirewallMode.GLOBAL)
    return row.resource_id if row and concerned else None


def report_of(connection: Connection, id: str) -> Report:
    row = connection.execute(select(units).where(units.c.resource_id == id)).first()
    return Report(UnitState(row.state), row.message, row.output) if row else Report()


def workloads_on(connection: Connection, machine_id: str) -> list[JsonObject]:
    rows = fetch_all(connection, _WORKLOADS, {"machine": machine_id})
    return [{**row.workload, "id": row.resource_id} for row in rows]


_WORKLOADS = (
    select(units.c.resource_id, units.c.workload)
    .where(units.c.machine_id == bindparam("machine"))
    .order_by(units.c.resource_id)
)


def unit_on(connection: Connection, machine_id: str, id: str) -> Any:
    """Its row, locked. Raises NotFound unless the unit is on that machine."""
    query = select(units).where(units.c.machine_id == machine_id).with_for_update()
    for row in connection.execute(query).all():
        if row.resource_id == id:
            return row
    raise NotFound("This machine has no such unit.")


def take_report(
    connection: Connection, machine_id: str, id: str, revision: str, report: Report
) -> Report | None:
    """Returns the report before, or None if this one is of an outdated revision."""
    row = unit_on(connection, machine_id, id)
    if row.workload["revision"] != revision:
        return None
    connection.execute(update(units).where(units.c.resource_id == id).values(asdict(report)))
    return Report(UnitState(row.state), row.message)


def ports_of(connection: Connection, machine_id: str, id: str) -> list[PortRange]:
    return Ports.from_json(unit_on(connection, machine_id, id).ports).open


def change_ports(
    connection: Connection,
    machine_id: str,
    id: str,
    opened: Sequence[PortRange],
    closed: Sequence[PortRange],
) -> str:
    """Returns the unit's service."""
    row = unit_on(connection, machine_id, id)
    ports = Ports.from_json(row.ports)
    for each in opened:
        ports = ports.opening(each)
    for each in closed:
        ports = ports.closing(each)
    connection.execute(update(units).where(units.c.resource_id == id).values(ports=ports.to_json()))
    return str(row.service_id)
