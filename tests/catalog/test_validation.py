import json
import textwrap

import pytest

from stoker.catalog import description
from stoker.catalog.catalog import Catalog
from stoker.catalog.heat_names import as_heat_means
from stoker.model.errors import BadRequest, Forbidden, InvalidTemplate, NotFound
from stoker.model.limits import Limits
from stoker.template.blueprint import Bundle, StackIdentity

IDENTITY = StackIdentity("stack", "id", "project", "RegionOne")
CATALOG = Catalog()
HEAD = "heat_template_version: 2021-04-16\n"


def hot(text):
    return HEAD + textwrap.dedent(text).lstrip("\n")


def bundle(resources, **more):
    return Bundle({"heat_template_version": "2021-04-16", "resources": resources}, **more)


def refusal(given, catalog=CATALOG):
    with pytest.raises(InvalidTemplate) as raised:
        catalog.validate(given, IDENTITY)
    return raised.value


def group(count, member, /, **properties):
    definition = {"type": member, "properties": properties}
    properties = {"count": count, "resource_def": definition}
    return {"type": "OS::Heat::ResourceGroup", "properties": properties}


def test_one_run_reports_every_problem_through_nested_files():
    root = hot("""
        resources:
          a:
            type: OS::Heat::RandomString
            properties:
              lenght: 3
          b:
            type: OS::Heat::Valeu
          c:
            type: OS::Heat::Value
            properties:
              value: {get_attr: [a, valeu]}
            depends_on: nobody
          d:
            type: child.yaml
        """)
    child = hot("""
        resources:
          e:
            type: OS::Heat::RandomString
            properties: {length: 0}
        """)
    error = refusal(Bundle(root, "root.yaml", {"child.yaml": child}))
    assert [(d.file, d.span.line, d.span.column) for d in error.diagnostics] == [
        ("child.yaml", 5, 26),
        ("root.yaml", 6, 7),
        ("root.yaml", 8, 11),
        ("root.yaml", 12, 29),
        ("root.yaml", 13, 17),
    ]
    assert str(error.diagnostics[1]) == (
        'root.yaml:6:7: error: OS::Heat::RandomString has no property "lenght"\n'
        "    6 |       lenght: 3\n"
        '      |       ^^^^^^ did you mean "length"?'
    )
    assert error.diagnostics[2].suggestion == 'did you mean "OS::Heat::Value"?'


def test_a_nested_error_says_how_it_was_reached():
    child = hot("resources: {r: {type: OS::Heat::RandomString, properties: {length: BAD}}}")
    error = refusal(bundle({"g": group(2, "c.yaml")}, files={"c.yaml": child}))
    assert len(error.diagnostics) == 1
    assert "resources.g<nested_stack>.resources.0<c.yaml>.resources.r" in str(error)


def test_an_empty_group_only_warns_of_its_members():
    for member in (group(0, "OS::Heat::RandomString", length="x"), group(0, "missing.yaml")):
        assert len(CATALOG.validate(bundle({"g": member}), IDENTITY).warnings) == 1


def test_a_group_of_unknown_size_has_its_member_checked():
    size = {"type": "OS::Heat::Value", "properties": {"value": 1}}
    late = group({"get_attr": ["n", "value"]}, "OS::Heat::RandomString", length="x")
    assert "not an integer" in str(refusal(bundle({"n": size, "g": late})))


def test_a_large_group_of_like_members_is_checked_by_sample():
    found = CATALOG.validate(bundle({"g": group(99_999, "OS::Heat::Value", value=1)}), IDENTITY)
    assert len(found.resources) < 100


UP_TO_199 = hot("parameters: {n: {type: number, constraints: [{range: {max: 199}}]}}")


@pytest.mark.parametrize(
    ("member", "properties", "message"),
    [
        ("small.yaml", {"n": "%index%"}, '"200" must be at most 199'),
        ("OS::Heat::RandomString", {"length": "3%index%"}, "512"),
    ],
)
def test_a_mistake_in_a_late_member_is_found(member, properties, message):
    def sized(count):
        return bundle({"g": group(count, member, **properties)}, files={"small.yaml": UP_TO_199})

    CATALOG.validate(sized(100), IDENTITY)
    assert message in str(refusal(sized(201)))


