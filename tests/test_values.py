"""Public values pickle, and compare and hash equal in a process that has another hash seed."""

import importlib
import inspect
import os
import pickle
import subprocess
import sys
from collections.abc import Mapping
from pathlib import Path

import attrs
import yaml

from accelsched import advice, errors, gang, manifests, partitions, quota, resources, tpu

ROOT = Path(__file__).parents[1]
DOMAINS = ("errors", "resources", "gang", "quota", "tpu", "partitions", "manifests", "advice")


def load(*patterns):
    paths = [path for pattern in patterns for path in sorted(ROOT.glob(f"examples/{pattern}.yaml"))]
    return [each for path in paths for each in yaml.safe_load_all(path.read_bytes())]


def roots():
    """Inputs and results of every domain. Each process makes its own."""
    for inventory in manifests.read(load("cluster/*", "jobs/*")), manifests.read(load("racks/*")):
        explained = list(advice.explain(inventory))
        cluster = inventory.cluster.submit(
            *(attrs.evolve(e.judged, name=f"w{n}") for n, e in enumerate(explained))
        )
        yield inventory, explained, cluster.status(), quota.schedule(cluster), quota.settle(cluster)
    cluster = manifests.read_cluster(load("cluster/*"))
    trace = manifests.read_csv_trace((ROOT / "examples/replay/trace.csv").read_text(encoding="utf-8"))
    replay = quota.simulate(cluster, trace, remaining=60)
    yield trace, replay, quota.summarize(replay), quota.timelines(replay)
    yield quota.compare(cluster, cluster.remove(cluster.flavors["h100"]), remaining=60)
    tree = gang.NodeTree(["rack"], [gang.Node(name, {"gpu": 8}, labels={"rack": name}) for name in "ab"])
    placed = gang.place(tree, gang.Gang.of({"gpu": 8}))
    yield tree.occupy_gang(placed), placed, gang.place(tree, gang.Gang.of({"gpu": 9}))
    yield gang.largest_gangs(tree, {"gpu": 1}), manifests.for_volcano(*load("gang/etl"))
    yield manifests.check_task_groups(*load("gang/too-small")), manifests.check_tpus(load("tpu/serve"))
    yield (
        manifests.read_job(*load("jobs/finetune"), load("cluster/priorities")),
        tpu.Slice.parse("v5p-128").gang(2),
    )
    yield tpu.Multislice("v6e-16", "a", "b", count=2), tpu.WorkerGroup("a-0", "a", 3)
    task = resources.TaskResources({"cpu": "1"}, {"cpu": "2"})
    yield task, resources.TaskPolicy(resources.TaskDefaults({"memory": "1Gi"}, {"cpu": "8"}))
    gpu = partitions.Partition("gpu", "h100", [partitions.Limit([1, 2], max_cpus=8)])
    catalog = partitions.Catalog(gpu_types=["h100"], partitions=[gpu], default_route=["gpu"])
    job = partitions.Job(gpus=1, cpus=9, memory_mib="4G")
    yield catalog, job, partitions.route(catalog, job), partitions.suggest(catalog, job)
    yield errors.Fault("invalid", "is negative", "cpu")


def values(item):
    """Every instance of one of our classes in or below the item."""
    if type(item).__module__.startswith("accelsched."):
        yield item
        for name, _ in inspect.getmembers(type(item), lambda each: isinstance(each, property)):
            if name[0] != "_" and isinstance(view := getattr(item, name), Mapping):
                yield from values(view)
    if attrs.has(type(item)):
        parts = [getattr(item, each.name) for each in attrs.fields(type(item)) if each.name[0] != "_"]
    else:
        parts = item.values() if isinstance(item, Mapping) else item if isinstance(item, list | tuple) else ()
    for part in parts:
        yield from values(part)


def compare_with_own(pickled):
    for theirs, ours in zip(pickle.loads(pickled), values(list(roots())), strict=True):
        assert theirs == ours, type(ours)
        assert hash(theirs) == hash(ours), type(ours)
        assert not isinstance(theirs, Mapping) or all(key in theirs for key in theirs), type(ours)


def test_values_are_equal_in_another_process():
    found = list(values(list(roots())))
    kinds = set(map(type, set(found)))  # Hashing first fills any cached hash, which must stay behind.
    for name in DOMAINS:
        module = importlib.import_module(f"accelsched.{name}")
        assert any(getattr(module, each) in kinds for each in module.__all__ if each.istitle()), name
    program = "import sys, tests.test_values as t; t.compare_with_own(sys.stdin.buffer.read())"
    seed = "2" if os.environ.get("PYTHONHASHSEED") == "1" else "1"
    result = subprocess.run(
        [sys.executable, "-c", program],
        input=pickle.dumps(found),
        env=os.environ | {"PYTHONHASHSEED": seed},
        cwd=ROOT,
        capture_output=True,
    )
    assert result.returncode == 0, result.stderr.decode()


def test_an_error_crosses_processes_with_all_its_faults():
    error = errors.InvalidInputError(errors.Fault("a", "b", "c"), errors.Fault("d", "e"))
    assert pickle.loads(pickle.dumps(error)).faults == error.faults


def test_no_repr_runs_to_pages():
    names = [f"q{index}" for index in range(300)]
    queues = [quota.ClusterQueue(name, {"f": {"gpu": 1}}, cohort=name) for name in names]
    cluster = quota.Cluster(queues, waiting=[quota.Workload(name, {"gpu": 2}, name) for name in names])
    nodes = gang.NodeTree(["host"], [gang.Node(name, {"gpu": 1}, labels={"host": name}) for name in names])
    values = [cluster, cluster.queues, cluster.waiting, cluster.status(), advice.lint(cluster)]
    values += [
        quota.forecast(cluster),
        quota.schedule(cluster),
        gang.place(nodes, gang.Gang.of({"gpu": 1}, 300)),
    ]
    assert max(len(repr(each)) for each in values) < 3000
