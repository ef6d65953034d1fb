"""The base class of every cloud, and the context that the server builds one with."""

from __future__ import annotations

import socket
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar, Generic, TypeVar

from stoker.clouds.errors import Invalid, Unsupported
from stoker.clouds.features import ESSENTIAL_EXTRAS, Feature, Support
from stoker.model.values import Json, JsonObject

if TYPE_CHECKING:  # Loading the whole model would slow down commands that call no cloud.
    from stoker.clouds.compute import Compute
    from stoker.clouds.delegation import Actor, Delegation
    from stoker.clouds.firewall import Firewall
    from stoker.clouds.load_balancing import LoadBalancing
    from stoker.clouds.metrics import Metrics
    from stoker.clouds.networks import Networks
    from stoker.clouds.optional.diagnosis import Check
    from stoker.clouds.providers import ProviderCall
    from stoker.clouds.things import CloudObjects
    from stoker.clouds.volumes import Volumes

T = TypeVar("T")

# The attributes of a Cloud that hold capabilities. The engine wraps their methods, which are
# all async and safe to repeat, to limit concurrency and to retry.
CAPABILITIES = ("things", "compute", "networks", "firewall", "volumes", "load_balancing", "metrics")
_FEATURES = frozenset(Feature)


@dataclass(frozen=True, slots=True)
class CloudContext:
    name: str
    installation: str
    settings: Mapping[str, str]
    state_dir: Path  # For this cloud alone; it may not exist yet.
    # Serves the guest routes, and no others, on a listening socket, which it takes over.
    serve_guests: Callable[[socket.socket], Awaitable[None]]
    server_url: str = ""  # What guests are told to call where the cloud gives no `callback_url`.
    actor: Actor | None = None  # Only the copies that a `Delegation` makes have one.


class _Offered(Generic[T]):
    """A capability. Reading it raises Unsupported unless the cloud's constructor has set it."""

    def __set_name__(self, owner: type, name: str) -> None:
        self._noun = name.replace("_", " ")

    def __get__(self, cloud: Cloud | None, owner: type) -> T:
        name = cloud.name if cloud else owner.__name__
        raise Unsupported(f'the cloud "{name}" does not offer {self._noun}')


