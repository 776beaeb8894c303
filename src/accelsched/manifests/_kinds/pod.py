"""A plain Pod, which is its own template."""

from collections.abc import Callable

from accelsched.manifests._kinds import record
from accelsched.manifests._reading.common_fields import KUEUE, annotation
from accelsched.manifests._reading.fields import Fields
from accelsched.resources import PodResources
from accelsched.resources._internal import with_plain_pod_defaults

POD_GROUP = f"{KUEUE}pod-group-name"


def _shape(pod: Fields, with_defaults: Callable[[PodResources], PodResources]) -> record.JobShape:
    role = record.Role("main", 1, pod, index_label=f"{KUEUE}pod-group-pod-index", amend=(with_defaults,))
    grouped = POD_GROUP in pod.child("metadata").string_map("labels") or annotation(pod, POD_GROUP)
    return record.JobShape((role,), unmodelled=("pod groups",) if grouped else ())


def is_pod(kind: str) -> bool:
    """Whether a `kind` is that of pods, which are jobs of their own only if nothing else stands for them."""
    return kind == POD.name


def _progress(pod: Fields) -> record.Progress:
    phase = pod.child("status").text("phase", "")
    gates = [gate.text("name", "") for gate in pod.child("spec").children("schedulingGates")]
    return record.Progress(phase in ("Succeeded", "Failed"), bool(phase) and f"{KUEUE}admission" not in gates)


POD = record.JobKind(
    version="v1",
    name="Pod",
    framework="pod",
    charged=lambda pod: _shape(pod, with_plain_pod_defaults),
    real=lambda pod: _shape(pod, PodResources.with_api_defaults),
    start_order=record.all_at_once,
    progress=_progress,
    checks=(),
    workload_per_replica=False,
    child_label=None,
    patch_paths=record.IN_TEMPLATE,
    operator_gangs=None,
    tpu_hosts=record.TpuHosts("one-pod"),
)
