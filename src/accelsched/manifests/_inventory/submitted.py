"""Workloads, named after their jobs."""

import re
from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

from accelsched.manifests._documents import Object
from accelsched.manifests._inventory.found import FoundJob
from accelsched.manifests._inventory.owners import Owners, Ref
from accelsched.manifests._kinds.registry import KINDS_BY_NAME
from accelsched.manifests._kueue.observed import SKIMMED, Observed
from accelsched.manifests._reading.common_fields import KUEUE, parse_integer

_REPLICATED = {name for name, kind in KINDS_BY_NAME.items() if kind.workload_per_replica}
_REPLICA = re.compile(r"-([0-9]{1,9})-[0-9a-f]{5}$")


class Submitted(NamedTuple):
    """A Workload under its job's name, and as it was read."""

    job: FoundJob
    observed: Observed


def replica_index(workload: Object) -> int | None:
    """Which replica of its job a Workload stands for, if the replicas are numbered."""
    written = parse_integer(workload.marked(f"{KUEUE}component-workload-index"))
    match = _REPLICA.search(workload.name) if written is None else None
    return int(match[1]) if match else written


class SubmittedJobs:
    """The jobs that have Workloads.

    Attributes:
        jobs: One for each Workload, in order.
    """

    def __init__(self, workloads: Sequence[Observed], owners: Owners) -> None:
        self._workloads = workloads
        self._families: dict[Ref | None, list[int]] = {}
        owned = []
        for at, each in enumerate(workloads):
            job = owners.job_of.get(each.source.key)
            whole = job and owners.whole_of(job)
            family = self._families.setdefault(whole, [])
            family.append(at)
            owned.append((each, job, whole, family))
        for whole, family in self._families.items():
            if whole and len(family) > 1:
                family.sort(key=self._current_last)
        self.jobs = [
            _named(each, job, whole, owners, len(family), at == family[-1])
            for at, (each, job, whole, family) in enumerate(owned)
        ]

    def _current_last(self, at: int) -> tuple[bool, float]:
        each = self._workloads[at]
        metadata = each.source.metadata  # A Workload that was only skimmed has its time nowhere else.
        with metadata.reading.quietly():
            return each.state != "finished", metadata.timestamp("creationTimestamp", 0.0)

    def of(self, job: Ref) -> list[Submitted]:
        """The Workloads of a whole job, with the current one last."""
        return [Submitted(self.jobs[at], self._workloads[at]) for at in self._families.get(job, ())]

    def named(self, key: str) -> Submitted | None:
        """The Workload of this `namespace/name`."""
        at = self._places.get(key)
        return None if at is None else Submitted(self.jobs[at], self._workloads[at])

    @cached_property
    def _places(self) -> dict[str, int]:
        return {each.source.key: at for at, each in enumerate(self._workloads)}


def _named(
    each: Observed, job: Ref | None, whole: Ref | None, owners: Owners, siblings: int, is_current: bool
) -> FoundJob:
    """A replica is named after its pod or its index. Otherwise the current one takes the job's name."""
    key, kind, replica_of = each.source.key, "Workload", None
    aliases: tuple[str, ...] = (key,)
    if users := owners.users(each.source):
        aliases += tuple(user.key for user in users)
    if job and whole and siblings > 1 and (job != whole or job.kind in _REPLICATED):
        index = replica_index(each.source)
        key = job.key if job != whole else key if index is None else f"{job.key}-{index}"
        kind, replica_of = whole.kind, whole.key
        aliases += (whole.key,)
    elif job and whole and is_current:
        key, kind = whole.key, whole.kind
        if job is not whole:
            aliases += (job.key,)
    if key in aliases:
        aliases = tuple(alias for alias in aliases if alias != key)
    workload = None if each.workload is SKIMMED else each.workload
    return FoundJob(key, kind, each.state, workload, each.holds, each.message, "", aliases, replica_of)
