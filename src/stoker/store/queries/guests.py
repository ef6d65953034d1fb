"""Queries on guests' keys."""

from collections.abc import Sequence
from dataclasses import dataclass

from sqlalchemy import Connection, bindparam, select

from stoker.model.guests.keys import Address, GuestKey, is_key_id
from stoker.store.db.connect import upsert
from stoker.store.db.prepared import execute, fetch_first
from stoker.store.queries.stacks import get_resource, get_stack
from stoker.store.records import ResourceRecord, StackRecord
from stoker.store.tables.guests import guest_keys

_BY_ID = select(guest_keys).where(guest_keys.c.id == bindparam("id"))


@dataclass(frozen=True, slots=True)
class Guest:
    """The holder of a key, and the resource for which it acts."""

    key: GuestKey
    resource: ResourceRecord
    stack: StackRecord
    addresses: Sequence[Address]


def admit_key(
    connection: Connection, resource_id: str, key: GuestKey, addresses: Sequence[Address]
) -> bool:
    held = fetch_first(connection, _BY_ID, {"id": key.id})
    if held and held.resource_id != resource_id:
        return False
    row = {"id": key.id, "resource_id": resource_id, "secret": key.secret, "addresses": addresses}
    execute(connection, upsert(connection, guest_keys, keep=("resource_id", "secret")), row)
    return True


def find_guest(connection: Connection, key_id: str) -> Guest | None:
    if not is_key_id(key_id):
        return None
    row = fetch_first(connection, _BY_ID, {"id": key_id})
    if row is None:
        return None
    resource = get_resource(connection, row.resource_id)
    stack = get_stack(connection, resource.stack_id)
    if stack.deleted_at is not None:
        return None
    return Guest(
        GuestKey(row.id, row.secret), resource, stack, [Address(*each) for each in row.addresses]
    )
