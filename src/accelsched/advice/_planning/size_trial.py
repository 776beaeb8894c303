"""One trial of `size`: a replay of the trace with more nodes, and more quota to match."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping
from itertools import accumulate
from typing import Literal, NamedTuple, TypeAlias

import attrs

from accelsched._frozen import FrozenMap
from accelsched.advice._planning.quotas import nodes_of, resources_on
from accelsched.errors import Fault, InvalidInputError
from accelsched.gang import Node
from accelsched.quota import Arrival, Cluster, Obstacle, Unknown, Waits, simulate, summarize
from accelsched.quota._internal import ReplayOptions, pod_charge, queue_name_of
from accelsched.resources import ResourceMap

Statistic: TypeAlias = Literal["mean", "p50", "p90", "p95", "p99", "max"]
ExtraNodes: TypeAlias = tuple[int, ...]
"""The extra nodes of each queue, in the order of `Problem.queues`."""

_MAX_NEW_NODES = 200_000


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


def cluster_nodes_of(cluster: Cluster, flavor: str) -> list[Node]:
    return nodes_of(cluster.flavors[flavor], cluster.nodes.values()) if flavor in cluster.flavors else []


class Problem(NamedTuple):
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

    def replay(self, nodes: ExtraNodes) -> SizeTrial:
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

    def enlarged(self, nodes: ExtraNodes) -> Cluster:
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
        models = [e for e in cluster_nodes_of(self.cluster, self.flavor) if e.labels.keys() >= {*levels}]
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

    def ample(self) -> ExtraNodes:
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
