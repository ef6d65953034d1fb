"""The HOT templates from public repositories validate, and are created and deleted on `sim`."""

import re
from collections import defaultdict
from pathlib import Path

import pytest
import yaml

from stoker.catalog.catalog import Catalog
from stoker.client.bundles import read_bundle
from stoker.clouds.emulator.ledger import RehearsedObject
from stoker.model.errors import InvalidTemplate
from stoker.template.blueprint import NO_STACK_YET, Bundle
from tests.fixtures.stacks import hot, resource
from tests.resources.shared.test_corpus import EXISTING
from tests.resources.templates import succeeds

FOLDER = Path(__file__).parents[4] / "shared/templates"
LIST = FOLDER / "list.tsv"
ROWS = [line.split("\t") for line in LIST.read_text().splitlines()] if LIST.exists() else []
HOT = [row[1] for row in ROWS if row[0].lower() == "hot"]
# These name nested templates that the collection does not have.
INCOMPLETE = ("base_hot_top.yaml", "sample3.yaml", "sample5.yaml", "sample6.yaml")

BY_TYPE = {"boolean": True, "comma_delimited_list": "one,two", "json": {"ssd": "true"}}
BY_NAME = {
    "asg_template_repo_address": "OS::Heat::None",
    r".*MAC_address": "fa:16:3e:00:00:01",
    r"master_port_\d": "6443",
    r".*(ssh_pub_key|ssh_key|pub_key)": "ssh-ed25519 AAAA",
}
# Words in a template that stand for something which must exist, with the stack that makes it.
SUPPORTS = {
    "master_lb_pool_1": EXISTING["pool_id"],
    "master_lb_pool_2": EXISTING["pool_id"],
    "affinity": {"it": resource("OS::Nova::ServerGroup")},
    "neutron-port-uuid_CP2": {
        "it": resource("OS::Neutron::Port", name="neutron-port-uuid_CP2", network="private")
    },
}
UNIT = {"flavor": {"vcpus": 1, "ram": 512, "disk": 1}, "image": "cirros"}
NFV = {
    "VDU": dict.fromkeys(("VDU1", "VDU2", "VDU_0", "VDU_1"), UNIT),
    "CP": {f"CP{number}": {"network": "private"} for number in range(5)},
}


def addresses(text):
    """A range for each subnet whose range is a parameter, and in it each address on that subnet."""
    resources, values, taken = yaml.safe_load(text)["resources"], {}, defaultdict(lambda: 10)
    for each in resources.values():
        for fixed in each.get("properties", {}).get("fixed_ips") or ():
            match fixed:
                case {"ip_address": {"get_param": str(address)}, "subnet": subnet}:
                    name = subnet.get("get_resource")
                    taken[name] += 1
                    prefix = f"10.{100 + [*taken].index(name)}.0"
                    values[address] = f"{prefix}.{taken[name]}"
                    if name and isinstance(cidr := resources[name]["properties"]["cidr"], dict):
                        values[cidr["get_param"]] = f"{prefix}.0/24"
    return values


def plausible(name, declared):
    named = (value for pattern, value in BY_NAME.items() if re.fullmatch(pattern, name))
    return NFV if name == "nfv" else next(named, BY_TYPE.get(declared["type"], name.lower()))


@pytest.mark.skipif(not HOT, reason="needs the templates in ../shared")
@pytest.mark.parametrize("path", HOT or ["none"])
async def test_it_validates_creates_and_deletes(clock, stacks, sim, path):
    read = read_bundle(FOLDER / path)
    bundle = Bundle(read.template, read.template_name, read.files)
    if path.endswith(INCOMPLETE):
        with pytest.raises(InvalidTemplate) as refusal:
            Catalog().validate(bundle, NO_STACK_YET, unset_is_unknown=True)
        errors = [each for each in refusal.value.diagnostics if each.severity == "error"]
        assert errors and all("the file does not exist" in each.message for each in errors)
        return
    Catalog().validate(bundle, NO_STACK_YET, unset_is_unknown=True)

    declared = yaml.safe_load(read.template).get("parameters") or {}
    unset = {name: each for name, each in declared.items() if "default" not in each}
    known, supports = addresses(read.template), []
    values = {name: known.get(name) or plausible(name, each) for name, each in unset.items()}
    for name, needed in SUPPORTS.items():
        if name in read.template:
            supports.append(await succeeds(stacks.up(hot(needed))))
            values |= {name: supports[-1].ids["it"]} if name in unset else {}
    options = {"template_name": read.template_name, "files": read.files, "parameters": values}
    stack = await succeeds(stacks.up(read.template, answers_waits=True, **options))

    again = await stack.plan(read.template, **options)
    assert not (again.changes or again.outputs)
    for each in (stack, *supports):
        await succeeds(each.delete())
    assert sim.everything() + sim.every(RehearsedObject) == []
