"""A remedy's changes as edits to the manifests of the job and of its queues."""

from collections.abc import Iterable, Iterator
from typing import Any, TypeVar

import attrs

from accelsched._frozen import FrozenMap
from accelsched.advice._remedies import cluster_changes as by_administrator
from accelsched.advice._remedies import job_changes as by_owner
from accelsched.advice._remedies.edit import Edit
from accelsched.advice._remedies.remedy import AdministratorChange, Case, OwnerChange, Remedy
from accelsched.gang import PodShape, Requirement, TopologyRequest
from accelsched.manifests._internal import (
    KUEUE,
    QUEUE_LABEL,
    JobSource,
    RoleSource,
    Size,
    Steps,
    topology_annotations,
)
from accelsched.quota import Cluster, Workload
from accelsched.quota._internal import QUOTA_FIELDS

T = TypeVar("T")

_REQUIRED_AFFINITY = ("affinity", "nodeAffinity", "requiredDuringSchedulingIgnoredDuringExecution")


def source_of_workload(workload: Workload) -> JobSource:
    """The fields of a Workload that belongs to no job."""
    roles = {}
    for index, group in enumerate(workload.gang.groups):
        pod_set = ("spec", "podSets", index)
        size = Size((*pod_set, "count"), removed=((*pod_set, "minCount"),) if group.min_count else ())
        roles[group.name] = RoleSource(
            marks=None,
            spec=(*pod_set, "template", "spec"),
            size=size,
            real=None,
        )
    return JobSource(roles=FrozenMap(roles))


@attrs.frozen
class JobManifest:
    """The object that a job's owner edits.

    Attributes:
        source: Where its fields are; `None` if its manifest was not given.
        has_workload_classes: Whether the priority classes on offer are WorkloadPriorityClasses.
    """

    kind: str
    key: str
    source: JobSource | None
    has_workload_classes: bool

    def with_edits(self, remedy: Remedy, case: Case) -> Remedy:
        """The remedy with its edits, or with none if some field that must change is not in the input."""
        cluster, workload, edits = case.cluster, case.workload, dict[Edit, None]()
        counts = []
        for change in remedy.changes:
            known = len(edits)
            if isinstance(change, OwnerChange):
                before, workload = workload, change.apply(workload)
                try:
                    edits |= dict.fromkeys(self._of_job(change, before, workload))
                except _NoFieldError:
                    return remedy
            elif not isinstance(change, by_administrator.Finish):
                cluster = change.apply(cluster)
                edits |= dict.fromkeys(_of_cluster(change, cluster))
            counts.append(len(edits) - known)
        return attrs.evolve(remedy, edits=tuple(edits), edit_counts=tuple(counts))

    def _edit(self, path: Steps, value: Any = None, action: Any = "set") -> Edit:
        return Edit(f"{self.kind}/{self.key}", path, value, "remove" if value is None else action)

    def _edits(
        self, part: JobSource | RoleSource, path: Steps, value: Any = None, action: Any = "set"
    ) -> list[Edit]:
        """One edit for each object that holds this part of the job."""
        edit = self._edit(path, value, action)
        return [attrs.evolve(edit, object=each) for each in part.holders] or [edit]

    def _of_job(self, change: OwnerChange, before: Workload, after: Workload) -> Iterator[Edit]:
        is_workload = self.kind == "Workload"
        if isinstance(change, by_owner.Activate):
            yield Edit(f"Workload/{before.key}", ("spec", "active"), True)
            return
        source = _known(self.source)
        match change:
            case by_owner.MoveQueue(queue):
                yield from self._edits(
                    source, ("spec", "queueName") if is_workload else (*source.labels, QUEUE_LABEL), queue
                )
            case by_owner.RaisePriority(_, priority) if is_workload:
                yield self._edit(("spec", "priority"), priority)
            case by_owner.RaisePriority(name) if self.has_workload_classes:
                yield from self._edits(source, (*source.labels, f"{KUEUE}priority-class"), name)
            case by_owner.RaisePriority(name) if source.priority_class:
                yield self._edit(source.priority_class, name)
            case by_owner.RaisePriority(name):
                for role in _known([each for each in source.roles.values() if each.spec is not None] or None):
                    yield from self._edits(role, (*_known(role.spec), "priorityClassName"), name)
            case by_owner.Shrink(group, count):
                yield from self._cut(_known(_known(source.roles.get(group)).size), count)
            case by_owner.Tolerate(group, taint):
                toleration = {"key": taint.key, "value": taint.value, "effect": taint.effect}
                role = _known(source.roles.get(group))
                path = (*_known(role.spec), "tolerations")
                yield from self._edits(role, path, {k: v for k, v in toleration.items() if v}, "add")
            case _:
                for old, new in zip(before.gang.groups, after.gang.groups, strict=True):
                    if old != new:
                        role = _known(source.roles.get(old.name))
                        yield from self._selectors(role, old.pod, new.pod)
                        yield from self._topology(role, old.topology, new.topology)

    def _cut(self, size: Size, count: int) -> Iterator[Edit]:
        value = count // size.pods_each + size.others
        yield self._edit(size.field, value)
        yield from (self._edit(field, value) for field, was in size.bounded if was > value)
        yield from map(self._edit, size.removed)

    def _selectors(self, role: RoleSource, old: PodShape, new: PodShape) -> Iterator[Edit]:
        for key in old.node_selector:
            if key not in new.node_selector:
                yield from self._edits(role, (*_known(role.spec), "nodeSelector", key))
        if new.affinity is not None and old.affinity != new.affinity:
            terms = [
                {
                    key: _tests(tests)
                    for key, tests in (
                        ("matchExpressions", each.match_expressions),
                        ("matchFields", each.match_fields),
                    )
                    if tests
                }
                for each in new.affinity.node_terms
            ]
            yield from self._edits(
                role,
                (*_known(role.spec), *_REQUIRED_AFFINITY),
                {"nodeSelectorTerms": terms} if terms else None,
            )

    def _topology(
        self, role: RoleSource, old: TopologyRequest | None, new: TopologyRequest | None
    ) -> Iterator[Edit]:
        was, now = topology_annotations(old), topology_annotations(new)
        if self.kind == "Workload" and was != now:
            request = new or TopologyRequest()
            fields = {"preferred": request.preferred, "unconstrained": request.unconstrained}
            if request.slices or request.group:
                raise _NoFieldError
            yield self._edit(
                (*_known(role.spec)[:3], "topologyRequest"), {k: v for k, v in fields.items() if v} or None
            )
            return
        for key in {**was, **now}:
            if was.get(key) != now.get(key):
                yield from self._edits(role, (*_known(role.marks), "annotations", key), now.get(key))