class Cloud(ABC):
    """The constructor does no I/O, and raises Invalid for a setting that it does not know."""

    type_name: ClassVar[str]
    concurrency: int = 32  # Calls in flight at once; the setting `concurrency` overrides it.
    offers: ClassVar[frozenset[str]] = frozenset()  # The capabilities that an instance sets.
    providers: ClassVar[frozenset[str]] = frozenset()  # Those that `call_provider` really calls.
    rehearses: ClassVar[bool] = False  # It stores any provider's REST objects, and makes nothing.
    name_limit: ClassVar[int] = 255
    call_timeout: float = 900  # Seconds that a call may take; the setting overrides it.
    boot_timeout: float = 600  # Seconds that an instance may stay BUILDING before a new try.
    poll_interval: float = 2  # Seconds between polls of slow work. Retry pauses grow from it.
    health_interval: float = 0.25  # Seconds between polls of a balancer's members.
    health_timeout: float = 300  # Seconds for new members to turn healthy, unless a template says.
    watch_interval: float = 15  # Seconds between checks for dead machines to heal.
    runs_machines: ClassVar[bool] = True  # False where nothing boots, so no guest ever reports.
    carries_guest_calls: ClassVar[bool] = False  # No network lies between them and the server.
    is_remote: ClassVar[bool] = False  # Its machines cannot reach the server's loopback address.
    measures_by_agent: ClassVar[bool] = False  # Agents report how busy their machines are.
    has_octavia: ClassVar[bool] = False  # Its balancers take Octavia's own fields as extras.
    has_local_disks: ClassVar[bool] = False  # Elsewhere, a scratch disk is a volume.
    # An unknown image, flavor, key or network gets the default one instead, and a warning.
    # The resource types see to that: the cloud itself just raises Missing.
    stands_in: bool = False
    extras: ClassVar[Support] = Support.REFUSED  # What it does with OpenStack's own properties.
    features: ClassVar[Mapping[str, Support]] = {}  # The exceptions; see `support`.
    delegation: Delegation | None = None  # Set where the cloud acts as the server's callers.

    things: _Offered[CloudObjects] = _Offered()
    compute: _Offered[Compute] = _Offered()
    networks: _Offered[Networks] = _Offered()
    firewall: _Offered[Firewall] = _Offered()
    volumes: _Offered[Volumes] = _Offered()
    load_balancing: _Offered[LoadBalancing] = _Offered()
    metrics: _Offered[Metrics] = _Offered()

    def __init__(self, context: CloudContext) -> None:
        self.context = context
        slots = context.settings.get("concurrency", "1")
        if not (slots.isascii() and slots.isdecimal() and int(slots)):
            raise Invalid(f'the setting concurrency is "{slots}", which is not a count of calls')
        if seconds := context.settings.get("call_timeout"):
            if not (
                seconds.isascii() and seconds.replace(".", "", 1).isdecimal() and float(seconds)
            ):
                raise Invalid(f'the setting call_timeout is "{seconds}", not a positive number')
            self.call_timeout = float(seconds)

    @classmethod
    def support(cls, feature: str) -> Support:
        """How this cloud treats a Feature, or an extra such as "port.qos_policy"."""
        usual = Support.HONOURED if feature in _FEATURES else cls.extras
        return cls.features.get(feature, Support.REFUSED if feature in ESSENTIAL_EXTRAS else usual)

    @classmethod
    def lacks(cls, feature: str) -> bool:
        return cls.support(feature) is Support.REFUSED

    def vet(self, part: object) -> None:  # noqa: B027
        """Raise Invalid, saying why, for a spec, check or list of members that it refuses.

        It does no I/O. A plan passes partial specs, with only one property filled in, whose
        ids are empty or the template's own words. A subnet with no `network_id` is for a new
        network that has no range of its own.
        """

    async def confirm(self, feature: str, value: Json) -> None:  # noqa: B027
        """For a plan: ask this deployment about a kind, or about an honoured feature's value.

        Raises Invalid or Missing, saying why not. The value may hold UNKNOWN.
        """

    async def inspect_account(self) -> Sequence[Check]:
        """For `stoker doctor`: check the account's permissions and quotas, and make nothing."""
        return ()

    def least_policy(self) -> str:
        """For `stoker doctor`: what the credential must be granted, in the vendor's format."""
        return ""

    def grants_account_to(self, project: str) -> bool:
        """Whether the project's members, like an administrator, may use all of the account."""
        return False

    async def call_provider(self, call: ProviderCall[T]) -> T:
        """Run the call's work, off the event loop, with a `Session` of its provider."""
        raise Unsupported(f'the cloud "{self.name}" has no provider "{call.provider}"')

    @property
    def name(self) -> str:
        return self.context.name

    async def start(self) -> None:  # noqa: B027
        """Reconnect to what an earlier server left running. It must be cheap if nothing was."""

    async def close(self) -> None:  # noqa: B027
        """Release this process's connections. The cloud's objects keep running."""

    @abstractmethod
    async def verify(self) -> None:
        """Raise a CloudError that says why, unless the cloud can be used from here."""

    @abstractmethod
    def in_region(self, region: str) -> Cloud:
        """The same cloud in another region. Raises Invalid for one that it lacks."""

    @abstractmethod
    async def callback_url(self, project: str) -> str | None:
        """The base URL at which guests reach the server, or None for the server's own."""

    async def ignored_cloud_config(
        self, project: str, image: str | None, user_data: str
    ) -> list[str]:
        """The #cloud-config keys in the user data that this image is known not to act on.

        An empty name is the default image's, and None stands for every image of the project.
        """
        return []

    async def inventory(self) -> dict[str, list[JsonObject]]:
        """All that the cloud holds, by kind, leaving out what it has from the start."""
        from stoker.clouds.kinds import KINDS, to_data  # It brings in pydantic.

        return {
            kind.plural(): [to_data(each) for each in await self.things.every(kind)]
            for kind, capability in KINDS.items()
            if capability in self.offers
        }
