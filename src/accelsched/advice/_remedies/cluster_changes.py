"""The changes that take an administrator. Each `apply` gives the changed cluster."""

import attrs

from accelsched._checks import first_few
from accelsched._frozen import FrozenMap, text_map
from accelsched.advice._remedies.job_changes import Actor
from accelsched.gang import LabelSelector
from accelsched.quota import Cluster, FlavorQuotas, Namespace, Preemption, Quota, ResourceGroup
from accelsched.quota._internal import QuotaField
from accelsched.resources import ResourceMap
from accelsched.resources._internal import NO_RESOURCES, resource_map

_WORDS: dict[QuotaField, str] = {
    "nominal": "nominal quota",
    "borrowing_limit": "borrowing limit",
    "lending_limit": "lending limit",
}


@attrs.frozen
class _ByAdministrator:
    actor: Actor = attrs.field(default="administrator", init=False, repr=False)


@attrs.frozen
class RaiseQuota(_ByAdministrator):
    """Raise one field of a cluster queue's or cohort's quotas on a flavor.

    Attributes:
        field: The attribute of `quota.Quota`.
        to: The new value for each resource that needs one.
        was: The values that these replace.
        unit: The step of the search for each resource. One step less than `to` would not let the job in.
    """

    field: QuotaField
    owner: str
    flavor: str
    to: ResourceMap = attrs.field(converter=resource_map)
    was: ResourceMap = attrs.field(converter=resource_map)
    unit: ResourceMap = attrs.field(default=NO_RESOURCES, converter=resource_map, kw_only=True)
    is_cohort: bool = attrs.field(default=False, kw_only=True)

    def apply(self, cluster: Cluster) -> Cluster:
        """The cluster with the new values."""
        owner = cluster.cohorts[self.owner] if self.is_cohort else cluster.queues[self.owner]
        for resource, amount in self.to.items():
            owner = owner.with_quota(self.flavor, resource, **{str(self.field): amount})
        return cluster.replace(owner)

    def __str__(self) -> str:
        owner = f"{'cohort' if self.is_cohort else 'cluster queue'} {self.owner}"
        amounts = ", ".join(f"{name} from {self.was[name]} to {each}" for name, each in self.to.items())
        return f"raise the {_WORDS[self.field]} of {owner} on {self.flavor}: {amounts}"


@attrs.frozen
class CoverResource(_ByAdministrator):
    """Add a resource to a cluster queue's resource group, the one at index `group`."""

    queue: str
    resource: str
    group: int

    def apply(self, cluster: Cluster) -> Cluster:
        """The cluster with a nominal quota of 0 for it on each flavor of that group."""
        queue = cluster.queues[self.queue]
        groups = list(queue.resource_groups)
        old = groups[self.group]
        flavors = (
            FlavorQuotas(each.name, (*each.resources, (self.resource, Quota(0)))) for each in old.flavors
        )
        groups[self.group] = ResourceGroup((*old.covered_resources, self.resource), flavors)
        return cluster.replace(attrs.evolve(queue, resource_groups=groups))

    def __str__(self) -> str:
        return f"add {self.resource} to the covered resources of cluster queue {self.queue}"


@attrs.frozen
class SelectNamespace(_ByAdministrator):
    """Give a cluster queue a namespace selector that takes in `namespace`, and no other new one."""

    queue: str
    namespace: str | None
    selector: LabelSelector

    def apply(self, cluster: Cluster) -> Cluster:
        """The cluster with that selector."""
        return cluster.replace(attrs.evolve(cluster.queues[self.queue], namespace_selector=self.selector))

    def __str__(self) -> str:
        tests = "; ".join(map(str, self.selector.requirements)) or "{}"
        return f"set the namespaceSelector of cluster queue {self.queue} to {tests}"


@attrs.frozen
class LabelNamespace(_ByAdministrator):
    """Give a namespace the labels that a cluster queue selects."""

    namespace: str
    labels: FrozenMap[str, str] = attrs.field(converter=text_map)

    def apply(self, cluster: Cluster) -> Cluster:
        """The cluster with the namespace labelled."""
        labels = {**cluster.namespaces[self.namespace].labels, **self.labels}
        return cluster.replace(Namespace(self.namespace, labels))

    def __str__(self) -> str:
        labels = ", ".join(f"{key}={value}" for key, value in self.labels.items())
        return f"label namespace {self.namespace} with {labels}"


@attrs.frozen
class Resume(_ByAdministrator):
    """Lift the stop policy of a cluster queue, or of the local queue `namespace/name`."""

    queue: str
    is_local: bool = attrs.field(default=False, kw_only=True)

    def apply(self, cluster: Cluster) -> Cluster:
        """The cluster with the queue running."""
        queue = cluster.local_queues[self.queue] if self.is_local else cluster.queues[self.queue]
        return cluster.replace(attrs.evolve(queue, stop_policy="None"))

    def __str__(self) -> str:
        return f"set the stopPolicy of {'local' if self.is_local else 'cluster'} queue {self.queue} to None"


@attrs.frozen
class AllowPreemption(_ByAdministrator):
    """Give a cluster queue the preemption policies `to`, where it has `was`."""

    queue: str
    to: Preemption
    was: Preemption

    @property
    def fields(self) -> FrozenMap[str, str]:
        """The new value of each field of `spec.preemption` that changes."""
        changes = {
            "withinClusterQueue": (self.was.within_queue, self.to.within_queue),
            "reclaimWithinCohort": (self.was.reclaim_within_cohort, self.to.reclaim_within_cohort),
            "borrowWithinCohort.policy": (self.was.borrow_within_cohort, self.to.borrow_within_cohort),
        }
        return FrozenMap({field: new for field, (old, new) in changes.items() if old != new})

    def apply(self, cluster: Cluster) -> Cluster:
        """The cluster with those policies."""
        return cluster.replace(attrs.evolve(cluster.queues[self.queue], preemption=self.to))

    def __str__(self) -> str:
        fields = " and ".join(f"preemption.{field} to {value}" for field, value in self.fields.items())
        return f"set {fields} in cluster queue {self.queue}"


@attrs.frozen
class Finish(_ByAdministrator):
    """Wait for running workloads to finish, or end them."""

    workloads: tuple[str, ...]

    def apply(self, cluster: Cluster) -> Cluster:
        """The cluster without them."""
        return cluster.release(*self.workloads)

    def __str__(self) -> str:
        return f"wait for {first_few(self.workloads)} to finish"
