"""The pods that a job of any kind really gets, as gang schedulers must know them."""

import copy
import zlib
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple, TypeAlias

import attrs

from accelsched._checks import check_count, is_dns_label, shown
from accelsched.errors import Fault
from accelsched.gang import Gang, PodShape, TaskGroup
from accelsched.manifests._jobs import read_pod
from accelsched.manifests._kinds.record import IN_TEMPLATE, GangPolicy, JobKind, Role
from accelsched.manifests._kinds.registry import read_kind
from accelsched.manifests._kueue.context import JobContext
from accelsched.manifests._pods.spec import Pod
from accelsched.manifests._reading.fields import Reading
from accelsched.manifests._reading.known_kinds import open_objects

Manifest: TypeAlias = Mapping[str, Any]


class Member(NamedTuple):
    """A task group, with what the manifest that it came from says of its pods.

    Attributes:
        labels: All that the pods will have, wherever they are set. Likewise `annotations`.
    """

    group: TaskGroup
    pod: Pod
    role: Role
    labels: Mapping[str, str]
    annotations: Mapping[str, str]


def read_gang(
    manifest: Manifest,
    objects: Iterable[Manifest] = (),
    *,
    namespace: str = "",
    ignore_keys: Iterable[str] = (),
) -> Gang:
    """The pods that a job really gets, whatever Kueue would make of it.

    Args:
        manifest: A job of any kind that `read_job` takes. A LeaderWorkerSet gives all its replicas' pods.
            A JobSet that runs in stages gives those of the stage with the most pods.
        objects: The cluster's RuntimeClasses and LimitRanges, which can make pods larger.
        namespace: The job's, if its manifest names none.
        ignore_keys: Unknown keys to pass over rather than refuse.

    Raises:
        InvalidInputError: With every fault found.
    """
    job = GangJob(manifest, objects, namespace, ignore_keys)
    return (max(job.parts(), key=GangJob.size) if job.policy.stages else job).gang()


