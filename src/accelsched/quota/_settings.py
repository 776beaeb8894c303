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


def _transformations(items: Iterable[Transformation]) -> tuple[Transformation, ...]:
    return tuple(items)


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
    transformations: tuple[Transformation, ...] = attrs.field(default=(), converter=_transformations)
    ignore_undeclared: bool = False
    unmodelled: tuple[str, ...] = attrs.field(default=(), converter=texts)

    def __attrs_post_init__(self) -> None:
        faults = [
            *check_unique(
                (t.input, f"transformations[{i}].input") for i, t in enumerate(self.transformations)
            )
        ]
        for index, strategy in enumerate(self.fair_sharing):
            faults += check_choice(strategy, BOTH_STRATEGIES, f"fair_sharing[{index}]")
        if not faults and len(self.fair_sharing) > 1 and self.fair_sharing != BOTH_STRATEGIES:
            faults.append(
                Fault("invalid", f"give one strategy, or {' then '.join(BOTH_STRATEGIES)}", "fair_sharing")
            )
        if self.ignore_undeclared and self.excluded_prefixes:
            faults.append(Fault("invalid", "cannot be combined with IgnoreUndeclared", "excluded_prefixes"))
        refuse(faults)

    def charged(self, requests: ResourceMap) -> ResourceMap:
        """What a pod with these requests is charged against quota."""
        if not self.transformations and not self.excluded_prefixes:
            return requests
        rules = {rule.input: rule for rule in self.transformations}
        kept = {
            name: value for name, value in requests.items() if not name.startswith(self.excluded_prefixes)
        }
        made = NO_RESOURCES
        for name in kept.keys() & rules.keys():
            factor = kept.get(rules[name].multiply_by or "")
            scaled = kept[name] if factor is None else _product(kept[name], factor)
            made += ResourceMap(
                {output: _product(scaled, each) for output, each in rules[name].outputs.items()}
            )
        retained = {
            name: value for name, value in kept.items() if name not in rules or not rules[name].replace
        }
        # Negative outputs cancel other outputs, but never a request.
        return ResourceMap(retained) + ResourceMap(
            {name: max(made[name], Quantity(0)) for name in sorted(made)}
        )


def _product(left: Quantity, right: Quantity) -> Quantity:
    return Quantity(-(-left.nanos * right.nanos // 10**9), left.format)
