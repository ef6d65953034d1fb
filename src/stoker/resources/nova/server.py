"""OS::Nova::Server."""

import json
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from typing import ClassVar

from stoker.clouds.compute import Instance
from stoker.clouds.errors import Missing
from stoker.clouds.networks import Port
from stoker.model.ports import ip_version
from stoker.model.values import UNKNOWN, Json, JsonObject
from stoker.plugin import Attribute, Outcome, ResourceContext, Sibling, Step
from stoker.resources.machines.lifecycle import Aspect, MachineResource
from stoker.resources.machines.model import Machine
from stoker.resources.nova.server_properties import ServerProperties
from stoker.resources.shared.cloud_object_type import SHOW
from stoker.resources.shared.declarations import known_maps
from stoker.resources.shared.dependencies import Siblings, named_by, routes_out, subnets_behind

_WIRED = ("networks",)


class Server(MachineResource[ServerProperties]):
    """A machine. A new flavor resizes it and a new image rebuilds it, unless its policies say
    to replace it; new user data replaces it."""

    aspects: ClassVar[Mapping[str, Aspect]] = {
        "admin_pass": "details",
        "flavor": "size",
        "image": "image",
        "metadata": "details",
        "name": "details",
        "networks": "connections",
        "security_groups": "groups",
        "software_config_transport": "transport",
        "tags": "details",
        "user_data": "user_data",
    }
    followed_in_place = ("security_groups",)
    attributes: ClassVar[Mapping[str, Attribute]] = {
        "name": Attribute("Its name in the cloud.", follows=("name",)),
        "addresses": Attribute(
            "By network name and id, each address with its port. "
            "OpenStack adds the port's `network` and `subnets`.",
            "map",
            follows=_WIRED,
        ),
        "networks": Attribute(
            "By network name and id, a list of addresses.", "map", follows=_WIRED
        ),
        "first_address": Attribute("The address of its first interface.", follows=_WIRED),
        "instance_name": Attribute("The hypervisor's name for it, or else its id.", follows=()),
        "accessIPv4": Attribute("Set by hand in OpenStack; otherwise empty.", follows=()),
        "accessIPv6": Attribute("Set by hand in OpenStack; otherwise empty.", follows=()),
        "console_urls": Attribute(
            "By kind of console, where the cloud has any.", "map", secret=True, follows=()
        ),
        "tags": Attribute("Its tags.", "list", follows=("tags",)),
        "os_collect_config": Attribute(
            "Where its agent collects deployments, with the credential.",
            "map",
            secret=True,
            follows=("software_config_transport",),
        ),
        "show": Attribute(
            SHOW["show"].description,
            "map",
            follows=("name", "image", "flavor", "key_name", "metadata", "networks", "tags"),
        ),
    }

    def machine(self, wanted: ServerProperties) -> Machine:
        return wanted.machine()

    def why_no_agent(self, recorded: JsonObject) -> str:
        if (format := recorded["user_data_format"]) == "SOFTWARE_CONFIG":
            return ""
        return (
            f"its user_data_format is {format}. To add the agent after its own user data, set "
            "`user_data_format: SOFTWARE_CONFIG` and run `stoker up`, which replaces the machine"
        )

    def replacement_cause(
        self, before: JsonObject, wanted: JsonObject, changed: Sequence[str]
    ) -> str | None:
        for name in ("flavor", "image", "user_data"):
            policy = f"{name}_update_policy"
            if name in changed and wanted.get(policy) in ("REPLACE", UNKNOWN):
                return policy if wanted[policy] is UNKNOWN else name
        if "image" in changed and not (before.get("image") and wanted.get("image")):
            return "image"  # It moves between a root disk and a volume.
        return super().replacement_cause(before, wanted, changed)

    def implied_dependencies(self, me: Sibling, siblings: Siblings) -> Iterable[str]:
        yield from subnets_behind(me, siblings, "networks")
        yield from named_by(me, "key_name", siblings, "OS::Nova::KeyPair")
        yield from named_by(me, "security_groups", siblings, "OS::Neutron::SecurityGroup")
        if any(each.get("floating_ip") for each in known_maps(me.value("networks"))):
            yield from routes_out(siblings)

    async def adopt(self, step: Step, wanted: ServerProperties) -> Outcome:
        """Heat's export lists the ports that Heat made for the server. They go with it."""
        adopted = await super().adopt(step, wanted)
        for each in json.loads(step.data.get("internal_ports") or "[]"):
            with suppress(Missing):
                await step.cloud.things.claim(Port, step.token, each["id"])
        return adopted

    async def describe(self, step: ResourceContext, obj: Instance) -> JsonObject:
        return {
            "name": obj.name,
            **_by_network(obj, [""] * len(obj.nics)),
            "first_address": next((each for nic in obj.nics for each in nic.addresses), ""),
            "instance_name": obj.extras.get("instance_name", obj.id),
            "accessIPv4": obj.extras.get("accessIPv4", ""),
            "accessIPv6": obj.extras.get("accessIPv6", ""),
            "console_urls": obj.extras.get("console_urls", {}),
            "tags": obj.extras.get("tags", []),
        }

    def attributes_as_named(self, machine: Machine, instance: Instance) -> Mapping[str, Json]:
        """A template asks for addresses by its own name for a network that has a stand-in."""
        if len(machine.connections) != len(instance.nics):
            return {}
        # The cloud may list an adopted server's interfaces in another order than the template's.
        real = {key for nic in instance.nics for key in (nic.network_id, nic.network_name)}
        written = (each.network for each in machine.connections)
        return _by_network(instance, ["" if each in real else each for each in written])


def _by_network(instance: Instance, written: Sequence[str]) -> JsonObject:
    addresses: dict[str, list[JsonObject]] = {}
    for nic, name in zip(instance.nics, written, strict=True):
        entries = [
            {
                "addr": address,
                "version": ip_version(address),
                "port": nic.port_id,
                "OS-EXT-IPS:type": kind,
                "OS-EXT-IPS-MAC:mac_addr": nic.mac_address,
                **instance.extras.get("links", {}).get(nic.port_id, {}),
            }
            for kind, held in (("fixed", nic.addresses), ("floating", nic.public_addresses))
            for address in held
        ]
        for key in dict.fromkeys(filter(None, (nic.network_name, nic.network_id, name))):
            addresses.setdefault(key, []).extend(entries)
    plain = {key: [each["addr"] for each in entries] for key, entries in addresses.items()}
    return {"addresses": addresses, "networks": plain}
