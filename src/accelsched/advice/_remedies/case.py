"""A cluster and a workload on the way to a remedy."""

from typing import NamedTuple

from accelsched.advice._remedies.remedy import Change, Remedy, applied
from accelsched.quota import Cluster, Decision, Workload, predict
from accelsched.quota._internal import start


class Case(NamedTuple):
    """A cluster and a workload after some changes, and what is predicted for it then."""

    cluster: Cluster
    workload: Workload
    decision: Decision
    changes: tuple[Change, ...] = ()

    def after(self, *changes: Change) -> "Case":
        cluster, workload = applied(changes, self.cluster, self.workload)
        return Case(cluster, workload, predict(cluster, workload), self.changes + changes)

    def started_by(self, change: Change) -> Remedy | None:
        """The remedy, if one more change lets the workload in."""
        decision = start(*applied([change], self.cluster, self.workload))
        return None if decision is None else Remedy((*self.changes, change), decision)

    def remedy(self) -> Remedy:
        return Remedy(self.changes, self.decision)
