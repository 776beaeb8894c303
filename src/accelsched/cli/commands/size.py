"""`accelsched size`."""

import argparse
import contextlib
import math
import os
import signal
from collections.abc import Iterator
from concurrent.futures import Executor, ProcessPoolExecutor
from itertools import count
from typing import get_args

from accelsched import advice, manifests
from accelsched._checks import counted, first_few
from accelsched._text import span
from accelsched.advice._internal import Statistic, topics_of_work
from accelsched.cli.commands import Exit
from accelsched.cli.input.options import add_output
from accelsched.cli.input.replay import add_replay_options, read_input
from accelsched.cli.input.times import length
from accelsched.cli.input.values import AMOUNTS, quantities
from accelsched.cli.output import replay_text
from accelsched.cli.output.basis import basis_members, write_basis
from accelsched.cli.output.json import show_json
from accelsched.cli.output.lists import write_list
from accelsched.cli.output.progress import status_line
from accelsched.cli.output.terminal import Page

_STATISTICS = get_args(Statistic)
_WORTH_PROCESSES = 500
"""With fewer jobs than this, starting processes takes longer than it saves."""
_MAX_QUEUES, _MAX_TRIALS = 4, 12


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("flavor", metavar="FLAVOR", help="the flavor to add quota of")
    parser.add_argument(
        "--target",
        type=_target,
        required=True,
        metavar="[STATISTIC=]TIME",
        help=(
            f"the wait that each queue must keep to; the statistic is one of {', '.join(_STATISTICS)} "
            "(default: p95)"
        ),
    )
    parser.add_argument(
        "--node",
        help="what a node adds to the quota; may be repeated (default: what most of the flavor's Nodes have)",
        **AMOUNTS,
    )
    parser.add_argument(
        "--queue",
        dest="queues",
        action="append",
        metavar="NAME",
        help="a ClusterQueue that must meet the target; may be repeated (default: all that have the flavor)",
    )
    parser.add_argument(
        "--workers",
        type=int,
        metavar="N",
        help="replays to run at once (default: by the cores and the trace's length)",
    )
    add_replay_options(parser, pictures=False)
    add_output(parser, verbose="every replay, queue, setting and assumption")


def _target(text: str) -> tuple[str, float]:
    statistic, _, time = text.rpartition("=")
    if (statistic := statistic.strip().lower() or "p95") not in _STATISTICS:
        raise argparse.ArgumentTypeError(f"the statistic must be one of {', '.join(_STATISTICS)}")
    if (seconds := length(time)) == math.inf:
        raise argparse.ArgumentTypeError("every wait meets that target; give a time such as 1h")
    return statistic, seconds


@contextlib.contextmanager
def _processes(workers: int | None, jobs: int) -> Iterator[Executor | None]:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    workers = min(cores, 8) if workers is None and jobs >= _WORTH_PROCESSES else min(workers or 1, cores)
    if workers <= 1:
        yield None
        return
    # On Ctrl-C the workers end at once, and in silence.
    with ProcessPoolExecutor(
        workers, initializer=signal.signal, initargs=(signal.SIGINT, signal.SIG_DFL)
    ) as pool:
        yield pool


