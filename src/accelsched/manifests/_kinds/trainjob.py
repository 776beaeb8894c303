"""Kubeflow Trainer's TrainJob, whose pods are described by the runtime that it names."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from accelsched._checks import is_dns_label, shown, suggestion
from accelsched.errors import Fault
from accelsched.manifests._kinds import record
from accelsched.manifests._kinds.job import COMPLETION_INDEX
from accelsched.manifests._kinds.record import JobShape, Role
from accelsched.manifests._pods.spec import read_resources
from accelsched.manifests._reading.applied import differs
from accelsched.manifests._reading.common_fields import (
    API_SERVER,
    KUEUE,
    WEBHOOK,
    descend,
    read_count,
    required_child,
)
from accelsched.manifests._reading.fields import Fields
from accelsched.manifests._reading.known_kinds import RUNTIME_KINDS, runtime_namespace
from accelsched.manifests._reading.schema import keys

_GROUP = "trainer.kubeflow.org"
_CLUSTER_RUNTIME, _LOCAL_RUNTIME = RUNTIME_KINDS
_ANCESTOR = f"{_GROUP}/trainjob-ancestor-step"
_SINGLE_REPLICA = ("trainer", "dataset-initializer", "model-initializer")
_NODE = "node"
_SPEC = keys("runtimeRef initializer trainer runtimePatches suspend managedBy activeDeadlineSeconds")
_REMOVED = keys("labels annotations podTemplateOverrides podSpecOverrides")
"""The fields that releases before Trainer 2.2 had in place of `runtimePatches`."""
_TRAINER = keys("image command args env numNodes resourcesPerNode numProcPerNode")
_POD_PATCH = keys(
    "serviceAccountName volumes initContainers containers imagePullSecrets securityContext nodeSelector "
    "affinity tolerations schedulingGates terminationGracePeriodSeconds"
)
_CONTAINER_PATCH = keys("name env volumeMounts securityContext")


def runtime_of(job: Fields) -> Fields | None:
    """The runtime that an object's `spec.runtimeRef` names, if that is in the input."""
    reference = job.child("spec").child("runtimeRef")
    kind, name = reference.text("kind", _CLUSTER_RUNTIME), reference.text("name", "")
    return job.reading.referenced.get((kind, name), {}).get(runtime_namespace(kind, job))


def _shape(job: Fields) -> JobShape:
    """One role for each of the runtime's replicated jobs, with the job's sizes and patches applied."""
    spec = required_child(job, "spec").only(_SPEC | _REMOVED)
    trainer = spec.child("trainer").only(_TRAINER)
    trainer.integer("numProcPerNode", None)
    runtime = _require_runtime(job)
    if runtime is None:
        return JobShape(())
    policy, jobs = runtime.child("spec").child("mlPolicy"), _replicated_jobs(runtime)
    sized, patches = _sized_job(policy, jobs), list(_patches(spec))
    roles = tuple(_role(each, trainer, policy, patches, is_sized=each is sized) for each in jobs)
    return JobShape(
        roles,
        at_creation=tuple(_refusals(job, policy, jobs)),
        unmodelled=tuple(f"spec.{key}" for key in sorted(_REMOVED) if spec.has(key)),
        traps=tuple(_traps(trainer, policy, jobs)),
    )


def _require_runtime(job: Fields) -> Fields | None:
    reference = required_child(job.child("spec"), "runtimeRef").only(keys("name kind apiGroup"))
    kind = reference.choice("kind", (_CLUSTER_RUNTIME, _LOCAL_RUNTIME), _CLUSTER_RUNTIME)
    reference.choice("apiGroup", (_GROUP,), None)
    name, runtime = reference.require("name").text("name", ""), runtime_of(job)
    if runtime is None and name:
        other = _LOCAL_RUNTIME if kind == _CLUSTER_RUNTIME else _CLUSTER_RUNTIME
        hint = suggestion(
            name, [each for its, each in job.reading.referenced if its == kind and each != name]
        )
        if (other, name) in job.reading.referenced:
            hint = f"; for the {other} of that name, set runtimeRef.kind"
        reference.fault("name", "runtime-not-found", f"there is no {kind} {shown(name)} in the input{hint}")
    return runtime


def _replicated_jobs(runtime: Fields) -> list[Fields]:
    return descend(runtime, ("spec", "template", "spec")).children("replicatedJobs")


