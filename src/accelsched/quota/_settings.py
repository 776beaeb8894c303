"""The scheduler's own settings."""

import math
from collections.abc import Iterable, Mapping
from typing import Literal, TypeAlias, cast, get_args

import attrs

from accelsched._checks import check_choice, check_count, check_duration, check_unique, shown
from accelsched._frozen import EMPTY, FrozenMap, texts
from accelsched.errors import Fault, refuse
from accelsched.quota._arguments import expect, listed, listed_names
from accelsched.resources import Quantity, ResourceMap
from accelsched.resources._internal import NO_RESOURCES, resource_map

WithoutNodes: TypeAlias = Literal["unknown", "quota-only", "no-room"]
FairStrategy: TypeAlias = Literal["LessThanOrEqualToFinalShare", "LessThanInitialShare"]
BOTH_STRATEGIES: tuple[FairStrategy, ...] = get_args(FairStrategy)


@attrs.frozen
class Transformation:
    """Charge a requested resource as other resources.

    Attributes:
        outputs: What each unit of `input` is charged as.
        replace: Whether the input itself is then no longer charged.
        multiply_by: A resource whose request first multiplies the input.
    """

    input: str
    outputs: ResourceMap = attrs.field(default=NO_RESOURCES, converter=resource_map)
    replace: bool = attrs.field(default=False, kw_only=True)
    multiply_by: str | None = attrs.field(default=None, kw_only=True)


def _weights(items: Mapping[str, float]) -> FrozenMap[str, float]:
    return FrozenMap(items)


@attrs.frozen
class AdmissionFairSharing:
    """How the usage of local queues is recorded, for the cluster queues that are `usage_based`.

    Attributes:
        half_life: The seconds in which a record decays to half. With 0, nothing is recorded.
        sampling_interval: The seconds between samples.
        resource_weights: What a core, a byte or a device of each resource counts for. The default is 1.
    """

    half_life: float
    sampling_interval: float = 300
    resource_weights: FrozenMap[str, float] = attrs.field(default=EMPTY, converter=_weights, kw_only=True)

    def __attrs_post_init__(self) -> None:
        numbers = {"half_life": self.half_life, "sampling_interval": self.sampling_interval}
        numbers |= {f"resource_weights[{name}]": value for name, value in self.resource_weights.items()}
        faults = [
            Fault("invalid", f"{shown(value)} must be a number that is not negative", path)
            for path, value in numbers.items()
            if not (isinstance(value, int | float) and 0 <= value < math.inf)
        ]
        if self.sampling_interval == 0:
            faults.append(Fault("invalid", "must be above 0", "sampling_interval"))
        refuse(faults)


@attrs.frozen(kw_only=True)
class PodsReadyTimeouts:
    """How long Kueue waits for a workload's pods, and when it lets an evicted one back, in seconds.

    Attributes:
        timeout: From admission until all pods are ready.
        recovery_timeout: From a pod's failure until all are ready again. `None` is `timeout`, and 0 is none.
        backoff_base: The delay after the first eviction. It doubles with each further one.
        backoff_max: The longest delay; 0 for no cap.
        backoff_limit: How often a workload is queued again before it is deactivated; `None` for always.
        requeue_at_eviction: Whether it then goes to the back of its queue, rather than to its old place.
    """

    timeout: float = 1800
    recovery_timeout: float | None = None
    backoff_base: float = 60
    backoff_max: float = 3600
    backoff_limit: int | None = None
    requeue_at_eviction: bool = True

    def __attrs_post_init__(self) -> None:
        for field in ("timeout", "recovery_timeout", "backoff_base", "backoff_max"):
            refuse(check_duration(getattr(self, field) or 0, field))
        refuse(check_count(self.backoff_limit or 0, "backoff_limit"))


def _transformations(items: Iterable[Transformation]) -> tuple[Transformation, ...]:
    return listed(items, Transformation, "transformations")


