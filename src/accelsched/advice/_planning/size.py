"""The least extra quota with which a trace meets a target for its waits."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import Executor
from typing import Any, Unpack, get_args

import attrs

from accelsched._checks import check_choice, check_duration, counted, shown
from accelsched._frozen import texts
from accelsched.advice._planning.quotas import devices, resources_on
from accelsched.advice._planning.size_search import Search
from accelsched.advice._planning.size_trial import Problem, SizeTrial, Statistic, cluster_nodes_of
from accelsched.errors import Fault, InvalidInputError, refuse
from accelsched.quota import Arrival, Cluster
from accelsched.quota._internal import ReplayOptions
from accelsched.resources import QuantityLike, ResourceMap


@attrs.frozen(repr=False)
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

    def __repr__(self) -> str:
        found = counted(self.answer.total, "more node") if self.answer else "no answer"
        return f"<Sizing of {self.flavor}: {found}, from {counted(len(self.trials), 'trial')}>"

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
    problem = Problem(cluster, tuple(trace), flavor, shape, chosen, statistic, wait, remaining, options)
    search = Search(problem, executor, progress)
    answer = search.run()
    return Sizing(flavor, shape, answer, tuple(sorted(search.trials.values(), key=lambda each: each.total)))


def _node_shape(
    cluster: Cluster, flavor: str, given: Mapping[str, QuantityLike] | None, covered: set[str]
) -> ResourceMap:
    usual = Counter(each.allocatable for each in cluster_nodes_of(cluster, flavor))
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
