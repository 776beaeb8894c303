"""What an administrator configures: flavors, queues, cohorts and their quotas."""

import math
from collections.abc import Iterable, Iterator, Mapping
from typing import Literal, Self, TypeAlias, TypedDict, Unpack, get_args

import attrs

from accelsched._checks import check_choice, check_labels, check_qualified_name, check_unique, shown
from accelsched._frozen import EMPTY, FrozenMap, text_map, texts
from accelsched.errors import Fault, InvalidInputError, refuse
from accelsched.gang import LabelSelector, Taint, Toleration
from accelsched.gang._internal import taints, tolerations
from accelsched.quota._arguments import OPTIONAL_TEXT, expect, listed, wrong_type
from accelsched.quota._obstacles import Obstacle, obstacles
from accelsched.resources import Quantity, QuantityLike, ResourceMap
from accelsched.resources._internal import NO_RESOURCES, check_not_negative, resource_map

StopPolicy: TypeAlias = Literal["None", "Hold", "HoldAndDrain"]
QueueingStrategy: TypeAlias = Literal["BestEffortFIFO", "StrictFIFO"]
WithinQueue: TypeAlias = Literal["Never", "LowerPriority", "LowerOrNewerEqualPriority"]
Reclaim: TypeAlias = Literal["Never", "LowerPriority", "Any"]
Borrow: TypeAlias = Literal["Never", "LowerPriority"]
FlavorSearch: TypeAlias = Literal["MayStopSearch", "TryNextFlavor"]
Preference: TypeAlias = Literal["BorrowingOverPreemption", "PreemptionOverBorrowing"]


@attrs.frozen
class Flavor:
    """A kind of node on which quota is given, such as `a100` or `spot`.

    Attributes:
        node_labels: The labels of its nodes. A pod whose selectors contradict them cannot use the flavor.
        node_taints: The taints that a pod must tolerate to use the flavor.
        tolerations: The tolerations that Kueue adds to the pods that get the flavor.
        topology: The name of the topology on which its pods are placed.
    """

    name: str
    node_labels: FrozenMap[str, str] = attrs.field(default=EMPTY, converter=text_map, kw_only=True)
    node_taints: tuple[Taint, ...] = attrs.field(default=(), converter=taints, kw_only=True)
    tolerations: tuple[Toleration, ...] = attrs.field(default=(), converter=tolerations, kw_only=True)
    topology: str | None = attrs.field(default=None, kw_only=True)

    def __attrs_post_init__(self) -> None:
        expect(self.name, str, "name")
        expect(self.topology, OPTIONAL_TEXT, "topology")
        listed(self.node_taints, Taint, "node_taints")
        listed(self.tolerations, Toleration, "tolerations")
        for key, value in self.node_labels.items():
            expect(value, str, f"node_labels[{key}]")
        refuse(check_labels(self.node_labels, "node_labels"))


def _quantity(value: QuantityLike) -> Quantity:
    return Quantity.of(value)


def _limit(value: QuantityLike | None) -> Quantity | None:
    return None if value is None else Quantity.of(value)


@attrs.frozen
class Quota:
    """The quota of one resource on one flavor. It is validated by the queue or cohort that holds it.

    Attributes:
        borrowing_limit: The most that may be used above `nominal`; `None` for no limit.
        lending_limit: The most of `nominal` that others may use; `None` for all of it.
    """

    nominal: Quantity = attrs.field(converter=_quantity)
    borrowing_limit: Quantity | None = attrs.field(default=None, converter=_limit, kw_only=True)
    lending_limit: Quantity | None = attrs.field(default=None, converter=_limit, kw_only=True)


ResourceQuotas: TypeAlias = Mapping[str, Quota | QuantityLike]


def _quotas(items: ResourceQuotas | Iterable[tuple[str, Quota]]) -> tuple[tuple[str, Quota], ...]:
    pairs = items.items() if isinstance(items, Mapping) else items
    return tuple((name, quota if isinstance(quota, Quota) else Quota(quota)) for name, quota in pairs)


@attrs.frozen
class FlavorQuotas:
    """The quotas on one flavor, as `(resource, quota)` pairs. They may be given as a mapping."""

    name: str
    resources: tuple[tuple[str, Quota], ...] = attrs.field(converter=_quotas)

    def __attrs_post_init__(self) -> None:
        expect(self.name, str, "name")


def _flavor_quotas(items: Iterable[FlavorQuotas]) -> tuple[FlavorQuotas, ...]:
    return listed(items, FlavorQuotas, "flavors")


