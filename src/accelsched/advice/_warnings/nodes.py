"""What keeps admitted pods off their nodes, where Kueue has not looked at each node."""

import functools
from collections.abc import Iterator, Sequence

from accelsched._checks import counted, first_few
from accelsched._frozen import FrozenMap
from accelsched.advice._warnings.pod_set import PodSet, warning
from accelsched.findings import Finding
from accelsched.gang import Affinity, Node, PodShape, Taint
from accelsched.gang._internal import HOSTNAME, untolerated
from accelsched.manifests._internal import Sources
from accelsched.resources import Quantity, ResourceMap

_PASSING = ("node.kubernetes.io/", "node.cloudprovider.kubernetes.io/", "ToBeDeletedByClusterAutoscaler")
"""Taints that Kubernetes and the autoscaler put on a node for a while."""
_CORDON = Taint("node.kubernetes.io/unschedulable", effect="NoSchedule")
_NOT_READY = ("node.kubernetes.io/not-ready", "node.kubernetes.io/unreachable")


class NodeChecks:
    """Checks against the input's Nodes. A flavor that has none is passed over: it may be scaled to zero."""

    def __init__(self, sources: Sources) -> None:
        self._sources = sources
        self._matching = functools.cache(self._match)

    @functools.cached_property
    def _listed(self) -> set[str]:
        return {name for size in {each.allocatable for each in self._sources.nodes} for name in size}

    def _match(self, labels: FrozenMap[str, str], affinity: Affinity | None) -> list[Node]:
        terms, wanted = affinity.node_terms if affinity else (), list(labels.items())
        return [
            node
            for node in self._sources.nodes
            if all(node.labels.get(key) == value for key, value in wanted)
            and (not terms or any(term.matches(node.labels, node.name) for term in terms))
        ]

    def selected(self, pods: PodSet) -> list[Node]:
        """The nodes that both the flavors and the pods select."""
        pod = pods.group.pod
        return self._matching(FrozenMap({**pods.labels, **pod.node_selector}), pod.affinity)

    def check(self, pods: PodSet) -> Iterator[Finding]:
        placement, pod = pods.assigned.placement, pods.group.pod
        if not self._sources.nodes or (placement and placement.levels[-1] == HOSTNAME):
            return
        nodes = self.selected(pods)
        if not nodes:
            if self._matching(FrozenMap(pods.labels), None) and self._matching(
                pod.node_selector, pod.affinity
            ):
                yield _selected_elsewhere(pods)
            return
        requests = {
            name: each for name, each in pods.requests.items() if each and self._is_on_nodes(name, pod)
        }
        slots = functools.cache(lambda size: _slots(size, requests, pods.count))
        large = [each for each in nodes if slots(each.allocatable)]
        if not large:
            yield _too_large(pods, requests, nodes)
            return
        if not placement and all(_is_down(each, pods) for each in large):
            yield _all_down(pods, large)
            return
        taint = functools.cache(lambda taints: _barring(taints, pods))
        if all(taint(each.taints) for each in large):
            yield _tainted(pods, large, taint(large[0].taints), "and no other node can take its pods")
            return
        levels = placement.levels if placement else ()
        for domain in placement.domains if placement else ():
            own = [each for each in large if tuple(map(each.labels.get, levels)) == domain.values]
            barred = [each for each in own if taint(each.taints)]
            room = sum(slots(each.allocatable) for each in own if not taint(each.taints))
            if barred and room < domain.count:
                where = (
                    f"in {'/'.join(domain.values)}, whose other nodes hold "
                    f"{room} of the {counted(domain.count, 'pod')} placed there"
                )
                yield _tainted(pods, barred, taint(barred[0].taints), where)
                return

    def _is_on_nodes(self, resource: str, pod: PodShape) -> bool:
        """False for a resource that only counts something, or that a DeviceClass provides."""
        return resource in self._listed or ("/" in resource and resource not in pod.backed)


def _slots(size: ResourceMap, requests: dict[str, Quantity], most: int) -> int:
    """How many of the pods an empty node holds."""
    each = (size[name].nanos // amount.nanos if name in size else 0 for name, amount in requests.items())
    return min(each, default=most)


def _barring(taints: Sequence[Taint], pods: PodSet) -> Taint | None:
    """A lasting taint that bars the pods. Many clusters tolerate for them one named after a resource."""
    lasting = (
        each
        for each in taints
        if not each.key.startswith(_PASSING) and each.key not in pods.group.pod.requests
    )
    return untolerated(lasting, pods.tolerations)


def _is_down(node: Node, pods: PodSet) -> bool:
    """Whether it bars the pods by being cordoned, or by the taint that a node gets when it is not ready."""
    is_cordoned = not (node.schedulable or node.not_ready)
    taints = [_CORDON] if is_cordoned else [each for each in node.taints if each.key in _NOT_READY]
    return untolerated(taints, pods.tolerations) is not None


def _all_down(pods: PodSet, nodes: Sequence[Node]) -> Finding:
    names = first_few((each.name for each in nodes), 3)
    message = (
        f"every node that could take {pods.name} is cordoned or not ready ({names}). "
        "Kueue does not count that, so the job holds quota while its pods stay Pending"
    )
    return warning("taint-not-counted", pods, message, "bring a node back or add one, or use another flavor")


def _of_flavors(pods: PodSet) -> str:
    return f"flavor {' and '.join(each.name for each in pods.flavors)}" if pods.flavors else "the cluster"


def _selected_elsewhere(pods: PodSet) -> Finding:
    tests = first_few(each.as_selector() for each in pods.required) or "its node affinity"
    message = (
        f"{pods.name} selects nodes by {tests}, which no node of {_of_flavors(pods)} matches, "
        "so its pods stay Pending"
    )
    return warning(
        "selector-ignored",
        pods,
        message,
        "add those keys to the flavors' nodeLabels, so that Kueue tests them",
    )


def _too_large(pods: PodSet, requests: dict[str, Quantity], nodes: Sequence[Node]) -> Finding:
    sizes = {each.allocatable for each in nodes}
    most = {name: max(size.get(name, Quantity(0)) for size in sizes) for name in requests}
    short = next((name for name in requests if requests[name] > most[name]), None)
    amounts = ", ".join(f"{each} {name}" for name, each in requests.items() if short in (None, name))
    has = "all of that" if not short else f"more than {most[short]}" if most[short] else "any"
    return warning(
        "pod-larger-than-nodes",
        pods,
        f"each pod of {pods.name} needs {amounts}, and no node of {_of_flavors(pods)} has {has}, "
        "so the job holds quota while its pods stay Pending",
        "use more and smaller pods, or a flavor with larger nodes",
        resource=short,
        needed=requests.get(short or ""),
        given=most.get(short or ""),
    )


def _tainted(pods: PodSet, nodes: Sequence[Node], taint: Taint | None, where: str) -> Finding:
    names = first_few((each.name for each in nodes), 3)
    if pods.assigned.placement:
        fix = f"end the topology's levels with {HOSTNAME}, so that Kueue looks at taints"
    else:
        fix = "add the taint to the flavor's tolerations or nodeTaints"
    message = (
        f"{pods.name} does not tolerate the taint {taint} of node {names}, {where}. "
        "Kueue does not count that taint, so pods stay Pending"
    )
    return warning("taint-not-counted", pods, message, f"tolerate the taint, or {fix}")
