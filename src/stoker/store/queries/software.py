"""Queries on software configs and deployments. Each stays inside one project."""

from dataclasses import fields
from typing import Any, NamedTuple

from sqlalchemy import (
    Connection,
    Row,
    Table,
    bindparam,
    delete,
    func,
    insert,
    select,
    tuple_,
    update,
)

from stoker.model import clock
from stoker.model.errors import Conflict, LimitExceeded, NotFound
from stoker.model.guests.software import Config, Deployment, RunResult, Server
from stoker.model.states import Status
from stoker.model.values import JsonObject
from stoker.store.db.connect import upsert
from stoker.store.db.prepared import execute, fetch_all, fetch_first
from stoker.store.tables.software import software_configs as configs
from stoker.store.tables.software import software_deployments as deployments
from stoker.store.tables.stacks import resources, stacks

_CONTENT = ("config", "inputs", "outputs", "options", "masks")
_DEPLOYMENT_FIELDS = tuple(each.name for each in fields(Deployment))
_SELECT_DEPLOYMENTS = select(*(deployments.c[name] for name in _DEPLOYMENT_FIELDS))

# Each run of a deployment uses these, and building a statement costs more than running it.
_BY_ID = {
    table: select(table).filter_by(id=bindparam("id"), project=bindparam("project"))
    for table in (configs, deployments)
}
_DEPLOYMENT_OF = _SELECT_DEPLOYMENTS.where(deployments.c.resource_id == bindparam("owner"))
_DEPLOYED = (
    select(configs)
    .join(deployments, deployments.c.config_id == configs.c.id)
    .where(deployments.c.project == bindparam("project"))
    .where(deployments.c.server_id == bindparam("server"))
)
_ADD_CONFIG = insert(configs)
_DELETE_CONFIGS = delete(configs).where(configs.c.resource_id == bindparam("owner"))
_SETTLE = update(deployments).filter_by(
    id=bindparam("run"), config_id=bindparam("config"), status=Status.IN_PROGRESS
)
_SERVERS = (
    select(resources.c.id, resources.c.name, resources.c.kind, stacks.c.cloud)
    .join(stacks, stacks.c.id == resources.c.root_id)
    .where(resources.c.physical_id == bindparam("server"), stacks.c.project == bindparam("project"))
)


class ConfigSummary(NamedTuple):
    id: str
    project: str
    name: str | None
    group: str | None
    created_at: float


def find_config(connection: Connection, project: str, id: str) -> Config | None:
    row = _row(connection, configs, project, id)
    return _config(row) if row else None


def get_config(connection: Connection, project: str, id: str) -> Config:
    if config := find_config(connection, project, id):
        return config
    raise NotFound(f"Software config with id {id} not found", kind="NotFound")


def list_configs(
    connection: Connection, project: str | None, limit: int | None, marker: str | None
) -> list[ConfigSummary]:
    """The newest configs come first. With no project, it lists those of all projects."""
    query = select(*(configs.c[name] for name in ConfigSummary._fields))
    if project is not None:
        query = query.where(configs.c.project == project)
    if marker:
        last = connection.execute(query.where(configs.c.id == _plain(marker))).first()
        if last is None:
            raise NotFound(f"Software config with id {marker} not found", kind="NotFound")
        query = query.where(tuple_(configs.c.created_at, configs.c.id) < (last.created_at, last.id))
    query = query.order_by(configs.c.created_at.desc(), configs.c.id.desc()).limit(limit)
    return [ConfigSummary(*row) for row in connection.execute(query)]


def add_config(connection: Connection, project: str, config: Config, limit: int) -> None:
    """Add a config that belongs to no resource. `max_resources` bounds the others."""
    _check_quota(connection, configs, project, limit)
    _insert_config(connection, project, None, config)


def keep_config(connection: Connection, project: str, resource_id: str, config: Config) -> bool:
    row = connection.execute(select(configs.c.resource_id).where(configs.c.id == config.id)).first()
    if row is None:
        _insert_config(connection, project, resource_id, config)
    return row is None or row.resource_id == resource_id


def delete_config(connection: Connection, project: str, id: str) -> None:
    get_config(connection, project, id)
    if connection.scalar(select(deployments.c.id).where(deployments.c.config_id == id).limit(1)):
        message = f"Software config with id {id} can not be deleted as it is referenced."
        raise Conflict(message, kind="InvalidRestrictedAction")
    _delete_unowned(connection, configs, id, "Software config")


def get_deployment(connection: Connection, project: str, id: str) -> Deployment:
    row = _row(connection, deployments, project, id)
    if row is None:
        raise NotFound(f"Deployment with id {id} not found", kind="NotFound")
    return _deployment(row)


