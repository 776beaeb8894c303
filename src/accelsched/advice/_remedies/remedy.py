"""A remedy: changes that have been tried together, and the decision that they give."""

from collections.abc import Iterable, Sequence
from itertools import islice, repeat
from typing import NamedTuple, TypeAlias

import attrs

from accelsched._checks import first_few
from accelsched.advice._remedies.cluster_changes import (
    AllowPreemption,
    CoverResource,
    Finish,
    LabelNamespace,
    RaiseQuota,
    Resume,
    SelectNamespace,
)
from accelsched.advice._remedies.edit import Edit
from accelsched.advice._remedies.job_changes import (
    Activate,
    Actor,
    DropSelector,
    MoveQueue,
    PreferTopology,
    RaisePriority,
    SetTopology,
    Shrink,
    Tolerate,
)
from accelsched.quota import Cluster, Decision, Workload, predict
from accelsched.quota._internal import Trials

OwnerChange: TypeAlias = (
    Shrink | MoveQueue | RaisePriority | Tolerate | DropSelector | PreferTopology | SetTopology | Activate
)
AdministratorChange: TypeAlias = (
    RaiseQuota | CoverResource | SelectNamespace | LabelNamespace | Resume | AllowPreemption | Finish
)
Change: TypeAlias = OwnerChange | AdministratorChange


def applied(changes: Iterable[Change], cluster: Cluster, workload: Workload) -> tuple[Cluster, Workload]:
    for change in changes:
        if isinstance(change, OwnerChange):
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
        edits: The changes in the manifests' own terms. Only `explain` knows them, and only if the input has
            every manifest that must change. To let workloads finish takes no edit.
    """

    changes: tuple[Change, ...]
    decision: Decision
    actor: Actor = attrs.field(init=False)
    edits: tuple[Edit, ...] = attrs.field(default=(), kw_only=True)
    _edit_counts: tuple[int, ...] = attrs.field(default=(), kw_only=True, repr=False)
    """How many of the edits each change makes."""

    @actor.default
    def _actor(self) -> Actor:
        return "owner" if all(each.actor == "owner" for each in self.changes) else "administrator"

    def apply(self, cluster: Cluster, workload: Workload) -> tuple[Cluster, Workload]:
        """The cluster and the workload with the changes made, ready for `quota.predict`."""
        return applied(self.changes, cluster, workload)

    def __str__(self) -> str:
        """Each change, and then the job's edits for it. An administrator's changes name their fields."""
        edits, parts = iter(self.edits), []
        for change, count in zip(self.changes, self._edit_counts or repeat(0), strict=False):
            own = list(islice(edits, count))
            if isinstance(change, RaiseQuota) and own:  # Its words say where the field is.
                parts.append(f"{change} ({own[0].path[-1]})")
            elif own and change.actor == "owner":
                objects = dict.fromkeys(each.object for each in own)
                is_elsewhere = len(objects) > 1 or own[0].object.partition("/")[0].endswith("TrainingRuntime")
                where = f"in {first_few(objects, 3)}: " if is_elsewhere else ""
                parts.append(f"{change} ({where}{first_few(dict.fromkeys(map(str, own)), 3)})")
            else:
                parts.append(str(change))
        return ", and ".join(parts)


class Case(NamedTuple):
    """A cluster and a workload after some changes, and what is predicted for it then.

    Attributes:
        replicas: The keys of the waiting workloads that come from the same manifest, and so change with it.
    """

    cluster: Cluster
    workload: Workload
    decision: Decision
    changes: tuple[Change, ...] = ()
    replicas: tuple[str, ...] = ()

    def _applied(self, changes: Sequence[Change]) -> tuple[Cluster, Workload]:
        cluster, workload = applied(changes, self.cluster, self.workload)
        if self.replicas and (own := [each for each in changes if isinstance(each, OwnerChange)]):
            changed = [applied(own, cluster, cluster.waiting[key])[1] for key in self.replicas]
            cluster = cluster.cancel(*self.replicas).submit(*changed)
        return cluster, workload

    def after(self, *changes: Change) -> "Case":
        cluster, workload = self._applied(changes)
        decision = predict(cluster, workload)
        return self._replace(
            cluster=cluster, workload=workload, decision=decision, changes=self.changes + changes
        )

    def started_by(self, change: Change, trials: Trials) -> Remedy | None:
        """The remedy, if one more change lets the workload in and the search has work left to see that."""
        decision = None if trials.are_spent else trials.start(*self._applied([change]))
        return None if decision is None else Remedy((*self.changes, change), decision)

    def remedy(self) -> Remedy:
        return Remedy(self.changes, self.decision)
