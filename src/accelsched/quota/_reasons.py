"""Why a workload is not admitted. Each reason is data; `str` turns it into a sentence."""

from typing import Literal, TypeAlias

import attrs

from accelsched._checks import counted, first_few
from accelsched.gang import Requirement, Taint, Unplaced
from accelsched.resources import Quantity

LimitKind: TypeAlias = Literal["nominal", "borrowing-limit", "lending-limit", "cohort-total"]
NoPreemption: TypeAlias = Literal[
    "disabled",
    "must-borrow",
    "no-candidates",
    "not-enough",
    "fair-shares",
    "other-resource",
    "masked",
    "pods-not-searched",
]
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
ProtectionKind: TypeAlias = Literal[
    "within-queue-never",
    "within-queue-priority",
    "reclaim-never",
    "reclaim-priority",
    "borrow-never",
    "borrow-priority",
    "not-borrowing",
]

_LIMITS: dict[LimitKind, str] = {
    "nominal": "{owner} has a nominal quota of {amount} and no cohort to borrow from",
    "borrowing-limit": "{owner} has a borrowing limit of {amount}",
    "lending-limit": "{owner} has a lending limit of {amount}",
    "cohort-total": "cohort {owner} has {amount} in all to share",
}
_NO_PREEMPTION: dict[NoPreemption, str] = {
    "disabled": "the queue's withinClusterQueue and reclaimWithinCohort are both Never",
    "must-borrow": "the queue would be above its nominal quota, and may not preempt in order to borrow",
    "no-candidates": "no running workload that holds this quota may be preempted",
    "not-enough": "the victims that the queue's policies allow would not free enough",
    "fair-shares": "the victims that fair sharing allows would not free enough",
    "other-resource": "victims would free this resource, but the job would still be short of another",
    "masked": "under PreemptionOverBorrowing, Kueue seeks no victims when another resource fits by borrowing",
    "pods-not-searched": "Kueue ignores the quota on pods when it chooses victims, and so chooses too few",
}
_PROTECTIONS: dict[ProtectionKind, str] = {
    "within-queue-never": "its queue's withinClusterQueue is Never",
    "within-queue-priority": "nothing in its queue is below priority {priority} (withinClusterQueue)",
    "reclaim-never": "{queues} borrowed, but reclaimWithinCohort is Never",
    "reclaim-priority": "nothing in {queues} is below priority {priority} (reclaimWithinCohort)",
    "borrow-never": "it must borrow, and borrowWithinCohort.policy is Never",
    "borrow-priority": "it must borrow, and nothing in {queues} is below priority {priority} "
    "(borrowWithinCohort)",
    "not-borrowing": "no policy can take from a queue that is not borrowing: {queues}",
}
_REJECTIONS = {
    "api-server": "the API server refuses it",
    "kueue-webhook": "Kueue's webhook refuses it",
    "no-workload": "it is accepted, but never gets a Workload",
}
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
    "multikueue-per-flavor": ("cluster queue {owner} has MultiKueue check {subject} on only some flavors"),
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
    "pods-not-ready": ("blockAdmission is on, and these hold quota but their pods are not ready: {subject}"),
    "nodes-not-ready": ("it can start once the nodes that are not ready or are cordoned come back"),
    "claim-template-missing": (
        "{owner} claims devices by ResourceClaimTemplate {subject}, which does not exist"
    ),
    "device-class-unmapped": (
        "{owner} claims devices of class {subject}, which has no mapping, so Kueue never queues the job. Add"
        " the class to resources.deviceClassMappings in Kueue's Configuration, and give the queue quota "
        "under the mapping's name"
    ),
    "claim-unsupported": ("{owner} uses {subject}, which Kueue cannot count, so it never queues the job"),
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
class Limit:
    """The limit that keeps a queue from getting more, the queue or cohort that sets it, and its amount."""

    kind: LimitKind
    owner: str
    amount: Quantity

    def __str__(self) -> str:
        return _LIMITS[self.kind].format(owner=self.owner, amount=self.amount)


@attrs.frozen
class Holder:
    """A cluster queue that uses the quota in question, and how much of that it has borrowed."""

    queue: str
    used: Quantity
    borrowed: Quantity

    def __str__(self) -> str:
        return f"{self.queue} {self.used}" + (f" ({self.borrowed} borrowed)" if self.borrowed else "")


@attrs.frozen
class Protection:
    """Why running workloads that hold the quota in question cannot be preempted.

    Attributes:
        kind: The field of the preemptor's queue that forbids it, or `not-borrowing`.
        queues: The cluster queues of those workloads.
        priority: For the kinds that depend on priority, the lowest that is safe.
    """

    kind: ProtectionKind
    queues: tuple[str, ...]
    priority: int | None = None

    def __str__(self) -> str:
        return _PROTECTIONS[self.kind].format(queues=first_few(self.queues, 3), priority=self.priority)


