"""Real Heat abandons a stack of servers, networks and volumes, and Stoker takes it over."""

import os
import re
import subprocess
import sys
from pathlib import Path

from tests.clouds.real_openstack.comparisons import KEY, ROUTED, WEB, network, port, server
from tests.clouds.real_openstack.observing import settled, template_of
from tests.clouds.real_openstack.project import Project
from tests.clouds.real_openstack.services.configuration import SECRET
from tests.clouds.real_openstack.users import User
from tests.fixtures.site import unique
from tests.fixtures.stacks import hot, ref
from tests.resources.openstack.families import WORDS, Changing, cinder, neutron, nova

PAGE = Path(__file__).parents[3] / "docs/replacing-heat.md"
SITE = {
    **ROUTED,
    **network("back", "10.2.0.0/24"),
    "key": nova("KeyPair", name="key", public_key=KEY),
    "apart": nova("ServerGroup", policies=["soft-anti-affinity"]),
    "group": neutron("SecurityGroup", rules=[WEB]),
    "ping": neutron("SecurityGroupRule", security_group=ref("group"), protocol="icmp"),
    "port": port(security_groups=[ref("group")]),
    "address": neutron("FloatingIP", floating_network="public"),
    "link": neutron("FloatingIPAssociation", floatingip_id=ref("address"), port_id=ref("port")),
    "web": server(
        key_name=ref("key"),
        networks=[{"port": ref("port")}, {"network": ref("back")}],
        metadata={"version": WORDS},
        scheduler_hints={"group": ref("apart")},
        user_data="#!/bin/sh\ntrue\n",
    ),
    "database": server(
        image=None,
        networks=[{"subnet": ref("back_subnet")}],
        security_groups=[ref("group")],
        block_device_mapping_v2=[
            {"image": "debian", "volume_size": 1, "delete_on_termination": True}
        ],
    ),
    "data": cinder("Volume", size=1, description=WORDS),
    "spare": cinder("Volume", size=Changing(1, 2)),
    "mount": cinder("VolumeAttachment", instance_uuid=ref("database"), volume_id=ref("data")),
}


def test_a_site_moves_and_is_then_updated_and_deleted(
    admin, account, heat_url, replacement, new_stoker
):
    keystone, name = account["endpoint"], unique("site")
    project, words = Project(admin, keystone), str(SITE)
    first, second = (template_of(SITE, which) for which in ("first", "second"))
    heat = project.user.at(heat_url, keystone)
    made = heat.ask("POST", "stacks", {"stack_name": name, "template": first}).json()["stack"]
    path = f"stacks/{name}/{made['id']}"
    assert settled(heat, path)["stack_status"] == "CREATE_COMPLETE"

    def held():
        return {(kind, each["id"]) for kind, each in project.objects(words)}

    before, outputs = held(), heat.outputs(path)
    laptop = new_stoker(STOKER_URL=replacement.server().url, STOKER_TOKEN=heat.token)
    laptop.write("export.json", heat.ask("DELETE", f"{path}/abandon").content)

    laptop("adopt", "export.json", "--cloud", "main")

    assert held() == before
    after = laptop.json("outputs", name)
    for each in ("web", "database", "port", "data", "address", "net", "router", "key"):
        assert after[f"{each} reference"] == outputs[f"{each} reference"]
    assert after["web attributes"]["networks"] == outputs["web attributes"]["networks"]
    laptop("drift", name)
    assert laptop.json("plan", laptop.write("site.yaml", first), "-n", name)["changes"] == []

    laptop("up", laptop.write("site.yaml", second), "-n", name, "--yes")
    assert held() == before
    assert laptop.json("outputs", name)["spare attributes"]["size"] == "2"

    laptop("down", name, "--yes")
    assert held() == set()


def test_the_manuals_script_moves_every_projects_stacks(
    admin, account, heat_url, replacement, new_stoker
):
    keystone, url, identity = account["endpoint"], replacement.server().url, admin.identity
    mover, owners = User(admin), [Project(admin, keystone) for _ in range(2)]
    identity.assign_project_role_to_user(mover.project, mover.id, identity.find_role("admin"))
    for each in owners:
        member = identity.find_role("member")
        identity.assign_project_role_to_user(each.user.project, mover.id, member)
        heat = each.user.at(heat_url, keystone)
        body = {"stack_name": "site", "template": hot({"net": neutron("Net")})}
        made = heat.ask("POST", "stacks", body).json()["stack"]
        assert settled(heat, f"stacks/site/{made['id']}")["stack_status"] == "CREATE_COMPLETE"
    (script,) = re.findall(r"^set -e.*?^done < stacks$", PAGE.read_text(), re.DOTALL | re.MULTILINE)
    laptop = new_stoker(
        PATH=f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
        OS_AUTH_URL=keystone,
        OS_USERNAME=mover.name,
        OS_PASSWORD=SECRET,
        OS_PROJECT_NAME=mover.project.name,
        OS_USER_DOMAIN_NAME="Default",
        OS_PROJECT_DOMAIN_NAME="Default",
    )

    script = script.replace("https://stoker.example.org:8004", url)
    subprocess.run(["sh", "-c", script], cwd=laptop.folder, env=laptop.env, check=True)

    for each in owners:
        assert each.user.at(heat_url, keystone).get("stacks")["stacks"] == []
        assert [kind for kind, _ in each.objects("Neutron")] == ["network"]
        own = {"STOKER_URL": url, "STOKER_TOKEN": each.user.token(keystone)}
        laptop("down", "site", "--yes", env=own)
        assert each.objects("Neutron") == []
