"""All the checks of an admitted job, and those that need only its flavors."""

import functools
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from accelsched import quota
from accelsched._checks import counted, first_few
from accelsched.advice._warnings.nodes import NodeChecks
from accelsched.advice._warnings.pod_set import PodSet, warning
from accelsched.advice._warnings.resource_quotas import check_resource_quota
from accelsched.errors import InvalidInputError
from accelsched.findings import Finding
from accelsched.gang import Gang, PodShape
from accelsched.manifests._internal import KUEUE, JobSource, ResourceQuota, Sources
from accelsched.quota._internal import each_quota
from accelsched.resources import PodResources, Quantity, ResourceMap
from accelsched.resources._internal import TPU


class _QueueFacts(NamedTuple):
    """All that the checks need of a cluster queue. Most queues have the same."""

    absent_flavors: frozenset[str]
    checks: tuple[quota.CheckRule, ...]
    covered: tuple[str, ...]


class PodChecks:
    """The checks for one cluster. Jobs that are alike are checked once."""

    def __init__(self, cluster: quota.Cluster, sources: Sources) -> None:
        self._cluster, self._sources = cluster, sources
        self._nodes = NodeChecks(sources)
        self._real_pod = functools.cache(_real_pod)
        self._facts = functools.cache(self._facts_of)
        self._cached = functools.cache(lambda *job: tuple(self._check(*job)))

    def of(
        self,
        workload: quota.Workload,
        source: JobSource | None,
        decision: quota.Decision | None,
        *,
        now: bool,
    ) -> tuple[Finding, ...]:
        """The warnings for a decision that gives quota. `now` counts what ResourceQuotas have in use."""
        if isinstance(decision, quota.Unknown):
            decision = decision.otherwise
        if not isinstance(decision, quota.Admit | quota.Preempt):
            return ()
        queue, groups = decision.assignment.queue, decision.assignment.groups
        ceilings = self._sources.resource_quotas.get(workload.namespace or "", ())
        counts_used = now and isinstance(decision, quota.Admit)
        found = self._cached(workload.gang, groups, source, self._facts(queue), ceilings, counts_used)
        return (_no_flavor(queue), *found) if _gets_no_flavor(groups) else found

    def _facts_of(self, name: str) -> _QueueFacts:
        queue = self._cluster.queues[name]
        return _QueueFacts(
            frozenset(gap.subject for gap in queue.gaps if gap.kind == "flavor-absent"),
            queue.checks,
            tuple(name for group in queue.resource_groups for name in group.covered_resources),
        )

    def _check(
        self,
        gang: Gang,
        assigned: tuple[quota.GroupAssignment, ...],
        source: JobSource | None,
        queue: _QueueFacts,
        ceilings: tuple[ResourceQuota, ...],
        counts_used: bool,
    ) -> Iterator[Finding]:
        cluster = self._cluster
        groups, roles = {each.name: each for each in gang.groups}, source.roles if source else {}
        pod_sets = [
            PodSet(
                groups[each.name],
                each,
                tuple(cluster.flavors[name] for name in dict.fromkeys(each.flavors.values())),
                role := roles.get(each.name),
                *self._real_pod(groups[each.name].pod, role.real if role else None),
            )
            for each in assigned
            if each.count
        ]
        for each in pod_sets:
            if queue.absent_flavors.isdisjoint(each.assigned.flavors.values()):
                mislabelled = [*_label_clash(each)] or [*self._ignored_selector(each)]
                yield from mislabelled
                if not mislabelled and not self._makes_nodes(each, queue):
                    yield from self._nodes.check(each)
            yield from _undercharged(each, queue.covered, cluster.settings)
            yield from _excluded_multipliers(each, cluster.settings)
        for ceiling in ceilings:
            yield from check_resource_quota(ceiling, pod_sets, source.replicas if source else 1, counts_used)
        yield from _slices_of_flavors(pod_sets)

    def _makes_nodes(self, pods: PodSet, queue: _QueueFacts) -> bool:
        """Whether one of Kueue's own admission checks, for provisioning or MultiKueue, brings other nodes."""
        names, checks = {each.name for each in pods.flavors}, self._cluster.checks
        return any(
            rule.name not in checks or checks[rule.name].controller.startswith(KUEUE)
            for rule in queue.checks
            if not rule.on_flavors or names.intersection(rule.on_flavors)
        )

    @functools.cached_property
    def _labelled_flavors(self) -> dict[str, dict[quota.Flavor, None]]:
        """For each resource, the flavors with node labels on which some queue has quota of it."""
        found: dict[str, dict[quota.Flavor, None]] = {}
        for queue in self._cluster.queues.values():
            for name, resource, _ in each_quota(queue.resource_groups):
                if (flavor := self._cluster.flavors.get(name)) and flavor.node_labels:
                    found.setdefault(resource, {})[flavor] = None
        return found

    def _ignored_selector(self, pods: PodSet) -> Iterator[Finding]:
        """Kueue tests only the label keys that a flavor sets, so a flavor that lacks a key takes any pod."""
        required, labels = pods.required, pods.labels
        untested = [each for each in required if each.key not in labels and not each.matches({})]
        if not untested or (labels and self._nodes.selected(pods)):
            return
        for resource, charged in pods.assigned.flavors.items():
            for other in self._labelled_flavors.get(resource, ()):
                test = next((each for each in untested if each.key in other.node_labels), None)
                if test and all(
                    each.matches(other.node_labels) for each in required if each.key in other.node_labels
                ):
                    message = (
                        f"{pods.name} selects nodes by {test.as_selector()}, "
                        f"which are those of flavor {other.name}, "
                        f"but is charged to flavor {charged}, "
                        f"which has no label {test.key} and so takes any pod"
                    )
                    fix = f"give flavor {charged} its own value of {test.key} in nodeLabels"
                    yield warning("selector-ignored", pods, message, fix)
                    return


