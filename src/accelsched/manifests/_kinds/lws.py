"""LeaderWorkerSet."""

from collections.abc import Sequence

from accelsched.errors import Fault
from accelsched.manifests._kinds import record
from accelsched.manifests._kinds.pod import serving_refusals
from accelsched.manifests._kinds.record import JobShape, Role
from accelsched.manifests._reading.common_fields import (
    QUEUE_LABEL,
    WEBHOOK,
    annotation,
    label,
    read_count,
    required_child,
)
from accelsched.manifests._reading.fields import Fields
from accelsched.manifests._reading.schema import keys

LWS = "leaderworkerset.sigs.k8s.io/"
LWS_EXCLUSIVE = f"{LWS}exclusive-topology"
WORKER_INDEX = f"{LWS}worker-index"

_SPEC = keys("replicas leaderWorkerTemplate startupPolicy")
_GROUP = keys("size leaderTemplate workerTemplate")


def lws_parts(lws: Fields) -> tuple[Fields, Fields, Fields, Fields]:
    """The `spec`, its `leaderWorkerTemplate`, and the templates of the leader and the workers.

    A leader with no template of its own has the workers'.
    """
    spec = required_child(lws, "spec").no_typos(_SPEC, _GROUP)
    group = required_child(spec, "leaderWorkerTemplate").no_typos(_GROUP, _SPEC)
    worker = required_child(group, "workerTemplate")
    return spec, group, group.child("leaderTemplate") or worker, worker


def _shape(lws: Fields) -> JobShape:
    """One replica's pods. The leader is a role of its own only if it has its own template."""
    spec, group, leader, worker = lws_parts(lws)
    size = read_count(group, "size", least=1)
    field, part = (*group.steps, "size"), group.child("subGroupPolicy").data.get("subGroupSize")
    part = part if type(part) is int and part > 0 else 1
    if leader is worker:
        sized = record.Size(field, multiple=(part, size % part))
        roles = [Role("main", size, worker, index_label=WORKER_INDEX, size=sized)]
    else:
        sized = record.Size(field, others=1, multiple=(part, (size - 1) % part))
        roles = [
            Role("leader", 1, leader),
            Role("worker", size - 1, worker, index_label=WORKER_INDEX, size=sized),
        ]
    return JobShape(tuple(roles), replicas=read_count(spec, "replicas"))


def _start_order(lws: Fields, roles: Sequence[Role]) -> dict[str, int]:
    """Workers wait for their leader to be ready under `LeaderReady`, and to have a node if exclusive."""
    spec = lws.child("spec")
    if spec.text("startupPolicy", "") != "LeaderReady" and annotation(lws, LWS_EXCLUSIVE) is None:
        return {}
    return {"worker": 0, "main": max(1, read_count(spec, "replicas"))}


def _update(old: Fields, new: Fields) -> record.Update:
    templates = [("spec", "leaderWorkerTemplate", key) for key in ("leaderTemplate", "workerTemplate")]
    refusals = list(serving_refusals(old, new, *templates))
    if label(old, QUEUE_LABEL) and len({lws_parts(each)[1].integer("size", 1) for each in (old, new)}) > 1:
        refusals.append(
            Fault(WEBHOOK, "Kueue does not let this field change", "spec.leaderWorkerTemplate.size")
        )
    return record.Update(tuple(refusals), keeps_workload=True)


LEADER_WORKER_SET = record.JobKind(
    version="leaderworkerset.x-k8s.io/v1",
    name="LeaderWorkerSet",
    framework="leaderworkerset.x-k8s.io/leaderworkerset",
    charged=_shape,
    real=_shape,
    queued_as=record.itself,
    update=_update,
    start_order=_start_order,
    progress=lambda lws: record.Progress(False, lws.child("status").integer("readyReplicas", 0) > 0),
    checks=("topology", "slice-size", "pod-set-groups", "not-elastic", "any-namespace"),
    workload_per_replica=True,
    child_label=f"{LWS}name",
    is_general=False,
    patch_paths=record.IN_TEMPLATE,
    operator_gangs=None,
    tpu_hosts=record.TpuHosts("leader-groups"),
)