class GangJob:
    """A manifest or a bare `Gang`, read for a gang scheduler. One that cannot be read is refused.

    Attributes:
        manifest: Where faults are noted. For a bare gang it is empty.
        operator: What the job's own operator does for gang schedulers, if anything.
        policy: What the manifest itself says about its gang.
        suffix: What tells this part's name from those of the job's other parts; empty for a whole job.
        namespace: The job's own, else the one given, else empty.
        notes: What its owner should know about the result, in words.
    """

    def __init__(
        self,
        job: Gang | Manifest,
        objects: Iterable[Manifest],
        namespace: str = "",
        ignore_keys: Iterable[str] = (),
        kind: JobKind | None = None,
    ) -> None:
        reading = Reading(ignore_keys)
        reading.namespace = namespace or "default"
        self.is_bare = isinstance(job, Gang)
        self.manifest = reading.open({} if self.is_bare else job)
        kind = None if self.is_bare else kind or read_kind(self.manifest)
        self.patch_paths = kind.patch_paths if kind else IN_TEMPLATE
        self.operator = kind.operator_gangs if kind else None
        self.policy = GangPolicy()
        self.suffix = ""
        self.namespace = self.manifest.child("metadata").text("namespace", "") or namespace
        self.notes: list[str] = []
        self._at_start: Mapping[str, int] = {}
        opened = list(open_objects(objects, reading))
        self._context = JobContext(opened, namespace or "default") if opened else None
        if isinstance(job, Gang):
            self.members = [
                Member(g, Pod(g.pod), Role(g.name, g.count, self.manifest), g.pod.labels, {})
                for g in job.groups
            ]
        else:
            self.members = list(self._read_members(kind)) if kind else []
        self.finish()
        renames = {f"groups[{index}].name": "spec" for index in range(len(self.members))}
        self.manifest.build(Gang, [each.group for each in self.members], renames=renames)
        self.finish()

    def finish(self, *faults: Fault) -> None:
        """Raise one error for these faults and all those noted, if there are any."""
        self.manifest.report(faults)
        self.manifest.reading.finish()

    def _read_members(self, kind: JobKind) -> Iterator[Member]:
        shape = kind.real(self.manifest)
        if shape.replicas > 1:
            self.notes.append(f"All {shape.replicas} replicas form one gang, as they share their templates")
        self.policy = shape.gang_policy
        in_stages = {name: count for stage in self.policy.stages for name, count in stage.items()}
        self._at_start = {**kind.start_order(self.manifest, shape.roles), **in_stages}
        for role in shape.roles:
            pod = read_pod(role)
            least = self.policy.least.get(role.name, role.min_count)
            marks = role.marks or {
                "labels": pod.shape.labels,
                "annotations": role.template.child("metadata").string_map("annotations"),
            }
            group = role.template.build(
                TaskGroup,
                role.name,
                0 if least == 0 else role.count * shape.replicas,
                self.as_created(pod),
                min_count=least or None,
                from_start=self._at_start.get(role.name) != 0,
            )
            if group is not None:
                yield Member(group, pod, role, **marks)

    def as_created(self, pod: Pod) -> PodShape:
        """A pod with its RuntimeClass's overhead and its namespace's defaults."""
        if self._context is None and not pod.runtime_class:
            return pod.shape
        context = self._context or JobContext()
        adjusted = context.as_created(pod, context.namespace_of(self.manifest))
        self.notes += (text for text in adjusted.assumptions if text not in self.notes)
        return adjusted.shape

    def size(self) -> int:
        """How many pods it has."""
        return sum(each.group.count for each in self.members)

    def parts(self) -> list["GangJob"]:
        """The job as separate gangs, one for each set of roles that starts together. Most jobs are one."""
        first = {name: next(iter(stage)) for stage in self.policy.stages for name in stage}
        sets: dict[str | None, list[Member]] = {}
        for each in self.members:
            name = each.group.name
            sets.setdefault(name if name == self.policy.alone else first.get(name), []).append(each)
        kept: list[list[Member]] = []
        for members in sets.values():
            if kept and not (_starts(members) and _starts(kept[-1])):
                kept[-1] += members
            else:
                kept.append(members)
        return [self.with_members(each) for each in kept] if len(kept) > 1 else [self]

    def with_members(self, members: list[Member]) -> "GangJob":
        """Some of the job's roles. They share its faults and notes."""
        part = copy.copy(self)
        part.members, part.suffix = members, f"-{members[0].group.name}"
        return part

    def gang(self) -> Gang:
        """The groups. Pods that follow the first ones of their own template are a group apart."""
        return Gang(part for each in self.members for part in self._split(each.group))

    def _split(self, group: TaskGroup) -> Iterator[TaskGroup]:
        first = self._at_start.get(group.name, group.count)
        if first >= group.count or not group.from_start:
            yield group
            return
        yield attrs.evolve(group, count=first)
        yield TaskGroup(f"{group.name}-followers", group.count - first, group.pod, from_start=False)

    def prepare(self) -> None:
        """Keep the members whose pods can be marked, and note a fault for what no scheduler would honour."""
        if self.members and not any(each.role.is_written for each in self.members):
            self.finish(
                Fault("not-supported", "its pods are described by its runtime: set podGroupPolicy there")
            )
        for role in (each.role for each in self.members if not each.role.is_written):
            key = role.template.path.rpartition(".")[2]
            self.notes.append(f"The {role.name} is left out: with no {key} it cannot be marked")
        self.members = [each for each in self.members if each.role.is_written]
        for index, each in enumerate(self.members):
            group, path = each.group, f"groups[{index}]" if self.is_bare else each.role.template.path
            if not isinstance(group.name, str) or not is_dns_label(group.name):
                rule = "use at most 63 lower-case letters, digits and '-'"
                self.manifest.fault(path, "bad-name", f"{shown(group.name)} cannot name a group: {rule}")
            if self.is_bare and group.from_start and not group.count:
                self.manifest.fault(path, "no-members", "a group that starts with the gang needs a pod")
        if not _starts(self.members):
            self.manifest.fault("", "no-members", "no pod exists from the start, so there is no gang")
        if len(self.parts()) > 1:
            self.notes.append(f"The job is not one gang: {self.policy.why_parted}")
        if self.policy.overwritten:
            self.notes.append(self.policy.overwritten[1])

    def name(self, argument: str, prefix: str = "", suffix: str = "") -> str:
        """A DNS label made from the job's name. With none, the caller's `argument` is required."""
        metadata = self.manifest.child("metadata")
        given = metadata.text("name", "")
        if not given and (given := metadata.text("generateName", "").rstrip("-.")):
            self.notes.append("It has only a generateName: give each run a gang name of its own")
        if not given:
            self.finish(Fault("required", "is required", argument if self.is_bare else "metadata.name"))
        name = f"{prefix}{given}{self.suffix}{suffix}"
        if len(name) <= 63 and "." not in name:
            return name
        return f"{name.replace('.', '-')[:54]}-{zlib.crc32(name.encode(errors='replace')):08x}"

    def check_timeout(self, timeout: int | None) -> None:
        """Both schedulers that have a timeout take zero or less for their default, without a word."""
        if timeout is not None:
            self.manifest.report(check_count(timeout, "timeout", 1))


def _starts(members: Iterable[Member]) -> bool:
    """Whether any of these pods exists from the start."""
    return any(each.group.count for each in members if each.group.from_start)