def _real_pod(pod: PodShape, real: PodResources | None) -> tuple[PodResources, ResourceMap]:
    resources = real or pod.resources.with_api_defaults()
    return resources, resources.total()


def queue_elsewhere(cluster: quota.Cluster, workload: quota.Workload) -> Iterator[Finding]:
    """Find a LocalQueue of the name that the job gives, in another namespace than its own."""
    namespace, name = workload.namespace, workload.queue
    if namespace is None or f"{namespace}/{name}" in cluster.local_queues:
        return
    if others := sorted(each.namespace for each in cluster.local_queues.values() if each.name == name):
        message = (
            f"LocalQueue {name} is in namespace {first_few(others, 3)}, "
            f"but a job can use only those of its own namespace, {namespace}"
        )
        fix = f"submit the job to namespace {others[0]}, or create the LocalQueue in {namespace}"
        yield Finding("queue-in-other-namespace", "warning", "metadata.namespace", message, fix)


def _gets_no_flavor(groups: Sequence[quota.GroupAssignment]) -> bool:
    for each in groups:
        if each.count and each.flavors:
            return False
    return any(each.count for each in groups)


def _no_flavor(queue: str) -> Finding:
    message = (
        f"it requests nothing that cluster queue {queue} counts, "
        "so it uses no quota and gets no flavor: "
        "its pods get no flavor's node labels or tolerations"
    )
    fix = "give its containers resource requests, or add pods to the queue's coveredResources"
    return Finding("no-flavor", "warning", "spec", message, fix)


def _label_clash(pods: PodSet) -> Iterator[Finding]:
    first: dict[str, quota.Flavor] = {}
    for flavor in pods.flavors:
        for key, value in flavor.node_labels.items():
            other = first.setdefault(key, flavor)
            if other.node_labels[key] != value:
                yield warning(
                    "flavor-labels-clash",
                    pods,
                    f"{pods.name} gets flavor {other.name}, with {key}={other.node_labels[key]}, "
                    f"and flavor {flavor.name}, "
                    f"with {key}={value}. Kueue gives its pods one of the two at random, "
                    "so they may be sent to the wrong nodes",
                    "put the resources of both in one resource group, "
                    f"or take {key} out of one flavor's nodeLabels",
                )
                return


