"""Which of an inventory's settings and assumptions bear on an answer.

Each is about some topics, such as `sharing` or one job, and each answer touches some. One whose topics are
not known bears on every answer.
"""

from collections.abc import Collection, Iterable, Iterator, Sequence

from accelsched import quota
from accelsched.advice._explanation import Explanation
from accelsched.gang import Gang
from accelsched.manifests import FoundJob, Inventory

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
    return topics.union(_of_requests(cluster, gangs), *map(_of_decision, decisions.values()))


def topics_of_jobs(cluster: quota.Cluster, jobs: Sequence[FoundJob]) -> set[str]:
    """What the reading of these jobs depends on, and any decision about them."""
    topics = topics_of_work(cluster, (job.workload for job in jobs if job.workload))
    for job in jobs:
        topics.update((job.kind, f"{job.kind} {job.replica_of or job.key}"))
        if job.state == "unmanaged":
            topics.add("management")
    return topics


def topics_of_work(cluster: quota.Cluster, workloads: Iterable[quota.Workload]) -> set[str]:
    """What many decisions about these workloads may depend on, as in a search or a replay."""
    queues, gangs = cluster.queues.values(), {each.gang for each in workloads}
    covered = {
        name for queue in queues for group in queue.resource_groups for name in group.covered_resources
    }
    asked = {name for gang in gangs for group in gang.groups for name in group.pod.requests}
    applies = {
        "order": True,
        "sharing": any(each.cohort for each in queues),
        "checks": any(each.checks for each in queues),
        "nodes": bool(cluster.topologies),
        "charging": not asked <= covered,
    }
    return {topic for topic, does in applies.items() if does}.union(_of_requests(cluster, gangs))


def topics_of_replays(*replays: quota.Replay) -> set[str]:
    """What the figures of these replays depend on."""
    topics: set[str] = set()
    for replay in replays:
        topics |= topics_of_work(replay.cluster, (job.workload for job in replay.jobs))
        topics.update(*(_of_decision(job.decision) for job in replay.jobs if job.decision is not None))
    return topics


def _of_requests(cluster: quota.Cluster, gangs: Iterable[Gang]) -> Iterator[str]:
    requests = {group.pod.requests for gang in gangs for group in gang.groups}
    if any(cluster.settings.charged(each) != each for each in requests):
        yield "charging"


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
