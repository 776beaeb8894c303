"""Placement on 640 and 16,384 nodes, against Kueue v0.19.2's snapshot and placement."""

import itertools
import json
import os
import random
import subprocess
import sys
import tempfile
import time
from collections import deque
from pathlib import Path

from accelsched.gang import Gang, Node, NodeTree, Placed, PodShape, TaskGroup, TopologyRequest, place
from accelsched.resources import ResourceMap
from tests.benchmarks._timing import cpu_seconds, yardstick
from tests.manifests import objects as o

RECORDED_YARDSTICK = 0.23
HOST = "kubernetes.io/hostname"
LEVELS = ("block", "rack", HOST)
POD = PodShape({"nvidia.com/gpu": 1, "cpu": 8, "memory": "64Gi"})
REQUESTS = {
    8: TopologyRequest(required="rack"),
    256: TopologyRequest(required="block"),
    2048: TopologyRequest(preferred="block"),
}
# Kueue's milliseconds for each request, on the machine whose yardstick is RECORDED_YARDSTICK.
KUEUE = {(2, 10, 32): (1.5, 1.6, 2.3), (32, 16, 32): (103, 116, 115)}


def make_nodes(blocks, racks, hosts):
    size = ResourceMap({"cpu": 96, "memory": "768Gi", "nvidia.com/gpu": 8, "pods": 110})
    used = [ResourceMap({"nvidia.com/gpu": gpus}) for gpus in range(5)]
    places = itertools.product(range(blocks), range(racks), range(hosts))
    return [
        Node(f"n{i}", size, labels={"block": f"b{b}", "rack": f"r{r}", HOST: f"n{i}"}, used=used[i % 5])
        for i, (b, r, _) in enumerate(places)
    ]


def gang_of(count, request, pod=POD):
    return Gang([TaskGroup("main", count, pod, topology=request)])


def stream(tree, gangs):
    """Seconds for each placement with its updates. The oldest gangs leave to keep the nodes half free."""
    running, pods, most = deque(), 0, 3 * len(tree.nodes)
    start = time.process_time()
    for gang in gangs:
        placed = place(tree, gang)
        assert isinstance(placed, Placed), placed
        tree = tree.occupy_gang(placed)
        running.append(placed)
        pods += gang.groups[0].count
        while pods > most:
            tree = tree.free_gang(running[0])
            pods -= running.popleft().gang.groups[0].count
    return (time.process_time() - start) / len(gangs)


def mixed(shapes, length=400):
    chance = random.Random(1)
    pods = [PodShape({"nvidia.com/gpu": 1, "cpu": f"{1000 + i}m"}) for i in range(shapes)]
    return [
        gang_of(n := chance.choice([8, 8, 8, 256]), REQUESTS[n], chance.choice(pods)) for _ in range(length)
    ]


def against_kueue(nodes, figures, scale):
    for (count, request), kueue in zip(REQUESTS.items(), figures, strict=True):
        gang, tree = gang_of(count, request), NodeTree(LEVELS, nodes)
        cold = cpu_seconds(lambda tree=tree, gang=gang: place(tree, gang)) * 1e3
        each = stream(tree, [gang] * 200) * 1e3
        peer = kueue * scale
        print(
            f"  {count} pods: {each:.2f} ms with its updates ({peer / each:.1f}x Kueue);"
            f" cold {cold:.2f} ms ({peer / cold:.1f}x)"
        )


def other_work(nodes):
    for shapes in (4, 32, 400):
        print(f"  {shapes} pod shapes: {stream(NodeTree(LEVELS, nodes), mixed(shapes)) * 1e3:.2f} ms")
    for levels, count in itertools.product((LEVELS, (HOST,)), (8, 256)):
        each = stream(NodeTree(levels, nodes), [gang_of(count, None)] * 100)
        print(f"  {count} pods anywhere, {len(levels)} levels: {each * 1e3:.2f} ms")
    tree, small, large = NodeTree(LEVELS, nodes), gang_of(8, REQUESTS[8]), gang_of(2048, REQUESTS[8])
    trees = list(itertools.accumulate(range(200), lambda t, _: t.occupy_gang(place(t, small)), initial=tree))
    each = cpu_seconds(lambda: [place(each, large) for each in trees]) / len(trees)
    print(f"  a refusal with its reasons, after each update: {each * 1e3:.2f} ms")


def dump(nodes):
    """A cluster as kubectl lists it, with three pods on each node and one job of 2,048 pods to explain."""
    flavor = o.manifest("ResourceFlavor", "f", {"nodeLabels": {"pool": "p"}, "topologyName": "t"})
    topology = o.manifest("Topology", "t", {"levels": [{"nodeLabel": level} for level in LEVELS]})
    job = o.job("big", 8)
    job["spec"]["parallelism"] = 2048
    items = [topology, flavor, *o.queues(10**6)[1:], job]
    kinds = ("MemoryPressure", "DiskPressure", "PIDPressure", "Ready")
    for node in nodes:
        size = {name: str(amount) for name, amount in node.allocatable.items()}
        status = {
            "allocatable": size,
            "conditions": [o.condition(each, str(each == "Ready")) for each in kinds],
        }
        labels = {**node.labels, "pool": "p"}
        items.append(o.manifest("Node", node.name, {}, version="v1", status=status, labels=labels))
        for agent in ("logs", "metrics", "network"):
            pod = o.pod(f"{agent}-{node.name}", status={"phase": "Running"}, **o.owned_by("DaemonSet", agent))
            items.append(pod | {"spec": pod["spec"] | {"nodeName": node.name}})
    return json.dumps({"apiVersion": "v1", "kind": "List", "items": items})


def through_the_command(nodes):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "dump.json")
        path.write_text(dump(nodes))
        loading = f"import json; json.load(open({str(path)!r}))"
        load, explain = map(child_seconds, (["-c", loading], ["-m", "accelsched", "explain", "-f", path]))
    print(f"  accelsched explain on a dump: {explain:.2f} s, {explain / load:.1f}x json.load")


def child_seconds(arguments):
    before = os.times()
    subprocess.run([sys.executable, *arguments], stdout=subprocess.DEVNULL, check=True)
    return sum(os.times()[2:4]) - sum(before[2:4])


def main():
    scale = yardstick() / RECORDED_YARDSTICK
    for size, figures in KUEUE.items():
        nodes = make_nodes(*size)
        built = cpu_seconds(lambda nodes=nodes: NodeTree(LEVELS, nodes))
        print(f"{len(nodes)} nodes: the tree is built in {built * 1e3:.1f} ms")
        against_kueue(nodes, figures, scale)
        other_work(nodes)
        through_the_command(nodes)


if __name__ == "__main__":
    main()
