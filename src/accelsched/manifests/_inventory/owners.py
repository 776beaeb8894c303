"""Which objects are one job: a job, its Workloads and its children."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

from accelsched.manifests._documents import Object
from accelsched.manifests._kinds.pod import POD_GROUP, is_pod
from accelsched.manifests._kinds.registry import KINDS_BY_NAME
from accelsched.manifests._reading.common_fields import IS_GROUP, KUEUE, PREBUILT

_CHILD_LABELS = {kind.child_label: name for name, kind in KINDS_BY_NAME.items() if kind.child_label}
_GENERATED = re.compile(r"(.+)-[bcdfghjklmnpqrstvwxz2456789]{5,10}")
"""A name that Kubernetes has made from its owner's."""
_POD_MAKERS = [
    name for name, kind in KINDS_BY_NAME.items() if kind.workload_per_replica and not kind.child_label
]
_MAX_ANCESTORS = 10


class Ref(NamedTuple):
    """What names an object, whether or not it is in the input."""

    kind: str
    namespace: str
    name: str

    @staticmethod
    def to(each: Object) -> "Ref":
        return Ref(each.kind, each.namespace, each.name)

    @property
    def key(self) -> str:
        return f"{self.namespace}/{self.name}"


class Owners:
    """The links between Workloads and all the objects that might be jobs."""

    def __init__(self, objects: Iterable[Object], workloads: Sequence[Object]) -> None:
        self._objects = {Ref.to(each): each for each in objects}
        self._named: defaultdict[str, list[Object]] = defaultdict(list)
        self._by_uid: dict[str, Object] = {}
        for each in self._objects.values():
            if name := each.marked(PREBUILT) or each.marked(POD_GROUP):
                self._named[f"{each.namespace}/{name}"].append(each)
            if uid := (each.applied_to or each).metadata.text("uid", ""):
                self._by_uid[uid] = each
        self.job_of = {each.key: job for each in workloads if (job := self._find_job(each))}
        """The job of each Workload that has one, by the Workload's key."""
        self._workloads = workloads

    @cached_property
    def _submitted(self) -> set[Ref]:
        users = (user for each in self._workloads if self._named for user in self.users(each))
        return {*self.job_of.values(), *map(Ref.to, users)}

    @cached_property
    def _above_submitted(self) -> set[Ref]:
        return {above for ref in self._submitted for above in self._ancestors(ref)}

    def users(self, workload: Object) -> list[Object]:
        """The objects that name a Workload as theirs, such as the pods of a group."""
        return self._named.get(workload.key, []) if self._named else []

    def members(self, group: str) -> list[Object]:
        """The pods of a group."""
        return [each for each in self._named.get(group, ()) if is_pod(each.kind) and each.marked(POD_GROUP)]

    def whole_of(self, job: Ref) -> Ref:
        """The job itself or, for a pod that is queued alone, the job in the input that has made it."""
        if not is_pod(job.kind):
            return job
        makers = [ref for ref in self._ancestors(job) if ref in self._objects and self._objects[ref].is_job]
        return next((ref for ref in makers if not _only_makes_jobs(ref.kind)), makers[0] if makers else job)

    def _find_job(self, workload: Object) -> Ref | None:
        owners = _references(workload)
        if "annotations" in workload.metadata.data:
            owners = _annotated(workload, workload.metadata.string_map("annotations"), owners)
        if len(owners) == 1:
            [(ref, uid)] = owners
            if not (is_pod(ref.kind) and self.users(workload)):
                # The reference is stale if the input has an object of that name with another uid.
                given = self._objects.get(ref)
                return ref if given is None or not uid or given.metadata.text("uid", uid) == uid else None
        if self._by_uid and (job := self._by_uid.get(workload.marked(f"{KUEUE}job-uid"))):
            return Ref.to(job)
        return next((Ref.to(each) for each in self.users(workload) if not is_pod(each.kind)), None)

    def _ancestors(self, ref: Ref) -> Iterator[Ref]:
        for _ in range(_MAX_ANCESTORS):
            each = self._objects.get(ref)
            parent = _parent(each.applied_to or each) if each else self._parent_by_name(ref)
            if parent is None:
                return
            yield (ref := parent)

    def _parent_by_name(self, absent: Ref) -> Ref | None:
        """A dump may hold a Deployment without its ReplicaSets or Pods, whose names then lead to it."""
        name = absent.name
        for _ in range(2 if is_pod(absent.kind) else _only_makes_jobs(absent.kind)):
            if (match := _GENERATED.fullmatch(name)) is None:
                return None
            name = match[1]
            for kind in _POD_MAKERS:
                if (ref := Ref(kind, absent.namespace, name)) in self._objects:
                    return ref
        return None

    def is_counted(self, each: Object) -> bool:
        """Whether a Workload, or another object in the input, already stands for this one."""
        ref = Ref.to(each)
        if ref in self._submitted or (ref in self._above_submitted and not _only_makes_jobs(each.kind)):
            return True
        for above in self._ancestors(ref):
            owner = self._objects.get(above)
            if above in self._submitted:
                return True
            if owner is None or _only_makes_jobs(owner.kind):
                continue
            if owner.has_queue or (owner.is_job and not each.has_queue):
                return True
        return False

    def absent_owner(self, each: Object) -> Ref | None:
        """The job that this object is a child of, if that is not in the input."""
        owners = (ref for ref in self._ancestors(Ref.to(each)) if ref.kind in KINDS_BY_NAME)
        return next(
            (ref for ref in owners if ref not in self._objects and not _only_makes_jobs(ref.kind)), None
        )


def _only_makes_jobs(kind: str) -> bool:
    """Whether Kueue has no integration for a kind, so that its children are jobs of their own."""
    return kind in KINDS_BY_NAME and KINDS_BY_NAME[kind].framework is None


def top_level(objects: Sequence[Object]) -> list[Object]:
    """The objects whose owners are not among them."""
    given = set(map(Ref.to, objects))
    return [
        each
        for each in objects
        if not any(ref in given and ref != Ref.to(each) for ref, _ in _references(each, every=True))
    ]


def _parent(each: Object) -> Ref | None:
    for label, kind in _CHILD_LABELS.items():
        if each.kind != kind and (name := each.marked(label)):
            return Ref(kind, each.namespace, name)
    return next((ref for ref, _ in _references(each)), None)


def _annotated(
    workload: Object, annotations: Mapping[str, str], owners: list[tuple[Ref, str]]
) -> list[tuple[Ref, str]]:
    """A Workload's owners, narrowed to the job that its annotations name."""
    if annotations.get(IS_GROUP) == "true":
        owners = [each for each in owners if not is_pod(each[0].kind)]
    if name := annotations.get(f"{KUEUE}job-owner-name"):
        kind = annotations.get(f"{KUEUE}job-owner-gvk", "").rpartition("Kind=")[2]
        return [each for each in owners if each[0].kind == kind] or [
            (Ref(kind, workload.namespace, name), "")
        ]
    return owners


def _references(each: Object, *, every: bool = False) -> list[tuple[Ref, str]]:
    """An object's owners, each with its uid. Unless `every` is set, a controller hides the others."""
    owners = each.owners()
    if len(owners) > 1 and not every:
        owners = [owner for owner in owners if owner.boolean("controller", False)] or owners
    found = []
    for owner in owners:
        ref = Ref(owner.text("kind", ""), each.namespace, owner.text("name", ""))
        found.append((ref, owner.text("uid", "")))
    return found
