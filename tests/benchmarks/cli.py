"""The command on the README's example, and on a large dump as JSON and as YAML.

    python -m tests.benchmarks.cli [QUEUES [WORKLOADS]]

Times are the CPU seconds of a whole process, beside those of a process that only loads the same file,
with the garbage collector off. Those for JSON are medians of five rounds, in which the processes take turns.
"""

import json
import os
import resource
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

import yaml

from tests.benchmarks.dump import generate

EXPLAIN = ("-m", "accelsched", "explain", "--fail-on", "none")


def seconds(*arguments):
    # Installed code has its bytecode cached.
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    ran = subprocess.run(
        [sys.executable, *arguments],
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        env=environment,
        check=False,
    )
    assert ran.returncode in (0, 1), ran.stderr
    assert b"Traceback" not in ran.stderr, ran.stderr
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def compare(path, loader, program, rounds):
    runs = {
        loader: ("-c", f"import gc, json, yaml; gc.disable(); file = open({str(path)!r}); {program}"),
        **{f"explain -o {output}": (*EXPLAIN, "-f", str(path), "-o", output) for output in ("text", "json")},
    }
    times = zip(*([seconds(*each) for each in runs.values()] for _ in range(rounds)), strict=True)
    medians = dict(zip(runs, map(statistics.median, times), strict=True))
    alone = medians.pop(loader)
    print(f"{path.name}, {path.stat().st_size / 1e6:.0f} MB: {loader} {alone:.2f} s")
    for name, taken in medians.items():
        print(f"  {name}: {taken:.2f} s, {taken / alone:.2f} times that")


def main(queues=1000, workloads=50_000):
    example = (*EXPLAIN, "-f", "examples/cluster", "-f", "examples/jobs/finetune.yaml")
    print(f"The README's example: {min(seconds(*example) for _ in range(5)):.3f} s")
    text = json.dumps(generate(queues, workloads), indent=4)
    with tempfile.TemporaryDirectory() as folder:
        as_json, as_yaml = Path(folder, "dump.json"), Path(folder, "dump.yaml")
        as_json.write_text(text)
        compare(as_json, "json.load", "json.load(file)", rounds=5)
        as_yaml.write_text(yaml.dump(json.loads(text), Dumper=yaml.CSafeDumper))
        compare(as_yaml, "PyYAML's CSafeLoader", "yaml.load(file, yaml.CSafeLoader)", rounds=1)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
