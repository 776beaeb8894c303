"""The features that the readers know of and the engine does not model, and what each could change.

Any other entry of an `unmodelled` list could change every answer.
"""

from typing import Literal, TypeAlias

Effect: TypeAlias = Literal["order", "stricter", "placement"]
"""`order`: which heads and victims go first. `stricter`: it can keep a workload out, but never let one in.
`placement`: which flavors and nodes are tried, but not how much quota there is."""

DEVICE_SELECTORS = "a device selector"
DEVICE_COUNTERS = "a device class that is charged by counters or capacity"


def changed_gate(name: str, is_on: bool) -> str:
    """How a feature gate that is not at its default is listed under `unmodelled`."""
    return f"the feature gate {name}={str(is_on).lower()}"


_GATES: dict[Effect, str] = {
    "order": "FairSharingPreemptWithinNominal FairSharingPrioritizeNonBorrowing PrioritizePreemptorWorkloads "
    "PriorityBoost PrioritySortingWithinCohort RecomputeAssignmentUponPreemptionTargetsOverlap "
    "SchedulerTimestampPreemptionBuffer SchedulingEquivalenceHashing WorkloadPriorityClassDefaulting "
    "TASRecomputeAssignmentWithinSchedulingCycle",
    "stricter": "PartialAdmission ReclaimablePods MultiKueueOrchestratedPreemption",
    "placement": "ConcurrentAdmission FlavorFungibility FlavorFungibilityPreserveScanProgress "
    "SchedulerLibraryIntegration TASBalancedPlacement TASHandleOverlappingFlavors TASMultiLayerTopology "
    "TASProfileMixed TASRespectNodeAffinityPreferred TopologyAwareScheduling",
}
EFFECTS: dict[str, Effect] = {
    DEVICE_SELECTORS: "stricter",
    DEVICE_COUNTERS: "stricter",
    **{
        changed_gate(name, is_on): effect
        for effect, names in _GATES.items()
        for name in names.split()
        for is_on in (True, False)
    },
}
