"""spark-operator's SparkApplication: what Kueue charges for it, and the larger pods that it really gets.

Kueue builds the pod sets from a few of each role's fields. It does not look at `cores`, at any memory
overhead, at `sparkConf`, at `spec.nodeSelector` or at a template's spec.
"""

import re
from collections.abc import Iterable, Iterator, Mapping

import attrs

from accelsched._checks import MAX_COUNT, check_count, check_qualified_name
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
from accelsched.manifests._kinds import record
from accelsched.manifests._pods.spec import Pod, read_affinity, read_resources, read_spread, read_tolerations
from accelsched.manifests._reading.common_fields import KUEUE, WEBHOOK, required_child
from accelsched.manifests._reading.fields import Fields
from accelsched.manifests._reading.schema import keys
from accelsched.resources import Container, Quantity

_SCHEDULED = "ScheduledSparkApplication"
_ROLES = ("driver", "executor")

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
_DYNAMIC_COUNTS = ("initialExecutors", "minExecutors", "maxExecutors")
_DYNAMIC_FIELDS = keys("enabled shuffleTrackingEnabled shuffleTrackingTimeout").union(_DYNAMIC_COUNTS)
_GPU_FIELDS = keys("name quantity")
_JVM_SUFFIX = re.compile(r"([kmgtp])b?\Z", re.IGNORECASE | re.ASCII)
_ASSUMPTIONS = (
    "Kueue's SparkApplicationIntegration feature gate, which is off by default, is assumed to be on",
    "Kueue charges a SparkApplication less than its pods request: "
    "it leaves out cores, memory overhead, sparkConf and pod templates",
)


def _spec_of(application: Fields) -> Fields:
    """A ScheduledSparkApplication keeps its applications' spec in `template`."""
    spec = required_child(application, "spec")
    if application.text("kind", "") != _SCHEDULED:
        return spec
    return required_child(spec.no_typos(keys("schedule template suspend"), _ROLES), "template")


def _checked_spec(application: Fields) -> Fields:
    """The `spec`, with a fault noted for what the CRD or the operator's webhook would refuse."""
    spec = _spec_of(application).no_typos(_SPEC_FIELDS, ("instances", "cores", "memory", "gpu"))
    spec.child("dynamicAllocation").only(_DYNAMIC_FIELDS)
    for name in _ROLES:
        role = spec.child(name).only(_ROLE_FIELDS[name])
        for key in ("cores", "instances"):
            for fault in check_count(role.integer(key, 1), key, 1):
                role.fault(key, "invalid-spec", fault.message)
        if spec.has("nodeSelector") and role.has("nodeSelector"):
            cause = "the operator refuses this together with spec.nodeSelector; keep one of the two"
            role.fault("nodeSelector", "node-selector-conflict", cause)
    return spec


def _is_cluster_mode(spec: Fields) -> bool:
    """Whether the driver is a pod of its own."""
    return spec.text("mode", "") in ("", "cluster")


def _is_dynamic(spec: Fields) -> bool:
    """Whether the `dynamicAllocation` block is switched on."""
    return spec.child("dynamicAllocation").boolean("enabled", False)


def _read_gpu(role: Fields) -> dict[str, Quantity]:
    """The role's `gpu` field, if it asks for anything."""
    gpu = role.child("gpu").only(_GPU_FIELDS)
    name, quantity = gpu.text("name", ""), gpu.integer("quantity", 0)
    if not name or quantity <= 0:
        return {}
    gpu.report(check_qualified_name(name, "name"))
    return {name: Quantity.of(quantity)}


def _added(given: Iterable[Fields], more: Iterable[Fields], *taken: tuple[str, str]) -> list[Fields]:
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


def _charged_shape(application: Fields) -> record.JobShape:
    """The driver and the executors, after the operator's webhook has filled in its defaults."""
    spec = _checked_spec(application)
    by_default = not (spec.string_map("sparkConf").get(INSTANCES) or _is_dynamic(spec))
    count = spec.child("executor").integer("instances", int(by_default))
    return record.JobShape(
        (_charged_role(spec, "driver", 1), _charged_role(spec, "executor", min(max(count, 0), MAX_COUNT))),
        refusals=tuple(_refusals(application, spec)),
        at_creation=tuple(_capital_suffixes(spec)),
        assumptions=_ASSUMPTIONS,
    )


