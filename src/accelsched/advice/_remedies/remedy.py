"""A remedy: changes that have been tried together, and the decision that they give."""

from collections.abc import Iterable
from typing import NamedTuple, TypeAlias

import attrs

from accelsched.advice._remedies.cluster_changes import (
    CoverResource,
    Finish,
    LabelNamespace,
    RaiseQuota,
    Resume,
    SelectNamespace,
)
from accelsched.advice._remedies.job_changes import (
    Activate,
    Actor,
    DropSelector,
    MoveQueue,
    PreferTopology,
    RaisePriority,
    Shrink,
    Tolerate,
)
from accelsched.quota import Cluster, Decision, Workload, predict
from accelsched.quota._internal import start

JobEdit: TypeAlias = Shrink | MoveQueue | RaisePriority | Tolerate | DropSelector | PreferTopology | Activate
ClusterEdit: TypeAlias = RaiseQuota | CoverResource | SelectNamespace | LabelNamespace | Resume | Finish
Change: TypeAlias = JobEdit | ClusterEdit


def applied(changes: Iterable[Change], cluster: Cluster, workload: Workload) -> tuple[Cluster, Workload]:
    for change in changes:
        if isinstance(change, JobEdit):
            workload = change.apply(workload)
        else:
            cluster = change.apply(cluster)
    return cluster, workload


@attrs.frozen
class Remedy:
    """What would get a workload in.

    Attributes:
        changes: All that must change, in order. There are several if several things are wrong.
        decision: What `quota.predict` says after them: `Admit` or `Preempt`; `Wait`, for a workload that
            was `Never`; or `Unknown`, if it is one of these on quota alone and no nodes are given.
        actor: `owner` if the job's owner can make all the changes, else `administrator`.
    """

    changes: tuple[Change, ...]
    decision: Decision
    actor: Actor = attrs.field(init=False)

    @actor.default
    def _actor(self) -> Actor:
        return "owner" if all(each.actor == "owner" for each in self.changes) else "administrator"

    def apply(self, cluster: Cluster, workload: Workload) -> tuple[Cluster, Workload]:
        """The cluster and the workload with the changes made, ready for `quota.predict`."""
        return applied(self.changes, cluster, workload)

    def __str__(self) -> str:
        return ", and ".join(map(str, self.changes))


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
