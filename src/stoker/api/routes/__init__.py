"""The route table. The first route that matches a path answers it."""

from collections.abc import Sequence
from typing import NamedTuple

from fastapi import APIRouter

from stoker.api.routes.cloudformation import endpoint, guest_query
from stoker.api.routes.guest import agent, metrics, signals, sources, units
from stoker.api.routes.guest import commands as guest_commands
from stoker.api.routes.guest import identity as guest_identity
from stoker.api.routes.heat import (
    events,
    previews,
    resources,
    snapshots,
    software,
    stack_contents,
    stack_lists,
    stack_lookup,
    stacks,
    templates,
)
from stoker.api.routes.identity import keystone, logins, users
from stoker.api.routes.stoker import (
    administration,
    alarms,
    applying,
    clouds,
    commands,
    destruction,
    discovery,
    drift,
    images,
    machines,
    nodes,
    saved_plans,
    services,
    snapshot_files,
    ssh,
)
from stoker.api.routes.stoker import stacks as named_stacks
from stoker.api.routes.stoker import units as service_units


class RouteTable(NamedTuple):
    # These need a user's token, whatever else a route asks for.
    for_users: Sequence[APIRouter] = ()
    # These are served to users and to guests alike. Each route checks its own credential, and may
    # fall back on `caller_of(request)`, which refuses everyone on a cloud's guest socket.
    for_guests: Sequence[APIRouter] = ()
    # These need no token, or check one themselves. Guests never reach them.
    for_anyone: Sequence[APIRouter] = ()


API_ROUTES = RouteTable(
    for_users=[
        stacks.router,
        stack_lists.router,
        previews.router,
        stack_lookup.router,
        stack_contents.router,
        resources.router,
        events.router,
        snapshots.router,
        templates.router,
        nodes.router,
        clouds.router,
        destruction.router,
        images.router,
        commands.router,
        users.router,
        administration.router,
        software.router,
        named_stacks.router,
        applying.router,
        saved_plans.router,
        machines.router,
        ssh.router,
        alarms.router,
        services.router,
        service_units.router,
        drift.router,
        snapshot_files.router,
        endpoint.keys_router,
    ],
    for_guests=[
        signals.router,
        agent.router,
        guest_identity.router,
        metrics.router,
        guest_query.router,
        units.router,
        sources.router,
        guest_commands.router,
    ],
    for_anyone=[discovery.router, keystone.router, logins.router, endpoint.router],
)
