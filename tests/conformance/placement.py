"""Adapters for the `placement` family."""

from accelsched import gang, manifests
from tests.conformance.placement_admit import admit

__all__ = ["admit", "place"]


def unplaced(case):
    cluster = manifests.read_cluster([*case["objects"], case["workload"]])
    [workload], [flavor] = cluster.waiting.values(), cluster.flavors.values()
    result = gang.place(cluster.node_tree(flavor.name), workload.gang, tolerations=flavor.tolerations)
    [request] = [group.topology for group in workload.gang.groups if group.name == result.groups[-1]]
    is_plain = len(result.groups) == 1 and not (request and request.slices[1:])
    has_fit = is_plain and result.kind != "slice-level-too-high"
    return {"unplaced": sorted(result.groups)} | ({"fit": result.fit // result.slice_size} if has_fit else {})


def place(case):
    answer = admit(case)
    answer.pop("cycles", None)
    for each in answer.get("podSets", ()):
        del each["flavors"]
    return answer | (unplaced(case) if answer.get("reason", "no-flavor") != "no-flavor" else {})
