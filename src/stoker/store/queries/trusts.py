"""Queries on the Keystone trusts of stacks."""

from dataclasses import asdict, dataclass, field
from typing import Final

from sqlalchemy import Connection, bindparam, case, delete, exists, select, update

from stoker.store.db.connect import upsert
from stoker.store.db.prepared import fetch_first
from stoker.store.tables.stacks import operations, stacks
from stoker.store.tables.trusts import trusts

# For a query on stacks: the id of the row's root stack if that has a trust, and otherwise null.
TRUSTING_ROOT: Final = case(
    (exists().where(trusts.c.root_id == stacks.c.root_id), stacks.c.root_id)
).label("trusting_root")

_RECORD = select(*(each for each in trusts.columns if each is not trusts.c.in_force))
_IN_FORCE = _RECORD.where(trusts.c.root_id == bindparam("root"), trusts.c.in_force)


@dataclass(frozen=True, slots=True)
class TrustRecord:
    id: str
    root_id: str
    cloud: str
    trustor: str  # The user's name, for messages.
    keystone_id: str = field(repr=False)


def trust_of(connection: Connection, root_id: str) -> TrustRecord | None:
    row = fetch_first(connection, _IN_FORCE, {"root": root_id})
    return TrustRecord(*row) if row else None


def put_in_force(connection: Connection, trust: TrustRecord) -> None:
    """The caller has locked the stack, or has just inserted it."""
    connection.execute(update(trusts).filter_by(root_id=trust.root_id).values(in_force=False))
    connection.execute(upsert(connection, trusts), asdict(trust) | {"in_force": True})


def add_unused(connection: Connection, trust: TrustRecord) -> None:
    """Record a failed request's trust as spent, unless that request did commit it."""
    unless_there = upsert(connection, trusts, keep=("in_force",))
    connection.execute(unless_there, asdict(trust) | {"in_force": False})


def spent_trusts(connection: Connection) -> list[TrustRecord]:
    """Those that no work can need. Calls in flight may use a replaced one until its stack rests."""
    live = exists().where(stacks.c.id == trusts.c.root_id, stacks.c.deleted_at.is_(None))
    busy = exists().where(operations.c.root_id == trusts.c.root_id)
    spent = _RECORD.where(~(trusts.c.in_force & live), ~busy)
    return [TrustRecord(*row) for row in connection.execute(spent)]


def forget_trust(connection: Connection, id: str) -> None:
    connection.execute(delete(trusts).filter_by(id=id))
