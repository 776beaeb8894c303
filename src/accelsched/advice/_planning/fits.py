"""The largest job of a given shape that a queue would take."""

import functools
from collections.abc import Callable, Iterable, Iterator

import attrs

from accelsched._checks import MAX_COUNT, check_choice
from accelsched._frozen import texts
from accelsched.advice._planning.quotas import devices, without_workloads
from accelsched.advice._remedies.find import step_of
from accelsched.errors import Fault, InvalidInputError, refuse
from accelsched.gang import Gang, TaskGroup
from accelsched.quota import (
    Admit,
    Cluster,
    Decision,
    Never,
    Preempt,
    Reason,
    SelectorConflict,
    Unknown,
    Untolerated,
    Victim,
    Wait,
    Workload,
    decide,
    predict,
)
from accelsched.quota._internal import flavor_refusals, least, pod_charge, queue_name_of

_OWN_LABEL = "accelsched/flavor"


@attrs.frozen(kw_only=True)
class Fit:
    """The most pods of one pod set that a queue would admit on one flavor.

    Attributes:
        queue: The queue as a job names it.
        flavor: `None` if the queue is missing, or has no flavor for the pods.
        step: Pods come in multiples of this, such as whole slices.
        now: The most that start now and stop nobody, behind the workloads that already wait.
        preempting: The most that start now if they may preempt.
        ever: The most that start when nothing else runs.
        victims: Whom a job of `preempting` pods stops.
        reasons: Why not even one step of pods starts now, if it does not.
        unknown: What is absent or not modelled. If there is any, the figures hold only if it makes no
            difference.
        selectable: Whether a job can ask for the flavor by its labels. If not, Kueue may give it another.
        job: The workload that was tried, with the node selector for the flavor.
    """

    queue: str
    flavor: str | None
    group: str
    step: int
    now: int
    preempting: int
    ever: int
    victims: tuple[Victim, ...]
    reasons: tuple[Reason, ...]
    unknown: tuple[Reason, ...]
    selectable: bool
    job: Workload = attrs.field(repr=False)

    def workload(self, pods: int) -> Workload:
        """The job with so many pods, ready for `quota.predict`."""
        return _resized(self.job, self.group, pods)


def fits(
    cluster: Cluster, like: Workload, *, queues: Iterable[str] | None = None, group: str | None = None
) -> tuple[Fit, ...]:
    """How large a job like this one could be, on each flavor of its queue.

    >>> from accelsched.quota import ClusterQueue
    >>> cluster = Cluster([ClusterQueue("ml", {"a100": {"gpu": 32}})])
    >>> cluster = cluster.submit(Workload("ahead", {"gpu": 12}, "ml"))
    >>> [(each.flavor, each.now, each.ever) for each in fits(cluster, Workload("mine", {"gpu": 8}, "ml"))]
    [('a100', 2, 4)]

    Args:
        like: Gives the pods, the namespace and the priority. A new job is tried, even if this one exists.
        queues: The queues to try in place of its own.
        group: The pod set to resize; by default the one with the most accelerators. The others stay.

    Raises:
        InvalidInputError: If those pods ask for nothing that a queue counts, so that any number would fit.
    """
    groups = {each.name: each for each in like.gang.groups}
    refuse(check_choice(group or next(iter(groups), ""), groups, "group"))
    resized = groups[group] if group else max(groups.values(), key=functools.partial(_weight, like.gang))
    name = like.name
    while (key := attrs.evolve(like, name=name).key) in cluster.running or key in cluster.waiting:
        name += "-new"
    new = Workload(name, like.gang, like.queue, namespace=like.namespace, priority=like.priority)
    new = attrs.evolve(like, **{field: getattr(new, field) for field in _HISTORY})
    empty = without_workloads(cluster)
    names = (like.queue,) if queues is None else texts(queues)
    return tuple(
        fit for each in names for fit in _in_queue(cluster, empty, attrs.evolve(new, queue=each), resized)
    )


_HISTORY = (
    "name",
    "created",
    "uid",
    "requeued",
    "reclaimable",
    "checks",
    "active",
    "backoff",
    "timers",
    "terminating",
    "returns",
)
"""The fields that tell what has happened to a workload, rather than what it asks for."""


def way_into(cluster: Cluster, queue: str, namespace: str | None) -> tuple[str | None, str]:
    """The namespace and LocalQueue through which a job reaches a ClusterQueue, its own if there is one.

    With no such LocalQueue, the job names the ClusterQueue itself and has no namespace.
    """
    ways = [each for each in cluster.local_queues.values() if each.cluster_queue == queue]
    local = min(ways, key=lambda each: (each.namespace != namespace, each.key), default=None)
    return (local.namespace, local.name) if local else (None, queue)


def _weight(gang: Gang, group: TaskGroup) -> tuple[float, int]:
    counted = devices(name for each in gang.groups for name in each.pod.requests)[:1]
    return sum(float(group.pod.requests.get(name, 0)) for name in counted) * max(group.count, 1), group.count