def deployment_of(connection: Connection, resource_id: str) -> Deployment | None:
    row = fetch_first(connection, _DEPLOYMENT_OF, {"owner": resource_id})
    return _deployment(row) if row else None


def list_deployments(
    connection: Connection, project: str, server_id: str | None
) -> list[Deployment]:
    query = _SELECT_DEPLOYMENTS.where(deployments.c.project == project)
    if server_id is not None:
        query = query.where(deployments.c.server_id == server_id)
    return [_deployment(row) for row in connection.execute(query.order_by(deployments.c.id))]


def deployed_configs(connection: Connection, project: str, server_id: str) -> list[Config]:
    """What a server is to run, in the order of the configs' names."""
    rows = fetch_all(connection, _DEPLOYED, {"project": project, "server": server_id})
    return sorted(map(_config, rows), key=lambda each: (each.name or "", each.created_at, each.id))


def add_deployment(
    connection: Connection, project: str, deployment: Deployment, limit: int
) -> None:
    get_config(connection, project, deployment.config_id)
    _check_quota(connection, deployments, project, limit)
    connection.execute(insert(deployments), _deployment_row(project, None, deployment))


def put_run(
    connection: Connection, project: str, resource_id: str, run: Deployment, derived: Config
) -> None:
    execute(connection, _DELETE_CONFIGS, {"owner": resource_id})
    _insert_config(connection, project, resource_id, derived)
    statement = upsert(connection, deployments, keep=("created_at",))
    execute(connection, statement, _deployment_row(project, resource_id, run))


def settle_run(connection: Connection, run: Deployment, result: RunResult) -> bool:
    """False if the run has a result already, or is no longer the latest."""
    values = {
        "run": run.id,
        "config": run.config_id,
        "status": result.status,
        "status_reason": result.reason,
        "output_values": result.outputs,
        "updated_at": clock.now(),
    }
    return bool(execute(connection, _SETTLE, values))


def change_deployment(
    connection: Connection, project: str, id: str, values: JsonObject
) -> tuple[Deployment, str | None]:
    """Returns the changed deployment, with the id of the resource that owns it."""
    get_deployment(connection, project, id)
    if "config_id" in values:
        get_config(connection, project, values["config_id"])
    statement = update(deployments).where(deployments.c.id == id).returning(deployments)
    row = connection.execute(statement, {**values, "updated_at": clock.now()}).one()
    return _deployment(row), row.resource_id


def delete_deployment(connection: Connection, project: str, id: str) -> None:
    get_deployment(connection, project, id)
    _delete_unowned(connection, deployments, id, "Deployment")


def find_servers(connection: Connection, project: str, server_id: str) -> list[Server]:
    """The resources with this physical id. Several stacks may stand for one server."""
    rows = fetch_all(connection, _SERVERS, {"project": project, "server": server_id})
    return [Server(*row) for row in rows]


def _plain(id: str) -> str:
    """A user's text, fit to compare with a column of ids."""
    return id if id.isascii() and id.isprintable() else ""


def _row(connection: Connection, table: Table, project: str, id: str) -> Any:
    return fetch_first(connection, _BY_ID[table], {"id": _plain(id), "project": project})


def _check_quota(connection: Connection, table: Table, project: str, limit: int) -> None:
    query = select(func.count()).where(table.c.project == project, table.c.resource_id.is_(None))
    if connection.execute(query).scalar_one() >= limit:
        what = f"the number of {table.name.replace('_', ' ')}"
        raise LimitExceeded(what, "max_configs_per_project", limit)


def _delete_unowned(connection: Connection, table: Table, id: str, what: str) -> None:
    statement = delete(table).where(table.c.id == id, table.c.resource_id.is_(None))
    if not connection.execute(statement).rowcount:
        message = f"{what} with id {id} belongs to a stack; remove it from the template."
        raise Conflict(message, kind="InvalidRestrictedAction")


def _insert_config(connection: Connection, project: str, owner: str | None, config: Config) -> None:
    row = {name: getattr(config, name) for name in ("id", "name", "group", "created_at")}
    content = {name: getattr(config, name) for name in _CONTENT}
    row |= {"project": project, "resource_id": owner, "content": content}
    execute(connection, _ADD_CONFIG, row)


def _config(row: Row[Any]) -> Config:
    return Config(
        id=row.id, name=row.name, group=row.group, created_at=row.created_at, **row.content
    )


def _deployment(row: Row[Any]) -> Deployment:
    return Deployment(**{name: getattr(row, name) for name in _DEPLOYMENT_FIELDS})


def _deployment_row(project: str, owner: str | None, deployment: Deployment) -> JsonObject:
    row = {name: getattr(deployment, name) for name in _DEPLOYMENT_FIELDS}
    return {**row, "project": project, "resource_id": owner}
