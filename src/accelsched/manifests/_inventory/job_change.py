"""What a manifest does to the Workloads of a job that the cluster already holds."""

import attrs

from accelsched import quota


@attrs.frozen
class JobChange:
    """What becomes of a job's present Workloads when its manifest is applied.

    Attributes:
        summary: What changes, in words.
        stopped: The keys of the Workloads that are deleted, whether they run or wait.
        shrunk: The smaller reservation of an elastic job that is scaled down.
        joined: The quota that a new pod's group holds already, so that the pod needs no more.
    """

    summary: str
    stopped: tuple[str, ...] = ()
    shrunk: quota.Reservation | None = None
    joined: quota.Assignment | None = None

    def apply(self, cluster: quota.Cluster) -> quota.Cluster:
        """The cluster just before the job's new Workloads, if it gets any, are submitted."""
        if self.shrunk is not None:
            workload, assignment = self.shrunk.workload, self.shrunk.assignment
            cluster = cluster.cancel(workload.key).reserve(workload, assignment, now=self.shrunk.since)
        return cluster.cancel(*self.stopped) if self.stopped else cluster