class _NoFieldError(Exception):
    """The field that a change needs is not in the input."""


def _known(value: T | None) -> T:
    if value is None:
        raise _NoFieldError
    return value


def _tests(tests: Iterable[Requirement]) -> list[dict[str, Any]]:
    return [
        {"key": each.key, "operator": each.operator, **({"values": each.values} if each.values else {})}
        for each in tests
    ]


def _of_cluster(change: AdministratorChange, changed: Cluster) -> Iterator[Edit]:
    """The edits that lead to the changed cluster."""
    match change:
        case by_administrator.RaiseQuota(field, owner, flavor, to):
            kind, pool = (
                ("Cohort", changed.cohorts[owner])
                if change.is_cohort
                else ("ClusterQueue", changed.queues[owner])
            )
            paths = {
                resource: ("spec", "resourceGroups", i, "flavors", j, "resources", k, QUOTA_FIELDS[field])
                for i, group in enumerate(pool.resource_groups)
                for j, each in enumerate(group.flavors)
                for k, (resource, _) in enumerate(each.resources)
                if each.name == flavor
            }
            yield from (Edit(f"{kind}/{owner}", paths[name], str(amount)) for name, amount in to.items())
        case by_administrator.CoverResource(queue, resource, index):
            owner, top = f"ClusterQueue/{queue}", ("spec", "resourceGroups", index)
            yield Edit(owner, (*top, "coveredResources"), resource, "add")
            for j in range(len(changed.queues[queue].resource_groups[index].flavors)):
                yield Edit(
                    owner, (*top, "flavors", j, "resources"), {"name": resource, "nominalQuota": "0"}, "add"
                )
        case by_administrator.SelectNamespace(queue, _, selector):
            parts = {
                "matchLabels": selector.match_labels,
                "matchExpressions": _tests(selector.match_expressions),
            }
            yield Edit(
                f"ClusterQueue/{queue}", ("spec", "namespaceSelector"), {k: v for k, v in parts.items() if v}
            )
        case by_administrator.LabelNamespace(namespace, labels):
            yield from (
                Edit(f"Namespace/{namespace}", ("metadata", "labels", k), v) for k, v in labels.items()
            )
        case by_administrator.Resume(queue):
            yield Edit(
                f"{'Local' if change.is_local else 'Cluster'}Queue/{queue}", ("spec", "stopPolicy"), "None"
            )
        case by_administrator.AllowPreemption(queue):
            for field_name, value in change.fields.items():
                yield Edit(f"ClusterQueue/{queue}", ("spec", "preemption", *field_name.split(".")), value)
