"""YuniKorn's applications: the one that a job would be, and those that already run."""

import json
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from accelsched.errors import Fault, InvalidInputError
from accelsched.gang import Node, QueueFit
from accelsched.gang._internal import total, yunikorn, yunikorn_config
from accelsched.manifests._documents import Object, Objects
from accelsched.manifests._gangs.job import GangJob
from accelsched.manifests._gangs.yunikorn import TASK_GROUPS, YUNIKORN, Marked, app_id_of, queue_of
from accelsched.manifests._gangs.yunikorn_check import applications, list_carrier
from accelsched.manifests._gangs.yunikorn_json import read_task_groups
from accelsched.manifests._pods.templates import read_requests
from accelsched.manifests._queues.yunikorn_file import read_partition
from accelsched.manifests._reading.common_fields import parse_integer
from accelsched.manifests._reading.fields import Fields
from accelsched.resources import ResourceMap


class _Marks(NamedTuple):
    labels: Mapping[str, str]
    annotations: Mapping[str, str]


class YuniKorn:
    """A cluster as YuniKorn sees it.

    Args:
        file: queues.yaml; with none, YuniKorn's default holds.
        pods: Those that have a node and have not ended.
    """

    def __init__(
        self, objects: Objects, file: Fields | None, nodes: Sequence[Node], pods: Sequence[Object]
    ) -> None:
        self._partition, self._faults = (
            read_partition(file) if file else (yunikorn_config.DEFAULT_PARTITION, ())
        )
        self._namespaces = {
            each.name: each.metadata.string_map("annotations") for each in objects.by_kind["Namespace"]
        }
        self._nodes, self._shows_usage = nodes, bool(pods)
        self.is_configured = bool(file) or any(
            key.startswith(YUNIKORN) for each in self._namespaces.values() for key in each
        )
        found: defaultdict[str, list[tuple[Object, _Marks]]] = defaultdict(list)
        for pod in pods:
            marks = _Marks(pod.metadata.string_map("labels"), pod.metadata.string_map("annotations"))
            if pod.manifest.child("spec").text("schedulerName", "") == "yunikorn":
                found[app_id_of(marks) or f"yunikorn-{pod.namespace}-autogen"].append((pod, marks))
        self._holders = {
            app_id: yunikorn.Holder(
                self._application(own[0][1], own[0][0].namespace),
                total({**read_requests(pod.manifest.child("spec")).amounts(), "pods": 1} for pod, _ in own),
            )
            for app_id, own in found.items()
        }

    def check(
        self, job: GangJob, namespace: str, user: str | None, groups: tuple[str, ...]
    ) -> Iterator[QueueFit]:
        """An answer for each of the job's applications that has a usable list of task groups."""
        for first in filter(None, map(list_carrier, applications(job))):
            try:
                placeholders = read_task_groups(first.annotations[TASK_GROUPS])
            except InvalidInputError:
                continue  # It runs with no gang, which `check_task_groups` reports.
            if self._partition is None:
                cause = Fault("invalid-configuration", "YuniKorn would not load its queues.yaml")
                yield QueueFit(scheduler="yunikorn", verdict="refused", reasons=(cause, *self._faults))
                continue
            application = self._application(first, namespace)
            if user is not None:
                application = application._replace(user=user, groups=groups)
            others = [each for app_id, each in self._holders.items() if app_id != app_id_of(first)]
            yield yunikorn.yunikorn_fit(
                self._partition,
                application,
                placeholders,
                _namespace_quota(self._namespaces.get(namespace, {})),
                self._nodes,
                others if self._shows_usage else None,
            )

    def _application(self, pods: Marked, namespace: str) -> yunikorn.Application:
        parent = self._namespaces.get(namespace, {}).get(f"{YUNIKORN}parentqueue", "")
        info = _json_object(pods.annotations.get(f"{YUNIKORN}user.info"))
        user, groups = info.get("user") or pods.labels.get(f"{YUNIKORN}username"), info.get("groups")
        return yunikorn.Application(
            queue_of(pods),
            {"namespace": namespace, "namespace.parentqueue": parent},
            str(user) if user else None,
            tuple(map(str, groups)) if isinstance(groups, list) else (),
        )


def _json_object(text: str | None) -> dict[str, object]:
    """An annotation's JSON object. YuniKorn passes over one that it cannot read."""
    try:
        found = json.loads(text or "{}")
    except (ValueError, RecursionError):
        return {}
    return found if isinstance(found, dict) else {}


def _namespace_quota(annotations: Mapping[str, str]) -> yunikorn.NamespaceQuota:
    def amounts(key: str) -> dict[str, int]:
        given = _json_object(annotations.get(f"{YUNIKORN}namespace.{key}"))
        texts = {name: value for name, value in given.items() if isinstance(value, str)}
        try:
            return ResourceMap(texts).amounts() if len(texts) == len(given) else {}
        except InvalidInputError:
            return {}

    most = amounts("quota")
    is_set = any(most.values()) or any(amounts("guaranteed").values())
    count = parse_integer(annotations.get(f"{YUNIKORN}namespace.maxApps", "")) or 0
    return yunikorn.NamespaceQuota(most if is_set else None, max(count, 0))
