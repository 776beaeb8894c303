"""What a gang asks for, in the ints that the engine counts, whichever queue it goes to."""

import functools
from collections.abc import Iterator
from typing import NamedTuple, TypeAlias

from accelsched.gang import Gang, PodShape
from accelsched.quota._obstacles import Obstacle
from accelsched.quota._settings import Settings
from accelsched.resources import Quantity, ResourceMap

Counts: TypeAlias = tuple[int, ...]

_ZERO = Quantity(0)


class PodSetGroup(NamedTuple):
    """A task group, or a leader and its workers, which choose their flavors together.

    Attributes:
        members: The indexes of its groups.
        amounts: What all its pods are charged.
    """

    name: str
    pods: int
    members: tuple[int, ...]
    amounts: dict[str, int]


class Demand(NamedTuple):
    """A gang at given pod counts.

    Attributes:
        amounts: For each group, what all its pods are charged.
        shape: Equal for gangs that Kueue parks together. It is a frozenset of one item because a frozenset
            remembers its hash.
        shapes: A memo of the shape paired with each priority, for workloads to share.
        above_limits: The containers' requests that exceed their limits.
        slack: How many pods the gang may lose.
    """

    gang: Gang
    counts: Counts
    amounts: tuple[dict[str, int], ...]
    pod_sets: tuple[PodSetGroup, ...]
    shape: frozenset[object]
    shapes: dict[object, tuple[int, object]]
    above_limits: tuple[Obstacle, ...]
    slack: int

    def less(self, cut: int) -> Counts:
        """The counts with `cut` fewer pods where that is allowed. As in Kueue, finished pods count again."""
        return tuple(
            (group.count - (cut if group.min_count else 0)) if remaining else 0
            for group, remaining in zip(self.gang.groups, self.counts, strict=True)
        )


@functools.lru_cache(maxsize=4096)
def demand_of(gang: Gang, counts: Counts | None, settings: Settings) -> Demand:
    """With `counts` of `None`, at full size."""
    counts = counts or tuple([group.count for group in gang.groups])
    amounts, shapes, slack = [], [], 0
    pod_sets: dict[object, PodSetGroup] = {}
    for index, (group, count) in enumerate(zip(gang.groups, counts, strict=True)):
        own = {name: each.amount(name) * count for name, each in pod_charge(group.pod, settings).items()}
        amounts.append(own)
        shapes.append((group.name, count, group.min_count, group.topology, _shape(group.pod)))
        slack += group.count - (group.min_count or group.count)
        key = (group.topology and group.topology.group) or index
        pod_set = PodSetGroup(group.name, count, (index,), own)
        pod_sets[key] = _joined(pod_sets[key], pod_set) if key in pod_sets else pod_set
    shape = frozenset([tuple(shapes)])
    return Demand(
        gang, counts, tuple(amounts), tuple(pod_sets.values()), shape, {}, tuple(_above_limits(gang)), slack
    )


def pod_charge(pod: PodShape, settings: Settings) -> ResourceMap:
    """What one pod is charged. Its devices are added last, so no setting excludes or transforms them."""
    charged = settings.charged(pod.requests)
    if pod.backed:
        charged = ResourceMap({name: each for name, each in charged.items() if name not in pod.backed})
        resources = pod.resources.with_kueue_defaults()
        for name, quota_name in pod.backed.items():
            # Kueue takes a sidecar for an ordinary init container here, and so does not add it.
            running = sum((each.requests.get(name, _ZERO) for each in resources.containers), _ZERO)
            if most := max(
                [running, *(each.requests.get(name, _ZERO) for each in resources.init_containers)]
            ):
                charged += ResourceMap({quota_name: most})
    return charged + pod.claims if pod.claims else charged


def _joined(first: PodSetGroup, second: PodSetGroup) -> PodSetGroup:
    names = first.amounts | second.amounts
    amounts = {name: first.amounts.get(name, 0) + second.amounts.get(name, 0) for name in names}
    return PodSetGroup(
        f"{first.name}+{second.name}", first.pods + second.pods, first.members + second.members, amounts
    )


def _shape(pod: PodShape) -> tuple[object, ...]:
    resources = pod.resources
    asks = [
        each.limits | each.requests if each.limits else each.requests
        for each in resources.containers + resources.init_containers
    ]
    size = (*asks, len(resources.containers), resources.overhead, pod.requests, pod.claims, pod.backed)
    return size, pod.node_selector, pod.affinity, pod.tolerations, pod.topology_spread


def _above_limits(gang: Gang) -> Iterator[Obstacle]:
    for group in gang.groups:
        for container in group.pod.resources.init_containers + group.pod.resources.containers:
            for name, limit in sorted(container.limits.items()):
                if container.requests.get(name, limit).amount(name) > limit.amount(name):
                    yield Obstacle("request-above-limit", name, group.name)
