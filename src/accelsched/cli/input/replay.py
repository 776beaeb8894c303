"""The options of `simulate`, `compare` and `size`, and the reading of what they name."""

import argparse
import importlib
import math
import os
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import attrs

from accelsched import manifests, quota
from accelsched._checks import counted, first_few, shown
from accelsched.advice._internal import without_workloads
from accelsched.cli.input.files import read_text
from accelsched.cli.input.options import REPEATED, add_reading, misuse, read_given, reading_options
from accelsched.cli.input.times import add_times, length, named_length, read_history, times_left, with_present
from accelsched.cli.input.values import by_name, pair
from accelsched.errors import Fault, InvalidInputError, refuse
from accelsched.manifests._internal import without_known
from accelsched.quota._internal import ReplayOptions


class ReplayInput(NamedTuple):
    """What a replay starts from. The inventory's assumptions include those made for the replay."""

    documents: list[manifests.Document]
    inventory: manifests.Inventory
    cluster: quota.Cluster
    trace: manifests.Trace
    remaining: Mapping[str, float]
    options: ReplayOptions


def add_replay_options(parser: argparse.ArgumentParser, *, pictures: bool = True) -> None:
    """Add the options of the replay, and those that say where the cluster is."""
    add = parser.add_argument
    add(
        "--trace", metavar="FILE", help="jobs to replay, as CSV or from sacct -P; may be repeated", **REPEATED
    )
    add(
        "--column",
        type=pair,
        metavar="THEIRS=OURS",
        help="what a heading of the trace stands for, with any unit: mem_mib=memory:Mi; may be repeated",
        **REPEATED,
    )
    add(
        "--fill",
        type=pair,
        metavar="COLUMN=VALUE",
        help="a column that the trace lacks: queue=ml; may be repeated",
        **REPEATED,
    )
    add_times(parser, history="dumps whose Workloads to replay")
    add("--from-empty", action="store_true", help="leave out the cluster's own workloads")
    add(
        "--requeue-delay",
        type=length,
        default=30,
        metavar="TIME",
        help="how long a preempted job takes to be back in line (default: 30s)",
    )
    add("--checkpoint", type=length, metavar="TIME", help="how often jobs save their work (default: never)")
    add(
        "--provisioning-delay",
        dest="provisioning",
        type=named_length,
        metavar="[FLAVOR=]TIME",
        help="how long a job holds quota before its nodes are there (default: 0); may be repeated",
        **REPEATED,
    )
    parser.set_defaults(resource=None)
    if pictures:
        add(
            "--resource",
            metavar="NAME",
            help="the resource in the table and the picture (default: the busiest)",
        )
        add(
            "--plot", type=_picture, metavar="FILE", help="draw usage and waiting jobs, as .png, .svg or .pdf"
        )
    add_reading(parser)


def _picture(path: str) -> str:
    """Check `--plot`, and that matplotlib is there, before any time is spent on a replay."""
    if os.path.splitext(path)[1].lower() not in (".png", ".svg", ".pdf"):
        raise argparse.ArgumentTypeError("the name must end in .png, .svg or .pdf")
    if not os.path.isdir(os.path.dirname(path) or "."):
        raise argparse.ArgumentTypeError("its folder does not exist")
    importlib.import_module("matplotlib")
    return path


def read_input(options: argparse.Namespace, *, needs_times: bool) -> ReplayInput:
    """Read cluster and trace. A workload of unknown length is refused if `needs_times`, or never ends."""
    documents = read_given(options)
    inventory = manifests.read(documents, **reading_options(options))
    return replay_input(options, documents, inventory, needs_times=needs_times, needs_jobs=True)


