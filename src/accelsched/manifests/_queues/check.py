"""Find the gangs of a job, and hold each against its queue."""

import functools
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import attrs

from accelsched._frozen import texts
from accelsched.errors import Fault
from accelsched.gang import Gang, QueueFit
from accelsched.manifests._documents import Document, Documents, Object, Objects, with_sources
from accelsched.manifests._gangs.job import GangJob, Manifest, Member
from accelsched.manifests._gangs.plan import GangPlan
from accelsched.manifests._gangs.pod_groups import VOLCANO, VOLCANO_GROUP
from accelsched.manifests._inventory.owners import top_level
from accelsched.manifests._kinds.pod import ENDED_PHASES, is_pod
from accelsched.manifests._kueue.context import JobContext
from accelsched.manifests._kueue.nodes import bound_pods, nodes_with, ready_condition
from accelsched.manifests._queues import volcano_job
from accelsched.manifests._queues.volcano import Volcano, read_pod_group
from accelsched.manifests._queues.yunikorn import YuniKorn
from accelsched.manifests._reading.embedded import open_embedded
from accelsched.manifests._reading.fields import Fields, Reading
from accelsched.manifests._reading.schema import is_true
from accelsched.manifests._reading.walk import mappings

_QUEUES_FILE = "queues.yaml"
_SCHEDULER_FILE = "volcano-scheduler.conf"
_CONFIG_MAPS = {
    _QUEUES_FILE: ("yunikorn-configs", "yunikorn-defaults"),
    _SCHEDULER_FILE: ("volcano-scheduler-configmap",),
}
"""The ConfigMaps that may hold each scheduler's file. The first that has it wins."""
_VOLCANO_JOB = volcano_job.VOLCANO_JOB.version, "Job"


def check_queue(
    job: Gang | Manifest,
    objects: Documents = (),
    *,
    plan: GangPlan | None = None,
    namespace: str = "",
    user: str | None = None,
    groups: Iterable[str] = (),
    ignore_keys: Iterable[str] = (),
) -> tuple[QueueFit, ...]:
    """Say whether a job's gang fits its YuniKorn or Volcano queue, ever and now.

    There is one answer for each gang, so none for a job that is not marked as one.

    Args:
        job: A job as `read_gang` takes it, a Volcano Job or PodGroup, or a `Gang` that comes with a `plan`.
        objects: YuniKorn's queues.yaml or Volcano's scheduler configuration, bare or in their ConfigMaps;
            Queues, PodGroups and Namespaces; and any Nodes and Pods. What is absent has its default.
        plan: Judge the job as it would be with this plan applied.
        namespace: The namespace of whatever names none.
        user: Who submits the job to YuniKorn, in place of what its pods say. Likewise `groups`.

    Raises:
        InvalidInputError: For a bad manifest. A configuration that the scheduler would refuse is a result.
    """
    reading = Reading(ignore_keys)
    queues = GangQueues(
        Objects(with_bare_files(objects), reading, namespace or "default"), reading, namespace
    )
    return queues.check(job, plan, user, texts(groups))


def with_bare_files(documents: Documents) -> Iterator[Document]:
    """The documents, with a scheduler's bare configuration file put in the ConfigMap that would hold it."""
    for each in with_sources(documents):
        keys = each.data.keys() if isinstance(each.data, Mapping) and "kind" not in each.data else set()
        if file := _QUEUES_FILE if "partitions" in keys else "tiers" in keys and _SCHEDULER_FILE:
            metadata, data = {"name": _CONFIG_MAPS[file][0]}, {file: each.data}
            config_map = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": data}
            each = attrs.evolve(each, data=config_map)
        yield each


