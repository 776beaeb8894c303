"""Lint of a large cluster, as a value and from its dump, beside reading that dump.

python -m tests.benchmarks.lint [--queues N] [--running N] [--waiting N]
"""

import argparse
import gc
import json

from accelsched import advice, manifests
from tests.benchmarks._timing import side_by_side, yardstick
from tests.benchmarks.dump import generate


def _dump(queues, running, waiting):
    left = {"Admitted": running, "QuotaReserved": waiting}
    items = []
    for item in generate(queues, 3 * max(running, waiting))["items"]:
        if item["kind"] == "Workload":
            state = item["status"]["conditions"][-1]["type"]
            if not left.get(state):
                continue
            left[state] -= 1
        items.append(item)
    return json.dumps(items)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--queues", type=int, default=1000)
    parser.add_argument("--running", type=int, default=20_000)
    parser.add_argument("--waiting", type=int, default=0)
    options = parser.parse_args()
    text = _dump(options.queues, options.running, options.waiting)
    documents = json.loads(text)
    cluster = manifests.read_cluster(documents)
    print(cluster, f"has {len(advice.lint(documents).findings)} findings; yardstick {yardstick():.2f} s")
    gc.freeze()  # What the benchmark itself holds is no part of the work.
    works = {
        "lint of the cluster": lambda: advice.lint(cluster),
        "lint of the documents": lambda: advice.lint(documents),
        "manifests.read alone": lambda: manifests.read(documents),
        "json.loads alone": lambda: json.loads(text),
    }
    for name, seconds in zip(works, side_by_side(*works.values(), repeats=2), strict=True):
        print(f"{name}: {seconds:.2f} s")


if __name__ == "__main__":
    main()
