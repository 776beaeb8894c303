"""Workloads, named after their jobs."""

import re
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from accelsched.manifests._documents import Object
from accelsched.manifests._inventory.found import FoundJob
from accelsched.manifests._inventory.owners import Owners, Ref
from accelsched.manifests._kinds.registry import KINDS_BY_NAME
from accelsched.manifests._kueue.workloads import Observed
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


def submitted_jobs(
    workloads: Sequence[Observed], owners: Owners
) -> tuple[list[FoundJob], dict[Ref, list[Submitted]]]:
    """One job for each Workload, in order; and for each whole job, its own with the current one last."""
    jobs = [owners.job_of.get(each.source.key) for each in workloads]
    families: defaultdict[Ref | None, list[int]] = defaultdict(list)
    for index, job in enumerate(jobs):
        families[job and owners.whole_of(job)].append(index)
    found: dict[int, FoundJob] = {}
    for whole, family in families.items():
        if whole and len(family) > 1:
            family.sort(
                key=lambda at: (workloads[at].state != "finished", workloads[at].workload.created or 0)
            )
        for at in family:
            found[at] = _named(
                workloads[at], jobs[at], whole, owners, len(family), is_current=at == family[-1]
            )
    by_job = {
        whole: [Submitted(found[at], workloads[at]) for at in family]
        for whole, family in families.items()
        if whole
    }
    return [found[at] for at in range(len(workloads))], by_job


def _named(
    each: Observed, job: Ref | None, whole: Ref | None, owners: Owners, siblings: int, *, is_current: bool
) -> FoundJob:
    """A replica is named after its pod or its index. Otherwise the current one takes the job's name."""
    key, kind, replica_of = each.source.key, "Workload", None
    aliases = [key]
    if users := owners.users(each.source):
        aliases += (user.key for user in users)
    if job and whole and siblings > 1 and (job != whole or job.kind in _REPLICATED):
        index = replica_index(each.source)
        key = job.key if job != whole else key if index is None else f"{job.key}-{index}"
        kind, replica_of = whole.kind, whole.key
        aliases.append(whole.key)
    elif job and whole and is_current:
        key, kind = whole.key, whole.kind
        aliases.append(job.key)
    others = tuple([alias for alias in aliases if alias != key])
    return FoundJob(key, kind, each.state, each.workload, each.holds, each.message, "", others, replica_of)
