"""The changes that a job's owner can make. Each `apply` gives the changed workload."""

from typing import Any, Literal, TypeAlias

import attrs

from accelsched.gang import Gang, Taint, TaskGroup, Toleration, TopologyRequest
from accelsched.quota import Workload

Actor: TypeAlias = Literal["owner", "administrator"]


def _group(workload: Workload, name: str) -> TaskGroup:
    return next(each for each in workload.gang.groups if each.name == name)


def _with_group(workload: Workload, name: str, **fields: Any) -> Workload:
    groups = (attrs.evolve(each, **fields) if each.name == name else each for each in workload.gang.groups)
    return attrs.evolve(workload, gang=Gang(groups))


@attrs.frozen
class _ByOwner:
    actor: Actor = attrs.field(default="owner", init=False, repr=False)


@attrs.frozen
class Shrink(_ByOwner):
    """Run a task group with `count` pods, where it has `was`."""

    group: str
    count: int
    was: int

    def apply(self, workload: Workload) -> Workload:
        """The workload with the group at exactly that size."""
        return _with_group(workload, self.group, count=self.count, min_count=None)

    def __str__(self) -> str:
        return f"cut {self.group} from {self.was} pods to {self.count}"


@attrs.frozen
class MoveQueue(_ByOwner):
    """Submit to another local queue of the same namespace."""

    queue: str

    def apply(self, workload: Workload) -> Workload:
        """The workload in that queue."""
        return attrs.evolve(workload, queue=self.queue)

    def __str__(self) -> str:
        return f"submit it to local queue {self.queue}"


@attrs.frozen
class RaisePriority(_ByOwner):
    """Use a higher priority class."""

    priority_class: str
    priority: int

    def apply(self, workload: Workload) -> Workload:
        """The workload with that priority."""
        return attrs.evolve(workload, priority=self.priority)

    def __str__(self) -> str:
        return f"give it priority class {self.priority_class} ({self.priority})"


@attrs.frozen
class Tolerate(_ByOwner):
    """Let a task group tolerate a flavor's taint."""

    group: str
    taint: Taint

    def apply(self, workload: Workload) -> Workload:
        """The workload with a toleration for just that taint."""
        pod, taint = _group(workload, self.group).pod, self.taint
        tolerations = (*pod.tolerations, Toleration(taint.key, "Equal", taint.value, taint.effect))
        return _with_group(workload, self.group, pod=attrs.evolve(pod, tolerations=tolerations))

    def __str__(self) -> str:
        return f"let {self.group} tolerate the taint {self.taint}"


@attrs.frozen
class DropSelector(_ByOwner):
    """Take a node label out of a task group's node selector and required node affinity."""

    group: str
    key: str

    def apply(self, workload: Workload) -> Workload:
        """The workload with no test on that label."""
        pod = _group(workload, self.group).pod
        selector = {key: value for key, value in pod.node_selector.items() if key != self.key}
        affinity = pod.affinity
        if affinity is not None:
            terms = [
                attrs.evolve(term, match_expressions=[e for e in term.match_expressions if e.key != self.key])
                for term in affinity.node_terms
            ]
            # A term that has lost its last test would match no node, where any node is meant.
            emptied = any(
                old != new and not (new.match_expressions or new.match_fields)
                for old, new in zip(affinity.node_terms, terms, strict=True)
            )
            affinity = attrs.evolve(affinity, node_terms=() if emptied else terms)
        return _with_group(
            workload, self.group, pod=attrs.evolve(pod, node_selector=selector, affinity=affinity)
        )

    def __str__(self) -> str:
        return f"stop {self.group} selecting nodes by {self.key}"


@attrs.frozen
class PreferTopology(_ByOwner):
    """Let task groups prefer the topology level that they require."""

    groups: tuple[str, ...]
    level: str

    def apply(self, workload: Workload) -> Workload:
        """The workload with those groups free to spread."""
        for name in self.groups:
            if request := _group(workload, name).topology:
                relaxed = attrs.evolve(request, required=None, preferred=self.level)
                workload = _with_group(workload, name, topology=relaxed)
        return workload

    def __str__(self) -> str:
        return f"let {' and '.join(self.groups)} prefer one {self.level} rather than require it"


@attrs.frozen
class SetTopology(_ByOwner):
    """Replace a task group's topology annotations: with the unconstrained one if `placed`, else with none."""

    group: str
    placed: bool

    def apply(self, workload: Workload) -> Workload:
        """The workload with that request."""
        request = attrs.evolve(
            _group(workload, self.group).topology or TopologyRequest(),
            required=None,
            preferred=None,
            unconstrained=self.placed or None,
            slices=(),
            group=None,
        )
        return _with_group(workload, self.group, topology=request)

    def __str__(self) -> str:
        if self.placed:
            return f"let {self.group} ask for an unconstrained topology"
        return f"stop {self.group} asking for a topology"


@attrs.frozen
class Activate(_ByOwner):
    """Activate a deactivated workload."""

    def apply(self, workload: Workload) -> Workload:
        """The workload, active."""
        return attrs.evolve(workload, active=True)

    def __str__(self) -> str:
        return "activate it"
