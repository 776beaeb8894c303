"""Kueue's feature gates that bear on decisions. Only their defaults are modelled."""

from collections.abc import Mapping
from typing import Literal, TypeAlias

from accelsched.manifests._reading.fields import Fields
from accelsched.quota._internal import changed_gate

Scope: TypeAlias = Literal[
    "all", "fair-sharing", "undeclared", "cohort", "flavors", "topology", "concurrent", "min-count", "boost",
    "gated", "reclaimable", "preemption-gates", "elastic",
]  # fmt: skip
"""What a gate can affect: every decision, or those on queues or workloads that use one feature."""

_GATES: Mapping[str, tuple[bool, Scope]] = {
    "FlavorFungibility": (True, "flavors"),
    "FlavorFungibilityPreserveScanProgress": (True, "flavors"),
    "HierarchicalCohorts": (True, "cohort"),
    "LendingLimit": (True, "cohort"),
    "PrioritizePreemptorWorkloads": (False, "all"),
    "PrioritySortingWithinCohort": (True, "all"),
    "QuotaCheckStrategy": (True, "undeclared"),
    "RecomputeAssignmentUponPreemptionTargetsOverlap": (False, "all"),
    "SchedulerTimestampPreemptionBuffer": (False, "all"),
    "SchedulingEquivalenceHashing": (True, "all"),
    "WorkloadPriorityClassDefaulting": (False, "all"),
    "ConcurrentAdmission": (False, "concurrent"),
    "MultiKueueOrchestratedPreemption": (False, "preemption-gates"),
    "ReclaimablePods": (True, "reclaimable"),
    "FairSharingPreemptWithinNominal": (True, "fair-sharing"),
    "FairSharingPrioritizeNonBorrowing": (True, "fair-sharing"),
    "PartialAdmission": (True, "min-count"),
    "PriorityBoost": (False, "boost"),
    "ElasticJobsViaWorkloadSlices": (True, "elastic"),
    "AdmissionGatedBy": (True, "gated"),
    "SchedulerLibraryIntegration": (False, "topology"),
    "TASBalancedPlacement": (False, "topology"),
    "TASHandleOverlappingFlavors": (True, "topology"),
    "TASMultiLayerTopology": (True, "topology"),
    "TASProfileMixed": (True, "topology"),
    "TASRecomputeAssignmentWithinSchedulingCycle": (True, "topology"),
    "TASRespectNodeAffinityPreferred": (False, "topology"),
    "TopologyAwareScheduling": (True, "topology"),
}


def changed_gates(gates: Fields) -> dict[Scope, tuple[str, ...]]:
    """The gates that are not at their default, in words, by what they can affect."""
    gates.no_typos(frozenset(_GATES))
    changed: dict[Scope, tuple[str, ...]] = {}
    for name, (default, scope) in _GATES.items():
        if gates.boolean(name, default) != default:
            changed[scope] = (*changed.get(scope, ()), changed_gate(name, not default))
    return changed
