"""What guests cost the server: signals to a large stack, and one deployment to many agents."""

import asyncio
import json
import resource
import time
from urllib.parse import urlsplit

from bench.report import under
from bench.server import running
from bench.templates import hot, server
from stoker.agent import VERSION
from stoker.model.guests.keys import GuestKey

_MACHINES = 1000
_SIGNALS = 500
_LONE_SIGNALS = 40
_LONE_PAUSE = 0.25  # Longer than a stack rests after a refresh, so each signal gets its own.


async def call(method, url, body=None, headers=()):
    """On a connection of its own, as curl and the agent do. Returns the ETag and the answer."""
    to, content = urlsplit(url), b"" if body is None else json.dumps(body).encode()
    sent = {"Host": to.netloc, "Connection": "close", "Content-Length": len(content)}
    lines = [f"{name}: {value}" for name, value in (sent | dict(headers)).items()]
    reader, writer = await asyncio.open_connection(to.hostname, to.port)
    writer.write("\r\n".join([f"{method} {to.path}?{to.query} HTTP/1.1", *lines, "\r\n"]).encode())
    writer.write(content)
    try:
        head, _, answer = (await reader.read()).decode().partition("\r\n\r\n")
    finally:
        writer.close()
    if head.split()[1] not in ("200", "304"):
        raise RuntimeError(f"{method} {to.path} gave {head.splitlines()[0]}: {answer[:300]}")
    return head.lower().partition("etag: ")[2].partition("\r\n")[0], json.loads(answer or "null")


def output(api, path, name):
    return api.call("GET", f"{path}/outputs/{name}")["output"]["output_value"]


def until(condition):
    while not condition():
        time.sleep(0.5)


def awaiting(count):
    """Many machines, and a wait condition that follows them."""
    machines = {f"m{n}": server() for n in range(_MACHINES)}
    awaited = {"handle": {"get_resource": "handle"}, "count": count, "timeout": 3000}
    transport = {"signal_transport": "CFN_SIGNAL"}
    waiting = {
        "handle": {"type": "OS::Heat::WaitConditionHandle", "properties": transport},
        "wait": {
            "type": "OS::Heat::WaitCondition",
            "properties": awaited,
            "depends_on": [*machines],
        },
    }
    template = hot(machines | waiting, "done")
    template["outputs"]["data"] = {"value": {"get_attr": ["wait", "data"]}}
    template["outputs"]["signal"] = {"value": {"get_attr": ["handle", "signal"]}}
    return template


def cpu_for_each(stoker, count, send, settled=lambda: True):
    """Milliseconds. The signals come one after another, and the work that follows is counted."""
    before = stoker.cpu_seconds()
    for number in range(count):
        send(number)
    until(settled)
    return 1000 * (stoker.cpu_seconds() - before) / count


class LargeStack:
    """It is ready once its wait condition waits."""

    def __init__(self, api, count):
        made = api.call("POST", "/stacks", {"stack_name": "large", "template": awaiting(count)})
        self._api, self._path = api, f"/stacks/large/{made['stack']['id']}"
        until(lambda: api.call("GET", f"{self._path}/resources?name=wait")["resources"])
        until(lambda: self._is_at("/resources/wait", "resource", "CREATE_IN_PROGRESS"))

    def _is_at(self, part, key, status):
        return self._api.call("GET", self._path + part)[key][f"{key}_status"] == status

    def signal_as_user(self, _=None):
        self._api.call("POST", f"{self._path}/resources/handle/signal", {"data": "up"})

    def complete(self):
        """Sends the last signal that it waits for. Returns the URL to which guests send theirs."""
        self.signal_as_user()
        until(lambda: self._is_at("?resolve_outputs=false", "stack", "CREATE_COMPLETE"))
        return json.loads(output(self._api, self._path, "signal"))["alarm_url"]

    def data(self):
        return json.loads(output(self._api, self._path, "data"))


