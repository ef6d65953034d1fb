"""Builds the server's components, starts them, and stops them in the opposite order."""

import asyncio
import gc
import logging
import os
import signal
import socket
import sys
import threading
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AsyncExitStack, asynccontextmanager
from functools import partial
from urllib.parse import urlsplit

from stoker import __version__
from stoker.api.app import full_app, guest_app
from stoker.application.backend import Backend, Options
from stoker.catalog.catalog import Catalog
from stoker.controllers.alarms.collection import Meter
from stoker.controllers.late_calls import LateCalls
from stoker.engine.engine import Engine
from stoker.engine.queue.embedded_runner import EmbeddedRunner
from stoker.engine.runtime.cloud_directory import EVERY_PROJECT, CloudDirectory
from stoker.identity.authenticator import Authenticator
from stoker.identity.callers import OWNER_PROJECT
from stoker.identity.tokens import Tokens
from stoker.identity.users import Users
from stoker.model import clock
from stoker.model.errors import StokerError
from stoker.model.home import RunningServer
from stoker.model.hosts import is_loopback
from stoker.server import features
from stoker.server.connections import Connections, raise_descriptor_limit
from stoker.server.listening import (
    GuestServers,
    HttpServer,
    bind,
    own_url,
)
from stoker.server.logs import start_logging
from stoker.server.memory import release_memory_when_quiet
from stoker.server.node import in_background, this_node
from stoker.server.owner import Ownership, read_ownership, save_ownership
from stoker.server.settings import Settings
from stoker.server.storage import embedded_file, opened_store
from stoker.server.tls import check_tls, own_certificate, own_pin
from stoker.store.crypto.keys import WrongKey
from stoker.store.crypto.rotation import prove_key
from stoker.store.db.database import Database
from stoker.store.queries.nodes import stand_alone
from stoker.store.queries.steady_time import stored_steady_time
from stoker.web import routes as dashboard

try:
    from uvloop import run as run_loop
except ImportError:  # Windows has only asyncio's own loop, which is slower.
    from asyncio import run as run_loop  # type: ignore[assignment]

log = logging.getLogger("stoker.server")

_RETRY_SECONDS = 5
_STOP_SECONDS = 10


def serve(settings: Settings) -> None:
    """Returns after SIGTERM or SIGINT. Raises StokerError if the server cannot start."""
    check_tls(settings)
    raise_descriptor_limit()
    home = settings.home
    with home.serving():
        earlier = read_ownership(home)
        with bind(settings, earlier.port) as listener, opened_store(settings) as database:
            save_ownership(home, Ownership(earlier.token, listener.getsockname()[1]))
            start_logging(settings)
            # A thread that compiles a huge template must often give way to small requests.
            sys.setswitchinterval(0.0005)
            with clock.using(clock.SystemClock(asyncio.run(database.read(stored_steady_time)))):
                run_loop(_run(settings, database, listener, earlier.token))


@asynccontextmanager
async def running(
    settings: Settings, database: Database, listener: socket.socket, token: str
) -> AsyncIterator[Backend]:
    """Serve requests and run operations. It changes nothing of the process, so tests use it too."""
    url, connections = own_url(settings, listener), Connections()
    async with (
        _backend(settings, database, url, token, connections) as backend,
        AsyncExitStack() as started,
    ):
        started.push_async_callback(LateCalls(backend.engine).stop)
        await started.enter_async_context(_working(backend, settings, url))
        await started.enter_async_context(
            in_background(partial(_restarting, backend.clouds.resume))
        )
        started.push_async_callback(
            HttpServer(full_app(backend, dashboard.ROUTES), listener, connections, settings).stop
        )
        yield backend


async def _run(settings: Settings, database: Database, listener: socket.socket, token: str) -> None:
    url = own_url(settings, listener)
    async with (
        running(settings, database, listener, token) as backend,
        in_background(release_memory_when_quiet),
    ):
        _on_stop_signals(backend.stopping.set)
        gc.freeze()  # What start-up made stays for good, so the collector may skip it.
        # Young passes are short. Older ones go through every stack being walked, so are rare.
        gc.set_threshold(15_000, 30, 50)
        certificate = own_certificate(settings)
        settings.home.record_server(
            RunningServer(url, os.getpid(), __version__, token, certificate)
        )
        log.info("Stoker %s is serving at %s", __version__, url)
        if not (is_loopback(settings.host) or settings.tls_cert or settings.public_url):
            log.warning("tokens and passwords cross the network unencrypted; set tls_cert")
        await backend.stopping.wait()
        _exit_within(_STOP_SECONDS)
    log.info("stopped; unfinished work carries on at the next start")


