"""Replay one trace under many lending limits, on any `concurrent.futures.Executor`."""

from collections.abc import Iterable, Sequence
from concurrent.futures import Executor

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
    empty, jobs = cluster.emptied(), tuple(trace)
    lender = empty.queues[queue]
    variants = {
        each: empty.replace(lender.with_quota(flavor, resource, lending_limit=each)) for each in limits
    }
    futures = {limit: executor.submit(replay, variant, jobs) for limit, variant in variants.items()}
    return {limit: future.result() for limit, future in futures.items()}


def replay(cluster: quota.Cluster, trace: Sequence[quota.Arrival]) -> quota.Summary:
    """Runs in a worker. Only the summary comes back, which stays small however long the trace is."""
    return quota.summarize(quota.simulate(cluster, trace))
