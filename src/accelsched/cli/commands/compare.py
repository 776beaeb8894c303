"""`accelsched compare`."""

import argparse
import math
from collections.abc import Iterator, Sequence
from functools import reduce
from typing import Any

from accelsched import advice, manifests, quota
from accelsched._checks import check_choice, counted, first_few
from accelsched._text import span
from accelsched.advice._internal import set_quota, topics_of_jobs, topics_of_replays, unseen_node_changes
from accelsched.cli.commands import Exit
from accelsched.cli.input.options import (
    REPEATED,
    add_output,
    misuse,
    read_documents,
    read_given,
    reading_options,
)
from accelsched.cli.input.replay import add_replay_options, replay_input
from accelsched.cli.input.values import argument, pair
from accelsched.cli.output import replay_text
from accelsched.cli.output.basis import basis_members, write_basis
from accelsched.cli.output.json import Rows, fields, plain, show_json
from accelsched.cli.output.lists import write_list
from accelsched.cli.output.markdown import MarkdownPage
from accelsched.cli.output.progress import progress_line
from accelsched.cli.output.replay_text import ALL, Unit, verdict
from accelsched.cli.output.review_text import review_members, write_review
from accelsched.cli.output.terminal import Page
from accelsched.errors import Fault, InvalidInputError, refuse
from accelsched.quota._internal import QUOTA_FIELDS, QuotaField
from accelsched.resources import Quantity

_HEADER = ("QUEUE", "", "SOONER", "LATER", "STUCK", "P95 WAIT", "PREEMPTED", "FLAVOR", "USED", "LOST")
_FIELDS: dict[str, QuotaField] = {"": "nominal", **{name: field for field, name in QUOTA_FIELDS.items()}}


def configure(parser: argparse.ArgumentParser) -> None:
    change = parser.add_mutually_exclusive_group()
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
        help="as --apply, but the Kueue objects that it lacks are removed; may be repeated",
    )
    parser.add_argument(
        "--set",
        dest="settings",
        type=_setting,
        metavar="QUEUE/FLAVOR[/RESOURCE][:LIMIT]=AMOUNT",
        help="a new nominal quota, as in llm/h100=96 or =+8, or a borrowingLimit or lendingLimit; "
        "may be repeated",
        **REPEATED,
    )
    add_replay_options(parser)
    add_output(parser, "markdown", verbose="every setting and assumption")


@argument
def _setting(text: str) -> tuple[str, str, str | None, QuotaField, Quantity | None, bool]:
    place, amount = pair(text)
    path, _, field = place.partition(":")
    refuse(check_choice(field, _FIELDS, ""))
    if path.count("/") < 1:
        raise InvalidInputError(Fault("syntax", "name the queue and the flavor, as in llm/h100=96"))
    owner, flavor, resource = (*path.split("/", 2), "")[:3]
    is_unset = amount == "none" and _FIELDS[field] != "nominal"
    figure = None if is_unset else Quantity.parse(amount)
    return owner, flavor, resource or None, _FIELDS[field], figure, amount.startswith(("+", "-"))


def _review(
    options: argparse.Namespace, documents: list[manifests.Document]
) -> tuple[advice.Review, list[str]]:
    """The review, and notes on the parts of the change that Kueue does not see."""

    def with_settings(cluster: quota.Cluster) -> quota.Cluster:
        try:
            return reduce(lambda changed, setting: set_quota(changed, *setting), options.settings, cluster)
        except InvalidInputError as error:
            raise InvalidInputError(*(each.under(source="--set") for each in error.faults)) from None

    paths = options.apply or options.to
    new = read_documents(paths) if paths else None
    review = advice.review(
        documents, new, prune=bool(options.to), adjust=with_settings, **reading_options(options)
    )
    if new and (nodes := manifests.read_nodes(new, ignore_keys=options.ignore_keys)):
        before = manifests.read_nodes(documents, ignore_keys=options.ignore_keys)
        return review, list(unseen_node_changes(review.after.cluster, before, nodes))
    return review, []


