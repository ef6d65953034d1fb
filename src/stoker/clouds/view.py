"""A typed view of a cloud, whose capability calls all pass through one function.

The engine uses it to limit and retry calls. Each method takes its signature from the capability's
protocol, and mypy reports a protocol method that is missing here.
"""

from collections.abc import Awaitable, Callable, Coroutine, Mapping
from dataclasses import dataclass
from operator import attrgetter
from typing import Any, Concatenate, Generic, ParamSpec, Protocol, TypeVar

from stoker.clouds.cloud import CAPABILITIES, Cloud
from stoker.clouds.compute import Compute
from stoker.clouds.firewall import Firewall
from stoker.clouds.load_balancing import LoadBalancing
from stoker.clouds.metrics import Metrics
from stoker.clouds.networks import Networks
from stoker.clouds.providers import ProviderCall
from stoker.clouds.things import CloudObjects
from stoker.clouds.volumes import Volumes

P = ParamSpec("P")
R = TypeVar("R")

# The settings and methods of a cloud that are not capabilities. A view shares them unchanged.
_SHARED = [
    name
    for name, member in (dict.fromkeys(Cloud.__annotations__) | vars(Cloud)).items()
    if not (name.startswith("_") or name in CAPABILITIES or isinstance(member, property))
    and name not in (*Cloud.__abstractmethods__, "call_provider")
]
_shared_of = attrgetter(*_SHARED)


@dataclass(slots=True)
class CloudCall(Generic[R]):
    """One call, which can be made on any cloud and made again."""

    capability: str | None  # None for a method of the cloud itself.
    method: str
    args: tuple[object, ...]
    kwargs: Mapping[str, object]

    def __call__(self, cloud: Cloud) -> Awaitable[R]:
        owner = getattr(cloud, self.capability) if self.capability else cloud
        method: Callable[..., Awaitable[R]] = getattr(owner, self.method)
        return method(*self.args, **self.kwargs)


class Interceptor(Protocol):
    def __call__(self, call: CloudCall[R], /) -> Awaitable[R]: ...


class CloudView(Cloud):
    def __init__(self, cloud: Cloud, intercept: Interceptor) -> None:
        vars(self).update(zip(_SHARED, _shared_of(cloud), strict=True))
        self.context, self._cloud, self._intercept = cloud.context, cloud, intercept
        self.things = _Objects("things", intercept)
        self.compute = _Compute("compute", intercept)
        self.networks = _Networks("networks", intercept)
        self.firewall = _Firewall("firewall", intercept)
        self.volumes = _Volumes("volumes", intercept)
        self.load_balancing = _LoadBalancing("load_balancing", intercept)
        self.metrics = _Metrics("metrics", intercept)

    async def call_provider(self, call: ProviderCall[R]) -> R:
        forwarded: CloudCall[R] = CloudCall(None, "call_provider", (call,), {})
        return await self._intercept(forwarded)

    async def verify(self) -> None:
        await self._cloud.verify()

    def in_region(self, region: str) -> Cloud:
        return self._cloud.in_region(region)

    async def callback_url(self, project: str) -> str | None:
        return await self._cloud.callback_url(project)


@dataclass(slots=True)
class _Capability:
    name: str
    intercept: Interceptor


def _forward(
    method: Callable[Concatenate[Any, P], Coroutine[Any, Any, R]],
) -> Callable[Concatenate[_Capability, P], Coroutine[Any, Any, R]]:
    async def call(self: _Capability, /, *args: P.args, **kwargs: P.kwargs) -> R:
        return await self.intercept(CloudCall(self.name, method.__name__, args, kwargs))

    return call


class _Objects(_Capability):
    find = _forward(CloudObjects.find)
    owned = _forward(CloudObjects.owned)
    every = _forward(CloudObjects.every)
    remove = _forward(CloudObjects.remove)
    claim = _forward(CloudObjects.claim)
    disown = _forward(CloudObjects.disown)


class _Compute(_Capability):
    zones = _forward(Compute.zones)
    machine_types = _forward(Compute.machine_types)
    machine_type = _forward(Compute.machine_type)
    image = _forward(Compute.image)
    placements = _forward(Compute.placements)
    ensure_key_pair = _forward(Compute.ensure_key_pair)
    ensure_server_group = _forward(Compute.ensure_server_group)
    ensure_instance = _forward(Compute.ensure_instance)
    set_state = _forward(Compute.set_state)
    set_details = _forward(Compute.set_details)
    set_nics = _forward(Compute.set_nics)
    resize = _forward(Compute.resize)
    rebuild = _forward(Compute.rebuild)
    snapshot_instance = _forward(Compute.snapshot_instance)
    restore_instance = _forward(Compute.restore_instance)
    console_log = _forward(Compute.console_log)
    run_command = _forward(Compute.run_command)


class _Networks(_Capability):
    default_network = _forward(Networks.default_network)
    ensure_network = _forward(Networks.ensure_network)
    ensure_subnet = _forward(Networks.ensure_subnet)
    ensure_port = _forward(Networks.ensure_port)
    ensure_router = _forward(Networks.ensure_router)
    ensure_router_interface = _forward(Networks.ensure_router_interface)
    ensure_public_address = _forward(Networks.ensure_public_address)
    associate = _forward(Networks.associate)


class _Firewall(_Capability):
    ensure_security_group = _forward(Firewall.ensure_security_group)
    ensure_security_rule = _forward(Firewall.ensure_security_rule)
    ensure_shared_exposure = _forward(Firewall.ensure_shared_exposure)
    set_exposure = _forward(Firewall.set_exposure)
    exposures = _forward(Firewall.exposures)
    endpoints = _forward(Firewall.endpoints)


class _Volumes(_Capability):
    ensure_volume = _forward(Volumes.ensure_volume)
    attach = _forward(Volumes.attach)
    detach = _forward(Volumes.detach)
    snapshot_volume = _forward(Volumes.snapshot_volume)
    restore_volume = _forward(Volumes.restore_volume)


class _LoadBalancing(_Capability):
    ensure_balancer = _forward(LoadBalancing.ensure_balancer)
    ensure_listener = _forward(LoadBalancing.ensure_listener)
    ensure_pool = _forward(LoadBalancing.ensure_pool)
    set_health_check = _forward(LoadBalancing.set_health_check)
    set_members = _forward(LoadBalancing.set_members)
    member_health = _forward(LoadBalancing.member_health)


class _Metrics(_Capability):
    usage = _forward(Metrics.usage)
