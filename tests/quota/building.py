"""Short ways to build clusters that have one resource on one flavor."""

from accelsched.quota import Cluster, ClusterQueue, Preemption, Settings, Workload, decide


def queue(name, gpus, **options):
    return ClusterQueue(name, {"gpu": {"gpu": gpus}}, **options)


def job(name, queue_name, gpus, **options):
    return Workload(name, {"gpu": gpus}, queue_name, **options)


def looping():
    """Under fair sharing, these four preempt each other for ever."""
    shared = {"cohort": "c", "preemption": Preemption(reclaim_within_cohort="Any")}
    jobs = [job("w", "b", 3), job("x", "a", 5), job("y", "a", 5, priority=1), job("z", "b", 1, priority=1)]
    queues = [queue("a", 4, **shared), queue("b", 1, **shared)]
    return Cluster(queues, settings=Settings(fair_sharing=True), waiting=jobs)


def running(cluster, *workloads):
    for workload in workloads:
        cluster = cluster.reserve(workload, decide(cluster, workload).assignment)
    return cluster
