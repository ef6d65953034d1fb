"""Whole stacks on the real services, in a cloud with a fixed account."""

import pytest

from tests.clouds.openstack import properties as given
from tests.clouds.openstack.test_listener_rules import (
    FORWARD,
    ODD,
    fixed,
    matching,
    redirect,
    rule,
    site,
)
from tests.clouds.remote.test_service import (  # noqa: F401
    served,
    test_a_service_is_created_exposed_rolled_healed_and_deleted,
    test_the_stack_of_a_server_is_made_and_destroyed,
)
from tests.clouds.remote.test_stacks import (  # noqa: F401
    test_a_site_is_created_changed_and_deleted_leaving_nothing,
)
from tests.fixtures.services import drift_of
from tests.resources.templates import succeeds


class Overseer:
    """Sees what every project holds, as an administrator, and not through the driver."""

    def __init__(self, admin):
        self.admin = admin

    def turn_hostile(self, full_zone):
        """Only a fake can be told to misbehave."""

    def holdings(self):
        compute, network = self.admin.compute, self.admin.network
        lists = [
            compute.servers(all_projects=True),
            compute.server_groups(all_projects=True),
            *(compute.keypairs(user_id=each.id) for each in self.admin.identity.users()),
            self.admin.block_storage.volumes(all_projects=True),
            self.admin.image.images(),
            self.admin.load_balancer.load_balancers(),
            *(network.networks(), network.subnets(), network.ports(), network.routers()),
            network.ips(),
            # Neutron makes a project's default group when the project first has a network.
            (each for each in network.security_groups() if each.name != "default"),
        ]
        return {(type(each).__name__, each.name, each.id) for found in lists for each in found}


@pytest.fixture
def kind():
    return "openstack"


@pytest.fixture
def vendor(admin):
    return Overseer(admin)


@pytest.mark.parametrize(
    "cloud",
    [{"username": "operator", "other_projects": "other", "other_users": "demo"}],
    indirect=True,
)
async def test_the_services_take_the_properties_and_everything_goes_again(
    kind, vendor, cloud, stacks
):
    before = vendor.holdings()

    stack = await stacks.up(
        given.template(given.NETWORKS | given.SERVERS | given.BALANCERS), cloud=kind
    )
    created = stack.status, stack.reason
    await stack.delete()

    assert created[0] == "CREATE_COMPLETE", created[1]
    assert stack.status == "DELETE_COMPLETE", stack.reason
    assert vendor.holdings() == before


async def test_octavia_takes_listener_rules_as_policies(kind, vendor, cloud, stacks):
    def policies():
        found = vendor.admin.load_balancer.l7_policies(listener_id=stack.ids["Listener"])
        ordered = sorted(found, key=lambda each: each.position)
        return [(each.name, each.action) for each in ordered if each.is_admin_state_up]

    before = vendor.holdings()
    role = {"HttpHeaderName": "Role", "Values": ["test?"]}
    tester = {"Field": "http-header", "HttpHeaderConfig": role}
    api = rule(5, FORWARD, matching("host-header", "*.a.test"), tester)
    odd = rule(1, fixed(), matching("path-pattern", ODD))
    moved = redirect(Host="b.test", Protocol="HTTPS", Port="443")
    away = redirect(Host="b.test", Path="/new", Query="a=%20")

    first = site(FORWARD, Api=api, Odd=odd, Moved=rule(2, moved))
    stack = await stacks.up(first, cloud=kind)
    try:
        assert stack.status == "CREATE_COMPLETE", stack.reason
        forward = ("priority-5", "REDIRECT_TO_POOL")
        assert policies() == [("priority-1", "REJECT"), ("priority-2", "REDIRECT_PREFIX"), forward]

        await succeeds(stack.update(site(FORWARD, Api=api, Moved=rule(9, away))))
        # The redirect yields to the forward, with one policy for each of its two conditions.
        assert policies() == [forward, *[("priority-9", "REDIRECT_TO_URL")] * 2]
        assert await drift_of(stack) == []
    finally:
        await stack.delete()
    assert (stack.status, vendor.holdings()) == ("DELETE_COMPLETE", before), stack.reason
