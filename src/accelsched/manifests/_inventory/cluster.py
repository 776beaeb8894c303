"""The objects that describe a cluster, read together."""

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
from accelsched.manifests._reading.common_fields import KUEUE
from accelsched.manifests._reading.fields import Reading, present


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
        usage_based = self.configuration.usage_based
        self.queues = present(
            _queues.read_cluster_queue(each, usage_based=usage_based) for each in kinds["ClusterQueue"]
        )
        self.local_queues = [_queues.read_local_queue(each) for each in kinds["LocalQueue"]]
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
        )

    def _marked_queues(self) -> Iterator[quota.ClusterQueue]:
        """The queues, with the unmodelled features that reach them through their checks and flavors."""
        remote = {check.name for check in self.checks if check.controller == f"{KUEUE}multikueue"}
        placed = {flavor.name for flavor in self.flavors if flavor.topology}
        gates = self.configuration.gates.get("topology", ())
        for queue in self.queues:
            more = ("MultiKueue",) if any(rule.name in remote for rule in queue.checks) else ()
            marks = (*more, *(gates if placed.intersection(queue.flavor_names) else ()))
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
