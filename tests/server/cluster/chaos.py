"""Three real nodes and a real PostgreSQL, under seeded faults. Run it with `make chaos`.

The seed fixes the faults and their order. It cannot fix what each one interrupts.
"""

import argparse
import asyncio
import json
import math
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import time
import traceback
from collections import Counter
from contextlib import contextmanager
from pathlib import Path
from random import Random

from tests.fixtures.postgres import Postgres, programs
from tests.server.cluster.lives import Users
from tests.server.cluster.nodes import Cluster
from tests.server.cluster.takeover import takeover_seconds
from tests.server.cluster.wire import Wire

# Dealt again and again, shuffled, so that even a short run has every kind.
DECK = (
    "kill",
    "long_freeze",
    "freeze",
    "restart_database",
    "cut",
    "end_sessions",
    "lose_answer",
    "hang_call",
    "fill_disk",
    "step_clock",
)
HUNG_CALLS = {"ensure_*", "remove_*"}
TIMEOUT = 4  # Of nodes. It is short, so that a run has many takeovers.
CALL_TIMEOUT = 8
# While `chaos.full` has a row, every write to Stoker's and DBOS's tables fails as on a full disk.
REFUSE_WRITES_WHEN_FULL = """
CREATE SCHEMA chaos;
CREATE TABLE chaos.full ();
CREATE FUNCTION chaos.refuse() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
    IF EXISTS (SELECT FROM chaos.full) THEN RAISE disk_full; END IF;
    RETURN NULL;
END $$;
"""
LATE_CALL_SECONDS = 45  # For a node that has just woken to remove what its late calls made.
FAULT_SECONDS = 180  # To inject one fault. After that the cluster counts as stuck.


class Faults:
    """A node has one fault at a time, and one node always runs."""

    def __init__(self, cluster, postgres, wire, random):
        self._cluster, self._postgres, self._wire, self._random = cluster, postgres, wire, random
        self._mending = set()
        self.counts = Counter()
        self.exits = []  # Those of nodes that were not killed.

    async def inject(self, kind):
        """It raises if an earlier fault could not be mended."""
        for each in filter(asyncio.Task.done, self._mending):
            each.result()
        self._restart_the_dead()
        await asyncio.wait_for(getattr(self, kind)(), FAULT_SECONDS)
        self.counts[kind] += 1

    async def mended(self):
        await asyncio.wait_for(asyncio.gather(*self._mending), FAULT_SECONDS)
        self._restart_the_dead()
        await asyncio.wait_for(asyncio.gather(*self._mending), FAULT_SECONDS)

    def _restart_the_dead(self):
        for node in self._cluster.nodes:
            if node.serving and not node.process.is_alive():
                node.serving = False
                self.exits.append(
                    f"{node.name} exited with status {node.process.exitcode} by fault "
                    f"{self.counts.total()}. Its log ends:\n{node.home.log.read_text()[-3000:]}"
                )
                print(self.exits[-1], file=sys.stderr)
                self._mend(node, 0, node.keep_starting)

    async def kill(self):
        node = await self._victim()
        node.send(signal.SIGKILL)
        self._mend(node, self._random.uniform(0, TIMEOUT), node.keep_starting)

    async def freeze(self, shortest=0.1, longest=0.7):
        node = await self._victim()
        await asyncio.to_thread(self._cluster.freeze, node)
        seconds = self._random.uniform(shortest, longest) * TIMEOUT
        self._mend(node, seconds, lambda: node.send(signal.SIGCONT))

    async def long_freeze(self):
        await self.freeze(1.2, 3)

    async def restart_database(self):
        await asyncio.to_thread(self._postgres.stop, abruptly=self._random.random() < 0.5)
        await asyncio.sleep(self._random.uniform(0, 1.5))
        await asyncio.to_thread(self._postgres.start)

    async def cut(self):
        self._wire.cut()

    async def end_sessions(self):
        ours = "FROM pg_stat_activity WHERE application_name LIKE 'stoker %'"
        await asyncio.to_thread(self._postgres.run, f"SELECT pg_terminate_backend(pid) {ours}")

    async def lose_answer(self):
        self._wire.lose_next_answer = True

    async def hang_call(self):
        """The next such call takes effect and never answers.

        These never pile up, since a call that hangs three times in a row rightly fails.
        """
        while not (free := HUNG_CALLS - await asyncio.to_thread(self._cluster.armed_faults)):
            await asyncio.sleep(0.5)
        self._cluster.sim.stall_next(sorted(free)[int(self._random.random() * len(free))])

    async def fill_disk(self):
        await asyncio.to_thread(self._postgres.run, "INSERT INTO chaos.full DEFAULT VALUES")
        await asyncio.sleep(self._random.uniform(0.5, TIMEOUT * 1.5))
        await asyncio.to_thread(self._postgres.run, "DELETE FROM chaos.full")

    async def step_clock(self):
        node = await self._victim()
        node.send(self._random.choice([signal.SIGUSR1, signal.SIGUSR2]))
        node.serving = True

    async def _victim(self):
        self._restart_the_dead()
        while len(sound := [each for each in self._cluster.nodes if each.serving]) < 2:
            await asyncio.sleep(0.1)
        node = sound[int(self._random.random() * len(sound))]
        node.serving = False
        return node

    def _mend(self, node, seconds, remedy):
        async def mend():
            await asyncio.sleep(seconds)
            await asyncio.to_thread(remedy)
            node.serving = True

        self._mending.add(asyncio.create_task(mend()))


