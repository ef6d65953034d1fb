"""Queries on the addresses of a stack: those that its closed machines let in, and its names."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from sqlalchemy import Connection, bindparam, select

from stoker.model.guests.services import RELEASE, UnitState
from stoker.model.guests.sources import SERVICE_TYPE
from stoker.store.db.connect import upsert
from stoker.store.db.prepared import fetch_value
from stoker.store.tables.services import machines, open_stacks, services, stack_addresses, units
from stoker.store.tables.stacks import resources, stacks


class Peer(NamedTuple):
    """A machine or a balancer of a stack."""

    resource_id: str
    addresses: Sequence[str]
    closed_on: str | None  # For a closed machine, the id of its network.
    is_balancer: bool


class NamedService(NamedTuple):
    name: str
    is_near: bool  # It is in the same template as the machine that asks, or as its units' service.
    balancer: str
    units: list[tuple[str, bool, bool]]  # The address, whether it runs, and whether it stays.


def is_open_stack(connection: Connection, root_id: str) -> bool:
    return connection.execute(select(open_stacks).filter_by(root_id=root_id)).first() is not None


def keep_stack_open(connection: Connection, root_id: str) -> None:
    connection.execute(upsert(connection, open_stacks), {"root_id": root_id})


def has_closed_machine(connection: Connection, root_id: str) -> bool:
    return fetch_value(connection, _A_CLOSED_MACHINE, {"root": root_id}) is not None


_A_CLOSED_MACHINE = (
    select(stack_addresses.c.resource_id)
    .where(stack_addresses.c.root_id == bindparam("root"), stack_addresses.c.closed_on.is_not(None))
    .limit(1)
)


def peers_beside(connection: Connection, resource_id: str) -> list[Peer]:
    """Those under the resource's root stack, in its region."""
    own = connection.execute(
        select(stacks.c.root_id, stacks.c.region)
        .join(resources, resources.c.stack_id == stacks.c.id)
        .where(resources.c.id == resource_id)
    ).one()
    c = stack_addresses.c
    query = (
        select(c.resource_id, c.addresses, c.closed_on, resources.c.kind == SERVICE_TYPE)
        .join(resources, resources.c.id == c.resource_id)
        .join(stacks, stacks.c.id == resources.c.stack_id)
        .where(c.root_id == own.root_id, stacks.c.region.is_not_distinct_from(own.region))
    )
    return [Peer(*row) for row in connection.execute(query)]


def set_addresses(
    connection: Connection, root_id: str, by_resource: Mapping[str, Sequence[str]]
) -> None:
    """An id that is not one of a resource under this root stack is passed over."""
    ours = select(resources.c.id).filter_by(root_id=root_id)
    if len(by_resource) == 1:
        ours = ours.filter_by(id=next(iter(by_resource)))
    for id in by_resource.keys() & set(connection.scalars(ours)):
        row = {"resource_id": id, "root_id": root_id, "addresses": by_resource[id]}
        connection.execute(upsert(connection, stack_addresses, keep=("closed_on",)), row)


def set_closed_on(
    connection: Connection, root_id: str, resource_id: str, network_id: str | None
) -> None:
    row = {"resource_id": resource_id, "root_id": root_id, "closed_on": network_id}
    statement = upsert(connection, stack_addresses, keep=("addresses",))
    connection.execute(statement, {**row, "addresses": []})


def services_seen_from(connection: Connection, machine_id: str, root_id: str) -> list[NamedService]:
    """Nothing for a machine that is not a unit's."""
    hosted = set(connection.scalars(select(units.c.service_id).filter_by(machine_id=machine_id)))
    if not hosted:
        return []
    rows = connection.execute(
        select(resources.c.id, resources.c.name, resources.c.stack_id, services.c.front)
        .join(services, services.c.resource_id == resources.c.id)
        .where(resources.c.root_id == root_id, resources.c.current)
        .order_by(resources.c.id)
    ).all()
    near = {row.stack_id for row in rows if row.id in hosted}
    found = {
        row.id: NamedService(
            row.name, row.stack_id in near, (row.front or {}).get("address", ""), []
        )
        for row in rows
    }
    placed = (
        select(units.c.service_id, units.c.state, machines.c.address, resources.c.current)
        .join(resources, resources.c.id == units.c.resource_id)
        .join(machines, machines.c.resource_id == units.c.machine_id)
        .where(resources.c.root_id == root_id, resources.c.name != RELEASE)
    )
    for row in connection.execute(placed.order_by(units.c.resource_id)):
        if row.service_id in found:
            unit = (row.address, row.state == UnitState.RUNNING, row.current)
            found[row.service_id].units.append(unit)
    return list(found.values())
