"""Why a workload is not admitted. Each reason is data; `str` turns it into a sentence."""

from typing import Literal, TypeAlias

import attrs

from accelsched._checks import counted, first_few
from accelsched.gang import Requirement, Taint, Unplaced
from accelsched.quota._obstacles import Obstacle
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


@attrs.frozen
class Limit:
    """The limit that keeps a queue from getting more, the queue or cohort that sets it, and its amount."""

    kind: LimitKind
    owner: str
    amount: Quantity

    def __str__(self) -> str:
        return _LIMITS[self.kind].format(owner=self.owner, amount=self.amount)


@attrs.frozen(cache_hash=True)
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
