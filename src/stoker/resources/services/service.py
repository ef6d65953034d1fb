"""Stoker::Service."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import islice
from typing import ClassVar

from stoker.clouds.cloud import Cloud
from stoker.clouds.firewall import SharedExposure
from stoker.clouds.load_balancing import Balancer, Pool
from stoker.model.guests.services import RELEASE
from stoker.model.guests.sources import manifest_digest
from stoker.model.ids import short_id
from stoker.model.notes import as_list, part
from stoker.model.ports import ANY_IPV4, parse_cidr
from stoker.model.states import Action
from stoker.model.values import UNKNOWN, Json, JsonObject, Marked, has_unknown, marked_property
from stoker.plugin import Attribute, Difference, Finding, KnownResource, Outcome, Sibling, Step, Use
from stoker.plugin.private.adjustments import RESTART, Adjustments
from stoker.plugin.private.groups import DetailedMember
from stoker.plugin.private.nesting import ChildInputs, ChildStack, Member
from stoker.plugin.private.services import Services
from stoker.plugin.relatives import ResourceView
from stoker.plugin.step import ResourceContext
from stoker.resources.groups import members
from stoker.resources.groups.fleet import Capacity, Fleet
from stoker.resources.groups.pace import Pace, Rolling
from stoker.resources.groups.rules import COMPANIONS, Define, state_of
from stoker.resources.groups.traffic import Traffic
from stoker.resources.nested import reading
from stoker.resources.services import balancer, volumes
from stoker.resources.services.machine import host_dependencies, size_findings
from stoker.resources.services.properties import (
    MOST_UNITS,
    ServiceProperties,
    UnitProperties,
    UnitWorkload,
)
from stoker.resources.services.release import run_release
from stoker.resources.services.source_changes import changed_files
from stoker.resources.services.url import save_url
from stoker.resources.shared.dependencies import Siblings
from stoker.resources.shared.preflight import findings

_EXPOSURE = frozenset({"exposed", "to_cidrs", "load_balancer", "health_check"})


class Service(Fleet[ServiceProperties]):
    """A command that is kept running on a number of machines, which are healed when they die.

    Its own stack reaches it by its name, and the outside only once it is exposed.
    """

    needs = ("compute", "networks", "firewall")
    attributes: ClassVar[Mapping[str, Attribute]] = {
        "address": Attribute("Its load balancer's address, or else its oldest unit's."),
        "addresses": Attribute("Each unit's address, oldest first.", "list"),
        "units": Attribute("The number of units that have not failed.", "integer"),
        "url": Attribute("Where a browser reaches it. It is null while it is not exposed."),
    }

    # What the members are.

    def bounds(self, properties: JsonObject) -> tuple[int, int]:
        machines = properties["machines"]
        return 0, len(machines) if isinstance(machines, list) else MOST_UNITS

    def capacity(self, properties: JsonObject) -> Capacity:
        low, high = self.bounds(properties)
        machines, units = properties["machines"], properties["units"]
        if machines is UNKNOWN:
            return Capacity(low, high, properties["machines"])
        return Capacity(low, high, (1 if machines is None else high) if units is None else units)

    def names(self, inputs: ChildInputs, size: int) -> list[str]:
        """On shared machines, the first to leave are those whose machines are no longer listed."""
        if volumes.wanted_by(inputs):
            return volumes.member_names(inputs, state_of(inputs).get("members", []), size)
        if (listed := _listed(inputs)) is None:
            return super().names(inputs, size)
        known, sound = state_of(inputs).get("members", []), members.sound(inputs)
        placed = _placed(inputs, known, listed)
        by_claim = sorted(known, key=lambda name: (name in placed, name in sound))
        leaving = set(by_claim[: max(0, len(known) - size)])
        new = islice(super().spare_names(inputs, set(known)), max(0, size - len(known)))
        return [*(name for name in known if name not in leaving), *new]

    def spare_names(self, inputs: ChildInputs, taken: set[str]) -> Iterator[str]:
        """A spare would have neither a shared machine nor another unit's data."""
        can_spare = _listed(inputs) is None and not volumes.wanted_by(inputs)
        return super().spare_names(inputs, taken) if can_spare else iter(())

    def keeps_spares(self, inputs: ChildInputs) -> bool:
        """A restart has no plan, so it must not put a new machine in an old one's place."""
        return not state_of(inputs).get("restarting")

    def companions(self, inputs: ChildInputs, names: Sequence[str]) -> Mapping[str, Member]:
        return volumes.definitions(inputs, names)

    def definer(self, inputs: ChildInputs) -> Define | None:
        given, listed = inputs.properties, _listed(inputs)
        if given.get("machines") is UNKNOWN or volumes.wanted_by(inputs) is None:
            return None
        model = UnitProperties if listed is None else UnitWorkload
        wanted = {k: v for k, v in given.items() if k in model.model_fields and v is not None}
        wanted.pop("volumes", None)
        if isinstance(wanted.get("source"), str):
            wanted["source"] = manifest_digest(wanted["source"])
        if restart := state_of(inputs).get("restart"):
            wanted["restart"] = restart
        secret = frozenset(each for each in inputs.secret if marked_property(each) in wanted)
        unit = partial(DetailedMember, secret=secret, internal=True)

        def with_own_machine(name: str) -> Member:
            mounts = volumes.mounts(inputs, name)
            properties = {**wanted, "volumes": list(mounts.values())} if mounts else wanted
            return unit("Stoker::Unit", properties, requires=frozenset(mounts))

        if listed is None:
            return with_own_machine
        names = self.member_names(inputs) or []
        placed = _placed(inputs, names, listed)
        free = (each for each in listed if each not in placed.values())
        placed = placed | dict(zip((n for n in names if n not in placed), free, strict=False))
        return lambda name: unit(
            "Stoker::SharedUnit", {**wanted, "machine": placed.get(name, UNKNOWN)}
        )

    def works_in_part(self, inputs: ChildInputs) -> bool:
        """Which shared machine a unit gets depends on all the others.

        Volumes must be listed in its state, which a service of an earlier release lacks.
        """
        listed = COMPANIONS in state_of(inputs) or not volumes.wanted_by(inputs)
        return _listed(inputs) is None and listed

    def read_together(self, inputs: ChildInputs) -> Collection[str]:
        return volumes.unread_partners(inputs)

    def reads_resources(self, attribute: str) -> bool:
        return attribute not in ("units", "url")

    def members_of(self, me: ResourceView) -> dict[str, ResourceView]:
        return {n: each for n, each in super().members_of(me).items() if members.serial(n) >= 0}

    async def prepare(
        self, step: Step, inputs: ChildInputs, wanted: ServiceProperties
    ) -> JsonObject:
        state = await super().prepare(step, inputs, wanted)
        if wanted.volumes:
            state.setdefault(volumes.TAG, short_id(step.token.id))
        if RESTART in step.service(Adjustments).requests:
            state |= {"restart": step.attempt, "restarting": True}
        return state

    def remember(self, inputs: ChildInputs, names: list[str]) -> JsonObject:
        state = super().remember(inputs, names)
        state = {k: v for k, v in state.items() if k not in ("restarting", COMPANIONS)}
        if volumes.wanted_by(inputs):
            state[COMPANIONS] = volumes.resource_names(inputs, names)
        return state

    def itemise(self, name: str, old: Json, new: Json) -> Sequence[tuple[str, Json, Json]] | None:
        if name == "release":  # No unit has it, so the service itself must show it.
            return [(name, old, new)]
        return changed_files(old, new) if name == "source" else None

    def update_pace(self, inputs: ChildInputs) -> Pace:
        return Rolling.parse(inputs.properties.get("rolling_updates") or {}).pace()

    def is_balanced(self, inputs: ChildInputs) -> bool:
        return inputs.properties.get("load_balancer") is not None

    def starts_healthy(self, wanted: ServiceProperties) -> bool:
        return wanted.start_timeout > 0

    def address(self, member: ResourceView) -> str | None:
        address: str | None = member.attribute("address").value
        return address

    def attribute_prefixes(self) -> Sequence[str]:
        return ()

    def nested_attribute(self, me: ResourceView, name: str, path: Sequence[Json]) -> Marked:
        addresses = as_list(self.from_each(me, ["address"]))
        if name == "addresses":
            return part(addresses, path)
        if name == "units":
            return Marked(self.current_size(me))
        if name == "address":
            return Marked(me.data.get("address") or next(iter(addresses.value), None))
        if name == "url":
            unsettled = has_unknown(addresses.value) or (me.child and me.child.id is UNKNOWN)
            return Marked(me.data.get("url") or (UNKNOWN if unsettled else None))
        raise reading.no_such_attribute(me, name)

    def implied_dependencies(self, me: Sibling, siblings: Siblings) -> Iterable[str]:
        return host_dependencies(me, siblings)

    def uses(self, me: KnownResource) -> Iterable[Use]:
        return balancer.uses(me)

    def awaits_guests(self, given: JsonObject) -> bool:
        return True

    async def preflight(self, cloud: Cloud, project: str, given: JsonObject) -> Iterable[Finding]:
        usual = await findings(self.properties, "service", cloud, project, given)
        return [
            *usual,
            *balancer.caveats(cloud, given),
            *await size_findings(cloud, project, given),
        ]

    # Actions.

    async def create(self, step: Step, wanted: ServiceProperties) -> Outcome:
        await balancer.claim(step)
        await _declare(step, wanted, wanted.to_cidrs or ())
        await _open_up(step)  # Some clouds check a pool's members only once it has a listener.
        await self._run_release(step, wanted, creating=True)
        outcome = await super().create(step, wanted)
        await _open_up(step)
        await save_url(step, wanted)
        return outcome

    async def update(
        self, step: Step, before: ServiceProperties, wanted: ServiceProperties
    ) -> Outcome:
        await _declare(step, wanted, _new_sources(step, wanted))
        if step.changed & _EXPOSURE:  # A port closes at once, and not after the last batch.
            await step.service(Services).apply_rules(machines=True)
        await self._run_release(step, wanted, creating=False)
        outcome = await super().update(step, before, wanted)
        await _open_up(step)
        await save_url(step, wanted)
        return outcome

    async def _run_release(self, step: Step, wanted: ServiceProperties, *, creating: bool) -> None:
        if wanted.source and (creating or "source" in step.changed):
            await step.service(Services).keep_source(wanted.source)
        define = self.definer(step.service(ChildStack).inputs) if wanted.release else None
        unit = define(RELEASE) if define and wanted.machines != [] else None
        if unit and wanted.machines:
            unit = replace(unit, properties={**unit.properties, "machine": wanted.machines[0]})
        await run_release(step, wanted, unit, creating=creating)

    async def refresh(self, step: Step, recorded: ServiceProperties) -> Outcome:
        """A unit that was healed may have a new address, and `expose` brings a URL."""
        await (await Traffic.join(step, step.service(ChildStack), (), self.address)).serve()
        await _open_up(step)
        await save_url(step, recorded)
        return Outcome()

    async def delete(self, step: Step, recorded: ServiceProperties) -> None:
        await step.service(Services).withdraw_service()
        await step.cloud.things.remove(SharedExposure, step.token)
        await balancer.dismantle(step)

    async def release(self, step: Step, recorded: ServiceProperties) -> None:
        """The update that follows makes a new balancer."""
        await balancer.dismantle(step)

    async def disown(self, step: Step, recorded: ServiceProperties) -> None:
        await balancer.disown(step)

    async def differences(
        self, step: ResourceContext, recorded: ServiceProperties
    ) -> Sequence[Difference]:
        return [
            Difference(kind.noun(), "present", "missing")
            for kind in ((Balancer, Pool) if recorded.load_balancer else ())
            if not await step.cloud.things.owned(kind, step.token)
        ]


