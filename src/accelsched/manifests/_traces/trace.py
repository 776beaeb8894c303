"""A trace as it was read."""

import math
from collections.abc import Iterable, Iterator

import attrs

from accelsched._frozen import EMPTY, FrozenMap
from accelsched.quota import Arrival, Cluster


@attrs.frozen
class Trace:
    """Jobs to replay. It iterates over its arrivals, so `quota.simulate` takes it as it is.

    Attributes:
        start: The Unix time for which 0 stands; `None` if the input counted from 0 itself.
        skipped: How many jobs had no run time to replay, by cause.
        unread: The headings of the columns that were passed over because their meaning was not given.
    """

    arrivals: tuple[Arrival, ...] = attrs.field(repr=False)
    start: float | None = None
    skipped: FrozenMap[str, int] = EMPTY
    unread: tuple[str, ...] = ()

    def __iter__(self) -> Iterator[Arrival]:
        return iter(self.arrivals)

    def __len__(self) -> int:
        return len(self.arrivals)

    @staticmethod
    def join(traces: Iterable["Trace"]) -> "Trace":
        """All their jobs. Traces that have a `start` are put on one clock, which starts with the earliest."""
        parts = list(traces)
        start = min((each.start for each in parts if each.start is not None), default=None)
        arrivals: list[Arrival] = []
        skipped: dict[str, int] = {}
        for part in parts:
            shift = 0 if part.start is None or start is None else part.start - start
            arrivals += (
                Arrival(each.workload, each.at + shift, each.run) if shift else each for each in part
            )
            skipped |= {cause: skipped.get(cause, 0) + count for cause, count in part.skipped.items()}
        unread = dict.fromkeys(heading for part in parts for heading in part.unread)
        return Trace(tuple(arrivals), start, FrozenMap(skipped), tuple(unread))


def without_known(trace: Trace, cluster: Cluster) -> Trace:
    """Leave out the jobs that the cluster has too, so that none is replayed twice.

    They are known by uid or, if they have none and never end, by name. An earlier Workload whose name the
    cluster now has for another becomes `name#earlier`.
    """
    own = {**cluster.waiting, **{key: each.workload for key, each in cluster.running.items()}}
    uids = {each.uid for each in own.values()} - {""}
    arrivals = []
    for each in trace:
        workload, is_taken = each.workload, each.workload.key in own
        if workload.uid in uids or (is_taken and not workload.uid and each.run == math.inf):
            continue
        renamed = (
            attrs.evolve(workload, name=f"{workload.name}#earlier") if is_taken and workload.uid else None
        )
        arrivals.append(attrs.evolve(each, workload=renamed) if renamed else each)
    return attrs.evolve(trace, arrivals=tuple(arrivals))
