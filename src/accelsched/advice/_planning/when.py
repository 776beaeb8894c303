"""When the jobs of an inventory will start."""

import functools
from collections.abc import Iterable, Mapping
from typing import Unpack

import attrs

from accelsched._frozen import EMPTY
from accelsched.advice._batches import batches_of, submitted
from accelsched.advice._explanation import Explanation
from accelsched.manifests import Inventory
from accelsched.quota import Admit, Arrival, Preempt, StartTime, Unknown, start_times
from accelsched.quota._internal import ReplayOptions, latest_time


def when(
    inventory: Inventory,
    explanations: Iterable[Explanation],
    *,
    together: bool = False,
    remaining: Mapping[str, float] | float = EMPTY,
    history: Iterable[Arrival] = (),
    **options: Unpack[ReplayOptions],
) -> tuple[Explanation, ...]:
    """The explanations, each with its `start`. The other keywords are those of `quota.start_times`.

    Args:
        explanations: What `explain` gave for the inventory.
        together: Whether it was asked to submit the new jobs all at once.
    """
    explained, history, cluster = tuple(explanations), tuple(history), inventory.cluster
    if options.get("now") is None:
        options["now"] = present(inventory)
    waits = {each.judged.key for each in explained if each.judged and each.outcome == "wait"}
    named = {(each.kind, each.workload) for each in explained}
    batches = batches_of(inventory, (job for job in inventory.jobs if (job.kind, job.key) in named))
    if together:
        cluster, batches = submitted(cluster, *batches), []
    times: dict[str, StartTime] = {}
    timed = functools.partial(start_times, remaining=remaining, history=history, **options)
    if keys := waits.intersection(cluster.waiting):
        times.update(timed(cluster, keys))
    for batch in batches:
        if keys := waits.intersection(each.key for each in batch.workloads):
            times.update(timed(submitted(cluster, batch), keys))
    return tuple(attrs.evolve(each, start=_start(each, times)) for each in explained)


def present(inventory: Inventory) -> float:
    """The default for `now`: the time of the dump, or the latest that the input records."""
    return inventory.listed_at or latest_time(inventory.cluster)


def _start(explanation: Explanation, times: Mapping[str, StartTime]) -> StartTime | None:
    decision, judged = explanation.decision, explanation.judged
    if explanation.outcome == "wait":
        return times.get(judged.key, StartTime(None)) if judged else StartTime(None)
    if isinstance(decision, Unknown) or (isinstance(decision, Admit) and decision.checks is not None):
        return StartTime(None)
    return StartTime(None, 0, 0) if isinstance(decision, Admit | Preempt) else None