def _new_sources(step: Step, wanted: ServiceProperties) -> Sequence[str]:
    """Empty unless the update changes them.

    Dropping `to_cidrs` opens a service to all only in a template that exposes it. A rollback
    never does, as the service may have been narrowed by a command before the update.
    """
    if "to_cidrs" not in step.changed:
        return ()
    opens = wanted.exposed and step.stack_action is not Action.ROLLBACK
    return wanted.to_cidrs or ([ANY_IPV4] if opens else ())


async def _declare(step: Step, wanted: ServiceProperties, sources: Sequence[str]) -> None:
    cidrs = sorted(set(map(parse_cidr, sources)))
    listener = await balancer.build(step, wanted)
    await step.service(Services).declare_service(wanted.exposed, cidrs, listener)
    if listener is None:
        await balancer.dismantle(step)


async def _open_up(step: Step) -> None:
    await step.service(Services).apply_rules(machines=False)
    await balancer.save_ids(step)


def _listed(inputs: ChildInputs) -> list[Json] | None:
    machines = inputs.properties.get("machines")
    return machines if isinstance(machines, list) else None


def _placed(inputs: ChildInputs, names: Sequence[str], listed: Sequence[Json]) -> dict[str, Json]:
    """The members that stay where they are."""
    existing = members.existing(inputs)
    found = ((n, existing[n].properties.get("machine")) for n in names if n in existing)
    return {name: each for name, each in found if isinstance(each, str) and each in listed}
