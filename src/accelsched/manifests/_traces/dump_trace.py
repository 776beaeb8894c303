"""A trace made of the Workloads that ran, from dumps taken over time."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

from accelsched._frozen import FrozenMap
from accelsched.manifests._documents import Document, Documents, Object, Objects
from accelsched.manifests._kueue.configuration import Configuration
from accelsched.manifests._kueue.context import JobContext
from accelsched.manifests._kueue.workloads import read_workloads
from accelsched.manifests._reading.fields import Reading
from accelsched.manifests._reading.known_kinds import KUEUE_GROUP, group_of
from accelsched.manifests._reading.schema import conditions, is_true
from accelsched.manifests._traces.trace import Trace
from accelsched.quota import Arrival, Workload

_WAITING = "never seen running"
_SIZING = frozenset({("", "LimitRange"), ("node.k8s.io", "RuntimeClass")})


class _Dumps(Objects):
    """The Workloads, LimitRanges and RuntimeClasses of several dumps. A name may occur in each dump."""

    def _add(self, found: Object) -> None:
        kind = group_of(found.version), found.kind
        if kind == (KUEUE_GROUP, "Workload"):
            self.by_kind["Workload"].append(found)
        elif kind in _SIZING:
            self.others.append(found)


class _Sighting(NamedTuple):
    """A Workload in one dump. `lacks` says why it has no run time, and `end` is infinite while it runs."""

    source: Object
    created: float
    start: float = 0
    end: float = 0
    lacks: str = ""

    @property
    def identity(self) -> object:
        return self.source.metadata.text("uid", "") or (self.source.key, self.created)

    @property
    def is_running(self) -> bool:
        return self.end == math.inf

    @property
    def rank(self) -> tuple[bool, bool, float, float]:
        """Of several sightings of one Workload, the one of the highest rank is used."""
        return not self.is_running and self.lacks != _WAITING, not self.lacks, self.end, self.start


def _sighting(source: Object) -> _Sighting:
    created = source.metadata.require("name", "creationTimestamp").timestamp("creationTimestamp", 0.0)
    found = conditions(source.manifest.child("status"))
    finished = is_true(found.get("Finished"))
    if not is_true(found.get("Admitted")):
        return _Sighting(source, created, lacks="not admitted when it finished" if finished else _WAITING)
    start = found["Admitted"].timestamp("lastTransitionTime", None)
    end = found["Finished"].timestamp("lastTransitionTime", None) if finished else math.inf
    if start is None or end is None or end < start:
        return _Sighting(source, created, lacks="times missing or out of order")
    return _Sighting(source, created, start, end)


def _merged(sightings: list[_Sighting], documents: list[object]) -> list[_Sighting]:
    """The best sighting of each Workload, oldest first.

    One that was last seen running ends with the next List that has Workloads of its namespace, if any does.
    The time of a List is the latest that its Workloads record.
    """
    best = {each.identity: each for each in sorted(sightings, key=lambda each: each.rank)}
    by_item = {id(each.source.manifest.data): each for each in sightings}
    last_seen: dict[object, float] = {}
    listed: defaultdict[str, set[float]] = defaultdict(set)
    for data in (each.data if isinstance(each, Document) else each for each in documents):
        items = data.get("items") if isinstance(data, Mapping) else data
        seen = [by_item[id(each)] for each in items if id(each) in by_item] if isinstance(items, list) else []
        time = max((max(e.created, e.start if e.is_running else e.end) for e in seen), default=0)
        for each in seen:
            listed[each.source.namespace].add(time)
            if each.is_running:
                last_seen[each.identity] = max(time, last_seen.get(each.identity, 0))
    for identity, time in last_seen.items():
        if (each := best[identity]).is_running:
            later = (other for other in listed[each.source.namespace] if other > max(time, each.start))
            best[identity] = each._replace(end=min(later, default=math.inf))
    return sorted(best.values(), key=lambda each: (each.created, each.source.key))


def read_dump_trace(
    documents: Documents,
    *,
    context: Documents = (),
    namespace: str = "default",
    ignore_keys: Iterable[str] = (),
) -> Trace:
    """Read a trace from any number of dumps of Workloads, in any order. They are merged by uid.

    A job arrives when its Workload was created, and runs as long as it did from its last admission until it
    finished. One that has not finished keeps its quota until a dump lacks it, or else for ever. Of Workloads
    that had the same name in turn, the second is called `name#2`.

    Args:
        context: Objects whose LimitRanges and RuntimeClasses count, in place of those of the same name among
            `documents`. There, the last of a name counts.

    Raises:
        InvalidInputError: With every fault of every object.
    """
    reading = Reading(ignore_keys)
    documents = list(documents) if isinstance(documents, Iterator) else documents
    dumps = _Dumps(documents, reading, namespace)
    sizing = {
        (each.kind, each.key): each for each in dumps.others + _Dumps(context, reading, namespace).others
    }
    job_context = JobContext((each.manifest for each in sizing.values()), namespace)
    lists: list[object] = list(documents) if isinstance(documents, list | tuple) else []
    seen = [_sighting(each) for each in dumps.by_kind["Workload"]]
    sightings = _merged(seen, lists)
    ran = [each for each in sightings if not each.lacks]
    # A server that has run for months must not move the start back, and thin out every figure.
    finished = [each for each in seen if not each.lacks and not each.is_running]
    start = min((each.created for each in finished or ran), default=0)
    read = read_workloads([each.source for each in ran], job_context, Configuration())
    arrivals, turns = [], Counter[str]()
    for each, (_, observed, faults) in zip(ran, read, strict=True):
        reading.faults += faults
        if observed:
            turns[each.source.key] += 1
            workload = _as_submitted(observed.workload, turns[each.source.key])
            arrivals.append(
                Arrival(workload, max(0, each.created - start), max(0, each.end - max(each.start, start)))
            )
    reading.finish()
    skipped = Counter(each.lacks for each in sightings if each.lacks)
    return Trace(tuple(arrivals), start if ran else None, FrozenMap(skipped.most_common()))


def _as_submitted(workload: Workload, turn: int) -> Workload:
    """The workload as it was submitted. `turn` counts the Workloads that have had its name."""
    return Workload(
        workload.name if turn == 1 else f"{workload.name}#{turn}",
        workload.gang,
        workload.queue,
        namespace=workload.namespace,
        priority=workload.priority,
        uid=workload.uid,
        time_limit=workload.time_limit,
        unusable_claims=workload.unusable_claims,
        unmodelled=workload.unmodelled,
        gaps=[each for each in workload.gaps if each.kind == "claims-absent"],
    )
