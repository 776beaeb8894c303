"""Usage against quota for every queue and cohort, as Kueue reports it in their status."""

import math
import string
from collections import defaultdict
from collections.abc import Iterable, Iterator
from decimal import Decimal

import attrs

from accelsched._checks import shown, suggestion
from accelsched._frozen import FrozenMap
from accelsched._text import Paragraph, as_text, columns
from accelsched.errors import Fault, refuse
from accelsched.quota._arguments import listed_names
from accelsched.quota._obstacles import Obstacle
from accelsched.resources import Quantity, ResourceMap
from accelsched.resources._internal import NO_RESOURCES

_HEADER = ("", "", "USED", "QUOTA", "BORROWED", "AVAILABLE")
_DEEPEST_INDENT = 16
_BINARY = ("", "Ki", "Mi", "Gi", "Ti", "Pi", "Ei")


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
    """The state of a local queue. Usage is by flavor, with zeros left out.

    Attributes:
        consumed: Its recorded usage under admission fair sharing; empty if its cluster queue has none.
    """

    key: str
    cluster_queue: str
    pending: int
    reserving: int
    admitted: int
    reserved_usage: FrozenMap[str, ResourceMap]
    admitted_usage: FrozenMap[str, ResourceMap]
    consumed: ResourceMap = NO_RESOURCES


@attrs.frozen(repr=False)
class Status:
    """The state of every queue and cohort, by name. Cohorts in or below a cycle are left out.

    Its `str` is the table that `accelsched status` prints.
    """

    queues: FrozenMap[str, QueueStatus]
    cohorts: FrozenMap[str, CohortStatus]
    local_queues: FrozenMap[str, LocalQueueStatus]
    _shows_shares: bool = attrs.field(default=False, eq=False, kw_only=True)
    _shows_local_queues: bool = attrs.field(default=False, eq=False, kw_only=True)

    def only(
        self, *, queues: Iterable[str] = (), cohorts: Iterable[str] = (), namespaces: Iterable[str] = ()
    ) -> "Status":
        """The part about some cluster queues, with the cohorts above them. With no names, all of it.

        Args:
            queues: Keep these.
            cohorts: Keep all that is below these.
            namespaces: Keep the local queues of these, and the cluster queues that they point at.

        Raises:
            InvalidInputError: For a name that is not in the status.
        """
        queues, cohorts = listed_names(queues, "queues"), listed_names(cohorts, "cohorts")
        namespaces = listed_names(namespaces, "namespaces")
        if not (queues or cohorts or namespaces):
            return self
        spaces = {key: key.partition("/")[0] for key in self.local_queues}
        refuse(
            Fault("not-found", f"there is no {what} {shown(name)}{suggestion(name, known)}")
            for what, names, known in (
                ("cluster queue", queues, set(self.queues)),
                ("cohort", cohorts, set(self.cohorts)),
                ("local queue in namespace", namespaces, set(spaces.values())),
            )
            for name in names
            if name not in known
        )
        kept = {*queues, *(q.name for q in self.queues.values() if {*cohorts} & self._lineage(q.cohort))}
        local = {
            k: v for k, v in self.local_queues.items() if v.cluster_queue in kept or spaces[k] in namespaces
        }
        kept.update(each.cluster_queue for each in local.values())
        chosen = {name: each for name, each in self.queues.items() if name in kept}
        above = set[str]().union(*map(self._lineage, (*cohorts, *(each.cohort for each in chosen.values()))))
        return attrs.evolve(
            self,
            queues=FrozenMap(chosen),
            cohorts=FrozenMap({name: each for name, each in self.cohorts.items() if name in above}),
            local_queues=FrozenMap(local),
            shows_local_queues=True,
        )

    def _lineage(self, cohort: str | None) -> set[str]:
        """A cohort and all those above it."""
        names = set()
        while cohort is not None and cohort in self.cohorts:
            names.add(cohort)
            cohort = self.cohorts[cohort].parent
        return names

    def _paragraphs(self, verbose: bool) -> Iterator[Paragraph]:
        """The table. Unless `verbose`, rows whose figures are all zero are left out."""
        nodes = [
            (indent, node, [_row(indent, each) for each in node.usage if verbose or any(_figures(each))])
            for indent, node in _tree(self)
        ]
        local: defaultdict[str, list[LocalQueueStatus]] = defaultdict(list)
        for each in self.local_queues.values() if verbose or self._shows_local_queues else ():
            local[each.cluster_queue].append(each)
        table = iter(columns([_HEADER, *(row for _, _, rows in nodes for row in rows)], left=2))
        yield Paragraph(next(table), style="dim", wraps=False)
        for indent, node, rows in nodes:
            is_queue = isinstance(node, QueueStatus)
            facts = _counts(node) if isinstance(node, QueueStatus) else []
            if self._shows_shares and node.share.value:
                facts.append(f"share {'infinite' if math.isinf(node.share.value) else node.share.rounded}")
            heading = f"{'queue' if is_queue else 'cohort'} {node.name}{': ' * bool(facts)}{', '.join(facts)}"
            yield Paragraph(heading, indent, "bold", wraps=False)
            for problem in node.problems if isinstance(node, QueueStatus) else ():
                yield Paragraph(str(problem), f"{indent}  inactive: ", "red")
            yield from (Paragraph(next(table), wraps=False) for _ in rows)
            for each in local[node.name] if is_queue else ():
                yield Paragraph(", ".join(_counts(each)), f"{indent}  local queue {each.key}: ")

    def __str__(self) -> str:
        return as_text(self._paragraphs(False))

    def __repr__(self) -> str:
        return f"<Status of {len(self.queues)} cluster queues and {len(self.cohorts)} cohorts>"


