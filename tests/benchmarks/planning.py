"""Start times, fits and the stored form on a full cluster with a backlog, and `size` on a week's trace."""

import json
import random

from accelsched import advice, quota
from accelsched.gang import Gang
from tests.benchmarks._timing import cpu_seconds, yardstick
from tests.benchmarks.remedies import PODS, full_cluster


def questions(cohorts, waiting):
    cluster, rng = full_cluster(cohorts, 3, 2, waiting=waiting), random.Random(1)
    remaining = {key: rng.uniform(60, 86400) for key in (*cluster.running, *cluster.waiting)}
    like = quota.Workload("new", Gang.of(PODS[3]), "main", namespace="team0", priority=2)
    stored = quota.store_cluster(cluster)
    print(f"{cohorts} cohorts: {cluster}, stored in {len(json.dumps(stored)) / 1e6:.0f} MB")
    for name, work in {
        "start time of one": lambda: quota.start_times(cluster, ["team0/w0"], remaining=remaining),
        "start times of all": lambda: quota.start_times(cluster, remaining=remaining),
        "fits": lambda: advice.fits(cluster, like),
        "store": lambda: quota.store_cluster(cluster),
        "restore": lambda: quota.restore_cluster(stored),
    }.items():
        print(f"  {name}: {cpu_seconds(work):.2f} s")


def sizing(queues, jobs):
    """The queues share a cohort, and have three quarters of the GPUs that the jobs use on average."""
    rng, week = random.Random(1), 7 * 86400
    gangs = [Gang.of({"gpu": 8}, count) for count in (1, 1, 1, 2, 4)]
    trace = [
        quota.Arrival(
            quota.Workload(f"j{n}", rng.choice(gangs), f"q{rng.randrange(queues)}"),
            rng.uniform(0, week),
            rng.expovariate(1 / 14400),
        )
        for n in range(jobs)
    ]
    each = int(0.75 * jobs * 1.8 * 14400 / week / queues) * 8
    policy = quota.Preemption(reclaim_within_cohort="Any")
    cluster = quota.Cluster(
        quota.ClusterQueue(f"q{n}", {"h100": {"gpu": each}}, cohort="all", preemption=policy)
        for n in range(queues)
    )
    found = []
    seconds = cpu_seconds(
        lambda: found.append(advice.size(cluster, trace, "h100", node={"gpu": 8}, wait=3600))
    )
    print(
        f"size, {queues} queues, {jobs} jobs: {found[0].answer.total} nodes after "
        f"{len(found[0].trials)} replays, {seconds:.1f} s"
    )


def main():
    print(f"yardstick: {yardstick():.2f} s")
    questions(10, 2000)
    sizing(4, 2000)
    sizing(20, 10_000)


if __name__ == "__main__":
    main()
