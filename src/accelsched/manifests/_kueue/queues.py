"""Kueue's flavors, queues, cohorts and admission checks, in v1beta2 and v1beta1."""

from collections.abc import Mapping
from typing import Any, get_args

from accelsched import quota
from accelsched._checks import check_unique
from accelsched.manifests._documents import Object
from accelsched.manifests._kueue.gates import Scope
from accelsched.manifests._pods.spec import check_toleration, read_selector, read_taints, read_tolerations
from accelsched.manifests._reading.fields import Fields
from accelsched.manifests._reading.schema import check_size, conditions, is_true, keys, reference, sized
from accelsched.quota._internal import (
    NAME_LABEL,
    Borrow,
    FlavorSearch,
    Preference,
    QueueingStrategy,
    Reclaim,
    StopPolicy,
    WithinQueue,
)
from accelsched.resources import Quantity

_FLAVOR = keys("nodeLabels nodeTaints tolerations topologyName")
_QUEUE = keys(
    "admissionChecksStrategy admissionScope fairSharing flavorFungibility namespaceSelector preemption "
    "queueingStrategy resourceGroups stopPolicy"
)
_QUEUE_V1BETA2 = _QUEUE | keys("cohortName concurrentAdmissionPolicy")
_QUEUE_V1BETA1 = _QUEUE | keys("cohort admissionChecks")
_GROUP = keys("coveredResources flavors")
_FLAVOR_QUOTAS = keys("name resources")
_QUOTA = keys("name nominalQuota borrowingLimit lendingLimit")
_PREEMPTION = keys("withinClusterQueue reclaimWithinCohort borrowWithinCohort")
_FUNGIBILITY = keys("whenCanBorrow whenCanPreempt preference")
_USAGE_BASED = "UsageBasedAdmissionFairSharing"
_RENAMES = {
    "weight": "fairSharing",
    "fungibility": "flavorFungibility",
    "checks": "admissionChecksStrategy.admissionChecks",
}


def _spec(each: Object, known: frozenset[str]) -> Fields:
    reference(each.metadata, "name")
    return each.manifest.child("spec").only(known)


def read_flavor(flavor: Object) -> quota.Flavor | None:
    """Read a ResourceFlavor."""
    spec = _spec(flavor, _FLAVOR)
    for key in ("nodeLabels", "nodeTaints", "tolerations"):
        check_size(spec, key, 0, 8)
    labels, topology = spec.string_map("nodeLabels"), reference(spec, "topologyName")
    if topology and not labels:
        spec.fault("nodeLabels", "required", "a flavor with a topology needs at least one node label")
    for each in spec.children("tolerations"):
        check_toleration(each)
    return spec.build(
        quota.Flavor,
        flavor.name,
        node_labels=labels,
        node_taints=read_taints(spec, "nodeTaints"),
        tolerations=read_tolerations(spec),
        topology=topology or None,
    )


def read_cluster_queue(queue: Object, gates: Mapping[Scope, tuple[str, ...]]) -> quota.ClusterQueue | None:
    """Read a ClusterQueue. `gates` are the feature gates that are not at their default."""
    old = queue.is_v1beta1
    spec = _spec(queue, _QUEUE_V1BETA1 if old else _QUEUE_V1BETA2)
    scope = spec.child("admissionScope").only(keys("admissionMode"))
    if scope:
        scope.require("admissionMode")
    mode = scope.choice("admissionMode", (_USAGE_BASED, "NoAdmissionFairSharing"), None)
    return spec.build(
        quota.ClusterQueue,
        queue.name,
        groups := _read_groups(spec),
        cohort=reference(spec, "cohort" if old else "cohortName") or None,
        strategy=spec.choice("queueingStrategy", get_args(QueueingStrategy), "BestEffortFIFO"),
        preemption=_read_preemption(spec.child("preemption")),
        fungibility=_read_fungibility(spec.child("flavorFungibility"), old),
        weight=_read_weight(spec),
        namespace_selector=read_selector(spec.child("namespaceSelector")),
        checks=(spec.texts("admissionChecks") if old else ()) or _read_check_rules(spec, old),
        stop_policy=_read_stop_policy(spec),
        terminating=queue.metadata.has("deletionTimestamp"),
        usage_based=mode == _USAGE_BASED,
        unmodelled=gates.get("concurrent", ()) if spec.has("concurrentAdmissionPolicy") else (),
        renames=_RENAMES | _nominal_paths(groups),
    )


def read_cohort(cohort: Object) -> quota.Cohort | None:
    """Read a Cohort."""
    spec = _spec(cohort, keys("parentName resourceGroups fairSharing"))
    groups = _read_groups(spec)
    parent, weight = reference(spec, "parentName") or None, _read_weight(spec)
    renames = _RENAMES | _nominal_paths(groups)
    return spec.build(quota.Cohort, cohort.name, groups, parent=parent, weight=weight, renames=renames)


def _nominal_paths(groups: list[quota.ResourceGroup]) -> dict[str, str]:
    """For each negative nominal quota, the manifest's path by the path that its fault will have."""
    return {
        f"resource_groups[{i}].{path}": f"resourceGroups[{i}].{path}Quota"
        for i, group in enumerate(groups)
        for j, flavor in enumerate(group.flavors)
        for k, (_, quota) in enumerate(flavor.resources)
        if quota.nominal.nanos < 0 and (path := f"flavors[{j}].resources[{k}].nominal")
    }


