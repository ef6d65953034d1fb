"""What every command has in common."""

import re
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from stoker import __version__
from stoker.cli import output, reference
from stoker.cli.commands import COMMANDS
from tests.cli.templates import hot, value

HEAVY = {"dbos", "sqlalchemy", "fastapi", "uvicorn", "httpx", "pydantic", "rich"}


def imported(stoker, *arguments):
    report = stoker(*arguments, env={"PYTHONPROFILEIMPORTTIME": "1"}).stderr
    return set(re.findall(r"^import time:.*\| +([\w.]+)", report, re.MULTILINE))


def test_help_lists_every_command(stoker):
    listed = re.findall(r"^  ([a-z][\w-]*)  ", stoker("--help").stdout, re.MULTILINE)
    assert listed == list(COMMANDS)
    assert stoker("--version").stdout == f"stoker {__version__}\n"


def test_commands_leave_heavy_libraries_alone(stoker):
    stoker.server()
    template = stoker.write("t.yaml", hot({"a": value(1)}))
    for_help = imported(stoker, "--help")
    assert "typer" in for_help
    assert not for_help & {*HEAVY, "yaml", "http"}
    assert not imported(stoker, "up", template, "-n", stoker.name()) & HEAVY


def test_validate_imports_nothing_that_only_runs_a_stack(stoker):
    """pydantic imports its plug-in loader when it first builds a model's validator."""
    for_running = {"asyncio", "pydantic.plugin._loader", "stoker.plugin.rest.resource", "http"}
    stoker("example", "web", ".")
    rules = [{"protocol": "tcp", "remote_ip_prefix": "10.0.0.0/8"}]
    resources = {
        "Heat::RandomString": {},
        "Neutron::Subnet": {"network": "n", "cidr": "10.0.0.0/24"},
        "Neutron::SecurityGroup": {"rules": rules},
        "Nova::KeyPair": {"name": "k"},
        "Nova::Server": {"image": "i", "flavor": "f"},
    }
    servers = hot({n: {"type": f"OS::{n}", "properties": p} for n, p in resources.items()})

    for_web = imported(stoker, "validate", "web.yaml")
    assert "stoker.resources.groups.fleet" in for_web
    assert not for_web & {*for_running, "stoker.resources.machines.lifecycle"}
    assert not imported(stoker, "validate", stoker.write("servers.yaml", servers)) & for_running


def test_wrong_usage_exits_with_2(stoker):
    assert "Did you mean 'status'?" in stoker("stauts", code=2).stderr
    assert "'oops' is not KEY=VALUE" in stoker("up", "t.yaml", "-p", "oops", code=2).stderr


def test_a_newcomers_guesses_are_pointed_the_right_way(stoker):
    assert "Did you mean 'down'?" in stoker("delete", "web", code=2).stderr
    said = stoker("down", "demo/web.yaml", code=2).stderr
    assert said.startswith("Usage: stoker down [OPTIONS] NAME\n") and "such as 'web'" in said
    stoker.write("child.yaml", hot({"member-1": value(1)}))
    stoker("up", stoker.write("guessed.yaml", hot({"web": {"type": "child.yaml"}})))
    assert 'Did you mean "guessed"?' in stoker("status", "guesed", code=1).stderr
    assert 'did you mean "web/member-1"?' in stoker("logs", "guessed", "web/0", code=1).stderr


def test_a_server_that_is_not_there_is_named(stoker):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{unused.getsockname()[1]}"
        said = stoker("ls", env={"STOKER_URL": url}, code=1).stderr
    assert said == f"error: no answer from the server at {url}: Connection refused\n"


def test_another_server_is_reached_by_url_and_token(stoker, tmp_path):
    server = stoker.server()
    remote = {"STOKER_URL": server.url + "/", "STOKER_HOME": str(tmp_path / "unused")}
    assert "STOKER_TOKEN" in stoker("ls", env=remote, code=1).stderr
    stoker("ls", env=remote | {"STOKER_TOKEN": server.token})
    assert not (tmp_path / "unused").exists()


def test_bash_completes_commands_and_names(stoker):
    name = stoker.name()
    odd = dict.fromkeys(("al pha", "al'pha", r"al\$HOME", "al\x1b[2J"), value(0))
    template = hot({"alpha": value(1), "beta": value(2), **odd})
    stoker("up", stoker.write("t.yaml", template), "-n", name)
    script = stoker(env={"_STOKER_COMPLETE": "source_bash"}).stdout
    stoker.write("bin/stoker", f'#!/bin/sh\nexec {sys.executable} -m stoker "$@"\n')
    (stoker.folder / "bin/stoker").chmod(0o755)

    def complete(*words):
        ask = f"COMP_WORDS=(stoker {' '.join(words)}); COMP_CWORD={len(words)}"
        done = subprocess.run(
            [
                "bash",
                "-c",
                f'{script}\n{ask}; _stoker_completion bin/stoker; echo "${{COMPREPLY[@]}}"',
            ],
            cwd=stoker.folder,
            env=stoker.env,
            capture_output=True,
            text=True,
        )
        return done.stdout.split()

    assert complete("sus") == ["suspend"]
    assert complete("status", name[:-1]) == [name]
    assert complete("logs", name, "al") == ["alpha"]
    assert complete("up", "t.yaml", "--cloud", "si") == ["sim"]


@pytest.mark.parametrize("hostile", ["\x1b[2J", "\x9b2J", "\x07", "\r", "\u202e", "\x00"])
def test_users_text_never_steers_the_terminal(hostile, capsys):
    output.result(f"a{hostile}b")
    output.table(["x"], [[f"a{hostile}\nb"]])
    printed = capsys.readouterr().out
    assert hostile[0] not in printed
    assert len(printed.splitlines()) == 3


def test_columns_line_up_after_wide_letters(capsys):
    output.table([], [["名前", "x"], ["abcde", "y"]])
    assert capsys.readouterr().out == "名前   x\nabcde  y\n"


def test_the_reference_is_up_to_date():
    written = (Path(__file__).parents[2] / "docs/commands.md").read_text()
    assert written == reference.page(), "run `make docs`"
