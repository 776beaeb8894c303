"""Which of an inventory's settings and assumptions bear on an answer.

Each is about some topics, such as `sharing` or one job, and each answer touches some. One whose topics are
not known bears on every answer.
"""

from collections.abc import Collection, Iterable, Iterator

from accelsched import quota
from accelsched.advice._explanation import Explanation
from accelsched.manifests import Inventory

_TOPIC_OF_SETTING = {
    "fairSharing": "sharing",
    "manageJobsWithoutQueueName": "management",
    "managedJobsNamespaceSelector": "management",
    "integrations": "management",
    "resources": "charging",
    "admissionFairSharing": "order",
    "waitForPodsReady": "order",
}


def bearing_on(inventory: Inventory, topics: Collection[str]) -> tuple[dict[str, str], list[str]]:
    """The settings and the assumptions that are about any of the topics."""
    settings = {
        name: value
        for name, value in inventory.settings.items()
        if (topic := _TOPIC_OF_SETTING.get(name.partition(".")[0])) is None or topic in topics
    }
    about = inventory._topics
    return settings, [
        text
        for text in inventory.assumptions
        if text not in about or any(each in topics for each in about[text])
    ]


def topics_of_status(cluster: quota.Cluster, status: quota.Status) -> set[str]:
    """What the figures of these queues depend on."""
    has_checks = any(cluster.queues[name].checks for name in status.queues)
    return {*["checks"] * has_checks, *["sharing"] * bool(cluster.settings.fair_sharing)}


def topics_of(cluster: quota.Cluster, explanations: Iterable[Explanation]) -> set[str]:
    """What these answers depend on."""
    topics: set[str] = set()
    decisions, gangs = {}, set()
    for each in explanations:
        topics.update((each.kind, f"{each.kind} {each.replica_of or each.workload}"))
        if each.outcome == "unmanaged" or (each.judged and not each.judged.queue):
            topics.add("management")
        if each.outcome == "wait":
            topics.add("order")
        if each.judged and each.decision is not None:
            decisions[id(each.decision)] = each.decision
            gangs.add(each.judged.gang)
    requests = {group.pod.requests for gang in gangs for group in gang.groups}
    if any(cluster.settings.charged(each) != each for each in requests):
        topics.add("charging")
    return topics.union(*map(_of_decision, decisions.values()))


def _of_decision(decision: quota.Decision) -> Iterator[str]:
    if isinstance(decision, quota.Unknown):
        yield from _of_decision(decision.otherwise) if decision.otherwise is not None else ()
    if isinstance(decision, quota.Admit | quota.Preempt):
        if any(each.placement for each in decision.assignment.groups):
            yield "nodes"
        if isinstance(decision, quota.Admit) and decision.checks:
            yield "checks"
        if isinstance(decision, quota.Preempt) and any(
            each.queue != decision.assignment.queue for each in decision.victims
        ):
            yield "sharing"
        return
    for reason in decision.reasons:
        match reason:
            case quota.NotCovered():
                yield "charging"
            case quota.NoRoom():
                yield "nodes"
            case quota.Shortage(preemption="must-borrow" | "not-enough" | "fair-shares") if len(
                reason.holders
            ) > 1 or any(each.borrowed for each in reason.holders):
                yield "sharing"
            case quota.Obstacle("local-queue-missing" | "namespace-mismatch"):
                yield "namespaces"