def _undercharged(pods: PodSet, covered: Sequence[str], settings: quota.Settings) -> Iterator[Finding]:
    if pods.count == pods.assigned.count and pods.requests == pods.group.pod.requests:
        return
    charged, real = (
        settings.charged(pods.group.pod.requests) * pods.assigned.count,
        settings.charged(pods.requests) * pods.count,
    )
    none = Quantity(0)
    short = [
        name
        for name in real
        if name in covered and real[name].amount(name) > charged.get(name, none).amount(name)
    ]
    is_spark = pods.role is not None and not pods.role.is_template
    if (
        is_spark
        and "memory" in short
        and _is_usual_overhead(charged.get("memory", none), real["memory"], pods)
    ):
        short.remove("memory")
    if short:
        few, more = (
            " and ".join(f"{each.get(name, none)} {name}" for name in short) for each in (charged, real)
        )
        fix = "leave room for the difference when you set the queue's quota"
        if pods.role and pods.count == pods.assigned.count:
            if not is_spark:
                fix = "write the real amounts as the containers' requests"
            elif "cpu" in short:
                fix = f"set {pods.path}.coreRequest, since Kueue does not read cores"
        yield warning(
            "undercharged",
            pods,
            f"Kueue charges {few} for {pods.name}, but its pods will request {more}, "
            "so the queue can admit more than its nodes hold",
            fix,
            resource=short[0],
            needed=real[short[0]],
            given=charged.get(short[0], none),
        )


def _is_usual_overhead(charged: Quantity, real: Quantity, pods: PodSet) -> bool:
    """No Spark job is charged for its memory overhead, which by default is up to 40%, and at least 384Mi."""
    heap, whole = charged.amount("memory"), real.amount("memory")
    return whole - heap <= max(heap * 2 // 5, pods.count * 512 * 2**20)


def _excluded_multipliers(pods: PodSet, settings: quota.Settings) -> Iterator[Finding]:
    none = Quantity(0)
    for rule in settings.transformations:
        factor = rule.multiply_by
        if (
            factor
            and factor.startswith(settings.excluded_prefixes)
            and rule.input in pods.requests
            and pods.requests.get(factor, none) > Quantity.of(1)
        ):
            yield warning(
                "multiplier-excluded",
                pods,
                f"Kueue's Configuration multiplies {rule.input} by {factor}, but also excludes {factor}, "
                f"so {pods.name} is charged as if that were 1, and not {pods.requests[factor]}",
                f"take {factor} out of excludeResourcePrefixes, and drop it with a Replace transformation",
                resource=rule.input,
            )


def _slices_of_flavors(pod_sets: Sequence[PodSet]) -> Iterator[Finding]:
    """Check TPU pods that leave the choice of a slice to their flavor. The others' manifests are checked."""
    users = [each for each in pod_sets if each.requests.get(TPU)]
    if not users:
        return
    from accelsched.tpu import Slice  # Most jobs use no TPUs.

    hosts: dict[Slice, list[PodSet]] = {}
    for each in users:
        selector = each.group.pod.node_selector
        if each.role and all(key in selector for key in each.labels if "tpu" in key):
            continue
        try:
            tpu = Slice.from_node_selector({**each.labels, **selector})
        except InvalidInputError:
            continue
        hosts.setdefault(tpu, []).append(each)
    for tpu, members in hosts.items():
        chips = sum(each.requests[TPU].amount(TPU) * each.count for each in members)
        if tpu.hosts > 1 and chips % tpu.chips:
            pods = counted(sum(each.count for each in members), "pod")
            message = (
                f"its nodes form {tpu} slices of {tpu.chips} chips, but its {pods} ask for {chips} in all, "
                "so it cannot use whole slices"
            )
            yield warning(
                "pod-count",
                members[0],
                message,
                f"run {tpu.hosts} pods of {tpu.chips_per_host} chips for each slice",
            )
