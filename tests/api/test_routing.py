"""A request reaches the first route that fits its path and its method."""

from tests.fixtures.site import Tenant, hot


def test_a_path_or_a_method_that_no_route_has_is_refused_as_such(site):
    for path in ("/nothing", "/healthz/more", "/a" * 40):
        site.owner.refused(404, "GET", path)
    assert site.owner.ask("DELETE", "/healthz", status=405).headers["Allow"]
    site.owner.refused(405, "DELETE", "/stoker/v1/nodes")


def test_a_parameter_that_may_hold_slashes_is_found_at_any_depth(site):
    tenant, keys = site.tenant(), ["a", "a/b", "a/" * 30 + "b"]
    url = tenant.create(hot({}, outputs={key: {"value": len(key)} for key in keys}))

    for key in keys:
        assert tenant.get(f"{url}/outputs/{key}")["output"]["output_value"] == len(key)


def test_a_stranger_is_refused_before_the_body_is_looked_at(site):
    stranger = Tenant(str(site.owner.http.base_url), None, "any")
    malformed = {"content": "{", "headers": {"Content-Type": "application/json"}}

    with stranger.http:
        stranger.refused(401, "POST", "stacks", **malformed)
    site.owner.refused(400, "POST", "stacks", **malformed)
