"""Whether Kueue takes charge of a job, by its queue, its kind and its namespace."""

import functools
from collections.abc import Collection, Mapping
from typing import NamedTuple

from accelsched import quota
from accelsched.errors import Fault
from accelsched.manifests._documents import Object
from accelsched.manifests._kinds.pod import SUSPENDING_PARENT, is_pod
from accelsched.manifests._kinds.registry import JOB_KINDS
from accelsched.manifests._kueue.configuration import Configuration
from accelsched.manifests._kueue.context import JobContext
from accelsched.manifests._reading.common_fields import API_SERVER, NO_WORKLOAD, QUEUE_LABEL
from accelsched.quota._internal import NAME_LABEL

_POD_BASED = frozenset({"pod", "deployment", "statefulset", "leaderworkerset.x-k8s.io/leaderworkerset"})
"""The integrations that switch on the webhook for Pods."""
_NO_WEBHOOKS = ("kube-system", "kueue-system")


class Scope(NamedTuple):
    """How far Kueue concerns itself with one job.

    Attributes:
        note: Why Kueue does not, or may not, make a Workload for it; empty if it does.
        faults: Why the job is refused or held for good, whatever its spec says.
        doubts: What is absent, if that leaves open whether Kueue manages it.
        has_webhook: Whether Kueue checks it at creation, as it does even with no queue.
        changed_gates: What the feature gates that are not at their default bear on.
    """

    note: str
    faults: tuple[Fault, ...]
    doubts: tuple[quota.Obstacle, ...]
    has_webhook: bool
    changed_gates: Collection[str]

    @property
    def is_managed(self) -> bool:
        return not self.note


class Scopes:
    """Kueue's settings and the namespaces, which together decide each job's `Scope`.

    Args:
        deleted: The namespaces that are being deleted.
        existing: Every namespace that exists, if that is known.
    """

    def __init__(
        self,
        configuration: Configuration,
        context: JobContext,
        namespaces: Mapping[str, quota.Namespace],
        deleted: Collection[str],
        existing: Collection[str] | None,
    ) -> None:
        self._configuration, self._context = configuration, context
        self._namespaces, self._deleted, self._existing = namespaces, deleted, existing
        self._selects = functools.cache(self._is_selected)

    def of(self, job: Object) -> Scope:
        """The scope of a job of a known kind."""
        configuration, kind = self._configuration, JOB_KINDS[job.version, job.kind]
        frameworks = _POD_BASED if is_pod(job.kind) else {kind.framework}
        has_webhook = kind.framework is not None and configuration.integrates(frameworks)
        is_integrated = has_webhook and (
            configuration.integrates({kind.framework}) or bool(job.marked(SUSPENDING_PARENT))
        )
        has_webhook = has_webhook and job.namespace not in _NO_WEBHOOKS
        is_selected = (job.has_queue and "any-namespace" in kind.checks) or self._selects(job.namespace)
        note, faults, doubts = "", self._closed(job), []
        if not self._context.queue_of(job.manifest) and not configuration.manage_all:
            note = f"it has no {QUEUE_LABEL} label, and manageJobsWithoutQueueName is off"
        elif not is_integrated and not (has_webhook and is_selected is not False):
            note = f"{job.kind} is not among Kueue's integrations.frameworks"
        elif is_selected is None:
            note = f"managedJobsNamespaceSelector tests labels of namespace {job.namespace}"
            doubts.append(quota.Obstacle("absent", f"Namespace {job.namespace}"))
        elif not is_selected:
            note = f"namespace {job.namespace} is outside Kueue's managedJobsNamespaceSelector"
            if job.has_queue and has_webhook and not is_pod(job.kind):
                cause = f"{note}, and Kueue suspends the job all the same, unless its webhooks skip it too"
                faults.append(Fault(NO_WORKLOAD, cause, "metadata.namespace"))
        elif not is_integrated:
            note = "Kueue gates every Pod that has a queue, but its integrations.frameworks lacks pod"
            faults.append(Fault(NO_WORKLOAD, note, f"metadata.labels[{QUEUE_LABEL}]"))
        return Scope(note, tuple(faults), tuple(doubts), has_webhook, configuration.gates)

    def _is_selected(self, name: str) -> bool | None:
        """Whether a namespace is managed; `None` if that depends on labels that are not given."""
        tests, namespace = self._configuration.managed_namespaces.requirements, self._namespaces.get(name)
        testable = [test for test in tests if namespace or test.key == NAME_LABEL]
        if not all(test.matches(namespace.labels if namespace else {NAME_LABEL: name}) for test in testable):
            return False
        return len(testable) == len(tests) or None

    def _closed(self, job: Object) -> list[Fault]:
        is_gone = self._existing is not None and job.namespace not in self._existing
        if job.is_stored or not (is_gone or job.namespace in self._deleted):
            return []
        cause = f"namespace {job.namespace} {'does not exist' if is_gone else 'is being deleted'}"
        return [Fault(API_SERVER, cause, "metadata.namespace")]
