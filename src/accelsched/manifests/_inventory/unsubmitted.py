"""Jobs that have no Workload: whether they have run, whether Kueue would take them, and as what."""

from collections import Counter
from collections.abc import Iterator

from accelsched import quota
from accelsched._checks import shown
from accelsched.manifests._documents import Object
from accelsched.manifests._inventory.cluster import Setup
from accelsched.manifests._inventory.found import FoundJob
from accelsched.manifests._inventory.owners import Owners
from accelsched.manifests._jobs import Job, read_job_in
from accelsched.manifests._kinds.pod import POD_GROUP, is_pod
from accelsched.manifests._kinds.registry import JOB_KINDS, observed_state
from accelsched.manifests._kueue.configuration import embedded_keys
from accelsched.manifests._kueue.workloads import admission_gates, gates_on
from accelsched.manifests._reading.common_fields import KUEUE, QUEUE_LABEL
from accelsched.quota._internal import NAME_LABEL

MAX_REPLICAS = 10_000
NO_PRIORITY_CLASS = quota.Obstacle("depends-on", "its priority class")

_POD_BASED = frozenset({"pod", "deployment", "statefulset", "leaderworkerset.x-k8s.io/leaderworkerset"})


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
        if state := observed_state(each.manifest):
            if state == "running" and each.has_queue:
                self.uncounted.append(each.key)
            return [FoundJob(each.key, each.kind, state)]
        if owner := self._owners.absent_owner(each):
            return [_unknown(each, quota.Obstacle("depends-on", f"its owner, {owner.kind} {owner.key}"))]
        refusal = self._unmanaged(each)
        return [refusal] if refusal else self._new(each)

    def _pod_group(self, pod: Object, key: str) -> list[FoundJob]:
        if key in self._pod_groups or observed_state(pod.manifest) == "finished":
            return []
        self._pod_groups.add(key)
        reason = quota.Obstacle("not-modelled", "a pod group with no Workload", key)
        return [FoundJob(key, pod.kind, "unknown", reasons=(reason,), aliases=self._owners.members(key))]

    def _unmanaged(self, each: Object) -> FoundJob | None:
        """The job as `unmanaged` or `unknown`, unless Kueue is certain to manage it."""
        configuration = self._setup.configuration
        selector, namespace = configuration.managed_namespaces, self._setup.namespaces.get(each.namespace)
        labels = namespace.labels if namespace else {NAME_LABEL: each.namespace}
        testable = [test for test in selector.requirements if namespace or test.key == NAME_LABEL]
        if not self._setup.context.queue_of(each.manifest) and not configuration.manage_all:
            note = f"it has no {QUEUE_LABEL} label, and manageJobsWithoutQueueName is off"
        elif configuration.frameworks and configuration.frameworks.isdisjoint(_integrations(each)):
            note = f"{each.kind} is not among Kueue's integrations.frameworks"
        elif not all(test.matches(labels) for test in testable):
            note = f"namespace {each.namespace} is outside Kueue's managedJobsNamespaceSelector"
        elif len(testable) < len(selector.requirements):
            note = (
                f"managedJobsNamespaceSelector tests labels of namespace {each.namespace}, which is not given"
            )
            return _unknown(
                each, quota.Obstacle("depends-on", f"the labels of namespace {each.namespace}"), note
            )
        else:
            return None
        return FoundJob(each.key, each.kind, "unmanaged", note=note)

    def _new(self, each: Object) -> list[FoundJob]:
        faults = each.manifest.reading.faults
        before = len(faults)
        job = read_job_in(each.manifest, self._setup.context, keep_labels=False)
        if job is None:
            if [fault.code for fault in faults[before:]] != ["priority-class-not-found"]:
                return []
            # The job is sound, and the class may well exist outside this input.
            return [_unknown(each, NO_PRIORITY_CLASS, faults.pop().message)]
        if not job.managed:
            return [FoundJob(each.key, each.kind, "unmanaged", note="it runs on an existing Ray cluster")]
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
                violations=map(str, job.violations),
                unmodelled=(*job.unmodelled, *gates_on(each, job.gang, configuration)),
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


def _unknown(each: Object, reason: quota.Obstacle, note: str = "") -> FoundJob:
    return FoundJob(each.key, each.kind, "unknown", reasons=(reason,), note=note)


def _integrations(job: Object) -> frozenset[str]:
    """The names under which Kueue's Configuration switches on a kind of job."""
    if is_pod(job.kind) and job.marked(f"{KUEUE}pod-suspending-parent"):
        return _POD_BASED  # Those built on the pod integration switch it on only for their own pods.
    return frozenset({JOB_KINDS[job.version, job.kind].framework or ""})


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
