"""Octavia's load balancers, listeners and pools."""

from abc import abstractmethod
from collections.abc import Mapping
from dataclasses import replace
from typing import ClassVar

from stoker.clouds.errors import InUse, Invalid
from stoker.clouds.load_balancing import Balancer, HealthCheck, Listener, Pool
from stoker.clouds.openstack import owners
from stoker.clouds.openstack.api import Api
from stoker.clouds.openstack.balancing import notes, ovn
from stoker.clouds.openstack.marks import Mark
from stoker.clouds.remote.object_store import KindClient, ObjectStore
from stoker.clouds.remote.threads import locked
from stoker.clouds.things import T
from stoker.clouds.token import Token
from stoker.model.values import Json, JsonObject

PUBLIC = "balancer"  # The role of a public balancer's floating IP. It has the balancer's token.
NOWHERE = "192.0.2.0/32"  # To Octavia, no allowed CIDRs means everywhere.
# Octavia gives the port of a check to each member, so a monitor's name keeps it.
MONITOR_PORT = "port-"


def wait_until_idle(api: Api, balancer_id: str) -> JsonObject:
    def probe() -> JsonObject | None:
        item = api.octavia.get(f"lbaas/loadbalancers/{balancer_id}")["loadbalancer"]
        return None if item["provisioning_status"].startswith("PENDING") else item

    return api.until(probe, f"the balancer {balancer_id}")


def change(
    api: Api, balancer_id: str, method: str, path: str, body: JsonObject | None = None
) -> JsonObject:
    """A balancer takes one change at a time, to itself or to any of its parts."""
    answer: JsonObject = {}

    def is_sent() -> bool:
        wait_until_idle(api, balancer_id)
        try:
            answer.update(api.octavia.call(method, f"lbaas/{path}", body))
        except InUse:
            status = api.octavia.get(f"lbaas/loadbalancers/{balancer_id}")["loadbalancer"]
            if status["provisioning_status"].startswith("PENDING"):  # Another node came first.
                return False
            raise
        return True

    with locked("changes to", balancer_id):
        api.until(is_sent, f"a turn to change the balancer {balancer_id}")
        check_not_failed(wait_until_idle(api, balancer_id))
    return answer


def check_not_failed(item: JsonObject) -> None:
    if item["provisioning_status"] == "ERROR":
        raise Invalid(f"Octavia gives {item['name'] or item['id']} the status ERROR")


def public_host(api: Api, item: JsonObject) -> str:
    found = (
        api.neutron.listed("floatingips", port_id=item["vip_port_id"])
        if item["vip_port_id"]
        else []
    )
    return next(
        (e["floating_ip_address"] for e in found if Mark.read(e["description"]).role == PUBLIC), ""
    )


class OctaviaClient(KindClient[T]):
    collection: ClassVar[str]

    def __init__(self, api: Api) -> None:
        self.api, self.envelope = api, self.collection[:-1]

    @abstractmethod
    def read(self, item: JsonObject) -> T: ...

    def common(self, item: JsonObject) -> JsonObject:
        return {
            "id": item["id"],
            "name": item["name"],
            "labels": Mark.read(item["description"]).labels,
        }

    def items(self) -> list[JsonObject]:
        """Another project's objects are listed only if they have Stoker's labels."""
        path, own = f"lbaas/{self.collection}", self.api.project_id
        return [
            each
            for project in owners.projects(self.api)
            for each in self.api.octavia.listed(path, self.collection, project_id=project)
            if each["provisioning_status"] != "DELETED"
            and (project == own or Mark.read(each["description"]).labels)
        ]

    def item(self, id: str) -> JsonObject:
        return dict(self.api.octavia.get(f"lbaas/{self.collection}/{id}")[self.envelope])

    def every(self) -> list[T]:
        return list(map(self.read, self.items()))

    def carrying(self, token: Token) -> list[T]:
        return [
            self.read(e) for e in self.items() if token.marks(Mark.read(e["description"]).labels)
        ]

    def by_id(self, id: str) -> T | None:
        item = self.api.octavia.find(f"lbaas/{self.collection}", id)
        return self.read(item) if item and item["provisioning_status"] != "DELETED" else None

    def reconcile(self, id: str, fields: JsonObject) -> None:
        item = self.item(id)
        check_not_failed(item)
        if changes := {key: value for key, value in fields.items() if item.get(key) != value}:
            change(
                self.api,
                balancer_of(item),
                "PUT",
                f"{self.collection}/{id}",
                {self.envelope: changes},
            )

    def relabel(self, obj: T, labels: Mapping[str, str]) -> None:
        owners.check_owner(self.api, item := self.item(obj.id))
        mark = replace(Mark.read(item["description"]), labels=labels)
        self.reconcile(obj.id, {"description": str(mark)})

    def delete(self, obj: T) -> None:
        change(self.api, balancer_of(self.item(obj.id)), "DELETE", f"{self.collection}/{obj.id}")


def balancer_of(item: JsonObject) -> str:
    return str(item.get("loadbalancers", [item])[0]["id"])


