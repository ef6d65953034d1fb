"""Stoker's own parsers, as functions of bytes. Each returns, or raises a StokerError."""

import json
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from types import SimpleNamespace
from typing import NamedTuple
from unittest.mock import patch
from xml.etree import ElementTree

import stoker
from stoker.api.routes.cloudformation.protocols import protocol_of
from stoker.api.routes.cloudformation.wire import parse, xml_answer
from stoker.api.routes.guest import metrics
from stoker.api.routes.guest.common import signal_body
from stoker.catalog.catalog import Catalog
from stoker.clouds.local.boot.user_data import translate
from stoker.identity.ec2_signatures import SignatureV4, SignedRequest, guest_who_signed
from stoker.model.errors import StokerError
from stoker.model.guests.keys import GuestKey
from stoker.model.guests.software import Config
from stoker.model.json_bytes import dump_json
from stoker.model.limits import Limits
from stoker.resources.software import mime
from stoker.resources.software.reports import result_of
from stoker.resources.waiting.signals import read_cfn_signal, read_signal
from stoker.template.blueprint import NO_STACK_YET, Bundle

# Small limits keep each try quick.
LIMITS = Limits(max_resources=200, max_values=20_000, max_expression_seconds=0.5)
CATALOG = Catalog(LIMITS)
DEPLOYED = Config(
    id="id",
    name="name",
    group="script",
    config="true",
    inputs=[{"name": "key", "value": "secret"}],
    outputs=[{"name": "out"}, {"name": "bad", "error_output": True}],
    masks={"inputs": [{"name": "key", "value": "******"}]},
    created_at=0,
)


def finish(coroutine):
    """Run a coroutine that never waits."""
    try:
        coroutine.send(None)
    except StopIteration as done:
        return done.value
    raise AssertionError("it waits for something")


def template(data):
    text = data.decode(errors="replace")
    CATALOG.validate(Bundle(text), NO_STACK_YET, unset_is_unknown=True)


def user_data(data):
    text = data.decode(errors="replace")
    translate(text)
    translate(mime.join(mime.split(text)))


def signal(data):
    """As a handle and a deployment read it. What they accept must be fit to store."""

    async def body():
        return data

    context = SimpleNamespace(backend=SimpleNamespace(limits=LIMITS))
    with patch("stoker.api.routes.guest.common.context_of", lambda _: context):
        parsed = finish(signal_body(SimpleNamespace(body=body)))
    with suppress(StokerError):
        read_cfn_signal(parsed)
    if isinstance(parsed, dict) and "deploy_status_code" in parsed:
        return dump_json(result_of(parsed, DEPLOYED))
    return dump_json(read_signal(parsed))


class AnyGuest:
    """Stands for the store: it works each signature out, and then accepts whatever was sent."""

    backend, guest = None, SimpleNamespace(stack=None)

    async def by_proof(self, key_id, signature, sign):
        sign(GuestKey("id", "secret"))

    async def sample_dimensions(self):
        return {}

    async def push_samples(self, backend, stack, samples):
        pass


def query(data):
    """The input is the Authorization header, the query and the form, a line each."""
    authorization, asked, form = (*data.split(b"\n", 2), b"", b"")[:3]
    headers = {"authorization": authorization.decode("latin-1"), "x-amz-date": "20300101T000000Z"}
    headers["x-amz-target"] = "AmazonSSM.GetParameter"
    request = SignedRequest("POST", "/v1/", asked.decode("latin-1"), headers, form)
    guest = AnyGuest()
    with patch("stoker.model.clock.now", lambda: 1893456000.0):
        finish(guest_who_signed(guest, request))
        if "Action=PutMetricData" not in form.decode("latin-1"):
            return users_query(request)
        with patch.object(metrics, "push_samples", guest.push_samples):
            finish(metrics.put_metric_data(guest, request.parameters))
    return None


def users_query(request):
    """Any request parses or is refused, and any text that it holds can be sent back as XML."""
    ElementTree.fromstring(xml_answer({"Texts": [*request.parameters.values()]}).body)
    protocol = protocol_of(SignatureV4.of(request).service, request.headers)
    name, given = protocol.read(request)
    if action := protocol.actions.get(name):
        parse(action.model, given)


class Target(NamedTuple):
    parse: Callable[[bytes], None]
    seeds: list[str]


