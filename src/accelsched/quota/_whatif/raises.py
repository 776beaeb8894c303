"""Find the least raise of a nominal quota, of borrowing limits or of neighbours' lending limits."""

import math
from collections import Counter
from collections.abc import Callable, Iterator
from typing import Literal, NamedTuple, TypeAlias, get_args

import attrs

from accelsched.quota._cluster import Cluster
from accelsched.quota._config import Quota
from accelsched.quota._engine.entry import Entry
from accelsched.quota._engine.tree import Cell, ResourceNode
from accelsched.quota._engine.tree_state import TreeState
from accelsched.quota._whatif.sandbox import Place, Sandbox
from accelsched.quota._whatif.trial import (
    Amounts,
    Start,
    Trials,
    demands,
    least,
    shortfall,
    submitted,
    upward,
)
from accelsched.quota._workload import Workload
from accelsched.resources import Quantity
from accelsched.resources._internal import is_in_bytes

_MAX_LENDERS = 5
_CPU_UNITS = (1000, 100)
_BYTE_UNITS = (2**30, 10**9, 2**20, 10**6)

QuotaField: TypeAlias = Literal["nominal", "borrowing_limit", "lending_limit"]
QUOTA_FIELDS: dict[QuotaField, str] = {
    "nominal": "nominalQuota",
    "borrowing_limit": "borrowingLimit",
    "lending_limit": "lendingLimit",
}
"""Kueue's name for each field of a `Quota`."""
_Steps: TypeAlias = tuple[int, ...]


class Raise(NamedTuple):
    """One amount raised from `was` to `to`. One `unit` less fails, unless the budget ran out first."""

    place: Place
    was: Quantity
    to: Quantity
    unit: Quantity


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
        """The unit is the largest round amount, such as 1Gi, that divides the request and the shortfall."""
        resource, measure = cell.pair[1], math.gcd(asked, *tries[:-1])
        units = _CPU_UNITS if resource == "cpu" else _BYTE_UNITS if is_in_bytes(resource) else ()
        unit = next((each for each in units if measure % each == 0), 1)
        return _Raisable(Place.of(cell), quota, field, unit, tuple(-(-each // unit) for each in tries))

    def at(self, steps: int) -> Quantity:
        was: Quantity = getattr(self.quota, self.field)
        raised = self.shortest(was.amount(self.place.resource) + steps * self.unit) if steps else was
        capped = self.field == "lending_limit" and not self.place.is_cohort
        return min(raised, self.quota.nominal) if capped else raised

    def shortest(self, amount: int) -> Quantity:
        usual = Quantity.from_amount(self.place.resource, amount)
        return min(usual, Quantity(usual.nanos), key=lambda each: len(str(each)))


def least_raises(cluster: Cluster, workload: Workload) -> Iterator[tuple[QuotaField, list[Raise], Start]]:
    """For each field of a quota, the least raises that let the workload in, on the first flavor that can."""
    state, entry = submitted(cluster, workload)
    if entry and (choices := demands(state.trees[entry.queue.tree], entry)):
        search = _Search(Sandbox(cluster, workload, entry.queue.name), state.trees[entry.queue.tree], entry)
        for field in get_args(QuotaField):
            trials = Trials()
            if found := next(filter(None, (search.least(field, demand, trials) for demand in choices)), None):
                yield field, *found


class _Search:
    def __init__(self, sandbox: Sandbox, tree: TreeState, entry: Entry) -> None:
        self._sandbox, self._tree, self._entry = sandbox, tree, entry
        self._waiting: Counter[str] = Counter()
        for queued in tree.by_queue:
            for each in queued.waiting():
                for amounts, count in zip(each.plan.demand.amounts, each.plan.demand.counts, strict=True):
                    self._waiting.update(amounts, pods=count)

    def least(self, field: QuotaField, demand: Amounts, trials: Trials) -> tuple[list[Raise], Start] | None:
        raisables = list(self._lenders(demand) if field == "lending_limit" else self._own(field, demand))

        sandbox, tried = self._sandbox, dict[_Steps, Start | None]()

        def trial(raises: _Steps, *, regardless: bool = False) -> Start | None:
            if any(raises) and raises not in tried and (regardless or not trials.are_spent):
                quotas = {
                    raisable.place: attrs.evolve(raisable.quota, **{str(field): raisable.at(more)})
                    for raisable, more in zip(raisables, raises, strict=True)
                    if more
                }
                tried[raises] = trials.start(sandbox.with_quotas(quotas), sandbox.workload)
            return tried.get(raises)

        # However costly trials are, see once whether the greatest raise would do.
        tries = list(zip(*(raisable.tries for raisable in raisables), strict=True))
        had_work = not trials.are_spent
        raises = next(
            (each for each in tries if trial(each, regardless=had_work and each is tries[-1]) is not None),
            None,
        )
        if raises is None:
            return None
        raises = _fewest_steps(lambda steps: trial(steps) is not None, raises)
        decision = trial(raises)
        assert decision is not None
        raised = ((each, more) for each, more in zip(raisables, raises, strict=True) if more)
        return [Raise(e.place, e.at(0), e.at(more), e.shortest(e.unit)) for e, more in raised], decision

    def _own(self, field: QuotaField, demand: Amounts) -> Iterator[_Raisable]:
        """The queue's nominal quotas, or the borrowing limits from the queue up."""
        usage, entry = self._tree.usage, self._entry
        equals = sum(each.shape == entry.shape for each in self._tree.by_queue[entry.queue.slot].waiting())
        for first, amount in demand.items():
            path = list(upward(first))
            # An upper bound: all that runs and waits, doubled because victims wait again.
            most = 2 * (sum(usage[cell.index] for cell in path) + self._waiting[first.pair[1]])
            short = shortfall(self._tree, first, amount)
            # Within its nominal quota, a queue may be able to take back what it has lent.
            to_reclaim = max(0, usage[first.index] + amount - first.quota) if field == "nominal" else short
            # The last of a job's replicas needs room for them all.
            tries = min(to_reclaim, short), short, shortfall(self._tree, first, amount * equals), most
            for cell in path[:1] if field == "nominal" else path:
                if cell.spec is not None and getattr(cell.spec, field) is not None:
                    yield _Raisable.of(cell, cell.spec, field, amount, tries)

    def _lenders(self, demand: Amounts) -> Iterator[_Raisable]:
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


def _fewest_steps(works: Callable[[_Steps], bool], enough: _Steps) -> _Steps:
    """Lower all amounts in proportion, then each on its own until one step less fails."""
    parts = min(each for each in enough if each)

    def scaled(part: int) -> _Steps:
        return tuple(-(-each * part // parts) for each in enough)

    part = least(lambda each: works(scaled(each)), parts, hint=parts)
    raises, too_few, before = scaled(part), scaled(part - 1), None
    while raises != before:
        before = raises
        for index in reversed(range(len(raises))):
            raises = _lowered(works, raises, index, too_few[index] + 1)
    return raises


def _lowered(works: Callable[[_Steps], bool], raises: _Steps, index: int, hint: int) -> _Steps:
    def at(steps: int) -> _Steps:
        return (*raises[:index], steps, *raises[index + 1 :])

    less = raises[index] - 1
    if less < 0 or not works(at(less)):
        return raises
    return at(least(lambda steps: works(at(steps)), less, hint=hint))
