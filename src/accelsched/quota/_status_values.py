"""Snapshots of usage against quota."""

import math

import attrs

from accelsched._frozen import FrozenMap
from accelsched.quota._reasons import Obstacle
from accelsched.resources import Quantity, ResourceMap


@attrs.frozen
class Share:
    """The share by which fair sharing ranks a queue or cohort: how much of the lendable quota it borrows.

    Attributes:
        value: The thousandths that it borrows of the dominant resource, divided by its weight.
            It is infinite if it borrows with a weight of 0.
        dominant: The resource of which it has borrowed the greatest part.
    """

    value: float = 0.0
    dominant: str | None = None

    @property
    def rounded(self) -> int:
        """The share as Kueue reports it."""
        return 2**63 - 1 if math.isinf(self.value) else math.ceil(self.value)


@attrs.frozen
class QueueUsage:
    """One resource on one flavor, in a cluster queue.

    Attributes:
        guaranteed: The part of `nominal` that is never lent.
        reserved: What its workloads hold.
        admitted: The part of that held by workloads whose admission checks have passed.
        borrowed: The part of `reserved` above `nominal`.
        available: What it can still get without preempting.
        potential: What it could get if nothing were running.
        cohort_requestable: All that its tree of cohorts shares, plus `guaranteed`.
        cohort_used: The part of `cohort_requestable` that is in use.
    """

    flavor: str
    resource: str
    nominal: Quantity
    guaranteed: Quantity
    reserved: Quantity
    admitted: Quantity
    borrowed: Quantity
    available: Quantity
    potential: Quantity
    cohort_requestable: Quantity
    cohort_used: Quantity


@attrs.frozen
class QueueStatus:
    """The state of a cluster queue.

    Attributes:
        problems: Every reason why it admits nothing.
        pending: How many workloads wait in it.
        reserving: How many hold quota.
        admitted: How many of those have passed their admission checks.
    """

    name: str
    cohort: str | None
    problems: tuple[Obstacle, ...]
    pending: int
    reserving: int
    admitted: int
    usage: tuple[QueueUsage, ...]
    share: Share

    @property
    def ready(self) -> bool:
        """Whether it can admit workloads."""
        return not self.problems

    @property
    def borrows(self) -> bool:
        """Whether it uses more than its nominal quota of anything."""
        return any(each.borrowed for each in self.usage)


@attrs.frozen
class CohortUsage:
    """One resource on one flavor, in a cohort: its own quota plus what members lend, and what is used."""

    flavor: str
    resource: str
    quota: Quantity
    used: Quantity


@attrs.frozen
class CohortStatus:
    """The state of a cohort, with the names of the cohorts and queues directly under it."""

    name: str
    parent: str | None
    cohorts: tuple[str, ...]
    queues: tuple[str, ...]
    usage: tuple[CohortUsage, ...]
    share: Share


@attrs.frozen
class LocalQueueStatus:
    """The state of a local queue. Usage is by flavor, with zeros left out."""

    key: str
    cluster_queue: str
    pending: int
    reserving: int
    admitted: int
    reserved_usage: FrozenMap[str, ResourceMap]
    admitted_usage: FrozenMap[str, ResourceMap]


@attrs.frozen
class Status:
    """The state of every queue and cohort, by name. Cohorts in or below a cycle are left out."""

    queues: FrozenMap[str, QueueStatus]
    cohorts: FrozenMap[str, CohortStatus]
    local_queues: FrozenMap[str, LocalQueueStatus]