def signals(_):
    with running() as stoker:
        stack = LargeStack(stoker.api, _SIGNALS + 2)
        stack.signal_as_user()  # The first loads what a signal needs.
        took = cpu_for_each(stoker, _SIGNALS, stack.signal_as_user)
        yield under(f"One signal to a stack of {_MACHINES:,} that waits: server CPU", took, "ms", 3)

        url = stack.complete()
        took = cpu_for_each(
            stoker,
            _SIGNALS,
            lambda _: asyncio.run(call("POST", url, {"data": "late"})),
            lambda: len(stack.data()) == 2 * _SIGNALS + 2,
        )
        yield under("The same once it is complete, until its outputs show them", took, "ms", 3)

    with running() as stoker:
        stack = LargeStack(stoker.api, 1)
        url = stack.complete()

        def send_alone(number):
            asyncio.run(call("POST", url, {"id": "late", "data": number}))
            time.sleep(_LONE_PAUSE)

        time.sleep(3)  # The server gives back the memory of the create.
        send_alone(-1)
        until(lambda: "late" in stack.data())
        last = _LONE_SIGNALS - 1
        took = cpu_for_each(stoker, _LONE_SIGNALS, send_alone, lambda: stack.data()["late"] == last)
        took -= cpu_for_each(stoker, _LONE_SIGNALS, lambda _: time.sleep(_LONE_PAUSE))  # Idle.
        yield under("A lone signal to a complete stack, with its own refresh", took, "ms", 3)


def fleet():
    member = server(user_data_format="SOFTWARE_CONFIG")
    properties = {"count": _MACHINES, "resource_def": member}
    template = hot({"fleet": {"type": "OS::Heat::ResourceGroup", "properties": properties}}, "done")
    template["outputs"]["agents"] = {"value": {"get_attr": ["fleet", "os_collect_config"]}}
    return template


def deploying(template):
    config = {"group": "script", "config": "#!/bin/sh\necho ran\n"}
    targets = {"config": {"get_resource": "config"}, "servers": {"get_attr": ["fleet", "refs_map"]}}
    more = {
        "config": {"type": "OS::Heat::SoftwareConfig", "properties": config},
        "deploy": {"type": "OS::Heat::SoftwareDeploymentGroup", "properties": targets},
    }
    return hot(template["resources"] | more, {"get_attr": ["deploy", "deploy_stdouts"]})


async def agent(settings, polled):
    """It makes the calls of Stoker's agent, and runs no script."""
    url = settings["metadata_url"].removesuffix("/v1/") + f"/guest/work?wait=50&agent={VERSION}"
    token = GuestKey(settings["access_key_id"], settings["secret_access_key"]).token
    headers = {"X-Auth-Token": token}
    while True:
        etag, answer = await call("GET", url, headers=headers)
        if answer is None:
            continue
        polled.set()
        headers["If-None-Match"] = etag
        for config in answer["work"]["deployments"]:
            inputs = {each["name"]: each["value"] for each in config["inputs"]}
            result = {"deploy_stdout": "ran", "deploy_status_code": 0}
            await call("POST", inputs["deploy_signal_id"], result)


async def among_agents(every_settings, work):
    async with asyncio.TaskGroup() as group:
        agents = []
        for settings in every_settings:
            agents.append(group.create_task(agent(settings["cfn"], polled := asyncio.Event())))
            await polled.wait()
        await asyncio.sleep(1)
        result = await asyncio.to_thread(work)
        for each in agents:
            each.cancel()
    return result


def deployment(_):
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    with running() as stoker:
        path, _ = stoker.api.create(fleet(), expect="done")

        def deploy():
            before, ran = stoker.cpu_seconds(), {str(n): "ran" for n in range(_MACHINES)}
            took = stoker.api.update(path, deploying(fleet()), expect=ran)
            return took, stoker.cpu_seconds() - before

        took, cpu = asyncio.run(among_agents(output(stoker.api, path, "agents"), deploy))
    yield under(f"One deployment to {_MACHINES:,} agents", took, "s", 30)
    yield under("The same: server CPU", cpu, "s", 30)
