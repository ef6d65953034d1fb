"""A template that gives every property of OpenStack's types, and says how each must arrive."""

import base64
from dataclasses import dataclass

from tests.clouds.contract.tenant import public_key
from tests.clouds.openstack.fake.service import id_of
from tests.fixtures.stacks import hot, ref

SAME = object()
OWN_PORT, ADDRESS, VOLUME = "/ports.*stoker1:nic:", "/floatingips", "/volumes"
RULE = '/security-group-rules.*"description": "(?!stoker1)'

# For each type, a pattern for the path and the body of its requests.
REQUESTS = {
    "OS::Cinder::Volume": VOLUME,
    "OS::Cinder::VolumeAttachment": "/os-volume_attachments",
    "OS::Neutron::FloatingIP": ADDRESS,
    "OS::Neutron::FloatingIPAssociation": ADDRESS,
    "OS::Neutron::Net": "/networks",
    "OS::Neutron::Port": "/ports(?!.*stoker1:nic:)",
    "OS::Neutron::ProviderNet": "/networks",
    "OS::Neutron::Router": "/routers",
    "OS::Neutron::RouterGateway": "/routers/",
    "OS::Neutron::RouterInterface": "/add_router_interface|/ports.*stoker1:interface:",
    "OS::Neutron::SecurityGroup": "/security-groups",
    "OS::Neutron::SecurityGroupRule": "/security-group-rules.*stoker1:",
    "OS::Neutron::Subnet": "/subnets",
    "OS::Nova::FloatingIP": ADDRESS,
    "OS::Nova::FloatingIPAssociation": ADDRESS,
    "OS::Nova::KeyPair": "/os-keypairs",
    "OS::Nova::Server": "/servers ",
    "OS::Nova::ServerGroup": "/os-server-groups",
    "OS::Octavia::HealthMonitor": "/healthmonitors",
    "OS::Octavia::Listener": "/listeners",
    "OS::Octavia::LoadBalancer": "/loadbalancers",
    "OS::Octavia::Pool": '/pools.*"pool"',
    "OS::Octavia::PoolMember": "/members",
}
IN_PATH = "the path"


@dataclass
class Sent:
    """A property's value. A request has it as `field`, by default the property's own name."""

    value: object
    field: str = ""
    arrives: object = SAME  # It may be a test of what arrives.
    request: str = ""


def resource(type_name, /, depends_on=(), **properties):
    return {"type": type_name, "properties": properties, "depends_on": list(depends_on)}


def sent(**properties):
    return {key: each if isinstance(each, Sent) else Sent(each) for key, each in properties.items()}


def named(name, field, stocked="", request=""):
    return Sent(name, field, id_of(stocked or name), request)


def among(value, request=""):
    return Sent(value, "", lambda found: value[0] in found, request)


def beside_labels(text):
    return Sent(text, "", lambda found: found.endswith(f" {text}"))


def encoded(text):
    return base64.b64encode(text.encode()).decode()


def port_settings(number, request=""):
    mac, pair = f"fa:16:3e:aa:00:0{number}", f"fa:16:3e:bb:00:0{number}"
    options = [{"opt_name": "mtu", "opt_value": "1400"}]
    return {
        "mac_address": Sent(mac, request=request),
        "admin_state_up": Sent(False, request=request),
        "allowed_address_pairs": [
            {
                "mac_address": Sent(pair, request=request),
                "ip_address": Sent(f"10.99.0.{number}", request=request),
            }
        ],
        "qos_policy": named("gold", "qos_policy_id", request=request),
        "propagate_uplink_status": Sent(False, request=request),
        "value_specs": Sent({"extra_dhcp_opts": options}, "extra_dhcp_opts", options, request),
    }


def rule(request, port, **more):
    given = {"direction": "egress", "ethertype": "IPv6", "protocol": "udp", **more}
    given |= {"port_range_min": port, "port_range_max": port + 1}
    return {k: v if isinstance(v, Sent) else Sent(v, request=request) for k, v in given.items()}


NET, SUBNET = Sent(ref("net"), "network_id"), Sent(ref("subnet"), "subnet_id")
ELSEWHERE = named("other", "project_id")
KEY = public_key()