def _ancestor(replicated: Fields) -> str:
    return descend(replicated, ("template", "metadata")).string_map("labels").get(_ANCESTOR, "")


def _is_node(each: Fields) -> bool:
    return each.text("name", "") == _NODE


def _launcher_is_node(policy: Fields) -> bool:
    return policy.child("mpi").boolean("runLauncherAsNode", False)


def _sized_job(policy: Fields, jobs: Sequence[Fields]) -> Fields | None:
    """The one replicated job that takes the TrainJob's `numNodes`."""
    return next(
        (each for each in jobs if (_is_node(each) if policy.has("mpi") else _ancestor(each) == "trainer")),
        None,
    )


def _takes_resources(replicated: Fields, trainer: Fields, policy: Fields) -> bool:
    """Whether `resourcesPerNode` is set, and goes to this replicated job."""
    given = trainer.child("resourcesPerNode")
    is_target = _ancestor(replicated) == "trainer" or (_launcher_is_node(policy) and _is_node(replicated))
    return is_target and (given.has("requests") or given.has("limits"))


def _role(
    replicated: Fields,
    trainer: Fields,
    policy: Fields,
    patches: Sequence[tuple[str, Fields]],
    *,
    is_sized: bool,
) -> Role:
    name, ancestor = replicated.require("name").text("name", ""), _ancestor(replicated)
    spec = required_child(required_child(replicated, "template"), "spec")
    replicas = 1 if ancestor in _SINGLE_REPLICA else read_count(replicated, "replicas")
    pods = max(
        1,
        policy.integer("numNodes", 1) if policy and ancestor == "trainer" else spec.integer("parallelism", 1),
    )
    if is_sized and trainer.has("numNodes"):
        pods = read_count(trainer, "numNodes")
        pods = max(pods - 1, 1) if _launcher_is_node(policy) else pods
    template = required_child(spec, "template")
    data = template.data
    for target, patch in patches:
        if target == name:
            data = _merged(data, _scheduling_part(patch))
    if _takes_resources(replicated, trainer, policy):
        given = trainer.child("resourcesPerNode")
        read_resources(trainer.reading.open({}), [trainer.replacing({"resources": given.data})], ())
        containers = [
            {**each.data, "resources": given.data} if _is_node(each) else each.data
            for each in template.child("spec").children("containers")
        ]
        data = _merged(data, {"spec": {"containers": containers}})
    return Role(
        name.lower(),
        replicas * pods,
        template.replacing(data),
        index_label=COMPLETION_INDEX,
        sub_groups=("jobset.sigs.k8s.io/job-index", replicas),
        is_written=False,
        size=record.Size((*trainer.steps, "numNodes"), replicas, int(_launcher_is_node(policy)))
        if is_sized and replicas
        else None,
    )


def _patches(spec: Fields) -> Iterator[tuple[str, Fields]]:
    """Each patch of a pod template, in order, with the name of its replicated job."""
    for patch in spec.children("runtimePatches"):
        for each in descend(patch, ("trainingRuntimeSpec", "template", "spec")).children("replicatedJobs"):
            template = descend(each, ("template", "spec", "template"))
            pod = template.child("spec").only(_POD_PATCH)
            for container in (*pod.children("containers"), *pod.children("initContainers")):
                container.only(_CONTAINER_PATCH)
            yield each.text("name", ""), template


def _scheduling_part(patch: Fields) -> dict[str, Any]:
    metadata, spec = patch.child("metadata"), patch.child("spec")
    return {
        "metadata": {key: metadata.data.get(key) for key in ("labels", "annotations")},
        "spec": {key: spec.data.get(key) for key in ("nodeSelector", "tolerations", "affinity")},
    }


def _merged(base: Any, patch: Any, depth: int = 4) -> Any:
    """Merge mappings key by key, and replace all else. No mapping that a patch merges lies deeper."""
    if patch is None:
        return base
    if depth < 0 or not (isinstance(base, Mapping) and isinstance(patch, Mapping)):
        return patch
    return {**base, **{key: _merged(base.get(key), value, depth - 1) for key, value in patch.items()}}


