"""The compiled definitions that a server keeps stay within a bound."""

from stoker.catalog.catalog import Catalog
from stoker.engine.runtime.kept_definitions import Compiled, Kept, KeptDefinitions
from stoker.engine.state.refresh_reach import Reaches
from stoker.model.limits import Limits
from stoker.template.blueprint import NO_STACK_YET, Bundle
from tests.fixtures.stacks import hot, value


def definition(id, megabytes):
    catalog, files = Catalog(Limits()), {f"{n}.txt": "x" * 10**6 for n in range(megabytes)}
    checked = catalog.compile(Bundle(hot({"a": value(1)}), files=files), NO_STACK_YET)
    return Kept(id, Compiled(checked, (), {}), Reaches(catalog, checked, {}))


def test_the_longest_unused_makes_room_and_one_too_large_is_not_kept():
    kept = KeptDefinitions()
    for root in "abc":
        kept.keep(root, definition("first", 8))
        assert kept.get("a", "first")
    kept.keep("huge", definition("first", 21))
    kept.keep("c", definition("second", 8))

    assert [root for root in ("a", "b", "c", "huge") if kept.get(root, "first")] == ["a"]
    assert kept.get("c", "second")
