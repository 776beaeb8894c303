"""A gang as Kueue's pod set groups, which are placed one after another."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from accelsched._checks import shown
from accelsched.errors import Fault
from accelsched.gang._model import TaskGroup, TopologyRequest
from accelsched.gang._placement.results import UnplacedKind

_ANYWHERE = TopologyRequest()


class PodSetGroup(NamedTuple):
    """What is placed in one step: one task group, or workers together with their leader."""

    workers: TaskGroup
    leader: TaskGroup | None = None

    @property
    def request(self) -> TopologyRequest:
        return self.workers.topology or _ANYWHERE

    @property
    def groups(self) -> tuple[TaskGroup, ...]:
        return (self.leader, self.workers) if self.leader else (self.workers,)

    @property
    def slice_size(self) -> int:
        slices = self.request.slices
        return slices[0].size if slices else 1

    def level_fault(self, levels: tuple[str, ...]) -> tuple[UnplacedKind, str] | None:
        """If the request does not suit a topology with these levels: why, and the level at fault."""
        request = self.request
        start = request.required or request.preferred
        layers = [layer.level for layer in request.slices]
        for level in filter(None, (start, *layers)):
            if level not in levels:
                return "level-missing", level
        for outer, inner in pairwise(filter(None, (start, *layers))):
            if levels.index(inner) < levels.index(outer):
                return "slice-level-too-high", inner
        return None


def _together(groups: Sequence[TaskGroup]) -> Iterator[list[int]]:
    members: dict[str | int, list[int]] = {}
    for index, group in enumerate(groups):
        if group.count:
            name = group.topology.group if group.topology else None
            members.setdefault(index if name is None else name, []).append(index)
    return iter(members.values())


def pod_set_groups(groups: Sequence[TaskGroup]) -> Iterator[PodSetGroup]:
    """The pod set groups in order. The leader of a pair is the one with fewer pods, or else the second."""
    for members in _together(groups):
        yield PodSetGroup(*sorted((groups[index] for index in members), key=lambda group: -group.count))


def check_placeable(groups: Sequence[TaskGroup]) -> Iterator[Fault]:
    """What must hold before the groups can be placed on any nodes."""
    for index, group in enumerate(groups):
        if group.count % (size := PodSetGroup(group).slice_size):
            message = f"slices of {size} do not divide the {group.count} pods of {shown(group.name)}"
            yield Fault("slice-size-not-a-divisor", message, f"groups[{index}].topology.slices[0].size")
    for first, *others in _together(groups):
        if others:
            path = f"groups[{others[-1]}].topology.group"
            one, other = PodSetGroup(groups[first]), PodSetGroup(groups[others[0]])
            if len(others) > 1 or min(one.workers.count, other.workers.count) > 1:
                yield Fault("invalid", "a group is two task groups, of which one has a single pod", path)
            elif len({(each.request.required, each.request.preferred) for each in (one, other)}) > 1:
                yield Fault("invalid", "a leader and its workers must ask for the same level", path)
