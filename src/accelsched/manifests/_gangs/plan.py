"""What must be created and set for a scheduler to treat some pods as a gang."""

import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import attrs

from accelsched._frozen import EMPTY, FrozenMap, text_map, thaw
from accelsched.errors import Fault, InvalidInputError
from accelsched.manifests._gangs.job import GangJob, Manifest, Member
from accelsched.manifests._kinds.record import IN_TEMPLATE, Path
from accelsched.manifests._kinds.registry import KINDS_BY_NAME
from accelsched.manifests._reading.common_fields import descend
from accelsched.manifests._reading.fields import Reading
from accelsched.manifests._reading.walk import plain_copy
from accelsched.resources import ResourceMap
from accelsched.resources._internal import is_in_bytes

_MIB = 2**20
_STEP = re.compile(r"[^.\[\]]+")


@attrs.frozen
class PodSettings:
    """What to set on the pods of one group.

    Attributes:
        path: Where a manifest describes those pods, such as `spec.template`; None for a bare `Gang`.
    """

    group: str
    scheduler_name: str
    labels: FrozenMap[str, str] = attrs.field(default=EMPTY, converter=text_map)
    annotations: FrozenMap[str, str] = attrs.field(default=EMPTY, converter=text_map)
    path: str | None = None


@attrs.frozen
class GangPlan:
    """What makes a job's pods a gang. It holds none of the job's environment or settings.

    Attributes:
        notes: What the job's owner should know, in words.
    """

    pods: tuple[PodSettings, ...]
    notes: tuple[str, ...] = ()
    _pod_groups: tuple[FrozenMap[str, Any], ...] = ()

    @property
    def pod_groups(self) -> list[dict[str, Any]]:
        """The PodGroups to create before the job, as new plain mappings. YuniKorn needs none.

        There are several only for a JobSet that has more than one stage of more than one pod.
        """
        return list(map(thaw, self._pod_groups))

    @property
    def pod_group(self) -> dict[str, Any] | None:
        """The first of `pod_groups`, and for nearly every job the only one."""
        return next(iter(self.pod_groups), None)

    def spark_conf(self) -> dict[str, str]:
        """For a plan made from a Spark application: the same as settings for `spark-submit --conf`."""
        conf = {"spark.kubernetes.scheduler.name": self.pods[0].scheduler_name}
        for pod in self.pods:
            if pod.group not in ("spark-driver", "spark-executor"):
                raise InvalidInputError(Fault("invalid", "the plan was not made from a Spark application"))
            prefix = f"spark.kubernetes.{pod.group.removeprefix('spark-')}"
            conf |= {f"{prefix}.label.{key}": value for key, value in pod.labels.items()}
            conf |= {f"{prefix}.annotation.{key}": value for key, value in pod.annotations.items()}
        return conf

    def patch(self, manifest: Manifest) -> list[dict[str, Any]]:
        """The JSON Patch that `apply` carries out on the manifest for which the plan was made."""
        return [
            {"op": "remove", "path": _pointer(steps)}
            if value is None
            else {"op": "add", "path": _pointer(steps), "value": value}
            for steps, value in self._edits(manifest)
        ]

    def apply(self, manifest: Manifest) -> dict[str, Any]:
        """A copy of the manifest for which the plan was made, with the pods' settings in place.

        A SparkApplication loses its `batchScheduler`, with which the operator would overwrite them.
        """
        edits = list(self._edits(manifest))
        result: dict[str, Any] = plain_copy(manifest)
        for (*above, last), value in edits:
            owner = _follow(result, above)
            if value is None:
                del owner[last]
            else:
                owner[last] = value
        return result

    def _edits(self, manifest: Manifest) -> Iterator[tuple[tuple[str | int, ...], Any]]:
        """Each place to set, with its value, or with None to remove it."""
        for path, wanted in wanted_fields(self, manifest):
            steps = tuple(int(step) if step.isdigit() else step for step in _STEP.findall(path))
            if not wanted or "spec" not in wanted:  # What is not a pod template may be absent.
                steps, wanted = steps[:-1], {str(steps[-1]): wanted}
            try:
                yield from _merge(_follow(manifest, steps), wanted, steps)
            except (LookupError, TypeError, AttributeError):
                cause = "is not as in the manifest for which the plan was made"
                raise InvalidInputError(Fault("invalid", cause, path)) from None


def wanted_fields(plan: GangPlan, manifest: Manifest) -> Iterator[tuple[str, dict[str, Any] | None]]:
    """The path of each field that a plan changes, with what to merge into it, or with None to remove it."""
    job = Reading().open(manifest)
    kind = KINDS_BY_NAME.get(job.text("kind", ""))
    paths = kind.patch_paths if kind else IN_TEMPLATE
    for pod in plan.pods:
        if pod.path is None:
            raise InvalidInputError(Fault("invalid", "the plan was made from a Gang, not a manifest"))
        marks = {"labels": dict(pod.labels), "annotations": dict(pod.annotations)}
        marks = {key: value for key, value in marks.items() if value}
        scheduler = {"schedulerName": pod.scheduler_name}
        yield pod.path, _nested(paths.marks, marks) | _nested(paths.scheduler, scheduler)
    switch = kind.operator_gangs.switch if kind and kind.operator_gangs else ()
    if switch and switch[-1] in descend(job, switch[:-1]).data:
        yield ".".join(switch), None


def _follow(owner: Any, steps: Iterable[str | int]) -> Any:
    for step in steps:
        owner = owner[step]
    return owner


def _nested(path: Path, fields: dict[str, Any]) -> dict[str, Any]:
    return {path[0]: _nested(path[1:], fields)} if path else fields


def _merge(
    given: Any, wanted: Mapping[Any, Any], steps: tuple[str | int, ...]
) -> Iterator[tuple[tuple[str | int, ...], Any]]:
    for key, value in wanted.items():
        if isinstance(value, dict) and given.get(key) is not None:
            yield from _merge(given[key], value, (*steps, key))
        elif given.get(key) != value or (value is None and key in given):
            yield (*steps, key), value


def _pointer(steps: Iterable[str | int]) -> str:
    return "".join(f"/{str(step).replace('~', '~0').replace('/', '~1')}" for step in steps)


def pod_settings(
    job: GangJob, member: Member, scheduler: str, labels: Mapping[str, str], annotations: Mapping[str, str]
) -> PodSettings:
    """The settings for one member of a job."""
    path = None if job.is_bare else member.role.template.path
    return PodSettings(member.group.name, scheduler, labels, annotations, path)


def spelled(resources: ResourceMap) -> dict[str, str]:
    """Amounts in order of name: CPU in cores or millicores, bytes in `Mi` if exact, and the rest plain."""
    return {name: _spelled(name, amount) for name, amount in sorted(resources.amounts().items())}


def _spelled(name: str, amount: int) -> str:
    if name == "cpu":
        return f"{amount}m" if amount % 1000 else str(amount // 1000)
    # Kubernetes caps a quantity with a binary suffix at 63 bits.
    in_mib = is_in_bytes(name, surely=True) and amount % _MIB == 0 and amount < 2**63
    return f"{amount // _MIB}Mi" if in_mib else str(amount)