def _on_stop_signals(stop: Callable[[], None]) -> None:
    loop = asyncio.get_running_loop()
    for number in (signal.SIGTERM, signal.SIGINT):
        try:
            loop.add_signal_handler(number, stop)
        except NotImplementedError:  # Windows.
            signal.signal(number, lambda *_: loop.call_soon_threadsafe(stop))


def _exit_within(seconds: float) -> None:
    """Exit even if a thread is stuck in a call to a cloud or the database. Nothing is lost."""

    def give_up() -> None:
        log.warning("stopping without a call that has still not answered after %s s", seconds)
        os._exit(0)

    timer = threading.Timer(seconds, give_up)
    timer.daemon = True
    timer.start()


@asynccontextmanager
async def _working(backend: Backend, settings: Settings, url: str) -> AsyncIterator[None]:
    """Run operations and the periodic work, alone or with the other nodes."""

    async def periodic() -> None:
        async with asyncio.TaskGroup() as loops:
            for loop in features.LOOPS:
                loops.create_task(_restarting(partial(loop, backend, settings)))

    if embedded_file(settings):
        await backend.database.write(stand_alone, this_node(settings.home, url, None))
        runner = EmbeddedRunner(backend.engine)
        runner.start()
        try:
            async with in_background(periodic):
                yield
        finally:
            await runner.stop()
    else:
        from stoker.server.cluster import in_cluster

        node = this_node(settings.home, url, settings.node_timeout)
        async with in_cluster(backend, node, periodic):
            yield


@asynccontextmanager
async def _backend(
    settings: Settings, database: Database, url: str, owner_token: str, connections: Connections
) -> AsyncIterator[Backend]:
    try:
        await database.write(prove_key)
    except WrongKey:
        raise StokerError(
            f"the store is encrypted under a key that {settings.key_path} lacks; "
            "put the store's own key file there, or name it in the setting key_file"
        ) from None
    public_url = settings.public_url.rstrip("/") if settings.public_url else None
    options = Options(
        url=public_url or url,
        public_url=public_url,
        pin=own_pin(settings, urlsplit(url).port or 0),
        default_cloud=settings.cloud,
        no_auth=settings.no_auth,
        region=settings.region,
        hidden_tags=settings.hidden_tags,
        fetch_hosts=settings.fetch_hosts,
        alarm_hosts=settings.alarm_hosts,
        trusted_proxies=settings.trusted_proxies,
    )
    users, tokens = Users(database), Tokens(database, owner_token, settings.token_seconds)
    await users.ensure_owner()
    authenticator = _authenticator(settings, database, tokens)
    guests = GuestServers(lambda: guest_app(backend), connections)
    clouds = CloudDirectory(
        database,
        settings.home.path / "clouds",
        guests.serve,
        built_in_settings={str(name): each for name, each in settings.clouds.items()},
        standing_grants={"sim": EVERY_PROJECT, "local": OWNER_PROJECT},
        server_url=options.url,
    )
    await clouds.record(settings.cloud)
    catalog, limits = Catalog(settings.limits), settings.limits
    services = features.services(database, clouds, options, limits)
    engine = Engine(database, catalog, clouds, limits=limits, services=services)
    backend = Backend(
        options,
        limits,
        database,
        catalog,
        clouds,
        engine,
        users,
        tokens,
        authenticator,
        Meter(engine.context),
    )
    try:
        yield backend
    finally:
        await guests.stop()
        await clouds.close()
        await authenticator.close()


def _authenticator(settings: Settings, database: Database, tokens: Tokens) -> Authenticator:
    if not settings.keystone_url:
        return Authenticator(tokens, database.notifier)
    from stoker.identity.keystone import Keystone

    ca_file = settings.keystone_ca_file
    try:
        keystone = Keystone(settings.keystone_url, str(ca_file) if ca_file else None)
    except OSError as error:
        raise StokerError(f"cannot use {ca_file} as keystone_ca_file: {error.strerror}") from None
    return Authenticator(tokens, database.notifier, keystone)


async def _restarting(work: Callable[[], Awaitable[None]]) -> None:
    while True:
        try:
            return await work()
        except Exception:
            log.exception("background work failed, and starts again in %s s", _RETRY_SECONDS)
            await asyncio.sleep(_RETRY_SECONDS)