def test_a_late_member_with_a_registry_entry_of_its_own_is_checked():
    registry = {"resources": {"g": {"150": {"OS::Heat::None": "OS::Heat::Valeu"}}}}
    given = bundle({"g": group(200, "OS::Heat::None")}, environment={"resource_registry": registry})
    assert "OS::Heat::Valeu" in str(refusal(given))


def doubling_files(depth):
    def level(below):
        return hot("resources:\n" + "".join(f"  r{n}: {{type: {below}}}\n" for n in range(10)))

    files = {f"{n}.yaml": level(f"{n + 1}.yaml") for n in range(depth)}
    return files | {f"{depth}.yaml": level("OS::Heat::None")}


@pytest.mark.parametrize(
    ("resource", "files", "setting"),
    [
        (group(100_000, "OS::Heat::None"), {}, "max_resources"),
        (group(10**30, "OS::Heat::None"), {}, "max_resources"),
        (
            group(1000, "OS::Heat::ResourceGroup", **group(1000, "OS::Heat::None")["properties"]),
            {},
            "max_resources",
        ),
        (group(50_000, "OS::Heat::None", big=list(range(200))), {}, "max_values"),
        ({"type": "0.yaml"}, doubling_files(8), "max_resources"),
        ({"type": "me.yaml"}, {"me.yaml": hot("resources: {a: {type: me.yaml}}")}, "max_nesting"),
    ],
)
def test_limits_are_refused_by_name(resource, files, setting):
    error = refusal(bundle({"r": resource}, files=files))
    assert (error.kind, setting in str(error)) == ("RequestLimitExceeded", True)


def differing_files(depth, form="{type: BELOW, properties: {p: P}}"):
    """Ten stacks in each, no two with the same parameter."""

    def level(body):
        return hot(f"""
            parameters: {{p: {{type: string, default: '1'}}}}
            conditions:
              always: {{equals: [1, 1]}}
              lucky: {{not: {{equals: [{{get_param: p}}, '113']}}}}
            resources: {{{body}}}
            """)

    def nests(below):
        given = "{list_join: ['', [{get_param: p}, '%d']]}"
        one = form.replace("BELOW", below)
        return ", ".join(f"r{n}: " + one.replace(": P", f": {given % n}") for n in range(10))

    leaf = "v: {type: OS::Heat::Value, properties: {value: {get_param: p}}}"
    files = {f"{n}.yaml": level(nests(f"{n + 1}.yaml")) for n in range(depth)}
    return files | {f"{depth}.yaml": level(leaf)}


THREE = "{count: 3, resource_def: {type: BELOW, properties: {p: P}}}"


@pytest.mark.parametrize(
    ("depth", "form"),
    [
        (8, "{type: BELOW, properties: {p: P}}"),
        (8, "{type: BELOW, properties: {p: P}, condition: always}"),
        (4, f"{{type: OS::Heat::ResourceGroup, properties: {THREE}}}"),
    ],
)
def test_a_tree_of_differing_stacks_is_refused_before_its_leaves_are_reached(depth, form):
    error = refusal(bundle({"r": {"type": "0.yaml"}}, files=differing_files(depth, form)))
    assert "max_resources" in str(error)
    assert error.diagnostics[0].file != f"{depth}.yaml"


def test_a_tree_whose_size_depends_on_each_stack_is_counted_exactly():
    files = differing_files(3, "{type: BELOW, properties: {p: P}, condition: lucky}")
    given = bundle({"r": {"type": "0.yaml"}}, files=files)
    size = 1 + 10 + 100 + 990 + 990
    assert len(Catalog(Limits(max_resources=size)).validate(given, IDENTITY).resources) == size
    assert "max_resources" in str(refusal(given, Catalog(Limits(max_resources=size - 1))))


def test_a_vast_tree_that_may_never_be_made_is_not_walked_to_its_end():
    given = bundle({"g": group(0, "0.yaml")}, files=differing_files(8))
    assert len(CATALOG.validate(given, IDENTITY).resources) == 1


