"""Why a workload is not admitted. Each reason is data; `str` turns it into a sentence."""

from typing import Literal, TypeAlias

import attrs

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
    "slice-remainder",
    "bad-group",
    "behind",
    "overlapping-victims",
    "no-longer-fits",
    "flavor-skipped",
    "parked",
    "endless-preemption",
    "not-modelled",
    "namespace-unknown",
    "nodes-unknown",
    "depends-on",
]

_LIMITS: dict[LimitKind, str] = {
    "nominal": "{owner} has a nominal quota of {amount} and no cohort to borrow from",
    "borrowing-limit": "{owner} has a borrowing limit of {amount}",
    "lending-limit": "{owner} has a lending limit of {amount}",
    "cohort-total": "cohort {owner} has {amount} in all to share",
}
_NO_PREEMPTION: dict[NoPreemption, str] = {
    "disabled": "the queue's preemption policies are all Never",
    "must-borrow": "the queue would be above its nominal quota, and may not preempt in order to borrow",
    "no-candidates": "the queue's policies allow none of the running workloads as a victim",
    "not-enough": "the victims that the queue's policies allow would not free enough",
    "fair-shares": "the victims that fair sharing allows would not free enough",
    "other-resource": "it would free this, but the workload would still be short of something else",
    "masked": "under PreemptionOverBorrowing, Kueue seeks no victims when another resource fits by borrowing",
    "pods-not-searched": "Kueue leaves pods out of its search for victims, and so finds too few",
}
_OBSTACLES: dict[ObstacleKind, str] = {
    "workload-inactive": "the workload is deactivated",
    "local-queue-missing": "local queue {subject} does not exist",
    "local-queue-stopped": "local queue {subject} is stopped",
    "queue-missing": "cluster queue {subject} does not exist",
    "queue-terminating": "cluster queue {owner} is being deleted",
    "queue-stopped": "cluster queue {owner} is stopped ({subject})",
    "flavor-missing": "cluster queue {owner} names flavor {subject}, which does not exist",
    "topology-missing": "a flavor of cluster queue {owner} names topology {subject}, which does not exist",
    "check-missing": "cluster queue {owner} names admission check {subject}, which does not exist",
    "check-inactive": "cluster queue {owner} names admission check {subject}, which is not active",
    "cohort-cycle": "the cohorts above cluster queue {owner} form a cycle, from {subject} up",
    "backoff": "it is sitting out a delay after an eviction",
    "check-failed": "admission check {subject} has asked for a retry or rejected it",
    "check-pending": "it holds quota and waits for admission check {subject}",
    "on-hold": "it is held back by {subject}",
    "namespace-selector-missing": "cluster queue {owner} has no namespaceSelector, so it admits no namespace",
    "namespace-mismatch": "namespace {subject} does not match the namespaceSelector of cluster queue {owner}",
    "request-above-limit": "{owner}: a request for {subject} is above its limit",
    "limit-range": "it breaks a LimitRange: {subject}",
    "no-topology": "{owner} asks for a topology, and {subject} has none",
    "topology-not-asked": "{subject} takes only pods that ask for a topology, and {owner} does not",
    "level-missing": "the topology of {owner} has no level {subject}",
    "not-one-topology": "{owner} needs exactly one flavor with a topology, and gets: {subject}",
    "slice-remainder": "{subject}",
    "bad-group": "{subject}",
    "behind": "it stands behind {subject}, which is stuck at the head of cluster queue {owner}",
    "overlapping-victims": "its victim {subject} was taken by an earlier workload of the same cycle",
    "no-longer-fits": "{subject} goes first in the cycle and books the room",
    "flavor-skipped": "its last scan of the flavors resumed past one that can take it now",
    "parked": "it was set aside, and is tried again only when quota is given up in its cohort",
    "endless-preemption": "these workloads preempt each other for ever: {subject}",
    "not-modelled": "{owner} uses {subject}, which is not modelled",
    "namespace-unknown": "cluster queue {owner} selects on labels of namespace {subject}, which is not given",
    "nodes-unknown": "its pods need room on the nodes of {subject}, and no Node is given",
    "depends-on": "it depends on what happens to {subject}, which is unknown",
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

    def __str__(self) -> str:
        pods = "1 pod" if self.count == 1 else f"{self.count} pods"
        asks = f"{self.group} ({pods}) asks for {self.asked} {self.resource} on {self.flavor}"
        if self.preemption is None:
            own = self.potential - self.limit.amount
            kept = (
                f", and the queue keeps {own} for itself" if self.limit.kind == "cohort-total" and own else ""
            )
            return f"{asks}, but the queue can never get more than {self.potential}: {self.limit}{kept}"
        held = f" In use: {', '.join(map(str, self.holders))}." if self.holders else ""
        return (
            f"{asks}, but the queue can get {self.available} now: {self.limit}.{held} "
            f"No preemption: {_NO_PREEMPTION[self.preemption]}"
        )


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
        return f"{self.group} does not tolerate the taint {self.taint} of {self.flavor}"


@attrs.frozen
class SelectorConflict:
    """A requirement of the pods' node selector or affinity rules out `label`, the flavor's value for it."""

    group: str
    flavor: str
    requirement: Requirement
    label: str

    def __str__(self) -> str:
        return f"{self.group} needs {self.requirement}, but {self.flavor} has {self.label}"


@attrs.frozen
class NoRoom:
    """The nodes of a topology flavor cannot hold the pods."""

    flavor: str
    unplaced: Unplaced

    def __str__(self) -> str:
        return f"on {self.flavor}, {self.unplaced}"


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
        return _OBSTACLES[self.kind].format(subject=self.subject, owner=self.owner)


Reason: TypeAlias = Shortage | NotCovered | Untolerated | SelectorConflict | NoRoom | Obstacle
