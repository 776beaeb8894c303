"""`simulate` against Kueue v0.19.2 on four recorded traces, then on richer and longer ones.

`traces/reference.json` has what Kueue's own queue manager, cache and scheduler did with each trace, in one
process and with no API server: its CPU time in yardsticks, and a digest of every job's last start.
"""

import gzip
import hashlib
import json
import random
import statistics
import sys
from pathlib import Path

from accelsched import quota
from accelsched.gang import Gang
from tests.benchmarks._timing import yardstick
from tests.benchmarks.replay import load, timed

TRACES = Path(__file__).parent / "traces"
REFERENCE = {each["trace"]: each for each in json.loads((TRACES / "reference.json").read_bytes())}
DAY = 86_400


def recorded(name):
    return load(json.loads(gzip.decompress((TRACES / f"{name}.json.gz").read_bytes())))


def digest(replay):
    return hashlib.sha256("".join(f"{job.started}\n" for job in replay.jobs).encode()).hexdigest()[:16]


def generated(days, *, rich, fair=False, load=0.9):
    """24 teams of unequal appetite. `rich` has three resources, three flavors and three levels of cohorts."""
    rng = random.Random(7)
    per_gpu = {"gpu": 1, "cpu": 12, "memory": 96 * 2**30} if rich else {"gpu": 1}
    flavors = ("h100", "a100", "l4") if rich else ("h100",)
    policy = quota.Preemption(within_queue="LowerPriority", reclaim_within_cohort="Any")
    cohorts = [quota.Cohort(f"group-{i}", parent=f"division-{i % 2}") for i in range(6)]
    cohorts += [quota.Cohort(f"division-{i}", parent="company") for i in range(2)]
    gangs = {
        (gpus, pods, cpus): Gang.of(
            {name: each * gpus * (cpus if name == "cpu" else 1) for name, each in per_gpu.items()}, pods
        )
        for gpus in (1, 2, 4, 8)
        for pods in (1, 2)
        for cpus in (0.5, 1)
    }
    queues, arrivals = [], []
    for index in range(24):
        gpus = rng.choice((48, 96)) // len(flavors)
        limits = {
            name: quota.Quota(gpus * each, borrowing_limit=2 * gpus * each) for name, each in per_gpu.items()
        }
        cohort = f"group-{index % (6 if rich else 3)}"
        queues.append(
            quota.ClusterQueue(
                f"team-{index}", dict.fromkeys(flavors, limits), cohort=cohort, preemption=policy
            )
        )
        gpu_seconds = gpus * len(flavors) * load * (0.5, 1.5, 0.7, 1.3)[index // 6] * days * DAY
        while gpu_seconds > 0:
            size, run = rng.choice(list(gangs)), 60 + int(40_000 * rng.random() ** 2)
            gpu_seconds -= size[0] * size[1] * run
            workload = quota.Workload(
                f"job-{len(arrivals)}", gangs[size], f"team-{index}", priority=rng.choice((0, 0, 1, 2))
            )
            arrivals.append(quota.Arrival(workload, rng.randrange(days * DAY), run))
    return (
        quota.Cluster(queues, cohorts=cohorts if rich else (), settings=quota.Settings(fair_sharing=fair)),
        arrivals,
        600,
    )


def measure(make, repeats=3):
    """The median time in yardsticks, each on a new cluster and beside its own yardstick, and the replay."""
    times = []
    for _ in range(repeats):
        scenario, replay = make(), None
        unit = yardstick()
        seconds, replay = timed(*scenario)
        times.append(2 * seconds / (unit + yardstick()))
    return statistics.median(times), replay


def against_kueue():
    for name, reference in REFERENCE.items():
        time, replay = measure(lambda name=name: recorded(name))
        same = "the same starts" if digest(replay) == reference["digest"] else "OTHER STARTS"
        print(f"{name}: {time:.1f} yardsticks, {reference['kueue_yardsticks'] / time:.1f}x Kueue, {same}")
        del replay


def richer():
    for fair in (False, True):
        costs = []
        for rich in (False, True):
            time, replay = measure(lambda rich=rich, fair=fair: generated(3, rich=rich, fair=fair))
            costs.append(time / replay.heads_tried)
            print(
                f"{fair=} {rich=}: {len(replay.jobs)} jobs, {replay.heads_tried} heads, {time:.1f} yardsticks"
            )
        print(f"a head of the rich trace costs {costs[1] / costs[0]:.1f}x")


def longer():
    runs = []
    for days in (6, 60):
        time, replay = measure(lambda days=days: generated(days, rich=False, load=0.8))
        runs.append(time)
        print(f"{days} days: {len(replay.jobs)} jobs, {replay.heads_tried} heads, {time:.1f} yardsticks")
        del replay
    print(f"ten times the jobs cost {runs[1] / runs[0]:.1f}x")


if __name__ == "__main__":
    for part in (against_kueue, richer, longer):
        if part.__name__ in sys.argv[1:] or len(sys.argv) == 1:
            part()
