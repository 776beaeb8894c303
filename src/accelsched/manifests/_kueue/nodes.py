"""Topologies, Nodes, and the Pods that are bound to them."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator

from accelsched.gang import Node, Topology
from accelsched.gang._internal import MAX_LEVELS
from accelsched.manifests._documents import Documents, Object, Objects
from accelsched.manifests._kinds.pod import ENDED_PHASES, is_pod
from accelsched.manifests._kueue.topology_annotations import PLACEMENT_ANNOTATIONS
from accelsched.manifests._pods.spec import read_labels, read_taints
from accelsched.manifests._pods.templates import read_requests
from accelsched.manifests._reading.fields import Fields, Reading, memoized, present
from accelsched.manifests._reading.schema import conditions, is_true, keys, reference
from accelsched.resources import ResourceMap

_NO_SLOTS = ResourceMap({"pods": 0})
"""To Kueue, a Node that lists no `pods` takes none."""
_RENAMES = {"allocatable": "status.allocatable"}


def read_nodes(documents: Documents, *, ignore_keys: Iterable[str] = ()) -> tuple[Node, ...]:
    """Read the Nodes, each with all the Pods that are bound to it as its `used`. No Kueue object is needed.

    Raises:
        InvalidInputError: With every fault of every Node and bound Pod.
    """
    reading = Reading(ignore_keys)
    objects = Objects(documents, reading, "default")
    nodes = nodes_with(objects.by_kind["Node"], bound_pods(objects))
    reading.finish()
    return nodes


def read_topology(topology: Object) -> Topology | None:
    """Read a Topology."""
    reference(topology.metadata, "name")
    spec = topology.manifest.child("spec").only(keys("levels")).require("levels")
    levels = [
        each.only(keys("nodeLabel")).require("nodeLabel").text("nodeLabel", "")
        for each in spec.children("levels")
    ]
    renames = {
        f"levels[{index}]": f"levels[{index}].nodeLabel" for index in range(min(len(levels), MAX_LEVELS))
    }
    return spec.build(Topology, topology.name, levels, renames=renames)


def bound_pods(objects: Objects) -> Iterator[Object]:
    """The Pods that have a node and have not ended."""
    for each in objects.others:
        if each.is_job and is_pod(each.kind):
            node = each.manifest.child("spec").text("nodeName", "")
            if node and each.manifest.child("status").text("phase", "") not in ENDED_PHASES:
                yield each


def is_placed_by_kueue(pod: Object) -> bool:
    """Whether Kueue counts the Pod through its Workload's topology assignment, and not by itself."""
    return not PLACEMENT_ANNOTATIONS.isdisjoint(pod.metadata.mapping("annotations"))


def ready_condition(node: Object) -> Fields | None:
    """What a Node says of its readiness."""
    return conditions(node.manifest.child("status")).get("Ready")


def nodes_with(nodes: Iterable[Object], pods: Iterable[Object]) -> tuple[Node, ...]:
    """Read Nodes, and charge each with those of the Pods that are bound to it."""
    loads: defaultdict[str, list[ResourceMap]] = defaultdict(list)
    for pod in pods:
        spec = pod.manifest.child("spec")
        loads[spec.text("nodeName", "")].append(read_requests(spec))
    totals: dict[tuple[int, ...], ResourceMap] = {}

    def used(name: str) -> ResourceMap:
        key = tuple(sorted(map(id, loads[name])))
        return totals[key] if key in totals else totals.setdefault(key, _total(loads[name]))

    return present(_read_node(each, used(each.name)) for each in nodes)


def _total(pods: list[ResourceMap]) -> ResourceMap:
    total: Counter[str] = Counter()
    for requests in pods:
        total.update({**requests.amounts(), "pods": 1})
    return ResourceMap.from_amounts(total)


def _read_node(node: Object, used: ResourceMap) -> Node | None:
    spec = node.manifest.child("spec").no_typos(keys("taints unschedulable"))
    status = node.manifest.child("status").no_typos(keys("allocatable conditions"))
    size, marks = status.data.get("allocatable"), spec.data.get("taints")
    is_ready = is_true(ready_condition(node))
    return node.manifest.build(
        Node,
        node.name,
        memoized(status, ("allocatable",), size, lambda: _NO_SLOTS | status.resource_map("allocatable")),
        labels=read_labels(node.metadata),
        taints=memoized(spec, ("taints",), marks, lambda: read_taints(spec)),
        used=used,
        schedulable=is_ready and not spec.boolean("unschedulable", False),
        not_ready=not is_ready,
        renames=_RENAMES,
    )