NETWORKS = {
    "net": resource("OS::Neutron::Net"),
    "subnet": resource(
        "OS::Neutron::Subnet",
        **sent(
            network=NET,
            name="front",
            cidr="10.8.0.0/24",
            gateway_ip="10.8.0.254",
            dns_nameservers=["192.0.2.53"],
            enable_dhcp=False,
            tags=["b"],
            value_specs=Sent({"service_types": []}, "service_types", []),
        ),
        allocation_pools=[sent(start="10.8.0.100", end="10.8.0.200")],
        host_routes=[sent(destination="192.0.2.0/24", nexthop="10.8.0.9")],
    ),
    "their_net": resource(
        "OS::Neutron::Net",
        **sent(
            name="theirs",
            tenant_id=ELSEWHERE,
            admin_state_up=False,
            shared=True,
            port_security_enabled=False,
            qos_policy=named("gold", "qos_policy_id"),
            dns_domain="example.net.",
            tags=["a"],
            value_specs=Sent({"mtu": 1400}, "mtu", 1400),
        ),
    ),
    "mapped_net": resource(
        "OS::Neutron::ProviderNet",
        **sent(
            name="mapped",
            network_type=Sent("vlan", "provider:network_type"),
            physical_network=Sent("physnet1", "provider:physical_network"),
            segmentation_id=Sent("8", "provider:segmentation_id", 8),
            router_external=Sent(False, "router:external"),
            tenant_id=ELSEWHERE,
            admin_state_up=False,
            shared=False,
            port_security_enabled=False,
            dns_domain="example.org.",
            tags=["m"],
        ),
    ),
    "late_router": resource("OS::Neutron::Router"),
    "late_gateway": resource(
        "OS::Neutron::RouterGateway",
        router_id=Sent(ref("late_router"), IN_PATH),
        network=named("public", "network_id", "public network"),
    ),
    "pooled": resource(
        "OS::Neutron::Subnet",
        network=ref("their_net"),
        **sent(subnetpool=named("ranges", "subnetpool_id"), prefixlen=27, tenant_id=ELSEWHERE),
    ),
    "six": resource(
        "OS::Neutron::Subnet",
        network=ref("their_net"),
        cidr="2001:db8::/64",
        **sent(ip_version=6, ipv6_ra_mode="slaac", ipv6_address_mode="slaac"),
    ),
    "router": resource(
        "OS::Neutron::Router",
        name=Sent("way out"),
        tags=Sent(["c"]),
        external_gateway_info={
            "network": named("public", "network_id", "public network"),
            "enable_snat": Sent(False),
            "external_fixed_ips": [
                sent(
                    ip_address="198.18.0.240", subnet=named("public", "subnet_id", "public subnet")
                )
            ],
        },
    ),
    "join": resource(
        "OS::Neutron::RouterInterface", router=Sent(ref("router"), IN_PATH), subnet=SUBNET
    ),
    "their_router": resource(
        "OS::Neutron::Router", **sent(tenant_id=ELSEWHERE, admin_state_up=False)
    ),
    "door": resource("OS::Neutron::Port", network=ref("net"), port_security_enabled=Sent(False)),
    "their_join": resource(
        "OS::Neutron::RouterInterface",
        router=ref("their_router"),
        port=Sent(ref("door"), "port_id"),
    ),
    "peers": resource("OS::Neutron::SecurityGroup", stateful=Sent(False)),
    "group": resource(
        "OS::Neutron::SecurityGroup",
        name=Sent("web"),
        description=beside_labels("For the web"),
        rules=[
            rule(RULE, 1000, remote_ip_prefix="2001:db8:1::/48", description="Inline"),
            {
                "remote_mode": Sent("remote_group_id", "remote_group_id", ref("group"), RULE),
                "protocol": "tcp",
            },
            {"remote_group_id": Sent(ref("peers"), request=RULE)},
        ],
    ),
    "rule": resource(
        "OS::Neutron::SecurityGroupRule",
        security_group=Sent(ref("group"), "security_group_id"),
        **rule("", 2000, remote_ip_prefix="2001:db8:2::/48", description=beside_labels("Apart")),
    ),
    "peer_rule": resource(
        "OS::Neutron::SecurityGroupRule",
        security_group=ref("group"),
        remote_group=Sent(ref("peers"), "remote_group_id"),
    ),
    "port": resource(
        "OS::Neutron::Port",
        **sent(name="spare", network=NET, security_groups=[ref("group")], dns_name="spare"),
        **sent(device_id="appliance", device_owner="vendor:box", tags=["d"]),
        **port_settings(1),
        fixed_ips=[sent(subnet=SUBNET, ip_address="10.8.0.11"), {"ip_address": "10.8.0.12"}],
    ),
    "bare": resource(
        "OS::Neutron::Port",
        network=ref("net"),
        no_fixed_ips=Sent(True, "fixed_ips", []),
        **{"binding:vnic_type": Sent("direct")},
    ),
    "address": resource(
        "OS::Neutron::FloatingIP",
        **sent(
            floating_network=named("public", "floating_network_id", "public network"),
            floating_subnet=named("public", "subnet_id", "public subnet"),
            floating_ip_address="198.18.0.241",
            port_id=ref("port"),
            fixed_ip_address="10.8.0.11",
            dns_name="www",
            dns_domain="example.net.",
            value_specs=Sent({"qos_policy_id": None}, "qos_policy_id", None),
        ),
    ),
    "loose": resource(
        "OS::Nova::FloatingIP", pool=named("public", "floating_network_id", "public network")
    ),
    "pointing": resource(
        "OS::Neutron::FloatingIPAssociation",
        depends_on=["join"],
        floatingip_id=Sent(ref("loose"), IN_PATH),
        **sent(port_id=ref("port"), fixed_ip_address="10.8.0.12"),
    ),
}

