"""A trace made of the Workloads that finished, from dumps taken over time."""

from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

from accelsched._frozen import FrozenMap
from accelsched.manifests._documents import Documents, Object, Objects
from accelsched.manifests._kueue.configuration import Configuration
from accelsched.manifests._kueue.context import JobContext
from accelsched.manifests._kueue.workloads import read_workload
from accelsched.manifests._reading.fields import Reading
from accelsched.manifests._reading.known_kinds import KUEUE_GROUP
from accelsched.manifests._reading.schema import conditions, is_true
from accelsched.manifests._traces.trace import Trace
from accelsched.quota import Arrival, Workload

_SIZING = frozenset({("", "LimitRange"), ("node.k8s.io", "RuntimeClass")})


class _Dumps(Objects):
    """The Workloads, LimitRanges and RuntimeClasses of several dumps. A name may occur in each dump."""

    def _add(self, found: Object) -> None:
        kind = found.version.rpartition("/")[0], found.kind
        if kind == (KUEUE_GROUP, "Workload"):
            self.by_kind["Workload"].append(found)
        elif kind in _SIZING:
            self.others.append(found)


class _Sighting(NamedTuple):
    """A Workload in one dump. `lacks` says why it has no run time."""

    source: Object
    created: float
    run: float = 0
    finished: float = 0
    lacks: str = ""

    @property
    def rank(self) -> tuple[bool, bool, float, float]:
        """Of several sightings of one Workload, the one of the highest rank is used."""
        return not self.lacks, self.lacks != "not finished", self.finished, self.run


def _sighting(source: Object) -> _Sighting:
    created = source.metadata.require("name", "creationTimestamp").timestamp("creationTimestamp", 0.0)
    found = conditions(source.manifest.child("status"))
    if not is_true(found.get("Finished")):
        return _Sighting(source, created, lacks="not finished")
    if not is_true(found.get("Admitted")):
        return _Sighting(source, created, lacks="not admitted when it finished")
    start, end = (found[kind].timestamp("lastTransitionTime", None) for kind in ("Admitted", "Finished"))
    if start is None or end is None or end < start:
        return _Sighting(source, created, lacks="times missing or out of order")
    return _Sighting(source, created, end - start, end)


def _merged(sources: Iterable[Object]) -> list[_Sighting]:
    """The best sighting of each Workload, oldest first."""
    best: dict[object, _Sighting] = {}
    for each in map(_sighting, sources):
        identity = each.source.metadata.text("uid", "") or (each.source.key, each.created)
        if identity not in best or each.rank > best[identity].rank:
            best[identity] = each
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
    finished. Of Workloads that had the same name in turn, the second is called `name#2`.

    Args:
        context: Objects whose LimitRanges and RuntimeClasses count, in place of those of the same name among
            `documents`. There, the last of a name counts.

    Raises:
        InvalidInputError: With every fault of every object.
    """
    reading = Reading(ignore_keys)
    dumps = _Dumps(documents, reading, namespace)
    sizing = {
        (each.kind, each.key): each for each in dumps.others + _Dumps(context, reading, namespace).others
    }
    job_context = JobContext((each.manifest for each in sizing.values()), namespace)
    sightings = _merged(dumps.by_kind["Workload"])
    ran = [each for each in sightings if not each.lacks]
    configuration, turns = Configuration(), Counter[str]()
    arrivals = []
    for each in ran:
        if observed := read_workload(each.source, job_context, configuration):
            turns[each.source.key] += 1
            workload = _as_submitted(observed.workload, turns[each.source.key])
            arrivals.append(Arrival(workload, each.created - ran[0].created, each.run))
    reading.finish()
    skipped = Counter(each.lacks for each in sightings if each.lacks)
    return Trace(tuple(arrivals), ran[0].created if ran else None, FrozenMap(skipped.most_common()))


def _as_submitted(workload: Workload, turn: int) -> Workload:
    """The workload as it was submitted. `turn` counts the Workloads that have had its name."""
    return Workload(
        workload.name if turn == 1 else f"{workload.name}#{turn}",
        workload.gang,
        workload.queue,
        namespace=workload.namespace,
        priority=workload.priority,
        uid=workload.uid,
        unmodelled=workload.unmodelled,
    )
