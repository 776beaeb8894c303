"""Reading a large JSON dump, beside `json.loads` of the same text.

python -m tests.benchmarks.dump [--queues N] [--workloads N] [--jobs] [--no-gc] [--write FILE]
"""

import argparse
import gc
import json
import random
import time
import uuid
from datetime import UTC, datetime
from pathlib import Path

from accelsched import manifests

KUEUE = "kueue.x-k8s.io"
RESOURCES = ("cpu", "memory", "nvidia.com/gpu")


def _object(kind, name, spec, version=f"{KUEUE}/v1beta2", **metadata):
    return {"apiVersion": version, "kind": kind, "metadata": {"name": name, **metadata}, "spec": spec}


def _queues(index):
    team = f"team-{index}"
    quotas = [
        {"name": name, "nominalQuota": amount}
        for name, amount in zip(RESOURCES, ("2000", "8000Gi", "200"), strict=True)
    ]
    flavors = [{"name": flavor, "resources": quotas} for flavor in ("h100", "a100")]
    spec = {
        "cohortName": f"org-{index // 20}",
        "namespaceSelector": {"matchLabels": {"team": team}},
        "preemption": {"withinClusterQueue": "LowerPriority", "reclaimWithinCohort": "Any"},
        "resourceGroups": [{"coveredResources": list(RESOURCES), "flavors": flavors}],
    }
    yield _object("Namespace", team, {}, "v1", labels={"team": team})
    yield _object("ClusterQueue", team, spec)
    yield _object("LocalQueue", "main", {"clusterQueue": team}, namespace=team)


def _amounts(gpus, cores):
    return dict(zip(RESOURCES, (str(cores * gpus), f"{32 * gpus}Gi", str(gpus)), strict=True))


def _template(name, amounts):
    container = {
        "name": "train",
        "image": "example.com/ml/train:2026.3",
        "command": ["torchrun", "train.py", f"--run={name}"],
        "env": [{"name": "RUN", "value": name}, {"name": "NCCL_DEBUG", "value": "WARN"}],
        "resources": {"requests": amounts, "limits": amounts},
        "imagePullPolicy": "IfNotPresent",
        "terminationMessagePath": "/dev/termination-log",
        "terminationMessagePolicy": "File",
        "volumeMounts": [{"name": "data", "mountPath": "/data"}],
    }
    spec = {
        "containers": [container],
        "dnsPolicy": "ClusterFirst",
        "restartPolicy": "Never",
        "schedulerName": "default-scheduler",
        "securityContext": {},
        "terminationGracePeriodSeconds": 30,
        "tolerations": [{"key": "nvidia.com/gpu", "operator": "Exists", "effect": "NoSchedule"}],
        "volumes": [{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}],
    }
    return {"metadata": {"labels": {"batch.kubernetes.io/job-name": name}}, "spec": spec}


def _status(state, at, admission):
    def condition(kind, status="True", reason=None, message="The workload is admitted"):
        fields = {"lastTransitionTime": at, "message": message, "observedGeneration": 1}
        return {**fields, "reason": reason or kind, "status": status, "type": kind}

    if state == "waiting":
        message = "couldn't assign flavors to pod set main: insufficient unused quota for nvidia.com/gpu"
        return {"conditions": [condition("QuotaReserved", "False", "Pending", message)]}
    kinds = ["QuotaReserved", "Admitted", *(["Finished"] if state == "finished" else [])]
    return {"admission": admission, "conditions": [condition(kind) for kind in kinds]}


def _job_and_workload(index, team, rng):
    name, uid = f"run-{index}", str(uuid.UUID(int=rng.getrandbits(128)))
    at = datetime.fromtimestamp(1_770_000_000 + index, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
    count, gpus, cores = rng.choice((1, 1, 2, 4, 8)), rng.choice((1, 2, 4, 8)), rng.randint(1, 12)
    state = rng.choices(("running", "waiting", "finished"), (4, 4, 2))[0]
    template = _template(name, _amounts(gpus, cores))
    common = {"namespace": team, "creationTimestamp": at, "generation": 1, "resourceVersion": str(index)}
    spec = {"parallelism": count, "completions": count, "suspend": state == "waiting", "template": template}
    job = _object("Job", name, spec, "batch/v1", uid=uid, labels={f"{KUEUE}/queue-name": "main"}, **common)
    owner = {"apiVersion": "batch/v1", "kind": "Job", "name": name, "uid": uid, "controller": True}
    ranks = {"podIndexLabel": "batch.kubernetes.io/job-completion-index"}
    pod_set = {"name": "main", "count": count, "template": template, "topologyRequest": ranks}
    workload = _object(
        "Workload",
        f"job-{name}-{uid[:5]}",
        {"active": True, "podSets": [pod_set], "priority": rng.choice((0, 100)), "queueName": "main"},
        uid=uid[::-1],
        labels={f"{KUEUE}/job-uid": uid},
        finalizers=[f"{KUEUE}/resource-in-use"],
        ownerReferences=[owner],
        **common,
    )
    flavors = dict.fromkeys(RESOURCES, rng.choice(("h100", "a100")))
    given = {
        "name": "main",
        "count": count,
        "flavors": flavors,
        "resourceUsage": _amounts(gpus * count, cores),
    }
    workload["status"] = _status(state, at, {"clusterQueue": team, "podSetAssignments": [given]})
    return job, workload


def generate(queues=1000, workloads=50_000, *, jobs=False):
    """A `List` as kubectl prints it. Four in ten Workloads run, four wait and two have finished."""
    rng = random.Random(1)
    items = [_object("ResourceFlavor", name, {"nodeLabels": {"gpu": name}}) for name in ("h100", "a100")]
    for index in range(queues):
        items += _queues(index)
    for index in range(workloads):
        job, workload = _job_and_workload(index, f"team-{rng.randrange(queues)}", rng)
        items += [job, workload] if jobs else [workload]
    return {"apiVersion": "v1", "kind": "List", "items": items}


def _timed(work, *args):
    start = time.process_time()
    return work(*args), time.process_time() - start


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--queues", type=int, default=1000)
    parser.add_argument("--workloads", type=int, default=50_000)
    parser.add_argument("--jobs", action="store_true", help="dump each Workload's Job too")
    parser.add_argument("--write", type=Path, help="write the dump to this file and stop")
    parser.add_argument("--no-gc", action="store_true", help="pause the collector, as the command does")
    options = parser.parse_args()
    text = json.dumps(generate(options.queues, options.workloads, jobs=options.jobs))
    if options.write:
        options.write.write_text(text, encoding="utf-8")
        return
    if options.no_gc:
        gc.disable()
    dump, loading = _timed(json.loads, text)
    print(f"json.loads of {len(text) / 1e6:.0f} MB: {loading:.2f} s")
    for reader in (manifests.read_cluster, manifests.read):
        reading = _timed(reader, [dump])[1]
        print(f"{reader.__name__}: {reading:.2f} s, {reading / loading:.1f} times json.loads")


if __name__ == "__main__":
    main()
