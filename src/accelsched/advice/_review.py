"""The review of a change to a cluster's manifests. It needs neither a trace nor a dump."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import attrs

from accelsched import manifests, quota
from accelsched._frozen import FrozenMap, short_repr, texts
from accelsched.advice._explain import explain
from accelsched.advice._explanation import Explanation
from accelsched.advice._lint.run import lint
from accelsched.errors import NothingToCheckError
from accelsched.findings import Finding
from accelsched.manifests._internal import PRUNED_KINDS, Documents, Side, sides_of
from accelsched.quota._internal import quota_holders
from accelsched.resources import Quantity


@attrs.frozen
class QuotaMove:
    """One resource on one flavor of a cluster queue whose guarantee or ceiling moves.

    Attributes:
        guarantee: Its nominal quota, before and after. Quota that is not listed is 0.
        ceiling: The most that it could use if nothing else ran, borrowing included, before and after.
    """

    queue: str
    flavor: str
    resource: str
    guarantee: tuple[Quantity, Quantity]
    ceiling: tuple[Quantity, Quantity]


@attrs.frozen
class JobMove:
    """A job that is not submitted yet and gets another outcome. `before` is None if the change adds it."""

    before: Explanation | None
    after: Explanation


@attrs.frozen(kw_only=True)
class Review:
    """What a change does.

    Attributes:
        before: The cluster and its jobs as they are.
        after: The same after the change. `quota.compare` takes the `cluster` of each.
        quotas: By queue, flavor and resource.
        jobs: Those that become `never` first. A job that the change adds is here only if it is `never`.
        findings: What lint finds only after the change.
        fixed: What it finds only before.
        deleted: Each cluster queue that the change deletes, with the keys of the workloads that run in it.
    """

    before: manifests.Inventory = attrs.field(repr=False)
    after: manifests.Inventory = attrs.field(repr=False)
    quotas: tuple[QuotaMove, ...] = attrs.field(repr=short_repr)
    jobs: tuple[JobMove, ...] = attrs.field(repr=short_repr)
    findings: tuple[Finding, ...] = attrs.field(repr=short_repr)
    fixed: tuple[Finding, ...] = attrs.field(repr=short_repr)
    deleted: FrozenMap[str, tuple[str, ...]]

    @property
    def breaks(self) -> bool:
        """Whether a job becomes `never`, lint finds a new error, or a queue is deleted under running work."""
        return (
            any(each.after.outcome == "never" for each in self.jobs)
            or any(each.severity == "error" for each in self.findings)
            or any(self.deleted.values())
        )


def review(
    documents: Documents,
    changes: Documents | None,
    *,
    prune: bool = False,
    adjust: Callable[[quota.Cluster], quota.Cluster] | None = None,
    namespace: str = "default",
    ignore_keys: Iterable[str] = (),
    assume_checks_active: bool = True,
    complete: bool = False,
) -> Review:
    """Say what applying some manifests would do. The last four options are those of `manifests.read`.

    Args:
        documents: A dump, the repository before the change, or both.
        changes: Each object is added, or takes the place of the one of the same name.
        prune: `changes` is the whole repository, so what it lacks is removed, as in `manifests.read_changed`.
        adjust: A further change, to the cluster itself, which lint does not see. `changes` may then be None.

    Raises:
        InvalidInputError: With every fault of every object, or if `changes` has no object that is read.
    """
    options: dict[str, Any] = {"namespace": namespace, "ignore_keys": texts(ignore_keys)}
    old, new = sides_of(documents, changes, prune=prune, **options)
    options["assume_checks_active"] = assume_checks_active
    whole = complete or (PRUNED_KINDS if prune else False)
    before = manifests.read(old.everything, complete=whole, **options)
    after = before if new is old else manifests.read(new.everything, complete=whole, **options)
    if adjust is not None:
        after = attrs.evolve(after, cluster=adjust(after.cluster))
    found_before, found_after = (
        () if new is old else _findings(side, complete=whole, **options) for side in (old, new)
    )
    deleted: dict[str, list[str]] = {
        name: [] for name in sorted(before.cluster.queues.keys() - after.cluster.queues)
    }
    for key, held in before.cluster.running.items() if deleted else ():
        deleted.get(held.assignment.queue, []).append(key)
    return Review(
        before=before,
        after=after,
        quotas=tuple(_quota_moves(before.cluster, after.cluster)),
        jobs=tuple(sorted(_job_moves(before, after, new), key=lambda each: each.after.outcome != "never")),
        findings=_without(found_after, found_before),
        fixed=_without(found_before, found_after),
        deleted=FrozenMap((name, tuple(keys)) for name, keys in deleted.items()),
    )


def _limits(cluster: quota.Cluster) -> dict[tuple[str, str, str], tuple[int, int]]:
    return {
        (holder.spec.name, *pair): (figures.total, figures.most)
        for holder in quota_holders(cluster, ())
        if isinstance(holder.spec, quota.ClusterQueue)
        for pair, figures in holder.figures.items()
    }


def _quota_moves(before: quota.Cluster, after: quota.Cluster) -> Iterator[QuotaMove]:
    old, new = _limits(before), _limits(after)
    for key in sorted(old.keys() | new.keys()):
        if (was := old.get(key, (0, 0))) != (now := new.get(key, (0, 0))):
            guarantee, ceiling, new_guarantee, new_ceiling = (
                Quantity.from_amount(key[2], amount) for amount in (*was, *now)
            )
            yield QuotaMove(*key, (guarantee, new_guarantee), (ceiling, new_ceiling))


def _outcome(explanation: Explanation) -> tuple[str, type | None]:
    """With no Nodes in Git, an answer may be unknown on both sides, and still differ on quota alone."""
    decision = explanation.decision
    return explanation.outcome, type(decision.otherwise) if isinstance(decision, quota.Unknown) else None


def _job_moves(before: manifests.Inventory, after: manifests.Inventory, new: Side) -> Iterator[JobMove]:
    def explained(inventory: manifests.Inventory) -> dict[tuple[str, str], Explanation]:
        keys = [job.key for job in inventory.jobs if (job.replica_of or job.key) in new.job_keys]
        return {(each.kind, each.workload): each for each in (explain(inventory, keys) if keys else ())}

    old = explained(before)
    for key, now in explained(after).items():
        was = old.get(key)
        if now.outcome == "never" if was is None else _outcome(was) != _outcome(now):
            yield JobMove(was, now)


def _findings(side: Side, **options: Any) -> Sequence[Finding]:
    try:
        return lint(side.declared, **options).findings
    except NothingToCheckError:
        return ()


def _without(findings: Sequence[Finding], others: Sequence[Finding]) -> tuple[Finding, ...]:
    """A finding stays the same one when only its line, its place in a list or its figures change."""

    def identity(each: Finding) -> object:
        return each.code, each.severity, each.object, each.group, each.resource

    unmatched = Counter(map(identity, others))
    messages = {(identity(each), each.message) for each in others}
    is_new = {}
    # Of several alike, those with the very same message are matched first.
    for each in sorted(findings, key=lambda each: (identity(each), each.message) not in messages):
        unmatched[identity(each)] -= 1
        is_new[id(each)] = unmatched[identity(each)] < 0
    return tuple(each for each in findings if is_new[id(each)])
