"""A workload's place among those that wait in its cluster queue."""

from bisect import bisect_left
from collections.abc import Iterable
from typing import NamedTuple

from accelsched.quota._cluster import Cluster
from accelsched.quota._engine.entry import Entry
from accelsched.quota._explain.gaps import lacks_pending
from accelsched.quota._workload import Workload


class Position(NamedTuple):
    """Place `place`, counted from 1, of the `length` workloads that wait in a cluster queue."""

    queue: str
    place: int
    length: int


def positions(cluster: Cluster, workloads: Iterable[Workload]) -> dict[str, Position]:
    """The place of each workload that is in a queue. One that is new is taken to be the only new one."""
    state, found = cluster._state, {}
    lines: dict[str, list[tuple[object, ...]]] = {}
    for workload in workloads:
        known = state.find(workload.key)
        entry = known or state.entry(workload, workload.key, state.stamped(workload)[1])
        if isinstance(entry, Entry) and not lacks_pending(entry.queue.spec):
            queue = entry.queue
            queued = state.trees[queue.tree].by_queue[queue.slot]
            if queue.name not in lines:
                lines[queue.name] = sorted(map(queued.rank, queued.waiting()))
            line = lines[queue.name]
            place = bisect_left(line, queued.rank(entry)) + 1
            found[workload.key] = Position(queue.name, place, len(line) + (known is None))
    return found
