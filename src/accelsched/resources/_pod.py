"""What a pod asks for: its containers' requests, the defaults filled into them, and their total."""

from collections.abc import Callable, Collection, Iterable, Iterator

import attrs

from accelsched.errors import Fault, refuse
from accelsched.resources._map import NO_RESOURCES, ResourceMap, resource_map
from accelsched.resources._quantity import Quantity


def _check_amounts(**maps: ResourceMap) -> Iterator[Fault]:
    for field, amounts in maps.items():
        for name, quantity in amounts.items():
            if name == "pods":
                yield Fault(
                    "invalid",
                    "a pod cannot request the resource pods; each pod counts as one",
                    f"{field}[pods]",
                )
            elif quantity.nanos < 0:
                yield Fault("invalid", f"{quantity} is negative", f"{field}[{name}]")


@attrs.frozen
class Container:
    """One container's requests and limits.

    Attributes:
        sidecar: For an init container, whether it keeps running (`restartPolicy: Always`).
    """

    requests: ResourceMap = attrs.field(default=NO_RESOURCES, converter=resource_map)
    limits: ResourceMap = attrs.field(default=NO_RESOURCES, converter=resource_map)
    sidecar: bool = attrs.field(default=False, kw_only=True)

    def __attrs_post_init__(self) -> None:
        refuse(_check_amounts(requests=self.requests, limits=self.limits))


def _containers(items: Iterable[Container]) -> tuple[Container, ...]:
    return tuple(items)


@attrs.frozen
class PodResources:
    """Everything in a pod's spec that decides its size.

    Attributes:
        requests: The pod-level `spec.resources.requests`.
        limits: The pod-level `spec.resources.limits`.
    """

    containers: tuple[Container, ...] = attrs.field(default=(), converter=_containers)
    init_containers: tuple[Container, ...] = attrs.field(default=(), converter=_containers)
    overhead: ResourceMap = attrs.field(default=NO_RESOURCES, converter=resource_map, kw_only=True)
    requests: ResourceMap = attrs.field(default=NO_RESOURCES, converter=resource_map, kw_only=True)
    limits: ResourceMap = attrs.field(default=NO_RESOURCES, converter=resource_map, kw_only=True)

    def __attrs_post_init__(self) -> None:
        refuse(_check_amounts(requests=self.requests, limits=self.limits, overhead=self.overhead))

    def with_kueue_defaults(self) -> "PodResources":
        """The pod as Kueue sees a template: every limit stands in for a missing request."""
        return self._with_requests(self.limits, lambda amounts: amounts)

    def with_api_defaults(self) -> "PodResources":
        """The pod as the API server stores it.

        Values are rounded up to `1m`. A pod-level limit on CPU or memory stands in for a missing
        request only if no container names that resource; otherwise the containers' total does.
        """
        return self._with_requests(NO_RESOURCES, _rounded_to_milli)._with_pod_requests(("cpu", "memory"))

    def _with_pod_requests(self, summed: Collection[str]) -> "PodResources":
        """Fill in the pod-level requests from the limits or, for `summed`, from the containers' total."""
        if not self.limits:
            return self
        total = PodResources(self.containers, self.init_containers).total()
        stand_ins = {name: total[name] for name in summed if name in self.limits and name in total}
        return attrs.evolve(self, requests=self.limits | stand_ins | self.requests)

    def _with_requests(
        self, stand_ins: ResourceMap, finish: Callable[[ResourceMap], ResourceMap]
    ) -> "PodResources":
        def filled(each: Container) -> Container:
            return Container(finish(each.limits | each.requests), finish(each.limits), sidecar=each.sidecar)

        return PodResources(
            map(filled, self.containers),
            map(filled, self.init_containers),
            overhead=finish(self.overhead),
            requests=finish(stand_ins | self.requests),
            limits=finish(self.limits),
        )

    def total(self) -> ResourceMap:
        """Sum the requests as they stand, with no defaults filled in."""
        running = sum((container.requests for container in self.containers), NO_RESOURCES)
        sidecars = starting = NO_RESOURCES
        for container in self.init_containers:
            if container.sidecar:
                running += container.requests
                need = sidecars = sidecars + container.requests
            else:
                need = container.requests + sidecars
            starting = starting.maximum(need)
        pod_level = {name: value for name, value in self.requests.items() if is_pod_level(name)}
        return (running.maximum(starting) | pod_level) + self.overhead


def is_pod_level(resource: str) -> bool:
    """Whether a resource can be set for a whole pod, in `spec.resources`."""
    return resource in ("cpu", "memory") or resource.startswith("hugepages-")


def with_plain_pod_defaults(pod: PodResources) -> PodResources:
    """A plain Pod as Kueue counts it: as `with_api_defaults`, but for every resource and with no rounding."""
    return pod._with_requests(NO_RESOURCES, lambda amounts: amounts)._with_pod_requests(pod.limits)


def _rounded_to_milli(amounts: ResourceMap) -> ResourceMap:
    return amounts | {n: Quantity(q.milli * 10**6, q.format) for n, q in amounts.items() if q.nanos % 10**6}


def pod_requests(pod: PodResources) -> ResourceMap:
    """What the Kubernetes scheduler sets aside for a pod once the API server has created it.

    >>> pod_requests(PodResources([Container(limits={"cpu": 2})], [Container({"cpu": 1}, sidecar=True)]))
    ResourceMap({'cpu': '3'})
    """
    return pod.with_api_defaults().total()
