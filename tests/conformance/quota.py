"""Adapters for the `quota` family."""

from datetime import datetime

from accelsched import manifests, quota
from tests.conformance.quota_validation import validation

__all__ = ["accounting", "admit", "cycle", "settle", "surprises", "validation"]

STATUSES = {
    "queue-terminating": "Terminating",
    "queue-stopped": "Stopped",
    "flavor-missing": "FlavorNotFound",
    "topology-missing": "TopologyNotFound",
    "check-missing": "AdmissionCheckNotFound",
    "check-inactive": "AdmissionCheckInactive",
    "cohort-cycle": "CohortCycle",
}
TURNED_AWAY = {"FailedChecks", "CohortCycle", "NamespaceMismatch", "RequestsAboveLimits"}


def read(case):
    configuration = {"apiVersion": "config.kueue.x-k8s.io/v1beta2", "kind": "Configuration", **case["config"]}
    return manifests.read_cluster(
        [configuration, *case["objects"]], assume_checks_active=False, complete=True
    )


def now(case):
    return datetime.fromisoformat(case["now"]).timestamp()


def by_pair(rows, fields):
    pairs = {}
    for row in rows:
        amounts = {name: getattr(row, field).amount(row.resource) for name, field in fields.items()}
        pairs.setdefault(row.flavor, {})[row.resource] = amounts
    return pairs


def share(value):
    return {"share": value.rounded} | ({"dominant": value.dominant} if value.dominant else {})


def counts(status):
    return {"pending": status.pending, "reserving": status.reserving, "admitted": status.admitted}


def queue_status(status):
    fields = ["reserved", "admitted", "borrowed", *(["available", "potential"] if status.ready else [])]
    return {
        "status": "Ready" if status.ready else STATUSES[status.problems[0].kind],
        "resources": by_pair(status.usage, {name: name for name in fields}),
        **counts(status),
        **(share(status.share) if status.ready else {}),
    }


def accounting(case):
    status = read(case).status()
    return {
        "clusterQueues": {name: queue_status(each) for name, each in status.queues.items()},
        "cohorts": {
            name: {"resources": by_pair(each.usage, {"quota": "quota", "usage": "used"}), **share(each.share)}
            for name, each in status.cohorts.items()
        },
        "localQueues": {
            key: {
                **counts(each),
                "reservedUsage": {flavor: used.amounts() for flavor, used in each.reserved_usage.items()},
                "admittedUsage": {flavor: used.amounts() for flavor, used in each.admitted_usage.items()},
            }
            for key, each in status.local_queues.items()
        },
    }


def pod_sets(assignment, usage=False):
    return [
        {"name": group.name, "count": group.count, "flavors": dict(group.flavors)}
        | ({"usage": group.usage.amounts()} if usage else {})
        for group in assignment.groups
    ]


def assigned(assignment, usage=False):
    return {"podSets": pod_sets(assignment, usage), "borrowing": assignment.borrowing} if assignment else {}


def victims(decision):
    return {victim.workload: victim.reason for victim in decision.victims}


def answer(decision):
    match decision:
        case quota.Admit(assignment, checks=checks):
            return {"outcome": "admitted", **assigned(assignment, usage=True)} | (
                {} if checks is None else {"checks": checks}
            )
        case quota.Preempt(assignment):
            return {"outcome": "preempting", **assigned(assignment), "victims": victims(decision)}
        case quota.Unknown():
            return {"outcome": "unknown"}
    if decision.code is None:
        return {"outcome": "unqueued", "cause": decision.cause}
    return {
        "outcome": "pending",
        "reason": decision.code,
        "cause": decision.cause,
        **assigned(decision.assignment),
    }


def admit(case):
    cluster = read(case)
    workload = max(cluster.waiting.values(), key=lambda each: each.active)
    return answer(quota.decide(cluster, workload, max_attempts=1))


surprises = admit


def tree_names(cluster):
    """The name of each waiting or running workload's tree."""
    status = cluster.status()

    def root(key):
        workload = cluster.waiting.get(key) or cluster.running[key].workload
        name = cluster.local_queues[f"{workload.namespace}/{workload.queue}"].cluster_queue
        parent = status.queues[name].cohort
        while parent:
            name, parent = parent, status.cohorts[parent].parent
        return name

    return root


def cycle(case):
    cluster = read(case)
    tree_of = tree_names(cluster)
    decisions = {key: answer(each) for key, each in quota.schedule(cluster, now(case)).decisions.items()}
    order = {}
    for key, decision in decisions.items():
        if decision.get("cause") not in TURNED_AWAY:
            order.setdefault(tree_of(key), []).append(key)
    return {"decisions": decisions, "order": order}


def logged(step):
    if isinstance(step.decision, quota.Admit):
        what = {"outcome": "admitted", "podSets": pod_sets(step.decision.assignment)}
    else:
        what = {"outcome": "preempting", "victims": victims(step.decision)}
    return {"cycle": step.cycle, "workload": step.workload, **what}


def settle(case):
    cluster = read(case)
    result = quota.settle(cluster, now(case))
    if result.endless:
        return {"error": "never-settles"}
    tree_of = tree_names(cluster)
    steps = sorted(result.steps, key=lambda step: (step.cycle, tree_of(step.workload)))
    return {"log": [logged(step) for step in steps], "running": list(result.cluster.running)}