def replay_input(
    options: argparse.Namespace,
    documents: list[manifests.Document],
    inventory: manifests.Inventory,
    *,
    needs_times: bool,
    needs_jobs: bool,
) -> ReplayInput:
    """The rest of `read_input`, for a command that has read the cluster itself."""
    cluster = inventory.cluster
    if needs_jobs and not cluster.queues:
        raise InvalidInputError(Fault("not-found", "nothing to replay: the input has no ClusterQueue"))
    _check_resource(cluster, options.resource)
    if options.from_empty:
        cluster = without_workloads(cluster)
    own = {**{key: each.workload for key, each in cluster.running.items()}, **cluster.waiting}
    whole = _read_trace(options, documents)
    trace = without_known(whole, cluster)
    if needs_jobs and not own and not trace:
        fix = "give --trace, or --history with Workloads that have run"
        raise InvalidInputError(Fault("not-found", f"nothing to replay: there is no job; {fix}"))
    remaining = times_left(inventory, own, options.remaining)
    untimed = [key for key, each in own.items() if key not in remaining and each.time_limit is None]
    if untimed and needs_times:
        cause = f"the cluster has {counted(len(untimed), 'workload')} of unknown length, such as {untimed[0]}"
        raise InvalidInputError(Fault("required", f"{cause}; give --remaining TIME, or --from-empty"))
    assumed = [*_assumptions(inventory, whole, len(whole) - len(trace), len(untimed))] if own or trace else []
    if limited := len(own) - len(remaining) - len(untimed):
        assumed.append(
            f"With no --remaining, {counted(limited, 'workload')} of the cluster will run to the time limit"
        )
    inventory = attrs.evolve(inventory, assumptions=(*inventory.assumptions, *assumed))
    now = options.now
    if any(each.time_limit or each.backoff for each in own.values()):
        inventory, now = with_present(inventory, options)
    delays = dict(options.provisioning)
    model = ReplayOptions(
        requeue_delay=options.requeue_delay,
        checkpoint=options.checkpoint,
        provisioning=(dict.fromkeys(cluster.flavors, delays.pop("")) if "" in delays else {}) | delays,
        now=now,
    )
    return ReplayInput(documents, inventory, cluster, trace, dict.fromkeys(own, math.inf) | remaining, model)


def _check_resource(cluster: quota.Cluster, name: str | None) -> None:
    groups = (group for queue in cluster.queues.values() for group in queue.resource_groups)
    covered = sorted({each for group in groups for each in group.covered_resources})
    if name is not None and name not in covered:
        message = f"no queue has quota of {shown(name)}, only of {first_few(covered, 10)}"
        raise InvalidInputError(Fault("not-found", message, "--resource"))


def _read_trace(options: argparse.Namespace, context: list[manifests.Document]) -> manifests.Trace:
    if (options.column or options.fill) and not options.trace:
        raise misuse("--column and --fill go with --trace")
    reading: dict[str, Any] = {
        "ignore_columns": options.ignore_keys,
        "columns": by_name("--column", options.column),
        "fill": by_name("--fill", options.fill),
    }
    parts = [manifests.read_csv_trace(read_text(path), source=path, **reading) for path in options.trace]
    empty = (path for path, part in zip(options.trace, parts, strict=True) if not part)
    refuse(Fault("empty", "has a header and no job that ran", source=path) for path in empty)
    return manifests.Trace.join([*parts, read_history(options, context)])


def _assumptions(
    inventory: manifests.Inventory, trace: manifests.Trace, known: int, untimed: int
) -> Iterator[str]:
    if trace.skipped:
        causes = ", ".join(f"{count} {cause}" for cause, count in trace.skipped.items())
        skipped = counted(sum(trace.skipped.values()), "job")
        yield f"The replay leaves out {skipped} with no run time: {causes}"
    if trace.unread:
        yield f"These columns of the trace are not read: {first_few(trace.unread, 12)}"
    if endless := sum(each.run == math.inf for each in trace):
        yield (
            f"The trace has {counted(endless, 'job')} with no end; each keeps its quota up to any time limit"
        )
    if known:
        yield f"The history has {counted(known, 'Workload')} that the cluster has too; each counts once"
    if untimed:
        yield f"With no --remaining, {counted(untimed, 'workload')} of the cluster will never finish"
    own = inventory.cluster.running
    left_out = sum(
        job.state in ("new", "held", "unknown") and not (job.workload and job.workload.key in own)
        for job in inventory.jobs
    )
    if left_out:
        yield f"The replay leaves out {counted(left_out, 'job')} of the input, not yet submitted or on hold"
