"""What a manifest does to the Workloads of a job that the cluster already holds."""

import attrs

from accelsched import quota


@attrs.frozen
class JobChange:
    """What becomes of a job's present Workloads when its manifest is applied.

    Attributes:
        summary: What changes, in words.
        stopped: The keys of the Workloads that are deleted, whether they run or wait.
        shrunk: The reservation that takes the place of its own: that of an elastic job that is scaled down,
            or the same one at another priority.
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
        # A Workload that is on hold is in no queue, and so not in the cluster.
        queued = [key for key in self.stopped if key in cluster.running or key in cluster.waiting]
        return cluster.cancel(*queued) if queued else cluster
