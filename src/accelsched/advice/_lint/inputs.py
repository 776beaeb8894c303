"""What lint looks at: the objects, and each quota with its field. A finding gets its object and file here."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping
from functools import cached_property
from typing import Any, NamedTuple

import attrs

from accelsched import quota
from accelsched._checks import first_few, suggestion
from accelsched.findings import Finding, Severity
from accelsched.manifests._internal import Completeness, Object, lacks_cluster_queue, read_record
from accelsched.quota._internal import QuotaFigures, quota_holders
from accelsched.resources import Quantity

_MAX_COMPARISONS = 5000
"""The most names that all "did you mean" hints may compare. Unbounded, they would take quadratic time."""
EVERY_POD = ("cpu", "memory", "pods")
"""What nearly every pod is charged, if its queue covers it."""


class Ref(NamedTuple):
    """An object's kind, and its `name` or `namespace/name`."""

    kind: str
    name: str

    @staticmethod
    def to(each: Object) -> "Ref":
        return Ref(each.kind, each.key.removeprefix("/"))

    def __str__(self) -> str:
        return f"{self.kind}/{self.name}"


def named(names: Iterable[str]) -> str:
    """The first three distinct names, for a message."""
    return first_few(dict.fromkeys(names), 3)


def flavor_paths(groups: Iterable[quota.ResourceGroup]) -> Iterator[tuple[str, quota.FlavorQuotas]]:
    """Each flavor of a queue or cohort, with its field."""
    for i, group in enumerate(groups):
        for j, flavor in enumerate(group.flavors):
            yield f"spec.resourceGroups[{i}].flavors[{j}]", flavor


class LintInput:
    """A cluster, and the objects from which it was read.

    Attributes:
        complete: The kinds of which an object that is not in the input does not exist.
        objects: Empty for a cluster that was built by hand.
        assumptions: What could not be checked, in words.
    """

    def __init__(
        self, cluster: quota.Cluster, objects: Iterable[Object] = (), *, complete: Completeness
    ) -> None:
        self.cluster, self.complete = cluster, complete
        self.objects = {Ref.to(each): each for each in objects}
        self.assumptions: list[str] = []
        self._hints: dict[tuple[str, str], str] = {}
        self._comparisons = 0

    @cached_property
    def local_queues_of(self) -> Mapping[str, list[quota.LocalQueue]]:
        """The local queues that point at each cluster queue."""
        found: dict[str, list[quota.LocalQueue]] = {}
        for each in self.cluster.local_queues.values():
            found.setdefault(each.cluster_queue, []).append(each)
        return found

    @cached_property
    def lone_cohorts(self) -> Collection[str]:
        """The cohorts with one member, no parent and no quota."""
        cohorts = self.cluster.cohorts.values()
        members = Counter(each.cohort for each in self.cluster.queues.values())
        members.update(each.parent for each in cohorts)
        more = {each.name for each in cohorts if each.parent or each.resource_groups}
        return {name for name, count in members.items() if name and count == 1 and name not in more}

    def why_closed(self, queue: quota.ClusterQueue) -> str:
        """Why no job is meant to reach the queue; empty if one may."""
        if queue.name in self.local_queues_of:
            return ""
        if queue.namespace_selector is None:
            return "it has no namespaceSelector"
        return "no LocalQueue points at it" if self.complete.has("LocalQueue") and self.objects else ""

    def is_v1beta1(self, ref: Ref) -> bool:
        return ref in self.objects and self.objects[ref].is_v1beta1

    def assume(self, text: str, names: Collection[str]) -> None:
        """Add an assumption that ends in the first few of `names`, unless there are none."""
        if names:
            self.assumptions.append(f"{text}: {named(names)}")

    def hint(self, absent: Ref, known: Collection[str]) -> str:
        """Return "; did you mean ...?" if another of the known names is near."""
        if absent not in self._hints and self._comparisons < _MAX_COMPARISONS:
            self._comparisons += len(known)
            self._hints[absent] = suggestion(absent.name, (each for each in known if each != absent.name))
        return self._hints.get(absent, "")

    def place(self, ref: Ref, finding: Finding) -> Finding:
        """The finding, with its object and file."""
        each = self.objects.get(ref)
        return attrs.evolve(finding, object=str(ref), file=each.manifest.file if each else "")

    def find(
        self, code: str, severity: Severity, ref: Ref, path: str, message: str, fix: str, **numbers: Any
    ) -> Finding:
        return self.place(ref, Finding(code, severity, path, message, fix, **numbers))

    def missing(
        self, code: str, ref: Ref, path: str, absent: Ref, known: Collection[str], so: str
    ) -> Finding:
        """A finding for a reference to an absent object. It is only a warning if that may exist elsewhere."""
        hint, fix = self.hint(absent, known), f"correct the name, or add the {absent.kind}"
        what = f"{absent.kind} {absent.name}"
        if self.complete.has(absent.kind, absent.name.rpartition("/")[0]) or self._is_reported(ref, absent):
            return self.find(code, "error", ref, path, f"there is no {what}, so {so}", fix + hint)
        message = f"{what} is not in the input; unless it exists elsewhere, {so}"
        return self.find(code, "warning", ref, path, message, fix + hint)

    def _is_reported(self, ref: Ref, absent: Ref) -> bool:
        """Whether a live queue's own status says that it misses the object."""
        if ref.kind not in ("ClusterQueue", "LocalQueue") or ref not in self.objects:
            return False
        queue = self.objects[ref]
        return (
            lacks_cluster_queue(queue) if ref.kind == "LocalQueue" else read_record(queue).misses(absent.name)
        )


class ListedQuota(NamedTuple):
    """One resource on one flavor, as a queue or cohort lists it. `nominal` is in the engine's units."""

    flavor: str
    resource: str
    path: str
    spec: quota.Quota
    nominal: int
    figures: QuotaFigures

    def quantity(self, amount: int) -> Quantity:
        return Quantity.from_amount(self.resource, amount)

    def __str__(self) -> str:
        return f"{self.spec.nominal} {self.resource} on {self.flavor}"


class Pool(NamedTuple):
    """A queue or cohort. `flavors` has its quotas for each flavor, under the path of the flavor's field."""

    ref: Ref
    spec: quota.ClusterQueue | quota.Cohort
    parent: str | None
    provisioned: frozenset[str]
    flavors: dict[str, list[ListedQuota]]

    @property
    def quotas(self) -> list[ListedQuota]:
        return [listed for quotas in self.flavors.values() for listed in quotas]


def pools_of(inputs: LintInput) -> Iterator[Pool]:
    """The queues and cohorts of the cluster, except those in or below a cycle of cohorts."""
    open_queues = {name for name, each in inputs.cluster.queues.items() if not inputs.why_closed(each)}
    for spec, parent, figures, provisioned in quota_holders(inputs.cluster, open_queues):
        flavors: dict[str, list[ListedQuota]] = {}
        for path, flavor in flavor_paths(spec.resource_groups):
            for index, (name, own) in enumerate(flavor.resources):
                pair, field = (flavor.name, name), f"{path}.resources[{index}]"
                listed = ListedQuota(*pair, field, own, own.nominal.amount(name), figures[pair])
                flavors.setdefault(path, []).append(listed)
        yield Pool(Ref(type(spec).__name__, spec.name), spec, parent, provisioned, flavors)
