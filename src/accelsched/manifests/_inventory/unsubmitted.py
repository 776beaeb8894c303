"""Which objects are jobs beside the Workloads: those that have none, and those whose manifest is a change."""

from collections import Counter

import attrs

from accelsched import quota
from accelsched._checks import shown
from accelsched.manifests._documents import Object, is_unqueued_general, queue_label
from accelsched.manifests._inventory import updates
from accelsched.manifests._inventory.cluster import Setup
from accelsched.manifests._inventory.found import FoundJob, JobUpdate
from accelsched.manifests._inventory.new_jobs import NewJobs
from accelsched.manifests._inventory.owners import Owners, Ref
from accelsched.manifests._inventory.submitted import Submitted, SubmittedJobs
from accelsched.manifests._kinds.pod import POD_GROUP, is_pod
from accelsched.manifests._kinds.registry import JOB_KINDS, observed_state
from accelsched.manifests._kueue.configuration import embedded_keys
from accelsched.manifests._reading.common_fields import IS_GROUP, PREBUILT


class Unsubmitted:
    """Sorts the objects that no Workload stands for into jobs, and kinds that are passed over."""

    def __init__(self, setup: Setup, owners: Owners) -> None:
        self.passed_over: Counter[str] = Counter()
        self._new_jobs = NewJobs(setup)
        self.assumptions, self.members = self._new_jobs.assumptions, self._new_jobs.members
        self.uncounted: list[str] = []
        """The running jobs that must hold quota, though no Workload says how much."""
        self._setup = setup
        self._owners = owners
        self._submitted = SubmittedJobs(setup.workloads, owners)
        self._superseded: set[str] = set()
        self._bound = {each.manifest for each in setup.bound}
        self._with_default_queue = {each.namespace for each in setup.local_queues if each.name == "default"}
        self._pod_groups: set[str] = set()

    def submitted(self) -> list[FoundJob]:
        """The jobs that have Workloads, less those that `read` has returned in a changed form."""
        pairs = zip(self._setup.workloads, self._submitted.jobs, strict=True)
        return [job for each, job in pairs if each.source.key not in self._superseded]

    def read(self, each: Object) -> list[FoundJob]:
        """The jobs that an object stands for: as a rule one or none."""
        if embedded_keys(each):
            return []
        if self._is_left_alone(each):
            self.passed_over[each.kind] += 1
            return []
        # Beside a live cluster's queues, a job that it has not stored is new, and its status a leftover.
        is_new = self._setup.is_live and not each.is_stored
        if each.is_job and (is_new or each.applied_to) and (found := self._applied(each)) is not None:
            return found
        if self._owners.is_counted(each):
            return []
        is_plain_child = is_pod(each.kind) and each.metadata.items("ownerReferences") and not each.has_queue
        is_spent = each.is_job and each.is_stored and JOB_KINDS[each.version, each.kind].framework is None
        if is_plain_child or is_spent or not (each.is_job or queue_label(each.manifest)):
            if each.manifest not in self._bound:
                self.passed_over[each.kind] += 1
            return []
        if not each.is_job:
            return [
                _unknown(
                    each, quota.Obstacle("not-modelled", f"the kind {each.kind} ({each.version})", each.key)
                )
            ]
        if is_pod(each.kind) and each.marked(POD_GROUP) and self._setup.scopes.of(each).is_managed:
            return self._pod_group(each)
        if not is_new and (state := observed_state(each.manifest)):
            if state == "running" and each.has_queue:
                self.uncounted.append(each.key)
            return [FoundJob(each.key, each.kind, state)]
        if owner := self._owners.absent_owner(each):
            return [_unknown(each, quota.Obstacle("depends-on", f"its owner, {owner.kind} {owner.key}"))]
        if (
            (name := each.marked(PREBUILT))
            and not JOB_KINDS[each.version, each.kind].is_general
            and self._setup.complete.has("Workload", each.namespace)
            and self._setup.scopes.of(each).is_managed
        ):
            return [_stuck(each, f"metadata.labels[{PREBUILT}]", f"there is no Workload {shown(name)}")]
        return self._new_jobs.of(each) or [
            FoundJob(each.key, each.kind, "unmanaged", note="it makes no pods")
        ]

    def _is_left_alone(self, each: Object) -> bool:
        """Whether it is a Deployment or the like that neither names a queue nor gets one by default."""
        return (
            is_unqueued_general(each.version, each.kind, each.manifest)
            and not self._submitted.of(Ref.to(each))
            and not (each.applied_to and each.applied_to.has_queue)
            and not self._setup.configuration.manage_all
            and each.namespace not in self._with_default_queue
        )

    def _applied(self, each: Object) -> list[FoundJob] | None:
        """What a manifest does to the Workloads that the cluster has for it; None if there is no such job."""
        family = self._submitted.of(Ref.to(each))
        if not each.applied_to and (
            named := self._submitted.named(f"{each.namespace}/{each.marked(PREBUILT)}")
        ):
            self._superseded.add(named.observed.source.key)
            reason = quota.Obstacle("not-modelled", "a new job's match with a prebuilt Workload", each.key)
            return [
                attrs.evolve(named.job, key=named.observed.source.key, kind="Workload", aliases=()),
                _unknown(each, reason),
            ]
        if is_pod(each.kind) and (
            named := self._submitted.named(f"{each.namespace}/{each.marked(POD_GROUP)}")
        ):
            return [] if each.applied_to else self._joining(each, named)
        if not (family or each.applied_to) or (is_pod(each.kind) and each.marked(POD_GROUP)):
            return None
        self._superseded.update(one.observed.source.key for one in family)
        return updates.applied(each, family, self._new_jobs)

    def _joining(self, pod: Object, group: Submitted) -> list[FoundJob]:
        """A new pod of a group that has a Workload needs no quota of its own."""
        job, observed = group
        if observed.source.key in self._superseded:
            return []
        if observed.source.marked(IS_GROUP) != "true":
            self._superseded.add(observed.source.key)
            cause = f"Workload {observed.source.key} has the group's name, but does not belong to a pod group"
            pods = tuple(each.key for each in self._owners.users(observed.source))
            stuck = attrs.evolve(_stuck(pod, f"metadata.labels[{POD_GROUP}]", cause), aliases=pods)
            return [attrs.evolve(job, aliases=()), stuck]
        if observed.reservation is None:
            return []
        self._superseded.add(observed.source.key)
        change = JobUpdate(
            "a pod joins its group, which holds its quota already", joined=observed.reservation.assignment
        )
        return [attrs.evolve(job, change=change)]

    def _pod_group(self, pod: Object) -> list[FoundJob]:
        """A group with no Workload, once for all its pods. Failed pods are not members."""
        name = pod.marked(POD_GROUP)
        key = f"{pod.namespace}/{name}"
        if key in self._pod_groups:
            return []
        self._pod_groups.add(key)
        pods = self._owners.members(key) or [pod]
        states = [
            observed_state(each.manifest) if each.is_stored or not self._setup.is_live else None
            for each in pods
        ]
        if "running" in states or None not in states:
            self.uncounted += [key] * ("running" in states)
            aliases = tuple(each.key for each in pods)
            return [
                FoundJob(key, pod.kind, "running" if "running" in states else "finished", aliases=aliases)
            ]
        return self._new_jobs.of_group(
            name, [each for each, state in zip(pods, states, strict=True) if not state]
        )


def _stuck(each: Object, path: str, cause: str) -> FoundJob:
    return FoundJob(each.key, each.kind, "refused", reasons=(quota.Rejection("no-workload", path, cause),))


def _unknown(each: Object, reason: quota.Obstacle) -> FoundJob:
    return FoundJob(each.key, each.kind, "unknown", reasons=(reason,))
