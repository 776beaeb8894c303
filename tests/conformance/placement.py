"""Adapters for the `placement` family."""

from accelsched import gang, manifests, quota

# The cases' name for each cause and code of a refusal, and for the one reason that they call an error.
REASONS = {
    ("NoFit", "NoMatchingFlavor"): "no-flavor",
    ("NoFit", "ExceedsMaxQuota"): "no-flavor",
    ("NoFit", "WaitingForQuota"): "no-flavor",
    ("NoFit", "TopologyPlacementFailed"): "never-fits",
    ("NoRoomOnNodes", "WaitingForQuota"): "no-room",
    ("PreemptionNoCandidates", "WaitingForQuota"): "no-quota",
    ("NoLongerFits", "WaitingForQuota"): "no-quota",
}


def pod_set(group):
    answer = {"name": group.name, "count": group.count, "flavors": dict(group.flavors)}
    if group.placement:
        answer["levels"] = group.placement.levels
        answer["domains"] = [{"values": each.values, "count": each.count} for each in group.placement.domains]
    return answer


def admit(case):
    cluster = manifests.read_cluster([*case["objects"], case["workload"]], complete=True)
    (workload,) = cluster.waiting.values()
    match decision := quota.decide(cluster, workload):
        case quota.Admit(assignment):
            answer = {"outcome": "admitted", "podSets": [*map(pod_set, assignment.groups)]}
        case quota.Preempt(assignment, victims):
            answer = {
                "outcome": "preempting",
                "podSets": [*map(pod_set, assignment.groups)],
                "victims": {cluster.running[each.workload].workload.name: each.reason for each in victims},
            }
        case quota.Unknown():
            return {"outcome": "unknown"}
        case quota.Never([quota.Obstacle("slice-remainder"), *_]):
            return {"error": "slice-size-not-a-divisor"}
        case _:
            answer = {"outcome": "pending", "reason": REASONS[decision.cause, decision.code]}
    return answer | {"cycles": decision.attempts}


def unplaced(case):
    cluster = manifests.read_cluster([*case["objects"], case["workload"]], complete=True)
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
