"""The options of `simulate` and `compare`, and the reading of what they name."""

import argparse
import importlib
import math
import os
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import attrs

from accelsched import manifests, quota
from accelsched._checks import counted, first_few, shown
from accelsched.advice._internal import select
from accelsched.cli.input.files import read_text
from accelsched.cli.input.options import (
    add_files,
    add_output,
    add_reading,
    read_documents,
    read_given,
    reading_options,
)
from accelsched.errors import Fault, InvalidInputError, refuse
from accelsched.manifests._internal import duration, without_known


class Input(NamedTuple):
    """What a replay starts from. The inventory's assumptions include those made for the replay."""

    documents: list[manifests.Document]
    inventory: manifests.Inventory
    cluster: quota.Cluster
    trace: manifests.Trace
    remaining: Mapping[str, float]


def add_replay_options(parser: argparse.ArgumentParser) -> None:
    """Add all that the two commands share."""
    add_files(parser)
    lists: dict[str, Any] = {"action": "append", "default": []}
    parser.add_argument("--trace", metavar="FILE", help="jobs to replay, as CSV; may be repeated", **lists)
    parser.add_argument(
        "--history", metavar="PATH", help="dumps whose finished Workloads to replay; may be repeated", **lists
    )
    parser.add_argument(
        "--remaining",
        type=_remaining,
        metavar="[NAME=]TIME",
        help="how long the cluster's own workloads, or the named one, have yet to run: 2h, 90m or forever",
        **lists,
    )
    parser.add_argument("--from-empty", action="store_true", help="leave out the cluster's own workloads")
    parser.add_argument(
        "--requeue-delay",
        type=_duration,
        default=30,
        metavar="TIME",
        help="how long a preempted job takes to be back in line (default: 30s)",
    )
    parser.add_argument(
        "--resource", metavar="NAME", help="the resource in the table and the picture (default: the busiest)"
    )
    parser.add_argument(
        "--plot", type=_picture, metavar="FILE", help="draw usage and waiting jobs, as .png, .svg or .pdf"
    )
    add_output(parser)
    add_reading(parser)


def _picture(path: str) -> str:
    """Check `--plot`, and that matplotlib is there, before any time is spent on a replay."""
    if os.path.splitext(path)[1].lower() not in (".png", ".svg", ".pdf"):
        raise argparse.ArgumentTypeError("the name must end in .png, .svg or .pdf")
    if not os.path.isdir(os.path.dirname(path) or "."):
        raise argparse.ArgumentTypeError("its folder does not exist")
    importlib.import_module("matplotlib")
    return path


def _duration(text: str) -> float:
    try:
        return duration(text.strip())
    except InvalidInputError as error:
        raise argparse.ArgumentTypeError(str(error)) from None


def _remaining(text: str) -> tuple[str, float]:
    name, _, time = text.rpartition("=")
    return name, _duration(time)


def read_input(options: argparse.Namespace, *, needs_times: bool) -> Input:
    """Read cluster and trace. A workload with no `--remaining` is refused if `needs_times`, or never ends."""
    documents = read_given(options)
    inventory = manifests.read(documents, **reading_options(options))
    cluster = inventory.cluster
    if not cluster.queues:
        raise InvalidInputError(Fault("not-found", "nothing to replay: the input has no ClusterQueue"))
    _check_resource(cluster, options.resource)
    if options.from_empty:
        cluster = cluster.cancel(*cluster.waiting, *cluster.running)
    keys = [*cluster.running, *cluster.waiting]
    whole = _read_trace(options, documents)
    trace = without_known(whole, cluster)
    if not keys and not trace:
        fix = "give --trace, or --history with Workloads that have finished"
        raise InvalidInputError(Fault("not-found", f"nothing to replay: there is no job; {fix}"))
    remaining = _times_left(inventory, keys, options.remaining)
    untimed = [key for key in keys if key not in remaining]
    if untimed and needs_times:
        cause = f"the cluster has {counted(len(untimed), 'workload')} of unknown length, such as {untimed[0]}"
        raise InvalidInputError(Fault("required", f"{cause}; give --remaining TIME, or --from-empty"))
    assumed = _assumptions(inventory, whole, len(whole) - len(trace), len(untimed))
    inventory = attrs.evolve(inventory, assumptions=(*inventory.assumptions, *assumed))
    return Input(documents, inventory, cluster, trace, remaining | dict.fromkeys(untimed, math.inf))


def _check_resource(cluster: quota.Cluster, name: str | None) -> None:
    groups = (group for queue in cluster.queues.values() for group in queue.resource_groups)
    covered = sorted({each for group in groups for each in group.covered_resources})
    if name is not None and name not in covered:
        message = f"no queue has quota of {shown(name)}, only of {first_few(covered, 10)}"
        raise InvalidInputError(Fault("not-found", message, "--resource"))


def _read_trace(options: argparse.Namespace, context: list[manifests.Document]) -> manifests.Trace:
    dumps = context if options.history == options.paths else read_documents(options.history)
    parts = [
        manifests.read_csv_trace(read_text(path), source=path, ignore_columns=options.ignore_keys)
        for path in options.trace
    ]
    empty = (path for path, part in zip(options.trace, parts, strict=True) if not part)
    refuse(Fault("empty", "has a header and no job", source=path) for path in empty)
    if options.history:
        history = manifests.read_dump_trace(
            dumps, context=context, namespace=options.namespace, ignore_keys=options.ignore_keys
        )
        if not history and not history.skipped:
            raise InvalidInputError(Fault("not-found", "these files have no Workload", "--history"))
        parts.append(history)
    return manifests.Trace.join(parts)


def _times_left(
    inventory: manifests.Inventory, keys: list[str], given: list[tuple[str, float]]
) -> dict[str, float]:
    """The seconds that `--remaining` gives each workload. Names are looked up as `explain` looks them up."""
    times = dict(given)
    remaining = dict.fromkeys(keys, times.pop("")) if "" in times else {}
    present = set(keys)
    for name, time in times.items():
        try:
            meant = {job.workload.key for job in select(inventory, [name]) if job.workload} & present
        except InvalidInputError as error:
            raise InvalidInputError(*(each.under("--remaining") for each in error.faults)) from None
        if not meant:
            message = f"{shown(name)} neither runs nor waits in the replay"
            raise InvalidInputError(Fault("not-found", message, "--remaining"))
        remaining |= dict.fromkeys(sorted(meant), time)
    return remaining


def _assumptions(
    inventory: manifests.Inventory, trace: manifests.Trace, known: int, untimed: int
) -> Iterator[str]:
    if trace.skipped:
        causes = ", ".join(f"{count} {cause}" for cause, count in trace.skipped.items())
        skipped = counted(sum(trace.skipped.values()), "Workload")
        yield f"The history has {skipped} with no run time to replay: {causes}"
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