def test_a_mistake_in_the_last_stack_of_a_large_tree_is_found():
    files = differing_files(3)
    files["3.yaml"] = files["3.yaml"].replace(
        "default: '1'", "default: '1', constraints: [{allowed_pattern: '(?!1999).*'}]"
    )
    assert "1999" in str(refusal(bundle({"r": {"type": "0.yaml"}}, files=files)))


def test_the_limit_on_resources_is_exact():
    catalog = Catalog(Limits(max_resources=201))
    catalog.validate(bundle({"g": group(200, "OS::Heat::None")}), IDENTITY)
    refusal(bundle({"g": group(201, "OS::Heat::None")}), catalog)


@pytest.mark.parametrize(
    ("directions", "sound"),
    [
        ({"moved_from": "../old", "protect": "stack", "heal": True}, True),
        ({"protect": False, "moved_from": "child/old"}, True),
        ({"protec": True}, False),
        ({"protect": "yes"}, False),
        ({"heal": 1}, False),
        ({"moved_from": "/a"}, False),
        ("text", False),
    ],
)
def test_directions_in_metadata_are_checked(directions, sound):
    given = bundle({"a": {"type": "OS::Heat::None", "metadata": {"stoker": directions}}})
    if sound:
        CATALOG.validate(given, IDENTITY)
    else:
        assert refusal(given).diagnostics[0].path[:4] == ("resources", "a", "metadata", "stoker")


@pytest.mark.parametrize(
    ("more", "message"),
    [
        ({"update_policy": {"x": 1}}, "takes no update policy"),
        ({"deletion_policy": "Snapshot"}, "not supported"),
    ],
)
def test_a_policy_that_the_type_lacks_is_refused(more, message):
    assert message in str(refusal(bundle({"a": {"type": "OS::Heat::RandomString", **more}})))


def test_a_hidden_value_is_in_no_error():
    text = hot("""
        parameters: {p: {type: string, hidden: true}}
        resources:
          a: {type: OS::Heat::RandomString, properties: {length: {get_param: p}}}
          g:
            type: OS::Heat::ResourceGroup
            properties:
              resource_def: {type: OS::Heat::RandomString, properties: {length: {get_param: p}}}
        """)
    error = refusal(Bundle(text, parameters={"p": "hunter2"}))
    assert len(error.diagnostics) == 2
    assert "hunter2" not in str(error)


def test_a_provider_must_fit_its_facade():
    files = {
        "facade.yaml": hot("parameters: {one: {type: string}}"),
        "mine.yaml": hot("resources: {}"),
    }
    registry = {"My::Thing": "facade.yaml", "resources": {"a": {"My::Thing": "mine.yaml"}}}
    given = bundle(
        {"a": {"type": "My::Thing"}}, files=files, environment={"resource_registry": registry}
    )
    assert str(refusal(given)) == "Required property one for facade My::Thing missing in provider"


def test_old_names_and_implied_dependencies_join_the_graph():
    here = {"get_resource": "net"}
    resources = {
        "net": {"type": "OS::Quantum::Net"},
        "subnet": {
            "type": "OS::Quantum::Subnet",
            "properties": {"network": here, "cidr": "10.0.0.0/24"},
        },
        "port": {"type": "OS::Neutron::Port", "properties": {"network": here}},
    }
    checked = CATALOG.compile(bundle(resources), IDENTITY)
    assert checked.blueprint.resources["net"].implementation == "OS::Neutron::Net"
    assert checked.requires["port"] == {"net", "subnet"}

    resources["subnet"]["depends_on"] = "port"
    assert CATALOG.compile(bundle(resources), IDENTITY).requires["port"] == {"net"}


