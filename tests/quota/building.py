"""Short ways to build clusters that have one resource on one flavor."""

from accelsched.quota import ClusterQueue, Workload, decide


def queue(name, gpus, **options):
    return ClusterQueue(name, {"gpu": {"gpu": gpus}}, **options)


def job(name, queue_name, gpus, **options):
    return Workload(name, {"gpu": gpus}, queue_name, **options)


def running(cluster, *workloads):
    for workload in workloads:
        cluster = cluster.reserve(workload, decide(cluster, workload).assignment)
    return cluster
