"""The adapter for `placement/admit`."""

from accelsched import manifests, quota


def pod_set(group):
    answer = {"name": group.name, "count": group.count, "flavors": dict(group.flavors)}
    if group.placement:
        answer["levels"] = group.placement.levels
        answer["domains"] = [{"values": each.values, "count": each.count} for each in group.placement.domains]
    return answer


def admit(case):
    cluster = manifests.read_cluster([*case["objects"], case["workload"]])
    (workload,) = cluster.waiting.values()
    decision = quota.decide(cluster, workload)
    match decision:
        case quota.Admit(assignment):
            answer = {"outcome": "admitted", "podSets": [*map(pod_set, assignment.groups)]}
        case quota.Preempt(assignment, victims):
            names = {cluster.running[each.workload].workload.name: each.reason for each in victims}
            answer = {
                "outcome": "preempting",
                "podSets": [*map(pod_set, assignment.groups)],
                "victims": names,
            }
        case quota.Unknown():
            return {"outcome": "unknown"}
        case _ if any(getattr(each, "kind", None) == "slice-remainder" for each in decision.reasons):
            return {"error": "slice-size-not-a-divisor"}
        case _:
            reasons = {
                "NoFit": "no-flavor",
                "NoRoomOnNodes": "no-room",
                "TopologyPlacementFailed": "never-fits",
            }
            answer = {
                "outcome": "pending",
                "reason": reasons.get(decision.code) or reasons.get(decision.cause, "no-quota"),
            }
    return answer | {"cycles": decision.attempts}
