"""Which objects are one job: a job, its Workloads and its children."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from accelsched.manifests._documents import Object
from accelsched.manifests._inventory.found import FoundJob
from accelsched.manifests._kinds.job import MAKES_JOBS
from accelsched.manifests._kinds.pod import POD_GROUP, is_pod
from accelsched.manifests._kinds.registry import KINDS_BY_NAME
from accelsched.manifests._kueue.workloads import Observed
from accelsched.manifests._reading.common_fields import KUEUE

_CHILD_LABELS = {kind.child_label: name for name, kind in KINDS_BY_NAME.items() if kind.child_label}
_MAX_ANCESTORS = 10
_REPLICA = re.compile(r"-([0-9]{1,9})-[0-9a-f]{5}$")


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
            if name := each.marked(f"{KUEUE}prebuilt-workload-name") or each.marked(POD_GROUP):
                self._named[f"{each.namespace}/{name}"].append(each)
            if uid := each.metadata.text("uid", ""):
                self._by_uid[uid] = each
        self.job_of = {each.key: job for each in workloads if (job := self._find_job(each))}
        """The job of each Workload that has one, by the Workload's key."""
        self._submitted = set(self.job_of.values())
        if self._named:
            self._submitted.update(Ref.to(user) for each in workloads for user in self.users(each))
        self._above_submitted = {
            above
            for ref, each in self._objects.items()
            if ref in self._submitted
            for above in self._ancestors(each)
        }

    def users(self, workload: Object) -> list[Object]:
        """The objects that name a Workload as theirs, such as the pods of a group."""
        return self._named.get(workload.key, []) if self._named else []

    def members(self, group: str) -> tuple[str, ...]:
        """The keys of the pods of a group."""
        return tuple(each.key for each in self._named.get(group, ()))

    def _find_job(self, workload: Object) -> Ref | None:
        owners = _references(workload)
        if annotations := workload.metadata.string_map("annotations"):
            owners = _annotated(workload, annotations, owners)
        if len(owners) == 1 and not (is_pod(owners[0][0].kind) and self.users(workload)):
            return owners[0][0] if self._is_current(*owners[0]) else None
        if self._by_uid and (job := self._by_uid.get(workload.marked(f"{KUEUE}job-uid"))):
            return Ref.to(job)
        return next((Ref.to(each) for each in self.users(workload) if not is_pod(each.kind)), None)

    def _is_current(self, ref: Ref, uid: str) -> bool:
        """Whether a reference holds. It does not if the input has an object of that name with another uid."""
        given = self._objects.get(ref)
        return given is None or not uid or given.metadata.text("uid", uid) == uid

    def _ancestors(self, each: Object | None) -> Iterator[Ref]:
        for _ in range(_MAX_ANCESTORS):
            if each is None or (parent := _parent(each)) is None:
                return
            yield parent
            each = self._objects.get(parent)

    def is_counted(self, each: Object) -> bool:
        """Whether a Workload, or another object in the input, already stands for this one."""
        ref = Ref.to(each)
        if ref in self._submitted or (ref in self._above_submitted and each.kind not in MAKES_JOBS):
            return True
        for above in self._ancestors(each):
            owner = self._objects.get(above)
            if above in self._submitted:
                return True
            if (
                owner is not None
                and owner.kind not in MAKES_JOBS
                and (owner.has_queue or (owner.is_job and not each.has_queue))
            ):
                return True
        return False

    def absent_owner(self, each: Object) -> Ref | None:
        """The job that this object is a child of, if that is not in the input."""
        absent = (
            ref for ref in self._ancestors(each) if ref.kind in KINDS_BY_NAME and ref not in self._objects
        )
        return next(absent, None)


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
    if annotations.get(f"{KUEUE}is-group-workload") == "true":
        owners = [each for each in owners if not is_pod(each[0].kind)]
    if name := annotations.get(f"{KUEUE}job-owner-name"):
        kind = annotations.get(f"{KUEUE}job-owner-gvk", "").rpartition("Kind=")[2]
        return [each for each in owners if each[0].kind == kind] or [
            (Ref(kind, workload.namespace, name), "")
        ]
    return owners


def _references(each: Object, *, every: bool = False) -> list[tuple[Ref, str]]:
    """An object's owners, each with its uid. Unless `every` is set, a controller hides the others."""
    owners = each.metadata.children("ownerReferences")
    if len(owners) > 1 and not every:
        owners = [owner for owner in owners if owner.boolean("controller", False)] or owners
    return [
        (Ref(owner.text("kind", ""), each.namespace, owner.text("name", "")), owner.text("uid", ""))
        for owner in owners
    ]


_REPLICATED = {name for name, kind in KINDS_BY_NAME.items() if kind.workload_per_replica}


def submitted_jobs(workloads: Sequence[Observed], owners: Owners) -> Iterator[FoundJob]:
    """One job for each Workload. Of several that share a job, the current one takes the job's name."""
    jobs = [owners.job_of.get(each.source.key) for each in workloads]
    families: defaultdict[Ref | None, list[Observed]] = defaultdict(list)
    for job, each in zip(jobs, workloads, strict=True):
        families[job].append(each)
    for family in families.values():
        if len(family) > 1:
            family.sort(key=lambda each: (each.state != "finished", each.workload.created or 0))
    for job, each in zip(jobs, workloads, strict=True):
        key, kind, replica_of = each.source.key, "Workload", None
        aliases = [key]
        if users := owners.users(each.source):
            aliases += (user.key for user in users)
        if job is not None and job.kind in _REPLICATED and len(families[job]) > 1:
            index = _REPLICA.search(key)
            key, kind, replica_of = f"{job.key}-{index[1]}" if index else key, job.kind, job.key
            aliases.append(job.key)
        elif job is not None and families[job][-1] is each:
            key, kind = job.key, job.kind
        others = tuple([alias for alias in aliases if alias != key])
        yield FoundJob(key, kind, each.state, each.workload, each.holds, each.message, "", others, replica_of)
