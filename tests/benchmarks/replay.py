"""`python -m tests.benchmarks.replay TRACE.json`: time `simulate`, and print every job's last start."""

import json
import sys
import time
from pathlib import Path

from accelsched import quota
from accelsched.gang import Gang, PodShape, TaskGroup


def _quotas(queue):
    """A simple trace gives one figure of CPUs. A fleet gives the nominal quota and limits of each flavor."""
    if "quota" not in queue:
        return {"default": {"cpu": quota.Quota(queue["nominal"], borrowing_limit=queue["borrow"])}}
    return {
        row["flavor"]: {
            name: quota.Quota(amounts[0], borrowing_limit=amounts[1], lending_limit=amounts[2])
            for name, amounts in row["resources"].items()
        }
        for row in queue["quota"]
    }


def _arrivals(jobs):
    gangs = {}
    for job in jobs:
        requests = job["requests"] if "requests" in job else {"cpu": job["request"]}
        pods, flavor = job.get("pods", 1), job.get("flavor")
        if (key := (pods, flavor, *requests.items())) not in gangs:
            pod = PodShape(requests, node_selector={"flavor": flavor} if flavor else {})
            gangs[key] = Gang([TaskGroup("main", pods, pod)])
        workload = quota.Workload(job["name"], gangs[key], job["queue"], priority=job["priority"])
        yield quota.Arrival(workload, job["at"], job["run"])


def load(trace):
    """The cluster, the arrivals and the requeue delay of a trace."""
    policy = quota.Preemption(within_queue="LowerPriority", reclaim_within_cohort="Any")
    queues = [
        quota.ClusterQueue(each["name"], _quotas(each), cohort=each["cohort"], preemption=policy)
        for each in trace["queues"]
    ]
    flavors = sorted({name for each in queues for name in each.flavor_names})
    cluster = quota.Cluster(
        queues,
        flavors=[quota.Flavor(name, node_labels={"flavor": name}) for name in flavors],
        cohorts=[quota.Cohort(each["name"], parent=each["parent"]) for each in trace.get("cohorts", ())],
        settings=quota.Settings(fair_sharing=trace["fair"]),
    )
    return cluster, list(_arrivals(trace["jobs"])), trace["requeue"]


def timed(cluster, arrivals, delay):
    start = time.process_time()
    replay = quota.simulate(cluster, arrivals, requeue_delay=delay)
    return time.process_time() - start, replay


if __name__ == "__main__":
    seconds, replay = timed(*load(json.loads(Path(sys.argv[1]).read_bytes())))
    print(json.dumps({"cpu_seconds": seconds, "starts": [job.started for job in replay.jobs]}))
