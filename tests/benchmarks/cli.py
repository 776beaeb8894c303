"""The command on the README's example, and on a large dump as JSON and as YAML.

    python -m tests.benchmarks.cli [QUEUES [WORKLOADS]]

Times are the CPU seconds of a whole process, beside those of a process that only loads the same file.
"""

import json
import os
import resource
import subprocess
import sys
import tempfile
from pathlib import Path

import yaml

TIME = "2026-03-02T08:00:00Z"
EXPLAIN = ("-m", "accelsched", "explain", "--fail-on", "none")


def kueue(kind, name, spec, **metadata):
    metadata = {"name": name, "creationTimestamp": TIME, "uid": f"uid-{name}", **metadata}
    return {"apiVersion": "kueue.x-k8s.io/v1beta2", "kind": kind, "metadata": metadata, "spec": spec}


def queue(index):
    quotas = {"nvidia.com/gpu": "40", "cpu": "640", "memory": "5Ti"}
    resources = [{"name": name, "nominalQuota": quota} for name, quota in quotas.items()]
    spec = {
        "cohortName": f"cohort-{index // 20}",
        "namespaceSelector": {},
        "preemption": {"reclaimWithinCohort": "Any", "withinClusterQueue": "LowerPriority"},
        "resourceGroups": [
            {"coveredResources": [*quotas], "flavors": [{"name": "gpu", "resources": resources}]}
        ],
    }
    yield kueue("ClusterQueue", f"queue-{index}", spec)
    yield kueue("LocalQueue", "gpus", {"clusterQueue": f"queue-{index}"}, namespace=f"team-{index}")


def workload(index, queues):
    """Each queue is filled by its first 20 workloads. The rest wait."""
    team, turn = index % queues, index // queues
    gpus = 2 if turn < 20 else 1 + index % 7
    requests = {"nvidia.com/gpu": str(gpus), "cpu": str(8 * gpus), "memory": f"{64 * gpus}Gi"}
    container = {
        "name": "main",
        "image": f"registry.example.com/train:{index % 97}",
        "args": ["--run", str(index)],
        "resources": {"requests": requests, "limits": {"nvidia.com/gpu": str(gpus)}},
    }
    pods = {"name": "main", "count": 1, "template": {"spec": {"containers": [container]}}}
    spec = {"queueName": "gpus", "active": True, "priority": 100 * (turn % 3), "podSets": [pods]}
    condition = {"type": "QuotaReserved", "lastTransitionTime": TIME}
    status = {"conditions": [condition | {"status": "False", "reason": "Pending", "message": "no quota"}]}
    if turn < 20:
        given = {
            "name": "main",
            "count": 1,
            "flavors": dict.fromkeys(requests, "gpu"),
            "resourceUsage": requests,
        }
        status = {
            "admission": {"clusterQueue": f"queue-{team}", "podSetAssignments": [given]},
            "conditions": [
                condition | {"type": kind, "status": "True", "reason": kind, "message": kind}
                for kind in ("QuotaReserved", "Admitted")
            ],
        }
    return kueue("Workload", f"run-{index}", spec, namespace=f"team-{team}") | {"status": status}


def dump(queues, workloads):
    items = [kueue("ResourceFlavor", "gpu", {})]
    items += (each for index in range(queues) for each in queue(index))
    items += (workload(index, queues) for index in range(workloads))
    return {"apiVersion": "v1", "kind": "List", "items": items}


def seconds(*arguments):
    # Installed code has its bytecode cached.
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    subprocess.run([sys.executable, *arguments], stdout=subprocess.DEVNULL, env=environment, check=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def compare(path, loader, program):
    alone = seconds("-c", f"import json, yaml; file = open({str(path)!r}); {program}")
    print(f"{path.name}, {path.stat().st_size / 1e6:.0f} MB: {loader} {alone:.2f} s")
    for output in ("text", "json"):
        taken = seconds(*EXPLAIN, "-f", str(path), "-o", output)
        print(f"  explain -o {output}: {taken:.2f} s, {taken / alone:.2f} times that")


def main(queues=1000, workloads=50_000):
    example = (*EXPLAIN, "-f", "examples/cluster", "-f", "examples/jobs/finetune.yaml")
    print(f"The README's example: {min(seconds(*example) for _ in range(5)):.3f} s")
    text = json.dumps(dump(queues, workloads), indent=4)
    with tempfile.TemporaryDirectory() as folder:
        as_json, as_yaml = Path(folder, "dump.json"), Path(folder, "dump.yaml")
        as_json.write_text(text)
        compare(as_json, "json.load", "json.load(file)")
        as_yaml.write_text(yaml.dump(json.loads(text), Dumper=yaml.CSafeDumper))
        compare(as_yaml, "PyYAML's CSafeLoader", "yaml.load(file, yaml.CSafeLoader)")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