SMALL_TEMPLATE = """heat_template_version: 2021-04-16
parameters:
  n: {type: number, default: 2, constraints: [{range: {min: 0, max: 5}}]}
  names: {type: comma_delimited_list, default: "a,b"}
conditions: {big: {equals: [{get_param: n}, 2]}}
resources:
  a: &a
    type: OS::Heat::Value
    condition: big
    properties:
      value: {repeat: {for_each: {X: {get_param: names}}, template: {str_split: [",", X, 0]}}}
  g:
    type: OS::Heat::ResourceGroup
    properties: {count: {get_param: n}, resource_def: {type: OS::Heat::RandomString}}
outputs:
  o: {value: {str_replace: {template: $x, params: {$x: {get_attr: [a, value, 0]}}}}}
"""
SMALL_CLOUDFORMATION = """AWSTemplateFormatVersion: 2010-09-09
Parameters: {Size: {Type: Number, Default: 1, MinValue: 1}}
Mappings: {M: {a: {b: 10.0.0.0/16}}}
Conditions: {One: !Equals [!Ref Size, 1]}
Resources:
  V: {Type: AWS::EC2::VPC, Properties: {CidrBlock: !FindInMap [M, a, b]}}
Outputs:
  O: {Value: !If [One, !Sub "${V}-${AWS::Region}", !Select [0, !Cidr [10.0.0.0/16, 2, 8]]]}
"""
CLOUD_CONFIG = """#cloud-config
hostname: web
timezone: UTC
groups: [staff, {ops: [root]}]
users: [{name: ann, shell: /bin/sh, sudo: "ALL=(ALL) ALL", ssh_authorized_keys: [key]}]
write_files: [{path: /etc/a, content: aGk=, encoding: b64, permissions: "0600", owner: root}]
runcmd: [[echo, 1], "true"]
"""
METRIC = (
    "Action=PutMetricData&Namespace=N&MetricData.member.1.MetricName=m&MetricData.member.1.Value=1"
    "&MetricData.member.1.Timestamp=2030-01-01T00:00:00&MetricData.member.1.Unit=Count"
    "&MetricData.member.1.Dimensions.member.1.Name=k&MetricData.member.1.Dimensions.member.1.Value=v"
)
V4 = (
    "AWS4-HMAC-SHA256 Credential=k/20300101/r/%s/aws4_request, "
    "SignedHeaders=host;x-amz-date;x-amz-target, Signature=s"
)
CHANGE_SET = (
    "Action=CreateChangeSet&StackName=s&ChangeSetName=c&TemplateBody=%7B%7D&NotificationARNs="
    "&Parameters.member.1.ParameterKey=k&Parameters.member.1.UsePreviousValue=true"
    "&Tags.member.1.Key=k&Tags.member.1.Value=%3Cv%3E&Capabilities.member.1=CAPABILITY_IAM"
    "&DeploymentConfig.Mode=STANDARD&RollbackConfiguration.MonitoringTimeInMinutes=0"
)
EXAMPLES = Path(stoker.__file__).parent / "examples"

TARGETS = {
    "template": Target(
        template,
        [SMALL_TEMPLATE, SMALL_CLOUDFORMATION, (EXAMPLES / "web/web.yaml").read_text()],
    ),
    "user_data": Target(
        user_data,
        [CLOUD_CONFIG, mime.join([mime.Part(CLOUD_CONFIG), mime.Part("#!/bin/sh\né", None, "é")])],
    ),
    "signal": Target(
        signal,
        [
            json.dumps({"id": 1.5, "status": "SUCCESS", "reason": "r", "data": [{"a": None}]}),
            json.dumps({"UniqueId": "1", "Status": "FAILURE", "Reason": "r", "Data": "d"}),
            json.dumps({"deploy_status_code": "1", "deploy_stderr": "secret", "bad": ["\ud800"]}),
        ],
    ),
    "query": Target(
        query,
        [
            f"\nSignatureVersion=2&Timestamp=2030-01-01T00:00:00Z&Signature=s\n{METRIC}",
            f"{V4 % 'monitoring'}\n\n{METRIC}",
            f"{V4 % 'cloudformation'}\n\n{CHANGE_SET}",
            f"{V4 % 'sts'}\nAction=AssumeRole&RoleArn=a&RoleSessionName=me&DurationSeconds=900\n",
            f"{V4 % 'ssm'}\n\n" + json.dumps({"Name": "/a", "WithDecryption": True}),
        ],
    ),
}
