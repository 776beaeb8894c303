"""The five things that can be decided about a workload."""

from typing import Literal, TypeAlias

import attrs

from accelsched.quota._reasons import Reason
from accelsched.quota._workload import Assignment

VictimReason: TypeAlias = Literal[
    "InClusterQueue", "InCohortReclamation", "InCohortReclaimWhileBorrowing", "InCohortFairSharing"
]
KueueCode: TypeAlias = Literal[
    "WaitingForQuota",
    "ExceedsMaxQuota",
    "NoMatchingFlavor",
    "PendingEvaluation",
    "Suspended",
    "Misconfigured",
    "TopologyPlacementFailed",
]
Cause: TypeAlias = Literal[
    "WorkloadInactive",
    "LocalQueueMissingOrStopped",
    "ClusterQueueMissing",
    "ClusterQueueInactive",
    "Backoff",
    "OnHold",
    "NotHead",
    "FailedChecks",
    "CohortCycle",
    "NamespaceMismatch",
    "RequestsAboveLimits",
    "NoFit",
    "PreemptionNoCandidates",
    "NoRoomOnNodes",
    "OverlappingVictims",
    "NoLongerFits",
    "EndlessPreemption",
]


@attrs.frozen
class Victim:
    """A running workload that must stop: its key, its cluster queue, and Kueue's reason."""

    workload: str
    queue: str
    reason: VictimReason


@attrs.frozen
class Admit:
    """The workload gets its quota now.

    Attributes:
        checks: The admission checks that must pass before it starts; `None` when it starts at once.
        attempts: How many cycles it took. Each resumes the search for flavors where the last stopped.
    """

    assignment: Assignment
    checks: tuple[str, ...] | None = attrs.field(default=None, kw_only=True)
    attempts: int = attrs.field(default=1, kw_only=True)


@attrs.frozen
class Preempt:
    """The workload can have `assignment` once the victims have stopped."""

    assignment: Assignment
    victims: tuple[Victim, ...]
    attempts: int = attrs.field(default=1, kw_only=True)


@attrs.frozen
class _Refusal:
    reasons: tuple[Reason, ...]
    cause: Cause = attrs.field(kw_only=True)
    code: KueueCode | None = attrs.field(default=None, kw_only=True)
    assignment: Assignment | None = attrs.field(default=None, kw_only=True)
    attempts: int = attrs.field(default=1, kw_only=True)


class Wait(_Refusal):
    """The workload is not admitted now, but can be once others finish.

    Attributes:
        reasons: Why not, for each flavor tried.
        cause: The step at which Kueue gave up.
        code: The reason that Kueue would record; `None` if its scheduler never sees the workload.
        assignment: The flavors that it would take, if it got that far.
        attempts: How many cycles it was tried in, each resuming the search for flavors.
    """

    __slots__ = ()


class Never(_Refusal):
    """The workload would not be admitted even with nothing running. It has the attributes of `Wait`."""

    __slots__ = ()


@attrs.frozen
class Unknown:
    """The decision depends on something that is absent or not modelled.

    Attributes:
        otherwise: What the decision would be if the absent or unmodelled thing had no effect.
    """

    reasons: tuple[Reason, ...]
    otherwise: Admit | Preempt | Wait | Never | None = attrs.field(default=None, kw_only=True)


Decision: TypeAlias = Admit | Preempt | Wait | Never | Unknown
