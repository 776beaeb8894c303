"""What a job's own status says of it. A job ends when Kueue's integration for its kind says that it has."""

from accelsched.manifests._kinds.layout import KUEUE
from accelsched.manifests._kueue.workloads import State
from accelsched.manifests._reading.documents import Object
from accelsched.manifests._reading.fields import Fields
from accelsched.manifests._reading.schema import conditions, is_true


def observed_state(job: Object) -> State | None:
    """`finished` or `running`, if the job's own status says so."""
    status = job.manifest.child("status")
    if not status.data:
        return None
    ended, started = _progress(job.kind, status)
    if ended:
        return "finished"
    return "running" if started and not _is_suspended(job.manifest.child("spec")) else None


def _progress(kind: str, status: Fields) -> tuple[bool, bool]:
    """Whether it has ended, and whether its operator has taken it up.

    A manifest printed by a Go program has a status full of zero values, which tells neither.
    """
    match kind:
        case "Pod":
            phase = status.text("phase", "")
            return phase in ("Succeeded", "Failed"), bool(phase)
        case "SparkApplication":
            phase = status.child("applicationState").text("state", "")
            return phase in ("COMPLETED", "FAILED", "SUBMISSION_FAILED"), bool(phase)
        case "RayJob":
            phase = status.text("jobDeploymentStatus", "")
            return phase in ("Complete", "Failed"), phase not in ("", "Suspended")
        case "RayCluster":
            return False, bool(status.text("state", "") or status.items("conditions"))
        case "LeaderWorkerSet":
            return False, status.integer("readyReplicas", 0) > 0
    found = conditions(status)
    success = {"Job": "Complete", "JobSet": "Completed"}.get(kind, "Succeeded")
    ended = is_true(found.get(success)) or is_true(found.get("Failed"))
    return ended or bool(status.text("terminalState", "")), any(status.data.values())


def _is_suspended(spec: Fields) -> bool:
    gated = any(gate.text("name", "") == f"{KUEUE}admission" for gate in spec.children("schedulingGates"))
    return gated or spec.boolean("suspend", False) or spec.child("runPolicy").boolean("suspend", False)
