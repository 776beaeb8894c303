"""Which trials `size` makes, and in what order."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor
from itertools import islice, permutations

from accelsched.advice._planning.size_trial import ExtraNodes, Problem, SizeTrial

_MOST_SPLITS, _JOBS_FOR_SPLITS = 120, 100_000
"""The search for a smaller split among a cohort's queues stops after so many replays, or jobs in them."""
_AT_ONCE = 3
"""How many sizes each step of a search tries. It is fixed, so that the answer is the same on any executor."""


class Search:
    """Queues that share a cohort affect each other, so only a replay of the whole says what is enough."""

    def __init__(
        self, problem: Problem, executor: Executor | None, progress: Callable[[SizeTrial], None] | None
    ) -> None:
        self._problem, self._executor, self._progress = problem, executor, progress
        self.trials: dict[ExtraNodes, SizeTrial] = {}
        self._spare_replays = min(_MOST_SPLITS, _JOBS_FOR_SPLITS // max(len(problem.trace), 1))

    def _try(self, sizes: Sequence[ExtraNodes]) -> list[SizeTrial]:
        new = [each for each in dict.fromkeys(sizes) if each not in self.trials]
        done = (self._executor.map if self._executor else map)(self._problem.replay, new)
        for nodes, trial in zip(new, done, strict=True):
            self.trials[nodes] = trial
            if self._progress:
                self._progress(trial)
        return [self.trials[each] for each in sizes]

    def run(self) -> SizeTrial | None:
        ample = self._problem.ample()
        none = (0,) * len(ample)
        present, largest = self._try([none, ample])
        if not present.missed:
            return present
        if largest.missed:  # Gaps on the nodes, or provisioning, may call for more than the jobs ask.
            ample = tuple(2 * each for each in ample)
            if self._try([ample])[0].missed:
                return None
        self._top_up(self._narrowed(present, ample), ample)
        while self._finds_a_smaller_split(nodes := self._trimmed()):
            pass
        return self.trials[nodes]

    def _finds_a_smaller_split(self, nodes: ExtraNodes) -> bool:
        """Try one node less in all, split in other ways among queues that lend to each other."""
        splits = (each for each in _splits(nodes, self._problem.lenders()) if each not in self.trials)
        while batch := list(islice(splits, min(_AT_ONCE, self._spare_replays))):
            self._spare_replays -= len(batch)
            if not all(each.missed for each in self._try(batch)):
                return True
        return False

    def _narrowed(self, present: SizeTrial, ample: ExtraNodes) -> ExtraNodes:
        """Search the range of every queue at once, each by its own waits."""
        queues = self._problem.queues
        low, high = (
            [0] * len(ample),
            [most * (name in present.missed) for name, most in zip(queues, ample, strict=True)],
        )
        while any(top - bottom > 1 for bottom, top in zip(low, high, strict=True)):
            sizes = list(zip(*map(_between, low, high), strict=True))
            trials = self._try(sizes)
            for index, name in enumerate(queues):
                for nodes, trial in zip(sizes, trials, strict=True):
                    if low[index] < nodes[index] < high[index]:
                        (low if name in trial.missed else high)[index] = nodes[index]
        return tuple(high)

    def _top_up(self, nodes: ExtraNodes, ample: ExtraNodes) -> None:
        """Add to the queues that miss the target, in growing steps, until none does."""
        step = 1
        while missed := self._try([nodes])[0].missed:
            more = tuple(
                min(count + step * (name in missed), most)
                for name, count, most in zip(self._problem.queues, nodes, ample, strict=True)
            )
            nodes, step = ample if more == nodes else more, step * 2

    def _trimmed(self) -> ExtraNodes:
        """Take nodes from the smallest size that meets the target, until no queue can spare one.

        A queue's step doubles while it can spare that many. One that could spare none is asked again last.
        """
        steps = dict.fromkeys(range(len(self._problem.queues)), 1)
        while True:
            nodes = min((each for each, trial in self.trials.items() if not trial.missed), key=sum)
            owners = [at for at in steps if nodes[at] and _fewer(nodes, at, 1) not in self.trials][:_AT_ONCE]
            if not owners:
                return nodes
            trials = self._try([_fewer(nodes, at, steps[at]) for at in owners])
            for at, trial in zip(owners, trials, strict=True):
                if trial.missed and steps[at] == 1:
                    steps[at] = steps.pop(at)
                else:
                    steps[at] = 1 if trial.missed else 2 * steps[at]


def _splits(nodes: ExtraNodes, trees: Sequence[Sequence[int]]) -> Iterator[ExtraNodes]:
    """Every split of one node less within one of the trees, those that move the fewest nodes first.

    >>> list(_splits((2, 1), [[0, 1]]))
    [(1, 1), (2, 0), (0, 2)]
    """
    for tree in trees:
        level = [_fewer(nodes, at, 1) for at in tree if nodes[at]]
        seen = set(level)
        yield from level
        for split in level:  # It grows as it is read.
            for giver, taker in permutations(tree, 2):
                moved = _fewer(_fewer(split, giver, 1), taker, -1)
                if split[giver] and moved not in seen:
                    seen.add(moved)
                    level.append(moved)
                    yield moved


def _between(low: int, high: int) -> list[int]:
    """Evenly spaced numbers between the two, in order; `high` if there is none."""
    if high - low <= 1:
        return [high] * _AT_ONCE
    return [max(low + 1, low + (high - low) * part // (_AT_ONCE + 1)) for part in range(1, _AT_ONCE + 1)]


def _fewer(nodes: ExtraNodes, index: int, step: int) -> ExtraNodes:
    return (*nodes[:index], max(0, nodes[index] - step), *nodes[index + 1 :])
