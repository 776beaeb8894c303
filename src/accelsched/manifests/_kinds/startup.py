"""Which pods an operator creates only once others run. A gang that waited for those would never start."""

from collections.abc import Sequence

from accelsched.manifests._kinds.layout import Role, annotation, read_count
from accelsched.manifests._reading.fields import Fields

LWS_EXCLUSIVE = "leaderworkerset.sigs.k8s.io/exclusive-topology"
JOBSET_EXCLUSIVE = "alpha.jobset.sigs.k8s.io/exclusive-topology"
_JOBSET_BY_SELECTOR = "alpha.jobset.sigs.k8s.io/node-selector"


def late_roles(job: Fields, roles: Sequence[Role]) -> set[str]:
    """The names of the roles whose pods do not exist from the start."""
    spec = job.child("spec")
    match job.text("kind", ""):
        case "SparkApplication":
            return {"executor"}
        case "RayJob":
            return {role.name for role in roles if role.template.path == "spec.submitterPodTemplate"}
        case "MPIJob" if spec.text("launcherCreationPolicy", "") == "WaitForWorkersReady":
            return {"launcher"} if any(role.name == "worker" and role.count for role in roles) else set()
        case "JobSet" if spec.child("startupPolicy").text("startupPolicyOrder", "") == "InOrder":
            return {role.name for role in [each for each in roles if each.count][1:]}
        case "JobSet":
            jobs = zip(roles, spec.children("replicatedJobs"), strict=True)
            return {role.name for role, each in jobs if each.items("dependsOn")}
    return {"worker"} if _leader_goes_first(job) else set()


def leading_pods(job: Fields, roles: Sequence[Role]) -> dict[str, int]:
    """The roles whose template also makes pods that come later, each with how many go first."""
    spec = job.child("spec")
    if len(roles) == 1 and _leader_goes_first(job):
        return {roles[0].name: read_count(spec, "replicas")}
    if job.text("kind", "") != "JobSet":
        return {}
    jobs = zip(roles, spec.children("replicatedJobs"), strict=True)
    return {role.name: read_count(each, "replicas") for role, each in jobs if _has_followers(job, each)}


def _has_followers(jobset: Fields, replicated: Fields) -> bool:
    """Whether JobSet's webhook refuses each Job's other pods until that of index 0 has a node."""
    owners = (jobset, replicated.child("template"))
    exclusive = [each for each in owners if annotation(each, JOBSET_EXCLUSIVE) is not None]
    return bool(exclusive) and all(annotation(each, _JOBSET_BY_SELECTOR) is None for each in exclusive)


def _leader_goes_first(job: Fields) -> bool:
    """Whether this is a LeaderWorkerSet that makes no worker until its leader is ready, or has a node."""
    return job.text("kind", "") == "LeaderWorkerSet" and (
        job.child("spec").text("startupPolicy", "") == "LeaderReady"
        or annotation(job, LWS_EXCLUSIVE) is not None
    )
