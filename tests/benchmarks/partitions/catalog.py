"""Routing beside the recorded time of Greene's own Lua, and on large catalogs; reading; the command."""

import random
import resource
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import attrs

from accelsched import partitions
from accelsched.partitions import Catalog, Job, Limit, Partition
from tests.benchmarks._timing import best_of, cpu_seconds, yardstick
from tests.conformance.partitions import EXAMPLE, greene

LUA_YARDSTICKS = 4.6e-6 / 0.23
SCRIPT = EXAMPLE.with_name("train.sbatch")


def varied(catalog, count):
    """The fields of jobs that all differ. Most fit somewhere, so that there are names to list."""
    rng = random.Random(1)
    users = sorted({"guest", *(user for members in catalog.groups.values() for user in members)})
    return [
        {
            "gpus": (gpus := rng.choice([1, 1, 1, 2, 2, 3, 4, 4, 8])),
            "cpus": rng.randint(gpus, 12 + 10 * gpus),
            "memory_mib": memory,
            "gpu_type": rng.choice([None, rng.choice(catalog.gpu_types)]),
            "time_limit": rng.randint(10, 10_000),
            "user": rng.choice(users),
            "account": rng.choice([None, "other", "other", rng.choice(list(catalog.account_routes))]),
            "qos": rng.choice([None] * 9 + [rng.choice(list(catalog.qos_routes))]),
        }
        for memory in rng.sample(range(1024, 320 * 1024), count)
    ]


def large(size):
    rng = random.Random(size)
    types = [f"type{each}" for each in range(12)]
    groups = {
        f"lab{each}": [f"user{rng.randrange(size * 5)}" for _ in range(25)] for each in range(size // 5)
    }
    tables = [
        [
            Limit(gpus, max_cpus=gpus * rng.randint(8, 24), max_memory_mib=gpus * rng.randint(40, 200) * 1024)
            for gpus in range(1, rng.choice([5, 9]))
        ]
        for _ in range(size // 10)
    ]
    names = [f"p{each}" for each in range(size)]
    return Catalog(
        gpu_types=types,
        groups=groups,
        partitions=[
            Partition(
                name,
                rng.choice(types),
                rng.choice(tables),
                group=rng.choice([None, *rng.sample(list(groups), 2)]),
                max_time=rng.choice([None, 240, 2880, 10080]),
            )
            for name in names
        ],
        default_route=rng.sample(names, size),
        account_routes={f"account{each}": rng.sample(names, 20) for each in range(size // 10)},
        qos_routes={f"qos{each}": rng.sample(names, size // 4) for each in range(4)},
    )


def each_job(function, catalog, jobs):
    def work():
        for job in jobs:
            function(catalog, job)

    return best_of(work) / len(jobs)


def report(name, seconds, lua=None):
    print(f"{name:52} {seconds * 1e6:12,.2f} us" + (f"   {lua / seconds:.2f}x the Lua" if lua else ""))


def command_seconds(catalog):
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    words = [sys.executable, "-m", "accelsched", "partitions", "--catalog", catalog, SCRIPT]
    assert subprocess.run(words, stdout=subprocess.DEVNULL).returncode in (0, 1)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def measure(name, catalog, count, lua=None):
    fields = varied(catalog, count)
    jobs = [Job(**each) for each in fields]
    found = sum(len(partitions.eligible(catalog, job)) for job in jobs) / count
    report(f"{name}: eligible ({found:.1f} names a job)", each_job(partitions.eligible, catalog, jobs), lua)
    from_fields = each_job(lambda catalog, each: partitions.eligible(catalog, Job(**each)), catalog, fields)
    report(f"{name}: the same, with making the Job", from_fields, lua)
    few = jobs[: count // 50]
    report(f"{name}: route, with every refusal", each_job(partitions.route, catalog, few))
    refused = [attrs.evolve(job, cpus=400) for job in few[: max(2, count // 500)]]
    report(f"{name}: suggest", each_job(partitions.suggest, catalog, refused))
    report(f"{name}: lint", cpu_seconds(partial(partitions.lint, catalog)))
    text = partitions.write_catalog(catalog)
    report(
        f"{name}: read, and first job",
        best_of(lambda: partitions.eligible(partitions.read_catalog(text), jobs[0]), 2),
    )
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "catalog.toml")).write_text(text, encoding="utf-8")
        report(f"{name}: the command", command_seconds(path))


def main():
    lua = LUA_YARDSTICKS * yardstick()
    report("Greene's Lua, scaled to this machine", lua)
    measure("Greene", greene(), 20_000, lua)
    measure("1,000", large(1000), 2000)
    measure("10,000", large(10_000), 200)
    report("read_sbatch", best_of(partial(partitions.read_sbatch, SCRIPT.read_text(encoding="utf-8")), 200))


if __name__ == "__main__":
    main()