SERVERS = {
    "key": resource("OS::Nova::KeyPair", name=Sent("mine"), type=Sent("ssh")),
    "their_key": resource(
        "OS::Nova::KeyPair",
        name="theirs",
        public_key=Sent(KEY, "", lambda found: found.startswith(KEY)),
        user=named("demo", "user_id"),
    ),
    "apart": resource(
        "OS::Nova::ServerGroup",
        name=beside_labels("apart"),
        policies=Sent(["anti-affinity"], "policy", "anti-affinity"),
        rules=sent(max_server_per_host=2),
    ),
    "root": resource("OS::Cinder::Volume", size=Sent(2), image=named("debian", "imageRef")),
    "data": resource(
        "OS::Cinder::Volume",
        **sent(name="data", description="Kept", volume_type="ssd"),
        size=1,
        metadata=Sent({"use": "data"}, "use", "data"),
        read_only=Sent(True, "readonly"),
        scheduler_hints=Sent({"query": "[]"}, "OS-SCH-HNT:scheduler_hints"),
    ),
    "shared": resource(
        "OS::Cinder::Volume", size=1, multiattach=Sent(True, "volume_type", "shareable")
    ),
    "blank": resource("OS::Cinder::Volume", size=1),
    "copy": resource("OS::Cinder::Volume", source_volid=Sent(ref("blank"))),
    "plug": resource("OS::Neutron::Port", network=ref("net")),
    "first": resource("OS::Nova::FloatingIP"),
    "second": resource("OS::Nova::FloatingIP"),
    "server": resource(
        "OS::Nova::Server",
        **sent(
            name="web",
            image=named("debian", "imageRef"),
            flavor=Sent("m1.small", "flavorRef", "2"),
            key_name=ref("key"),
            security_groups=Sent([ref("group")], request=OWN_PORT),
            scheduler_hints=Sent({"group": ref("apart"), "rack": "a"}, "os:scheduler_hints"),
            metadata=Sent({"role": "web"}, "role", "web"),
            user_data=Sent("#!/bin/sh\n", "", encoded("#!/bin/sh\n")),
            user_data_format=Sent("RAW", "user_data", encoded("#!/bin/sh\n")),
            config_drive=True,
            diskConfig=Sent("AUTO", "OS-DCF:diskConfig"),
            personality=Sent({"/etc/motd": "hi"}, "contents", encoded("hi")),
            admin_pass=Sent("hush", "adminPass"),
            tags=among(["e"]),
        ),
        networks=[
            {
                "network": Sent(ref("net"), "network_id", request=OWN_PORT),
                "subnet": Sent(ref("subnet"), "subnet_id", request=OWN_PORT),
                "fixed_ip": Sent("10.8.0.20", "ip_address", request=OWN_PORT),
                "floating_ip": Sent(ref("first"), IN_PATH, request=ADDRESS),
                "port_extra_properties": port_settings(2, OWN_PORT),
                "tag": Sent("front"),
            }
        ],
        block_device_mapping_v2=[
            sent(volume_id=Sent(ref("copy"), "uuid"), boot_index=1, device_name="/dev/vdd")
            | sent(device_type="disk", disk_bus="scsi"),
            {"swap_size": Sent(512, "volume_size")},
            {
                "ephemeral_size": Sent(1, "volume_size"),
                "ephemeral_format": Sent("xfs", "guest_format"),
            },
            {
                "image": named("debian", "imageRef", request="/volumes.*disk-3"),
                "volume_size": Sent(4, "size", request=VOLUME),
                "volume_type": Sent("ssd", request="/volumes.*disk-3"),
                "boot_index": -1,
                "delete_on_termination": True,
            },
        ],
    ),
    "booted": resource(
        "OS::Nova::Server",
        flavor="m1.tiny",
        networks=[{"port": Sent(ref("plug"))}],
        block_device_mapping=[
            sent(device_name=Sent("vda", "", "/dev/vda"), volume_id=Sent(ref("root"), "uuid"))
        ],
    ),
    "serving": resource(
        "OS::Nova::FloatingIPAssociation",
        depends_on=["join"],
        server_id=Sent(ref("booted"), "port_id", ref("plug")),
        floating_ip=Sent(ref("second"), IN_PATH),
    ),
    "alone": resource(
        "OS::Nova::Server",
        image="debian",
        flavor="m1.tiny",
        networks=[{"allocate_network": Sent("none", "networks")}],
    ),
    "mount": resource(
        "OS::Cinder::VolumeAttachment",
        instance_uuid=Sent(ref("alone"), IN_PATH),
        volume_id=Sent(ref("shared"), "volumeId"),
        mountpoint=Sent("/dev/vdf", "device"),
    ),
    "mount_too": resource(
        "OS::Cinder::VolumeAttachment", instance_uuid=ref("booted"), volume_id=ref("shared")
    ),
}

