"""Whether a gang fits its YuniKorn queue."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from accelsched.errors import Fault
from accelsched.gang._model import Gang
from accelsched.gang._placement.nodes import Node
from accelsched.gang._queues import fit
from accelsched.gang._queues.fit import APPLICATIONS, Amounts, Basis, Ceiling, QueueFit, total
from accelsched.gang._queues.yunikorn_config import Limit, Partition, Queue
from accelsched.gang._queues.yunikorn_placement import Application as Application
from accelsched.gang._queues.yunikorn_placement import Placer

_WHO = Fault("depends-on", "the answer depends on who submits the job: name the user, and any groups")


class NamespaceQuota(NamedTuple):
    """What a namespace's annotations set on a dynamic leaf. `None` leaves the template's value."""

    max: Amounts | None = None
    max_applications: int | None = None


class Holder(NamedTuple):
    """An application that has pods or placeholders on the nodes, and what they request."""

    application: Application
    amounts: Amounts


def yunikorn_fit(
    partition: Partition,
    application: Application,
    placeholders: Gang,
    quota: NamespaceQuota,
    nodes: Sequence[Node],
    holders: Sequence[Holder] | None,
) -> QueueFit:
    """Place an application in a valid partition, and hold its placeholders against every limit above it.

    With no `nodes` the cluster is unbounded. `holders` is `None` if it is not known what runs.
    """
    placer = Placer(partition, application)
    placed = placer.place()
    path, reasons = placed or placer.closed, () if placed else tuple(placer.turned_away)
    queues = _with_dynamic(partition, path, quota) if path else []
    if placed and _sorts_fairly(queues, is_dynamic=partition.find(path) is None):
        cause = f"queue {path} has application.sort.policy: fair, under which no gang is accepted"
        reasons = (Fault("fair-queue", cause),)
    needed = total(
        [*(fit.pod_amounts(group, group.count) for group in placeholders.groups), {APPLICATIONS: 1}]
    )
    if application.user is None and (
        placer.asked_who or (not reasons and _some_user_is_short(queues, needed))
    ):
        return QueueFit(scheduler="yunikorn", verdict="unknown", reasons=(_WHO,))
    ceilings = list(_cluster_ceilings(needed, nodes)) if path else []
    held = _by_queue(partition, holders or ())
    group = _limited_group(queues, application)
    for depth, queue in enumerate(queues, 1):
        at = ".".join(path.split(".")[:depth])
        limits = _limits(queue.max if any(queue.max.values()) else {}, queue.max_applications)
        ceilings += fit.too_low(at, "max", needed, limits, _used(held[at]))
        ceilings += _user_ceilings(queue, at, application, group, needed, held[at])
    ceilings += fit.too_few_nodes("root", placeholders.groups if path else (), nodes)
    answer = QueueFit(
        scheduler="yunikorn", verdict="refused" if reasons else "fits", queue=path, reasons=reasons
    )
    return fit.judged(answer, ceilings, placeholders.groups, shows_usage=holders is not None)


def _with_dynamic(partition: Partition, path: str, quota: NamespaceQuota) -> list[Queue]:
    """The queues on a path, with those that a rule would create."""
    queues = partition.configured(path)
    if missing := path.split(".")[len(queues) :]:
        leaf = next((each.template for each in reversed(queues) if each.template), Queue(""))
        leaf = leaf._replace(
            name=missing[-1],
            max=leaf.max if quota.max is None else quota.max,
            max_applications=quota.max_applications or leaf.max_applications,
        )
        queues += [*(Queue(name, is_parent=True) for name in missing[:-1]), leaf]
    return queues


def _sorts_fairly(queues: Sequence[Queue], *, is_dynamic: bool) -> bool:
    """A configured leaf inherits its sort policy. A dynamic one has only its template's."""
    policies = (each.sort_policy for each in reversed(queues[-1:] if is_dynamic else queues))
    return next((each for each in policies if each is not None), "") == "fair"


def _cluster_ceilings(needed: Amounts, nodes: Sequence[Node]) -> Iterator[Ceiling]:
    if nodes:
        size = total(
            [dict.fromkeys(needed.keys() - {APPLICATIONS}, 0), *(n.allocatable.amounts() for n in nodes)]
        )
        yield from fit.too_low("root", "cluster", needed, size, total(node.used.amounts() for node in nodes))


def _by_queue(partition: Partition, holders: Sequence[Holder]) -> defaultdict[str, list[Holder]]:
    """The applications at or below each queue."""
    held = defaultdict(list)
    for each in holders:
        # One that runs was admitted, even if its pods do not show the user whom the ACL names.
        placer = Placer(partition, each.application)
        names = (placer.place() or placer.closed).split(".")
        for depth in range(1, len(names) + 1):
            held[".".join(names[:depth])].append(each)
    return held


def _used(holders: Sequence[Holder]) -> Amounts:
    return total([*(each.amounts for each in holders), {APPLICATIONS: len(holders)}])


def _limits(resources: Amounts, max_applications: int) -> Amounts:
    return {**resources, APPLICATIONS: max_applications} if max_applications else resources


def _some_user_is_short(queues: Sequence[Queue], needed: Amounts) -> bool:
    """Whether the gang is above a limit that binds some users and not others."""
    return any(
        any(fit.too_low("", "user-limit", needed, limit.resources, {}))
        and (limit.users != ("*",) or any(other.users for other in queue.limits if other is not limit))
        for queue in queues
        for limit in queue.limits
    )


def _limited_group(queues: Sequence[Queue], application: Application) -> str | None:
    """The one group that YuniKorn charges: the first of the user's that has a limit, from the leaf up."""
    for queue in reversed(queues if application.groups else ()):
        named = [name for limit in queue.limits for name in limit.groups]
        if group := next((name for name in named if name in application.groups), "*" * ("*" in named)):
            return group
    return None


def _user_ceilings(
    queue: Queue, path: str, own: Application, group: str | None, needed: Amounts, held: Sequence[Holder]
) -> Iterator[Ceiling]:
    def under(limit: Limit | None, basis: Basis, holders: list[Holder]) -> Iterator[Ceiling]:
        limits = _limits(limit.resources, limit.max_applications) if limit else {}
        return fit.too_low(path, basis, needed, limits, _used(holders))

    by_user = {name: limit for limit in queue.limits for name in limit.users}
    by_group = {name: limit for limit in queue.limits for name in limit.groups}
    mine = [each for each in held if own.user and each.application.user == own.user]
    yield from under(by_user.get(own.user or "*") or by_user.get("*"), "user-limit", mine)
    if group:
        ours = [each for each in held if _limited_group([queue], each.application) == group]
        yield from under(by_group.get(group), "group-limit", ours)
