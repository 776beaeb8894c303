"""The objects that describe a cluster, read together."""

from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import filterfalse

import attrs

from accelsched import quota
from accelsched.manifests._documents import Documents, Objects
from accelsched.manifests._kueue import nodes as _nodes
from accelsched.manifests._kueue import queues as _queues
from accelsched.manifests._kueue.configuration import find_configuration
from accelsched.manifests._kueue.context import CONTEXT_KINDS, JobContext
from accelsched.manifests._kueue.workloads import read_workload
from accelsched.manifests._reading.fields import Reading, present
from accelsched.quota._internal import USAGE_ORDER


class Setup:
    """A cluster's queues, settings, nodes and Workloads. An object with a fault may be missing from them.

    Attributes:
        uses_nodes: Whether some flavor has a topology. If none has, Nodes and their Pods are not read.
        bound: The Pods that take room on the Nodes.
    """

    def __init__(self, objects: Objects, namespace: str, assume_checks_active: bool) -> None:
        kinds = objects.by_kind
        self.configuration = find_configuration(objects)
        self.context = JobContext(
            (each.manifest for _, kind in sorted(CONTEXT_KINDS) for each in kinds[kind]), namespace
        )
        self.namespaces = {each.name: _queues.read_namespace(each) for each in kinds["Namespace"]}
        self.flavors = present(map(_queues.read_flavor, kinds["ResourceFlavor"]))
        self.topologies = present(map(_nodes.read_topology, kinds["Topology"]))
        self.uses_nodes = any(flavor.topology for flavor in self.flavors)
        nodes = kinds["Node"] if self.uses_nodes else []
        self.bound = list(_nodes.bound_pods(objects)) if nodes else []
        self.nodes = _nodes.nodes_with(nodes, filterfalse(_nodes.is_placed_by_kueue, self.bound))
        self.checks = [
            _queues.read_check(each, assume_active=assume_checks_active) for each in kinds["AdmissionCheck"]
        ]
        self.cohorts = present(map(_queues.read_cohort, kinds["Cohort"]))
        self.queues = present(
            _queues.read_cluster_queue(each, self.configuration.gates) for each in kinds["ClusterQueue"]
        )
        self._reported = {each.name for each in kinds["ClusterQueue"] if _queues.has_status(each)}
        self.local_queues = present(map(_queues.read_local_queue, kinds["LocalQueue"]))
        self.workloads = present(
            read_workload(each, self.context, self.configuration) for each in kinds["Workload"]
        )

    def cluster(self) -> quota.Cluster:
        """The cluster, with the Workloads that hold quota or wait for it."""
        return quota.Cluster(
            tuple(self._marked_queues()),
            flavors=self.flavors,
            cohorts=self.cohorts,
            local_queues=self.local_queues,
            checks=self.checks,
            namespaces=tuple(self.namespaces.values()),
            topologies=self.topologies,
            nodes=self.nodes,
            settings=self.configuration.settings,
            running=[each.reservation for each in self.workloads if each.reservation is not None],
            waiting=[each.workload for each in self.workloads if each.state == "waiting"],
            parked=self._parked(),
        )

    def _parked(self) -> Iterator[str]:
        """The Workloads that Kueue has turned down. Applying a queue that has no status yet wakes them."""
        reported = {each.key for each in self.local_queues if each.cluster_queue in self._reported}
        for each in self.workloads:
            if (
                each.state == "waiting"
                and each.turned_down
                and f"{each.source.namespace}/{each.workload.queue}" in reported
            ):
                yield each.workload.key

    def _marked_queues(self) -> Iterator[quota.ClusterQueue]:
        """The queues, each with the unmodelled features that reach it."""
        placed = {flavor.name for flavor in self.flavors if flavor.topology}
        fed_by = Counter(each.cluster_queue for each in self.local_queues)
        for queue in self.queues:
            uses = {
                "cohort": queue.cohort,
                "flavors": any(len(group.flavors) > 1 for group in queue.resource_groups),
                "topology": placed.intersection(queue.flavor_names),
            }
            marks = [
                gate for scope, gates in self.configuration.gates.items() if uses.get(scope) for gate in gates
            ]
            if queue.usage_based and self.configuration.source is None and fed_by[queue.name] > 1:
                marks.append(USAGE_ORDER)
            yield attrs.evolve(queue, unmodelled=(*queue.unmodelled, *marks)) if marks else queue


def read_cluster(
    documents: Documents,
    *,
    namespace: str = "default",
    ignore_keys: Iterable[str] = (),
    assume_checks_active: bool = True,
) -> quota.Cluster:
    """Read a cluster's queues, settings and Workloads. It is the `cluster` of `read`, with jobs passed over.

    Raises:
        InvalidInputError: With every fault of every object.
    """
    reading = Reading(ignore_keys)
    setup = Setup(Objects(documents, reading, namespace), namespace, assume_checks_active)
    reading.finish()
    return setup.cluster()
