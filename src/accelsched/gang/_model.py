"""The one model of a gang: groups of identical pods that must start together."""

from collections.abc import Iterable, Iterator, Mapping
from itertools import pairwise
from typing import Any

import attrs

from accelsched._checks import check_count, check_labels, check_qualified_name, check_unique
from accelsched._frozen import EMPTY, FrozenMap, freeze, text_map
from accelsched.errors import Fault, refuse
from accelsched.gang._constraints import Affinity, Toleration, tolerations
from accelsched.resources import Container, PodResources, QuantityLike, ResourceMap, pod_requests
from accelsched.resources._internal import NO_RESOURCES, check_not_negative, resource_map


def _pod_resources(value: PodResources | Mapping[str, QuantityLike]) -> PodResources:
    return value if isinstance(value, PodResources) else PodResources([Container(value)])


def _frozen_list(items: Iterable[Mapping[str, Any]]) -> tuple[FrozenMap[str, Any], ...]:
    return tuple(map(freeze, items))


@attrs.frozen(cache_hash=True)
class PodShape:
    """What a scheduler needs to know of a pod.

    Attributes:
        resources: The containers' requests and limits. A plain map is the requests of one container.
        topology_spread: The manifest's `topologySpreadConstraints`, only passed on to gang schedulers.
        claims: The devices that it claims through Dynamic Resource Allocation, by the name of their quota.
            They take no room on a node.
        backed: The extended resources that Kueue counts as devices of a DeviceClass, each with the name of
            the quota that it is charged to.
        requests: The total for one pod as Kueue counts it, each limit standing in for a missing request.
    """

    resources: PodResources = attrs.field(default=PodResources(), converter=_pod_resources)
    labels: FrozenMap[str, str] = attrs.field(default=EMPTY, converter=text_map, kw_only=True)
    node_selector: FrozenMap[str, str] = attrs.field(default=EMPTY, converter=text_map, kw_only=True)
    affinity: Affinity | None = attrs.field(default=None, kw_only=True)
    tolerations: tuple[Toleration, ...] = attrs.field(default=(), converter=tolerations, kw_only=True)
    topology_spread: tuple[FrozenMap[str, Any], ...] = attrs.field(
        default=(), converter=_frozen_list, kw_only=True
    )
    claims: ResourceMap = attrs.field(default=NO_RESOURCES, converter=resource_map, kw_only=True)
    backed: FrozenMap[str, str] = attrs.field(default=EMPTY, converter=text_map, kw_only=True)
    requests: ResourceMap = attrs.field(init=False, eq=False, repr=False)

    @requests.default
    def _total(self) -> ResourceMap:
        return self.resources.with_kueue_defaults().total()

    def __attrs_post_init__(self) -> None:
        refuse(check_labels(self.labels, "labels"))
        if self.claims is not NO_RESOURCES:
            refuse(check_not_negative(self.claims, "claims"))


@attrs.frozen
class SliceLayer:
    """Every `size` pods must share one domain of the topology `level`."""

    level: str
    size: int

    def __attrs_post_init__(self) -> None:
        refuse([*check_qualified_name(self.level, "level"), *check_count(self.size, "size", 1)])


def _layers(items: Iterable[SliceLayer]) -> tuple[SliceLayer, ...]:
    return tuple(items)


