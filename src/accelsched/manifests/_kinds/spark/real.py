"""The pods that a SparkApplication really gets."""

from collections.abc import Mapping

from accelsched._checks import MAX_COUNT
from accelsched.errors import Fault
from accelsched.gang import PodShape
from accelsched.gang._internal import (
    DYNAMIC,
    INSTANCES,
    SHARED_FACTOR,
    SparkConf,
    spark_groups,
    with_spark_requests,
)
from accelsched.manifests._kinds.record import JobShape, Role
from accelsched.manifests._kinds.spark.fields import (
    DYNAMIC_COUNTS,
    ROLES,
    added,
    checked_spec,
    is_cluster_mode,
    is_dynamic,
    read_gpu,
)
from accelsched.manifests._pods.spec import Pod, read_affinity, read_resources, read_spread, read_tolerations
from accelsched.manifests._reading.common_fields import KUEUE
from accelsched.manifests._reading.fields import Fields


def real_shape(application: Fields) -> JobShape:
    """The driver and the executors. After a fault, they hold only what could be read."""
    spec = checked_spec(application)
    if not is_cluster_mode(spec):
        spec.fault("mode", "not-supported", "only in cluster mode is the driver a pod of the gang")
    settings, origins = _submitted_settings(spec)
    conf = SparkConf(settings, spec.text("mainApplicationFile", ""))
    driver, executor = pods = [_read_pod(spec, name, conf) for name in ROLES]
    groups = spark_groups(driver.shape, executor.shape, conf.executors())
    for fault in dict.fromkeys(conf.faults):
        path = origins.get(fault.path) or f"spec.sparkConf[{fault.path}]"
        application.report([Fault(fault.code, fault.message, path)])
    inherited = application.child("metadata").string_map("labels")
    inherited = {key: value for key, value in inherited.items() if not key.startswith(KUEUE)}
    roles = []
    for name, group, pod in zip(ROLES, groups, pods, strict=True):
        role, prefix = spec.child(name), f"spark.kubernetes.{name}"
        marks = {
            "labels": _marks(role, "labels", conf.under(f"{prefix}.label.") | inherited),
            "annotations": _marks(role, "annotations", conf.under(f"{prefix}.annotation.")),
        }
        roles.append(Role(group.name, group.count, role, pod=pod, marks=marks, cpu_text=conf.cpu_text(name)))
    return JobShape(tuple(roles))


def annotation_path(application: Fields, role: Fields, key: str) -> str:
    """Where one of a role's annotations is, or would go."""
    if key not in role.mapping("annotations"):
        setting = f"spark.kubernetes.{role.path.removeprefix('spec.')}.annotation.{key}"
        if setting in application.child("spec").mapping("sparkConf"):
            return f"spec.sparkConf[{setting}]"
        if key in (metadata := role.child("template").child("metadata")).mapping("annotations"):
            role = metadata
    return f"{role.path}.annotations[{key}]"


def _marks(role: Fields, key: str, submitted: Mapping[str, str]) -> dict[str, str]:
    return {**role.child("template").child("metadata").string_map(key), **submitted, **role.string_map(key)}


def _submitted_settings(spec: Fields) -> tuple[dict[str, str], dict[str, str]]:
    """The settings that the operator hands to spark-submit, and the field behind each that has one."""
    settings, origins = dict(spec.string_map("sparkConf")), {}

    def put(key: str, owner: Fields, field: str, value: str | int | None) -> None:
        if value is not None:
            settings[key], origins[key] = str(value), f"{owner.path}.{field}"

    if SHARED_FACTOR not in settings:  # The one field that sparkConf beats.
        put(SHARED_FACTOR, spec, "memoryOverheadFactor", spec.text("memoryOverheadFactor", "") or None)
    for key, value in spec.string_map("nodeSelector").items():
        settings[f"spark.kubernetes.node.selector.{key}"] = value
    for name in ROLES:
        role = spec.child(name)
        put(f"spark.{name}.cores", role, "cores", _positive(role, "cores"))
        put(f"spark.kubernetes.{name}.request.cores", role, "coreRequest", role.text("coreRequest", None))
        for field in ("memory", "memoryOverhead"):
            put(f"spark.{name}.{field}", role, field, role.text(field, None))
    put(INSTANCES, role, "instances", _positive(role, "instances"))
    if is_dynamic(spec):
        settings[f"{DYNAMIC}enabled"], block = "true", spec.child("dynamicAllocation")
        for field in DYNAMIC_COUNTS:
            put(DYNAMIC + field, block, field, block.integer(field, None))
    elif not settings.get(INSTANCES):
        settings[INSTANCES] = "1"
    return settings, origins


def _positive(role: Fields, key: str) -> int | None:
    """A count, unless `checked_spec` has refused it."""
    count = role.integer(key, 0)
    return count if 0 < count <= MAX_COUNT else None


def _read_pod(spec: Fields, name: str, conf: SparkConf) -> Pod:
    role = spec.child(name)
    template = role.child("template").child("spec")
    given, wanted = template.children("containers"), f"spark-kubernetes-{name}"
    own = next((each for each in given if each.text("name", "") == wanted), given[0] if given else None)
    identity = own.text("name", wanted) if own else wanted, role.text("image", "") or spec.text("image", "")
    others = added((each for each in given if each is not own), role.children("sidecars"), identity)
    resources = read_resources(
        template,
        [own or role.reading.open({}), *others],
        added(template.children("initContainers"), role.children("initContainers")),
    )
    resources = role.build(with_spark_requests, resources, conf.requests(name) | read_gpu(role)) or resources
    shape = role.build(
        PodShape,
        resources,
        labels=role.string_map("labels"),
        node_selector={
            **template.string_map("nodeSelector"),
            **conf.node_selector(name),
            **role.string_map("nodeSelector"),
        },
        affinity=read_affinity(role.child("affinity") or template.child("affinity")),
        tolerations=read_tolerations(template) + read_tolerations(role),
        topology_spread=read_spread(template),
    )
    priority_class = role.text("priorityClassName", "") or template.text("priorityClassName", "")
    return Pod(shape or PodShape(), template.text("runtimeClassName", ""), priority_class)
