"""`simulate` against Kueue v0.19.2 on recorded traces, then on a short and a long one.

`traces/reference.json` has what Kueue's own queue manager, cache and scheduler did with each trace, in one
process and with no API server: its CPU time in yardsticks, and a digest of every job's last start.
The digest of `fleet-fair` is our own, since Kueue breaks ties between sibling cohorts at random.
"""

import gzip
import hashlib
import json
import random
import statistics
import sys
from functools import partial
from pathlib import Path

import attrs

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
    starts = (-1 if job.started is None else job.started for job in replay.jobs)
    return hashlib.sha256("".join(f"{start}\n" for start in starts).encode()).hexdigest()[:16]


def generated(days, load=0.85):
    """24 teams of unequal appetite in one cohort."""
    rng = random.Random(7)
    policy = quota.Preemption(within_queue="LowerPriority", reclaim_within_cohort="Any")
    gangs = {(gpus, pods): Gang.of({"gpu": gpus}, pods) for gpus in (1, 2, 4, 8) for pods in (1, 2)}
    queues, arrivals = [], []
    for index in range(24):
        name, gpus = f"team-{index}", rng.choice((48, 96))
        quotas = {"h100": {"gpu": quota.Quota(gpus, borrowing_limit=2 * gpus)}}
        queues.append(quota.ClusterQueue(name, quotas, cohort="company", preemption=policy))
        gpu_seconds = gpus * load * (0.5, 1.5, 0.7, 1.3)[index // 6] * days * DAY
        while gpu_seconds > 0:
            size, run = rng.choice(list(gangs)), 60 + int(40_000 * rng.random() ** 2)
            gpu_seconds -= size[0] * size[1] * run
            workload = quota.Workload(
                f"job-{len(arrivals)}", gangs[size], name, priority=rng.choice((0, 0, 1, 2))
            )
            arrivals.append(quota.Arrival(workload, rng.randrange(days * DAY), run))
    return quota.Cluster(queues), arrivals, 600


def measure(*makers, repeats=3):
    """For each scenario, the median time in yardsticks, the jobs, the heads tried and the digest.

    The scenarios take turns, each time on a new cluster and between two yardsticks.
    """
    times, facts = [[] for _ in makers], {}
    for _ in range(repeats):
        for index, make in enumerate(makers):
            scenario, before = make(), yardstick()
            seconds, replay = timed(*scenario)
            facts[index] = len(replay.jobs), replay.heads_tried, digest(replay)
            del scenario, replay
            times[index].append(2 * seconds / (before + yardstick()))
    return [(statistics.median(each), *facts[index]) for index, each in enumerate(times)]


def against_kueue():
    for name, reference in REFERENCE.items():
        [(time, _, _, starts)] = measure(partial(recorded, name))
        same = "the same starts" if starts == reference["digest"] else "OTHER STARTS"
        print(f"{name}: {time:.1f} yardsticks, {reference['kueue_yardsticks'] / time:.1f}x Kueue, {same}")


def repeated(times, days=6):
    """The same days over and over, so that the load is the same however long the trace."""
    cluster, arrivals, delay = generated(days)
    copies = [
        quota.Arrival(
            attrs.evolve(each.workload, name=f"{each.workload.name}-{n}"), each.at + n * days * DAY, each.run
        )
        for n in range(times)
        for each in arrivals
    ]
    return cluster, copies, delay


def longer():
    short, long = measure(partial(repeated, 1), partial(repeated, 10), repeats=3)
    print(f"{short[1]} jobs: {short[0]:.1f} yardsticks; {long[1]}: {long[0]:.1f}, {long[0] / short[0]:.1f}x")


if __name__ == "__main__":
    for part in (against_kueue, longer):
        if part.__name__ in sys.argv[1:] or len(sys.argv) == 1:
            part()
