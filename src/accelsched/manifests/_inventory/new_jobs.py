"""The Workloads that a job would get if it were submitted now."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import attrs

from accelsched import quota
from accelsched._checks import shown
from accelsched.manifests._documents import Object
from accelsched.manifests._inventory import pod_groups
from accelsched.manifests._inventory.cluster import Setup
from accelsched.manifests._inventory.found import FoundJob
from accelsched.manifests._jobs import Job
from accelsched.manifests._kinds.pod import POD_GROUP, is_pod
from accelsched.manifests._kinds.registry import JOB_KINDS
from accelsched.manifests._kueue.deadlines import time_limit_of_job
from accelsched.manifests._kueue.observed import State, admission_gates
from accelsched.manifests._kueue.workloads import gates_on
from accelsched.manifests._reading.complete import QUEUED_POD
from accelsched.manifests._submission.outcome import submit
from accelsched.manifests._submission.scope import Scope

MAX_REPLICAS = 10_000


class _Queued(NamedTuple):
    """The object that Kueue queues for a job, and how many equal ones there are."""

    source: Object
    scope: Scope
    number: int = 1


class NewJobs:
    """Judges jobs that have no Workload yet, and gives their workloads names that are free."""

    def __init__(self, setup: Setup) -> None:
        self.assumptions: list[str] = []
        self.members: dict[str, Sequence[pod_groups.Member]] = {}
        """The pods of each group that has been judged, by the group's key."""
        self._setup = setup
        self._taken = {each.source.key for each in setup.workloads}

    def of(self, each: Object) -> list[FoundJob]:
        """One for each Workload that the job gets, or else one that says why it gets none.

        With no replicas there are none. After bad input, which is noted, the result means nothing.
        """
        queued, scope, number = self._queued(each)
        is_delegated = queued.kind != each.kind
        if is_delegated and (refused := self._own_rejections(each)):
            return [FoundJob(each.key, each.kind, "refused", reasons=refused)]
        job = self._submit(queued, scope) if number else None
        if isinstance(job, FoundJob):
            reasons = (
                (_as_held(reason, queued.kind) for reason in job.reasons) if is_delegated else job.reasons
            )
            return [attrs.evolve(job, kind=each.kind, reasons=tuple(reasons))]
        if job is None:
            return []
        if is_pod(queued.kind) and queued.marked(POD_GROUP):
            return self._merged(each, [pod_groups.Member(queued, job, number)])
        if number * job.replicas > MAX_REPLICAS:
            each.manifest.fault(
                "spec.replicas", "too-large", f"at most {MAX_REPLICAS} replicas can be judged"
            )
            return []
        return self._workloads(each, queued, job, number * job.replicas)

    def of_group(self, name: str, pods: Sequence[Object]) -> list[FoundJob]:
        """The same for the pods of a group, which share one Workload."""
        first, members = pods[0], []
        group = Object(first.version, first.kind, first.namespace, name, first.manifest, first.metadata)
        aliases = tuple(pod.key for pod in pods)
        for pod in pods:
            job = self._submit(pod, self._setup.scopes.of(pod))
            if isinstance(job, FoundJob):
                return [attrs.evolve(job, key=group.key, aliases=aliases)]
            members.append(pod_groups.Member(pod, job, 1))
        self.members[group.key] = members
        return [attrs.evolve(each, aliases=aliases) for each in self._merged(group, members)]

    def _queued(self, each: Object) -> _Queued:
        """Follow what controllers make of a job, such as a CronJob's Job and that Job's Pods."""
        kind, setup = JOB_KINDS[each.version, each.kind], self._setup
        scope = setup.scopes.of(each)
        is_managed = kind.framework is not None and scope.is_managed
        children = kind.queued_as(
            each.manifest, (setup.context.queue_of(each.manifest) or "") if is_managed else None
        )
        if children is None:
            return _Queued(each, scope)
        made = children.manifest
        version, name = made.text("apiVersion", ""), made.text("kind", "")
        child = Object(version, name, each.namespace, each.name, made, made.child("metadata"))
        child.applied_to = each.applied_to if name == each.kind else None
        queued = self._queued(child)
        return queued._replace(number=queued.number * children.number)

    def _own_rejections(self, each: Object) -> tuple[quota.Rejection, ...]:
        """Why an object is refused before it makes any children. Its pods' own faults are left out."""
        found = submit(each, self._setup.scopes.of(each), self._setup.context).rejections
        return tuple(
            one
            for one in found
            if one.by == "api-server" or (one.by == "kueue-webhook" and one.path.startswith("metadata"))
        )

    def _submit(self, each: Object, scope: Scope) -> Job | FoundJob:
        """The job as Kueue sees it or, if it gets no Workload, the whole answer."""
        job, rejections, doubts = submit(each, scope, self._setup.context)
        if rejections:
            return FoundJob(each.key, each.kind, "refused", reasons=rejections)
        if job is None:
            doubts += scope.doubts
            state: State = "unknown" if doubts else "unmanaged"
            return FoundJob(each.key, each.kind, state, reasons=doubts, note=scope.note)
        return job

    def _merged(self, each: Object, members: Sequence[pod_groups.Member]) -> list[FoundJob]:
        merged = pod_groups.merge(members, self._setup.context)
        if isinstance(merged, Job):
            return self._workloads(each, members[0].pod, merged, 1)
        if isinstance(merged, quota.Rejection):
            return [FoundJob(each.key, each.kind, "refused", reasons=(merged,))]
        is_certain = not is_pod(each.kind) or any(
            self._setup.complete.has(kind, each.namespace) for kind in (each.kind, QUEUED_POD)
        )
        missing = quota.Obstacle("on-hold" if is_certain else "depends-on", merged)
        return [FoundJob(each.key, each.kind, "held" if is_certain else "unknown", reasons=(missing,))]

    def _workloads(self, each: Object, queued: Object, job: Job, number: int) -> list[FoundJob]:
        self.assumptions += job.assumptions
        if not each.metadata.has("name"):
            self.assumptions.append(f"{each.kind} {each.key} is named after its generateName")
        if job.queue and not (each.has_queue or queued.has_queue):
            self.assumptions.append(
                f"{each.kind} {each.key} names no queue, and goes to the LocalQueue {shown(job.queue)}"
            )
        holds = admission_gates(queued, self._setup.configuration)
        workload = each.manifest.build(
            quota.Workload,
            each.name,
            job.gang,
            job.queue or "",
            namespace=each.namespace,
            priority=job.priority,
            time_limit=time_limit_of_job(queued.metadata),
            violations=map(str, job.violations),
            unmodelled=(*job.unmodelled, *gates_on(queued, job.gang, self._setup.configuration)),
            gaps=job.gaps,
            unusable_claims=job.unusable_claims,
        )
        found = FoundJob(each.key, each.kind, "held" if holds else "new", workload, holds)
        return [self._named(found, each.name)] if number == 1 else self.replicas(found, range(number))

    def replicas(self, job: FoundJob, indexes: Iterable[int]) -> list[FoundJob]:
        """Copies of a job, or of one of its replicas, with these indexes."""
        whole = job.replica_of or job.key
        job, name = attrs.evolve(job, aliases=(whole,), replica_of=whole), whole.partition("/")[2]
        return [self._named(job, f"{name}-{index}") for index in indexes]

    def _named(self, job: FoundJob, name: str) -> FoundJob:
        """Objects of different kinds may share a name, but workloads may not."""
        namespace, free = job.key.partition("/")[0], name
        while f"{namespace}/{free}" in self._taken:
            free = f"{job.kind.lower()}-{free}"
        self._taken.add(f"{namespace}/{free}")
        if job.workload and (job.workload.name, job.key) == (free, f"{namespace}/{name}"):
            return job
        workload = job.workload and attrs.evolve(job.workload, name=free)
        return attrs.evolve(job, key=f"{namespace}/{name}", workload=workload)

    def forget(self, jobs: Iterable[FoundJob]) -> None:
        """Free the names of workloads that are not submitted after all."""
        self._taken.difference_update(job.workload.key for job in jobs if job.workload)


def _as_held(reason: quota.Reason, child: str) -> quota.Reason:
    """An object whose children are refused is itself accepted, and never runs."""
    if not isinstance(reason, quota.Rejection) or reason.by == "no-workload":
        return reason
    return attrs.evolve(
        reason, by="no-workload", cause=f"{reason.cause}, so each {child} that it makes is refused"
    )
