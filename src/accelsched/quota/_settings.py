"""The scheduler's own settings."""

from collections.abc import Iterable
from typing import Literal, TypeAlias, get_args

import attrs

from accelsched._checks import check_choice, check_unique
from accelsched._frozen import texts
from accelsched.errors import Fault, refuse
from accelsched.resources import Quantity, ResourceMap
from accelsched.resources._internal import NO_RESOURCES, resource_map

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


def _strategies(value: bool | Iterable[FairStrategy]) -> tuple[FairStrategy, ...]:
    return (BOTH_STRATEGIES if value else ()) if isinstance(value, bool) else tuple(value)


@attrs.frozen(kw_only=True, cache_hash=True)
class Settings:
    """The parts of Kueue's Configuration that bear on decisions.

    Attributes:
        fair_sharing: The preemption strategies of fair sharing. `True` means both of them, and an
            empty list or `False` means classical preemption.
        excluded_prefixes: Resources whose names start like this are not charged.
        ignore_undeclared: Whether a request for a resource that the queue does not cover is ignored.
            Otherwise such a workload is never admitted.
        unmodelled: Settings that this library does not model. Every decision is then `Unknown`.
    """

    fair_sharing: tuple[FairStrategy, ...] = attrs.field(default=(), converter=_strategies)
    excluded_prefixes: tuple[str, ...] = attrs.field(default=(), converter=texts)
    transformations: tuple[Transformation, ...] = attrs.field(default=(), converter=tuple)
    ignore_undeclared: bool = False
    unmodelled: tuple[str, ...] = attrs.field(default=(), converter=texts)

    def __attrs_post_init__(self) -> None:
        inputs = ((each.input, f"transformations[{i}].input") for i, each in enumerate(self.transformations))
        faults = list(check_unique(inputs))
        for index, strategy in enumerate(self.fair_sharing):
            faults += check_choice(strategy, BOTH_STRATEGIES, f"fair_sharing[{index}]")
        if not faults and len(self.fair_sharing) > 1 and self.fair_sharing != BOTH_STRATEGIES:
            cause = f"give one strategy, or {' then '.join(BOTH_STRATEGIES)}"
            faults.append(Fault("invalid", cause, "fair_sharing"))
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
