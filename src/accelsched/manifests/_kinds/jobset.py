"""JobSet."""

from collections.abc import Sequence

from accelsched.manifests._kinds import record
from accelsched.manifests._kinds.job import COMPLETION_INDEX, parallelism_of, pods_at_once
from accelsched.manifests._reading.common_fields import annotation, read_count, required_child
from accelsched.manifests._reading.fields import Fields
from accelsched.manifests._reading.schema import TEMPLATE, keys

JOBSET_EXCLUSIVE = "alpha.jobset.sigs.k8s.io/exclusive-topology"
_BY_SELECTOR = "alpha.jobset.sigs.k8s.io/node-selector"


def _shape(jobset: Fields) -> record.JobShape:
    """One role for each replicated job."""
    spec = required_child(jobset, "spec").no_typos(
        keys("replicatedJobs startupPolicy suspend managedBy"), ("replicas",)
    )
    spec.require("replicatedJobs")
    return record.JobShape(tuple(map(_role, spec.children("replicatedJobs"))))


def _role(replicated: Fields) -> record.Role:
    replicated.no_typos(keys("name replicas template dependsOn"))
    replicas = read_count(replicated.require("name"), "replicas")
    spec = required_child(required_child(replicated, "template").no_typos(TEMPLATE, ("replicas",)), "spec")
    return record.Role(
        replicated.text("name", "").lower(),
        replicas * pods_at_once(spec),
        required_child(spec, "template"),
        index_label=COMPLETION_INDEX,
        sub_groups=("jobset.sigs.k8s.io/job-index", replicas),
        size=record.Size((*replicated.steps, "replicas"), pods_at_once(spec))
        if replicas > 1
        else parallelism_of(spec, in_step=True),
    )


def _start_order(jobset: Fields, roles: Sequence[record.Role]) -> dict[str, int]:
    spec = jobset.child("spec")
    jobs = list(zip(roles, spec.children("replicatedJobs"), strict=True))
    if spec.child("startupPolicy").text("startupPolicyOrder", "") == "InOrder":
        late = [role for role in roles if role.count][1:]
    else:
        late = [role for role, each in jobs if each.items("dependsOn")]
    leaders = {role.name: _first_pods(jobset, role, each) for role, each in jobs if role.count}
    return leaders | {role.name: 0 for role in late}


def _first_pods(jobset: Fields, role: record.Role, replicated: Fields) -> int:
    return read_count(replicated, "replicas") if _has_followers(jobset, replicated) else role.count


def _real_shape(jobset: Fields) -> record.JobShape:
    """The roles in stages. Those of one stage wait, perhaps through others, for the same jobs to end."""
    shape = _shape(jobset)
    completed: dict[str, frozenset[str]] = {}
    stages: dict[frozenset[str], dict[str, int]] = {}
    for role, replicated in zip(shape.roles, jobset.child("spec").children("replicatedJobs"), strict=True):
        awaited = {
            each.text("name", "").lower(): each.text("status", "")
            for each in replicated.children("dependsOn")
        }
        direct = frozenset(name for name, status in awaited.items() if status == "Complete")
        completed[role.name] = direct.union(*(completed.get(name, ()) for name in awaited))
        stage = stages.setdefault(completed[role.name], {})
        stage[role.name] = _first_pods(jobset, role, replicated) if stage.keys().isdisjoint(awaited) else 0
    if len(stages) < 2:
        return shape
    why = "its stages follow one another by dependsOn: Complete, and never run together"
    return shape._replace(gang_policy=record.GangPolicy(stages=tuple(stages.values()), why_parted=why))


def _has_followers(jobset: Fields, replicated: Fields) -> bool:
    """Whether JobSet's webhook refuses each Job's other pods until that of index 0 has a node."""
    owners = (jobset, replicated.child("template"))
    exclusive = [each for each in owners if annotation(each, JOBSET_EXCLUSIVE) is not None]
    return bool(exclusive) and all(annotation(each, _BY_SELECTOR) is None for each in exclusive)


def _progress(jobset: Fields) -> record.Progress:
    status = jobset.child("status")
    ended, running = record.by_conditions(status, "Completed", jobset.child("spec"))
    return record.Progress(ended or bool(status.text("terminalState", "")), running)


JOBSET = record.JobKind(
    version="jobset.x-k8s.io/v1alpha2",
    name="JobSet",
    framework="jobset.x-k8s.io/jobset",
    charged=_shape,
    real=_real_shape,
    queued_as=record.itself,
    update=record.any_update,
    start_order=_start_order,
    progress=_progress,
    checks=("topology", "slice-size", "pod-set-groups", "max-exec-time", "not-elastic", "container-names"),
    workload_per_replica=False,
    child_label=None,
    is_general=False,
    patch_paths=record.IN_TEMPLATE,
    operator_gangs=None,
    tpu_hosts=record.TpuHosts("replicated-jobs"),
)
