"""Short ways to build clusters that have one resource on one flavor."""

from accelsched.gang import Gang, TaskGroup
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


def steered():
    """`pair` fits only while `old` steers its first pod set off flavor x. And `rival` goes before it."""
    queues = [ClusterQueue("a", {"x": {"gpu": 4, "cpu": 1}, "y": {"gpu": 3, "cpu": 1}})]
    pair = Gang([TaskGroup("first", 1, {"gpu": 1, "cpu": 1}), TaskGroup("second", 1, {"gpu": 4})])
    cluster = running(Cluster(queues), Workload("old", {"cpu": 1}, "a"))
    return cluster.submit(job("rival", "a", 4, priority=1), Workload("pair", pair, "a"))