def _tree(status: Status) -> Iterator[tuple[str, CohortStatus | QueueStatus]]:
    """Each cohort before its members, with its indent. Queues with no cohort, or in a cycle, come last."""
    roots: list[CohortStatus | QueueStatus] = [
        each for each in status.cohorts.values() if each.parent is None
    ]
    roots += (each for each in status.queues.values() if each.cohort not in status.cohorts)
    stack = [(0, root) for root in reversed(roots)]
    while stack:
        depth, node = stack.pop()
        yield "  " * min(depth, _DEEPEST_INDENT), node
        if isinstance(node, CohortStatus):
            stack += (
                (depth + 1, status.cohorts[name]) for name in reversed(node.cohorts) if name in status.cohorts
            )
            stack += (
                (depth + 1, status.queues[name]) for name in reversed(node.queues) if name in status.queues
            )


def _readable(resource: str, amount: Quantity) -> str:
    """An amount to compare at a glance, where the canonical spelling would be `2k`, `12500m` or `3584Gi`."""
    if Quantity.from_amount(resource, 1024).format != "BinarySI":
        return f"{Decimal(amount.milli) / 1000:f}"
    if len(str(amount).rstrip(string.ascii_letters)) <= 3:
        return str(amount)
    power = min((amount.units.bit_length() - 1) // 10, len(_BINARY) - 1)
    exact = Decimal(amount.units) / 1024**power
    rounded = Decimal(f"{exact:.2f}").normalize()
    return f"{'' if rounded == exact else '~'}{rounded:f}{_BINARY[power]}"


def _figures(usage: CohortUsage | QueueUsage) -> tuple[Quantity | None, ...]:
    if isinstance(usage, CohortUsage):
        return usage.used, usage.quota, None, None
    return usage.reserved, usage.nominal, usage.borrowed or None, usage.available


def _row(indent: str, usage: CohortUsage | QueueUsage) -> tuple[str, ...]:
    cells = ("" if each is None else _readable(usage.resource, each) for each in _figures(usage))
    return f"{indent}  {usage.flavor}", usage.resource, *cells


def _counts(queue: QueueStatus | LocalQueueStatus) -> list[str]:
    checked = (
        [f"{queue.reserving - queue.admitted} awaiting checks"] if queue.reserving > queue.admitted else []
    )
    return [f"{queue.admitted} admitted", *checked, f"{queue.pending} pending"]
