"""LeaderWorkerSet."""

from accelsched.manifests._kinds.layout import Layout, Role, read_count, required_child
from accelsched.manifests._reading.fields import Fields
from accelsched.manifests._reading.schema import keys

_SPEC = keys("replicas leaderWorkerTemplate startupPolicy")
_GROUP = keys("size leaderTemplate workerTemplate")
_WORKER_INDEX = "leaderworkerset.sigs.k8s.io/worker-index"


def lws_layout(lws: Fields) -> Layout:
    """One replica's pods. The leader is a role of its own only if it has its own template."""
    spec = required_child(lws, "spec").spelt(_SPEC, _GROUP)
    group = required_child(spec, "leaderWorkerTemplate").spelt(_GROUP, _SPEC)
    size = read_count(group, "size", least=1)
    leader, worker = group.child("leaderTemplate"), required_child(group, "workerTemplate")
    roles = (
        (Role("leader", 1, leader), Role("worker", size - 1, worker, index_label=_WORKER_INDEX))
        if leader
        else (Role("main", size, worker, index_label=_WORKER_INDEX),)
    )
    return Layout(roles, replicas=read_count(spec, "replicas"))
