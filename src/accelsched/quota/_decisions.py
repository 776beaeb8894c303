"""The five things that can be decided about a workload."""

from collections.abc import Callable, Iterator, Mapping
from typing import TYPE_CHECKING, Literal, Self, TypeAlias

import attrs

from accelsched._checks import counted
from accelsched._frozen import EMPTY, short_repr
from accelsched._text import Paragraph, as_text
from accelsched.gang import Placement
from accelsched.quota._obstacles import Obstacle
from accelsched.quota._reasons import Reason
from accelsched.quota._wording import assigned, causes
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
    "WaitingForPodsReady",
    "WaitingForPreemptedWorkloads",
]
Cause: TypeAlias = Literal[
    "Refused",
    "NoWorkload",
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
    "PendingPreemption",
    "WaitingForPodsReady",
    "UnusableClaims",
    "IncompleteAdmission",
]

_VICTIMS_NAMED = 8
_VICTIM_REASONS: dict[VictimReason, str] = {
    "InClusterQueue": "it is in the same queue",
    "InCohortReclamation": "its queue has borrowed quota, which is taken back",
    "InCohortReclaimWhileBorrowing": "its queue has borrowed quota, and it has a lower priority",
    "InCohortFairSharing": "its queue has more than its fair share",
}


class _Worded:
    """A decision whose `str` is the text that `accelsched explain` prints. It is true if it gives quota."""

    __slots__ = ()

    def _paragraphs(self, verbose: bool, placements: Mapping[str, Placement]) -> Iterator[Paragraph]:
        raise NotImplementedError

    def __bool__(self) -> bool:
        return isinstance(self, Admit | Preempt)

    def __str__(self) -> str:
        body = (each.indented() for each in self._paragraphs(False, EMPTY))
        return as_text([Paragraph(type(self).__name__.lower()), *body])


@attrs.frozen
class Victim:
    """A running workload that must stop: its key, its cluster queue, and Kueue's reason."""

    workload: str
    queue: str
    reason: VictimReason


@attrs.frozen
class Admit(_Worded):
    """The workload gets its quota now.

    Attributes:
        checks: The admission checks that must pass before it starts; `None` when it starts at once.
        attempts: How many cycles it took. Each resumes the search for flavors where the last stopped.
    """

    assignment: Assignment
    checks: tuple[str, ...] | None = attrs.field(default=None, kw_only=True)
    attempts: int = attrs.field(default=1, kw_only=True)

    def _paragraphs(self, verbose: bool, placements: Mapping[str, Placement]) -> Iterator[Paragraph]:
        yield from assigned("Gets quota now", self.assignment, placements)
        if self.checks:
            yield Paragraph(f"Starts once these admission checks pass: {', '.join(self.checks)}.")


@attrs.frozen
class Preempt(_Worded):
    """The workload can have `assignment` once the victims have stopped."""

    assignment: Assignment
    victims: tuple[Victim, ...] = attrs.field(repr=short_repr)
    attempts: int = attrs.field(default=1, kw_only=True)

    def _paragraphs(self, verbose: bool, placements: Mapping[str, Placement]) -> Iterator[Paragraph]:
        yield from assigned("Gets quota", self.assignment, placements)
        yield Paragraph(f"First stops {counted(len(self.victims), 'workload')}:")
        named = (
            self.victims
            if verbose or len(self.victims) <= _VICTIMS_NAMED + 1
            else self.victims[:_VICTIMS_NAMED]
        )
        for each in named:
            yield Paragraph(f"{each.workload}: {_VICTIM_REASONS[each.reason]} ({each.reason})", "- ")
        if more := len(self.victims) - len(named):
            yield Paragraph(f"{more} more, which -v names", "- ")


class _Deferring(_Worded):
    """Lets a decision's `reasons` be worked out when they are first read."""

    __slots__ = ("_find_reasons",)

    def _deferring(self, find_reasons: Callable[[], tuple[Reason, ...]]) -> Self:
        """Drop the reasons of a decision that nobody has seen yet. `find_reasons` must be pure."""
        object.__delattr__(self, "reasons")
        object.__setattr__(self, "_find_reasons", find_reasons)
        return self

    if not TYPE_CHECKING:  # A type checker would take it to mean that any attribute exists.

        def __getattr__(self, name: str) -> tuple[Reason, ...]:
            """Python calls this only for what is missing."""
            if name == "reasons" and (find_reasons := self._find_reasons):
                object.__setattr__(self, "reasons", find_reasons())
                object.__setattr__(self, "_find_reasons", None)  # Let go of the cluster.
            return object.__getattribute__(self, name)


@attrs.frozen
class _Refusal(_Deferring):
    reasons: tuple[Reason, ...] = attrs.field(repr=short_repr)
    cause: Cause = attrs.field(kw_only=True)
    code: KueueCode | None = attrs.field(default=None, kw_only=True)
    assignment: Assignment | None = attrs.field(default=None, kw_only=True)
    attempts: int = attrs.field(default=1, kw_only=True)

    def _paragraphs(self, verbose: bool, placements: Mapping[str, Placement]) -> Iterator[Paragraph]:
        return causes(self.reasons, verbose)


class Wait(_Refusal):
    """The workload is not admitted now, but can be once others finish or nodes are ready again.

    Attributes:
        reasons: Why not, for each flavor tried.
        cause: The step at which Kueue gave up.
        code: The reason that Kueue would record; `None` if its scheduler never sees the workload.
        assignment: The flavors that it would take, if it got that far.
        attempts: How many cycles it was tried in, each resuming the search for flavors.
    """

    __slots__ = ()


class Never(_Refusal):
    """The workload is admitted neither now nor with nothing running. It has the attributes of `Wait`."""

    __slots__ = ()


@attrs.frozen
class Unknown(_Worded):
    """The decision depends on something that is absent or not modelled.

    Attributes:
        otherwise: What the decision would be if the absent or unmodelled thing had no effect.
    """

    reasons: tuple[Reason, ...] = attrs.field(repr=short_repr)
    otherwise: Admit | Preempt | Wait | Never | None = attrs.field(default=None, kw_only=True)

    def _lacks_only_nodes(self) -> bool:
        return all(isinstance(each, Obstacle) and each.kind == "nodes-unknown" for each in self.reasons)

    def _paragraphs(self, verbose: bool, placements: Mapping[str, Placement]) -> Iterator[Paragraph]:
        yield from causes(self.reasons, verbose)
        if self.otherwise is not None:
            proviso = "On quota alone" if self._lacks_only_nodes() else "If that made no difference"
            yield Paragraph(f"{proviso}, the outcome would be {type(self.otherwise).__name__.lower()}:")
            yield from (each.indented() for each in self.otherwise._paragraphs(verbose, placements))


Known: TypeAlias = Admit | Preempt | Wait | Never
Decision: TypeAlias = Known | Unknown
