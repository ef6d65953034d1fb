"""Heat's other names for types, its types for administrators, and those that it has dropped."""

_RENAMED_FAMILIES = {"OS::Quantum::": "OS::Neutron::", "OS::Neutron::LBaaS::": "OS::Octavia::"}
# Heat describes these old names with the support status HIDDEN.
HIDDEN = {
    "OS::Heat::SoftwareDeployments": "OS::Heat::SoftwareDeploymentGroup",
    "OS::Heat::StructuredDeployments": "OS::Heat::StructuredDeploymentGroup",
}
_RENAMED = {
    **HIDDEN,
    "OS::Heat::ScaledResource": "AWS::EC2::Instance",
    "OS::Metering::Alarm": "OS::Aodh::Alarm",
    **{
        f"OS::Ceilometer::{name}": f"OS::Aodh::{name}"
        for name in (
            "Alarm",
            "GnocchiResourcesAlarm",
            "GnocchiAggregationByMetricsAlarm",
            "GnocchiAggregationByResourcesAlarm",
        )
    },
}

# In Heat's own dialects these names mean Heat's type. In Amazon's they mean Amazon's.
IN_HEATS_DIALECTS = {"AWS::S3::Bucket": "OS::Swift::Bucket"}
VERSION_KEYS = ("heat_template_version", "HeatTemplateFormatVersion")

_SERVICES = frozenset({"Monasca", "Sahara", "Senlin", "Vitrage"})
# Heat still takes these, and makes nothing for them. Each is given with its successor.
_RETIRED = {
    "OS::Aodh::CombinationAlarm": "OS::Aodh::CompositeAlarm",
    "OS::Ceilometer::CombinationAlarm": "OS::Aodh::CompositeAlarm",
    "OS::Designate::Domain": "OS::Designate::Zone",
    "OS::Designate::Record": "OS::Designate::RecordSet",
    "OS::Glance::Image": "OS::Glance::WebImage",
    "OS::Magnum::Bay": "OS::Magnum::Cluster",
    **{
        f"OS::Neutron::{name}": f"OS::Octavia::{name}"
        for name in ("HealthMonitor", "LoadBalancer", "Pool", "PoolMember")
    },
}

FORBIDDEN = "You are not authorized to use resource_types:{}."
_FOR_ADMINISTRATORS = (
    "OS::Blazar::Host",
    "OS::Cinder::EncryptedVolumeType",
    "OS::Cinder::QoS",
    "OS::Cinder::Quota",
    "OS::Cinder::VolumeType",
    "OS::Keystone::",
    "OS::Manila::ShareType",
    "OS::Neutron::ProviderNet",
    "OS::Neutron::QoS",
    "OS::Neutron::Quota",
    "OS::Neutron::Segment",
    "OS::Nova::Flavor",
    "OS::Nova::HostAggregate",
    "OS::Nova::Quota",
    "OS::Octavia::AvailabilityZone",
    "OS::Octavia::Flavor",
    "OS::Octavia::Quota",
)


def present_name(name: str) -> str:
    for old, new in _RENAMED_FAMILIES.items():
        if name.startswith(old):
            return new + name.removeprefix(old)
    return _RENAMED.get(name, name)


def is_for_administrators(name: str) -> bool:
    """Whether Heat keeps the type from other users. Such types set up the cloud itself."""
    return name.startswith(_FOR_ADMINISTRATORS)


def why_unavailable(name: str) -> str | None:
    """For a retired type, or one of a retired service. None for one that is simply unknown."""
    if successor := _RETIRED.get(name):
        return f"{name} is not available: Heat no longer makes anything for it; use {successor}"
    vendor, _, rest = name.partition("::")
    service = rest.partition("::")[0]
    if vendor == "OS" and service in _SERVICES:
        return f"{name} is not available: Heat no longer supports the service {service}"
    return None


def as_heat_means(name: str) -> str:
    """The type that the name stands for in Heat's dialects and in Heat's routes."""
    return IN_HEATS_DIALECTS.get(name, name)
