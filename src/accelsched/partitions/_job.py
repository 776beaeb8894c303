"""A job as routing sees it, and why a partition does not take it."""

import math
from collections.abc import Iterable
from typing import Any, Literal, TypeAlias

import attrs

from accelsched._checks import check_choice, shown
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
    listed,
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


RefusalCode: TypeAlias = Literal[
    "account-route",
    "qos-route",
    "unknown-partition",
    "gpu-type-required",
    "gpu-type",
    "user",
    "time-limit",
    "time-floor",
    "account",
    "gpu-count",
    "cpus",
    "cpus-floor",
    "memory",
    "memory-floor",
    "rule",
]

_SENTENCES = {
    "account-route": "is not on the route of account {asked}",
    "qos-route": "is not on the route of QoS {asked}",
    "unknown-partition": "is not in the catalog",
    "gpu-type-required": "takes only jobs that name its GPU type, {allowed}",
    "gpu-type": "has {allowed} GPUs, not {asked}",
    "user": "is for members of {allowed}",
    "account": "is for account {allowed}",
}
_FIELDS = {"time": "time_limit", "cpus": "cpus", "memory": "memory_mib"}


@attrs.frozen
class Refusal:
    """The first test of one partition that a job fails.

    Attributes:
        asked: The job's side: an amount (memory in MiB, time in minutes) or a name.
        allowed: The partition's side: the ceiling or floor, a name, its GPU counts, or a site rule's words.
        gpus: For a bound on CPUs or memory, the GPU count that it belongs to.
    """

    partition: str
    code: RefusalCode
    asked: float | str | None = None
    allowed: float | str | tuple[int, ...] | None = None
    gpus: int | None = None

    def __str__(self) -> str:
        asked: Any = self.asked
        allowed: Any = self.allowed
        if self.code in _SENTENCES:
            return _SENTENCES[self.code].format(asked=shown(asked), allowed=shown(allowed))
        if self.code == "rule":
            return str(allowed)
        if self.code == "gpu-count":
            return f"takes {counts_text(allowed) or 'no'} GPU{'s' * (allowed != (1,))} a node, not {asked}"
        field = _FIELDS[self.code.partition("-")[0]]
        bound = "needs at least" if self.code.endswith("floor") else "allows at most"
        row = f" with {amount_text('gpus', self.gpus)}" if self.gpus else ""
        return f"{bound} {amount_text(field, allowed)}{row}; the job has {amount_text(field, asked)}"


def counts_text(counts: tuple[int, ...]) -> str:
    """Rising counts in words.

    >>> counts_text((1, 2, 3, 4)), counts_text((1, 2, 4))
    ('1 to 4', '1, 2 or 4')
    """
    if len(counts) > 2 and counts[-1] - counts[0] == len(counts) - 1:
        return f"{counts[0]} to {counts[-1]}"
    return listed([str(each) for each in counts])