class BalancerClient(OctaviaClient[Balancer]):
    kind, collection = Balancer, "loadbalancers"

    def read(self, item: JsonObject) -> Balancer:
        host = public_host(self.api, item)
        return Balancer(
            **self.common(item),
            subnet_id=item["vip_subnet_id"] or "",
            address=item["vip_address"] or "",
            port_id=item["vip_port_id"] or "",
            public=bool(host),
            public_host=host,
            transparent=item.get("provider") == ovn.PROVIDER,
            security_group_ids=tuple(item.get("vip_sg_ids") or ()),
            extras={"flavor": item.get("flavor_id")},
        )

    def addresses(self, labels: Mapping[str, str]) -> list[JsonObject]:
        return self.api.neutron.listed(
            "floatingips", description=str(Mark(labels, PUBLIC)), project_id=self.api.project_id
        )

    def relabel(self, obj: Balancer, labels: Mapping[str, str]) -> None:
        for each in self.addresses(obj.labels):
            if each["port_id"] == obj.port_id:
                body = {"floatingip": {"description": str(Mark(labels, PUBLIC))}}
                self.api.neutron.call("PUT", f"floatingips/{each['id']}", body)
        super().relabel(obj, labels)

    def delete(self, obj: Balancer) -> None:
        item = wait_until_idle(self.api, obj.id)
        broken = item["provisioning_status"] == "ERROR"  # Its parts can then go only with it.
        if (item["listeners"] or item["pools"]) and not broken:
            raise InUse(f"the balancer {obj.name} still has listeners or pools")
        self.api.octavia.call("DELETE", f"lbaas/loadbalancers/{obj.id}", cascade=broken)
        self.api.until(lambda: not self.by_id(obj.id), f"the balancer {obj.name} to go")

    def delete_leftovers(self, token: Token) -> None:
        for each in self.addresses(token.labels()):
            self.api.neutron.delete(f"floatingips/{each['id']}")


class ListenerClient(OctaviaClient[Listener]):
    kind, collection = Listener, "listeners"

    def read(self, item: JsonObject) -> Listener:
        host = public_host(self.api, BalancerClient(self.api).item(balancer_of(item)))
        cidrs = item.get("allowed_cidrs")
        # A listener is also a spec, which is sent back whole when one of its rules changes.
        extras: JsonObject = {} if item["admin_state_up"] else {"admin_state_up": False}
        if text := Mark.read(item["description"]).text:
            extras["description"] = text
        return Listener(
            **self.common(item),
            balancer_id=balancer_of(item),
            protocol=item["protocol"].lower() if item["protocol"] in ("HTTP", "UDP") else "tcp",
            port=item["protocol_port"],
            pool_id=item["default_pool_id"] or "",
            connection_limit=None if item["connection_limit"] == -1 else item["connection_limit"],
            allowed_cidrs=tuple(each for each in cidrs if each != NOWHERE) if cidrs else None,
            rules=notes.rules_of(self.api, item),
            endpoint=host and f"{host}:{item['protocol_port']}",
            extras=extras,
        )


class PoolClient(OctaviaClient[Pool]):
    kind, collection = Pool, "pools"

    def read(self, item: JsonObject) -> Pool:
        persistence = item["session_persistence"] or {}
        monitor = self.api.octavia.find("lbaas/healthmonitors", item.get("healthmonitor_id") or "")
        return Pool(
            **self.common(item),
            balancer_id=balancer_of(item),
            listener_id=next((each["id"] for each in item["listeners"]), ""),
            protocol=item["protocol"].lower() if item["protocol"] in ("HTTP", "UDP") else "tcp",
            algorithm=item["lb_algorithm"].lower().removesuffix("_port"),
            persistence=persistence.get("type", "").lower(),
            cookie_name=persistence.get("cookie_name") or "",
            health_check=_check(monitor) if monitor else None,
        )


def _check(item: JsonObject) -> HealthCheck:
    port = item["name"].removeprefix(MONITOR_PORT)
    return HealthCheck(
        protocol=item["type"].lower() if item["type"] in ("HTTP", "HTTPS") else "tcp",
        port=int(port) if port.isdecimal() else None,
        path=item.get("url_path") or "/",
        method=item.get("http_method") or "GET",
        expected_codes=item.get("expected_codes") or "200",
        interval=item["delay"],
        timeout=item["timeout"],
        healthy_after=item["max_retries"],
        unhealthy_after=item["max_retries_down"],
    )


def balancer_for(
    api: Api, objects: ObjectStore, project: str, id: str, extras: Mapping[str, Json]
) -> Balancer:
    """Octavia puts a part in its balancer's project, whichever it is told."""
    balancer = objects.get(Balancer, project, id)
    owners.check_owner(api, item := BalancerClient(api).item(balancer.id))
    owner = extras.get("tenant_id")
    if owner and owners.project_id(api, owner) != item["project_id"]:
        raise Invalid(f'the balancer {balancer.id} is not in the project "{owner}"')
    return balancer
