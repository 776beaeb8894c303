"""The reasons other than quota, flavors and room on nodes, with the sentence for each kind."""

from collections.abc import Iterable
from typing import Literal, TypeAlias

import attrs

ObstacleKind: TypeAlias = Literal[
    "workload-inactive",
    "local-queue-missing",
    "local-queue-stopped",
    "queue-missing",
    "queue-terminating",
    "queue-stopped",
    "flavor-missing",
    "topology-missing",
    "check-missing",
    "check-inactive",
    "cohort-cycle",
    "backoff",
    "check-failed",
    "check-pending",
    "on-hold",
    "namespace-selector-missing",
    "namespace-mismatch",
    "request-above-limit",
    "limit-range",
    "no-topology",
    "topology-not-asked",
    "level-missing",
    "not-one-topology",
    "slice-keeps-flavor",
    "slice-remainder",
    "bad-group",
    "behind",
    "overlapping-victims",
    "no-longer-fits",
    "flavor-skipped",
    "parked",
    "endless-preemption",
    "several-multikueue-checks",
    "multikueue-per-flavor",
    "multikueue-with-provisioning",
    "no-resource-groups",
    "only-undeclared",
    "first-flavor-only",
    "victim-stays",
    "victim-stopping",
    "pods-not-ready",
    "nodes-not-ready",
    "claim-template-missing",
    "device-class-unmapped",
    "claim-unsupported",
    "not-modelled",
    "namespace-unknown",
    "nodes-unknown",
    "depends-on",
    "unreadable",
    "absent",
    "usage-settings-absent",
    "claims-absent",
    "device-class-absent",
    "queue-absent",
    "priority-class-absent",
    "runtime-class-absent",
    "flavor-absent",
    "check-absent",
    "cohort-absent",
    "pods-absent",
    "workload-absent",
    "victims-absent",
    "pending-absent",
    "status-differs",
    "random-default",
    "queue-inactive",
    "recorded",
]

