"""Each question through Python and through the command, on a usual input and on one ten times as large.

Python starts from loaded documents. The command starts from files, and is timed with all its processes.
"""

import json
import tempfile
from datetime import UTC, datetime
from pathlib import Path

from accelsched import advice, manifests, partitions, quota
from tests.benchmarks._timing import cpu_seconds, yardstick
from tests.benchmarks.cli import seconds
from tests.benchmarks.dump import generate
from tests.benchmarks.gang.queues import cluster as gang_cluster
from tests.benchmarks.live import repository
from tests.benchmarks.partitions.site import forms
from tests.benchmarks.replicas import deployment
from tests.benchmarks.trace import cluster_documents, trace_text
from tests.manifests import objects as o


def dump_questions(scale, save):
    """100 queues and 2,000 Workloads, at a scale of 1."""
    dump = generate(100 * scale, 2000 * scale)
    path = save("dump.json", dump)
    job = [each for each in manifests.read(dump).jobs if each.state == "waiting"][-1]

    def when():
        inventory = manifests.read(dump)
        advice.when(inventory, advice.explain(inventory, [job.key]), remaining=3600)

    yield (
        "explain one job",
        lambda: advice.explain(manifests.read(dump), [job.key], remedies=True),
        f"explain -f {path} {job.key}",
    )
    yield "explain --when", when, f"explain -f {path} {job.key} --remaining 1h"
    yield (
        "fits",
        lambda: advice.fits(manifests.read_cluster(dump), job.workload),
        f"fits -f {path} --like {job.key}",
    )


def repository_questions(scale, save):
    """20 queues and 200 jobs, and a Deployment of 500 replicas, at a scale of 1."""
    before, after = list(repository(20 * scale, 8)), list(repository(20 * scale, 4))
    yield (
        "compare, as a review",
        lambda: advice.review(before, after, prune=True),
        f"compare -f {save('before.json', before)} --to {save('after.json', after)}",
    )
    serving = [*o.queues(300 * scale), *deployment(500 * scale)]
    yield (
        "explain a Deployment",
        lambda: advice.explain(manifests.read(serving), remedies=True),
        f"explain -f {save('serving.json', serving)}",
    )


def sacct_text(trace):
    def stamp(at):
        return datetime.fromtimestamp(1_770_000_000 + at, UTC).strftime("%Y-%m-%dT%H:%M:%S")

    rows = (
        f"{index}|{each.workload.namespace}|{stamp(each.at)}|{stamp(each.at)}|{stamp(each.at + each.run)}"
        "|cpu=64,gres/gpu=8,mem=256G,node=1"
        for index, each in enumerate(trace)
    )
    return "\n".join(["JobID|Account|Submit|Start|End|AllocTRES", *rows])


def trace_questions(scale, save):
    """20 queues and 1,000 jobs, at a scale of 1."""
    documents, text = cluster_documents(20 * scale), trace_text(20 * scale, 1000 * scale)
    queues, sacct = save("queues.json", documents), sacct_text(manifests.read_csv_trace(text))
    given = f"-f {queues} --trace {save('trace.csv', text)}"

    def replay_sacct():
        trace = manifests.read_csv_trace(sacct, columns={"Account": "namespace"}, fill={"queue": "main"})
        quota.summarize(quota.simulate(manifests.read_cluster(documents), trace))

    def size():
        cluster, trace = manifests.read_cluster(documents), manifests.read_csv_trace(text)
        advice.size(cluster, trace, "h100", wait=3600, node={"nvidia.com/gpu": 8, "cpu": 96, "memory": "1Ti"})

    columns = "--column Account=namespace --fill queue=main"
    yield (
        "simulate, from sacct",
        replay_sacct,
        f"simulate -f {queues} --trace {save('jobs', sacct)} {columns}",
    )
    yield "size", size, f"size h100 {given} --target p95=1h --node nvidia.com/gpu=8,cpu=96,memory=1Ti"


def other_questions(scale, save):
    """50 gang queues with 1,000 pods, 1,000 Flyte overrides and 1,000 Slurm nodes, at a scale of 1."""
    *objects, job = gang_cluster("yunikorn", 50 * scale, 100 * scale, 1000 * scale)
    yield (
        "gang, against its queue",
        lambda: manifests.check_queue(job, objects, plan=manifests.for_yunikorn(job, queue="root.q1")),
        f"gang -f {save('gang.json', [*objects, job])} --for yunikorn --queue root.q1",
    )
    overrides = [{"project": f"p{index}", "limits": {"cpu": str(index)}} for index in range(1000 * scale)]
    yield (
        "task",
        lambda: manifests.read_flyte(overrides),
        f"task -f {save('flyte.json', overrides)} -p p1 -d production",
    )
    site, script = forms(1000 * scale)["slurm.conf"], "#!/bin/sh\n#SBATCH -p p0 -N2 --gres=gpu:4 -t 60\n"
    yield (
        "partitions --site",
        lambda: partitions.judge(partitions.read_sbatch(script), site=partitions.read_site(site)),
        f"partitions {save('job.sbatch', script)} --site {save('slurm.conf', site['slurm.conf'])}",
    )


def main():
    print(f"yardstick: {yardstick():.2f} s")
    with tempfile.TemporaryDirectory() as folder:

        def save(name, content):
            path = Path(folder, name)
            path.write_text(content if isinstance(content, str) else json.dumps(content))
            return path

        for questions in (dump_questions, repository_questions, trace_questions, other_questions):
            for scale in (1, 10):
                for name, call, line in questions(scale, save):
                    python, command = cpu_seconds(call), seconds("-m", "accelsched", *line.split())
                    print(f"{name:26} scale {scale:2}: Python {python:6.2f} s, command {command:6.2f} s")


if __name__ == "__main__":
    main()