@attrs.frozen
class ResourceGroup:
    """Resources that a pod takes from one flavor, and the flavors to try for them, in order."""

    covered_resources: tuple[str, ...] = attrs.field(converter=texts)
    flavors: tuple[FlavorQuotas, ...] = attrs.field(converter=_flavor_quotas)


def _resource_groups(
    items: Mapping[str, ResourceQuotas] | Iterable[ResourceGroup],
) -> tuple[ResourceGroup, ...]:
    """Convert `{flavor: {resource: quota}}` to groups: flavors that name the same resources form one."""
    if not isinstance(items, Mapping):
        return listed(items, ResourceGroup, "resource_groups")
    groups: dict[tuple[str, ...], list[FlavorQuotas]] = {}
    for flavor, quotas in items.items():
        expect(flavor, str, "resource_groups")
        if not isinstance(quotas, Mapping):
            fix = "quotas go by flavor and then by resource, as in {'a100': {'gpu': 8}}"
            raise wrong_type(quotas, "a mapping", f"resource_groups[{flavor}]", fix)
        covered = next((names for names in groups if set(names) == set(quotas)), tuple(quotas))
        groups.setdefault(covered, []).append(FlavorQuotas(flavor, {name: quotas[name] for name in covered}))
    return tuple(ResourceGroup(covered, flavors) for covered, flavors in groups.items())


def each_quota(groups: Iterable[ResourceGroup]) -> Iterator[tuple[str, str, Quota]]:
    """Every `(flavor, resource, quota)`, in order."""
    for group in groups:
        for flavor in group.flavors:
            for resource, quota in flavor.resources:
                yield flavor.name, resource, quota


def _check_groups(groups: tuple[ResourceGroup, ...], *, shares: bool, is_queue: bool) -> Iterator[Fault]:
    resources, flavors = [], []
    for i, group in enumerate(groups):
        for j, name in enumerate(group.covered_resources):
            resources.append((name, f"resource_groups[{i}].covered_resources[{j}]"))
            yield from check_qualified_name(*resources[-1])
        for j, flavor in enumerate(group.flavors):
            path = f"resource_groups[{i}].flavors[{j}]"
            flavors.append((flavor.name, f"{path}.name"))
            order = f"list the covered resources in order: {', '.join(group.covered_resources)}"
            if len(flavor.resources) != len(group.covered_resources):
                yield Fault("invalid", order, f"{path}.resources")
            for k, (name, quota) in enumerate(flavor.resources[: len(group.covered_resources)]):
                at = f"{path}.resources[{k}]"
                if name != group.covered_resources[k]:
                    yield Fault("invalid", f"{shown(name)} is out of place; {order}", f"{at}.name")
                yield from (fault.under(at) for fault in _check_quota(quota, shares, is_queue))
    yield from check_unique(resources)
    yield from check_unique(flavors)


def _check_quota(quota: Quota, shares: bool, is_queue: bool) -> Iterator[Fault]:
    limits = {"borrowing_limit": quota.borrowing_limit, "lending_limit": quota.lending_limit}
    for field, value in {"nominal": quota.nominal, **limits}.items():
        if value is not None and value.nanos < 0:
            yield Fault("invalid", f"{value} is negative", field)
        if value is not None and field in limits and not shares:
            yield Fault(
                "invalid", f"a borrowing or lending limit needs a {'cohort' if is_queue else 'parent'}", field
            )
    if is_queue and quota.lending_limit is not None and quota.lending_limit > quota.nominal:
        message = f"{quota.lending_limit} is above the nominal quota, {quota.nominal}"
        yield Fault("invalid", message, "lending_limit")


def _check_weight(weight: float) -> Iterator[Fault]:
    if not (isinstance(weight, int | float) and (weight == 0 or 1e-9 < weight < math.inf)):
        yield Fault("invalid", f"the weight {shown(weight)} must be 0, or a number above 1e-9", "weight")


@attrs.frozen(kw_only=True)
class Preemption:
    """Whom a queue's workloads may preempt.

    Attributes:
        within_queue: Which of the queue's own workloads.
        reclaim_within_cohort: Which workloads of other queues that are over their quota.
        borrow_within_cohort: Which of those it may preempt when the preemptor itself must borrow.
        max_priority_threshold: The highest priority that a borrowing preemptor may preempt.
    """

    within_queue: WithinQueue = "Never"
    reclaim_within_cohort: Reclaim = "Never"
    borrow_within_cohort: Borrow = "Never"
    max_priority_threshold: int | None = None

    def _faults(self) -> Iterator[Fault]:
        """What is wrong with it. The queue that holds it raises these with its own."""
        expect(self.max_priority_threshold, int | None, "preemption.max_priority_threshold")
        yield from check_choice(self.within_queue, get_args(WithinQueue), "within_queue")
        yield from check_choice(self.reclaim_within_cohort, get_args(Reclaim), "reclaim_within_cohort")
        yield from check_choice(self.borrow_within_cohort, get_args(Borrow), "borrow_within_cohort")
        if self.reclaim_within_cohort == "Never" and self.borrow_within_cohort == "LowerPriority":
            yield Fault("invalid", "borrowWithinCohort needs a reclaimWithinCohort other than Never")