def test_types_that_we_lack_get_heats_answers():
    assert refusal(bundle({"a": {"type": "OS::Senlin::Node"}})).kind == "ResourceTypeUnavailable"
    assert "use OS::Octavia::Pool" in str(refusal(bundle({"a": {"type": "OS::Quantum::Pool"}})))
    with pytest.raises(BadRequest):
        CATALOG.find_for("OS::Senlin::Node", administrator=True)
    with pytest.raises(Forbidden):
        CATALOG.find_for("OS::Nova::Flavor", administrator=False)
    with pytest.raises(NotFound):
        CATALOG.find_for("Stoker::Template", administrator=True)
    assert "could not be found" in str(refusal(bundle({"a": {"type": "Stoker::Template"}})))


@pytest.mark.parametrize("dialect", ["hot", "cfn"])
def test_the_template_generated_for_every_type_is_valid(dialect):
    for name in CATALOG.names():
        generated = description.template(name, CATALOG.find(as_heat_means(name)), dialect)
        try:
            CATALOG.validate(Bundle(generated), IDENTITY, unset_is_unknown=True)
        except InvalidTemplate as error:
            # It sets every property, so a rule such as "one or the other" may object.
            places = {each.path[0].lower() for each in error.diagnostics}
            assert places == {"resources"}, f"{name}: {error}"


def test_another_package_adds_a_type_through_an_entry_point(tmp_path, monkeypatch):
    (tmp_path / "acme_types.py").write_text(
        "from stoker.plugin import Properties, ResourceType\n"
        "class Anvil(ResourceType[Properties]): pass\n"
    )
    metadata = tmp_path / "acme-1.dist-info"
    metadata.mkdir()
    (metadata / "METADATA").write_text("Name: acme\nVersion: 1\n")
    (metadata / "entry_points.txt").write_text("[stoker.types]\nAcme::Anvil = acme_types:Anvil\n")
    monkeypatch.syspath_prepend(tmp_path)

    catalog = Catalog()

    assert "Acme::Anvil" in catalog.names()
    assert catalog.find("Acme::Anvil") is catalog.find("Acme::Anvil")
    catalog.validate(bundle({"a": {"type": "Acme::Anvil"}}), IDENTITY)


def test_describing_lets_a_nested_template_lack_a_property():
    resources = {"a": {"type": "c.yaml", "properties": {"extra": 1}}}
    given = bundle(resources, files={"c.yaml": hot("resources: {}")})

    found = CATALOG.validate(given, IDENTITY, describing=True)

    assert (list(found.nested), len(found.warnings)) == ([("a",)], 1)
    assert str(refusal(given)).endswith("\nin resources.a<c.yaml>")


def test_a_template_may_nest_itself_and_end_with_an_empty_group():
    below = group({"get_param": "more"}, "me.json", more=0)
    me = {"heat_template_version": "2021-04-16", "parameters": {"more": {"type": "number"}}}
    files = {"me.json": json.dumps({**me, "resources": {"below": below}})}
    found = CATALOG.validate(bundle({"a": group(1, "me.json", more=2)}, files=files), IDENTITY)
    assert found.warnings == []


@pytest.mark.parametrize(
    ("user", "warned"),
    [
        ({"type": "OS::Nova::Server", "properties": {"image": "i", "flavor": "P"}}, False),
        ({"type": "server.yaml", "properties": {"size": "P"}}, False),
        ({"type": "OS::Nova::Server", "properties": {"image": "P", "flavor": "f"}}, True),
        ({"type": "OS::Heat::Value", "properties": {"value": "P"}}, True),
    ],
)
def test_a_custom_constraint_that_nothing_looks_up_draws_a_warning(user, warned):
    text = hot(f"""
        parameters:
          size: {{type: string, default: tiny, constraints: [{{custom_constraint: nova.flavor}}]}}
        resources: {{user: {json.dumps(user).replace('"P"', "{get_param: size}")}}}
        """)
    server = hot("""
        parameters: {size: {type: string}}
        resources: {s: {type: OS::Nova::Server, properties: {image: i, flavor: {get_param: size}}}}
        """)
    found = CATALOG.validate(Bundle(text, files={"server.yaml": server}), IDENTITY).warnings
    assert [(each.span.line, each.message[:26]) for each in found] == (
        [(3, "nova.flavor is not checked")] if warned else []
    )