BALANCERS = {
    "balancer": resource(
        "OS::Octavia::LoadBalancer",
        **sent(
            name="front",
            description=beside_labels("In front"),
            vip_subnet=Sent(ref("subnet"), "vip_subnet_id"),
            vip_address="10.8.0.30",
            admin_state_up=False,
            provider="amphora",
            flavor=named("single", "flavor_id"),
            availability_zone="nova",
            tenant_id=ELSEWHERE,
        ),
    ),
    "spare": resource(
        "OS::Octavia::Pool",
        **sent(
            name="spare",
            description=beside_labels("Spare"),
            loadbalancer=Sent(ref("balancer"), "loadbalancer_id"),
            protocol="HTTP",
            tls_enabled=True,
            lb_algorithm="LEAST_CONNECTIONS",
            admin_state_up=False,
        ),
        session_persistence=sent(type="APP_COOKIE", cookie_name="id"),
    ),
    "web": resource(
        "OS::Octavia::Listener",
        **sent(
            name="web",
            description=beside_labels("The web"),
            loadbalancer=Sent(ref("balancer"), "loadbalancer_id"),
            protocol="HTTP",
            protocol_port=80,
            default_pool=Sent(ref("spare"), "default_pool_id"),
            connection_limit=10,
            allowed_cidrs=["192.0.2.0/25"],
            tenant_id=Sent("other", "project_id", id_of("other"), "/loadbalancers"),
        ),
    ),
    "closed": resource(
        "OS::Octavia::Listener",
        loadbalancer=ref("balancer"),
        protocol=Sent("HTTPS"),
        protocol_port=443,
        admin_state_up=Sent(False),
    ),
    "pool": resource(
        "OS::Octavia::Pool",
        listener=Sent(ref("closed"), "listener_id"),
        protocol=Sent("PROXY"),
        lb_algorithm="SOURCE_IP",
    ),
    "ping": resource(
        "OS::Octavia::HealthMonitor",
        pool=ref("pool"),
        type=Sent("PING"),
        delay=5,
        timeout=5,
        max_retries=1,
        tenant_id=Sent("other", "project_id", id_of("other"), "/loadbalancers"),
    ),
    "monitor": resource(
        "OS::Octavia::HealthMonitor",
        **sent(pool=Sent(ref("spare"), "pool_id"), type="HTTP", delay=7, timeout=3, max_retries=4),
        **sent(http_method="HEAD", url_path="/ready", expected_codes="200-204"),
    ),
    "member": resource(
        "OS::Octavia::PoolMember",
        **sent(pool=Sent(ref("spare"), IN_PATH), address="10.8.0.20", protocol_port=8080, weight=5),
        **sent(subnet=SUBNET, tags=["f"], monitor_address="10.8.0.22", monitor_port=8081),
    ),
    "resting": resource(
        "OS::Octavia::PoolMember",
        pool=ref("spare"),
        address="10.8.0.21",
        protocol_port=8080,
        admin_state_up=Sent(False, "weight", 0),
    ),
}

