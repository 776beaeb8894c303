"""Trimming a dump, and reviewing a change.

python -m tests.benchmarks.live [COPIES [QUEUES]]
"""

import json
import sys
import time

from accelsched import advice
from accelsched.cli.input.files import load, read_text
from accelsched.manifests._dump.trim import trimmed
from tests import live
from tests.manifests import objects as o
from tests.manifests.dump.in_memory import dumped


def compact(data):
    return len(json.dumps(data, separators=(",", ":")))


def repository(queues, cpu):
    """Cohorts of ten queues, with ten jobs for each queue. The first queue of each cohort has `cpu`."""
    yield o.manifest("ResourceFlavor", "f")
    for n in range(queues):
        yield o.cluster_queue(8 if n % 10 else cpu, f"q{n}", cohortName=f"c{n // 10}")
        yield o.manifest("LocalQueue", "lq", {"clusterQueue": f"q{n}"}, namespace=f"n{n}")
        yield from (o.job(f"j{size}", 8 * size, namespace=f"n{n}") for size in range(1, 11))


def main(copies=50, queues=100):
    for path in sorted((live.CASES / "dumps").iterdir()):
        objects = [item for each in load([str(path)]) for item in each.data.get("items", [each.data])]
        size, whole = compact(dumped(objects)), len(read_text(str(path)))
        print(
            f"{path.name}: {whole / size:.1f} times smaller; {compact(objects) / size:.1f} than compact JSON"
        )
    start = time.process_time()
    for each in objects * copies:
        trimmed(each)
    print(f"trimming {len(objects) * copies} objects: {time.process_time() - start:.2f} s")
    before, after = list(repository(queues, 8)), list(repository(queues, 4))
    start = time.process_time()
    moved = len(advice.review(before, after, prune=True).jobs)
    taken = time.process_time() - start
    print(f"reviewing {queues} queues and {10 * queues} jobs, {moved} changed: {taken:.2f} s")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
