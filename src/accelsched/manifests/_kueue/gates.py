"""Kueue's feature gates that bear on decisions. Only their defaults are modelled."""

from collections.abc import Mapping
from typing import Literal, TypeAlias

from accelsched.manifests._reading.fields import Fields

Scope: TypeAlias = Literal["all", "fair-sharing", "topology", "min-count", "boost", "gated", "reclaimable"]
"""What a gate can affect: every decision, or those on queues or workloads that use one feature."""

_GATES: Mapping[str, tuple[bool, Scope]] = {
    "FlavorFungibility": (True, "all"),
    "FlavorFungibilityPreserveScanProgress": (True, "all"),
    "HierarchicalCohorts": (True, "all"),
    "LendingLimit": (True, "all"),
    "PrioritizePreemptorWorkloads": (False, "all"),
    "PrioritySortingWithinCohort": (True, "all"),
    "QuotaCheckStrategy": (True, "all"),
    "RecomputeAssignmentUponPreemptionTargetsOverlap": (False, "all"),
    "SchedulerTimestampPreemptionBuffer": (False, "all"),
    "SchedulingEquivalenceHashing": (True, "all"),
    "WorkloadPriorityClassDefaulting": (False, "all"),
    "ReclaimablePods": (True, "reclaimable"),
    "FairSharingPreemptWithinNominal": (True, "fair-sharing"),
    "FairSharingPrioritizeNonBorrowing": (True, "fair-sharing"),
    "PartialAdmission": (True, "min-count"),
    "PriorityBoost": (False, "boost"),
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
            changed[scope] = (*changed.get(scope, ()), f"the feature gate {name}={str(not default).lower()}")
    return changed
