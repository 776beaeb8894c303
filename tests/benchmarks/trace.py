"""Reading a CSV trace, and the figures of its replay, at one size and at ten times that.

python -m tests.benchmarks.trace [--queues N] [--jobs N] [--write FOLDER]
"""

import argparse
import csv
import io
import json
import random
import time
from datetime import UTC, datetime
from pathlib import Path

from accelsched import manifests, quota
from tests.benchmarks._timing import cpu_seconds
from tests.benchmarks.dump import _object, _queues


def cluster_documents(queues):
    flavors = [_object("ResourceFlavor", name, {}) for name in ("h100", "a100")]
    return flavors + [each for index in range(queues) for each in _queues(index)]


def trace_text(queues, jobs):
    """A tenth of the queues get half of the jobs."""
    rng, at = random.Random(1), 1_770_000_000.0
    rows = ["name,namespace,queue,submitted,duration,pods,nvidia.com/gpu,cpu,memory,priority"]
    for index in range(jobs):
        at += rng.expovariate(queues / 4000)
        team = rng.randrange(0, queues, rng.choice((1, 10)))
        gpus, pods = rng.choice((1, 2, 4, 8)), rng.choice((1, 8, 16, 32))
        when = datetime.fromtimestamp(int(at), UTC).isoformat()
        size = f"{pods},{gpus},{8 * gpus},{32 * gpus}Gi"
        rows.append(f"job-{index},team-{team},main,{when},{rng.randrange(600, 40_000)},{size},{index % 3}")
    return "\n".join(rows)


def report(cluster, text):
    def timed(name, work):
        start = time.process_time()
        result = work()
        print(f"  {name:16}{time.process_time() - start:6.2f} s")
        return result

    print(f"  {'csv.DictReader':16}{cpu_seconds(lambda: list(csv.DictReader(io.StringIO(text)))):6.2f} s")
    trace = timed("read_csv_trace", lambda: manifests.read_csv_trace(text))
    replay = timed("simulate", lambda: quota.simulate(cluster, trace))
    timed("summarize", lambda: quota.summarize(replay))
    timed("timelines", lambda: quota.timelines(replay))
    timed("compare", lambda: quota.compare(cluster, cluster, trace))


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("--queues", type=int, default=1000)
    parser.add_argument("--jobs", type=int, default=50_000)
    parser.add_argument("--write", type=Path, help="write cluster.json and trace.csv here, and time nothing")
    options = parser.parse_args()
    documents = cluster_documents(options.queues)
    if options.write:
        (options.write / "cluster.json").write_text(json.dumps(documents))
        (options.write / "trace.csv").write_text(trace_text(options.queues, options.jobs))
    else:
        for count in (options.jobs // 10, options.jobs):
            print(f"{count} jobs, {options.queues} queues")
            report(manifests.read_cluster(documents), trace_text(options.queues, count))