def _read_groups(spec: Fields) -> list[quota.ResourceGroup]:
    groups = []
    for group in sized(spec, "resourceGroups", 0, 16):
        check_size(group.only(_GROUP).require(*sorted(_GROUP)), "coveredResources", 1, 64)
        flavors = [
            quota.FlavorQuotas(
                reference(flavor.only(_FLAVOR_QUOTAS).require("name", "resources"), "name"),
                map(_read_quota, sized(flavor, "resources", 1, 64)),
            )
            for flavor in sized(group, "flavors", 1, 64)
        ]
        groups.append(quota.ResourceGroup(group.texts("coveredResources"), flavors))
    return groups


def _read_quota(fields: Fields) -> tuple[str, quota.Quota]:
    fields.only(_QUOTA).require("name", "nominalQuota")
    lending = fields.quantity("lendingLimit", None)
    # One that cannot be read stands at the lending limit, so that no second fault follows from the first.
    nominal = fields.quantity("nominalQuota", lending or Quantity(0))
    borrowing = fields.quantity("borrowingLimit", None)
    return fields.text("name", ""), quota.Quota(nominal, borrowing_limit=borrowing, lending_limit=lending)


def _read_weight(spec: Fields) -> float:
    return float(spec.child("fairSharing").only(keys("weight")).quantity("weight", 1))


def _read_stop_policy(spec: Fields) -> Any:
    return spec.choice("stopPolicy", get_args(StopPolicy), "None")


def _read_preemption(preemption: Fields) -> quota.Preemption:
    borrow = (
        preemption.only(_PREEMPTION).child("borrowWithinCohort").only(keys("policy maxPriorityThreshold"))
    )
    reclaim: Any = "Any" if preemption.has("reclaimWithinCohort") else "Never"  # No second fault for a typo.
    return quota.Preemption(
        within_queue=preemption.choice("withinClusterQueue", get_args(WithinQueue), "Never"),
        reclaim_within_cohort=preemption.choice("reclaimWithinCohort", get_args(Reclaim), reclaim),
        borrow_within_cohort=borrow.choice("policy", get_args(Borrow), "Never"),
        max_priority_threshold=borrow.integer("maxPriorityThreshold", None),
    )


def _read_fungibility(fungibility: Fields, old: bool) -> quota.Fungibility:
    def search(key: str, old_name: str, default: str) -> Any:
        choices = (*get_args(FlavorSearch), *([old_name] if old else []))
        chosen = fungibility.choice(key, choices, default)
        return "MayStopSearch" if chosen == old_name else chosen

    return quota.Fungibility(
        when_can_borrow=search("whenCanBorrow", "Borrow", "MayStopSearch"),
        when_can_preempt=search("whenCanPreempt", "Preempt", "TryNextFlavor"),
        preference=fungibility.only(_FUNGIBILITY).choice("preference", get_args(Preference), None),
    )


def _read_check_rules(spec: Fields, old: bool) -> list[quota.CheckRule]:
    strategy = spec.child("admissionChecksStrategy").only(keys("admissionChecks"))
    if strategy and not old:
        check_size(strategy.require("admissionChecks"), "admissionChecks", 1, 64)
    rules = [
        quota.CheckRule(
            each.only(keys("name onFlavors")).require("name").text("name", ""), each.texts("onFlavors")
        )
        for each in strategy.children("admissionChecks")
    ]
    if not old:
        strategy.report(
            check_unique((rule.name, f"admissionChecks[{i}].name") for i, rule in enumerate(rules))
        )
    return rules


def read_local_queue(queue: Object) -> quota.LocalQueue | None:
    """Read a LocalQueue."""
    spec = _spec(queue, keys("clusterQueue stopPolicy fairSharing"))
    usage = queue.manifest.child("status").child("fairSharing").child("admissionFairSharingStatus")
    return queue.manifest.build(
        quota.LocalQueue,
        queue.name,
        reference(spec, "clusterQueue"),
        namespace=queue.namespace,
        stop_policy=_read_stop_policy(spec),
        weight=_read_weight(spec),
        consumed=usage.resource_map("consumedResources"),
        renames={"weight": "spec.fairSharing.weight", "consumed": f"{usage.path}.consumedResources"},
    )


def has_status(each: Object) -> bool:
    """Whether a cluster has reported on the object."""
    return bool(each.manifest.child("status").data)


def read_check(check: Object, *, assume_active: bool) -> quota.AdmissionCheck:
    """Read an AdmissionCheck. `assume_active` decides for one with no status that no cluster has stored."""
    spec = _spec(
        check, keys("controllerName parameters") | keys("retryDelayMinutes" if check.is_v1beta1 else "")
    )
    if parameters := spec.child("parameters"):
        parameters.only(keys("apiGroup kind name")).require("apiGroup", "kind", "name")
    reported = is_true(conditions(check.manifest.child("status")).get("Active"))
    active = reported if has_status(check) or check.is_stored else assume_active
    controller = spec.require("controllerName").text("controllerName", "")
    return quota.AdmissionCheck(check.name, active=active, controller=controller)


def read_namespace(namespace: Object) -> quota.Namespace:
    """Read a Namespace, with the label that the API server gives every one."""
    labels = {**namespace.metadata.string_map("labels"), NAME_LABEL: namespace.name}
    return quota.Namespace(namespace.name, labels)
