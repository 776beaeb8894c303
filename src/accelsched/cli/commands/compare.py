"""`accelsched compare`."""

import argparse
import math
from typing import Any

from accelsched import manifests, quota
from accelsched._checks import counted, first_few
from accelsched.cli.commands import Exit
from accelsched.cli.input.options import read_documents, reading_options
from accelsched.cli.input.replay import add_replay_options, read_input
from accelsched.cli.output import replay_text
from accelsched.cli.output.basis import basis_members, write_basis
from accelsched.cli.output.json import Rows, fields, plain, show_json
from accelsched.cli.output.replay_text import ALL, Unit, span, verdict, write_list, write_table
from accelsched.cli.output.terminal import Page

_HEADER = ("QUEUE", "", "SOONER", "LATER", "STUCK", "P95 WAIT", "USED", "LOST")


def configure(parser: argparse.ArgumentParser) -> None:
    change = parser.add_mutually_exclusive_group(required=True)
    change.add_argument(
        "--apply",
        action="append",
        metavar="PATH",
        help="objects to add, or to put in place of those of the same name; may be repeated",
    )
    change.add_argument(
        "--to",
        action="append",
        metavar="PATH",
        help="as --apply, but the Kueue objects that it lacks are removed",
    )
    add_replay_options(parser)


def run(options: argparse.Namespace) -> Exit:
    """Replay under both configurations, and print what differs."""
    given = read_input(options, needs_times=bool(options.trace or options.history))
    new = read_documents(options.apply or options.to)
    changed = manifests.read_changed(
        given.documents, new, prune=not options.apply, **reading_options(options)
    )
    with replay_text.progress_line() as progress:
        comparison = quota.compare(
            given.cluster,
            changed,
            given.trace,
            remaining=given.remaining,
            requeue_delay=options.requeue_delay,
            progress=progress,
        )
    unit = replay_text.unit_of(comparison.summaries, options.resource)
    unknown = sorted({*replay_text.undecided(comparison.before), *replay_text.undecided(comparison.after)})
    if options.plot:
        from accelsched.cli.output.plot import draw

        draw(options.plot, {"before": comparison.before, "after": comparison.after}, unit)
    if options.output == "json":
        members = _members(comparison) | {"unknown": unknown}
        show_json(members | replay_text.trace_members(given.trace) | basis_members(given.inventory))
    else:
        page = Page()
        _write_queues(page, comparison, unit)
        _write_lists(page, comparison)
        write_list(page, "Not compared, since the input does not settle their fate:", unknown, str)
        write_basis(page, given.inventory)
        page.show()
    stranded = any(each.delay == math.inf for each in comparison.jobs)
    if stranded or any(isinstance(each.after, quota.Never) for each in comparison.outcomes):
        return Exit.NO
    return Exit.UNKNOWN if unknown else Exit.YES


def _members(comparison: quota.Comparison) -> dict[str, Any]:
    before, after = comparison.summaries

    def both(old: object, new: object) -> dict[str, Any]:
        return {"before": plain(old), "after": plain(new)}

    queues = (
        {"queue": name, "verdict": change.verdict, **fields(change)}
        | both(before.queues.get(name), after.queues.get(name))
        for name, change in comparison.queues.items()
    )
    jobs = (
        {"workload": each.workload, "queue": each.queue, "delay": plain(each.delay)}
        for each in comparison.jobs
    )
    return {
        "end": before.end,
        "total": both(before.total, after.total),
        "queues": Rows((each, None) for each in queues),
        "jobs": Rows((each, None) for each in jobs),
        "outcomes": comparison.outcomes,
        "overruns": comparison.overruns,
        "endless": both(comparison.before.endless, comparison.after.endless),
    }


def _cells(figures: quota.Figures | None, unit: Unit, end: float) -> tuple[str, ...]:
    used, _, lost = replay_text.usage_cells(figures, unit, end)
    return str(figures.stuck) if figures else "-", replay_text.wait_cells(figures)[1], used, lost


def _write_queues(page: Page, comparison: quota.Comparison, unit: Unit) -> None:
    before, after = comparison.summaries

    def contrast(old: quota.Figures | None, new: quota.Figures | None) -> list[str]:
        pairs = zip(_cells(old, unit, before.end), _cells(new, unit, after.end), strict=True)
        return [was if was == now else f"{was} -> {now}" for was, now in pairs]

    rows = [
        (
            name,
            each.verdict,
            str(each.sooner + each.freed),
            str(each.later + each.stranded),
            *contrast(before.queues.get(name), after.queues.get(name)),
        )
        for name, each in comparison.queues.items()
        if each.sooner or each.later or each.freed or each.stranded
    ]
    later = sum(each.delay > 0 for each in comparison.jobs)
    sooner, jobs = len(comparison.jobs) - later, counted(before.total.jobs, "job")
    page.line((f"Of {jobs}, the change starts {sooner} sooner and {later} later.", "bold"))
    if comparison.jobs:
        page.line()
        total = (ALL, "", str(sooner), str(later), *contrast(before.total, after.total))
        write_table(page, _HEADER, [*rows, total], left=2)
        page.line()
        legend = f"USED is of the nominal quota. LOST is in hours of {unit.label}."
        if same := len(comparison.queues) - len(rows):
            legend += f" No job gains or loses in {counted(same, 'other queue')}."
        page.paragraph(legend, style="dim")


def _write_lists(page: Page, comparison: quota.Comparison) -> None:
    write_list(page, "Above the new limits, which evict nobody:", comparison.overruns, _overrun)
    write_list(
        page,
        "Waiting workloads with another outcome now:",
        comparison.outcomes,
        lambda each: f"{each.workload}: was {verdict(each.before)}, is {verdict(each.after)}",
    )
    write_list(page, "Jobs that lose most:", [each for each in comparison.jobs if each.delay > 0], _job)
    write_list(page, "Jobs that gain most:", [each for each in comparison.jobs[::-1] if each.delay < 0], _job)
    for when, replay in (("Before", comparison.before), ("After", comparison.after)):
        write_list(page, f"{when} the change, these preempt each other for ever:", replay.endless, str)


def _overrun(each: quota.Overrun) -> str:
    text = f"{each.kind} {each.name} has {each.excess} {each.resource} too many on {each.flavor}"
    lenders = first_few(each.lenders)
    if each.until is None:
        return f"{text}{f', which {lenders} cannot have' if lenders else ''} for as long as its jobs run"
    when = f"after {span(each.until)}" if each.until else "at once"
    return f"{text}, which {lenders} will have back {when}" if lenders else f"{text}, and none {when}"


def _job(change: quota.JobChange) -> str:
    if change.delay == math.inf:
        decision = change.after.decision
        return f"{change.workload}: stuck" + (f", {verdict(decision)}" if decision else "")
    if change.delay == -math.inf:
        return f"{change.workload}: no longer stuck"
    return f"{change.workload}: {span(abs(change.delay))} {'later' if change.delay > 0 else 'sooner'}"
