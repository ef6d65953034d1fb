"""Resolves the names in a template to cloud objects, with stand-ins where the cloud allows."""

import re
from collections.abc import Callable
from contextlib import suppress
from typing import Self

from stoker.clouds.cloud import Cloud
from stoker.clouds.compute import Image, KeyPair
from stoker.clouds.errors import Invalid, Missing
from stoker.clouds.firewall import STAND_IN_GROUP, SecurityGroup
from stoker.clouds.machine_types import Constraints, MachineType, cheapest
from stoker.clouds.networks import Network, Subnet
from stoker.clouds.things import T
from stoker.clouds.volumes import VolumeSnapshot
from stoker.model.ids import is_uuid
from stoker.plugin import Relatives, ResourceContext

_AWS_ID = re.compile(
    r"(eipalloc|eni|i|igw|rtb|snap|subnet|vol|vpc)-[0-9a-z]+|arn:aws[a-z-]*:(?![^:]*:stoker:).*"
)


class Finder:
    """Each method raises Missing for a name that the cloud lacks and that gets no stand-in."""

    def __init__(
        self,
        cloud: Cloud,
        project: str,
        warn: Callable[[str], None],
        step: ResourceContext | None = None,
    ) -> None:
        self.cloud = cloud
        self.project = project
        self._warn = warn
        self._step = step
        self._stood_in: set[str] = set()

    @classmethod
    def of(cls, step: ResourceContext) -> Self:
        return cls(step.cloud, step.project, step.note, step)

    async def get(self, kind: type[T], reference: str) -> T:
        if id := self._step and self._step.id_behind(kind.kind, reference):
            with suppress(Missing):  # Someone may have made another of that name by hand.
                return await self.cloud.things.find(kind, self.project, id)
        try:
            return await self.cloud.things.find(kind, self.project, reference)
        except Missing as error:
            if kind is not SecurityGroup:
                raise
            await self._stand_in("security group", reference, "an empty one stands in", error)
        return await self.cloud.things.find(kind, self.project, STAND_IN_GROUP + reference)

    async def id(self, kind: type[T], reference: str | None) -> str:
        if not reference or (kind is VolumeSnapshot and self.leaves_out(reference)):
            return ""
        return (await self.get(kind, reference)).id

    def leaves_out(self, *references: object) -> bool:
        """Whether one of them is an id from an AWS account, which a rehearsal does without."""
        ids = (each for each in references if isinstance(each, str) and _AWS_ID.fullmatch(each))
        if found := next(ids, None) if self.cloud.stands_in else None:
            self._warn(
                f'the cloud "{self.cloud.name}" has no "{found}": what needs it has no effect'
            )
        return found is not None

    def stood_in_for(self, reference: str) -> bool:
        return reference in self._stood_in

    async def is_leaving(self, id: str) -> bool:
        """Whether the operation is going to delete the object."""
        return self._step is not None and await self._step.service(Relatives).is_leaving(id)

    async def image(self, reference: str) -> Image:
        try:
            found = await self.cloud.compute.image(self.project, reference)
        except Missing as error:
            found = await self.cloud.compute.image(self.project)
            await self._stand_in("image", reference, f'"{found.name}" stands in', error)
        if found.stand_in:
            instead = "; ".join(filter(None, ("a stand-in is used", found.advice)))
            await self._stand_in("image", reference, instead)
        elif found.advice:
            self._warn(found.advice)
        return found

    async def machine_type(self, reference: str) -> MachineType:
        try:
            found = await self.cloud.compute.machine_type(reference)
        except Missing as error:
            found = await self.matching(Constraints())
            await self._stand_in("flavor", reference, f'"{found.name}" stands in', error)
        if found.stand_in:
            await self._stand_in("flavor", reference, "a stand-in is used")
        return found

    async def matching(self, constraints: Constraints) -> MachineType:
        types = await self.cloud.compute.machine_types()
        return cheapest(types, constraints, f'the cloud "{self.cloud.name}"')

    async def zone(self, reference: str) -> str:
        zones = await self.cloud.compute.zones()
        if reference.partition(":")[0] in zones:  # Nova also takes "zone:host".
            return reference
        error = Missing(f'there is no zone "{reference}"; the zones are {", ".join(zones)}')
        await self._stand_in("zone", reference, f'"{zones[0]}" stands in', error)
        return zones[0]

    async def key_name(self, reference: str) -> str:
        try:
            return (await self.get(KeyPair, reference)).name
        except Missing as error:
            await self._stand_in("key pair", reference, "no key is installed", error)
        return ""

    async def network(self, reference: str, *, external: bool = False) -> Network:
        try:
            return await self.get(Network, reference)
        except Missing as error:
            await self._stand_in("network", reference, "its default network stands in", error)
        return await self.cloud.networks.default_network(self.project, external=external)

    async def subnet(self, reference: str, network: Network | None = None) -> Subnet:
        try:
            return await self.get(Subnet, reference)
        except Missing as error:
            await self._stand_in("subnet", reference, "the network's first stands in", error)
        network = network or await self.cloud.networks.default_network(self.project)
        if not network.subnet_ids:
            raise Invalid(f'the network "{network.name}" has no subnet')
        return await self.get(Subnet, network.subnet_ids[0])

    def usable(self, address: str | None, *references: str | None) -> str:
        """The address, or "" if the network that it was chosen for has a stand-in."""
        if address and not self._stood_in.isdisjoint(references):
            self._warn(f"the stand-in network gives another address than {address}")
            return ""
        return address or ""

    async def _stand_in(
        self, noun: str, reference: str, instead: str, error: Missing | None = None
    ) -> None:
        # Something that this stack made, and that has vanished, is a fault and not a rehearsal.
        if error and not (self.cloud.stands_in and not await self._is_relative(reference)):
            raise error
        self._stood_in.add(reference)
        self._warn(f'the cloud "{self.cloud.name}" has no {noun} "{reference}": {instead}')

    async def _is_relative(self, reference: str) -> bool:
        if self._step is None or not is_uuid(reference):
            return False
        return await self._step.service(Relatives).find(reference) is not None