async def chaos(folder, *, users, faults, seed, minutes=math.inf, patience=300):
    """A report, in which every list under `problems` should be empty.

    Each user always has one stack under way, so each fault meets as much work on any machine.
    """
    random, began = Random(seed), time.monotonic()
    kinds = [kind for _ in range(faults) for kind in random.sample(DECK, len(DECK))][:faults]
    with (
        Postgres() as postgres,
        Cluster(folder, None, latency=0.3, timeout=TIMEOUT, call_timeout=CALL_TIMEOUT) as cluster,
    ):
        wire = await Wire(postgres.port).open()
        nodes = [cluster.add(postgres.url(port=port)).start() for port in (wire.port, None, None)]
        await asyncio.gather(*(asyncio.to_thread(node.ready) for node in nodes))
        _prepare_full_disk(postgres)
        crowd, injected = Users(nodes, Random(seed)), Faults(cluster, postgres, wire, random)
        stopping = asyncio.Event()
        lives = [asyncio.create_task(crowd.keep_living(stopping)) for _ in range(users)]
        errors = []
        with _noted(errors):
            await _inject(injected, kinds, crowd, random, began + 60 * minutes)
        with _noted(errors):
            await injected.mended()
        stopping.set()
        done, stuck = await asyncio.wait(lives, timeout=patience)
        for life in stuck:
            life.cancel()
        errors += (repr(each.exception()) for each in done if each.exception())
        problems = {
            "unexpected exits": injected.exits,
            "errors of the run": errors,
            "wrong results": crowd.wrong_results,
        }
        with _noted(errors):
            async with asyncio.timeout(3 * patience):
                waiting = patience / 10 if stuck else patience
                problems |= await _audit(crowd, cluster, postgres, waiting)
        with _noted(errors):
            await injected.mended()
        if any(problems.values()):
            _keep_database(postgres, folder)
        await crowd.http.aclose()
        wire.close()
        logs = "".join(node.home.log.read_text(errors="replace") for node in nodes)
    return {
        "seed": seed,
        "stacks": crowd.stacks,
        "faults": injected.counts,
        "requests": crowd.counts,
        "takeovers": logs.count("operations move on"),
        "seconds": round(time.monotonic() - began),
        "load": round(os.getloadavg()[1], 1),
        "problems": problems,
    }


async def _inject(faults, kinds, crowd, random, deadline):
    for number, kind in enumerate(kinds, 1):
        if time.monotonic() > deadline:
            break
        await asyncio.sleep(random.uniform(0.25, 1.25))
        if number % len(DECK) == 1:
            await crowd.progress(len(DECK))
        wrong = len(crowd.wrong_answers) + len(crowd.wrong_results) + len(faults.exits)
        so_far = f"{crowd.stacks} stacks begun, {wrong} problems"
        print(f"{time.strftime('%X')} fault {number}: {kind} ({so_far})", file=sys.stderr)
        await faults.inject(kind)


@contextmanager
def _noted(errors):
    """An error fails the run, which still goes on to its audit and its report."""
    try:
        yield
    except Exception:
        errors.append(traceback.format_exc())
        print(errors[-1], file=sys.stderr)


def _keep_database(postgres, folder):
    shutil.copy(postgres.folder / "log", folder / "postgres.log")
    subprocess.run([programs() / "pg_dump", "--file", folder / "store.sql", postgres.url()])


def _prepare_full_disk(postgres):
    postgres.run(REFUSE_WRITES_WHEN_FULL)
    ours = "SELECT schemaname, tablename FROM pg_tables WHERE schemaname IN ('public', 'dbos')"
    for schema, table in postgres.run(ours):
        postgres.run(
            f'CREATE TRIGGER chaos BEFORE INSERT OR UPDATE OR DELETE ON {schema}."{table}" '
            "FOR EACH STATEMENT EXECUTE FUNCTION chaos.refuse()"
        )


async def _audit(users, cluster, postgres, patience):
    deadline = time.monotonic() + patience
    while (left := postgres.run("SELECT id, kind FROM operations")) and time.monotonic() < deadline:
        await asyncio.sleep(0.5)
    recorded = set(await users.recorded())
    tokens = Counter((each.kind, each.token) for each in cluster.sim.everything() if each.token)
    deadline = time.monotonic() + LATE_CALL_SECONDS
    while True:
        real = [*cluster.sim.instances(), *cluster.sim.disks()]
        if {each.id for each in real} <= recorded or time.monotonic() > deadline:
            break
        await asyncio.sleep(0.5)
    return {
        "stuck or lost": [*users.doing.items(), *left],
        "duplicates": [str(token) for token, count in tokens.items() if count > 1],
        "leaks": [f"{each.kind} {each.name}" for each in real if each.id not in recorded],
        "missing": sorted(recorded - {each.id for each in real}),
        "wrong answers": users.wrong_answers[:20],
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    for name, default in (("users", 12), ("faults", 1000), ("seed", 1)):
        parser.add_argument(f"--{name}", type=int, default=default)
    parser.add_argument("--minutes", type=float, default=math.inf, help="then inject no more")
    options = vars(parser.parse_args())
    folder = Path(tempfile.mkdtemp(prefix="stoker-chaos-"))
    print(f"The nodes' logs and the report are under {folder}", file=sys.stderr)
    report = asyncio.run(chaos(folder, **options))
    (folder / "report.json").write_text(text := json.dumps(report, indent=2))
    print(text, flush=True)
    if any(report["problems"].values()):
        sys.exit(1)
    print(json.dumps({"takeover seconds": takeover_seconds(folder / "takeover")}, indent=2))


if __name__ == "__main__":
    main()
