"""The options that say how long workloads run, and what time it is."""

import argparse
import time
from collections.abc import Collection, Iterable
from datetime import UTC, datetime

import attrs

from accelsched import manifests
from accelsched._checks import shown
from accelsched.advice import _internal as advice
from accelsched.cli.input.options import REPEATED, read_documents
from accelsched.cli.input.values import argument
from accelsched.errors import Fault, InvalidInputError
from accelsched.manifests import _internal as readers


@argument
def length(text: str) -> float:
    """Such as `90m`."""
    return readers.duration(text)


def named_length(text: str) -> tuple[str, float]:
    """`[NAME=]TIME`."""
    name, _, rest = text.rpartition("=")
    return name.strip(), length(rest)


@argument
def _moment(text: str) -> float:
    if text == "now":
        return time.time()
    clock, seconds = readers.moment(text)
    if clock != "a date with a time zone":
        raise InvalidInputError(
            Fault("ambiguous", f"{shown(text)} is {clock}; write 2026-03-02T08:00:00Z, or now")
        )
    return seconds


def add_times(parser: argparse.ArgumentParser, *, history: str) -> None:
    """Add `--history`, `--remaining` and `--now`."""
    parser.add_argument("--history", metavar="PATH", help=f"{history}; may be repeated", **REPEATED)
    parser.add_argument(
        "--remaining",
        type=named_length,
        metavar="[NAME=]TIME",
        help="how long the cluster's own workloads, or the named one, have yet to run: 2h, 90m or forever; "
        "may be repeated",
        **REPEATED,
    )
    parser.add_argument(
        "--now",
        type=_moment,
        metavar="TIME",
        help=(
            "the present, as 2026-03-02T08:00:00Z or now (default: the dump's time, or the latest in "
            "the input)"
        ),
    )


def with_present(
    inventory: manifests.Inventory, options: argparse.Namespace
) -> tuple[manifests.Inventory, float]:
    """The time from which answers count. If `--now` does not give it, the assumptions say what it is."""
    if options.now is not None:
        return inventory, options.now
    now = advice.present(inventory)
    moment = f"{datetime.fromtimestamp(now, UTC):%Y-%m-%dT%H:%M:%SZ}"
    source = "when the dump was made" if inventory.listed_at else "the latest time in the input"
    text = f"Times count from {moment}, {source}; --now sets another"
    return attrs.evolve(inventory, assumptions=(*inventory.assumptions, text)), now


def read_history(options: argparse.Namespace, context: list[manifests.Document]) -> manifests.Trace:
    """The jobs in the dumps of `--history`. `context` has the objects that size their pods."""
    if not options.history:
        return manifests.Trace(())
    dumps = context if options.history == options.paths else read_documents(options.history)
    history = manifests.read_dump_trace(
        dumps, context=context, namespace=options.namespace, ignore_keys=options.ignore_keys
    )
    if not history and not history.skipped:
        raise InvalidInputError(Fault("not-found", "these files have no Workload", "--history"))
    return history


def times_left(
    inventory: manifests.Inventory, keys: Collection[str], given: Iterable[tuple[str, float]]
) -> dict[str, float]:
    """The times of `--remaining`, by workload. A name means what it does to `explain`."""
    times, present = dict(given), set(keys)
    remaining = dict.fromkeys(keys, times.pop("")) if "" in times else {}
    for name, seconds in times.items():
        try:
            meant = {job.workload.key for job in advice.select(inventory, [name]) if job.workload} & present
        except InvalidInputError as error:
            raise InvalidInputError(*(each.under("--remaining") for each in error.faults)) from None
        if not meant:
            message = f"{shown(name)} neither runs nor waits in the replay"
            raise InvalidInputError(Fault("not-found", message, "--remaining"))
        remaining |= dict.fromkeys(sorted(meant), seconds)
    return remaining
