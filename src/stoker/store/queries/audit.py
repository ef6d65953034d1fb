"""Queries on the record of who did what."""

from dataclasses import dataclass

from sqlalchemy import Connection, delete, insert, select, update

from stoker.store.db.prepared import fetch_value
from stoker.store.tables.audit import audit

_WRITTEN = [column.name for column in audit.c if column is not audit.c.seq]
_INSERT = insert(audit).returning(audit.c.seq)


@dataclass(frozen=True, slots=True, kw_only=True)
class AuditRecord:
    seq: int = 0
    at: float
    request_id: str
    user: str
    project: str
    address: str
    action: str
    target: str
    method: str
    path: str
    status: int


def save_audit_record(connection: Connection, record: AuditRecord, seq: int | None) -> int:
    """Returns the number under which it can be saved again, even if this commit is undone."""
    row = {name: getattr(record, name) for name in _WRITTEN}
    if seq is not None:
        earlier = update(audit).where(audit.c.seq == seq, audit.c.request_id == record.request_id)
        if connection.execute(earlier.values(row)).rowcount:
            return seq
    return int(fetch_value(connection, _INSERT, row))


def list_audit_records(
    connection: Connection, *, project: str | None, user: str | None, before: int | None, limit: int
) -> list[AuditRecord]:
    """The newest records come first."""
    query = select(audit).order_by(audit.c.seq.desc()).limit(limit)
    if project:
        query = query.where(audit.c.project == project)
    if user:
        query = query.where(audit.c.user == user)
    if before is not None:
        query = query.where(audit.c.seq < before)
    return [AuditRecord(**row._asdict()) for row in connection.execute(query)]


def forget_audit_records(connection: Connection, before: float) -> None:
    connection.execute(delete(audit).where(audit.c.at < before))
