"""`JobKind`, the record of all that is particular to one kind of job, and the values that it is made of."""

from collections.abc import Callable, Mapping, Sequence
from typing import Literal, NamedTuple, TypeAlias

import attrs

from accelsched._frozen import EMPTY
from accelsched.errors import Fault
from accelsched.manifests._pods.spec import Pod
from accelsched.manifests._reading.common_fields import ELASTIC, annotation
from accelsched.manifests._reading.fields import Fields
from accelsched.manifests._reading.schema import conditions, is_true
from accelsched.resources import Container, PodResources, ResourceMap
from accelsched.resources._internal import NO_RESOURCES

Check: TypeAlias = Literal[
    "built-in",  # The API server checks its pod templates.
    "container-names",  # Its schema refuses two containers of one name.
    "slice-size",
    "pod-set-groups",
    "max-exec-time",
    "not-elastic",
    "topology",  # Kueue's webhook checks its topology annotations, even if it has no queue.
    "any-namespace",  # With a queue label, it is managed whatever managedJobsNamespaceSelector says.
]
Path: TypeAlias = tuple[str, ...]
Steps: TypeAlias = tuple[str | int, ...]


class Size(NamedTuple):
    """The field that sets how many pods a role has, so that a remedy can say how to cut it.

    Attributes:
        pods_each: How many pods each unit of the field stands for.
        others: The units that are not this role's, such as a leader.
        multiple: What the role's number of pods must be a multiple of, and the remainder that it must leave.
        bounded: Other fields that must not exceed this one, each with its value.
        removed: Fields that must go when it changes.
    """

    field: Steps
    pods_each: int = 1
    others: int = 0
    multiple: tuple[int, int] = (1, 0)
    bounded: tuple[tuple[Steps, int], ...] = ()
    removed: tuple[Steps, ...] = ()


def given_counts(owner: Fields, *keys: str) -> tuple[tuple[Steps, int], ...]:
    """Those of the keys that are set to a number, for `Size.bounded`."""
    return tuple(((*owner.steps, key), value) for key in keys if type(value := owner.data.get(key)) is int)


@attrs.frozen
class Role:
    """One pod template of a job, which becomes one task group.

    Attributes:
        template: The template as written, with its path.
        index_label: The pod label that holds a pod's rank.
        sub_groups: The pod label that holds the rank of its sub-group, and how many of those there are.
        amend: What the job's operator, or the API server, does to the template's resources.
        is_written: False if the manifest has no template for it, so that the operator uses its own.
        pod: The pod, for a kind that does not describe it by a template's `spec`.
        marks: The pods' `labels` and `annotations`, if they do not come from the template's `metadata`.
        cpu_text: The CPU request as it was written, if the operator passes it on to a gang scheduler so.
        size: What sets `count`. With `None`, no remedy cuts the role.
    """

    name: str
    count: int
    template: Fields
    min_count: int | None = None
    index_label: str | None = None
    sub_groups: tuple[str, int] | tuple[None, None] = (None, None)
    amend: tuple[Callable[[PodResources], PodResources], ...] = ()
    is_written: bool = True
    pod: Pod | None = None
    marks: Mapping[str, Mapping[str, str]] | None = None
    cpu_text: str = ""
    size: Size | None = None

    def adding(self, running: Sequence[Container] = (), initial: Sequence[Container] = ()) -> "Role":
        """The role with more containers and init containers in each pod."""

        def add(pod: PodResources) -> PodResources:
            return attrs.evolve(
                pod, containers=(*pod.containers, *running), init_containers=(*pod.init_containers, *initial)
            )

        return attrs.evolve(self, amend=(*self.amend, add))


class Rollout(NamedTuple):
    """How many pods there may be above, and below, the wanted number while new ones replace the old."""

    surge: int
    unavailable: int


class Trap(NamedTuple):
    """Something in a manifest that is valid and will not do what it seems to. Lint warns of it."""

    code: str
    path: str
    message: str
    fix: str


class GangPolicy(NamedTuple):
    """What a job's own manifest says about its gang, which the gang writers follow.

    Attributes:
        path: The mapping that holds the queue, the priority class, the resources and the timeout.
        resources: What to ask of the queue, in place of the sum of the pods.
        least: For each role that can do with fewer pods than it has, how many the gang waits for.
        stages: The roles that run one set after another, each with how many pods exist as its stage starts.
        alone: A role that must be able to start with no other.
        why_parted: Why there are stages or a role alone, in words.
        overwritten: When the operator would replace our marks: any field that shows it, and the words.
    """

    path: str = ""
    queue: str | None = None
    priority_class: str = ""
    resources: ResourceMap = NO_RESOURCES
    timeout: int | None = None
    least: Mapping[str, int] = EMPTY
    stages: tuple[Mapping[str, int], ...] = ()
    alone: str = ""
    why_parted: str = ""
    overwritten: tuple[str, str] | None = None


