"""What a replay must be told because a cluster does not record it."""

from collections.abc import Mapping
from typing import NamedTuple, TypedDict

from accelsched._checks import check_choice, check_duration
from accelsched.errors import Fault, refuse
from accelsched.quota._arguments import expect
from accelsched.quota._cluster import Cluster
from accelsched.quota._workload import Assignment


class ReplayOptions(TypedDict, total=False):
    """The keywords of `simulate` that the functions built on it pass on."""

    requeue_delay: float
    checkpoint: float | None
    provisioning: Mapping[str, float] | float
    now: float | None


class Model(NamedTuple):
    """The same, checked, with `provisioning` by flavor and `now` filled in."""

    requeue_delay: float
    checkpoint: float | None
    provisioning: Mapping[str, float]
    now: float

    @staticmethod
    def of(
        cluster: Cluster,
        requeue_delay: float = 30,
        checkpoint: float | None = None,
        provisioning: Mapping[str, float] | float = 0,
        now: float | None = None,
    ) -> "Model":
        expect(cluster, Cluster, "cluster")
        faults = check_duration(requeue_delay, "requeue_delay") + check_duration(now or 0, "now")
        if checkpoint is not None:
            faults += check_duration(checkpoint, "checkpoint")
            faults += [Fault("invalid", "must be above 0", "checkpoint")] * (checkpoint == 0)
        if not isinstance(provisioning, Mapping):
            refuse(faults + check_duration(provisioning, "provisioning"))
            provisioning = dict.fromkeys(cluster.flavors if provisioning else (), provisioning)
        for flavor, delay in provisioning.items():
            faults += check_choice(flavor, cluster.flavors, "provisioning")
            faults += check_duration(delay, f"provisioning[{flavor}]")
        refuse(faults)
        return Model(requeue_delay, checkpoint, provisioning, latest_time(cluster) if now is None else now)

    def provisioning_of(self, assignment: Assignment) -> float:
        """How long a job waits for its nodes: the longest delay of its flavors."""
        flavors = (name for group in assignment.groups for name in group.flavors.values())
        return max((self.provisioning.get(name, 0) for name in flavors), default=0)


def latest_time(cluster: Cluster) -> float:
    """The latest time at which a workload of the cluster was created, given quota, admitted or evicted."""
    state = cluster._state
    timers = {record.workload.timers for _, record in state.index.items()}
    return max(state.now, state.newest, *(max(e.admitted_at or 0, e.unready_at or 0) for e in timers))
