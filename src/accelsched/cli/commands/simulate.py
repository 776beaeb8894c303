"""`accelsched simulate`."""

import argparse
import math
from collections.abc import Sequence
from typing import Any

from accelsched import quota
from accelsched._checks import counted
from accelsched._text import span
from accelsched.advice._internal import topics_of_replays
from accelsched.cli.commands import Exit
from accelsched.cli.input.options import add_output
from accelsched.cli.input.replay import add_replay_options, read_input
from accelsched.cli.output import replay_text
from accelsched.cli.output.basis import basis_members, write_basis
from accelsched.cli.output.json import Rows, fields, plain, show_json
from accelsched.cli.output.lists import MAX_LISTED, write_list
from accelsched.cli.output.progress import progress_line
from accelsched.cli.output.replay_text import ALL, Unit, verdict
from accelsched.cli.output.terminal import Page

_QUEUE_HEADER = ("QUEUE", "JOBS", "STUCK", "P50", "P95", "MAX", "PREEMPTED")
_FLAVOR_HEADER = ("FLAVOR", "USED", "PEAK", "BORROWED", "LOST")


def configure(parser: argparse.ArgumentParser) -> None:
    add_replay_options(parser)
    add_output(parser, verbose="the queues with no jobs, and every setting and assumption")


def run(options: argparse.Namespace) -> Exit:
    """Replay the trace, and print the figures of each queue."""
    given = read_input(options, needs_times=True)
    with progress_line() as progress:
        replay = quota.simulate(
            given.cluster,
            given.trace,
            remaining=given.remaining,
            **progress,
            **given.options,
        )
    summary = quota.summarize(replay)
    unit = replay_text.unit_of([summary], options.resource)
    if options.plot:
        from accelsched.cli.output.plot import draw

        draw(options.plot, {"": replay}, unit)
    if options.output == "json":
        members = {
            "end": summary.end,
            "total": fields(summary.total),
            "queues": Rows(({"queue": name}, figures) for name, figures in summary.queues.items()),
            "jobs": Rows((_members(job), job.decision) for job in replay.jobs),
            "storms": [fields(each) | {"lost": _lost(each)} for each in summary.storms],
            "gaps": summary.gaps,
            "endless": replay.endless,
        }
        show_json(members | replay_text.trace_members(given.trace) | basis_members(given.inventory))
    else:
        page = Page()
        _write_figures(page, summary, unit, every=options.verbose)
        replay_text.write_storms(
            page, "Preemption storms, in which a job is preempted ten times an hour or more:", summary, unit
        )
        _write_stuck(page, replay)
        write_list(page, "The figures are not certain, since:", summary.gaps)
        write_basis(page, given.inventory, None if options.verbose else topics_of_replays(replay))
        page.show()
    unknown = len(replay_text.undecided(replay))
    return Exit.NO if summary.total.stuck > unknown else Exit.UNKNOWN if unknown or summary.gaps else Exit.YES


def _lost(storm: quota.Storm) -> list[dict[str, Any]]:
    return [{"flavor": flavor, "resource": name, "lost": lost} for (flavor, name), lost in storm.lost.items()]


def _members(job: quota.JobHistory) -> dict[str, Any]:
    return {
        "workload": job.workload.key,
        "queue": job.queue,
        "fate": job.fate,
        "arrived": job.arrived,
        "started": job.started,
        "finished": job.finished,
        "wait": plain(math.inf) if job.fate == "waiting" else job.wait,
        "preempted_by": [stint.preempted_by for stint in job.stints if stint.preempted_by is not None],
        "outcome": None if job.decision is None else type(job.decision).__name__.lower(),
    }


def _write_figures(page: Page, summary: quota.Summary, unit: Unit, *, every: bool) -> None:
    total = summary.total
    page.line((f"{total.finished} of {counted(total.jobs, 'job')} finished in {span(summary.end)}.", "bold"))
    page.line()
    rows: list[Sequence[str]] = []
    shows_idle = every or sum(not each.jobs for each in summary.queues.values()) <= MAX_LISTED
    shown = {name: each for name, each in summary.queues.items() if each.jobs or shows_idle}
    for name, each in (*shown.items(), (ALL, total)):
        own = name, str(each.jobs), str(each.stuck), *replay_text.wait_cells(each), str(each.preemptions)
        rows += replay_text.with_flavors(own, replay_text.usage_cells(each, unit), 4)
    page.table((*_QUEUE_HEADER, *_FLAVOR_HEADER), rows)
    page.line()
    legend = "P50, P95 and MAX are waits. USED and PEAK are of the nominal quota. "
    legend += f"BORROWED and LOST are in hours of {unit.label}."
    if left_out := len(summary.queues) - len(shown):
        legend += f" -v shows {left_out} more queues, which have no jobs."
    page.paragraph(legend, style="dim")


def _write_stuck(page: Page, replay: quota.Replay) -> None:
    stopped = [job for job in replay.jobs if job.fate == "timed-out"]
    write_list(
        page,
        "Stopped at their time limits:",
        stopped,
        lambda job: f"{job.workload.key}, {span(job.stints[-1].end)} into the replay",
    )
    left = [(job.workload.key, job.decision) for job in replay.jobs if job.decision is not None]
    write_list(page, "Left waiting:", left, lambda each: f"{each[0]}: {verdict(each[1])}")
    write_list(page, "These preempt each other for ever, so their cohort stops here:", replay.endless)
