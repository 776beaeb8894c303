"""What jobs put to a cluster: the workloads that each submits, after it ends those that it replaces."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from accelsched import quota
from accelsched.manifests import FoundJob, Inventory, JobUpdate
from accelsched.quota._internal import predict_each


class Batch(NamedTuple):
    """The workloads that one job submits, and what it first changes."""

    workloads: Sequence[quota.Workload]
    change: JobUpdate | None

    @property
    def is_single(self) -> bool:
        """Whether it is one new workload and no more."""
        return len(self.workloads) == 1 and self.change is None


def batches_of(inventory: Inventory, jobs: Iterable[FoundJob]) -> list[Batch]:
    """What each new or changed job submits. Naming one new replica of a job submits them all."""
    replicas: defaultdict[tuple[str, str], list[FoundJob]] = defaultdict(list)
    for job in inventory.jobs:
        if job.replica_of and (job.state == "new" or job.change):
            replicas[job.kind, job.replica_of].append(job)
    families = (
        replicas.pop((job.kind, job.replica_of), []) if job.replica_of else [job]
        for job in jobs
        if job.state == "new" or job.change
    )
    return [
        Batch([job.workload for job in family if job.workload and job.state == "new"], family[0].change)
        for family in families
        if family
    ]


def submitted(cluster: quota.Cluster, *batches: Batch) -> quota.Cluster:
    """The cluster with the jobs' changes made, and their new workloads waiting."""
    for batch in batches:
        cluster = batch.change.apply(cluster) if batch.change else cluster
    return cluster.submit(*(each for batch in batches for each in batch.workloads))


def decide_each(
    cluster: quota.Cluster, waiting: Sequence[str], batches: Sequence[Batch]
) -> dict[str, quota.Decision]:
    """The decisions, by key, for some waiting workloads and for each batch as the only new one."""
    singles = [each.workloads[0] for each in batches if each.is_single]
    decisions = dict(predict_each(cluster, waiting, singles))
    for batch in batches:
        if not batch.is_single:
            decisions.update(_decide(cluster, batch))
    return decisions


def _decide(cluster: quota.Cluster, batch: Batch) -> dict[str, quota.Decision]:
    if len(batch.workloads) <= 1:
        cluster = batch.change.apply(cluster) if batch.change else cluster
        return {each.key: quota.predict(cluster, each) for each in batch.workloads}
    forecast = quota.forecast(submitted(cluster, batch))
    return {each.key: forecast[each.key] for each in batch.workloads}