def _capital_suffixes(spec: Fields) -> Iterator[Fault]:
    """Spark takes `4G` for `4g`, but Kueue's webhook cannot parse it."""
    for role in map(spec.child, _ROLES):
        for key in ("memory", "memoryLimit"):
            suffix = _JVM_SUFFIX.search(text := role.text(key, "").strip())
            if suffix and not suffix[0].islower():
                cause = f"Kueue cannot read a suffix with a capital; write {text.lower()[:80]}"
                yield Fault(WEBHOOK, cause, f"{role.path}.{key}")


def _refusals(application: Fields, spec: Fields) -> Iterator[Fault]:
    if not _is_cluster_mode(spec):
        yield Fault("spark-client-mode", "Kueue takes only cluster mode", "spec.mode")
    if _is_dynamic(spec) and not record.is_elastic(application):
        cause = "Kueue allows dynamic allocation only in an elastic job"
        yield Fault("spark-dynamic-allocation", cause, "spec.dynamicAllocation.enabled")


def _charged_role(spec: Fields, name: str, count: int) -> record.Role:
    role = spec.child(name)
    inherited = role.child("template").child("metadata").string_map("annotations")
    metadata = {"annotations": {**inherited, **role.string_map("annotations")}}
    template = Fields(spec.reading, {"metadata": metadata}, spec, name)
    size = record.Size((*role.steps, "instances"))
    return record.Role(name, count, template, pod=_charged_pod(spec, role, name), size=size)


def _charged_pod(spec: Fields, role: Fields, name: str) -> Pod:
    heap = None if f"spark.{name}.memory" in spec.string_map("sparkConf") else "1g"
    requests = _amounts(cpu=role.quantity("coreRequest", None), memory=_memory(role, "memory", heap))
    limits = _amounts(cpu=role.quantity("coreLimit", None), memory=_memory(role, "memoryLimit", None))
    own = role.build(Container, requests, limits | _read_gpu(role)) or Container()
    rest = read_resources(
        role.reading.open({}),
        _added((), role.children("sidecars")),
        _added((), role.children("initContainers")),
    )
    shape = PodShape(
        attrs.evolve(rest, containers=(own, *rest.containers)),
        node_selector=role.string_map("nodeSelector"),
        affinity=read_affinity(role.child("affinity")),
        tolerations=read_tolerations(role),
    )
    return Pod(shape, priority_class=role.text("priorityClassName", ""))


def _amounts(**given: Quantity | None) -> dict[str, Quantity]:
    return {name: amount for name, amount in given.items() if amount is not None}


def _memory(role: Fields, key: str, default: str | None) -> Quantity | None:
    """Kueue swaps a JVM suffix for Kubernetes' own, and so takes `1.5g` and `2Gi`, which Spark refuses."""
    text = role.text(key, default)
    if text is None:
        return None
    swapped = _JVM_SUFFIX.sub(lambda match: f"{match[1].upper()}i", text.strip())
    return role.build(Quantity.parse, swapped, renames={"": key})


def _real_shape(application: Fields) -> record.JobShape:
    """The driver and the executors. After a fault, they hold only what could be read."""
    spec = _checked_spec(application)
    if not _is_cluster_mode(spec):
        spec.fault("mode", "not-supported", "only in cluster mode is the driver a pod of the gang")
    settings, origins = _submitted_settings(spec)
    conf = SparkConf(settings, spec.text("mainApplicationFile", ""))
    driver, executor = pods = [_real_pod(spec, name, conf) for name in _ROLES]
    groups = spark_groups(driver.shape, executor.shape, conf.executors())
    for fault in dict.fromkeys(conf.faults):
        path = origins.get(fault.path) or f"{spec.path}.sparkConf[{fault.path}]"
        application.report([Fault(fault.code, fault.message, path)])
    inherited = application.child("metadata").string_map("labels")
    inherited = {key: value for key, value in inherited.items() if not key.startswith(KUEUE)}
    roles = []
    for name, group, pod in zip(_ROLES, groups, pods, strict=True):
        role, prefix = spec.child(name), f"spark.kubernetes.{name}"
        marks = {
            "labels": _marks(role, "labels", conf.under(f"{prefix}.label.") | inherited),
            "annotations": _marks(role, "annotations", conf.under(f"{prefix}.annotation.")),
        }
        roles.append(
            record.Role(group.name, group.count, role, pod=pod, marks=marks, cpu_text=conf.cpu_text(name))
        )
    options = spec.child("batchSchedulerOptions")
    policy = record.GangPolicy(
        options.path,
        options.text("queue", None),
        options.text("priorityClassName", ""),
        options.resource_map("resources"),
    )
    return record.JobShape(tuple(roles), gang_policy=policy)


