"""Queries on the signals that a resource has received."""

from sqlalchemy import Connection, bindparam, delete, func, select

from stoker.model.errors import LimitExceeded, NotFound
from stoker.model.guests.signals import FAILURE, SUCCESS, Signal, Tally
from stoker.store.db.connect import upsert
from stoker.store.db.prepared import execute, fetch_all, fetch_value
from stoker.store.tables.guests import signals
from stoker.store.tables.stacks import resources

_MINE = signals.c.resource_id == bindparam("owner")
_LOCK_OWNER = (
    select(resources.c.id)
    .where(resources.c.id == bindparam("owner"))
    .with_for_update(key_share=True)
)
_COUNT = select(func.count()).where(_MINE)
_TAKEN = select(signals.c.id).where(_MINE, signals.c.id == bindparam("id"))
_TALLY = select(signals.c.status, func.count()).where(_MINE).group_by(signals.c.status)
_LIST = select(signals).where(_MINE).order_by(signals.c.number)


def add_signal(connection: Connection, resource_id: str, signal: Signal, limit: int) -> Signal:
    """A signal without an id gets the next free number, so it overwrites no other."""
    mine = {"owner": resource_id}
    if fetch_value(connection, _LOCK_OWNER, mine) is None:  # Other nodes now count after this one.
        raise NotFound("The Resource could not be found.")

    def taken(id: str) -> bool:
        return fetch_value(connection, _TAKEN, {**mine, "id": id}) is not None

    number = fetch_value(connection, _COUNT, mine) + 1
    id = signal.id
    if id is None:
        id = next(str(n) for n in range(number, 2 * number) if not taken(str(n)))
    if number > limit and not taken(id):
        raise LimitExceeded("the number of signals", "max_signals_per_handle", limit)
    reason = f"Signal {number} received" if signal.reason is None else signal.reason
    execute(
        connection,
        upsert(connection, signals, keep=("number",)),
        {
            "resource_id": resource_id,
            "id": id,
            "number": number,
            "status": signal.status,
            "content": {"reason": reason, "data": signal.data},
        },
    )
    return Signal(id, signal.status, reason, signal.data)


def clear_signals(connection: Connection, resource_id: str) -> None:
    connection.execute(delete(signals).where(signals.c.resource_id == resource_id))


def tally_signals(connection: Connection, resource_id: str) -> Tally:
    counts = {row[0]: row[1] for row in fetch_all(connection, _TALLY, {"owner": resource_id})}
    return Tally(counts.get(SUCCESS, 0), counts.get(FAILURE, 0))


def list_signals(connection: Connection, resource_id: str) -> list[Signal]:
    rows = fetch_all(connection, _LIST, {"owner": resource_id})
    return [Signal(row.id, row.status, **row.content) for row in rows]
