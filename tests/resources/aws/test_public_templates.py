"""Public CloudFormation templates are created and deleted on `sim`."""

import re
from pathlib import Path

import pytest

from stoker.model.limits import Limits
from stoker.template.blueprint import Bundle
from stoker.template.compile.compiler import compile_bundle
from stoker.template.loading.source import Source
from tests.resources.templates import succeeds
from tests.template.stacks import IDENTITY

FOLDER = Path(__file__).parents[4] / "shared" / "templates"
LISTED = (FOLDER / "list.tsv").read_text().splitlines() if FOLDER.exists() else []
TEMPLATES = [line.split("\t")[1] for line in LISTED if line.startswith("cfn")]
BY_TYPE = {"Subnet::Id": "subnet-0abc", "VPC::Id": "vpc-0abc", "SecurityGroup::Id": "sg-0abc"}
BY_TYPE |= {"Image::Id": "ami-0abc", "AvailabilityZone": "us-east-1a", "Number": "1"}
BY_NAME = {"cidr": "10.0.0.0/16", "email": "ops@example.com", "versionkey": "folder||file"}
BY_NAME |= {"securitygroup": "sg-0abc", "arn": "arn:aws:iam::123456789012:role/example"}
BY_NAME |= {"secondaryip": "10.0.0.8", "ipaddress": "10.0.0.9"}
OTHERS = ("example1", "", "123456789012", "d-0123456789", "example.com", "vpc-0123456789abcdef0")


def plausible(name, declared):
    guesses = [*declared.get("AllowedValues", ())]
    guesses += (value for part, value in BY_TYPE.items() if part in declared["Type"])
    guesses += (value for part, value in BY_NAME.items() if part in name.lower())
    pattern = declared.get("AllowedPattern", ".+")
    return next(each for each in (*guesses, *OTHERS) if re.fullmatch(pattern, str(each)))


async def export_what_it_imports(stacks, text, parameters):
    names = compile_bundle(Bundle(text, parameters=parameters), IDENTITY).imports
    outputs = {
        f"o{at}": {"Value": plausible(name, {"Type": "String"}), "Export": {"Name": name}}
        for at, name in enumerate(names)
    }
    await stacks.up({"Resources": {}, "Outputs": outputs})


@pytest.mark.skipif(not TEMPLATES, reason="../shared/templates is absent")
@pytest.mark.parametrize("name", TEMPLATES, ids=lambda name: Path(name).stem)
async def test_it_is_created_and_deleted(name, clock, stacks, sim):
    text = (FOLDER / name).read_text()
    data = Source(name, text, Limits()).data
    declared = data.get("Parameters", {}).items()
    parameters = {key: plausible(key, each) for key, each in declared if "Default" not in each}
    if "ImportValue" in text:
        await export_what_it_imports(stacks, text, parameters)

    stack = await succeeds(stacks.up(text, parameters=parameters, answers_waits=True))

    assert [name for name, each in stack.record.outputs.items() if "error" in each] == []
    again = await stack.plan(text, parameters=parameters)
    assert not (again.changes or again.outputs)
    await succeeds(stack.delete())
    assert "Retain" in text or sim.everything() == []
