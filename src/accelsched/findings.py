"""What a check says of input that is well formed, but will not work or may not be meant."""

from typing import Literal, TypeAlias

import attrs

from accelsched.resources import Quantity

__all__ = ["Finding", "Severity"]

Severity: TypeAlias = Literal["error", "warning"]

_CODES_BY_CHECK = {
    "cluster": """bad-multikueue-checks cohort-cycle cohort-quota-adds guarantee-cannot-preempt
        inactive-admission-check limit-never-binds lone-cohort masked-preemption memory-in-m
        missing-admission-check missing-cluster-queue missing-flavor missing-local-queue
        missing-priority-class missing-topology namespace-mismatch never-admitted no-namespace-selector
        pods-not-searched quota-above-nodes no-workload refused
        unreclaimable-quota unusable-quota usage-above-quota
        usage-order-in-bytes""",
    "pods": """flavor-labels-clash misplaced-key mistyped-key multiplier-excluded no-flavor
        own-taint-tolerated pod-larger-than-nodes queue-in-other-namespace resource-quota selector-ignored
        taint-not-counted undercharged""",
    "kinds": """admitted-but-suspended resources-replaced resources-to-launcher role-not-charged
        stuck-rollout""",
    "tpu": """bad-name bad-port bad-replicas bad-size bad-subgroup-size chips-per-pod container-left-out
        fixed-worker-id group-spans-pools host-list-too-long invalid-slice leader-excluded-requests-tpus
        leader-excluded-size mixed-slices name-too-long no-chips no-exclusive-placement no-slice-selector
        no-subdomain not-indexed pod-count port-clash separate-slices slice-count
        subgroup-topology-without-policy tpu-init-container tpu-limit unchecked-kind unequal-templates
        uneven-subgroups unknown-accelerator""",
    "task-groups": """gang-parameter-ignored no-application-id not-one-gang operator-writes-gang
        placeholder-label several-application-ids placeholder-name placeholder-placement
        placeholder-too-small task-group-count task-group-not-joined task-groups-invalid task-groups-not-first
        task-groups-overwritten""",
    "files": "repeated-key",
    "catalog": """disjoint-routes empty-route missing-partition shrinking-ceiling unlisted-gpu-type
        unlisted-group unreachable unrouted unused-gpu-type""",
}

CODES = {code: check for check, codes in _CODES_BY_CHECK.items() for code in codes.split()}
"""The code of every finding that the library makes, with the check that makes it."""


@attrs.frozen
class Finding:
    """One thing that is wrong, or may be, and its fix.

    >>> print(Finding("lone-cohort", "warning", "spec.cohortName", "nobody else is in it", "remove it"))
    spec.cohortName: nobody else is in it. Fix: remove it

    Attributes:
        code: A stable name, such as `pod-count`.
        severity: An `error` is a fault; a `warning` may be one.
        path: The field, from the top of the manifest; empty for the object as a whole.
        object: `Kind/name` or `Kind/namespace/name`, from a check of many objects at once.
        file: Where that object came from, if that was given.
        group: The task group, if it is about one.
        resource: What is compared, if anything: a resource's name, or `pods` for a number of members.
        needed: How much of it is asked for or promised.
        given: How much of it there is.
    """

    code: str
    severity: Severity
    path: str
    message: str
    fix: str
    object: str = attrs.field(default="", kw_only=True)
    file: str = attrs.field(default="", kw_only=True)
    group: str | None = attrs.field(default=None, kw_only=True)
    resource: str | None = attrs.field(default=None, kw_only=True)
    needed: Quantity | None = attrs.field(default=None, kw_only=True)
    given: Quantity | None = attrs.field(default=None, kw_only=True)

    @property
    def short(self) -> Quantity | None:
        """How much more is needed than is given."""
        return None if self.needed is None or self.given is None else self.needed - self.given

    def __str__(self) -> str:
        parts = filter(None, (self.file, self.object, self.path, self.message))
        return f"{': '.join(parts)}. Fix: {self.fix}"
