"""Jobs that have no Workload: whether they have run, whether Kueue would take them, and as what."""

from collections import Counter
from collections.abc import Iterator

from accelsched import quota
from accelsched._checks import shown
from accelsched.manifests._documents import Object
from accelsched.manifests._inventory.cluster import Setup
from accelsched.manifests._inventory.found import FoundJob
from accelsched.manifests._inventory.owners import Owners
from accelsched.manifests._jobs import Job
from accelsched.manifests._kinds.pod import POD_GROUP, is_pod
from accelsched.manifests._kinds.registry import observed_state
from accelsched.manifests._kueue.configuration import embedded_keys
from accelsched.manifests._kueue.deadlines import time_limit_of_job
from accelsched.manifests._kueue.workloads import State, admission_gates, gates_on
from accelsched.manifests._reading.common_fields import QUEUE_LABEL
from accelsched.manifests._submission.outcome import submit

MAX_REPLICAS = 10_000


class Unsubmitted:
    """Sorts the objects that no Workload stands for into jobs, and kinds that are passed over."""

    def __init__(self, setup: Setup, owners: Owners) -> None:
        self.passed_over: Counter[str] = Counter()
        self.assumptions: list[str] = []
        self.uncounted: list[str] = []
        """The running jobs that must hold quota, though no Workload says how much."""
        self._setup = setup
        self._owners = owners
        self._taken = {each.source.key for each in setup.workloads}
        self._bound = {each.manifest for each in setup.bound}
        self._pod_groups: set[str] = set()

    def read(self, each: Object) -> list[FoundJob]:
        """The jobs that an object stands for: as a rule one or none."""
        if embedded_keys(each) or self._owners.is_counted(each):
            return []
        is_plain_child = is_pod(each.kind) and each.metadata.items("ownerReferences") and not each.has_queue
        if is_plain_child or not (each.is_job or _names_a_queue(each)):
            if each.manifest not in self._bound:
                self.passed_over[each.kind] += 1
            return []
        if not each.is_job:
            return [
                _unknown(
                    each, quota.Obstacle("not-modelled", f"the kind {each.kind} ({each.version})", each.key)
                )
            ]
        if group := is_pod(each.kind) and each.has_queue and each.marked(POD_GROUP):
            return self._pod_group(each, f"{each.namespace}/{group}")
        # Beside a live cluster's queues, a job that it has not stored is new, and its status a leftover.
        if (each.is_stored or not self._setup.is_live) and (state := observed_state(each.manifest)):
            if state == "running" and each.has_queue:
                self.uncounted.append(each.key)
            return [FoundJob(each.key, each.kind, state)]
        if owner := self._owners.absent_owner(each):
            return [_unknown(each, quota.Obstacle("depends-on", f"its owner, {owner.kind} {owner.key}"))]
        return self._new(each)

    def _pod_group(self, pod: Object, key: str) -> list[FoundJob]:
        if key in self._pod_groups or observed_state(pod.manifest) == "finished":
            return []
        self._pod_groups.add(key)
        reason = quota.Obstacle("not-modelled", "a pod group with no Workload", key)
        return [FoundJob(key, pod.kind, "unknown", reasons=(reason,), aliases=self._owners.members(key))]

    def _new(self, each: Object) -> list[FoundJob]:
        scope = self._setup.scopes.of(each)
        job, rejections, doubts = submit(each, scope, self._setup.context)
        if rejections:
            return [FoundJob(each.key, each.kind, "refused", reasons=rejections)]
        if job is None:
            doubts += scope.doubts
            state: State = "unknown" if doubts else "unmanaged"
            return [FoundJob(each.key, each.kind, state, reasons=doubts, note=scope.note)]
        if job.replicas == 0:
            return [FoundJob(each.key, each.kind, "unmanaged", note="it has no replicas")]
        if job.replicas > MAX_REPLICAS:
            each.manifest.fault(
                "spec.replicas", "too-large", f"at most {MAX_REPLICAS} replicas can be judged"
            )
            return []
        self.assumptions += job.assumptions
        if each.name != each.metadata.text("name", ""):
            self.assumptions.append(f"{each.kind} {each.key} is named after its generateName")
        if job.queue and not each.has_queue:
            self.assumptions.append(
                f"{each.kind} {each.key} names no queue, and goes to the LocalQueue {shown(job.queue)}"
            )
        return list(self._replicas(each, job))

    def _replicas(self, each: Object, job: Job) -> Iterator[FoundJob]:
        configuration = self._setup.configuration
        holds = admission_gates(each, configuration)
        several = each.key if job.replicas > 1 else None
        for index in range(job.replicas):
            name = f"{each.name}-{index}" if several else each.name
            workload = each.manifest.build(
                quota.Workload,
                self._free_name(each, name),
                job.gang,
                job.queue or "",
                namespace=each.namespace,
                priority=job.priority,
                time_limit=time_limit_of_job(each.metadata),
                violations=map(str, job.violations),
                unmodelled=(*job.unmodelled, *gates_on(each, job.gang, configuration)),
                gaps=job.gaps,
            )
            yield FoundJob(
                f"{each.namespace}/{name}",
                each.kind,
                "held" if holds else "new",
                workload,
                holds,
                aliases=(several,) if several else (),
                replica_of=several,
            )

    def _free_name(self, each: Object, name: str) -> str:
        """A name for a job's workload. Objects of different kinds may share one; workloads may not."""
        while f"{each.namespace}/{name}" in self._taken:
            name = f"{each.kind.lower()}-{name}"
        self._taken.add(f"{each.namespace}/{name}")
        return name


def _unknown(each: Object, reason: quota.Obstacle) -> FoundJob:
    return FoundJob(each.key, each.kind, "unknown", reasons=(reason,))


def _names_a_queue(each: Object) -> bool:
    """Whether an object of any kind has a queue label, or has a template that does."""
    if each.has_queue:
        return True
    for template in ("template", "jobTemplate"):
        found = each.manifest.data  # Not through `Fields`: any shape is legal in a kind that is not read.
        for key in ("spec", template, "metadata", "labels"):
            found = value if isinstance(value := found.get(key), dict) else {}
        if found.get(QUEUE_LABEL):
            return True
    return False
