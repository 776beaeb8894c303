"""What `simulate` and `compare` both print: times, one resource's figures, tables, lists and progress."""

import contextlib
import math
import os
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple, TypeVar

from accelsched import quota
from accelsched._checks import counted, first_few
from accelsched._text import columns, printable
from accelsched.cli.output.terminal import Page
from accelsched.manifests import Trace
from accelsched.resources._internal import is_in_bytes

T = TypeVar("T")

MAX_LISTED = 10
ALL = "(all)"

_INTERVAL = 0.2
_UNITS = ((86400, "d", 3600, "h"), (3600, "h", 60, "m"), (60, "m", 1, "s"))


def span(seconds: float) -> str:
    """A length of time, in its two largest units.

    >>> [span(each) for each in (0, 0.25, 59.97, 5400, 90000, math.inf)]
    ['0', '0.25s', '1m', '1h30m', '1d1h', 'never']
    """
    if math.isinf(seconds):
        return "never"
    if seconds < 59.5:
        return f"{seconds:.2g}s" if seconds else "0"
    large, name, small, part = next(each for each in _UNITS if round(seconds) >= each[0])
    whole, rest = divmod(round(seconds / small), large // small)
    return f"{whole}{name}{f'{rest}{part}' if rest else ''}"


class Unit(NamedTuple):
    """A resource, with the multiple in which it is shown."""

    resource: str
    size: int
    label: str


def unit_of(summaries: Iterable[quota.Summary], resource: str | None) -> Unit:
    """The given resource, or else the one with the highest utilisation over all its flavors."""
    totals: dict[str, list[float]] = {}
    for use in (use for summary in summaries for use in summary.total.usage):
        total = totals.setdefault(use.resource, [0, 0])
        total[0], total[1] = total[0] + use.used, total[1] + use.nominal
    # On a tie, as when nothing has run, a device goes before cpu and memory.
    name = resource or max(
        totals, key=lambda each: (totals[each][0] / (totals[each][1] or math.inf), "/" in each), default="cpu"
    )
    return Unit(name, 2**30, f"Gi of {name}") if is_in_bytes(name) else Unit(name, 1, name)


def usage_cells(figures: quota.Figures | None, unit: Unit, end: float) -> tuple[str, str, str]:
    """Utilisation, and the hours borrowed and lost, over all flavors."""
    uses = [each for each in figures.usage if each.resource == unit.resource] if figures else []
    if not uses:
        return "-", "-", "-"
    offered = sum(each.nominal for each in uses) * end
    hours = (sum(each.borrowed for each in uses), sum(each.lost for each in uses))
    borrowed, lost = (_rounded(each / unit.size / 3600) for each in hours)
    return f"{sum(each.used for each in uses) / offered:.0%}" if offered else "-", borrowed, lost


def _rounded(amount: float) -> str:
    return f"{amount:.0f}" if amount >= 9.95 or not amount else f"{amount:.1f}" if amount >= 0.05 else "<0.1"


def wait_cells(figures: quota.Figures | None) -> tuple[str, str, str]:
    """The median, the 95th percentile and the longest."""
    waits = figures.waits if figures else None
    return (span(waits.p50), span(waits.p95), span(waits.max)) if waits else ("-", "-", "-")


def write_table(page: Page, header: Sequence[str], rows: Iterable[Sequence[str]], *, left: int = 1) -> None:
    first, *rest = columns([header, *([printable(row[0]), *row[1:]] for row in rows)], left=left)
    page.line((first, "dim"))
    for line in rest:
        page.line(line)


def write_list(page: Page, heading: str, items: Sequence[T], text: Callable[[T], str]) -> None:
    """The first few items under a heading, if there are any."""
    if items:
        page.line()
        page.paragraph(heading, style="bold")
        for item in items[:MAX_LISTED]:
            page.paragraph(text(item), lead="  - ")
        if len(items) > MAX_LISTED:
            page.paragraph(f"and {len(items) - MAX_LISTED} more, which -o json lists", lead="  - ")


def verdict(decision: quota.Decision) -> str:
    """An outcome, with its victims or its first reasons."""
    outcome = type(decision).__name__.lower()
    if isinstance(decision, quota.Admit | quota.Preempt):
        groups = decision.assignment.groups
        flavors = sorted({flavor for group in groups for flavor in group.flavors.values()})
        given = counted(sum(group.count for group in groups), "pod") + f" on {first_few(flavors)}" * bool(
            flavors
        )
        if isinstance(decision, quota.Preempt):
            given += f", stopping {first_few([each.workload for each in decision.victims])}"
        return f"{outcome} ({given})"
    more = "; ..." if len(decision.reasons) > 3 else ""
    return f"{outcome} ({'; '.join(map(str, decision.reasons[:3]))}{more})"


def undecided(replay: quota.Replay) -> list[str]:
    """The keys of the jobs whose fate depends on something absent or not modelled."""
    return [job.workload.key for job in replay.jobs if isinstance(job.decision, quota.Unknown)]


def trace_members(trace: Trace) -> dict[str, object]:
    return {"trace": {"jobs": len(trace), "start": trace.start, "skipped": trace.skipped}}


@contextlib.contextmanager
def progress_line() -> Iterator[Callable[[int, int], None] | None]:
    """A `progress` for `simulate` that shows a percentage on a terminal, unless the run is short."""
    if not sys.stderr.isatty() or os.environ.get("TERM") == "dumb":
        yield None
        return
    due, shown = time.monotonic() + _INTERVAL, ""

    def report(done: int, total: int) -> None:
        nonlocal due, shown
        if (now := time.monotonic()) >= due:
            due, shown = now + _INTERVAL, f"Replaying: {100 * done // max(total, 1)}%"
            print(f"\r{shown}", end="", file=sys.stderr, flush=True)

    try:
        yield report
    finally:
        if shown:
            print(f"\r{' ' * len(shown)}\r", end="", file=sys.stderr, flush=True)
