"""The objects that describe a cluster, read together."""

import copy
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import filterfalse
from typing import Any

import attrs

from accelsched import quota
from accelsched.errors import Fault
from accelsched.manifests._documents import Documents, Object, Objects
from accelsched.manifests._kueue import nodes as _nodes
from accelsched.manifests._kueue import queues as _queues
from accelsched.manifests._kueue.configuration import find_configuration
from accelsched.manifests._kueue.context import CONTEXT_KINDS, JobContext
from accelsched.manifests._kueue.observed import Observed
from accelsched.manifests._kueue.records import lacks_cluster_queue, read_record
from accelsched.manifests._kueue.workloads import read_workloads
from accelsched.manifests._reading.applied import differs
from accelsched.manifests._reading.complete import Completeness, is_dump_record
from accelsched.manifests._reading.fields import Reading, present
from accelsched.manifests._submission.outcome import unreadable
from accelsched.manifests._submission.scope import Scopes


class Setup:
    """A cluster's queues, settings, nodes and Workloads. An object with a fault may be missing from them.

    The arguments are those of `read`, and `skim_finished`. That is for a caller that has no use for what
    finished Workloads asked for. In many dumps, most Workloads have finished.

    Attributes:
        reading: Has the faults, and is left for the caller to finish.
        is_live: Whether the queues come from a cluster, and not from a repository.
        unreadable: The Workloads that a cluster has stored and that have faults, with those faults.
        roots: For each cohort, the one at the top of its tree.
        records: The status of each ClusterQueue that has one.
        local_records: The status of each LocalQueue whose ClusterQueue has none.
        without_cluster_queue: The LocalQueues that report that their ClusterQueue does not exist.
        lacks_pods: Whether the Nodes come from a cluster, and the Pods on them were left out.
        uses_nodes: Whether some flavor has a topology. If none has, Nodes and their Pods are not read.
        bound: The Pods that take room on the Nodes.
    """

    def __init__(
        self,
        documents: Documents,
        *,
        namespace: str = "default",
        ignore_keys: Iterable[str] = (),
        assume_checks_active: bool = True,
        complete: bool | Iterable[str] = False,
        quota_only: bool = False,
        skim_finished: bool = False,
    ) -> None:
        self._skim_finished = skim_finished
        self.reading = Reading(ignore_keys)
        self.objects = objects = Objects(documents, self.reading, namespace)
        self.assume_checks_active, kinds = assume_checks_active, objects.by_kind
        dumps = [each for each in objects.others if is_dump_record(each.version, each.kind)]
        if dumps:
            objects.others = [each for each in objects.others if not is_dump_record(each.version, each.kind)]
        self.complete = Completeness(complete, (each.manifest for each in dumps))
        self.is_live = any(each.is_stored for each in (*kinds["ClusterQueue"], *kinds["LocalQueue"]))
        self._changed = {
            (kind, each.name)
            for kind in ("ClusterQueue", "Cohort", "ResourceFlavor", "Namespace")
            for each in kinds[kind]
            if self._is_change(each)
        }
        self.configuration = find_configuration(objects)
        self._knows_settings = self.configuration.source is not None or self.complete.has("ConfigMap")
        self.context = JobContext(
            (each.manifest for _, kind in sorted(CONTEXT_KINDS) for each in kinds[kind]),
            namespace,
            self.complete,
            self.configuration.devices if self._knows_settings else None,
        )
        self.namespaces = {each.name: _queues.read_namespace(each) for each in kinds["Namespace"]}
        self.flavors = present(map(_queues.read_flavor, kinds["ResourceFlavor"]))
        self.topologies = present(map(_nodes.read_topology, kinds["Topology"]))
        self.uses_nodes = not quota_only and any(flavor.topology for flavor in self.flavors)
        nodes = kinds["Node"] if self.uses_nodes else []
        self.bound = list(_nodes.bound_pods(objects)) if nodes else []
        self.nodes = _nodes.nodes_with(nodes, filterfalse(_nodes.is_placed_by_kueue, self.bound))
        has_pods = self.complete.has("Pod") or (self.bound and "Pod" not in self.complete.forbidden)
        self.lacks_pods = not has_pods and any(each.is_stored for each in nodes)
        self.checks = [
            _queues.read_check(each, assume_active=assume_checks_active) for each in kinds["AdmissionCheck"]
        ]
        self.cohorts = present(map(_queues.read_cohort, kinds["Cohort"]))
        self.queues = present(
            _queues.read_cluster_queue(each, self.configuration.gates) for each in kinds["ClusterQueue"]
        )
        self.roots = _cohort_roots(self.queues, self.cohorts)
        self.records = {
            each.name: read_record(each) for each in kinds["ClusterQueue"] if _queues.has_status(each)
        }
        self.local_records = {
            each.key: read_record(each)
            for each in kinds["LocalQueue"]
            if each.manifest.has("status")
            and each.manifest.child("spec").text("clusterQueue", "") not in self.records
        }
        self.without_cluster_queue = {each.key for each in kinds["LocalQueue"] if lacks_cluster_queue(each)}
        self.settings = self._settings(quota_only)
        self.local_queues = present(map(_queues.read_local_queue, kinds["LocalQueue"]))
        self.scopes = self._scopes(kinds["Namespace"])
        self.unreadable: dict[Object, list[Fault]] = {}
        self.workloads = self._read_workloads(kinds["Workload"])

    def _read_workloads(self, sources: Sequence[Object]) -> tuple[Observed, ...]:
        """One that the cluster has accepted is never an error: a fault makes just its own answer unknown."""
        found = []
        read = read_workloads(sources, self.context, self.configuration, skim_finished=self._skim_finished)
        for source, observed, faults in read:
            if faults and not self._is_accepted(source):
                self.reading.faults += faults
            elif faults and not (observed and observed.state == "finished"):  # That holds no quota.
                self.unreadable[source] = faults
                observed = observed and _with_gaps(observed, unreadable(faults, source.key))
            if observed is not None:
                found.append(observed)
        return tuple(found)

    def _is_accepted(self, workload: Object) -> bool:
        """A uid alone proves nothing: people write one to fix the order of equal Workloads."""
        return workload.metadata.has("resourceVersion") or (workload.is_stored and self.is_live)

    def alternatives(self, namespaces: Iterable[str]) -> Iterator["Setup"]:
        """The setup for each other outcome of Kueue's random choice among these namespaces' LimitRanges."""
        for context in self.context.alternatives(namespaces):
            other = copy.copy(self)
            other.context = context
            other.workloads = other._read_workloads([each.source for each in self.workloads])
            yield other

    def _settings(self, quota_only: bool) -> quota.Settings:
        """With no Configuration, a share in a queue's status shows that fair sharing is on."""
        settings = self.configuration.settings
        if self.configuration.source is None and any(
            each.share is not None for each in self.records.values()
        ):
            settings = attrs.evolve(settings, fair_sharing=True)
        return attrs.evolve(settings, without_nodes="quota-only") if quota_only else settings

    def _scopes(self, namespaces: Sequence[Object]) -> Scopes:
        """Namespaces are often made outside a repository, so a LocalQueue is proof enough of one."""
        deleted = {each.name for each in namespaces if each.metadata.has("deletionTimestamp")}
        existing = {"default", *self.namespaces, *(each.namespace for each in self.local_queues)}
        are_known = bool(namespaces) and self.complete.has("Namespace")
        return Scopes(
            self.configuration, self.context, self.namespaces, deleted, existing if are_known else None
        )

    def parts(self) -> dict[str, Any]:
        """The arguments of `quota.Cluster` as the objects give them, with the Workloads that run or wait."""
        return dict(  # noqa: C408
            queues=tuple(self._marked_queues()),
            flavors=self.flavors,
            cohorts=self.cohorts,
            local_queues=self.local_queues,
            checks=self.checks,
            namespaces=tuple(self.namespaces.values()),
            topologies=self.topologies,
            nodes=self.nodes,
            settings=self.settings,
            running=[each.reservation for each in self.workloads if each.reservation is not None],
            waiting=[each.workload for each in self.workloads if each.state == "waiting"],
            parked=tuple(self._parked()),
        )

    def cluster(self) -> quota.Cluster:
        """The cluster with nothing but the objects given. `Evidence` has the one that answers rest on."""
        return quota.Cluster(**self.parts())

    def _is_change(self, each: Object) -> bool:
        """Whether an object is a manifest that adds to a live cluster, or alters what that holds."""
        if each.applied_to is None:
            return self.is_live and not each.is_stored and each.kind in ("ClusterQueue", "Cohort")
        path = ("metadata", "labels") if each.kind == "Namespace" else ("spec",)
        return differs(each.applied_to.manifest, each.manifest, path)

    def _woken(self) -> set[str]:
        """The cluster queues that a change reaches: all of each tree in which something is changed."""
        trees = {self.roots[name] for kind, name in self._changed if kind == "Cohort" and name in self.roots}
        changed = [
            queue
            for queue in self.queues
            if ("ClusterQueue", queue.name) in self._changed
            or any(("ResourceFlavor", name) in self._changed for name in queue.flavor_names)
        ]
        trees.update(self.roots[queue.cohort] for queue in changed if queue.cohort)
        peers = (queue for queue in self.queues if queue.cohort and self.roots[queue.cohort] in trees)
        return {queue.name for queue in (*changed, *peers)}

    def _parked(self) -> Iterator[str]:
        """The Workloads that Kueue has turned down, and that no change in the input wakes."""
        quiet = self.records.keys() - self._woken()
        reported = {
            each.key
            for each in self.local_queues
            if each.cluster_queue in quiet and ("Namespace", each.namespace) not in self._changed
        }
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
            if queue.usage_based and not self._knows_settings and fed_by[queue.name] > 1:
                gap = quota.Obstacle("usage-settings-absent", owner=queue.name)
                queue = attrs.evolve(queue, gaps=(*queue.gaps, gap))
            yield attrs.evolve(queue, unmodelled=(*queue.unmodelled, *marks)) if marks else queue


def _with_gaps(observed: Observed, gaps: Iterable[quota.Obstacle]) -> Observed:
    workload = attrs.evolve(observed.workload, gaps=gaps)
    held = observed.reservation and attrs.evolve(observed.reservation, workload=workload)
    return attrs.evolve(observed, workload=workload, reservation=held)


def _cohort_roots(queues: Iterable[quota.ClusterQueue], cohorts: Iterable[quota.Cohort]) -> dict[str, str]:
    parents = {each.name: each.parent for each in cohorts}
    roots = {}
    for name in {*parents, *(each.cohort for each in queues if each.cohort)}:
        root, seen = name, {name}
        while (parent := parents.get(root)) and parent not in seen:
            seen.add(root := parent)
        roots[name] = root
    return roots