class JobShape(NamedTuple):
    """One job's roles, in Kueue's order, and what else its manifest says in a way of its own.

    Attributes:
        replicas: How many times the whole gang is run.
        priority_class: The name and path of a PriorityClass outside the templates, which goes before theirs.
        refusals: Why Kueue would refuse a job that its own operator accepts. Paths start at the object.
        at_creation: Why a cluster would refuse to create it, which does not keep it from being read.
        managed: False if Kueue passes the job over, even with a queue name.
        rollout: How its replicas are replaced when its template changes, if that needs quota.
        assumptions: What must be assumed of Kueue for this job.
    """

    roles: tuple[Role, ...]
    replicas: int = 1
    priority_class: tuple[str, str] = ("", "")
    refusals: tuple[Fault, ...] = ()
    at_creation: tuple[Fault, ...] = ()
    unmodelled: tuple[str, ...] = ()
    managed: bool = True
    assumptions: tuple[str, ...] = ()
    traps: tuple[Trap, ...] = ()
    rollout: Rollout | None = None
    gang_policy: GangPolicy = GangPolicy()


class Children(NamedTuple):
    """The equal Pods, or the Job, that a controller makes for an object, which Kueue queues instead."""

    manifest: Fields
    number: int


class Update(NamedTuple):
    """What is particular to a kind when a manifest is applied to a job that the cluster holds.

    Attributes:
        refusals: Why the cluster refuses the change.
        rollout: How its replicas are replaced, if they are.
        keeps_workload: Whether its Workloads stay as they are, whatever becomes of its pods.
        unchecked: The codes of the job's own `refusals` that this change is not checked for.
    """

    refusals: tuple[Fault, ...] = ()
    rollout: Rollout | None = None
    keeps_workload: bool = False
    unchecked: tuple[str, ...] = ()


class Progress(NamedTuple):
    """What a job's own status says. A status of zero values, as Go programs print, says neither."""

    ended: bool
    running: bool


class PatchPaths(NamedTuple):
    """Where, below a role's template, its labels and annotations go, and where its `schedulerName` does."""

    marks: Path
    scheduler: Path


IN_TEMPLATE = PatchPaths(("metadata",), ("spec",))


class OperatorGangs(NamedTuple):
    """An operator's own support for gang schedulers, which the gang writers follow.

    Such an operator gives its pods an application id, and its placeholders the pods' labels.

    Attributes:
        switch: The field that turns it on, with which the operator would overwrite what we set.
        prefix: What it puts before the job's name to name a Volcano PodGroup.
        annotation_path: Given the job, a role's template and a key, where that annotation is or would go.
    """

    switch: Path
    prefix: str
    annotation_path: Callable[[Fields, Fields, str], str]


class TpuHosts(NamedTuple):
    """How a kind's pods become the hosts of TPU slices, and the path of the spec that describes them.

    `_tpu/check.py` has one check for each scheme.
    """

    scheme: Literal[
        "indexed-job",
        "replicated-jobs",
        "leader-groups",
        "ray-groups",
        "whole-slices",
        "unnumbered",
        "one-pod",
    ]
    spec: Path = ("spec",)


@attrs.frozen(kw_only=True, eq=False)
class JobKind:
    """All that is particular to one kind of job. No field has a default, so none can be forgotten.

    Attributes:
        framework: Its name in Kueue's `integrations.frameworks`; None if it has no integration.
        charged: Reads a job as Kueue counts it.
        real: Reads a job as its operator, with default settings, makes its pods.
        queued_as: What Kueue queues in a job's place, if not the job itself. It is given the job and its
            queue, which is None unless Kueue's integration for the kind takes the job.
        update: Given the job that the cluster holds and a manifest for it, what applying that does.
        start_order: Given a job and its real or charged roles, those whose pods do not all exist from the
            start, each with how many do. A gang that waited for the others would never start.
        progress: Reads a job's status. It has ended when Kueue's integration says that it has.
        checks: Which of the checks at creation that differ by kind are made on this one.
        is_general: Whether clusters and repositories hold many that have nothing to do with queues or gangs.
            Those are passed over, with whatever is wrong in them.
        child_label: A label by which its pods and other children name it, in place of an owner reference.
    """

    version: str
    name: str
    framework: str | None
    charged: Callable[[Fields], JobShape]
    real: Callable[[Fields], JobShape]
    queued_as: Callable[[Fields, str | None], Children | None]
    update: Callable[[Fields, Fields], Update]
    start_order: Callable[[Fields, Sequence[Role]], Mapping[str, int]]
    progress: Callable[[Fields], Progress]
    checks: tuple[Check, ...]
    workload_per_replica: bool
    child_label: str | None
    is_general: bool
    patch_paths: PatchPaths
    operator_gangs: OperatorGangs | None
    tpu_hosts: TpuHosts


def all_at_once(job: Fields, roles: Sequence[Role]) -> Mapping[str, int]:
    """The start order of a job whose pods are all made at the start."""
    return {}


def itself(job: Fields, queue: str | None) -> None:
    """For `queued_as`: Kueue queues the job or nothing."""


def any_update(old: Fields, new: Fields) -> Update:
    """For `update`: the kind has no rules of its own."""
    return Update()


def by_conditions(status: Fields, success: str, switches: Fields) -> Progress:
    """For a job that ends with the condition `success` or `Failed`, and has a `suspend` switch."""
    found = conditions(status)
    ended = is_true(found.get(success)) or is_true(found.get("Failed"))
    return Progress(ended, any(status.data.values()) and not is_suspended(switches))


def is_suspended(switches: Fields) -> bool:
    """Whether `suspend` is set in this mapping."""
    return switches.boolean("suspend", False)


def is_elastic(job: Fields) -> bool:
    """Whether the job asks Kueue to let it grow and shrink while it runs."""
    return annotation(job, ELASTIC) == "true"
