"""Nova, at microversion 2.60, and Glance."""

import base64
import re

from tests.clouds.openstack.fake.service import Service, only, route

ZONES = ("az1", "az2")
_ZONE, _TASK, _VOLUMES = (
    "OS-EXT-AZ:availability_zone",
    "OS-EXT-STS:task_state",
    "os-extended-volumes:volumes_attached",
)
_SERVER = """name flavorRef imageRef availability_zone user_data key_name block_device_mapping_v2
    metadata tags networks adminPass config_drive OS-DCF:diskConfig"""
_DISK = """uuid source_type destination_type boot_index delete_on_termination device_name
    device_type disk_bus guest_format volume_size"""
# Each action: the states that allow it, and the state that it leads to.
_MOVES = {
    "os-stop": ("ACTIVE ERROR", "SHUTOFF"),
    "os-start": ("SHUTOFF", "ACTIVE"),
    "suspend": ("ACTIVE", "SUSPENDED"),
    "resume": ("SUSPENDED", "ACTIVE"),
    "resize": ("ACTIVE SHUTOFF", "VERIFY_RESIZE"),
    "confirmResize": ("VERIFY_RESIZE", "ACTIVE"),
    "rebuild": ("ACTIVE SHUTOFF ERROR", "ACTIVE"),
    "changePassword": ("ACTIVE", "ACTIVE"),
    "createImage": ("ACTIVE SHUTOFF SUSPENDED", None),
}


class Glance(Service):
    def __init__(self, cloud):
        super().__init__(cloud)
        self.stock("images", "debian", status="active", owner="operator", min_disk=2)

    @route("GET", "images")
    def index(self):
        return self.page(
            "images",
            self.all("images", **{k: v for k, v in self.request.query.items() if k != "marker"}),
        )

    @route("GET", "images/{}")
    def show(self, id):
        self.look([self.get("images", id)])
        return self.get("images", id)

    @route("PATCH", "images/{}")
    def patch(self, id):
        assert (
            self.request.headers["Content-Type"] == "application/openstack-images-v2.1-json-patch"
        )
        for step in self.request.json:
            self.get("images", id)[step["path"][1:]] = step.get("value")
            if step["op"] == "remove":
                del self.get("images", id)[step["path"][1:]]

    @route("DELETE", "images/{}")
    def delete(self, id):
        del self.tables["images"][self.get("images", id)["id"]]


