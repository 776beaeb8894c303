"""LimitRanges: the defaults that they fill into a pod, and the bounds that they set on it."""

from collections.abc import Iterable, Iterator

import attrs

from accelsched.errors import Fault
from accelsched.resources._map import NO_RESOURCES, ResourceMap
from accelsched.resources._pod import Container, PodResources


@attrs.frozen
class Bounds:
    """The defaults and bounds for each container, or for a whole pod."""

    least: ResourceMap = NO_RESOURCES
    most: ResourceMap = NO_RESOURCES
    default_limits: ResourceMap = NO_RESOURCES
    default_requests: ResourceMap = NO_RESOURCES
    ratios: ResourceMap = NO_RESOURCES

    def with_api_defaults(self) -> "Bounds":
        """A `Container` item as the API server stores it.

        A missing default limit is the maximum. A missing default request is that limit, or else the minimum.
        """
        limits = self.most | self.default_limits
        requests = self.least | limits | self.default_requests
        return Bounds(self.least, self.most, limits, requests, self.ratios)

    def merged(self, later: "Bounds") -> "Bounds":
        """The tighter bounds of the two, and the earlier defaults."""
        return Bounds(
            self.least.maximum(later.least),
            self.most.minimum(later.most),
            later.default_limits | self.default_limits,
            later.default_requests | self.default_requests,
            self.ratios.minimum(later.ratios),
        )

    def filled(self, given: Container | PodResources) -> dict[str, ResourceMap]:
        """The requests and limits with the defaults filled in."""
        return {
            "requests": self.default_requests | given.requests,
            "limits": self.default_limits | given.limits,
        }

    def violations(self, lowest: ResourceMap, highest: ResourceMap, path: str) -> Iterator[Fault]:
        """What lies outside the bounds. A resource that is not named at all passes."""
        for name, bound in self.most.items():
            if name in highest and highest[name].amount(name) > bound.amount(name):
                cause = f"{name} {highest[name]} is above the LimitRange's maximum, {bound}"
                yield Fault("limit-range", cause, path)
        for name, bound in self.least.items():
            if name in lowest and lowest[name].amount(name) < bound.amount(name):
                cause = f"{name} {lowest[name]} is below the LimitRange's minimum, {bound}"
                yield Fault("limit-range", cause, path)

    def refusals(self, requests: ResourceMap, limits: ResourceMap, path: str) -> Iterator[Fault]:
        """The API server's stricter checks on a real Pod: a bound needs the amount that it bounds."""
        for fault in self.violations(requests.minimum(limits), requests.maximum(limits), path):
            yield attrs.evolve(fault, code="invalid")
        for name in sorted(self.least.keys() - requests.keys()):
            yield Fault("invalid", f"the LimitRange has a minimum for {name}, so it needs a request", path)
        for name in sorted(self.most.keys() - limits.keys()):
            yield Fault("invalid", f"the LimitRange has a maximum for {name}, so it needs a limit", path)
        for name, ratio in self.ratios.items():
            request, limit = requests.get(name), limits.get(name)
            if not request or not limit or limit.milli * 1000 > request.milli * ratio.milli:
                rule = f"a request, and a limit of at most {float(ratio):g} times that"
                yield Fault("invalid", f"by the LimitRange's maxLimitRequestRatio, {name} needs {rule}", path)


@attrs.frozen(cache_hash=True)
class LimitRange:
    """One LimitRange, or all those of a namespace together."""

    container: Bounds = Bounds()
    pod: Bounds = Bounds()

    def merged(self, later: "LimitRange") -> "LimitRange":
        """Both as one, as Kueue combines them."""
        return LimitRange(self.container.merged(later.container), self.pod.merged(later.pod))

    def with_defaults(self, pod: PodResources, *, has_pod_level: bool) -> PodResources:
        """Fill in the defaults. In Kueue, unlike in a real pod, a default request beats a written limit."""

        def filled(containers: Iterable[Container]) -> list[Container]:
            return [Container(**self.container.filled(each), sidecar=each.sidecar) for each in containers]

        own = (self.pod if has_pod_level else Bounds()).filled(pod)
        return PodResources(filled(pod.containers), filled(pod.init_containers), overhead=pod.overhead, **own)

    def violations(self, pod: PodResources) -> Iterator[Fault]:
        """Why Kueue would never admit the pod. Paths start at its template."""
        for field, containers in (("initContainers", pod.init_containers), ("containers", pod.containers)):
            for index, each in enumerate(containers):
                lowest, highest = each.requests.minimum(each.limits), each.requests.maximum(each.limits)
                yield from self.container.violations(lowest, highest, f"spec.{field}[{index}]")
        total = pod.with_kueue_defaults().total()
        yield from self.pod.violations(total, total, "spec")

    def refusals(self, pod: PodResources) -> Iterator[Fault]:
        """Why the API server would refuse a Pod that has its defaults filled in."""
        for field, containers in (("initContainers", pod.init_containers), ("containers", pod.containers)):
            for index, each in enumerate(containers):
                yield from self.container.refusals(each.requests, each.limits, f"spec.{field}[{index}]")

        def by_limits(containers: Iterable[Container]) -> list[Container]:
            return [Container(each.limits, sidecar=each.sidecar) for each in containers]

        limits = PodResources(by_limits(pod.containers), by_limits(pod.init_containers), requests=pod.limits)
        yield from self.pod.refusals(attrs.evolve(pod, overhead=NO_RESOURCES).total(), limits.total(), "spec")
