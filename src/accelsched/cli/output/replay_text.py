"""What the commands that replay a trace share: waits, one resource's figures, storms and outcomes."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from accelsched import quota
from accelsched._checks import counted, first_few
from accelsched._text import span
from accelsched.cli.output.lists import write_list
from accelsched.cli.output.terminal import Page
from accelsched.manifests import Trace
from accelsched.resources._internal import is_in_bytes

ALL = "(all)"


class Unit(NamedTuple):
    """A resource, with the multiple in which it is shown."""

    resource: str
    size: int
    label: str


def unit_of(summaries: Iterable[quota.Summary], resource: str | None) -> Unit:
    """The given resource, or else the one with the highest utilisation on any flavor."""
    uses = (use for summary in summaries for use in summary.total.usage)
    # On a tie, as when nothing has run, a device goes before cpu and memory.
    busiest = max(uses, key=lambda each: (each.utilisation or 0, "/" in each.resource), default=None)
    name = resource or (busiest.resource if busiest else "cpu")
    return Unit(name, 2**30, f"Gi of {name}") if is_in_bytes(name) else Unit(name, 1, name)


def usage_cells(figures: quota.Figures | None, unit: Unit) -> dict[str, tuple[str, ...]]:
    """Mean and peak use, and the hours borrowed and lost, by flavor. A sum would hide one that is full."""
    return {
        each.flavor: (
            "-" if each.utilisation is None else f"{each.utilisation:.0%}",
            f"{each.peak / each.nominal:.0%}" if each.nominal else "-",
            _rounded(each.borrowed / unit.size / 3600),
            _rounded(each.lost / unit.size / 3600),
        )
        for each in (figures.usage if figures else ())
        if each.resource == unit.resource and (each.nominal or each.used)
    }


def with_flavors(
    own: Sequence[str], flavors: Mapping[str, Sequence[str]], width: int
) -> Iterator[Sequence[str]]:
    """A row for each flavor, which has `width` cells. The queue's own cells stand in the first."""
    for index, (flavor, cells) in enumerate((flavors or {"-": ["-"] * width}).items()):
        yield (*([""] * len(own) if index else own), flavor, *cells)


def write_storms(page: Page, heading: str, summary: quota.Summary, unit: Unit) -> None:
    def text(storm: quota.Storm) -> str:
        lost = sum(amount for (_, name), amount in storm.lost.items() if name == unit.resource)
        return (
            f"{first_few(storm.queues)}: {storm.preemptions} preemptions from {span(storm.start)} to "
            f"{span(storm.end)}, among {first_few(storm.workloads)}. "
            f"They lose {_rounded(lost / unit.size / 3600)} hours of {unit.label}"
        )

    write_list(page, heading, summary.storms, text)


def _rounded(amount: float) -> str:
    return f"{amount:.0f}" if amount >= 9.95 or not amount else f"{amount:.1f}" if amount >= 0.05 else "<0.1"


def wait_cells(figures: quota.Figures | None) -> tuple[str, str, str]:
    """The median, the 95th percentile and the longest."""
    waits = figures.waits if figures else None
    return (span(waits.p50), span(waits.p95), span(waits.max)) if waits else ("-", "-", "-")


def verdict(decision: quota.Decision) -> str:
    """An outcome, with its victims or its first reasons."""
    outcome = type(decision).__name__.lower()
    if isinstance(decision, quota.Admit | quota.Preempt):
        groups = decision.assignment.groups
        flavors = sorted({flavor for group in groups for flavor in group.flavors.values()})
        given = counted(sum(group.count for group in groups), "pod")
        if flavors:
            given += f" on {first_few(flavors)}"
        if isinstance(decision, quota.Preempt):
            given += f", stopping {first_few([each.workload for each in decision.victims])}"
        return f"{outcome} ({given})"
    more = "; ..." if len(decision.reasons) > 3 else ""
    return f"{outcome} ({'; '.join(map(str, decision.reasons[:3]))}{more})"


def undecided(replay: quota.Replay) -> list[str]:
    """The keys of the jobs whose fate depends on something absent or not modelled."""
    return [job.workload.key for job in replay.jobs if isinstance(job.decision, quota.Unknown)]


def trace_members(trace: Trace) -> dict[str, object]:
    return {
        "trace": {"jobs": len(trace), "start": trace.start, "skipped": trace.skipped, "unread": trace.unread}
    }
