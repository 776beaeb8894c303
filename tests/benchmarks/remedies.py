"""Remedies for one job on 1,000 queues with 20,000 running. The aim is under 0.5 s."""

import functools
import itertools

from accelsched import advice, quota
from accelsched.gang import Gang
from tests.benchmarks._timing import best_of, yardstick

QUEUES, CLASSES = 1000, {"low": 1, "normal": 2, "high": 100, "urgent": 1000}
PODS = {
    1: {"nvidia.com/gpu": 1},
    3: {"nvidia.com/gpu": 1, "cpu": 12, "memory": 96 * 2**30},
}


def full_cluster(cohorts, resources, flavors, *, fair=False, waiting=0, excess=0):
    """All that is lent is in use. A third of the queues borrow, and a third keep some quota idle.

    With `excess`, each borrower runs so many more than there is quota for.
    """
    pod, share = PODS[resources], 20 // flavors
    names = ["h100", "a100"][:flavors]
    policy = quota.Preemption(within_queue="LowerPriority", reclaim_within_cohort="Any")

    def queue(i):
        keeps = i // cohorts % 3 == 1
        limits = {
            name: quota.Quota(
                each * (share + 4 * keeps),
                borrowing_limit=each * 6,
                lending_limit=2 * each if keeps else None,
            )
            for name, each in pod.items()
        }
        return quota.ClusterQueue(
            f"q{i}", dict.fromkeys(names, limits), cohort=f"c{i % cohorts}", preemption=policy
        )

    queues, gang, running = [queue(i) for i in range(QUEUES)], Gang.of(pod), []
    for i, flavor in itertools.product(range(QUEUES), names):
        given = quota.Assignment(f"q{i}", [quota.GroupAssignment("main", 1, dict.fromkeys(pod, flavor), pod)])
        for n in range(share + (0, -2, 2 + excess)[i // cohorts % 3]):
            job = quota.Workload(
                f"{flavor}-{n}", gang, "main", namespace=f"team{i}", priority=n % 3, created=n
            )
            running.append(quota.Reservation(job, given, since=n))
    local_queues = [
        quota.LocalQueue(name, f"q{(i + step) % QUEUES}", namespace=f"team{i}")
        for i in range(QUEUES)
        for step, name in enumerate(("main", "spare"))
    ]
    big = Gang.of(pod, share + 5)
    return quota.Cluster(
        queues,
        local_queues=local_queues,
        running=running,
        waiting=[quota.Workload(f"w{n}", big, "main", namespace=f"team{n % QUEUES}") for n in range(waiting)],
        settings=quota.Settings(fair_sharing=fair),
    )


def main():
    print(f"yardstick: {yardstick():.2f} s")
    shapes = [(*each, {}) for each in itertools.product((10, 1), (1, 3), (1, 2)) if each[1:] != (1, 2)]
    for cohorts, resources, flavors, more in [
        *shapes,
        (1, 3, 2, {"excess": 2}),
        (10, 3, 2, {"fair": True}),
        (1, 3, 2, {"fair": True}),
        (10, 3, 2, {"waiting": 20_000}),
    ]:
        cluster = full_cluster(cohorts, resources, flavors, **more)
        print(f"{cohorts} cohorts, {resources} resources, {flavors} flavors {more or ''}: {cluster}")
        for count in (4, 8, 64):
            job = quota.Workload("new", Gang.of(PODS[resources], count), "main", namespace="team0")
            ask = functools.partial(advice.remedies, cluster, job, priority_classes=CLASSES)
            outcome = type(quota.predict(cluster, job)).__name__
            print(f"  {count} pods, {outcome}: {len(ask())} remedies in {best_of(ask, 2):.3f} s")


if __name__ == "__main__":
    main()