class Nova(Service):
    def __init__(self, cloud):
        super().__init__(cloud)
        for id, (name, cores, ram) in enumerate(
            [("m1.tiny", 1, 512), ("m1.small", 1, 2048), ("m1.medium", 2, 4096)], 1
        ):
            self.add(
                "flavors", {"id": str(id), "name": name, "vcpus": cores, "ram": ram, "disk": 20}
            )
        self.add("flavors", {"id": "0", "name": "diskless", "vcpus": 1, "ram": 2048, "disk": 0})

    def serve(self, request, path):
        self.version = request.headers["OpenStack-API-Version"].removeprefix("compute ")
        assert self.version in ("2.56", "2.60", "2.64")
        return super().serve(request, path)

    @route("GET", "os-availability-zone")
    def zones(self):
        return {
            "availabilityZoneInfo": [
                {"zoneName": each, "zoneState": {"available": True}} for each in ZONES
            ]
        }

    @route("GET", "limits")
    def limits(self):
        absolute = {"maxTotalCores": self.cloud.most_cores, "totalCoresUsed": 0}
        return {"limits": {"absolute": absolute | {"maxTotalInstances": -1}, "rate": []}}

    @route("GET", "flavors/detail")
    def flavors(self):
        return self.page("flavors", self.all("flavors"))

    @route("GET", "os-keypairs")
    def keys(self):
        keys = [{"keypair": e} for e in self.all("keys", user_id=self._user(self.request.query))]
        return self.page("keypairs", keys, lambda e: e["keypair"]["name"])

    @route("POST", "os-keypairs")
    def add_key(self):
        body = only(self.request.json["keypair"], "name public_key type user_id")
        id = self._user(body), body["name"]
        self.refuse_if(id in self.tables["keys"], 409, "conflictingRequest")
        self.add("keys", body | {"id": id, "user_id": id[0]})

    @route("DELETE", "os-keypairs/{}")
    def delete_key(self, name):
        del self.tables["keys"][self.get("keys", (self._user(self.request.query), name))["id"]]

    @route("DELETE", "os-server-groups/{}")
    def delete_group(self, id):
        del self.tables["groups"][self.get("groups", id)["id"]]

    @route("GET", "os-server-groups")
    def groups(self):
        return {
            "server_groups": self.all("groups")[int(self.request.query["offset"]) :][
                : self.cloud.page_size
            ]
        }

    @route("POST", "os-server-groups")
    def add_group(self):
        body = only(
            self.request.json["server_group"],
            "name policy rules" if self.version == "2.64" else "name policies",
        )
        return {"server_group": self.add("groups", {"policies": [body.get("policy")]} | body)}

    @route("GET", "servers(?:/detail)?")
    def index(self):
        query = only(self.request.query, "tags name marker")

        def found():
            named = [
                each
                for each in self.all("servers")
                if re.search(query.get("name", ""), each["name"])
            ]
            return [each for each in named if "tags" not in query or query["tags"] in each["tags"]]

        self.look(found())
        return self.page("servers", list(map(self._shown, found())))

    @route("GET", "servers/(?!detail){}")
    def show(self, id):
        self.look([self.get("servers", id)])
        return {"server": self._shown(self.get("servers", id))}

    @route("POST", "servers")
    def create(self):
        request = only(self.request.json, "server os:scheduler_hints")
        body = only(request["server"], _SERVER + " personality" * (self.version == "2.56"))
        disks, zone = (
            body.get("block_device_mapping_v2", []),
            body.get("availability_zone", ZONES[0]),
        )
        self.refuse_if(
            zone not in ZONES or body["flavorRef"] not in self.tables["flavors"], 400, "badRequest"
        )
        from_volume = any(e["boot_index"] == 0 and e["destination_type"] == "volume" for e in disks)
        self.refuse_if(
            not (self.get("flavors", body["flavorRef"])["disk"] or from_volume), 403, "forbidden"
        )
        self._check(body)
        key = self.cloud.user, body.get("key_name")
        self.refuse_if(key[1] and key not in self.tables["keys"], 400, "badRequest")
        order = sorted(e["boot_index"] for e in disks if e["boot_index"] >= 0)
        order += [0] * ("imageRef" in body and not disks)
        self.refuse_if(not order or order != list(range(len(order))), 400, "badRequest")
        for each in disks:
            assert ("uuid" in only(each, _DISK)) != (each["source_type"] == "blank")
        ports = (
            []
            if body["networks"] == "none"
            else [self.cloud.neutron.get("ports", e["port"]) for e in body["networks"]]
        )
        self.refuse_if(any(each["device_id"] for each in ports), 409, "conflictingRequest")
        server = self.add(
            "servers",
            {
                "name": body["name"],
                "metadata": body.get("metadata", {}),
                "tags": body.get("tags", []),
                "request": request,
            },
        )
        server |= {
            "status": "BUILD",
            "hostId": "",
            _ZONE: zone,
            _TASK: "spawning",
            "key_name": body.get("key_name"),
        }
        self._take(server, body)

        def spawn():
            server[_TASK] = None
            if zone in self.cloud.full_zones:
                return server.update(
                    status="ERROR", fault={"code": 500, "message": "No valid host was found."}
                )
            server["plugged"] = [each["id"] for each in ports]
            for each in ports:
                each.update(device_id=server["id"], device_owner=f"compute:{zone}")
            for each in filter(lambda disk: disk["source_type"] == "volume", disks):
                self.cloud.cinder.attach(each["uuid"], server["id"], each.get("device_name"))
            return server.update(status="ACTIVE", hostId="host")

        self.later(server, spawn)
        return {"server": {"id": server["id"]}}

    @route("PUT", "servers/{}")
    def rename(self, id):
        self.get("servers", id).update(only(self.request.json["server"], "name"))

    @route("DELETE", "servers/{}")
    def delete(self, id):
        def destroy():
            for each in self.cloud.neutron.all("ports", device_id=id):
                each.update(device_id="", device_owner="")
            for each in self._shown(server)[_VOLUMES]:
                self.cloud.cinder.detach(each["id"], id)
            del self.tables["servers"][id]

        server = self.get("servers", id)
        server[_TASK] = "deleting"
        self.later(server, destroy)

    @route("POST", "servers/{}/action")
    def act(self, id):
        ((action, body),) = self.request.json.items()
        if action == "os-getConsoleOutput":
            return {"output": f"{self.get('servers', id)['name']} login:"}
        server, (before, after) = self._idle(id), _MOVES[action]
        self.refuse_if(server["status"] not in before.split(), 409, "conflictingRequest")
        only(body or {}, "flavorRef imageRef user_data preserve_ephemeral adminPass name metadata")
        if action == "createImage":
            glance = self.cloud.glance
            image = glance.add(
                "images",
                body["metadata"]
                | {"name": body["name"], "status": "saving", "owner": self.cloud.project},
            )
            glance.later(image, lambda: image.update(status="active"))
            return {"image_id": image["id"]}
        self._take(server, body or {})
        server[_TASK] = action
        return self.later(server, lambda: server.update({_TASK: None, "status": after}))

    @route("POST", "servers/{}/metadata")
    def set_metadata(self, id):
        self._idle(id)["metadata"].update(self._check(self.request.json)["metadata"])

    @route("DELETE", "servers/{}/metadata/{}")
    def delete_metadata(self, id, key):
        self.refuse_if(self._idle(id)["metadata"].pop(key, None) is None, 404, "itemNotFound")

    @route("PUT", "servers/{}/tags(?:/{})?")
    def set_tags(self, id, tag):
        server = self._idle(id)
        server["tags"] = self._check(
            {"tags": [*server["tags"], tag]} if tag else self.request.json
        )["tags"]

    @route("DELETE", "servers/{}/tags/{}")
    def delete_tag(self, id, tag):
        self._idle(id)["tags"].remove(tag)

    @route("POST", "servers/{}/os-interface")
    def plug(self, id):
        port = self.cloud.neutron.get(
            "ports", only(self.request.json["interfaceAttachment"], "port_id tag")["port_id"]
        )
        self.refuse_if(port["device_id"], 409, "conflictingRequest")
        port.update(device_id=self._idle(id)["id"], device_owner="compute:nova")
        self.get("servers", id).setdefault("plugged", []).append(port["id"])

    @route("DELETE", "servers/{}/os-interface/{}")
    def unplug(self, id, port_id):
        (port,) = self.cloud.neutron.all("ports", id=port_id, device_id=self._idle(id)["id"])
        port.update(device_id="", device_owner="")

    @route("POST", "servers/{}/os-volume_attachments")
    def attach(self, id):
        body, cinder = (
            only(self.request.json["volumeAttachment"], "volumeId device"),
            self.cloud.cinder,
        )
        volume = cinder.get("volumes", body["volumeId"])
        self.refuse_if(
            self._idle(id) and volume["status"] != "available" and not volume["multiattach"],
            400,
            "badRequest",
        )
        volume["status"] = "attaching"
        cinder.later(volume, lambda: cinder.attach(volume["id"], id, body.get("device")))

    @route("DELETE", "servers/{}/os-volume_attachments/{}")
    def detach(self, id, volume_id):
        volume = self.cloud.cinder.get("volumes", self._idle(id) and volume_id)
        volume["status"] = "detaching"
        self.cloud.cinder.later(volume, lambda: self.cloud.cinder.detach(volume_id, id))

    def _user(self, given):
        return self.check_owner(given.get("user_id", self.cloud.user), self.cloud.user)

    def _idle(self, id):
        self.refuse_if(self.get("servers", id)[_TASK], 409, "conflictingRequest")
        return self.get("servers", id)

    def _check(self, body):
        assert all(re.fullmatch(r"[^,/]{1,60}", each) for each in body.get("tags", [])), "a tag"
        for key, value in body.get("metadata", {}).items():
            self.refuse_if(
                not re.fullmatch(r"[a-zA-Z0-9-_:. ]{1,255}", key) or len(value) > 255,
                400,
                "badRequest",
            )
        return body

    def _take(self, server, body):
        if "flavorRef" in body:
            server["flavor"] = {"original_name": self.get("flavors", body["flavorRef"])["name"]}
        if "imageRef" in body:
            server["image"] = {"id": self.cloud.glance.get("images", body["imageRef"])["id"]}
        if body.get("user_data"):
            assert len(body["user_data"]) <= 65535 and base64.b64decode(
                body["user_data"], validate=True
            )

    def _shown(self, server):
        held = self.cloud.cinder.all("volumes")
        volumes = [
            {"id": e["id"]}
            for e in held
            if any(one["server_id"] == server["id"] for one in e["attachments"])
        ]
        ports = {e["id"]: e for e in self.cloud.neutron.all("ports", device_id=server["id"])}
        addresses = {}
        for port in filter(None, map(ports.get, dict.fromkeys(server.get("plugged", ())))):
            name = self.cloud.neutron.get("networks", port["network_id"])["name"]
            addresses.setdefault(name, []).extend(
                {"addr": e["ip_address"]} for e in port["fixed_ips"]
            )
        hidden = {"request": None, "plugged": None}
        return {"image": "", **server, **hidden, "addresses": addresses, _VOLUMES: volumes}
