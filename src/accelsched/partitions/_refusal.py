"""Why a partition does not take a job. A refusal is data; `str` turns it into a sentence."""

from typing import Any, Literal, TypeAlias

import attrs

from accelsched._checks import shown
from accelsched.partitions._fields import amount_text, listed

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
