"""Plans in a pipeline: exit codes, Markdown and diffs."""

from tests.cli.templates import hot, probe, value

SCRIPT = "".join(f"echo line {number}\n" for number in range(40))


def test_the_exit_code_says_whether_anything_would_change(stoker):
    parameters = {"word": {"type": "string", "default": "a"}}
    outputs = {"word": {"value": {"get_param": "word"}}}
    path = stoker.write(f"{stoker.name()}.yaml", hot(parameters=parameters, outputs=outputs))

    stoker("plan", path, "--exit-code", code=3)
    stoker("up", path)
    stoker("plan", path, "--exit-code", code=0)
    stoker("plan", path, "--exit-code", "-p", "word=b", code=3)
    stoker("plan", path, "-p", "word=b", code=0)
    stoker("plan", path, "--exit-code", "-p", "other=b", code=1)

    stoker.write(path, hot(parameters=parameters, outputs=outputs | {"new": {"value": 1}}))
    assert "Outputs that change: new\n" in stoker("plan", path, "--exit-code", code=3).stdout


def test_an_output_that_changes_through_a_file_or_a_nested_stack_counts(stoker):
    def write(note, inner):
        stoker.write("note.txt", note)
        stoker.write("inner.yaml", hot(outputs={"it": {"value": inner}}))

    outputs = {
        "note": {"value": {"get_file": "note.txt"}},
        "inner": {"value": {"get_attr": ["child", "it"]}},
        "same": {"value": {1: {"get_resource": "child"}}},
    }
    site = hot({"child": {"type": "inner.yaml"}}, outputs=outputs)
    path = stoker.write(f"{stoker.name()}.yaml", site)
    write("a", "a")
    stoker("up", path)

    write("b", "a")
    assert "Outputs that change: note\n" in stoker("plan", path, "--exit-code", code=3).stdout
    write("a", "b")
    assert "Outputs that change: inner\n" in stoker("plan", path, "--exit-code", code=3).stdout


def test_a_saved_plan_replaces_only_an_earlier_one(stoker):
    path = stoker.write("t.yaml", hot())
    stoker("plan", path, "--out", stoker.write("t.plan", ""))
    stoker("plan", path, "--out", "t.plan")

    assert "is not a saved plan" in stoker("plan", path, "--out", path, code=1).stderr
    assert (stoker.folder / path).read_text().startswith("heat_template_version")


def test_a_script_inside_a_map_is_compared_line_by_line(stoker):
    name = f"{stoker.name()}.yaml"
    stoker("up", stoker.write(name, hot({"boot": value({"files": [{"run": SCRIPT}]})})))
    edited = SCRIPT.replace("line 5\n", "five\n").replace("line 30\n", "thirty\n")

    shown = stoker("plan", stoker.write(name, hot({"boot": value({"files": [{"run": edited}]})})))

    lines = [" ".join(each.split()) for each in shown.stdout.splitlines()[3:]]
    assert lines == [
        *("echo line 4", "- echo line 5", "+ echo five", "echo line 6", "..."),
        *("echo line 29", "- echo line 30", "+ echo thirty", "echo line 31"),
    ]


def test_markdown_keeps_users_text_as_text(stoker):
    name, odd = f"{stoker.name()}.yaml", "a|b`<i>"
    stoker("up", stoker.write(name, hot({odd: probe(value="one\n"), "old": value(1)})))

    edited = stoker.write(name, hot({odd: probe(value="```\n# two\n")}))
    lines = stoker("plan", edited, "--markdown").stdout.splitlines()

    assert "| update | `` a\\|b`<i> `` | `OS::Heat::TestResource` |  |" in lines
    assert "| **delete** | `old` | `OS::Heat::Value` |  |" in lines
    assert lines[-6:] == ["````diff", "value:", "- one", "+ ```", "+ # two", "````"]