def _strategies(value: bool | Iterable[FairStrategy]) -> tuple[FairStrategy, ...]:
    if isinstance(value, bool):
        return BOTH_STRATEGIES if value else ()
    return cast("tuple[FairStrategy, ...]", listed_names(value, "fair_sharing"))


@attrs.frozen(kw_only=True, cache_hash=True)
class Settings:
    """The parts of Kueue's Configuration that bear on decisions.

    Attributes:
        fair_sharing: The preemption strategies of fair sharing. `True` means both of them, and an
            empty list or `False` means classical preemption.
        excluded_prefixes: Resources whose names start like this are not charged.
        ignore_undeclared: Whether a request for a resource that the queue does not cover is ignored.
            Otherwise such a workload is never admitted.
        admission_fair_sharing: Turns on the order by usage in the cluster queues that are `usage_based`.
        block_admission: Whether no quota is reserved while any workload that holds some has pods that are
            not ready. This is `waitForPodsReady.blockAdmission`.
        pods_ready_timeouts: The times of `waitForPodsReady`; `None` if that is off.
        without_nodes: What it means for a topology flavor that the cluster has no nodes: they are not known,
            they are taken to have room, or there are none.
        unmodelled: Settings that this library does not model. Every decision is then `Unknown`.
    """

    fair_sharing: tuple[FairStrategy, ...] = attrs.field(default=(), converter=_strategies)
    excluded_prefixes: tuple[str, ...] = attrs.field(default=(), converter=texts)
    transformations: tuple[Transformation, ...] = attrs.field(default=(), converter=_transformations)
    ignore_undeclared: bool = False
    admission_fair_sharing: AdmissionFairSharing | None = None
    block_admission: bool = False
    pods_ready_timeouts: PodsReadyTimeouts | None = attrs.field(factory=PodsReadyTimeouts)
    unmodelled: tuple[str, ...] = attrs.field(default=(), converter=texts)
    without_nodes: WithoutNodes = "unknown"

    def __attrs_post_init__(self) -> None:
        expect(self.admission_fair_sharing, AdmissionFairSharing | None, "admission_fair_sharing")
        expect(self.pods_ready_timeouts, PodsReadyTimeouts | None, "pods_ready_timeouts")
        inputs = ((each.input, f"transformations[{i}].input") for i, each in enumerate(self.transformations))
        faults = list(check_unique(inputs))
        for index, strategy in enumerate(self.fair_sharing):
            faults += check_choice(strategy, BOTH_STRATEGIES, f"fair_sharing[{index}]")
        if not faults and len(self.fair_sharing) > 1 and self.fair_sharing != BOTH_STRATEGIES:
            cause = f"give one strategy, or {' then '.join(BOTH_STRATEGIES)}"
            faults.append(Fault("invalid", cause, "fair_sharing"))
        faults += check_choice(self.without_nodes, get_args(WithoutNodes), "without_nodes")
        if self.ignore_undeclared and self.excluded_prefixes:
            faults.append(Fault("invalid", "cannot be combined with IgnoreUndeclared", "excluded_prefixes"))
        refuse(faults)

    def charged(self, requests: ResourceMap) -> ResourceMap:
        """What a pod with these requests is charged against quota."""
        if not self.transformations and not self.excluded_prefixes:
            return requests
        kept = {name: each for name, each in requests.items() if not name.startswith(self.excluded_prefixes)}
        made, retained = NO_RESOURCES, dict(kept)
        for rule in (rule for rule in self.transformations if rule.input in kept):
            amount = _product(kept[rule.input], kept.get(rule.multiply_by or "", Quantity.of(1)))
            made += ResourceMap({output: _product(amount, each) for output, each in rule.outputs.items()})
            if rule.replace:
                del retained[rule.input]
        # Negative outputs cancel other outputs, but never a request.
        outputs = {name: max(made[name], Quantity(0)) for name in sorted(made)}
        return ResourceMap(retained) + ResourceMap(outputs)


def _product(left: Quantity, right: Quantity) -> Quantity:
    return Quantity(-(-left.nanos * right.nanos // 10**9), left.format)