def _annotation_path(application: Fields, role: Fields, key: str) -> str:
    """Where one of a role's annotations is, or would go."""
    if key not in role.mapping("annotations"):
        setting = f"spark.kubernetes.{role.path.rpartition('.')[2]}.annotation.{key}"
        if setting in (spec := _spec_of(application)).mapping("sparkConf"):
            return f"{spec.path}.sparkConf[{setting}]"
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
    for name in _ROLES:
        role = spec.child(name)
        put(f"spark.{name}.cores", role, "cores", _positive(role, "cores"))
        put(f"spark.kubernetes.{name}.request.cores", role, "coreRequest", role.text("coreRequest", None))
        for field in ("memory", "memoryOverhead"):
            put(f"spark.{name}.{field}", role, field, role.text(field, None))
    put(INSTANCES, role, "instances", _positive(role, "instances"))
    if _is_dynamic(spec):
        settings[f"{DYNAMIC}enabled"], block = "true", spec.child("dynamicAllocation")
        for field in _DYNAMIC_COUNTS:
            put(DYNAMIC + field, block, field, block.integer(field, None))
    elif not settings.get(INSTANCES):
        settings[INSTANCES] = "1"
    return settings, origins


def _positive(role: Fields, key: str) -> int | None:
    """A count, unless `_checked_spec` has refused it."""
    count = role.integer(key, 0)
    return count if 0 < count <= MAX_COUNT else None


def _real_pod(spec: Fields, name: str, conf: SparkConf) -> Pod:
    role = spec.child(name)
    template = role.child("template").child("spec")
    given, wanted = template.children("containers"), f"spark-kubernetes-{name}"
    own = next((each for each in given if each.text("name", "") == wanted), given[0] if given else None)
    identity = own.text("name", wanted) if own else wanted, role.text("image", "") or spec.text("image", "")
    others = _added((each for each in given if each is not own), role.children("sidecars"), identity)
    resources = read_resources(
        template,
        [own or role.reading.open({}), *others],
        _added(template.children("initContainers"), role.children("initContainers")),
    )
    resources = role.build(with_spark_requests, resources, conf.requests(name) | _read_gpu(role)) or resources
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


def _progress(application: Fields) -> record.Progress:
    state = application.child("status").child("applicationState").text("state", "")
    ended = state in ("COMPLETED", "FAILED", "SUBMISSION_FAILED")
    return record.Progress(ended, bool(state) and not record.is_suspended(application.child("spec")))


SPARK_APPLICATION = record.JobKind(
    version="sparkoperator.k8s.io/v1beta2",
    name="SparkApplication",
    framework="sparkoperator.k8s.io/sparkapplication",
    charged=_charged_shape,
    real=_real_shape,
    queued_as=record.itself,
    update=record.any_update,
    start_order=lambda job, roles: {roles[1].name: 0},  # The driver makes the executors.
    progress=_progress,
    checks=("topology", "slice-size", "max-exec-time", "not-elastic"),
    workload_per_replica=False,
    child_label=None,
    is_general=False,
    patch_paths=record.PatchPaths(marks=(), scheduler=()),
    operator_gangs=record.OperatorGangs(("spec", "batchScheduler"), "spark-", _annotation_path),
    tpu_hosts=record.TpuHosts("whole-slices"),
)


def _next_run(scheduled: Fields, queue: str | None) -> record.Children:
    """The SparkApplication of the next run, which has the schedule's labels but not its annotations."""
    own = scheduled.child("metadata")
    metadata = {key: own.data.get(key) for key in ("namespace", "labels")} | {
        "name": f"{own.text('name', 'run')}-0"
    }
    run = {"apiVersion": SPARK_APPLICATION.version, "kind": SPARK_APPLICATION.name, "metadata": metadata}
    return record.Children(scheduled.replacing(run | {"spec": _spec_of(scheduled).data}), 1)


SCHEDULED_SPARK_APPLICATION = attrs.evolve(
    SPARK_APPLICATION,
    name=_SCHEDULED,
    framework=None,
    queued_as=_next_run,
    progress=lambda scheduled: record.Progress(ended=False, running=False),
    operator_gangs=record.OperatorGangs(("spec", "template", "batchScheduler"), "spark-", _annotation_path),
)