class GangQueues:
    """Both schedulers' queues, read once for any number of jobs."""

    def __init__(self, objects: Objects, reading: Reading, namespace: str) -> None:
        self._objects, self._reading, self._namespace = objects, reading, namespace or "default"
        self._defaults = [
            each.manifest.data for kind in ("RuntimeClass", "LimitRange") for each in objects.by_kind[kind]
        ]
        self._context = JobContext(each.manifest for each in objects.by_kind["PriorityClass"])
        bound = list(bound_pods(objects))
        nodes = nodes_with(objects.by_kind["Node"], bound)
        down = {
            each.name
            for each in objects.by_kind["Node"]
            if ready_condition(each) and not is_true(ready_condition(each))
        }
        pods = [each for each in objects.others if each.is_job and is_pod(each.kind) and not _has_ended(each)]
        self._yunikorn = YuniKorn(objects, _file(objects, _QUEUES_FILE), nodes, bound)
        self._volcano = Volcano(
            objects, _file(objects, _SCHEDULER_FILE), [n for n in nodes if n.name not in down], pods
        )
        reading.finish()
        self.configured = {
            name
            for name, each in (("yunikorn", self._yunikorn), ("volcano", self._volcano))
            if each.is_configured
        }
        """The schedulers of whose queues the input shows anything."""

    def check(
        self, job: Gang | Manifest, plan: GangPlan | None, user: str | None, groups: tuple[str, ...]
    ) -> tuple[QueueFit, ...]:
        """See `check_queue`."""
        manifest = self._reading.open({} if isinstance(job, Gang) else job)
        kind = manifest.text("apiVersion", ""), manifest.text("kind", "")
        namespace = manifest.child("metadata").text("namespace", "") or self._namespace
        key = f"{namespace}/{manifest.child('metadata').text('name', '')}"
        if kind == _VOLCANO_JOB:
            found = [self._check_volcano_job(manifest, key)]
        elif kind == (VOLCANO, "PodGroup"):
            members = [each for _, each in self._joiners[key]]
            found = [self._volcano.check(read_pod_group(manifest, members), key)]
        else:
            read = self._read(job)
            if plan is not None:
                read.members = list(_with_plan(read.members, plan))
            found = [
                *self._yunikorn.check(read, namespace, user, groups),
                *self._check_joined(read, plan, namespace, key),
            ]
        self._reading.finish()
        return tuple(found)

    def stands_alone(self, each: Object) -> bool:
        """Whether an object is a Volcano Job, or a PodGroup that no given job joins, and is pending."""
        status = each.manifest.child("status")
        if (each.version, each.kind) == _VOLCANO_JOB:
            return status.child("state").text("phase", "") in ("", "Pending")
        is_new = (each.version, each.kind) == (VOLCANO, "PodGroup") and status.text("phase", "") in (
            "",
            "Pending",
        )
        return is_new and not each.metadata.items("ownerReferences") and not self._has_job(each.key)

    def why_passed_over(self, check: bool) -> str:
        """Why an input that has only Volcano's own Jobs and PodGroups gets no answer; else empty."""
        own = [
            e for e in self._objects.others if (e.version, e.kind) in (_VOLCANO_JOB, (VOLCANO, "PodGroup"))
        ]
        if not own or any(each.is_job for each in self._objects.others):
            return ""
        if not check:
            return "a Volcano Job or PodGroup is a gang already; give --check to see if it fits its queue"
        if "volcano" not in self.configured:
            return "a Volcano Job or PodGroup is checked against its Queue; add the Queues to the input"
        return (
            "" if any(map(self.stands_alone, own)) else "no Volcano Job or PodGroup of the input is pending"
        )

    def _has_job(self, group: str) -> bool:
        return any(not is_pod(owner.kind) for owner, _ in self._joiners[group])

    def _read(self, job: Gang | Manifest, **options: Any) -> GangJob:
        return GangJob(job, self._defaults, self._namespace, self._reading.ignore, **options)

    def _check_volcano_job(self, manifest: Fields, key: str) -> QueueFit:
        queue = manifest.child("spec").text("queue", "") or "default"
        if reasons := (*volcano_job.check_job(manifest), *self._volcano.check_job_queue(queue)):
            return QueueFit(scheduler="volcano", verdict="refused", queue=queue, reasons=reasons)
        job = self._read(manifest.data, kind=volcano_job.VOLCANO_JOB)
        group = volcano_job.pod_group_of(
            job, lambda name: self._context.priority_of("PriorityClass", name) or 0
        )
        uid = manifest.child("metadata").text("uid", "")
        return self._volcano.check(group, f"{key}-{uid}" if uid else key)

    def _check_joined(
        self, job: GangJob, plan: GangPlan | None, namespace: str, own: str
    ) -> Iterator[QueueFit]:
        """An answer for each Volcano PodGroup that the job's pods join."""
        planned = {each["metadata"]["name"]: each for each in plan.pod_groups} if plan else {}
        for name in dict.fromkeys(
            filter(None, (each.annotations.get(VOLCANO_GROUP) for each in job.members))
        ):
            key = f"{namespace}/{name}"
            members = [each for each in job.members if each.annotations.get(VOLCANO_GROUP) == name]
            if name in planned:
                yield self._volcano.check(read_pod_group(self._reading.open(planned[name]), members), key)
            elif key in self._volcano.groups:
                members += (each for owner, each in self._joiners[key] if owner.key != own)
                yield self._volcano.check(read_pod_group(self._volcano.groups[key], members), key)
            else:
                cause = Fault("depends-on", f"its pods join PodGroup {key}, which is not in the input")
                yield QueueFit(scheduler="volcano", verdict="unknown", reasons=(cause,))

    @functools.cached_property
    def _joiners(self) -> defaultdict[str, list[tuple[Object, Member]]]:
        """For each PodGroup, the roles whose pods join it, each with its job."""
        found = defaultdict(list)
        for job in top_level(self._objects.others):
            if job.is_job and any(VOLCANO_GROUP in each for _, each in mappings(job.manifest.data, "")):
                for each in self._read(job.manifest.data).members:
                    found[f"{job.namespace}/{each.annotations.get(VOLCANO_GROUP)}"].append((job, each))
        return found


def _has_ended(pod: Object) -> bool:
    return pod.manifest.child("status").text("phase", "") in ENDED_PHASES


def _with_plan(members: Iterable[Member], plan: GangPlan) -> Iterator[Member]:
    settings = {each.group: each for each in plan.pods}
    for each in members:
        if added := settings.get(each.group.name):
            yield each._replace(
                labels={**each.labels, **added.labels}, annotations={**each.annotations, **added.annotations}
            )


def _file(objects: Objects, key: str) -> Fields | None:
    """A scheduler's configuration file. A Helm release may have put a prefix on its ConfigMap's name."""
    maps = [
        each for each in objects.others if each.kind == "ConfigMap" and each.manifest.mapping("data").get(key)
    ]
    named = ([each for each in maps if each.name == name] for name in _CONFIG_MAPS[key])
    for first, *others in filter(None, (*named, maps)):
        for other in others:
            other.manifest.fault("", "duplicate", f"there is another {key}, in {first.manifest.source}")
        content = first.manifest.mapping("data")[key]
        return (
            open_embedded(first.manifest, key)
            if isinstance(content, str)
            else first.manifest.reading.open(content, first.manifest.file or key)
        )
    return None
