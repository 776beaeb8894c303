"""Workloads, named after their jobs."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence

from accelsched.manifests._inventory.found import FoundJob
from accelsched.manifests._inventory.owners import Owners, Ref
from accelsched.manifests._kinds.registry import KINDS_BY_NAME
from accelsched.manifests._kueue.workloads import Observed

_REPLICATED = {name for name, kind in KINDS_BY_NAME.items() if kind.workload_per_replica}
_REPLICA = re.compile(r"-([0-9]{1,9})-[0-9a-f]{5}$")


def submitted_jobs(workloads: Sequence[Observed], owners: Owners) -> Iterator[FoundJob]:
    """One job for each Workload. Of several that share a job, the current one takes the job's name."""
    jobs = [owners.job_of.get(each.source.key) for each in workloads]
    families: defaultdict[Ref | None, list[Observed]] = defaultdict(list)
    for job, each in zip(jobs, workloads, strict=True):
        families[job].append(each)
    for family in families.values():
        if len(family) > 1:
            family.sort(key=lambda each: (each.state != "finished", each.workload.created or 0))
    for job, each in zip(jobs, workloads, strict=True):
        key, kind, replica_of = each.source.key, "Workload", None
        aliases = [key]
        if users := owners.users(each.source):
            aliases += (user.key for user in users)
        if job is not None and job.kind in _REPLICATED and len(families[job]) > 1:
            index = _REPLICA.search(key)
            key, kind, replica_of = f"{job.key}-{index[1]}" if index else key, job.kind, job.key
            aliases.append(job.key)
        elif job is not None and families[job][-1] is each:
            key, kind = job.key, job.kind
        others = tuple([alias for alias in aliases if alias != key])
        yield FoundJob(key, kind, each.state, each.workload, each.holds, each.message, "", others, replica_of)