def run(options: argparse.Namespace) -> Exit:
    """Review the change, replay under both configurations, and print what differs."""
    if not (options.apply or options.to or options.settings):
        raise misuse("give the change, with --apply, --to or --set")
    documents = read_given(options)
    review, notes = _review(options, documents)
    has_trace = bool(options.trace or options.history)
    given = replay_input(options, documents, review.before, needs_times=has_trace, needs_jobs=False)
    with progress_line() as progress:
        comparison = quota.compare(
            given.cluster,
            review.after.cluster,
            given.trace,
            remaining=given.remaining,
            **progress,
            **given.options,
        )
    unit = replay_text.unit_of(comparison.summaries, options.resource)
    unknown = sorted({*replay_text.undecided(comparison.before), *replay_text.undecided(comparison.after)})
    gaps = list(dict.fromkeys(gap for each in comparison.summaries for gap in each.gaps))
    if options.plot:
        from accelsched.cli.output.plot import draw

        draw(options.plot, {"before": comparison.before, "after": comparison.after}, unit)
    if options.output == "json":
        members = (
            review_members(review) | _members(comparison) | {"unknown": unknown, "gaps": gaps, "notes": notes}
        )
        show_json(members | replay_text.trace_members(given.trace) | basis_members(given.inventory))
    else:
        page = MarkdownPage() if options.output == "markdown" else Page()
        write_review(page, review)
        if comparison.before.jobs:
            page.line()
            _write_queues(page, comparison, unit)
        write_list(page, "What Kueue does not see of the change:", notes)
        _write_lists(page, comparison)
        for when, summary in zip(("before", "after"), comparison.summaries, strict=True):
            replay_text.write_storms(page, f"Preemption storms {when} the change:", summary, unit)
        write_list(page, "Not compared, since their outcome is unknown:", unknown)
        write_list(page, "The figures are not certain, since:", gaps)
        topics = topics_of_replays(comparison.before, comparison.after)
        topics |= topics_of_jobs(review.before.cluster, review.before.jobs)
        write_basis(page, given.inventory, None if options.verbose else topics)
        page.show()
    stranded = any(each.delay == math.inf for each in comparison.jobs)
    if review.breaks or stranded or any(isinstance(each.after, quota.Never) for each in comparison.outcomes):
        return Exit.NO
    return (
        Exit.UNKNOWN
        if unknown or gaps or any(each.after.outcome == "unknown" for each in review.jobs)
        else Exit.YES
    )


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


def _cells(figures: quota.Figures | None) -> tuple[str, ...]:
    return (
        (str(figures.stuck), replay_text.wait_cells(figures)[1], str(figures.preemptions))
        if figures
        else ("-",) * 3
    )


def _contrast(old: Sequence[str], new: Sequence[str]) -> list[str]:
    return [was if was == now else f"{was} -> {now}" for was, now in zip(old, new, strict=True)]


def _rows(
    own: Sequence[str], old: quota.Figures | None, new: quota.Figures | None, unit: Unit
) -> Iterator[Sequence[str]]:
    before, after, absent = replay_text.usage_cells(old, unit), replay_text.usage_cells(new, unit), ("-",) * 4
    flavors = {
        name: _contrast(before.get(name, absent), after.get(name, absent))[::3] for name in before | after
    }
    return replay_text.with_flavors((*own, *_contrast(_cells(old), _cells(new))), flavors, 2)


def _write_queues(page: Page, comparison: quota.Comparison, unit: Unit) -> None:
    before, after = comparison.summaries
    rows: list[Sequence[str]] = []
    same = 0
    for name, each in comparison.queues.items():
        old, new = before.queues.get(name), after.queues.get(name)
        if (
            each.sooner
            or each.later
            or each.freed
            or each.stranded
            or (old and new and old.preemptions != new.preemptions)
        ):
            own = name, each.verdict, str(each.sooner + each.freed), str(each.later + each.stranded)
            rows += _rows(own, old, new, unit)
        else:
            same += 1
    later = sum(each.delay > 0 for each in comparison.jobs)
    sooner, jobs = len(comparison.jobs) - later, counted(before.total.jobs, "job")
    page.line((f"Of {jobs}, the change starts {sooner} sooner and {later} later.", "bold"))
    if comparison.jobs or rows:
        page.line()
        total = _rows((ALL, "", str(sooner), str(later)), before.total, after.total, unit)
        page.table(_HEADER, [*rows, *total], left=2)
        page.line()
        legend = f"USED is of the nominal quota. LOST is in hours of {unit.label}."
        if same:
            legend += f" No job gains or loses in {counted(same, 'other queue')}."
        page.paragraph(legend, style="dim")


def _write_lists(page: Page, comparison: quota.Comparison) -> None:
    write_list(
        page, "Running above the new limits (lowering a limit evicts nothing):", comparison.overruns, _overrun
    )
    write_list(
        page,
        "Waiting workloads with another outcome now:",
        comparison.outcomes,
        lambda each: f"{each.workload}: was {_briefly(each.before)}, is {verdict(each.after)}",
    )
    write_list(page, "Jobs that lose most:", [each for each in comparison.jobs if each.delay > 0], _job)
    write_list(page, "Jobs that gain most:", [each for each in comparison.jobs[::-1] if each.delay < 0], _job)
    for when, replay in (("Before", comparison.before), ("After", comparison.after)):
        write_list(page, f"{when} the change, these preempt each other for ever:", replay.endless)


def _briefly(decision: quota.Decision) -> str:
    """The reasons for a wait that the change ends are of no interest."""
    return "wait" if isinstance(decision, quota.Wait) else verdict(decision)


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
        return f"{change.workload}: stuck" + ("" if decision is None else f", {verdict(decision)}")
    if change.delay == -math.inf:
        return f"{change.workload}: no longer stuck"
    return f"{change.workload}: {span(abs(change.delay))} {'later' if change.delay > 0 else 'sooner'}"
