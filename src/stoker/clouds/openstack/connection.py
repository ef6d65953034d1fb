"""The SDK's connection, from the one source of credentials that the settings name."""

from typing import Any

from stoker.clouds.delegation import ACT_AS_CALLER, Actor
from stoker.clouds.errors import Invalid
from stoker.clouds.remote.settings import Settings

_AUTH = {
    "endpoint": "auth_url",
    "application_credential_id": "application_credential_id",
    "application_credential_secret": "application_credential_secret",
    "username": "username",
    "password": "password",
    "project": "project_name",
    "user_domain": "user_domain_name",
    "project_domain": "project_domain_name",
}
SETTINGS = (*_AUTH, "cloud", "clouds_file", "environment", "interface", ACT_AS_CALLER)
# A trustee logs in with a password and no project, and makes objects for no owner but its caller.
_NOT_FOR_A_TRUSTEE = (
    "cloud",
    "clouds_file",
    "environment",
    "application_credential_id",
    "project",
    "project_domain",
    "other_projects",
    "other_users",
)
TIMEOUT = 120
# By default only 10 connections to each of 10 services are kept, which is fewer than run at once.
_MOST_SERVICES, _MOST_IDLE = 32, 256


def check_one_source(settings: Settings) -> None:
    if settings.flag(ACT_AS_CALLER):
        _check_trustee(settings)
        return
    names = ("cloud", "application_credential_id", "username")
    if sum(map(bool, (*map(settings.get, names), settings.flag("environment")))) != 1:
        raise Invalid(f"give one of {', '.join(names)} and environment=true")
    if settings.get("application_credential_id"):
        settings.required("application_credential_secret")
        settings.required("endpoint")
    if settings.get("username"):
        for key in ("password", "project", "endpoint"):
            settings.required(key)


def _check_trustee(settings: Settings) -> None:
    if given := next(filter(settings.get, _NOT_FOR_A_TRUSTEE), None):
        raise Invalid(
            f"the setting {given} does not go with {ACT_AS_CALLER}, which needs only the "
            "endpoint, username and password of a trustee"
        )
    for key in ("endpoint", "username", "password"):
        settings.required(key)


def connect(settings: Settings, actor: Actor | None) -> Any:
    acts_as_caller = settings.flag(ACT_AS_CALLER)
    made = _connect_as(settings, actor) if acts_as_caller else _connect_to_account(settings)
    for adapter in made.session.adapters.values():
        adapter.init_poolmanager(_MOST_SERVICES, _MOST_IDLE)
    return made


def _connect_as(settings: Settings, actor: Actor | None) -> Any:
    """It never falls back on the trustee's own account."""
    from openstack.connection import Connection

    from stoker.clouds.openstack.keystone_auth import session_for

    if actor is None:
        raise Invalid("this cloud acts as the caller, so it answers only a user of Keystone")
    if not (actor.token or actor.trust_id):
        raise Invalid("this stack has no trust, with which to act on its cloud")
    return Connection(
        session=session_for(settings, actor),
        region_name=settings.get("region") or None,
        interface=settings.get("interface", "public"),
        app_name="stoker",
    )


def _connect_to_account(settings: Settings) -> Any:
    from openstack.config import OpenStackConfig
    from openstack.connection import Connection

    auth = {name: settings.get(key) for key, name in _AUTH.items() if settings.get(key)}
    given: dict[str, Any] = {
        "auth": auth,
        "region_name": settings.get("region"),
        "interface": settings.get("interface"),
        "cacert": settings.file("ca_bundle"),
        "api_timeout": TIMEOUT,
    }
    if settings.get("application_credential_id"):
        given["auth_type"] = "v3applicationcredential"
    elif settings.get("username"):
        given["auth_type"] = "v3password"
        given["auth"] = {"user_domain_name": "Default", "project_domain_name": "Default", **auth}
    file, from_environment = settings.file("clouds_file"), settings.flag("environment")
    chosen = {key: value for key, value in given.items() if value}
    try:
        config = OpenStackConfig(
            config_files=[file] if file else None,
            load_yaml_config=bool(settings.get("cloud")) or from_environment,
            load_envvars=from_environment,
            app_name="stoker",
        ).get_one(settings.get("cloud") or None, **chosen)
    except (AttributeError, TypeError) as error:  # The SDK does not check the file's shape.
        raise Invalid(f"{file or 'clouds.yaml'} does not map clouds to their settings") from error
    return Connection(config=config)
