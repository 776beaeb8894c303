"""The fields of spark-operator's SparkApplication that both its real pods and Kueue's charge depend on."""

from collections.abc import Iterable

from accelsched._checks import check_count, check_qualified_name
from accelsched.manifests._reading.common_fields import required_child
from accelsched.manifests._reading.fields import Fields
from accelsched.manifests._reading.schema import keys
from accelsched.resources import Quantity

ROLES = ("driver", "executor")

_POD_FIELDS = keys(
    "template cores coreLimit coreRequest memory memoryLimit memoryOverhead gpu image configMaps secrets env "
    "envVars envFrom envSecretKeyRefs labels annotations volumeMounts affinity tolerations "
    "securityContext schedulerName sidecars initContainers hostNetwork nodeSelector dnsConfig serviceAccount "
    "terminationGracePeriodSeconds hostAliases shareProcessNamespace javaOptions lifecycle ports "
    "podSecurityContext priorityClassName"
)
_ROLE_FIELDS = {
    "driver": _POD_FIELDS | keys("podName kubernetesMaster serviceAnnotations serviceLabels"),
    "executor": _POD_FIELDS | keys("instances deleteOnTermination"),
}
_SPEC_FIELDS = keys("driver executor mode sparkConf dynamicAllocation nodeSelector memoryOverheadFactor")
DYNAMIC_COUNTS = ("initialExecutors", "minExecutors", "maxExecutors")
_DYNAMIC_FIELDS = keys("enabled shuffleTrackingEnabled shuffleTrackingTimeout").union(DYNAMIC_COUNTS)
_GPU_FIELDS = keys("name quantity")


def checked_spec(application: Fields) -> Fields:
    """The `spec`, with a fault noted for what the CRD or the operator's webhook would refuse."""
    spec = required_child(application, "spec").no_typos(_SPEC_FIELDS, ("instances", "cores", "memory", "gpu"))
    spec.child("dynamicAllocation").only(_DYNAMIC_FIELDS)
    for name in ROLES:
        role = spec.child(name).only(_ROLE_FIELDS[name])
        for key in ("cores", "instances"):
            for fault in check_count(role.integer(key, 1), key, 1):
                role.fault(key, "invalid-spec", fault.message)
        if spec.has("nodeSelector") and role.has("nodeSelector"):
            cause = "the operator refuses this together with spec.nodeSelector; keep one of the two"
            role.fault("nodeSelector", "node-selector-conflict", cause)
    return spec


def is_cluster_mode(spec: Fields) -> bool:
    """Whether the driver is a pod of its own."""
    return spec.text("mode", "") in ("", "cluster")


def is_dynamic(spec: Fields) -> bool:
    """Whether the `dynamicAllocation` block is switched on."""
    return spec.child("dynamicAllocation").boolean("enabled", False)


def read_gpu(role: Fields) -> dict[str, Quantity]:
    """The role's `gpu` field, if it asks for anything."""
    gpu = role.child("gpu").only(_GPU_FIELDS)
    name, quantity = gpu.text("name", ""), gpu.integer("quantity", 0)
    if not name or quantity <= 0:
        return {}
    gpu.report(check_qualified_name(name, "name"))
    return {name: Quantity.of(quantity)}


def added(given: Iterable[Fields], more: Iterable[Fields], *taken: tuple[str, str]) -> list[Fields]:
    """A list of containers after the webhook, which skips one whose name and image are both there."""
    containers = list(given)
    seen = {*taken, *map(_identity, containers)}
    for each in more:
        if _identity(each) not in seen:
            seen.add(_identity(each))
            containers.append(each)
    return containers


def _identity(container: Fields) -> tuple[str, str]:
    return container.text("name", ""), container.text("image", "")
