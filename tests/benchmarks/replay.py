"""`python -m tests.benchmarks.replay TRACE.json`: time `simulate`, and print every job's last start."""

import json
import sys
import time
from pathlib import Path

from accelsched import quota
from accelsched.gang import Gang


def load(trace):
    """The cluster, the arrivals and the requeue delay of a trace."""
    policy = quota.Preemption(within_queue="LowerPriority", reclaim_within_cohort="Any")
    queues = [
        quota.ClusterQueue(
            each["name"],
            {"default": {"cpu": quota.Quota(each["nominal"], borrowing_limit=each["borrow"])}},
            cohort=each["cohort"],
            preemption=policy,
        )
        for each in trace["queues"]
    ]
    gangs = {cpus: Gang.of({"cpu": cpus}) for cpus in {job["request"] for job in trace["jobs"]}}
    arrivals = [
        quota.Arrival(
            quota.Workload(job["name"], gangs[job["request"]], job["queue"], priority=job["priority"]),
            job["at"],
            job["run"],
        )
        for job in trace["jobs"]
    ]
    return (
        quota.Cluster(queues, settings=quota.Settings(fair_sharing=trace["fair"])),
        arrivals,
        trace["requeue"],
    )


def timed(cluster, arrivals, delay):
    start = time.process_time()
    replay = quota.simulate(cluster, arrivals, requeue_delay=delay)
    return time.process_time() - start, replay


if __name__ == "__main__":
    seconds, replay = timed(*load(json.loads(Path(sys.argv[1]).read_bytes())))
    print(json.dumps({"cpu_seconds": seconds, "starts": [job.started for job in replay.jobs]}))