@attrs.frozen(kw_only=True)
class Fungibility:
    """Whether a workload takes a flavor on which it must borrow or preempt, or tries the queue's next one.

    Attributes:
        preference: How flavors rank when both policies are `TryNextFlavor`; unset is borrowing first.
    """

    when_can_borrow: FlavorSearch = "MayStopSearch"
    when_can_preempt: FlavorSearch = "TryNextFlavor"
    preference: Preference | None = None

    def _faults(self) -> Iterator[Fault]:
        """What is wrong with it. The queue that holds it raises these with its own."""
        yield from check_choice(self.when_can_borrow, get_args(FlavorSearch), "when_can_borrow")
        yield from check_choice(self.when_can_preempt, get_args(FlavorSearch), "when_can_preempt")
        if self.preference is not None:
            yield from check_choice(self.preference, get_args(Preference), "preference")
            if not self.when_can_borrow == self.when_can_preempt == "TryNextFlavor":
                yield Fault("invalid", "a preference needs both policies to be TryNextFlavor", "preference")


@attrs.frozen
class CheckRule:
    """An admission check that a queue requires on the named flavors. With none named, it applies to all."""

    name: str
    on_flavors: tuple[str, ...] = attrs.field(default=(), converter=texts)


def _check_rules(items: Iterable[CheckRule | str]) -> tuple[CheckRule, ...]:
    rules = listed([items] if isinstance(items, str) else items, CheckRule | str, "checks")
    return tuple(CheckRule(each) if isinstance(each, str) else each for each in rules)


class _QuotaFields(TypedDict, total=False):
    nominal: QuantityLike
    borrowing_limit: QuantityLike | None
    lending_limit: QuantityLike | None


@attrs.frozen
class _Pool:
    """What cluster queues and cohorts have in common."""

    name: str
    resource_groups: tuple[ResourceGroup, ...] = attrs.field(default=(), converter=_resource_groups)

    def quota_of(self, flavor: str, resource: str) -> Quota:
        """The quota of a resource on a flavor. It is an error if there is none."""
        for its_flavor, its_resource, quota in each_quota(self.resource_groups):
            if (its_flavor, its_resource) == (flavor, resource):
                return quota
        message = f"{shown(self.name)} has no quota of {shown(resource)} on {shown(flavor)}"
        raise InvalidInputError(Fault("not-found", message))

    def with_quota(self, flavor: str, resource: str, **fields: Unpack[_QuotaFields]) -> Self:
        """A copy with another `nominal`, `borrowing_limit` or `lending_limit` for a resource on a flavor."""
        changed = {resource: attrs.evolve(self.quota_of(flavor, resource), **fields)}

        def edit(each: FlavorQuotas) -> FlavorQuotas:
            return FlavorQuotas(flavor, dict(each.resources) | changed) if each.name == flavor else each

        groups = [attrs.evolve(each, flavors=map(edit, each.flavors)) for each in self.resource_groups]
        return attrs.evolve(self, resource_groups=groups)


