"""`decide` plus `reserve` for a job that fits, against one cycle of Kueue v0.19.2."""

import gc
import time

from accelsched import quota
from tests.benchmarks._timing import yardstick

RECORDED_YARDSTICK = 0.23
# Queues, cohorts, and Kueue's seconds on the machine whose yardstick is RECORDED_YARDSTICK.
SIZES = [(30, 5, 0.0002), (1000, 10, 0.0079), (1000, 1, None), (10_000, 100, None)]


def busy_cluster(queues, cohorts, each=20):
    policy = quota.Preemption(within_queue="LowerPriority", reclaim_within_cohort="Any")
    grid = {"default": {"cpu": quota.Quota(2 * each, borrowing_limit=100), "memory": "1Ti"}}
    empty = quota.Cluster(
        quota.ClusterQueue(f"q{i}", grid, cohort=f"c{i % cohorts}", preemption=policy) for i in range(queues)
    )
    running = []
    for name in empty.queues:
        first = quota.Workload(name, {"cpu": 1}, name)
        assignment = quota.decide(empty, first).assignment
        running += (
            quota.Reservation(quota.Workload(f"{name}-{i}", first.gang, name, created=i), assignment, since=i)
            for i in range(each)
        )
    return quota.Cluster(empty.queues.values(), running=running)


def main():
    scale = yardstick() / RECORDED_YARDSTICK
    for queues, cohorts, kueue in SIZES:
        cluster = busy_cluster(queues, cohorts)
        # Every job has a shape of its own, so nothing worked out for one serves another.
        jobs = [
            quota.Workload(f"new-{i}", {"cpu": f"{i % 100 + 1}m", "memory": i + 1}, f"q{i % queues}")
            for i in range(2000)
        ]
        gc.collect()  # What building the cluster left for the collector is no cost of these calls.
        start = time.process_time()
        for job in jobs:
            cluster = cluster.reserve(job, quota.decide(cluster, job).assignment)
        each = (time.process_time() - start) / len(jobs)
        versus = f", {kueue * scale / each:.1f}x Kueue" if kueue else ""
        print(f"{queues} queues in {cohorts} cohorts, {20 * queues} running: {each * 1e6:.0f} µs{versus}")


if __name__ == "__main__":
    main()
