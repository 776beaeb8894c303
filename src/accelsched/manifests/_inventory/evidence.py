"""The cluster that the input shows: its objects, corrected by what Kueue recorded and marked with gaps."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from typing import TypeAlias

import attrs

from accelsched import quota
from accelsched._checks import counted, first_few
from accelsched.gang import Gang, PodShape, TaskGroup
from accelsched.manifests._documents import Object
from accelsched.manifests._inventory.absent import Absent
from accelsched.manifests._inventory.cluster import Setup
from accelsched.manifests._inventory.found import FoundJob
from accelsched.manifests._jobs import job_from
from accelsched.manifests._kinds.registry import JOB_KINDS
from accelsched.manifests._kueue.records import QueueRecord
from accelsched.manifests._reading.common_fields import set_aside
from accelsched.quota import Obstacle
from accelsched.quota._internal import stand_in_name
from accelsched.resources import ResourceMap

_Usage: TypeAlias = defaultdict[str, Counter[str]]
"""Amounts by flavor and resource."""

_LOWEST_PRIORITY = -(2**31)
_MAX_GAPS = 3


class Evidence:
    """Compares our accounting with each queue's status, and believes the status.

    Quota that a status shows as held, and no Workload explains, goes to a stand-in workload. It has the
    lowest priority, so a job that cannot preempt it could not preempt the real ones either.

    Args:
        running: The jobs that run with no Workload in the input.
        with_usage: False for a configuration that is read without its Workloads.

    Attributes:
        discrepancies: Each difference, in words.
    """

    def __init__(self, setup: Setup, running: Sequence[Object] = (), *, with_usage: bool = True) -> None:
        self.absent = Absent(setup)
        self.discrepancies: list[str] = []
        self._setup, self._roots = setup, setup.roots
        self._unseen: defaultdict[str, _Usage] = defaultdict(lambda: defaultdict(Counter))
        self._inactive: dict[str, str] = {}
        self._gaps: defaultdict[tuple[str, str], list[Obstacle]] = defaultdict(list)
        self.cluster = self._build()
        # While blockAdmission holds its scheduler, Kueue leaves the queues' status as it was.
        lags = setup.settings.block_admission and bool(self.cluster.running or setup.complete.has("Workload"))
        if setup.records or setup.local_records:
            self._compare(self.cluster.status(), with_usage=with_usage and not lags)
        for job in running:
            self._count(job)
        for source, faults in setup.unreadable.items():
            if any(not each.path.startswith("spec.podSets[") for each in faults):
                queue = source.manifest.child("status").child("admission").data.get("clusterQueue")
                self._lacks_usage(str(queue), f"Workload {source.key}")
        if self._unseen or self._inactive or self._gaps:
            self.cluster = self._build()

    def with_gaps(self, job: FoundJob) -> FoundJob:
        """The job, with a gap if the queue that it is sent to is absent."""
        if job.workload is None or job.state not in ("new", "waiting"):
            return job
        workload = self.absent.with_gaps(job.workload, job.message)
        return job if workload is job.workload else attrs.evolve(job, workload=workload)

    def _build(self) -> quota.Cluster:
        placed = {each.name for each in self._setup.flavors if each.topology}
        on_nodes = sorted(name for name, usage in self._unseen.items() if not placed.isdisjoint(usage))
        unplaced = f"the Workloads of cluster queue {first_few(on_nodes)}" if on_nodes else ""
        setup, absent, parts = self._setup, self.absent, self._setup.parts()
        parts["queues"] = [
            self._marked(queue, unplaced if placed.intersection(queue.flavor_names) else "")
            for queue in parts["queues"]
        ]
        parts["flavors"] += tuple(absent.flavors.values())
        parts["checks"] = (*parts["checks"], *absent.checks.values())
        parts["running"] += (_stand_in(name, usage) for name, usage in self._unseen.items())
        messages = {each.workload.key: each.message for each in setup.workloads if each.state == "waiting"}
        parts["waiting"] = [absent.with_gaps(each, messages.get(each.key, "")) for each in parts["waiting"]]
        if setup.uses_nodes and setup.complete.has("Node") and not setup.nodes:
            parts["settings"] = attrs.evolve(setup.settings, without_nodes="no-room")
        return quota.Cluster(**parts)

    def _marked(self, queue: quota.ClusterQueue, unplaced: str) -> quota.ClusterQueue:
        gaps = [*queue.gaps, *self.absent.of_queue(queue), *self._gaps.get(("queue", queue.name), ())]
        if queue.cohort:
            gaps += self._gaps.get(("cohort", self._roots[queue.cohort]), ())
        if unplaced:
            gaps.append(Obstacle("pods-absent", unplaced, queue.name))
        inactive = self._inactive.get(queue.name, "")
        return attrs.evolve(queue, gaps=dict.fromkeys(gaps), inactive=inactive) if gaps or inactive else queue

    def _in_tree(self, queue: quota.ClusterQueue, gap: Obstacle) -> None:
        """Note a gap on every queue that shares quota with this one."""
        gaps = self._gaps[("cohort", self._roots[queue.cohort]) if queue.cohort else ("queue", queue.name)]
        if sum(each.kind == gap.kind for each in gaps) < _MAX_GAPS:
            gaps.append(gap)

    def _say(self, queue: quota.ClusterQueue, text: str) -> None:
        self.discrepancies.append(f"Cluster queue {queue.name} {text}")

    def _compare(self, status: quota.Status, *, with_usage: bool) -> None:
        for name, record in self._setup.records.items():
            self._compare_state(self.cluster.queues[name], status.queues[name], record)
            if with_usage:
                self._compare_workloads(self.cluster.queues[name], status.queues[name], record)
        for key, record in self._setup.local_records.items() if with_usage else ():
            if status.local_queues[key].cluster_queue in status.queues:
                self._count_local(status.local_queues[key], record)

    def _compare_state(self, queue: quota.ClusterQueue, ours: quota.QueueStatus, record: QueueRecord) -> None:
        problems = [each for each in ours.problems if each.kind not in ("topology-missing", "cohort-cycle")]
        if record.is_active is False and not ours.problems:
            self._inactive[queue.name] = record.message or record.reason or "it gives no reason"
            self._say(queue, "reports that it is not active, and the input does not show why")
        elif record.is_active and problems:
            self._say(queue, f"reports that it is active, but {problems[0]}")
        if record.share is not None and not self.cluster.settings.fair_sharing:
            text = "it has a weightedShare, but the Configuration has fair sharing off"
            self._say(queue, f"reports that {text}")
            if queue.cohort and queue.preemption.reclaim_within_cohort != "Never":
                self._gaps["queue", queue.name].append(Obstacle("status-differs", text, queue.name))

    def _compare_workloads(
        self, queue: quota.ClusterQueue, ours: quota.QueueStatus, record: QueueRecord
    ) -> None:
        for text in self._compare_usage(queue, ours, record):
            self._say(queue, f"reports {text}")
        if queue.name not in self._unseen and (record.reserving or 0) > ours.reserving:
            # A status does not show what is held on a flavor that the queue no longer has.
            holders = counted(record.reserving or 0, "Workload")
            self._say(queue, f"reports {holders} with quota, where the input has {ours.reserving}")
            if queue.cohort and not self._setup.complete.has("Workload"):
                self._in_tree(queue, Obstacle("workload-absent", "a job", queue.name))
        if (lacking := (record.pending or 0) - ours.pending) > 0:
            self._say(queue, f"reports {record.pending} pending, where the input has {ours.pending}")
            gap = Obstacle("pending-absent", counted(lacking, "pending Workload"), queue.name)
            self._gaps["queue", queue.name].append(gap)
            if queue.strategy == "StrictFIFO":
                self._in_tree(queue, gap)

    def _compare_usage(
        self, queue: quota.ClusterQueue, ours: quota.QueueStatus, record: QueueRecord
    ) -> Iterator[str]:
        for row in ours.usage:
            recorded = record.reserved.get((row.flavor, row.resource))
            if recorded is None or recorded == row.reserved:
                continue
            more = recorded.amount(row.resource) - row.reserved.amount(row.resource)
            text = f"{recorded} {row.resource} reserved on {row.flavor}, where the input shows {row.reserved}"
            if more > 0:
                self._unseen[queue.name][row.flavor][row.resource] = more
            elif more < 0:
                self._in_tree(queue, Obstacle("status-differs", f"it shows {text}", queue.name))
            if more:
                yield text

    def _count_local(self, ours: quota.LocalQueueStatus, record: QueueRecord) -> None:
        """A ClusterQueue from a repository has no status, but a live LocalQueue's shows its own part."""
        for (flavor, resource), recorded in record.reserved.items():
            seen = ours.reserved_usage.get(flavor, ResourceMap()).amounts().get(resource, 0)
            if (more := recorded.amount(resource) - seen) > 0:
                self._unseen[ours.cluster_queue][flavor][resource] += more

    def _has_record(self, queue: str) -> bool:
        return queue in self._setup.records and bool(self._setup.records[queue].reserved)

    def _lacks_usage(self, name: str, holder: str) -> None:
        if name in self.cluster.queues and not self._has_record(name):
            self._in_tree(self.cluster.queues[name], Obstacle("workload-absent", holder, name))

    @cached_property
    def _emptied(self) -> quota.Cluster:
        return self.cluster.emptied()

    def _count(self, running: Object) -> None:
        """A running job holds what it would be given, if its queue has only one flavor to give it."""
        setup, kind = self._setup, JOB_KINDS[running.version, running.kind]
        local = self.cluster.local_queues.get(
            f"{running.namespace}/{setup.context.queue_of(running.manifest)}"
        )
        queue = self.cluster.queues.get(local.cluster_queue) if local else None
        if (
            local is None
            or queue is None
            or self._has_record(queue.name)
            or setup.complete.has("Workload", running.namespace)
        ):
            return
        if local.key in setup.local_records or not setup.scopes.of(running).is_managed:
            return
        with set_aside(running.manifest) as faults:
            job = job_from(running.manifest, kind, kind.charged(running.manifest), setup.context)
            workload = running.manifest.build(
                quota.Workload, "", job.gang, job.queue, namespace=job.namespace
            )
        decision = None if workload is None else quota.decide(self._emptied, workload)
        known = decision.otherwise if isinstance(decision, quota.Unknown) else decision
        is_sound = all(each.code == "priority-class-not-found" for each in faults)
        if (
            is_sound
            and isinstance(known, quota.Admit)
            and all(len(g.flavors) == 1 for g in queue.resource_groups)
        ):
            self._charge(queue.name, known.assignment.groups, job.replicas)
        else:
            self._lacks_usage(queue.name, f"the running {running.kind} {running.key}")

    def _charge(self, queue: str, groups: Iterable[quota.GroupAssignment], times: int) -> None:
        for group in groups:
            for resource, amount in group.usage.amounts().items():
                self._unseen[queue][group.flavors[resource]][resource] += amount * times


def _stand_in(queue: str, usage: _Usage) -> quota.Reservation:
    """One pod set for each flavor."""
    groups = [
        quota.GroupAssignment(flavor, 1, dict.fromkeys(amounts, flavor), ResourceMap.from_amounts(amounts))
        for flavor, amounts in usage.items()
    ]
    gang = Gang(
        TaskGroup(each.name, 1, PodShape({name: q for name, q in each.usage.items() if name != "pods"}))
        for each in groups
    )
    workload = quota.Workload(stand_in_name(queue), gang, queue, priority=_LOWEST_PRIORITY, created=0.0)
    return quota.Reservation(workload, quota.Assignment(queue, groups), pods_ready=True)
