"""What users do to stacks during a chaos run, and what must be true afterwards.

A request is sent again until it is acknowledged, and never after that. So a stack reaches its
last state only if no acknowledged request or signal was lost.
"""

import asyncio
import json
import sys
from collections import Counter

import httpx

from tests.fixtures.stacks import dummy, hot, resource, server

ENDINGS = ("update", "roll back", "delete")


def template(image, *, fail=False):
    resources = {
        "web": server(image=image),
        "disk": resource("OS::Cinder::Volume", size=1),
        "handle": resource("OS::Heat::WaitConditionHandle"),
        "wait": resource(
            "OS::Heat::WaitCondition", handle={"get_resource": "handle"}, count=2, timeout=3000
        ),
        "group": resource(
            "OS::Heat::AutoScalingGroup", min_size=1, max_size=100, resource=server()
        ),
        "grow": resource(
            "OS::Heat::ScalingPolicy",
            auto_scaling_group_id={"get_resource": "group"},
            adjustment_type="change_in_capacity",
            scaling_adjustment=1,
        ),
    }
    if fail:
        resources["bad"] = dummy(fail=True, depends_on="web")
    outputs = {
        "signals": {"get_attr": ["wait", "data"]},
        "size": {"get_attr": ["group", "current_size"]},
        "image": image,
    }
    return hot(resources, outputs)


class Users:
    def __init__(self, nodes, random):
        self._nodes, self._random = nodes, random
        self.http = httpx.AsyncClient(trust_env=False, timeout=30, follow_redirects=True)
        self.stacks, self.counts = 0, Counter()
        self._progress = 0
        self.doing = {}  # What each unfinished life waits for.
        self.wrong_answers = []  # Those that no outage excuses.
        self.wrong_results = []

    async def ask(self, method, path, body=None, *, done=()):
        """The answer and the number of tries. A status in `done` is an earlier try's work."""
        tries = 0
        while True:
            tries += 1
            node = self._random.choice([e for e in self._nodes if e.serving] or self._nodes)
            try:
                answer = await self.http.request(method, f"{node.url}/v1/default{path}", json=body)
            except httpx.TransportError:
                self.counts["unanswered"] += 1
            else:
                if answer.is_success or (tries > 1 and answer.status_code in done):
                    self.counts["acknowledged"] += method != "GET"
                    return answer, tries
                self.counts[f"answered {answer.status_code}"] += 1
                if answer.status_code != 503:
                    said = f"{answer.status_code} {answer.text}"
                    self.wrong_answers.append(f"{method} {path}: {said}")
                    print(self.wrong_answers[-1], file=sys.stderr)
            await asyncio.sleep(0.5)

    async def progress(self, changes, patience=60):
        """Wait until so many have been acknowledged since the last call.

        On a busy machine, faults would otherwise only hit a cluster that has yet to recover.
        """
        for _ in range(2 * patience):
            if self.counts["acknowledged"] >= self._progress + changes:
                break
            await asyncio.sleep(0.5)
        self._progress = self.counts["acknowledged"]

    async def get(self, path):
        return (await self.ask("GET", path))[0].json()

    async def until(self, name, path, condition):
        pause = 0
        while True:
            await asyncio.sleep(pause := min(pause + 1, 4))
            if condition(shown := await self.get(path)):
                return shown
            self.doing[name] = json.dumps(shown)[:1500]

    async def reach(self, name, path, status, outputs=lambda _: True):
        def reached(shown):
            now = shown["stack"]["stack_status"]
            on_the_way = (now, status) == ("UPDATE_FAILED", "ROLLBACK_COMPLETE")
            assert on_the_way or not now.endswith("FAILED"), shown["stack"]["stack_status_reason"]
            return now == status and outputs(_outputs(shown))

        return _outputs(await self.until(name, path, reached))

    async def keep_living(self, stopping):
        """One user's stacks, one after another, until `stopping` is set."""
        while not stopping.is_set():
            name, ending = f"stack{self.stacks}", ENDINGS[self.stacks % len(ENDINGS)]
            self.stacks += 1
            try:
                await self.live(name, ending)
            except Exception as error:
                self.wrong_results.append(f"{name} ({ending}): {error!r}")
                print(self.wrong_results[-1], file=sys.stderr)
            del self.doing[name]

    async def live(self, name, ending):
        """Create, signal, scale, and then: update, fail and roll back, or delete."""
        self.doing[name] = "its create"
        body = {"stack_name": name, "template": template("cirros")}
        await self.ask("POST", "/stacks", body, done=(409,))
        path = f"/stacks/{name}/{(await self.get(f'/stacks/{name}'))['stack']['id']}"

        await self.until(name, f"{path}/resources", _waits)
        for number in ("1", "2"):
            await self.ask("POST", f"{path}/resources/handle/signal", {"id": number, "data": name})
        outputs = await self.reach(name, path, "CREATE_COMPLETE")
        assert json.loads(outputs["signals"]) == {"1": name, "2": name}

        _, tries = await self.ask("POST", f"{path}/resources/grow/signal")
        outputs = await self.reach(name, path, "CREATE_COMPLETE", lambda each: each["size"] > 1)
        assert outputs["size"] <= 1 + tries, f"{name} grew more often than it was asked to"

        if ending == "delete":
            await self.ask("DELETE", path, done=(404, 409))
            await self.reach(name, path, "DELETE_COMPLETE")
        elif ending == "update":
            await self.ask("PUT", path, {"template": template("debian")})
            await self.reach(name, path, "UPDATE_COMPLETE", lambda each: each["image"] == "debian")
        else:
            body = {"template": template("debian", fail=True), "disable_rollback": False}
            await self.ask("PUT", path, body)
            await self.reach(
                name, path, "ROLLBACK_COMPLETE", lambda each: each["image"] == "cirros"
            )

    async def recorded(self):
        """The ids of the servers and volumes that live stacks have."""
        ids = []
        for stack in (await self.get("/stacks?limit=100000"))["stacks"]:
            path = f"/stacks/{stack['stack_name']}/{stack['id']}/resources?nested_depth=2"
            ids += (
                each["physical_resource_id"]
                for each in (await self.get(path))["resources"]
                if each["resource_type"] in ("OS::Nova::Server", "OS::Cinder::Volume")
            )
        return ids


def _waits(listed):
    states = {each["resource_name"]: each["resource_status"] for each in listed["resources"]}
    return states.get("wait") == "CREATE_IN_PROGRESS"


def _outputs(shown):
    return {each["output_key"]: each["output_value"] for each in shown["stack"].get("outputs", ())}