_ADD = "; add it, or give --complete if it does not exist"
_OBSTACLES: dict[ObstacleKind, str] = {
    "workload-inactive": "its Workload is deactivated (spec.active is false)",
    "local-queue-missing": "local queue {subject} does not exist",
    "local-queue-stopped": "local queue {subject} is stopped by its stopPolicy",
    "queue-missing": "cluster queue {subject} does not exist",
    "queue-terminating": "cluster queue {owner} is being deleted",
    "queue-stopped": "cluster queue {owner} is stopped by its stopPolicy, {subject}",
    "flavor-missing": "cluster queue {owner} names flavor {subject}, which does not exist",
    "topology-missing": "a flavor of cluster queue {owner} names topology {subject}, which does not exist",
    "check-missing": "cluster queue {owner} names admission check {subject}, which does not exist",
    "check-inactive": "cluster queue {owner} names admission check {subject}, which is not active",
    "cohort-cycle": "cohort {subject} of cluster queue {owner} is in or below a cycle of parentName",
    "backoff": "it was evicted, and is requeued only when its backoff ends",
    "check-failed": "admission check {subject} has asked for a retry or rejected it",
    "check-pending": "it holds quota and waits for admission check {subject}",
    "on-hold": "it is held back by {subject}",
    "namespace-selector-missing": "cluster queue {owner} has no namespaceSelector, so it admits no namespace",
    "namespace-mismatch": "namespace {subject} does not match the namespaceSelector of cluster queue {owner}",
    "request-above-limit": "a container of {owner} requests more {subject} than its own limit",
    "limit-range": "it breaks a LimitRange: {subject}",
    "no-topology": "{owner} has a topology annotation, and flavor {subject} has no topologyName",
    "topology-not-asked": "flavor {subject} takes only pods with a topology annotation, and {owner} has none",
    "level-missing": "it asks for the level {subject}, which the topology of flavor {owner} does not have",
    "not-one-topology": "{owner} must get exactly one flavor that has a topology, but would get: {subject}",
    "slice-keeps-flavor": "{owner} cannot move to flavor {subject}: an elastic job keeps the flavor it has",
    "slice-remainder": "{subject}",
    "bad-group": "{subject}",
    "behind": "it is behind {subject}, which does not fit and blocks cluster queue {owner}",
    "overlapping-victims": "it would preempt {subject}, but a workload ahead of it does so first",
    "no-longer-fits": "the quota that it needs is set aside for {subject}, which Kueue takes first",
    "flavor-skipped": "a flavor has room for it, but Kueue resumed its search after that flavor",
    "parked": "Kueue has marked it inadmissible, and tries it again only when quota is released",
    "endless-preemption": "these workloads preempt each other for ever: {subject}",
    "several-multikueue-checks": "cluster queue {owner} has more than one MultiKueue check: {subject}",
    "multikueue-per-flavor": "cluster queue {owner} has MultiKueue check {subject} on only some flavors",
    "multikueue-with-provisioning": "cluster queue {owner} has both MultiKueue and provisioning checks",
    "no-resource-groups": "cluster queue {owner} has no resourceGroups, so it admits nothing",
    "only-undeclared": (
        "{subject} asks only for resources that cluster queue {owner} does not cover. Under IgnoreUndeclared"
        " Kueue then skips the later pod sets, and the API server rejects the incomplete admission. Have "
        "{subject} request a covered resource, or add pods to the queue's coveredResources"
    ),
    "first-flavor-only": (
        "Kueue never goes on from {subject} to the next flavor, since {owner}, the first pod set of its "
        "group, does not request the resource under which Kueue remembers its place. Have it request the "
        "same resources as the rest of its group, if need be with an amount of 0"
    ),
    "victim-stopping": "{subject} has been evicted, and keeps its quota until its pods have stopped",
    "victim-stays": (
        "its victim {subject} is being deleted, and keeps its quota until its finalizers are removed"
    ),
    "pods-not-ready": "blockAdmission is on, and these hold quota but their pods are not ready: {subject}",
    "nodes-not-ready": "it can start once the nodes that are not ready or are cordoned come back",
    "claim-template-missing": (
        "{owner} claims devices by ResourceClaimTemplate {subject}, which does not exist"
    ),
    "device-class-unmapped": (
        "{owner} claims devices of class {subject}, which has no mapping, so Kueue never queues the job. Add"
        " the class to resources.deviceClassMappings in Kueue's Configuration, and give the queue quota "
        "under the mapping's name"
    ),
    "claim-unsupported": "{owner} uses {subject}, which Kueue cannot count, so it never queues the job",
    "not-modelled": "{owner} uses {subject}, which is not modelled",
    "namespace-unknown": "cluster queue {owner} selects on labels of namespace {subject}, which is not given",
    "nodes-unknown": "its pods need room on the nodes of flavor {subject}, and the input has no Node",
    "depends-on": "it depends on what happens to {subject}, which is unknown",
    "unreadable": "the cluster accepts {owner}, but a part of it cannot be read: {subject}",
    "absent": "{subject} is not in the input" + _ADD,
    "usage-settings-absent": (
        "cluster queue {owner} asks for admission fair sharing, and Kueue's Configuration, which would turn "
        "that on, is not in the input" + _ADD
    ),
    "claims-absent": "{subject} is not in the input" + _ADD,
    "device-class-absent": "DeviceClass {subject}, which may provide its devices, is not in the input" + _ADD,
    "queue-absent": "{subject} is not in the input" + _ADD,
    "priority-class-absent": "{owner} {subject} is not in the input" + _ADD,
    "runtime-class-absent": "RuntimeClass {subject}, which may add to each pod, is not in the input" + _ADD,
    "flavor-absent": "ResourceFlavor {subject}, with its labels and taints, is not in the input; add it",
    "check-absent": "AdmissionCheck {subject} of cluster queue {owner} is not in the input" + _ADD,
    "cohort-absent": "cohort {subject} seems to have members or quota that the input lacks; "
    "add its ClusterQueues and Cohorts, or give --complete if there are no more",
    "pods-absent": "the input does not show what runs on the nodes; add {subject}",
    "workload-absent": "{subject} holds quota in cluster queue {owner}, and the input does not show "
    "how much; add its Workload",
    "victims-absent": "it may preempt Workloads of cluster queue {owner} that are not in the input; add them",
    "pending-absent": "the status of StrictFIFO queue {owner} counts {subject} that the input lacks, "
    "which may be ahead of it; add them",
    "status-differs": "the status of cluster queue {owner} disagrees with the rest of the input: {subject}",
    "random-default": "several LimitRanges of namespace {subject} default one resource differently, "
    "and Kueue picks one at random; keep one default",
    "recorded": "Kueue has recorded that it lacks free quota, for reasons that the input does not show",
    "queue-inactive": "the status of cluster queue {owner} says that it is not active: {subject}",
}


@attrs.frozen
class Obstacle:
    """A reason other than quota, flavors and room on nodes, such as a stopped queue.

    Attributes:
        subject: The name of what is missing, stopped, ahead or at fault.
        owner: The cluster queue, task group or workload to which that belongs, where there is one.
    """

    kind: ObstacleKind
    subject: str = ""
    owner: str = ""

    def __str__(self) -> str:
        if self.kind == "local-queue-missing" and self.subject.endswith("/"):
            return f"it names no local queue, and namespace {self.subject[:-1]} has none called default"
        if self.kind == "namespace-mismatch" and not self.subject:
            return f"it has no namespace, and cluster queue {self.owner} admits only those that it selects"
        return _OBSTACLES[self.kind].format(subject=self.subject, owner=self.owner)


def obstacles(items: Iterable[Obstacle]) -> tuple[Obstacle, ...]:
    """The converter for attributes that hold obstacles."""
    return tuple(items)
