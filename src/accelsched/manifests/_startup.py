"""Which pods an operator creates only once others run. A gang that waited for those would never start."""

from collections.abc import Sequence

from accelsched.manifests._fields import Fields
from accelsched.manifests._layout import Role, annotation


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
    return {"worker"} if leader_goes_first(job) else set()


def leader_goes_first(job: Fields) -> bool:
    """Whether this is a LeaderWorkerSet that makes no worker until its leader is ready, or has a node."""
    return job.text("kind", "") == "LeaderWorkerSet" and (
        job.child("spec").text("startupPolicy", "") == "LeaderReady"
        or annotation(job, "leaderworkerset.sigs.k8s.io/exclusive-topology") is not None
    )
