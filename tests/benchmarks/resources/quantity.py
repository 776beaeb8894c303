"""`Quantity.parse` and the import of its package, beside the official Kubernetes client."""

import random
import subprocess
import sys
from functools import partial

from kubernetes.utils import parse_quantity

from accelsched.resources import Quantity
from tests.benchmarks._timing import side_by_side

CALLS = 100_000
EVERYDAY = [
    "100m",
    "250m",
    "500m",
    "1",
    "2",
    "8",
    "1.5",
    "128Mi",
    "512Mi",
    "1Gi",
    "1.5Gi",
    "64Gi",
    "200G",
    "1e9",
]


def distinct(number, suffixes):
    rng = random.Random(1)
    return [number(each) + rng.choice(suffixes) for each in rng.sample(range(1, 10**7), CALLS)]


def parse_all(parse, texts):
    for text in texts:
        parse(text)


def import_seconds(module):
    code = f"import time; start = time.process_time(); import {module}; print(time.process_time() - start)"
    return float(subprocess.check_output([sys.executable, "-c", code]))


def report(name, ours, peer, unit):
    print(f"{name:24} {ours:6.0f} {unit}   peer {peer:6.0f} {unit}   {peer / ours:5.2f}x")


def main():
    suffixes = ["", "m", "k", "M", "G", "Ki", "Mi", "Gi"]
    inputs = {
        "repeated": random.Random(1).choices(EVERYDAY, k=CALLS),
        "distinct, mixed": distinct(
            lambda each: f"{each / 100:.2f}" if each % 4 == 0 else str(each), suffixes
        ),
        "distinct whole numbers": distinct(str, suffixes),
        "distinct fractions": distinct(lambda each: f"{each / 100:.2f}", suffixes),
        "distinct with no suffix": distinct(str, [""]),
        "distinct exponents": distinct(str, ["e3", "e6", "e-3"]),
    }
    for name, texts in inputs.items():
        ours, peer = side_by_side(
            *(partial(parse_all, each, texts) for each in (Quantity.parse, parse_quantity)), repeats=9
        )
        report(name, ours / CALLS * 1e9, peer / CALLS * 1e9, "ns")
    rounds = [(import_seconds("accelsched.resources"), import_seconds("kubernetes.utils")) for _ in range(5)]
    report("import", *(min(times) * 1e3 for times in zip(*rounds, strict=True)), "ms")


if __name__ == "__main__":
    main()
