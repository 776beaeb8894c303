"""A job as routing sees it."""

import math
from collections.abc import Iterable
from typing import Literal, TypeAlias

import attrs

from accelsched._checks import check_choice
from accelsched.errors import Fault, InvalidInputError
from accelsched.partitions._fields import (
    amount_text,
    as_mib,
    as_minutes,
    as_tuple,
    check_memory,
    check_time,
    check_whole,
    described,
    memory_text,
)

Figure: TypeAlias = Literal["gpus", "cpus", "memory_mib"]
FIGURES: tuple[Figure, ...] = ("gpus", "cpus", "memory_mib")
_NAMES = ("gpu_type", "user", "account", "qos", "groups", "partitions")
NOUNS = {"gpus": "GPUs", "cpus": "CPUs", "memory_mib": "memory"}

Share: TypeAlias = tuple[int, int, int]
"""The `FIGURES` of one node."""


def _shares(shares: Iterable[Iterable[int]]) -> tuple[Share, ...]:
    return tuple(map(as_tuple, as_tuple(shares))) if shares else ()


@attrs.frozen(kw_only=True)
class Job:
    """What a job needs on each node, and who submits it.

    Attributes:
        memory_mib: MiB, or text as Slurm spells it, such as `64G`.
        time_limit: Minutes or Slurm's text; infinity for `unlimited`; None for the site's default.
        groups: The user's groups, besides those in which the catalog lists the user.
        partitions: The partitions that it asks for; none leaves the choice to the site.
        unsettled: The figures that are only lower bounds, such as the memory of `--mem=0`.
        shares: If only the spread over nodes is unsettled, the extreme amounts of GPUs, CPUs and MiB that
            one node may get. A partition takes the job if it allows all of them.
    """

    gpus: int
    cpus: int
    memory_mib: int = attrs.field(converter=as_mib)
    gpu_type: str | None = None
    time_limit: float | None = attrs.field(default=None, converter=as_minutes)
    user: str | None = None
    groups: tuple[str, ...] = attrs.field(default=(), converter=as_tuple)
    account: str | None = None
    qos: str | None = None
    partitions: tuple[str, ...] = attrs.field(default=(), converter=as_tuple)
    unsettled: tuple[Figure, ...] = attrs.field(default=(), converter=as_tuple)
    shares: tuple[Share, ...] = attrs.field(default=(), converter=_shares)

    def __attrs_post_init__(self) -> None:
        faults = (
            check_whole(self.gpus, "gpus")
            + check_whole(self.cpus, "cpus")
            + check_memory(self.memory_mib, "memory_mib")
            + check_time(self.time_limit, "time_limit")
        )
        for name in (self.gpu_type, self.user, self.account, self.qos, *self.groups, *self.partitions):
            if name is not None and not isinstance(name, str):
                values = ((key, getattr(self, key)) for key in _NAMES)
                field = next(key for key, value in values if name is value or name in as_tuple(value))
                faults += (Fault("invalid", f"{described(name)} is not a name", field),)
        for figure in self.unsettled:
            faults += tuple(check_choice(figure, FIGURES, "unsettled"))
        for share in self.shares:
            if len(share) != len(FIGURES):
                faults += (Fault("invalid", "each share is three numbers: GPUs, CPUs and MiB", "shares"),)
            faults += tuple(fault for amount in share for fault in check_whole(amount, "shares"))
        if faults:
            raise InvalidInputError(*faults)

    def most(self, figure: Figure) -> float:
        """The most that a figure may turn out to be; infinity if nothing bounds it."""
        amount: int = getattr(self, figure)
        if figure not in self.unsettled:
            return amount
        place = FIGURES.index(figure)
        return max(amount, *(share[place] for share in self.shares)) if self.shares else math.inf

    def __str__(self) -> str:
        parts = [self._figure_text(figure) for figure in FIGURES]
        if self.gpu_type is not None:
            parts[0] += f" ({self.gpu_type})"
        return ", ".join([*parts, amount_text("time_limit", self.time_limit)] if self.time_limit else parts)

    def _figure_text(self, figure: Figure) -> str:
        amount = getattr(self, figure)
        if (most := self.most(figure)) == amount:
            return amount_text(figure, amount)
        if most < math.inf:
            least = memory_text(amount) if figure == "memory_mib" else amount
            return f"{least} to {amount_text(figure, most)}"
        return f"at least {amount_text(figure, amount)}" if amount else f"unsettled {NOUNS[figure]}"
