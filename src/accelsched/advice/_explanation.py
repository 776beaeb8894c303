"""The answer about one job, and its text."""

import functools
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Literal, TypeAlias

import attrs

from accelsched import quota
from accelsched._checks import first_few
from accelsched._frozen import EMPTY, FrozenMap
from accelsched._text import Paragraph, as_text, height
from accelsched.findings import Finding
from accelsched.gang import Placement
from accelsched.quota._internal import Position

if TYPE_CHECKING:
    from accelsched.advice._remedies.remedy import Remedy

Outcome: TypeAlias = Literal[
    "admit", "preempt", "wait", "never", "unknown", "unmanaged", "running", "finished"
]

_LINES_OF_A_WAIT = 10


@attrs.frozen(kw_only=True, repr=False)
class Explanation:
    """What will happen to one job, or has. Its `str` is the text that `accelsched explain` prints.

    Attributes:
        workload: `namespace/name`: the job's name if there is a job, else the Workload's.
        kind: The job's kind, or `Workload`.
        decision: The decision with its reasons; `None` if the job is unmanaged, running or finished.
        judged: What the job asks of the cluster, where that was read.
        message: What Kueue itself last recorded; empty if nothing.
        note: Why the job is unmanaged, or what else there is to say.
        remedies: What would get in a job that must wait or can never start; `None` if that was not sought.
        warnings: Why a job that gets quota may still not run as meant, and labels that look mistyped.
        position: For a job that waits, its place in its cluster queue, counted from 1.
        start: When it starts, if `advice.when` was asked; `None` for a job that never will, or has.
        replica_of: The key of the job, such as a Deployment, of which this is one of several replicas.
        change: What the manifest changes in the job that the cluster holds. Of replicas, the first has it.
        stopped: The keys of the job's own Workloads that this change ends.
    """

    workload: str
    kind: str
    outcome: Outcome
    decision: quota.Decision | None = None
    judged: quota.Workload | None = None
    message: str = ""
    note: str = ""
    remedies: "tuple[Remedy, ...] | None" = None
    warnings: tuple[Finding, ...] = ()
    replica_of: str | None = None
    change: str = ""
    stopped: tuple[str, ...] = ()
    start: "quota.StartTime | None" = None
    _in_line: Position | None = None
    _placements: FrozenMap[str, Placement] = EMPTY

    @property
    def position(self) -> int | None:
        return self._in_line.place if self._in_line else None

    def __bool__(self) -> bool:
        return self.outcome not in ("wait", "never", "unknown")

    def _paragraphs(self, verbose: bool) -> list[Paragraph]:
        """All that stands below the outcome. What matters most comes first."""
        account = self._account(verbose)
        is_cramped = self.outcome == "wait" and self.remedies is not None
        room = _LINES_OF_A_WAIT - 1 - height(account) if is_cramped else None
        if self.start and self.outcome in ("wait", "unknown"):
            account += self.start._paragraphs(verbose)
        said = [Paragraph(self.message, "Kueue says: ", "dim")] if self.message else []
        if self.remedies:
            from accelsched.advice._remedies.text import remedy_paragraphs  # Only a search loads remedies.

            account += remedy_paragraphs(self.remedies, self.decision, said, verbose=verbose, room=room)
        elif room is None:
            account += said
        else:
            account.append(Paragraph("none of the changes that were tried starts it now.", "Fix: "))
            account += said if verbose or height(said) < room else ()
        return account

    def _account(self, verbose: bool) -> list[Paragraph]:
        account = self._change_paragraphs()
        warnings = list(_warnings(self.warnings)) if self.warnings else []
        is_refused = self.outcome in ("wait", "never", "unknown")
        account += () if is_refused else warnings
        if isinstance(self.decision, quota.Admit):  # Writing it is quicker than looking it up.
            account += self.decision._paragraphs(verbose, self._placements)
        elif self.decision is not None:
            account += _decision(self.decision, verbose, self._placements)
        if self.note:
            lead = "Note: " if self.decision is not None or warnings else "Why: "
            account.append(Paragraph(f"{self.note}.", lead))
        account += warnings if is_refused else ()
        if self._in_line:
            queue, place, length = self._in_line
            account.append(Paragraph(f"{place} of {length} in cluster queue {queue}.", "Place in line: "))
        return account

    def _change_paragraphs(self) -> list[Paragraph]:
        paragraphs = [Paragraph(f"{self.change}.", "Change: ")] if self.change else []
        if self.stopped:
            paragraphs.append(Paragraph(f"{first_few(self.stopped)}.", "Ends: "))
        return paragraphs

    def __str__(self) -> str:
        heading = Paragraph(f"{self.kind} {self.workload}: {self.outcome}")
        return as_text([heading, *(each.indented() for each in self._paragraphs(False))])

    def __repr__(self) -> str:
        return f"<Explanation of {self.kind} {self.workload}: {self.outcome}>"


@functools.lru_cache(maxsize=1024)
def _decision(
    decision: quota.Decision, verbose: bool, placements: FrozenMap[str, Placement]
) -> tuple[Paragraph, ...]:
    """Many jobs of a backlog share one decision."""
    return tuple(decision._paragraphs(verbose, placements))


def _warnings(findings: Sequence[Finding]) -> Iterator[Paragraph]:
    """A fault that shows in several fields is told once, with the fix for each."""
    fixes: dict[str, list[str]] = {}
    for each in findings:
        fixes.setdefault(f"{each.message} [{each.code}].", []).append(each.fix)
    for message, own in fixes.items():
        yield Paragraph(message, "Warning: ", "yellow")
        yield Paragraph(f"{'; '.join(dict.fromkeys(own))}.", "  Fix: ")
