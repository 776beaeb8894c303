"""What was found in a set of manifests."""

import attrs

from accelsched import quota
from accelsched._frozen import EMPTY, FrozenMap
from accelsched.manifests._inventory.sources import Sources
from accelsched.manifests._kueue.observed import State


@attrs.frozen
class JobUpdate:
    """What becomes of a job's present Workloads when its manifest is applied.

    Attributes:
        summary: What changes, in words.
        stopped: The keys of the Workloads that are deleted, whether they run or wait.
        reservation: What takes the place of the job's own: that of an elastic job that is scaled down,
            or the same one at another priority.
        joined: The quota that a new pod's group holds already, so that the pod needs no more.
    """

    summary: str
    stopped: tuple[str, ...] = ()
    reservation: quota.Reservation | None = None
    joined: quota.Assignment | None = None

    def apply(self, cluster: quota.Cluster) -> quota.Cluster:
        """The cluster just before the job's new Workloads, if it gets any, are submitted."""
        if self.reservation is not None:
            workload, assignment = self.reservation.workload, self.reservation.assignment
            cluster = cluster.cancel(workload.key).reserve(workload, assignment, now=self.reservation.since)
        # A Workload that is on hold is in no queue, and so not in the cluster.
        queued = [key for key in self.stopped if key in cluster.running or key in cluster.waiting]
        return cluster.cancel(*queued) if queued else cluster


@attrs.frozen
class FoundJob:
    """A job together with its Workload and its child objects, or one replica of a job of many Workloads.

    Attributes:
        key: `namespace/name`: the job's name if there is a job, else the Workload's.
        state: `new` if it is not submitted yet; `waiting` if it is in a queue; `held` if it is gated, is
            on hold or awaits an admission check; `refused` if the cluster would refuse it or never make
            a Workload for it; else `running`, `finished`, `unmanaged` or `unknown`.
        workload: What it asks of the cluster, where that was read.
        reasons: What holds it, or why it is refused or unknown.
        message: What Kueue last recorded about it.
        note: Why it is unmanaged, or what else there is to say.
        aliases: Other keys that mean it: those of its Workload, its whole job or its pods.
        replica_of: The key of the job, such as a Deployment, of which it is one of several replicas.
        change: What its manifest does to the job that the cluster holds. Of replicas, the first has it.
    """

    key: str
    kind: str
    state: State
    workload: quota.Workload | None = None
    reasons: tuple[quota.Reason, ...] = ()
    message: str = ""
    note: str = ""
    aliases: tuple[str, ...] = ()
    replica_of: str | None = None
    change: JobUpdate | None = None


@attrs.frozen(kw_only=True, repr=False)
class Inventory:
    """A cluster and the jobs around it.

    Attributes:
        cluster: The queues, with the Workloads that hold quota or wait for it. New jobs are not in it.
        jobs: Those with a Workload, then those without, each in the order given.
        namespace: The namespace of whatever named none.
        assumptions: What had to be assumed, in words.
        configuration: The object from which the settings were read; `None` if they are Kueue's defaults.
        settings: The settings used, in words, under Kueue's names for them.
        priority_classes: The value of each class that a job could be given: the WorkloadPriorityClasses,
            which override the pods' own, or with none the PriorityClasses other than the system's.
        passed_over: How many objects of each kind have no bearing on admission, or are not read.
        discrepancies: Where a queue's recorded status differs from what follows from the objects, in words.
        listed_at: When `accelsched dump` listed the objects, in seconds since 1970; `None` for other input.
    """

    cluster: quota.Cluster
    jobs: tuple[FoundJob, ...]
    namespace: str
    assumptions: tuple[str, ...]
    configuration: str | None
    settings: FrozenMap[str, str]
    priority_classes: FrozenMap[str, int]
    passed_over: FrozenMap[str, int]
    discrepancies: tuple[str, ...] = ()
    listed_at: float | None = None
    _alternatives: "tuple[Inventory, ...]" = ()
    """The same input as it reads with each of several LimitRanges giving the defaults."""
    _sources: Sources = attrs.Factory(Sources)
    _topics: FrozenMap[str, tuple[str, ...]] = EMPTY
    """What an assumption is about, so that it is shown only beside answers that are. Any other always is."""

    def __repr__(self) -> str:
        return f"<Inventory of {len(self.jobs)} jobs around {self.cluster!r}>"