def _refusals(job: Fields, policy: Fields, jobs: Sequence[Fields]) -> Iterator[Fault]:
    spec, metadata = job.child("spec"), job.child("metadata")
    name = metadata.text("name", "")
    if name and not (is_dns_label(name) and name[0].isalpha()):
        rule = "use at most 63 lower-case letters, digits and '-', with a letter first"
        yield Fault(API_SERVER, f"{shown(name)} cannot name a TrainJob: {rule}", "metadata.name")
    for key in sorted(_REMOVED.intersection(spec.data)):
        yield Fault(
            API_SERVER, "is not a field of Trainer 2.2, which has runtimePatches instead", f"spec.{key}"
        )
    managers = {f"{KUEUE}manager"}
    for patch in spec.children("runtimePatches"):
        if (manager := patch.require("manager").text("manager", "")) in managers:
            cause = f"another patch, or Kueue's own, has the manager {shown(manager)}"
            yield Fault(WEBHOOK, cause, f"{patch.path}.manager")
        managers.add(manager)
    if policy.has("jax") and "trainer" not in map(_ancestor, jobs):
        cause = f"a jax runtime needs a replicated job with the label {_ANCESTOR}: trainer"
        yield Fault(WEBHOOK, cause, "spec.runtimeRef.name")
    if policy.has("flux") and not spec.has("trainer"):
        yield Fault(WEBHOOK, "a job with a flux runtime needs this", "spec.trainer")


def _traps(trainer: Fields, policy: Fields, jobs: Sequence[Fields]) -> Iterator[record.Trap]:
    given, path = trainer.child("resourcesPerNode"), "spec.trainer.resourcesPerNode"
    named = {*given.mapping("requests"), *given.mapping("limits")}
    is_empty = any(given.has(key) and not given.mapping(key) for key in ("requests", "limits"))
    if is_empty or policy.has("flux"):
        cause = "an empty map in resourcesPerNode" if is_empty else "a flux runtime"
        message = f"with {cause}, the job gets quota but stays suspended: Kueue's update of it is refused"
        fix = "remove the empty map" if is_empty else "use another runtime, or run the job without a queue"
        yield record.Trap(
            "admitted-but-suspended", path if is_empty else "spec.runtimeRef.name", message, fix
        )
    for each in (each for each in jobs if _takes_resources(each, trainer, policy)):
        name = shown(each.text("name", ""))
        if policy.has("mpi") and not _launcher_is_node(policy) and not _is_node(each):
            message = f"it goes to the MPI launcher, {name}, and the workers keep the runtime's resources"
            fix = "set the workers' resources in the runtime, or set mlPolicy.mpi.runLauncherAsNode there"
            yield record.Trap("resources-to-launcher", path, message, fix)
        for container in filter(
            _is_node, descend(each, ("template", "spec", "template", "spec")).children("containers")
        ):
            own = container.child("resources")
            if lost := ", ".join(
                sorted(map(str, {*own.mapping("requests"), *own.mapping("limits")} - named))
            ):
                message = (
                    f"it replaces all the resources that the runtime gives {name}, so its pods lose {lost}"
                )
                yield record.Trap("resources-replaced", path, message, f"repeat {lost} in resourcesPerNode")


def _start_order(job: Fields, roles: Sequence[Role]) -> dict[str, int]:
    runtime = runtime_of(job)
    jobs = _replicated_jobs(runtime) if runtime else ()
    return {role.name: 0 for role, each in zip(roles, jobs, strict=False) if each.items("dependsOn")}


def _progress(job: Fields) -> record.Progress:
    status, spec = job.child("status"), job.child("spec")
    active = any(each.integer("active", 0) > 0 for each in status.children("jobsStatus"))
    return record.Progress(
        record.by_conditions(status, "Complete", spec).ended, active and not record.is_suspended(spec)
    )


def _update(old: Fields, new: Fields) -> record.Update:
    fixed = [key for key in ("trainer", "runtimeRef") if differs(old, new, ("spec", key))]
    return record.Update(tuple(Fault(API_SERVER, "cannot be changed", f"spec.{key}") for key in fixed))


TRAIN_JOB = record.JobKind(
    version=f"{_GROUP}/v1alpha1",
    name="TrainJob",
    framework=f"{_GROUP}/trainjob",
    charged=_shape,
    real=_shape,
    queued_as=record.itself,
    start_order=_start_order,
    progress=_progress,
    update=_update,
    checks=("topology", "slice-size", "max-exec-time", "not-elastic"),
    workload_per_replica=False,
    child_label=None,
    is_general=False,
    patch_paths=record.IN_TEMPLATE,
    operator_gangs=None,
    tpu_hosts=record.TpuHosts("whole-slices"),
)
