"""Volcano's Queues, PodGroups and scheduler configuration."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

import attrs

from accelsched.errors import Fault
from accelsched.gang import Node, QueueFit, TaskGroup
from accelsched.gang._internal import total, volcano
from accelsched.gang._internal import volcano_config as config
from accelsched.manifests._documents import Object, Objects
from accelsched.manifests._gangs.job import Member
from accelsched.manifests._gangs.pod_groups import VOLCANO, VOLCANO_GROUP, VOLCANO_TASK
from accelsched.manifests._pods.templates import read_requests
from accelsched.manifests._reading.common_fields import read_count
from accelsched.manifests._reading.fields import Fields
from accelsched.manifests._reading.schema import keys

_QUEUE_PLUGINS = ("proportion", "capacity")


class Volcano:
    """A cluster as Volcano sees it.

    Args:
        file: volcano-scheduler.conf; with none, Volcano's default holds.
        nodes: The ready ones.
        pods: Those that have not ended.

    Attributes:
        groups: The PodGroups, by `namespace/name`.
    """

    def __init__(
        self, objects: Objects, file: Fields | None, nodes: Sequence[Node], pods: Sequence[Object]
    ) -> None:
        own = [each for each in objects.others if each.version == VOLCANO]
        given = {each.name: _queue(each) for each in own if each.kind == "Queue"}
        self.is_configured = bool(given or file)
        self.groups = {each.key: each.manifest for each in own if each.kind == "PodGroup"}
        self._settings = _settings(file) if file else config.Settings()
        self._queues = {
            "default": config.Queue("default"),
            config.ROOT: config.Queue(config.ROOT, ""),
        } | given
        self._faults, self._nodes = tuple(config.check_queues(self._queues)), nodes
        members = defaultdict(list)
        for pod in pods:
            members[f"{pod.namespace}/{pod.marked(VOLCANO_GROUP)}"].append(pod.manifest.child("spec"))
        self._holders = {
            key: _holder(each, members[key])
            for key, each in self.groups.items()
            if _phase(each) not in ("", "Completed")
        }
        self._shows_usage = bool(self._holders) or any(each.used for each in nodes)

    def check(self, group: volcano.PodGroup, key: str, refusals: Sequence[Fault] = ()) -> QueueFit:
        """Hold a group against the queues. Any group that already has the same `key` is itself."""
        if reasons := (*refusals, *self._faults):
            return QueueFit(scheduler="volcano", verdict="refused", queue=group.queue, reasons=reasons)
        others = [each for own, each in self._holders.items() if own != key]
        return volcano.volcano_fit(
            self._settings, self._queues, group, self._nodes, others if self._shows_usage else None
        )

    def check_job_queue(self, name: str) -> Iterator[Fault]:
        """A Job, unlike a PodGroup, is refused in a parent queue whatever the plugins."""
        if name == config.ROOT or any(each.parent == name for each in self._queues.values()):
            yield Fault(
                "no-queue", f"queue {name} is a parent, and a Job can go only to a leaf", "spec.queue"
            )


def read_pod_group(manifest: Fields, members: Sequence[Member]) -> volcano.PodGroup:
    """A PodGroup with the pods that join it."""
    spec = manifest.child("spec").no_typos(keys("minMember minTaskMember minResources queue"))
    by_task = spec.child("minTaskMember")
    tasks: dict[tuple[object, ...], TaskGroup] = {}
    for each in members:
        name = each.annotations.get(VOLCANO_TASK) or each.labels.get(VOLCANO_TASK) or each.group.name
        group = attrs.evolve(each.group, name=name, min_count=None)
        like = tasks.get(shape := (name, group.pod.requests, group.from_start))
        tasks[shape] = attrs.evolve(like, count=like.count + group.count) if like else group
    return volcano.PodGroup(
        spec.text("queue", "") or "default",
        read_count(spec, "minMember", 0),
        {name: read_count(by_task, name, 0) for name in by_task.data},
        spec.resource_map("minResources").amounts(),
        list(tasks.values()),
    )


def _queue(queue: Object) -> config.Queue:
    spec = queue.manifest.child("spec").no_typos(keys("capability deserved guarantee weight parent"))
    return config.Queue(
        queue.name,
        "" if queue.name == config.ROOT else spec.text("parent", "") or config.ROOT,
        read_count(spec, "weight") or 1,
        queue.manifest.child("status").text("state", "") or "Open",
        spec.resource_map("capability").amounts(),
        spec.resource_map("deserved").amounts(),
        spec.child("guarantee").only(keys("resource")).resource_map("resource").amounts(),
    )


def _settings(file: Fields) -> config.Settings:
    tiers = [
        {each.text("name", ""): each for each in tier.children("plugins")}
        for tier in file.no_typos(keys("actions tiers")).children("tiers")
    ]
    plugins = {name: each for tier in tiers for name, each in tier.items()}
    plugin = next((name for name in _QUEUE_PLUGINS if name in plugins), "")
    # The first tier that has a vote settles the matter.
    votes = (
        frozenset(
            name
            for name in (plugin, "overcommit")
            if name in tier and tier[name].boolean("enableJobEnqueued", True)
        )
        for tier in tiers
    )
    enqueues = "enqueue" in file.text("actions", "").replace(",", " ").split()
    factor = (
        plugins["overcommit"].mapping("arguments").get("overcommit-factor")
        if "overcommit" in plugins
        else None
    )
    usual = config.Settings()
    return config.Settings(
        plugin,
        plugin == "capacity" and plugins[plugin].boolean("enableHierarchy", False),
        next(filter(None, votes), frozenset()) if enqueues else frozenset(),
        factor if isinstance(factor, int | float) and 1 <= factor < 1e9 else usual.overcommit_factor,
    )


def _phase(group: Fields) -> str:
    return group.child("status").text("phase", "")


def _holder(manifest: Fields, pods: Sequence[Fields]) -> volcano.Holder:
    group, phase = read_pod_group(manifest, ()), _phase(manifest)
    placed = [read_requests(each).amounts() for each in pods if each.text("nodeName", "")]
    if phase == "Running" and not pods:  # Its pods are not in the input, but it holds at least its minimum.
        return volcano.Holder(
            group.queue, group.min_resources, True, group.min_resources, group.min_resources
        )
    is_promised = phase == "Inqueue" or (phase == "Running" and len(placed) >= group.min_member)
    requested = total(read_requests(each).amounts() for each in pods)
    return volcano.Holder(group.queue, group.min_resources, is_promised, total(placed), requested)
