"""The least extra quota with which a trace meets a target for its waits."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Executor
from itertools import accumulate, islice, permutations
from typing import Any, Literal, NamedTuple, TypeAlias, Unpack, get_args

import attrs

from accelsched._checks import check_choice, check_duration, shown
from accelsched._frozen import FrozenMap, texts
from accelsched.advice._planning.quotas import devices, nodes_of, resources_on
from accelsched.errors import Fault, InvalidInputError, refuse
from accelsched.gang import Node
from accelsched.quota import Arrival, Cluster, Obstacle, Unknown, Waits, simulate, summarize
from accelsched.quota._internal import ReplayOptions, pod_charge, queue_name_of
from accelsched.resources import QuantityLike, ResourceMap

Statistic: TypeAlias = Literal["mean", "p50", "p90", "p95", "p99", "max"]
_Nodes: TypeAlias = tuple[int, ...]
"""The extra nodes of each queue, in the order of `_Problem.queues`."""

_MAX_NEW_NODES = 200_000
_MOST_SPLITS, _JOBS_FOR_SPLITS = 120, 100_000
"""The search for a smaller split among a cohort's queues stops after so many replays, or jobs in them."""
_AT_ONCE = 3
"""How many sizes each step of a search tries. It is fixed, so that the answer is the same on any executor."""


@attrs.frozen
class SizeTrial:
    """One replay.

    Attributes:
        nodes: The extra nodes of each cluster queue.
        waits: The waits of each of those queues that has jobs.
        missed: The queues that miss the target.
        undecided: How many of their jobs were left waiting because their decision is `Unknown`.
        gaps: What the input lacks that could change the waits.
    """

    nodes: FrozenMap[str, int]
    waits: FrozenMap[str, Waits]
    missed: tuple[str, ...]
    undecided: int
    gaps: tuple[Obstacle, ...]

    @property
    def total(self) -> int:
        """The extra nodes in all."""
        return sum(self.nodes.values())


@attrs.frozen
class Sizing:
    """The result of `size`.

    Attributes:
        node: What each node adds to a nominal quota.
        answer: A trial that meets the target, while one node less for any queue does not. It is `None` if
            the target is missed even with room for every job as it arrives.
        trials: Every replay that was made, smallest first.
    """

    flavor: str
    node: ResourceMap
    answer: SizeTrial | None
    trials: tuple[SizeTrial, ...]

    def records(self) -> list[dict[str, Any]]:
        """One flat dict for each queue in each trial."""
        return [
            {"trial": index, "total": trial.total, "queue": queue, "nodes": trial.nodes[queue]}
            | {"meets": queue not in trial.missed}
            | {f"wait_{name}": value for name, value in attrs.asdict(waits).items()}
            for index, trial in enumerate(self.trials)
            for queue, waits in trial.waits.items()
        ]


def size(
    cluster: Cluster,
    trace: Iterable[Arrival],
    flavor: str,
    *,
    wait: float,
    statistic: Statistic = "p95",
    node: Mapping[str, QuantityLike] | None = None,
    queues: Iterable[str] | None = None,
    remaining: Mapping[str, float] | float | None = None,
    executor: Executor | None = None,
    progress: Callable[[SizeTrial], None] | None = None,
    **options: Unpack[ReplayOptions],
) -> Sizing:
    """How many more nodes of a flavor each queue needs, so that its waits meet a target.

    The other keywords are those of `simulate`.

    >>> from accelsched.quota import ClusterQueue, Workload
    >>> cluster = Cluster([ClusterQueue("ml", {"h100": {"gpu": 8}})])
    >>> trace = [Arrival(Workload(name, {"gpu": 8}, "ml"), at=0, run=3600) for name in "abcdef"]
    >>> dict(size(cluster, trace, "h100", node={"gpu": 8}, wait=3600).answer.nodes)
    {'ml': 2}

    Args:
        wait: The seconds that the `statistic` of each queue's waits may not exceed.
        node: What one node adds to the quota. By default, what most of the flavor's nodes in the cluster
            have.
        queues: The cluster queues that must meet the target, and that get the quota. By default, all that
            have the flavor.
        executor: Runs the replays. Only processes make that faster.
        progress: Called with each trial when it is done.
    """
    refuse([*check_choice(statistic, get_args(Statistic), "statistic"), *check_duration(wait, "wait")])
    holders = [name for name, each in sorted(cluster.queues.items()) if flavor in each.flavor_names]
    refuse(
        check_choice(
            flavor, {name for each in cluster.queues.values() for name in each.flavor_names}, "flavor"
        )
    )
    chosen = tuple(holders if queues is None else dict.fromkeys(texts(queues)))
    refuse(fault for name in chosen for fault in check_choice(name, holders, "queues"))
    covered = {resource for name in chosen for resource in resources_on(cluster.queues[name], flavor)}
    shape = _node_shape(cluster, flavor, node, covered)
    problem = _Problem(cluster, tuple(trace), flavor, shape, chosen, statistic, wait, remaining, options)
    search = _Search(problem, executor, progress)
    answer = search.run()
    return Sizing(flavor, shape, answer, tuple(sorted(search.trials.values(), key=lambda each: each.total)))


