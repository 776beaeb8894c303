"""What `place` answers. Each reason is data; `str` turns it into a sentence."""

from collections.abc import Mapping
from typing import Literal, TypeAlias

import attrs

from accelsched._checks import counted
from accelsched._frozen import FrozenMap
from accelsched.gang._model import Gang
from accelsched.gang._placement.nodes import Placement

ExclusionKind: TypeAlias = Literal["taint", "selector", "affinity", "resource"]
UnplacedKind: TypeAlias = Literal["no-room", "no-nodes", "level-missing", "slice-level-too-high"]

_EXCLUSIONS: dict[ExclusionKind, str] = {
    "taint": "{nodes} by the taint {subject}",
    "selector": "{nodes} by the selector {subject}",
    "affinity": "{nodes} by node affinity",
    "resource": "{nodes} for lack of {subject}",
}
_UNSUITED: dict[UnplacedKind, str] = {
    "no-nodes": "{who} cannot be placed: no schedulable node has a label for every level of the topology",
    "level-missing": "{who} asks for the level {level}, which the topology lacks",
    "slice-level-too-high": "{who} asks for slices at {level}, which is above the level that must hold them",
}


def _placements(items: Mapping[str, Placement]) -> FrozenMap[str, Placement]:
    return FrozenMap(items)


@attrs.frozen
class Placed:
    """The whole gang fits.

    Attributes:
        placements: For each task group that has pods, by its name, where they go.
    """

    placements: FrozenMap[str, Placement] = attrs.field(converter=_placements)
    gang: Gang = attrs.field(repr=False)


@attrs.frozen
class Exclusion:
    """Nodes that cannot take even one pod. Each is counted once, under the first cause that applies.

    Attributes:
        subject: The taint, the selector's label or the resource; empty for affinity.
    """

    kind: ExclusionKind
    subject: str
    nodes: int

    def __str__(self) -> str:
        return _EXCLUSIONS[self.kind].format(nodes=self.nodes, subject=self.subject)


@attrs.frozen
class Unplaced:
    """The gang does not fit, so this is false. It describes the first part that fails, beside those before.

    Attributes:
        groups: The name of the task group, or those of a leader and its workers.
        level: The level of which one domain must hold all the pods, or `None` if they may spread.
            For `level-missing` and `slice-level-too-high`, the level at fault.
        count: The pods asked for, apart from a leader.
        fit: How many fit in the best domain of `level`, or else in all: in whole slices, beside any leader.
        best: The path of that domain; empty if there is no level, or no domain takes any of the pods.
        fit_anywhere: How many would fit if they could spread over all the nodes.
        slice_size: The pods in a slice; 1 without slices.
        leader_fits: Whether some node can take the leader; `None` without a leader.
        nodes: How many nodes the tree has.
        excluded: Those of them that cannot take even one pod, by cause.
        fits_if_emptied: Whether the whole gang fits once all that has been placed on the tree is gone.
        fits_if_bare: Whether it fits once what the nodes list as `used` is gone too.
    """

    groups: tuple[str, ...]
    kind: UnplacedKind
    level: str | None
    count: int
    fit: int = attrs.field(default=0, kw_only=True)
    best: tuple[str, ...] = attrs.field(default=(), kw_only=True)
    fit_anywhere: int = attrs.field(default=0, kw_only=True)
    slice_size: int = attrs.field(default=1, kw_only=True)
    leader_fits: bool | None = attrs.field(default=None, kw_only=True)
    nodes: int = attrs.field(default=0, kw_only=True)
    excluded: tuple[Exclusion, ...] = attrs.field(default=(), kw_only=True)
    fits_if_emptied: bool = attrs.field(default=False, kw_only=True)
    fits_if_bare: bool = attrs.field(default=False, kw_only=True)

    def __bool__(self) -> bool:
        return False

    def __str__(self) -> str:
        if self.kind in _UNSUITED:
            return _UNSUITED[self.kind].format(who=self.groups[-1], level=self.level)
        sentences = [f"{self._need()}, but {self._room()}"]
        if self.excluded:
            sentences.append(
                f"Ruled out, of {counted(self.nodes, 'node')}: {', '.join(map(str, self.excluded))}"
            )
        return ". ".join([*sentences, self._outlook()])

    def _outlook(self) -> str:
        if self.fits_if_emptied:
            return "It would fit once other workloads are gone"
        if self.fits_if_bare:
            return "It would fit on empty nodes, but unmanaged pods take the room"
        return "It would not fit even on empty nodes"

    def _need(self) -> str:
        slices = f" in slices of {self.slice_size}" if self.slice_size > 1 else ""
        leader = f" beside {self.groups[0]}" if len(self.groups) > 1 else ""
        within = f" within one {self.level}" if self.level else ""
        return f"{self.groups[-1]} needs room for {counted(self.count, 'pod')}{slices}{leader}{within}"

    def _room(self) -> str:
        if self.leader_fits is False:
            return f"no node can take {self.groups[0]}"
        if not self.best:
            return f"the nodes hold {self.fit or 'none'}"
        elsewhere = f" (all together hold {self.fit_anywhere})" if self.fit_anywhere > self.fit else ""
        return f"the best, {'/'.join(self.best)}, holds {self.fit}{elsewhere}"


@attrs.frozen
class Room:
    """The most pods of one shape that fit together.

    Attributes:
        level: The level of which one domain holds them all, or `None` for all the nodes together.
        domain: The path of the first such domain; empty if there is no level, or no pod fits.
    """

    level: str | None
    count: int
    domain: tuple[str, ...] = ()