@attrs.frozen(kw_only=True)
class TopologyRequest:
    """How close together a group's pods must be. Levels are node label keys.

    Attributes:
        required: All pods must share one domain of this level.
        preferred: They should, but may spread over the levels above.
        unconstrained: They may go anywhere, and fill small gaps first.
        slices: Up to three layers of equal parts, outermost first, each dividing the one before.
        slices_listed: Whether a manifest gave them as a list, even of one. It changes no decision.
        group: The name that a leader and its workers share in order to be placed together.
        pod_index_label: The pod label that holds a pod's rank.
        sub_group_index_label: The pod label that holds the rank of its sub-group, such as a JobSet's Job.
        sub_group_count: How many sub-groups there are.
    """

    required: str | None = None
    preferred: str | None = None
    unconstrained: bool | None = None
    slices: tuple[SliceLayer, ...] = attrs.field(default=(), converter=_layers)
    slices_listed: bool = attrs.field(default=False, eq=False)
    group: str | None = None
    pod_index_label: str | None = None
    sub_group_index_label: str | None = None
    sub_group_count: int | None = None

    def __attrs_post_init__(self) -> None:
        refuse(self._faults())

    def _faults(self) -> Iterator[Fault]:
        if [self.required, self.preferred, self.unconstrained].count(None) < 2:
            yield Fault("invalid", "give at most one of required, preferred and unconstrained")
        for field, level in (("required", self.required), ("preferred", self.preferred)):
            if level is not None:
                yield from check_qualified_name(level, field)
        if len(self.slices) > 3:
            yield Fault("invalid", "at most three layers are allowed", "slices")
        yield from check_unique((layer.level, f"slices[{i}].level") for i, layer in enumerate(self.slices))
        for index, (outer, inner) in enumerate(pairwise(self.slices), 1):
            if outer.size % inner.size:
                yield Fault("invalid", f"{inner.size} does not divide {outer.size}", f"slices[{index}].size")
        if self.group is not None and (self.slices or not (self.required or self.preferred)):
            yield Fault("invalid", "a group needs a required or preferred level, and no slices", "group")

    @property
    def is_explicit(self) -> bool:
        """Whether it asks for placement, rather than only saying how pods are ranked."""
        return bool(self.required or self.preferred or self.slices or self.unconstrained is not None)


def _pod_shape(value: PodShape | PodResources | Mapping[str, QuantityLike]) -> PodShape:
    return value if isinstance(value, PodShape) else PodShape(value)


@attrs.frozen
class TaskGroup:
    """Identical pods of a gang: a Kueue pod set, a YuniKorn task group, the hosts of a TPU slice.

    >>> TaskGroup("worker", 4, {"nvidia.com/gpu": 8}).pod.requests
    ResourceMap({'nvidia.com/gpu': '8'})

    Attributes:
        pod: The shape of each pod. A plain map is its requests.
        min_count: The fewest pods with which the job can run, if it can shrink.
        from_start: Whether the pods exist from the start. Spark's executors do not: the driver makes them.
    """

    name: str
    count: int
    pod: PodShape = attrs.field(converter=_pod_shape)
    min_count: int | None = attrs.field(default=None, kw_only=True)
    topology: TopologyRequest | None = attrs.field(default=None, kw_only=True)
    from_start: bool = attrs.field(default=True, kw_only=True)

    def __attrs_post_init__(self) -> None:
        refuse(check_count(self.count, "count"))
        if self.min_count is not None:
            refuse(check_count(self.min_count, "min_count", 1))
            if self.min_count > self.count:
                refuse([Fault("invalid", f"{self.min_count} is above the count, {self.count}", "min_count")])

    @property
    def least(self) -> int:
        """The fewest pods with which the job can run: `min_count`, or else `count`."""
        return self.min_count or self.count


def _groups(items: Iterable[TaskGroup]) -> tuple[TaskGroup, ...]:
    return tuple(items)


@attrs.frozen(cache_hash=True)
class Gang:
    """Task groups that start together or not at all."""

    groups: tuple[TaskGroup, ...] = attrs.field(converter=_groups)

    def __attrs_post_init__(self) -> None:
        refuse(check_unique((group.name, f"groups[{i}].name") for i, group in enumerate(self.groups)))

    @staticmethod
    def of(pod: PodShape | Mapping[str, QuantityLike], count: int = 1) -> "Gang":
        """A gang of `count` identical pods, in one group called `main`."""
        return Gang([TaskGroup("main", count, pod)])

    def total(self) -> ResourceMap:
        """What the scheduler sets aside for all the pods.

        >>> gang = Gang([TaskGroup("worker", 8, {"cpu": 2}, min_count=3)])
        >>> gang.total(), gang.minimum()
        (ResourceMap({'cpu': '16'}), ResourceMap({'cpu': '6'}))
        """
        return _footprint((group.pod, group.count) for group in self.groups)

    def minimum(self) -> ResourceMap:
        """The same for the fewest pods with which the job can run, those that come later included."""
        return _footprint((group.pod, group.least) for group in self.groups)


def _footprint(pods: Iterable[tuple[PodShape, int]]) -> ResourceMap:
    return sum((pod_requests(pod.resources) * count for pod, count in pods if count), ResourceMap())
