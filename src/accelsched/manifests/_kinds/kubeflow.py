"""Kubeflow's PyTorchJob, MPIJob, TFJob, JAXJob, XGBoostJob and PaddleJob."""

from collections.abc import Iterator, Sequence

import attrs

from accelsched._checks import shown, suggestion
from accelsched.errors import Fault
from accelsched.manifests._kinds import record
from accelsched.manifests._reading.common_fields import API_SERVER, read_count, required_child
from accelsched.manifests._reading.fields import Fields
from accelsched.manifests._reading.schema import keys
from accelsched.manifests._reading.walk import key_text
from accelsched.resources import Container

_OVERWRITTEN = (
    "If Kubeflow's operator runs with gang scheduling on, it makes a PodGroup of its own and overwrites "
    "these marks; set runPolicy.schedulingPolicy instead"
)
_WAIT_FOR_MASTER = Container({"cpu": "50m", "memory": "10Mi"})


def _shape(job: Fields, key: str, names: tuple[str, ...]) -> record.JobShape:
    """Those of the named roles that the mapping `key` has."""
    spec = required_child(job, "spec")
    spec.no_typos(keys(f"{key} runPolicy launcherCreationPolicy"), ("replicas", "schedulingPolicy"))
    replica_specs = required_child(spec, key)
    bounded = (
        *record.given_counts(spec.child("elasticPolicy"), "minReplicas", "maxReplicas"),
        *record.given_counts(spec.child("runPolicy").child("schedulingPolicy"), "minAvailable"),
    )
    roles = tuple(
        record.Role(
            name.lower(),
            read_count(replica.no_typos(keys("replicas template")), "replicas"),
            required_child(replica, "template"),
            index_label="training.kubeflow.org/replica-index",
            size=record.Size((*replica.steps, "replicas"), bounded=bounded if name == "Worker" else ()),
        )
        for name in names
        if (replica := replica_specs.child(name))
    )
    policy = spec.child("runPolicy").no_typos(keys("schedulingPolicy suspend"), ("priorityClass",))
    priority_class = (
        policy.child("schedulingPolicy").no_typos(keys("priorityClass")).text("priorityClass", "")
    )
    traps = (
        record.Trap(
            "role-not-charged",
            f"{replica_specs.path}.{other[:80]}",
            f"Kueue charges only {', '.join(names)}, in exactly that spelling, "
            f"and gives the pods of {shown(other)} no quota",
            f"rename the role{suggestion(other, names)}",
        )
        for other in map(key_text, replica_specs.data)
        if other not in names
    )
    return record.JobShape(
        roles,
        priority_class=(priority_class, "spec.runPolicy.schedulingPolicy.priorityClass"),
        traps=tuple(traps),
        at_creation=() if "Launcher" in names else tuple(_pod_level(roles)),
    )


def _pod_level(roles: Sequence[record.Role]) -> Iterator[Fault]:
    for spec in (role.template.child("spec") for role in roles):
        if spec.has("resources"):
            cause = "training-operator's schema has no pod-level resources; put them in a container"
            yield Fault(API_SERVER, cause, f"{spec.path}.resources")


def _with_policy(job: Fields, shape: record.JobShape) -> record.JobShape:
    """Follow the job's `schedulingPolicy`. Its `minAvailable` pods are taken from the roles in order."""
    policy, least = job.child("spec").child("runPolicy").child("schedulingPolicy"), {}
    if left := read_count(policy, "minAvailable", 0):
        for role in shape.roles:
            least[role.name] = min(role.count, left)
            left -= least[role.name]
        if left:
            cause = f"is above the job's {sum(least.values())} pods, so the gang could never start"
            policy.fault("minAvailable", "invalid", cause)
    gang_policy = record.GangPolicy(
        policy.path,
        policy.text("queue", "") or None,
        shape.priority_class[0],
        policy.resource_map("minResources"),
        read_count(policy, "scheduleTimeoutSeconds", 0) or None,
        least,
        overwritten=("", _OVERWRITTEN),
    )
    return shape._replace(gang_policy=gang_policy)


def _pytorch_shape(job: Fields) -> record.JobShape:
    return _shape(job, "pytorchReplicaSpecs", ("Master", "Worker"))


def _real_pytorch_shape(job: Fields) -> record.JobShape:
    """With a master, each worker gets an init container that waits for it."""
    shape = _pytorch_shape(job)
    workers = [role.adding(initial=(_WAIT_FOR_MASTER,)) for role in shape.roles[1:]]
    return _with_policy(job, shape._replace(roles=(*shape.roles[:1], *workers)))


def _mpi_shape(job: Fields) -> record.JobShape:
    return _shape(job, "mpiReplicaSpecs", ("Launcher", "Worker"))


def _mpi_start_order(job: Fields, roles: Sequence[record.Role]) -> dict[str, int]:
    waits = job.child("spec").text("launcherCreationPolicy", "") == "WaitForWorkersReady"
    return {"launcher": 0} if waits and any(role.name == "worker" and role.count for role in roles) else {}


def _progress(job: Fields) -> record.Progress:
    return record.by_conditions(job.child("status"), "Succeeded", job.child("spec").child("runPolicy"))


PYTORCH_JOB = record.JobKind(
    version="kubeflow.org/v1",
    name="PyTorchJob",
    framework="kubeflow.org/pytorchjob",
    charged=_pytorch_shape,
    real=_real_pytorch_shape,
    queued_as=record.itself,
    update=record.any_update,
    start_order=record.all_at_once,
    progress=_progress,
    checks=("topology", "slice-size", "max-exec-time", "not-elastic"),
    workload_per_replica=False,
    child_label=None,
    is_general=False,
    patch_paths=record.IN_TEMPLATE,
    operator_gangs=None,
    tpu_hosts=record.TpuHosts("whole-slices"),
)
MPI_JOB = attrs.evolve(
    PYTORCH_JOB,
    version="kubeflow.org/v2beta1",
    name="MPIJob",
    framework="kubeflow.org/mpijob",
    charged=_mpi_shape,
    real=lambda job: _with_policy(job, _mpi_shape(job)),
    start_order=_mpi_start_order,
    checks=("topology", "slice-size", "pod-set-groups", "max-exec-time", "not-elastic"),
)


def _like_pytorch(name: str, key: str, *roles: str) -> record.JobKind:
    def shape(job: Fields) -> record.JobShape:
        return _shape(job, key, roles)

    framework = f"kubeflow.org/{name.lower()}"
    return attrs.evolve(
        PYTORCH_JOB,
        name=name,
        framework=framework,
        charged=shape,
        real=lambda job: _with_policy(job, shape(job)),
        start_order=record.all_at_once,
    )


OTHERS = (
    _like_pytorch("TFJob", "tfReplicaSpecs", "Chief", "Master", "PS", "Worker", "Evaluator"),
    _like_pytorch("JAXJob", "jaxReplicaSpecs", "Worker"),
    _like_pytorch("XGBoostJob", "xgbReplicaSpecs", "Master", "Worker"),
    _like_pytorch("PaddleJob", "paddleReplicaSpecs", "Master", "Worker"),
)
