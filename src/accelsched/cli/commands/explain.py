"""`accelsched explain`."""

import argparse
from collections import Counter
from collections.abc import Sequence
from typing import Any, get_args

from accelsched import advice, manifests
from accelsched._checks import check_choice, counted
from accelsched.advice._internal import by_job, headline, may_have_remedies, replica_paragraphs, topics_of
from accelsched.cli.commands import Exit, leave_to_collector
from accelsched.cli.input.files import SUFFIXES
from accelsched.cli.input.options import add_output, add_reading, misuse, read_given, reading_options
from accelsched.cli.input.times import add_times, read_history, times_left, with_present
from accelsched.cli.output.basis import basis_members, write_basis
from accelsched.cli.output.json import Rows, fields, plain, show_json
from accelsched.cli.output.terminal import STYLES, Page
from accelsched.errors import Fault, InvalidInputError
from accelsched.manifests import Inventory
from accelsched.manifests._internal import Setup, whole_inventory

_FEW = 10
_NEEDS_F = "put -f before each file, or give their folder"

_OUTCOMES: tuple[advice.Outcome, ...] = get_args(advice.Outcome)


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "names",
        nargs="*",
        metavar="NAME",
        help="a job or Workload, as name or namespace/name (default: all that have not started)",
    )
    parser.add_argument(
        "--together", action="store_true", help="submit the new jobs all at once, not each as the only one"
    )
    parser.add_argument(
        "--remedies",
        action=argparse.BooleanOptionalAction,
        help=f"say what would get each job in (default: for named jobs, or if at most {_FEW} are kept out)",
    )
    parser.add_argument(
        "--fail-on",
        type=_outcomes,
        action="extend",
        metavar="OUTCOMES",
        help="the outcomes that give exit code 1, with commas between, or none (default: wait,never)",
    )
    parser.add_argument(
        "--when", action="store_true", help="say when each waiting job will start, and what it waits for"
    )
    add_times(parser, history="for --when, dumps of Workloads that show how long such jobs run")
    parser.add_argument(
        "--quota-only", action="store_true", help="decide as if the nodes had room, so that no Node is needed"
    )
    add_reading(parser)
    add_output(parser, verbose="every reason, remedy, setting and assumption")


def _outcomes(text: str) -> list[str]:
    outcomes = [word.strip() for word in text.split(",")]
    for outcome in outcomes:
        for fault in check_choice(outcome, (*_OUTCOMES, "none"), ""):
            raise argparse.ArgumentTypeError(fault.message)
    return outcomes


def run(options: argparse.Namespace) -> Exit:
    """Print what will happen to each job."""
    if not (options.paths or options.live) and _names_files(options):
        raise misuse(_NEEDS_F)
    documents = read_given(options)
    inventory = whole_inventory(
        Setup(documents, quota_only=options.quota_only, skim_finished=True, **reading_options(options))
    )
    explanations, now = _explain(inventory, options), {}
    if options.when or options.history or options.remaining or options.now is not None:
        inventory, now["now"] = with_present(inventory, options)
        explanations = _timed(explanations, inventory, read_history(options, documents), options, now["now"])
    if options.output == "json":
        rows = Rows(
            (_members(each) | _start(each) if options.when else _members(each), each.decision)
            for each in explanations
        )
        show_json({"decisions": rows, **now, **basis_members(inventory)})
    else:
        page = Page()
        _write_explanations(page, explanations, options.verbose)
        if options.remedies is None and _lack_remedies(explanations):
            page.paragraph("To see what would get a job in, name it, or give --remedies for all.")
        if not (inventory.cluster.queues or options.live) and any(
            each.outcome == "unknown" for each in explanations
        ):
            page.paragraph(
                "The input has no ClusterQueue. Add the cluster's objects with -f, or give --live."
            )
        write_basis(page, inventory, None if options.verbose else topics_of(inventory.cluster, explanations))
        page.show()
    leave_to_collector(documents, inventory, explanations)
    outcomes = {each.outcome for each in explanations}
    if outcomes.intersection(options.fail_on or ("wait", "never")):
        return Exit.NO
    return Exit.UNKNOWN if "unknown" in outcomes else Exit.YES


def _names_files(options: argparse.Namespace) -> bool:
    return any(name.endswith(SUFFIXES) for name in options.names)


def _explain(inventory: Inventory, options: argparse.Namespace) -> Sequence[advice.Explanation]:
    remedies = (bool(options.names) or _FEW) if options.remedies is None else options.remedies
    try:
        explanations = advice.explain(inventory, options.names, together=options.together, remedies=remedies)
    except InvalidInputError as error:
        # A shell turns `-f jobs/*.yaml` into one path and many names.
        if error.code == "not-found" and _names_files(options):
            raise InvalidInputError(*error.faults, Fault("not-found", _NEEDS_F)) from None
        raise
    if explanations:
        return explanations
    cause = "every job in the input has started" if inventory.jobs else "the input has no job or Workload"
    if inventory.passed_over:
        cause += f" (passed over: {', '.join(inventory.passed_over)})"
    raise InvalidInputError(Fault("not-found", f"nothing to decide: {cause}"))


def _timed(
    explanations: Sequence[advice.Explanation],
    inventory: Inventory,
    history: manifests.Trace,
    options: argparse.Namespace,
    now: float,
) -> Sequence[advice.Explanation]:
    keys = {
        *inventory.cluster.running,
        *(job.workload.key for job in inventory.jobs if job.workload and job.state != "finished"),
    }
    remaining = times_left(inventory, keys, options.remaining)
    return advice.when(
        inventory, explanations, together=options.together, remaining=remaining, history=history, now=now
    )


def _start(each: advice.Explanation) -> dict[str, Any]:
    return {"start": each.start and fields(each.start)}


def _lack_remedies(explanations: Sequence[advice.Explanation]) -> bool:
    return any(
        all(each.remedies is None for each in job) and any(map(may_have_remedies, job))
        for job in by_job(explanations)
    )


def _members(each: advice.Explanation) -> dict[str, Any]:
    return {
        "workload": each.workload,
        "kind": each.kind,
        "outcome": each.outcome,
        "kueue_message": each.message,
        "note": each.note,
        "remedies": plain(each.remedies),
        "warnings": [fields(warning) for warning in each.warnings],
        "position": each.position,
        "replica_of": each.replica_of,
        "change": each.change,
        "stopped": each.stopped,
    }


def _write_explanations(page: Page, explanations: Sequence[advice.Explanation], verbose: bool) -> None:
    jobs = by_job(explanations)
    for index, (first, *others) in enumerate(jobs):
        if index:
            page.line()
        name, (verdict, outcome) = first.workload, (str(first.outcome), first.outcome)
        if others:
            name, (verdict, outcome) = first.replica_of or name, headline(jobs[index])
        page.line(f"{first.kind} ", (name, "bold"), ": ", (verdict, STYLES.get(outcome, "bold")))
        paragraphs = replica_paragraphs(jobs[index], verbose) if others else first._paragraphs(verbose)
        page.add(paragraphs, "  ")
    if len(jobs) > 1:
        counts = Counter(each.outcome for each in explanations)
        summary = ", ".join(f"{counts[outcome]} {outcome}" for outcome in _OUTCOMES if counts[outcome])
        page.line()
        page.line((f"{counted(len(explanations), 'workload')}: {summary}", "bold"))
