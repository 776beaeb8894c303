"""What a gang asks for, in the ints that the engine counts, whichever queue it goes to."""

import functools
from collections.abc import Iterator
from typing import NamedTuple, TypeAlias

from accelsched.gang import Gang, TaskGroup
from accelsched.gang._constraints import label_requirements, untolerated
from accelsched.quota._config import Flavor
from accelsched.quota._reasons import Obstacle, SelectorConflict, Untolerated
from accelsched.quota._settings import Settings

Counts: TypeAlias = tuple[int, ...]


class Demand(NamedTuple):
    """A gang at given pod counts.

    Attributes:
        amounts: For each group, what all its pods are charged.
        shape: Equal for gangs that Kueue parks together. It is a frozenset of one item because a frozenset
            remembers its hash.
        above_limits: The containers' requests that exceed their limits.
    """

    gang: Gang
    counts: Counts
    amounts: tuple[dict[str, int], ...]
    shape: frozenset[object]
    above_limits: tuple[Obstacle, ...]


@functools.lru_cache(maxsize=4096)
def demand_of(gang: Gang, counts: Counts | None, settings: Settings) -> Demand:
    """With `counts` of `None`, at full size."""
    counts = counts or tuple(group.count for group in gang.groups)
    amounts, shapes = [], []
    for group, count in zip(gang.groups, counts, strict=True):
        pod = group.pod
        amounts.append(
            {name: each * count for name, each in settings.charged(pod.requests).amounts().items()}
        )
        resources = pod.resources
        asks = [(c.limits | c.requests, c.sidecar) for c in resources.containers + resources.init_containers]
        size = (*asks, len(resources.containers), resources.overhead, pod.requests)
        where = (pod.node_selector, pod.affinity, pod.tolerations, pod.topology_spread, group.topology)
        shapes.append((group.name, count, group.min_count, size, where))
    return Demand(gang, counts, tuple(amounts), frozenset([tuple(shapes)]), tuple(_above_limits(gang)))


def _above_limits(gang: Gang) -> Iterator[Obstacle]:
    for group in gang.groups:
        for container in group.pod.resources.init_containers + group.pod.resources.containers:
            for name, limit in container.limits.items():
                if container.requests.get(name, limit).amount(name) > limit.amount(name):
                    yield Obstacle("request-above-limit", name, group.name)


def mismatch(group: TaskGroup, flavor: Flavor) -> Untolerated | SelectorConflict | None:
    """Why the pods cannot use a flavor. Kueue tests only the label keys that the flavor sets."""
    pod, labels = group.pod, flavor.node_labels
    if flavor.node_taints and (
        taint := untolerated(flavor.node_taints, pod.tolerations + flavor.tolerations)
    ):
        return Untolerated(group.name, flavor.name, taint)
    if not labels:
        return None
    terms = [term.match_expressions for term in pod.affinity.node_terms] if pod.affinity else []
    for alternatives in ([tuple(label_requirements(pod.node_selector))], terms):
        failed = [
            [each for each in term if each.key in labels and not each.matches(labels)]
            for term in alternatives
        ]
        if failed and all(failed):
            return SelectorConflict(group.name, flavor.name, failed[0][0], labels[failed[0][0].key])
    return None