@attrs.frozen
class Shortage:
    """A flavor has too little of a resource.

    Attributes:
        count: The pods asked for: the least allowed, if the group can shrink.
        asked: What the group needs, plus what the workload's earlier groups took of the same flavor.
        available: What the queue can get now.
        potential: What it could get if nothing were running.
        limit: The limit that sets `available` or, if the request is above `potential`, `potential`.
        holders: The queues that use the most under that limit, five at the most.
        preemption: Why preempting does not help; `None` when the request is above `potential`.
        protections: What keeps the workloads that hold the quota from being preempted.
        earlier: The part of `asked` that is for the workload's earlier groups, if any.
    """

    group: str
    flavor: str
    resource: str
    count: int
    asked: Quantity
    available: Quantity
    potential: Quantity
    limit: Limit
    holders: tuple[Holder, ...]
    preemption: NoPreemption | None
    protections: tuple[Protection, ...] = attrs.field(default=(), kw_only=True)
    earlier: Quantity | None = attrs.field(default=None, kw_only=True)

    def __str__(self) -> str:
        who = f"{self.group} ({counted(self.count, 'pod')})"
        asks = f"{who} asks for {self.asked} {self.resource} on {self.flavor}"
        if self.earlier:
            asks += f" (with {self.earlier} for the job's other pods)"
        if self.preemption is None:
            own = self.potential - self.limit.amount
            kept = (
                f", and the queue keeps {own} for itself" if self.limit.kind == "cohort-total" and own else ""
            )
            return f"{asks}, but the queue can never get more than {self.potential}: {self.limit}{kept}"
        held = f" In use: {', '.join(map(str, self.holders))}." if self.holders else ""
        why = list(map(str, self.protections))
        if not why or self.preemption not in ("disabled", "must-borrow", "no-candidates"):
            why.insert(0, _NO_PREEMPTION[self.preemption])
        now = f"{asks}, but the queue can get {self.available} now: {self.limit}."
        return f"{now}{held} No preemption: {'; '.join(why)}"


@attrs.frozen
class NotCovered:
    """The queue has no quota at all for a requested resource."""

    group: str
    resource: str
    queue: str

    def __str__(self) -> str:
        return f"{self.group} asks for {self.resource}, which cluster queue {self.queue} does not cover"


@attrs.frozen
class Untolerated:
    """A flavor has a taint that the pods do not tolerate."""

    group: str
    flavor: str
    taint: Taint

    def __str__(self) -> str:
        return f"{self.group} does not tolerate the taint {self.taint} of flavor {self.flavor}"


@attrs.frozen
class SelectorConflict:
    """A requirement of the pods' node selector or affinity rules out `label`, the flavor's value for it."""

    group: str
    flavor: str
    requirement: Requirement
    label: str

    def __str__(self) -> str:
        return (
            f"{self.group} selects nodes by {self.requirement.as_selector()}, "
            f"but those of flavor {self.flavor} have {self.requirement.key}={self.label}"
        )


@attrs.frozen
class LeftOut:
    """Nodes of a topology flavor that Kueue does not count at all.

    Attributes:
        kind: Why not. `no-match` says that no node has the flavor's labels.
        nodes: The names of the first five.
        count: How many there are.
        label: The topology level that they lack or, for `no-match`, the flavor's labels.
    """

    kind: Literal["not-ready", "cordoned", "lacks-label", "no-match"]
    nodes: tuple[str, ...]
    count: int
    label: str = ""

    def __str__(self) -> str:
        if self.kind == "no-match":
            return f"no node has the flavor's labels, {self.label}"
        more = f" and {self.count - len(self.nodes)} more" if self.count > len(self.nodes) else ""
        noun, be, lack = ("node", "is", "lacks") if self.count == 1 else ("nodes", "are", "lack")
        states = {"not-ready": f"{be} not ready", "cordoned": f"{be} cordoned"}
        state = states.get(self.kind, f"{lack} the topology label {self.label}")
        return f"{noun} {', '.join(self.nodes)}{more} {state}"


@attrs.frozen
class NoRoom:
    """The nodes of a topology flavor cannot hold the pods. Those `left_out` were not counted."""

    flavor: str
    unplaced: Unplaced
    left_out: tuple[LeftOut, ...] = attrs.field(default=(), kw_only=True)

    def __str__(self) -> str:
        left_out = "; ".join(map(str, self.left_out))
        if left_out and self.unplaced.kind == "no-nodes":
            return f"flavor {self.flavor} has no node that Kueue can use: {left_out}"
        return f"on {self.flavor}, {self.unplaced}" + (f". Not counted: {left_out}" if left_out else "")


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


@attrs.frozen
class Rejection:
    """Why a job never reaches a queue.

    Attributes:
        by: `api-server` or `kueue-webhook` refuses to create the job. With `no-workload` it is created,
            but stays suspended or gated for good.
        path: The field at fault, from the top of the manifest.
        code: The code of the fault, such as `bad-queue-name`.
    """

    by: Literal["api-server", "kueue-webhook", "no-workload"]
    path: str
    cause: str
    code: str = "invalid"

    def __str__(self) -> str:
        return ": ".join(filter(None, (_REJECTIONS[self.by], self.path, self.cause)))


Reason: TypeAlias = Shortage | NotCovered | Untolerated | SelectorConflict | NoRoom | Obstacle | Rejection
