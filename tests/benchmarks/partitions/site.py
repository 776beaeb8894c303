"""Reading a large Slurm site from each of its forms, and judging jobs on it."""

import random
import statistics
import time
from functools import partial

from accelsched import partitions
from tests.benchmarks._timing import best_of
from tests.conformance.slurm import SITES

GPUS = ["", "", "gpu:a100:4", "gpu:h100:8", "gpu:l40s:4", "gpu:a100:2,gpu:1g.10gb:14"]
RACK = 40


def forms(size):
    """Racks of 24 kinds of node, each with a feature of its own, in 16 partitions. One has every node."""
    rng = random.Random(size)
    kinds = [
        (cores, memory, gres)
        for gres in GPUS
        for cores, memory in [(16, 256), (24, 384), (32, 512), (48, 1024)]
    ]
    kinds = [(cores, memory * 1000 + place, gres) for place, (cores, memory, gres) in enumerate(kinds)]
    racks = [(f"r{number}n", *rng.choice(kinds)) for number in range(size // RACK)]
    printed = (SITES / "site-04/scontrol-show-node.txt").read_text().partition("\n\n")[0].splitlines()
    filler = "\n".join(
        line
        for line in printed
        if not any(key in line for key in ("CPUTot", "Gres", "Sockets=", "Features", "NodeName", "MemSpec"))
    )
    by_rack, by_node, records = [], [], []
    for prefix, cores, memory, gres in racks:
        words = f"Sockets=2 CoresPerSocket={cores} RealMemory={memory} Gres={gres or '(null)'}"
        by_rack.append(f"NodeName={prefix}[1-{RACK}] {words} Features={prefix},ib")
        for name in (f"{prefix}{number}" for number in range(1, RACK + 1)):
            by_node.append(f"NodeName={name} {words} Features={prefix},ib")
            records.append(
                f"NodeName={name} CPUTot={2 * cores} {words}\n   AvailableFeatures={prefix},ib\n{filler}\n"
            )
    lines = []
    for number in range(16):
        hosts = ",".join(
            f"{rack[0]}[1-{RACK}]" for rack in rng.sample(racks, len(racks) // (number + 1) or 1)
        )
        lines.append(f"PartitionName=p{number} Nodes={hosts} MaxTime=2-0 DefMemPerCPU=4000 TotalCPUs=1")
    conf = [line.removesuffix(" TotalCPUs=1") for line in lines]
    return {
        "slurm.conf": {"slurm.conf": "\n".join(by_rack + conf)},
        "slurm.conf, a line for each node": {"slurm.conf": "\n".join(by_node + conf)},
        "scontrol": {
            "config": (SITES / "site-01/scontrol-show-config.txt")
            .read_text()
            .replace("associations,limits,qos", "none"),
            "nodes": "\n".join(records),
            "partitions": "\n".join(lines),
        },
    }


def jobs(count, names):
    rng = random.Random(count)
    for _ in range(count):
        nodes = rng.choice([1, 1, 2, 16, 512])
        words = [f"-p{names}", f"-N{nodes}", f"-c{rng.choice([1, 8, 32, 200])}", f"-t{rng.randint(1, 3000)}"]
        words += rng.choice([[], ["--gres=gpu:4"], ["--gres=gpu:h100:8"], [f"--gpus={nodes * 2}"]])
        words += rng.choice([[], ["--mem=300G"], ["--exclusive"], ["-Cib&(r1n|r2n)"], ["-xr3n[1-20]"]])
        yield partitions.read_sbatch(None, words)


def report(name, function, submissions):
    times = []
    for each in submissions:
        start = time.process_time()
        function(each)
        times.append((time.process_time() - start) * 1e3)
    worst = statistics.quantiles(times, n=100)[-1]
    print(f"  {name:44} median {statistics.median(times):7.2f} ms   99th percentile {worst:7.2f} ms")


def main():
    for size in (1000, 10_000, 100_000):
        print(f"{size:,} nodes")
        for name, files in forms(size).items():
            print(f"  read {name:39} {best_of(partial(partitions.read_site, files), 2):.3f} s")
        site = partitions.read_site(files)
        judge = partial(partitions.judge, site=site)
        report("judge, in the partition of every node", judge, jobs(1000, "p0"))
        report("judge, in three partitions", judge, jobs(1000, "p0,p1,p2"))
        refused = [each for each in jobs(100, "p0") if not judge(each)]
        report("suggest_options", partial(partitions.suggest_options, site=site), refused)


if __name__ == "__main__":
    main()