def run(options: argparse.Namespace) -> Exit:
    """Search for the size, and print it with the waits at the sizes tried."""
    node = options.node and quantities("--node", options.node)
    given, (statistic, wait) = read_input(options, needs_times=True), options.target
    cluster, done = given.cluster, count(1)
    if node is None and not cluster.nodes:
        cluster = cluster.add(*manifests.read_nodes(given.documents, ignore_keys=options.ignore_keys))
    with _processes(options.workers, len(given.trace)) as pool, status_line() as show:
        sizing = advice.size(
            cluster,
            given.trace,
            options.flavor,
            wait=wait,
            statistic=statistic,
            node=node,
            queues=options.queues,
            remaining=given.remaining,
            executor=pool,
            progress=lambda each: show(
                f"Replay {next(done)}: {counted(each.total, 'more node')} {_result(each)}"
            ),
            **given.options,
        )
    deciding = sizing.answer or sizing.trials[-1]
    gaps = list(dict.fromkeys(gap for trial in sizing.trials for gap in trial.gaps))
    if options.output == "json":
        members = {
            "flavor": sizing.flavor,
            "node": sizing.node,
            "target": {"statistic": statistic, "wait": wait},
            "nodes": sizing.answer and sizing.answer.total,
            "answer": sizing.answer,
            "trials": sizing.trials,
        }
        show_json(members | replay_text.trace_members(given.trace) | basis_members(given.inventory))
    else:
        page = Page()
        _write_answer(page, sizing, f"a {statistic} wait of {span(wait)}")
        if deciding.undecided:
            jobs = counted(deciding.undecided, "job")
            page.paragraph(
                f"This is not certain: the outcome is unknown for {jobs}, counted as never starting."
            )
        _write_trials(page, sizing, statistic, every=options.verbose)
        write_list(page, "The answer is not certain, since:", gaps)
        topics = topics_of_work(cluster, (each.workload for each in given.trace))
        write_basis(page, given.inventory, None if options.verbose else topics)
        page.show()
    return Exit.UNKNOWN if deciding.undecided or gaps else Exit.YES if sizing.answer else Exit.NO


def _result(trial: advice.SizeTrial) -> str:
    return "misses" if trial.missed else "meets"


def _write_answer(page: Page, sizing: advice.Sizing, target: str) -> None:
    answer, flavor = sizing.answer, sizing.flavor
    if answer is None:
        largest = sizing.trials[-1]
        page.paragraph(
            f"No amount of {flavor} was found that gives {first_few(largest.missed)} {target}.", style="bold"
        )
        page.paragraph(
            f"With {counted(largest.total, 'more node')} there is room for every job as it arrives, so "
            "these wait for something else, such as another flavor or a resource that a node does not add. "
            "`accelsched simulate` shows why jobs are stuck."
        )
    elif not answer.total:
        page.paragraph(f"The present quota of {flavor} already keeps to {target}.", style="bold")
    else:
        page.paragraph(f"For {target}, add {counted(answer.total, 'node')} of {flavor}:", style="bold")
        for queue, nodes in answer.nodes.items():
            if nodes:
                quota = ", ".join(f"{amount} {name}" for name, amount in (sizing.node * nodes).items())
                page.paragraph(f"{queue}: {counted(nodes, 'node')}, which is {quota} more", lead="  - ")
        page.paragraph(
            "Replays show that this is enough, and that one node less for any of these queues is not."
        )


def _write_trials(page: Page, sizing: advice.Sizing, statistic: str, *, every: bool) -> None:
    """The present size and those nearest to the answer, with one of each total before a second of any."""
    present, goal = sizing.trials[0], sizing.answer or sizing.trials[-1]
    nearest = sorted(sizing.trials[1:], key=lambda each: (each is not goal, abs(each.total - goal.total)))
    totals = [each.total for each in nearest]
    nearest = [nearest[at] for at in sorted(range(len(totals)), key=lambda at: totals[:at].count(totals[at]))]
    trials = [present, *sorted(nearest if every else nearest[: _MAX_TRIALS - 1], key=lambda each: each.total)]
    queues = sorted(present.waits, key=lambda name: (-goal.nodes[name], name not in present.missed))
    queues = sorted(queues if every else queues[:_MAX_QUEUES])
    rows = (
        (
            str(each.total),
            _result(each),
            *(f"+{each.nodes[name]}: {span(getattr(each.waits[name], statistic))}" for name in queues),
        )
        for each in trials
    )
    page.line()
    page.table(("NODES", "TARGET", *queues), rows, left=2)
    page.line()
    legend = f"Each cell has a queue's extra nodes and its {statistic} wait."
    if len(trials) < len(sizing.trials) or len(queues) < len(present.waits):
        legend += f" -v shows all {len(sizing.trials)} replays and every queue."
    page.paragraph(legend, style="dim")
