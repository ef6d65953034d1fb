import pytest

from stoker.clouds.load_balancing import Listener
from stoker.model.errors import InvalidTemplate
from tests.resources.aws.templates import aws, cfn, ref
from tests.resources.templates import succeeds

ODD = "/a b#'\"$(x)\\é"
FORWARD = {"Type": "forward", "TargetGroupArn": ref("Targets")}


def fixed(status="403", **more):
    return {"Type": "fixed-response", "FixedResponseConfig": {"StatusCode": status, **more}}


def redirect(**config):
    return {"Type": "redirect", "RedirectConfig": {"StatusCode": "HTTP_301", **config}}


def matching(field, *values):
    return {"Field": field, "Values": list(values)}


def rule(priority, action, *conditions):
    return aws(
        "ElasticLoadBalancingV2::ListenerRule",
        ListenerArn=ref("Listener"),
        Priority=priority,
        Conditions=list(conditions or [matching("path-pattern", "/old/*")]),
        Actions=[action],
    )


def site(default, **rules):
    elb = "ElasticLoadBalancingV2::"
    parts = {
        "Vpc": aws("EC2::VPC", CidrBlock="10.1.0.0/16"),
        "Subnet": aws("EC2::Subnet", VpcId=ref("Vpc"), CidrBlock="10.1.0.0/24"),
        "Balancer": aws(elb + "LoadBalancer", Subnets=[ref("Subnet")], Scheme="internal"),
        "Targets": aws(elb + "TargetGroup", VpcId=ref("Vpc"), Port=80, Protocol="HTTP"),
        "Listener": aws(
            elb + "Listener",
            LoadBalancerArn=ref("Balancer"),
            Port=80,
            Protocol="HTTP",
            DefaultActions=[default],
        ),
    }
    return cfn(parts | rules)


@pytest.fixture(autouse=True)
def _offered(cloud, vendor, stacks):
    stacks.clouds["openstack"], vendor.looks = cloud, 0


async def test_rules_keep_their_priorities_through_an_update(cloud, vendor, stacks):
    role = {"HttpHeaderName": "Role", "Values": ["test?"]}
    tester = {"Field": "http-header", "HttpHeaderConfig": role}
    api = rule(5, FORWARD, matching("host-header", "*.a.test"), tester)
    odd = rule(1, fixed(), matching("path-pattern", ODD))
    moved = redirect(Host="b.test", Protocol="HTTPS", Port="443")

    def outcome(path, host="www.a.test:80", **headers):
        return vendor.octavia.outcome(stack.ids["Listener"], host, path, **headers)

    first = site(FORWARD, Api=api, Odd=odd, Moved=rule(2, moved))
    stack = await succeeds(stacks.up(first, cloud="openstack"))
    (pool,) = vendor.octavia.tables["pools"]
    assert [outcome(ODD), outcome(ODD + "x")] == [403, pool]
    assert outcome("/old/a", Role="TEST1") == "https://b.test/old/a"

    await succeeds(stack.update(site(fixed(), Api=api, Moved=rule(9, moved))))
    assert [outcome(each, Role="TEST1") for each in ("/old/a", ODD)] == [pool, pool]
    assert outcome("/old/a") == "https://b.test/old/a"
    assert [outcome("/"), outcome("/", "wwwxa.test", Role="test1")] == [403, 403]
    await succeeds(stack.check())

    (listener,) = await cloud.things.every(Listener)
    assert ([each.priority for each in listener.rules], listener.pool_id) == ([5, 9, 50001], "")
    vendor.changes.clear()
    await cloud.load_balancing.ensure_listener(listener.token, listener)
    assert not vendor.changes

    # An interrupted call leaves a policy that is still off, and the next one replaces it.
    vendor.octavia.all("l7policies", name="priority-5")[0]["admin_state_up"] = False
    assert await cloud.load_balancing.ensure_listener(listener.token, listener) == listener
    assert len(vendor.octavia.all("l7policies", name="priority-5")) == 1
    await succeeds(stack.delete())


async def test_a_rule_and_a_listener_of_octavias_type_leave_each_other_alone(vendor, stacks):
    def resources(limit):
        own = {"protocol": "HTTP", "protocol_port": 80, "description": "Shut"}
        own |= {"admin_state_up": False, "connection_limit": limit}
        listener = aws("", loadbalancer=ref("Balancer"), **own) | {"Type": "OS::Octavia::Listener"}
        balancer = aws("", vip_subnet=ref("Subnet")) | {"Type": "OS::Octavia::LoadBalancer"}
        return site(FORWARD, Balancer=balancer, Listener=listener, Rule=rule(1, fixed()))

    stack = await succeeds(stacks.up(resources(5), cloud="openstack"))
    (listener,) = vendor.octavia.all("listeners")
    assert listener["description"].endswith(" Shut") and not listener["admin_state_up"]

    await succeeds(stack.update(resources(6)))
    assert vendor.octavia.outcome(listener["id"], "a.test", "/old/a") == 403
    await succeeds(stack.delete())


async def test_the_plan_names_what_octavia_cannot_do(stacks):
    groups = {"TargetGroups": [{"TargetGroupArn": ref("Targets")}] * 2}
    method = {"Field": "http-request-method", "HttpRequestMethodConfig": {"Values": ["GET"]}}
    refused = {
        "by weight": [{"Type": "forward", "ForwardConfig": groups}],
        "only fixed response": [fixed(MessageBody="closed")],
        "own host": [redirect(Protocol="HTTPS")],
        "or use neither": [redirect(Host="b.test", Path="/new")],
        "no fragment or quotes": [redirect(Host="b.test", Path="/'", Query="")],
        "by its method": [FORWARD, method],
        "room for 255": [FORWARD, matching("path-pattern", "/" + " " * 100)],
    }
    rules = {f"Rule{at}": rule(at, *each) for at, each in enumerate(refused.values(), 1)}

    with pytest.raises(InvalidTemplate) as raised:
        await stacks.plan(site(FORWARD, **rules), cloud="openstack")

    assert [words for words in refused if words not in str(raised.value)] == []


async def test_the_plan_refuses_rules_where_ovn_is_the_only_provider(vendor, stacks, monkeypatch):
    monkeypatch.setitem(vendor.octavia.all("providers")[0], "name", "ovn")

    with pytest.raises(InvalidTemplate, match="OVN provider reads no HTTP"):
        await stacks.plan(site(FORWARD, Rule=rule(1, FORWARD)), cloud="openstack")
