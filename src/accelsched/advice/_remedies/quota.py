"""Find the least raise of a nominal quota, of borrowing limits or of neighbours' lending limits."""

import functools
import math
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from typing import NamedTuple, get_args

from accelsched.advice._remedies.cluster_changes import QuotaField, RaiseQuota, with_field
from accelsched.advice._remedies.remedy import Remedy
from accelsched.advice._remedies.search import Case, least
from accelsched.quota import Quota
from accelsched.quota._engine.assignment.plan import totals
from accelsched.quota._engine.entry import Entry
from accelsched.quota._engine.ledger import room
from accelsched.quota._engine.state import TreeState
from accelsched.quota._engine.tree import Cell, ResourceNode
from accelsched.quota._whatif.trial import Place, Sandbox, Start, submitted
from accelsched.resources import Quantity
from accelsched.resources._quantity import is_in_bytes

_MAX_LENDERS = 5
_CPU_UNITS = (1000, 100)
_BYTE_UNITS = (2**30, 10**9, 2**20, 10**6)

Demand = Mapping[Cell, int]
Raises = tuple[int, ...]


class _Raisable(NamedTuple):
    """One amount that can be raised, in steps of `unit`.

    Attributes:
        tries: Numbers of steps, from one that may be just enough to the most that could be of use.
    """

    place: Place
    quota: Quota
    field: QuotaField
    unit: int
    tries: tuple[int, ...]

    @staticmethod
    def of(cell: Cell, quota: Quota, field: QuotaField, asked: int, tries: tuple[int, ...]) -> "_Raisable":
        """The unit is the roundest that measures both the request and the first tries."""
        resource, measure = cell.pair[1], math.gcd(asked, *tries[:-1])
        units = _CPU_UNITS if resource == "cpu" else _BYTE_UNITS if is_in_bytes(resource) else ()
        unit = next((each for each in units if measure % each == 0), 1)
        return _Raisable(Place.of(cell), quota, field, unit, tuple(-(-each // unit) for each in tries))

    def at(self, steps: int) -> Quantity:
        was: Quantity = getattr(self.quota, self.field)
        raised = self.spelled(was.amount(self.place.resource) + steps * self.unit) if steps else was
        capped = self.field == "lending_limit" and not self.place.is_cohort
        return min(raised, self.quota.nominal) if capped else raised

    def spelled(self, amount: int) -> Quantity:
        usual = Quantity.from_amount(self.place.resource, amount)
        return min(usual, Quantity(usual.nanos), key=lambda each: len(str(each)))


def demands(tree: TreeState, entry: Entry) -> list[Demand]:
    """What the workload needs at its least size on each flavor open to it, where it lacks least first."""
    plan = entry.plan.smallest()
    if not all(scan.options for scan in plan.scans):
        return []

    def lack(demand: Demand) -> float:
        return sum(shortfall(tree, cell, amount) / amount for cell, amount in demand.items() if amount)

    choices = dict.fromkeys(
        tuple(
            min(scan.options, key=lambda each: (each.flavor != option.flavor, lack(dict(each.charges))))
            for scan in plan.scans
        )
        for each in plan.scans
        for option in each.options
    )
    return sorted(({cell: n for cell, n in totals(picks).items() if n} for picks in choices), key=lack)


def shortfall(tree: TreeState, cell: Cell, amount: int) -> int:
    return max(0, amount - room(tree.usage, cell))


def raise_quotas(case: Case) -> Iterator[Remedy]:
    """At most one remedy for each field, on the first flavor where it works."""
    state, entry = submitted(case.cluster, case.workload)
    if entry is None or entry.block:
        return
    tree = state.trees[entry.queue.tree]
    if choices := demands(tree, entry):
        search = _Search(case, tree, entry)
        for field in get_args(QuotaField):
            remedies = (search.remedy(field, demand) for demand in choices)
            if remedy := next(filter(None, remedies), None):
                yield remedy


class _Search:
    def __init__(self, case: Case, tree: TreeState, entry: Entry) -> None:
        self._case, self._tree, self._entry = case, tree, entry
        self._waiting: Counter[str] = Counter()
        for queued in tree.by_queue:
            for each in queued.waiting():
                for amounts, count in zip(each.plan.demand.amounts, each.plan.demand.counts, strict=True):
                    self._waiting.update(amounts, pods=count)

    @functools.cached_property
    def _sandbox(self) -> Sandbox:
        return Sandbox(self._case.cluster, self._case.workload, self._entry.queue.name)

    def remedy(self, field: QuotaField, demand: Demand) -> Remedy | None:
        raisables = list(self._lenders(demand) if field == "lending_limit" else self._own(field, demand))

        @functools.cache
        def trial(raises: Raises) -> Start | None:
            quotas = {
                raisable.place: with_field(raisable.quota, field, raisable.at(more))
                for raisable, more in zip(raisables, raises, strict=True)
                if more
            }
            return self._sandbox.start(quotas) if quotas else None

        raises = next(filter(trial, zip(*(raisable.tries for raisable in raisables), strict=True)), None)
        if raises is None:
            return None
        raises = _least_raises(trial, raises)
        decision = trial(raises)
        assert decision is not None
        return Remedy((*self._case.changes, *_changes(raisables, raises)), decision)

    def _own(self, field: QuotaField, demand: Demand) -> Iterator[_Raisable]:
        """The queue's nominal quotas, or the borrowing limits from the queue up."""
        usage = self._tree.usage
        for first, amount in demand.items():
            path = list(_upward(first))
            # Enough for all that run and wait, twice over since victims wait again.
            most = 2 * (sum(usage[cell.index] for cell in path) + self._waiting[first.pair[1]])
            short = shortfall(self._tree, first, amount)
            # Within its nominal quota, a queue may be able to take back what it has lent.
            to_reclaim = max(0, usage[first.index] + amount - first.quota) if field == "nominal" else short
            for cell in path[:1] if field == "nominal" else path:
                if cell.spec is not None and getattr(cell.spec, field) is not None:
                    yield _Raisable.of(cell, cell.spec, field, amount, (min(to_reclaim, short), short, most))

    def _lenders(self, demand: Demand) -> Iterator[_Raisable]:
        """The lending limits of the few neighbours that keep the most of what is lacking idle."""
        tree, lineage = self._tree, self._entry.queue.lineage
        asked = {cell.pair: amount for cell, amount in demand.items()}
        short = {cell.pair: shortfall(tree, cell, amount) for cell, amount in demand.items()}
        wanted = {pair: amount for pair, amount in short.items() if amount} or dict.fromkeys(short, 1)

        def idle(node: ResourceNode) -> dict[Cell, int]:
            cells = (node.cells[pair] for pair in short if pair in node.cells)
            return {cell: cell.kept - tree.usage[cell.index] for cell in cells if cell.kept}

        def worth(node: ResourceNode) -> float:
            return sum(min(1, n / wanted.get(cell.pair, math.inf)) for cell, n in idle(node).items() if n > 0)

        nodes = (*tree.tree.queues, *tree.tree.cohorts.values())
        neighbours = [each for each in nodes if each.lineage[0] is lineage[0] and each not in lineage]
        for node in sorted(filter(worth, neighbours), key=worth, reverse=True)[:_MAX_LENDERS]:
            for cell, amount in idle(node).items():
                if cell.spec is not None and amount > 0:
                    hint = min(amount, short[cell.pair])
                    short[cell.pair] -= hint
                    yield _Raisable.of(cell, cell.spec, "lending_limit", asked[cell.pair], (hint, cell.kept))


def _upward(cell: Cell | None) -> Iterator[Cell]:
    while cell is not None:
        yield cell
        cell = cell.parent


def _least_raises(works: Callable[[Raises], object], enough: Raises) -> Raises:
    """Lower all in proportion, as pods use their resources, and then each until a step less fails."""
    parts = min(each for each in enough if each)

    def scaled(part: int) -> Raises:
        return tuple(-(-each * part // parts) for each in enough)

    part = least(lambda each: works(scaled(each)), parts, hint=parts)
    raises, too_few, before = scaled(part), scaled(part - 1), None
    while raises != before:
        before = raises
        for index in reversed(range(len(raises))):
            raises = _lowered(works, raises, index, too_few[index] + 1)
    return raises


def _lowered(works: Callable[[Raises], object], raises: Raises, index: int, hint: int) -> Raises:
    def at(steps: int) -> Raises:
        return (*raises[:index], steps, *raises[index + 1 :])

    less = raises[index] - 1
    if less < 0 or not works(at(less)):
        return raises
    return at(least(lambda steps: works(at(steps)), less, hint=hint))


def _changes(raisables: list[_Raisable], raises: Raises) -> Iterator[RaiseQuota]:
    raised: dict[tuple[str, bool, str], list[tuple[_Raisable, int]]] = {}
    for raisable, more in zip(raisables, raises, strict=True):
        if more:
            raised.setdefault(raisable.place[:3], []).append((raisable, more))
    for (owner, is_cohort, flavor), each in raised.items():
        to = {raisable.place.resource: raisable.at(more) for raisable, more in each}
        was = {raisable.place.resource: raisable.at(0) for raisable, _ in each}
        unit = {raisable.place.resource: raisable.spelled(raisable.unit) for raisable, _ in each}
        yield RaiseQuota(each[0][0].field, owner, flavor, to, was, unit=unit, is_cohort=is_cohort)