@attrs.frozen
class ClusterQueue(_Pool):
    """A pool of quota, and the policy by which workloads get it.

    >>> queue = ClusterQueue("ml", {"a100": {"gpu": Quota(8, borrowing_limit=4)}}, cohort="org")
    >>> queue.resource_groups[0].covered_resources
    ('gpu',)

    Attributes:
        resource_groups: The quotas. Give `{flavor: {resource: quota}}`, with flavors in the order to try.
        weight: Its weight in fair sharing.
        namespace_selector: The namespaces that may use it. The default admits all; `None` admits none.
        terminating: Whether it is being deleted.
        usage_based: Whether it favours the local queues that have used least. That takes effect only with
            `Settings.admission_fair_sharing`.
        unmodelled: Features that it uses and this library does not model. Its decisions are `Unknown`.
        gaps: What it refers to that the input lacks. A decision that one could change is `Unknown`.
        inactive: Why Kueue reports that it admits nothing, where the configuration does not show why.
    """

    cohort: str | None = attrs.field(default=None, kw_only=True)
    strategy: QueueingStrategy = attrs.field(default="BestEffortFIFO", kw_only=True)
    preemption: Preemption = attrs.field(default=Preemption(), kw_only=True)
    fungibility: Fungibility = attrs.field(default=Fungibility(), kw_only=True)
    weight: float = attrs.field(default=1.0, kw_only=True)
    namespace_selector: LabelSelector | None = attrs.field(default=LabelSelector(), kw_only=True)
    checks: tuple[CheckRule, ...] = attrs.field(default=(), converter=_check_rules, kw_only=True)
    stop_policy: StopPolicy = attrs.field(default="None", kw_only=True)
    terminating: bool = attrs.field(default=False, kw_only=True)
    usage_based: bool = attrs.field(default=False, kw_only=True)
    unmodelled: tuple[str, ...] = attrs.field(default=(), converter=texts, kw_only=True)
    gaps: tuple[Obstacle, ...] = attrs.field(default=(), converter=obstacles, kw_only=True)
    inactive: str = attrs.field(default="", kw_only=True)

    def __attrs_post_init__(self) -> None:
        expect(self.name, str, "name")
        expect(self.cohort, OPTIONAL_TEXT, "cohort")
        expect(self.preemption, Preemption, "preemption")
        expect(self.fungibility, Fungibility, "fungibility")
        expect(self.namespace_selector, LabelSelector | None, "namespace_selector")
        refuse(self._faults())

    def _faults(self) -> Iterator[Fault]:
        yield from _check_groups(self.resource_groups, shares=bool(self.cohort), is_queue=True)
        yield from check_choice(self.strategy, get_args(QueueingStrategy), "strategy")
        yield from check_choice(self.stop_policy, get_args(StopPolicy), "stop_policy")
        yield from (fault.under("preemption") for fault in self.preemption._faults())
        yield from (fault.under("fungibility") for fault in self.fungibility._faults())
        yield from _check_weight(self.weight)
        for i, rule in enumerate(self.checks):
            for j, flavor in enumerate(rule.on_flavors):
                path = f"checks[{i}].on_flavors[{j}]"
                if self.flavor_names:
                    yield from check_choice(flavor, self.flavor_names, path)
                else:
                    cause = f"{shown(flavor)} is not a flavor of this queue, which has no resourceGroups"
                    yield Fault("not-supported", cause, path)

    @property
    def flavor_names(self) -> tuple[str, ...]:
        """The flavors on which it has quota, in order."""
        return tuple(flavor.name for group in self.resource_groups for flavor in group.flavors)


@attrs.frozen
class Cohort(_Pool):
    """Queues and cohorts that share quota.

    A cohort that a queue names exists even if no such value is given. It then has no quota or parent.

    Attributes:
        resource_groups: Quota of its own, which adds to what its members lend.
    """

    parent: str | None = attrs.field(default=None, kw_only=True)
    weight: float = attrs.field(default=1.0, kw_only=True)

    def __attrs_post_init__(self) -> None:
        expect(self.name, str, "name")
        expect(self.parent, OPTIONAL_TEXT, "parent")
        faults = _check_groups(self.resource_groups, shares=bool(self.parent), is_queue=False)
        refuse([*faults, *_check_weight(self.weight)])


@attrs.frozen
class LocalQueue:
    """The name by which a namespace's workloads reach a cluster queue.

    Attributes:
        weight: Under admission fair sharing, its usage is divided by this.
        consumed: Its recorded usage when the cluster is built. `Cluster.status` gives the present one.
    """

    name: str
    cluster_queue: str
    namespace: str = attrs.field(default="default", kw_only=True)
    stop_policy: StopPolicy = attrs.field(default="None", kw_only=True)
    weight: float = attrs.field(default=1.0, kw_only=True)
    consumed: ResourceMap = attrs.field(default=NO_RESOURCES, converter=resource_map, kw_only=True)

    def __attrs_post_init__(self) -> None:
        for field in ("name", "cluster_queue", "namespace"):
            expect(getattr(self, field), str, field)
        faults = check_choice(self.stop_policy, get_args(StopPolicy), "stop_policy")
        refuse([*faults, *_check_weight(self.weight), *check_not_negative(self.consumed, "consumed")])

    @property
    def key(self) -> str:
        """`namespace/name`."""
        return f"{self.namespace}/{self.name}"


@attrs.frozen
class AdmissionCheck:
    """A test that a workload must pass after its quota is reserved and before it starts.

    Attributes:
        controller: The name of the controller that runs it.
    """

    name: str
    active: bool = attrs.field(default=True, kw_only=True)
    controller: str = attrs.field(default="", kw_only=True)


@attrs.frozen
class Namespace:
    """A namespace's labels. A cluster needs it only if a queue selects namespaces by their labels."""

    name: str
    labels: FrozenMap[str, str] = attrs.field(default=EMPTY, converter=text_map)