# These need agents, zones, special hardware, backups or certificates, which the real
# services lack.
EQUIPPED = {
    "hosted": resource(
        "OS::Neutron::Net",
        availability_zone_hints=Sent(["az1"]),
        dhcp_agent_ids=Sent(["dhcp-1"], IN_PATH, "dhcp-1", "/dhcp-networks"),
    ),
    "racked": resource(
        "OS::Neutron::Subnet",
        network=ref("hosted"),
        cidr="10.9.0.0/24",
        segment=named("rack", "segment_id"),
    ),
    "sturdy": resource(
        "OS::Neutron::Router",
        **sent(distributed=True, ha=True, availability_zone_hints=["az1"]),
        value_specs=Sent({"flavor_id": "big"}, "flavor_id", "big"),
        l3_agent_ids=Sent(["l3-1"], IN_PATH, "l3-1", "/l3-routers"),
    ),
    "hinted": resource(
        "OS::Neutron::ProviderNet", network_type="vxlan", availability_zone_hints=Sent(["az1"])
    ),
    "old": resource(
        "OS::Neutron::Router", l3_agent_id=Sent("l3-2", IN_PATH, request="/l3-routers")
    ),
    "secure": resource(
        "OS::Octavia::Listener",
        loadbalancer=ref("balancer"),
        protocol_port=8443,
        **sent(
            protocol="TERMINATED_HTTPS", default_tls_container_ref="a", sni_container_refs=["b"]
        ),
    ),
    "datagrams": resource(
        "OS::Octavia::Pool",
        loadbalancer=ref("balancer"),
        **sent(protocol="UDP", lb_algorithm="SOURCE_IP_PORT"),
    ),
    "probe": resource(
        "OS::Octavia::HealthMonitor",
        pool=ref("datagrams"),
        type=Sent("UDP-CONNECT"),
        delay=5,
        timeout=5,
        max_retries=1,
    ),
    "restored": resource(
        "OS::Cinder::Volume", backup_id=Sent(id_of("backup")), availability_zone=Sent("az2")
    ),
    "earlier": resource("OS::Cinder::Volume", snapshot_id=named("monday", "snapshot_id")),
    "zoned": resource(
        "OS::Nova::Server",
        flavor="m1.tiny",
        availability_zone=Sent("az2"),
        networks=[
            {
                "network": ref("hosted"),
                "port_extra_properties": {
                    "binding:vnic_type": Sent("direct", request=OWN_PORT),
                    "port_security_enabled": Sent(False, request=OWN_PORT),
                    "no_fixed_ips": Sent(True, "fixed_ips", [], OWN_PORT),
                },
            }
        ],
        block_device_mapping=[
            {
                "device_name": "vda",
                "snapshot_id": named("tuesday", "snapshot_id", request=VOLUME),
                "volume_size": Sent(5, "size", request=VOLUME),
                "delete_on_termination": True,
            }
        ],
    ),
    "revived": resource(
        "OS::Nova::Server",
        flavor="m1.tiny",
        block_device_mapping_v2=[
            {
                "snapshot_id": named("friday", "snapshot_id", request=VOLUME),
                "delete_on_termination": True,
            }
        ],
    ),
}


def template(resources):
    def plain(part):
        if isinstance(part, dict):
            return {key: plain(each) for key, each in part.items()}
        if isinstance(part, list):
            return list(map(plain, part))
        return part.value if isinstance(part, Sent) else part

    return hot(plain(resources))
