"""Replay one trace under many lending limits, on any `concurrent.futures.Executor`."""

from collections.abc import Iterable, Sequence
from concurrent.futures import Executor

import attrs

from accelsched import quota


def sweep(
    executor: Executor,
    cluster: quota.Cluster,
    trace: Iterable[quota.Arrival],
    *,
    queue: str,
    flavor: str,
    resource: str,
    limits: Iterable[int],
) -> dict[int, quota.Summary]:
    """The figures of the trace for each limit on what `queue` lends. The cluster starts empty."""
    empty, jobs = cluster.cancel(*cluster.running, *cluster.waiting), tuple(trace)
    variants = {each: empty.replace(lending(empty.queues[queue], flavor, resource, each)) for each in limits}
    futures = {limit: executor.submit(replay, variant, jobs) for limit, variant in variants.items()}
    return {limit: future.result() for limit, future in futures.items()}


def replay(cluster: quota.Cluster, trace: Sequence[quota.Arrival]) -> quota.Summary:
    """Runs in a worker. Only the summary comes back, which stays small however long the trace is."""
    return quota.summarize(quota.simulate(cluster, trace))


def lending(queue: quota.ClusterQueue, flavor: str, resource: str, limit: int) -> quota.ClusterQueue:
    """The queue with another lending limit on one quota."""
    quotas = {each.name: dict(each.resources) for group in queue.resource_groups for each in group.flavors}
    quotas[flavor][resource] = attrs.evolve(quotas[flavor][resource], lending_limit=limit)
    return attrs.evolve(queue, resource_groups=quotas)
