"""The settings files of the services, each of which listens and calls only on loopback.

A service finds its own in the folder `.NAME` of its home directory.
"""

import json
from datetime import UTC, datetime, timedelta

from cryptography import x509
from cryptography.fernet import Fernet
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import rsa

SECRET = "secret"
HOST = "fake-host"
AMPHORA = "amphora"  # The id of the flavor, and the tag of the image, of Octavia's own servers.
RARELY = 86400  # The seconds between the runs of a periodic task that nothing here needs.


def configurations(venv, home, ports):
    """Each file's text, by its path under `home`."""

    def database(name):
        return {"connection": f"mysql+pymysql://services:{SECRET}@127.0.0.1:{ports['db']}/{name}"}

    keystone = f"http://127.0.0.1:{ports['keystone']}/v3"
    admin = {"auth_type": "password", "auth_url": keystone, "username": "admin", "password": SECRET}
    admin |= {
        "project_name": "admin",
        "user_domain_name": "Default",
        "project_domain_name": "Default",
    }
    trustee = {key: value for key, value in admin.items() if not key.startswith("project")}
    trustee["username"] = "trustee"
    usual = {"transport_url": f"rabbit://guest:guest@127.0.0.1:{ports['mq']}/", "state_path": home}
    # A worker reports once, and is then taken to be alive.
    usual |= {"host": HOST, "my_ip": "127.0.0.1"}
    usual |= {"report_interval": RARELY, "service_down_time": 3 * RARELY}
    common = {
        "keystone_authtoken": admin | {"www_authenticate_uri": keystone, "interface": "public"},
        "service_user": admin | {"send_service_user_token": True},
        "oslo_concurrency": {"lock_path": home},
        "oslo_messaging_rabbit": {"heartbeat_timeout_threshold": 0},
    }
    files = {
        "keystone/keystone.conf": {
            "database": database("keystone"),
            "cache": {"enabled": True, "backend": "dogpile.cache.memory"},
            "identity": {"password_hash_rounds": 4},
            "token": {"expiration": 86400},
            **{
                each: {"key_repository": home / "keys"}
                for each in ("fernet_tokens", "fernet_receipts")
            },
        },
        "placement/placement.conf": common | {"placement_database": database("placement")},
        "glance/glance-api.conf": {
            **common,
            "DEFAULT": {"enabled_backends": "files:file"},
            "database": database("glance"),
            "paste_deploy": {
                "flavor": "keystone",
                "config_file": venv / "etc/glance/glance-api-paste.ini",
            },
            "glance_store": {"default_backend": "files"},
            **{
                store: {"filesystem_store_datadir": home / store}
                for store in ("files", "os_glance_staging_store", "os_glance_tasks_store")
            },
            "image_format": {"require_image_format_match": False},
            "import_filtering_opts": {"allowed_hosts": "[127.0.0.1]", "allowed_ports": "[]"},
        },
        "neutron/neutron.conf": {
            **common,
            "DEFAULT": {
                **usual,
                "core_plugin": "ml2",
                "service_plugins": "router,qos,segments,trunk,metering,port_forwarding,"
                "firewall_v2,vpnaas,taas",
                "dns_domain": "example.org.",
                "api_paste_config": venv / "etc/neutron/api-paste.ini",
                "agent_down_time": 1000000,
                "dhcp_agent_notification": False,
                "notify_nova_on_port_status_changes": False,
                "notify_nova_on_port_data_changes": False,
            },
            "database": database("neutron"),
            "ml2": {
                "type_drivers": "local,flat,vlan,vxlan",
                "mechanism_drivers": "openvswitch",
                "extension_drivers": "port_security,qos,dns,uplink_status_propagation",
            },
            "ml2_type_vlan": {"network_vlan_ranges": "physnet1"},
            "ml2_type_vxlan": {"vni_ranges": "1:50"},
            "quotas": {f"quota_{each}": -1 for each in ("security_group", "security_group_rule")},
            "service_providers": {
                "service_provider": [
                    "FIREWALL_V2:none:agentless.Firewalls:default",
                    "VPN:none:agentless.Tunnels:default",
                    "TAAS:none:neutron_taas.services.taas.service_drivers.taas_rpc.TaasRpcDriver"
                    ":default",
                ]
            },
        },
        "nova/nova.conf": {
            **common,
            "DEFAULT": {
                **usual,
                "compute_driver": "fake.FakeDriver",
                "allow_resize_to_same_host": True,
                "vif_plugging_timeout": 0,
                "update_resources_interval": RARELY,
                "sync_power_state_interval": -1,
            },
            "api_database": database("nova_api"),
            "database": database("nova"),
            "wsgi": {"api_paste_config": venv / "etc/nova/api-paste.ini"},
            "vnc": {"enabled": False},
            **{each: {"workers": 1} for each in ("conductor", "scheduler")},
            **dict.fromkeys(("neutron", "placement", "cinder"), admin),
            "quota": {"instances": -1, "cores": -1, "ram": -1},
        },
        "cinder/cinder.conf": {
            **common,
            "DEFAULT": {
                **usual,
                "api_paste_config": venv / "etc/cinder/api-paste.ini",
                "enabled_backends": "empty",
                "quota_volumes": -1,
                "resource_query_filters_file": venv / "etc/cinder/resource_filters.json",
            },
            "database": database("cinder"),
            "empty": {"volume_driver": "empty_volumes.EmptyVolumes"},
            "nova": admin,
        },
        "octavia/octavia.conf": {
            **common,
            "DEFAULT": usual,
            "database": database("octavia"),
            "oslo_messaging": {"topic": "octavia"},
            "api_settings": {"enabled_provider_drivers": "amphora:Amphora"},
            "controller_worker": {
                "amphora_driver": "amphora_noop_driver",
                "amp_flavor_id": AMPHORA,
                "amp_image_tag": AMPHORA,
                "amp_active_wait_sec": 1,
                "client_ca": home / "authority.pem",
            },
            "certificates": dict.fromkeys(
                ("ca_certificate", "ca_private_key"), home / "authority.pem"
            ),
            "service_auth": admin,
            "neutron": admin,
        },
        "barbican/barbican.conf": {
            **common,
            "DEFAULT": {"host_href": f"http://127.0.0.1:{ports['barbican']}"},
            "database": database("barbican"),
            "simple_crypto_plugin": {"kek": Fernet.generate_key().decode()},
        },
        "designate/designate.conf": {
            **common,
            "DEFAULT": usual,
            "storage:sqlalchemy": database("designate"),
            "heartbeat_emitter": {"emitter_type": "noop"},
            "service:central": {"workers": 1},
            "service:mdns": {"workers": 1, "listen": f"127.0.0.1:{ports['dns']}"},
            # The only name server is Designate's own, which serves a zone until it is deleted.
            "service:worker": {"workers": 1, "threshold_percentage": 0, "poll_delay": 0},
            "service:producer": {"workers": 1, "enabled_tasks": "increment_serial"},
        },
        "manila/manila.conf": {
            **common,
            "DEFAULT": {
                **usual,
                "api_paste_config": venv / "etc/manila/api-paste.ini",
                "enabled_share_backends": "empty",
                "default_share_type": "usual",
            },
            "database": database("manila"),
            "empty": {
                "share_driver": "manila.tests.share.drivers.dummy.DummyDriver",
                "share_backend_name": "empty",
                "driver_handles_share_servers": True,
                "dummy_driver_default_driver_method_delay": 0,
                "dummy_driver_driver_methods_delays": "create_share:1",
                "admin_network_config_group": "made_up",
            },
            "made_up": {
                "network_api_class": "manila.network.standalone_network_plugin"
                ".StandaloneNetworkPlugin",
                "standalone_network_plugin_gateway": "10.254.0.1",
                "standalone_network_plugin_mask": 24,
            },
            **dict.fromkeys(("neutron", "nova", "cinder"), admin),
        },
        "aodh/aodh.conf": {
            **common,
            "database": database("aodh"),
            "service_credentials": admin,
        },
        "ironic/ironic.conf": {
            **common,
            "DEFAULT": {
                **usual,
                "enabled_hardware_types": "fake-hardware",
                "enabled_network_interfaces": "noop",
                **{
                    f"enabled_{each}_interfaces": "fake"
                    for each in ("boot", "deploy", "management", "power", "vendor", "bios")
                },
            },
            "database": database("ironic"),
            "dhcp": {"dhcp_provider": "none"},
            "conductor": {"heartbeat_interval": 3600, "heartbeat_timeout": RARELY},
        },
        "mistral/mistral.conf": {
            **common,
            "DEFAULT": usual,
            "database": database("mistral"),
            "executor": {"type": "local"},
            "cron_trigger": {"enabled": False},
        },
        "zaqar/zaqar.conf": {
            **common,
            "DEFAULT": {"auth_strategy": "keystone"},
            "drivers": {"management_store": "sqlalchemy", "message_store": "swift"},
            "drivers:management_store:sqlalchemy": {"uri": database("zaqar")["connection"]},
            "drivers:message_store:swift": {
                "auth_url": keystone,
                "uri": f"swift://admin:{SECRET}@/admin",
            },
            "trustee": trustee,
            "signed_url": {"secret_key": SECRET},
        },
        "heat/heat.conf": {
            **common,
            "DEFAULT": {
                **usual,
                "num_engine_workers": 1,
                "auth_encryption_key": "0123456789abcdef" * 2,
                "environment_dir": home / ".heat/environment.d",
                "enable_stack_abandon": True,
                "heat_metadata_server_url": f"http://127.0.0.1:{ports['heat']}",
                "stack_user_domain_name": "heat",
                "stack_domain_admin": "heat",
                "stack_domain_admin_password": SECRET,
                "rpc_response_timeout": 600,
            },
            "database": database("heat") | {"max_overflow": 200},
            "paste_deploy": {"api_paste_config": venv / "etc/heat/api-paste.ini"},
            "clients_keystone": {"auth_uri": keystone},
            "trustee": trustee,
            "cache": {"enabled": True, "backend": "dogpile.cache.memory"},
        },
    }
    texts = {f".{path}": _ini(sections) for path, sections in files.items()}
    registry = (venv / "etc/heat/environment.d/default.yaml").read_text()
    return texts | {
        ".nova/api-paste.ini": (venv / "etc/nova/api-paste.ini").read_text(),
        ".designate/api-paste.ini": (venv / "etc/designate/api-paste.ini").read_text(),
        ".heat/environment.d/default.yaml": registry.replace("file:///etc", f"file://{venv}/etc"),
        ".heat/policy.yaml": '"stacks:global_index": "role:admin"',
        ".neutron/plugins/ml2/ml2_conf.ini": "",
        "designate.conf": texts[".designate/designate.conf"],  # Its workers look only here.
        "pools.yaml": json.dumps([_dns_pool(ports["dns"])]),
        "plugins": "[].",
        "authority.pem": _authority(),
        "rabbitmq.conf": f"listeners.tcp.1 = 127.0.0.1:{ports['mq']}\n"
        "distribution.listener.interface = 127.0.0.1\n",
    }


def _ini(sections):
    """A list gives its option once for each item."""
    lines = []
    for name, options in sections.items():
        lines.append(f"[{name}]\n")
        for key, value in options.items():
            lines += [f"{key} = {each}\n" for each in (value if type(value) is list else [value])]
    return "".join(lines)


def _dns_pool(port):
    server = {"host": "127.0.0.1", "port": port}
    return {
        "name": "default",
        "ns_records": [{"hostname": "ns.example.org.", "priority": 1}],
        "nameservers": [server],
        "targets": [{"type": "fake", "masters": [server], "options": server}],
    }


def _authority():
    """A key and its certificate, with which Octavia signs those of its servers."""
    key, now = rsa.generate_private_key(65537, 2048), datetime.now(UTC)
    name, pem = x509.Name.from_rfc4514_string("CN=octavia"), serialization.Encoding.PEM
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, now, now + timedelta(30))
    plain = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    return (plain + builder.sign(key, hashes.SHA256()).public_bytes(pem)).decode()