def _resized(workload: Workload, name: str, pods: int, **pod: object) -> Workload:
    def edit(group: TaskGroup) -> TaskGroup:
        shape = attrs.evolve(group.pod, **pod) if pod else group.pod  # type: ignore[arg-type]
        return attrs.evolve(group, count=pods, min_count=None, pod=shape)

    return attrs.evolve(workload, gang=Gang(edit(e) if e.name == name else e for e in workload.gang.groups))


def _flavors(cluster: Cluster, workload: Workload, group: TaskGroup) -> list[str]:
    """Those of the resource group that covers the pods' accelerator."""
    queue = cluster.queues.get(queue_name_of(cluster, workload))
    asked = [name for name, amount in pod_charge(group.pod, cluster.settings).items() if amount]
    for resource in (*devices(asked), *asked, *(() if asked else ("pods",))):
        for each in queue.resource_groups if queue else ():
            if resource in each.covered_resources:
                return [flavor.name for flavor in each.flavors]
    if queue and not asked:
        cause = f"the pods ask for nothing that {queue.name} counts, so no quota limits their number"
        raise InvalidInputError(Fault("invalid", cause))
    return []


def _in_queue(cluster: Cluster, empty: Cluster, workload: Workload, group: TaskGroup) -> Iterator[Fit]:
    names, step = _flavors(cluster, workload, group), step_of(group)
    if not names:
        yield _fit(cluster, empty, workload, workload, group, None, selectable=True)

    @functools.cache
    def relabelled() -> tuple[Cluster, Cluster]:
        """With a label of our own on each flavor. That of a topology flavor would have to be on its nodes."""
        flavors = [cluster.flavors[name] for name in names if name in cluster.flavors]
        marked = [
            attrs.evolve(e, node_labels={**e.node_labels, _OWN_LABEL: str(names.index(e.name))})
            for e in flavors
            if not e.topology
        ]
        return cluster.replace(*marked), empty.replace(*marked)

    for index, name in enumerate(names):
        flavor = cluster.flavors.get(name)
        selector = {**(flavor.node_labels if flavor and len(names) > 1 else {}), **group.pod.node_selector}
        job = _resized(workload, group.name, step, node_selector=selector)
        refusals = flavor_refusals(empty, job)
        closed = {
            e.flavor
            for e in refusals or ()
            if isinstance(e, SelectorConflict | Untolerated) and e.group == group.name
        }
        selectable = refusals is None or name in closed or closed.issuperset({*names} - {name})
        if selectable or flavor is None or flavor.topology:
            yield _fit(cluster, empty, job, job, group, name, selectable=True)
        else:
            pinned = _resized(job, group.name, step, node_selector={**selector, _OWN_LABEL: str(index)})
            yield _fit(*relabelled(), job, pinned, group, name, selectable=False)


def _fit(
    cluster: Cluster,
    empty: Cluster,
    job: Workload,
    tried: Workload,
    group: TaskGroup,
    flavor: str | None,
    *,
    selectable: bool,
) -> Fit:
    step = step_of(group)
    alone = functools.cache(lambda steps: decide(empty, _resized(tried, group.name, steps * step)))
    today = functools.cache(lambda steps: predict(cluster, _resized(tried, group.name, steps * step)))

    def gets(decision: Decision, *outcomes: type[Admit | Preempt]) -> bool:
        known = _known(decision)
        if not isinstance(known, outcomes):
            return False
        return any(
            each.name == group.name and flavor in each.flavors.values() for each in known.assignment.groups
        )

    bound = 1
    while bound * 2 * step <= MAX_COUNT and gets(alone(bound), Admit):
        bound *= 2
    ever = _most(lambda steps: gets(alone(steps), Admit), bound // 2, bound)
    now = _most(lambda steps: gets(today(steps), Admit), 0, ever)
    preempting = _most(lambda steps: gets(today(steps), Admit, Preempt), now, ever)
    # Each figure is settled by the decisions at it and one step above it.
    settling = [alone(steps) for steps in (ever, ever + 1) if steps and steps * step <= MAX_COUNT]
    settling += [today(steps) for steps in (now, now + 1, preempting, preempting + 1) if 0 < steps <= ever]
    largest, smallest = (
        _known(today(preempting)) if preempting else None,
        _known(today(1) if ever else alone(1)),
    )
    reasons = smallest.reasons if isinstance(smallest, Wait | Never) and not preempting else ()
    return Fit(
        queue=job.queue,
        flavor=flavor,
        group=group.name,
        step=step,
        now=now * step,
        preempting=preempting * step,
        ever=ever * step,
        victims=largest.victims if isinstance(largest, Preempt) else (),
        reasons=tuple(
            each for each in reasons if flavor is None or getattr(each, "flavor", flavor) in (flavor, None)
        ),
        unknown=tuple(
            dict.fromkeys(r for each in settling if isinstance(each, Unknown) for r in each.reasons)
        ),
        selectable=selectable,
        job=job,
    )


def _known(decision: Decision) -> Decision | None:
    return decision.otherwise if isinstance(decision, Unknown) else decision


def _most(works: Callable[[int], bool], low: int, high: int) -> int:
    """A number from `low` to `high` that works while the next does not. `low` is assumed to work."""
    return high - least(lambda fewer: works(high - fewer), high - low)