def _nodes_of(cluster: Cluster, flavor: str) -> list[Node]:
    return nodes_of(cluster.flavors[flavor], cluster.nodes.values()) if flavor in cluster.flavors else []


def _node_shape(
    cluster: Cluster, flavor: str, given: Mapping[str, QuantityLike] | None, covered: set[str]
) -> ResourceMap:
    usual = Counter(each.allocatable for each in _nodes_of(cluster, flavor))
    node = max(usual, key=usual.__getitem__, default=None) if given is None else ResourceMap(given)
    if node is None:
        example = ",".join(f"{name}=N" for name in devices(sorted(covered)))
        message = f"there is no node of {shown(flavor)} to go by; say what one has, as in {example}"
        raise InvalidInputError(Fault("required", message, "node"))
    refuse(
        Fault("invalid", f"{amount} is negative", f"node[{name}]")
        for name, amount in node.items()
        if amount.nanos < 0
    )
    shape = ResourceMap({name: amount for name, amount in node.items() if name in covered and amount})
    if not shape:
        message = (
            "a node must have one of the resources that the queues have quota of: "
            f"{', '.join(sorted(covered))}"
        )
        raise InvalidInputError(Fault("invalid", message, "node"))
    return shape


class _Problem(NamedTuple):
    """All that a trial needs, so that it can be sent to another process."""

    cluster: Cluster
    trace: tuple[Arrival, ...]
    flavor: str
    node: ResourceMap
    queues: tuple[str, ...]
    statistic: Statistic
    wait: float
    remaining: Mapping[str, float] | float | None
    options: ReplayOptions

    def replay(self, nodes: _Nodes) -> SizeTrial:
        replay = simulate(self.enlarged(nodes), self.trace, remaining=self.remaining, **self.options)
        summary = summarize(replay)
        waits = FrozenMap((name, each) for name in self.queues if (each := summary.queues[name].waits))
        missed = tuple(name for name, each in waits.items() if getattr(each, self.statistic) > self.wait)
        undecided = sum(isinstance(job.decision, Unknown) and job.queue in waits for job in replay.jobs)
        gaps = tuple(dict.fromkeys((*summary.gaps, *self.missing_queues())))
        return SizeTrial(FrozenMap(zip(self.queues, nodes, strict=True)), waits, missed, undecided, gaps)

    def missing_queues(self) -> Iterator[Obstacle]:
        """A job that is sent to no queue is in no queue's waits, so a misspelt name would meet any target."""
        for each in {
            (job.workload.namespace, job.workload.queue): job.workload for job in self.trace
        }.values():
            name = queue_name_of(self.cluster, each)
            if not name and each.namespace is not None:
                yield Obstacle("local-queue-missing", f"{each.namespace}/{each.queue}")
            elif name not in self.cluster.queues:
                yield Obstacle("queue-missing", name or each.queue)

    def enlarged(self, nodes: _Nodes) -> Cluster:
        raised = []
        for name, count in zip(self.queues, nodes, strict=True):
            queue = self.cluster.queues[name]
            for resource in self.node.keys() & resources_on(queue, self.flavor) if count else ():
                nominal = queue.quota_of(self.flavor, resource).nominal + self.node[resource] * count
                queue = queue.with_quota(self.flavor, resource, nominal=nominal)
            raised.append(queue)
        cluster, more = self.cluster.replace(*raised), list(self.new_nodes(sum(nodes)))
        return cluster.add(*more) if more else cluster

    def new_nodes(self, count: int) -> Iterator[Node]:
        """Quota is of no use on a topology without nodes. They come as new copies of the present layout."""
        flavor = self.cluster.flavors.get(self.flavor)
        topology = self.cluster.topologies.get(flavor.topology or "") if flavor else None
        if flavor is None or topology is None:
            return
        if count > _MAX_NEW_NODES:
            message = f"the jobs could need {count} more of these, and at most {_MAX_NEW_NODES} can be placed"
            raise InvalidInputError(Fault("too-large", message, "node"))
        levels = [each for each in topology.levels if each not in flavor.node_labels]
        models = [e for e in _nodes_of(self.cluster, self.flavor) if e.labels.keys() >= {*levels}]
        models.sort(key=lambda each: [each.labels[level] for level in levels])
        for index in range(count if models else 0):
            model, suffix = models[index % len(models)], f"-new{index // len(models) + 1}"
            labels = {**model.labels, **{level: model.labels[level] + suffix for level in levels}}
            yield Node(
                model.name + suffix,
                model.allocatable | self.node,
                labels=labels,
                taints=model.taints if model.schedulable else (),
            )

    def lenders(self) -> list[list[int]]:
        """The places in `queues` of those that are in one tree of cohorts, for each tree with several."""
        trees = defaultdict(list)
        for index, name in enumerate(self.queues):
            cohort, seen = self.cluster.queues[name].cohort, []
            while cohort and cohort not in seen:
                seen.append(cohort)
                cohort = self.cluster.cohorts[cohort].parent if cohort in self.cluster.cohorts else None
            if seen:
                trees[seen[-1]].append(index)
        return [each for each in trees.values() if len(each) > 1]

    def ample(self) -> _Nodes:
        """For each queue, enough nodes for all its jobs if each starts as it arrives."""
        cluster = self.cluster
        own = (*cluster.waiting.values(), *(each.workload for each in cluster.running.values()))
        changes: defaultdict[tuple[str, str], list[tuple[float, int]]] = defaultdict(list)
        asked: dict[object, dict[str, int]] = {}
        for job in (*self.trace, *(Arrival(each, 0, math.inf) for each in own)):
            gang, queue = job.workload.gang, queue_name_of(cluster, job.workload)
            if gang not in asked:
                pods = (
                    (pod_charge(e.pod, cluster.settings) + ResourceMap({"pods": 1})) * e.count
                    for e in gang.groups
                )
                asked[gang] = sum(pods, ResourceMap()).amounts()
            for resource in self.node.keys() & asked[gang].keys():
                amount = asked[gang][resource]
                changes[queue, resource] += (job.at, amount), (job.at + max(job.run, 1), -amount)

        def needed(queue: str, resource: str) -> int:
            peak = max(accumulate(change for _, change in sorted(changes[queue, resource])), default=0)
            return -(-peak // self.node[resource].amount(resource))

        return tuple(max(needed(queue, resource) for resource in self.node) for queue in self.queues)


class _Search:
    """Queues that share a cohort affect each other, so only a replay of the whole says what is enough."""

    def __init__(
        self, problem: _Problem, executor: Executor | None, progress: Callable[[SizeTrial], None] | None
    ) -> None:
        self._problem, self._executor, self._progress = problem, executor, progress
        self.trials: dict[_Nodes, SizeTrial] = {}
        self._spare_replays = min(_MOST_SPLITS, _JOBS_FOR_SPLITS // max(len(problem.trace), 1))

    def _try(self, sizes: Sequence[_Nodes]) -> list[SizeTrial]:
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

    def _finds_a_smaller_split(self, nodes: _Nodes) -> bool:
        """Try one node less in all, split in other ways among queues that lend to each other."""
        splits = (each for each in _splits(nodes, self._problem.lenders()) if each not in self.trials)
        while batch := list(islice(splits, min(_AT_ONCE, self._spare_replays))):
            self._spare_replays -= len(batch)
            if not all(each.missed for each in self._try(batch)):
                return True
        return False

    def _narrowed(self, present: SizeTrial, ample: _Nodes) -> _Nodes:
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

    def _top_up(self, nodes: _Nodes, ample: _Nodes) -> None:
        """Add to the queues that miss the target, in growing steps, until none does."""
        step = 1
        while missed := self._try([nodes])[0].missed:
            more = tuple(
                min(count + step * (name in missed), most)
                for name, count, most in zip(self._problem.queues, nodes, ample, strict=True)
            )
            nodes, step = ample if more == nodes else more, step * 2

    def _trimmed(self) -> _Nodes:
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


def _splits(nodes: _Nodes, trees: Sequence[Sequence[int]]) -> Iterator[_Nodes]:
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


def _fewer(nodes: _Nodes, index: int, step: int) -> _Nodes:
    return (*nodes[:index], max(0, nodes[index] - step), *nodes[index + 1 :])
