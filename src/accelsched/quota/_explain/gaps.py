"""Which decisions a gap could change. A gap is something that the input points at but does not have."""

from collections.abc import Callable, Mapping

from accelsched.quota._config import ClusterQueue, each_quota
from accelsched.quota._decisions import Admit, Known, Never, Preempt, Victim, Wait
from accelsched.quota._obstacles import Obstacle
from accelsched.quota._reasons import NoRoom, Reason, Shortage, Untolerated

_NEEDS_TOPOLOGY = ("no-topology", "topology-not-asked", "not-one-topology")


def stand_in_name(queue: str) -> str:
    """The name of the workload that holds what a queue's status shows as used by absent Workloads."""
    return f"the absent Workloads of {queue}"


def is_stand_in(victim: Victim) -> bool:
    """Whether a victim is the workload of `stand_in_name`."""
    return victim.workload == stand_in_name(victim.queue)


def absent_victims(decision: Known) -> list[Obstacle]:
    """A stand-in has the lowest priority. If it is preempted, the real Workloads may or may not be."""
    victims = decision.victims if isinstance(decision, Preempt) else ()
    return [Obstacle("victims-absent", owner=each.queue) for each in victims if is_stand_in(each)]


def lacks_pending(queue: ClusterQueue) -> bool:
    """Whether the queue's status counts pending Workloads that the input lacks."""
    return any(gap.kind == "pending-absent" and gap.owner == queue.name for gap in queue.gaps)


def _reasons(decision: Known) -> tuple[Reason, ...]:
    return decision.reasons if isinstance(decision, Wait | Never) else ()


def _starts(gap: Obstacle, queue: ClusterQueue, decision: Known) -> bool:
    return isinstance(decision, Admit | Preempt)


def _starts_in_order(gap: Obstacle, queue: ClusterQueue, decision: Known) -> bool:
    """The head of a StrictFIFO queue blocks its own queue, and keeps others from borrowing what it waits for.

    Under BestEffortFIFO, the Workloads that wait have been set aside and keep nobody out.
    """
    if not isinstance(decision, Admit | Preempt):
        return False
    return queue.strategy == "StrictFIFO" if gap.owner == queue.name else decision.assignment.borrowing > 0


def _is_possible(gap: Obstacle, queue: ClusterQueue, decision: Known) -> bool:
    return not isinstance(decision, Never)


def _lacks_quota_now(gap: Obstacle, queue: ClusterQueue, decision: Known) -> bool:
    is_short = any(isinstance(each, Shortage) for each in _reasons(decision))
    return isinstance(decision, Preempt) or (isinstance(decision, Wait) and is_short)


def _runtime_class(gap: Obstacle, queue: ClusterQueue, decision: Known) -> bool:
    """Overhead only keeps a pod out. A plain Pod, which is then the `owner`, may also gain tolerations."""
    is_kept_off = any(isinstance(each, Untolerated | NoRoom) for each in _reasons(decision))
    return isinstance(decision, Admit | Preempt) or (bool(gap.owner) and is_kept_off)


def _flavor(gap: Obstacle, queue: ClusterQueue, decision: Known) -> bool:
    """The flavor was taken to have no labels, taints or topology."""
    if isinstance(decision, Admit | Preempt):
        return any(gap.subject in group.flavors.values() for group in decision.assignment.groups)
    return any(isinstance(each, Obstacle) and each.kind in _NEEDS_TOPOLOGY for each in decision.reasons)


def _is_placed(gap: Obstacle, queue: ClusterQueue, decision: Known) -> bool:
    return isinstance(decision, Admit | Preempt) and any(g.placement for g in decision.assignment.groups)


def _could_borrow(gap: Obstacle, queue: ClusterQueue, decision: Known) -> bool:
    """More members could lend, up to the queue's own borrowing limits."""
    if isinstance(decision, Preempt):
        limits = (quota.borrowing_limit for _, _, quota in each_quota(queue.resource_groups))
        return any(limit is None or limit for limit in limits)
    short = [each for each in _reasons(decision) if isinstance(each, Shortage)]
    capped = {each.flavor for each in short if _is_capped(each, queue)}
    return any(each.flavor not in capped for each in short)


def _is_capped(short: Shortage, queue: ClusterQueue) -> bool:
    own = queue.quota_of(short.flavor, short.resource)
    if own.borrowing_limit is None:
        return False
    return short.limit.kind == "borrowing-limit" or short.asked > own.nominal + own.borrowing_limit


COULD_CHANGE: Mapping[str, Callable[[Obstacle, ClusterQueue, Known], bool]] = {
    "absent": _is_possible,
    "claims-absent": _is_possible,
    "priority-class-absent": _is_possible,
    "runtime-class-absent": _runtime_class,
    "flavor-absent": _flavor,
    "check-absent": _starts,
    "cohort-absent": _could_borrow,
    "pods-absent": _is_placed,
    "workload-absent": _starts,
    "pending-absent": _starts_in_order,
    "status-differs": _lacks_quota_now,
    "queue-absent": lambda gap, queue, decision: False,
}
"""By the kind of gap. Those of any other kind could change every decision."""
