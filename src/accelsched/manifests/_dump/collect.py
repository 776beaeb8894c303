"""Which objects a dump asks a cluster for. The caller supplies the means of asking."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple, Protocol, TypeAlias

from accelsched.errors import Fault, InvalidInputError
from accelsched.manifests._dump.trim import configuration_texts, trimmed
from accelsched.manifests._kinds.pod import ENDED_PHASES
from accelsched.manifests._kinds.registry import JOB_KINDS
from accelsched.manifests._reading.common_fields import KUEUE, QUEUE_LABEL
from accelsched.manifests._reading.complete import DUMP, QUEUED_POD
from accelsched.manifests._reading.known_kinds import KUEUE_GROUP, SETUP_KINDS, check_kind, group_of
from accelsched.manifests._reading.walk import mappings

Item: TypeAlias = Mapping[str, Any]

_READ = (*SETUP_KINDS, *JOB_KINDS, ("v1", "ConfigMap"))
_ON_DEMAND = ("Node", "Pod", "ConfigMap")
_KUEUE_POD_LABELS = (QUEUE_LABEL, f"{KUEUE}managed")
_USUAL_SETTINGS = ("kueue-system", "kueue-manager-config")


class Resource(NamedTuple):
    """A kind that the API server has, at its preferred version. `name` is such as `jobs.batch`."""

    name: str
    version: str
    kind: str
    namespaced: bool


class Server(Protocol):
    """A cluster, as far as the user may read it."""

    def resources(self) -> Iterable[Resource]:
        """The kinds that can be listed."""

    def list(
        self, resources: Sequence[Resource], namespace: str = "", label: str = ""
    ) -> tuple[Sequence[Item], Sequence[Resource]]:
        """The objects, of one namespace or with one label if that is given, and the forbidden kinds."""

    def get(self, resource: Resource, names: Iterable[str], namespace: str = "") -> Sequence[Item]:
        """Those of the named objects that exist and may be read."""


def collect(server: Server, *, namespace: str, now: str, nodes: bool = False) -> list[dict[str, Any]]:
    """Ask for every kind that is read, and trim the objects. The first item is the dump's record of itself.

    Args:
        namespace: Where to list a kind that may not be listed in the whole cluster.
        now: The time, in RFC 3339.
        nodes: Take Nodes and the Pods on them even if no flavor has a topology.
    """
    asked = _Collector(server, namespace)
    if not any(group_of(each.version) == KUEUE_GROUP for each in asked.served):
        raise InvalidInputError(
            Fault("not-found", f"Kueue is not installed: the cluster has no {KUEUE_GROUP}")
        )
    asked.list([each for each in asked.served if each.kind not in _ON_DEMAND])
    asked.follow_references()
    if nodes or any(_spec(each).get("topologyName") for each in asked.of("ResourceFlavor")):
        asked.list(asked.named("Node"))
    if asked.of("Node"):
        asked.list(asked.named("Pod"))
    else:
        for label in _KUEUE_POD_LABELS:
            asked.list(asked.named("Pod"), label)
    asked.find_settings()
    if not asked.complete and not asked.complete_in_namespace and not asked.items:
        cause = f"you may list nothing that is needed, in the cluster or in the namespace {namespace}"
        raise InvalidInputError(Fault("forbidden", f"{cause}; name your own namespace with -n"))
    return [asked.record(now), *map(trimmed, _needed(asked.items.values()))]


def _spec(item: Item) -> Item:
    return item.get("spec") or {}


def _needed(items: Iterable[Item]) -> list[Item]:
    """Without the Pods that are neither Kueue's nor on a node, and the ReplicaSets of past rollouts."""

    def is_needed(item: Item) -> bool:
        status = item.get("status") or {}
        if item["kind"] == "ReplicaSet":
            return bool(
                _spec(item).get("replicas") or status.get("replicas") or item["metadata"]["uid"] in owners
            )
        if item["kind"] != "Pod" or any(
            key in (item["metadata"].get("labels") or ()) for key in _KUEUE_POD_LABELS
        ):
            return True
        return bool(_spec(item).get("nodeName")) and status.get("phase") not in ENDED_PHASES

    items = list(items)
    owners = {owner["uid"] for each in items for owner in each["metadata"].get("ownerReferences") or ()}
    return list(filter(is_needed, items))


class _Collector:
    """The objects so far, and the kinds of which they are all."""

    def __init__(self, server: Server, namespace: str) -> None:
        self._server, self._namespace = server, namespace
        order = {(group_of(version), kind): index for index, (version, kind) in enumerate(_READ)}
        known = (each for each in server.resources() if (group_of(each.version), each.kind) in order)
        self.served = sorted(known, key=lambda each: order[group_of(each.version), each.kind])
        self.items: dict[tuple[str, ...], Item] = {}
        self.complete: set[Resource] = set()
        self.complete_in_namespace: set[Resource] = set()
        self.forbidden: set[str] = set()

    def named(self, kind: str) -> list[Resource]:
        return [each for each in self.served if each.kind == kind]

    def of(self, kind: str) -> list[Item]:
        return [each for each in self.items.values() if each["kind"] == kind]

    def _add(self, items: Iterable[Item]) -> None:
        for each in items:
            metadata = each["metadata"]
            self.items[each["apiVersion"], each["kind"], metadata.get("namespace", ""), metadata["name"]] = (
                each
            )

    def list(self, resources: Sequence[Resource], label: str = "") -> None:
        """List in the whole cluster or, where that is forbidden, in the user's namespace."""
        items, refused = self._server.list(resources, label=label) if resources else ((), ())
        own = [each for each in refused if each.namespaced]
        more, also_refused = self._server.list(own, self._namespace, label) if own else ((), ())
        self._add([*items, *more])
        self.forbidden.update(each.kind for each in refused)
        for whole, listed in (
            (self.complete, set(resources) - set(refused)),
            (self.complete_in_namespace, set(own) - set(also_refused)),
        ):
            whole.update(each._replace(kind=QUEUED_POD) if label else each for each in listed)

    def follow_references(self) -> None:
        """Ask by name for what the user's queues lead to: one who may not list may still be allowed that."""
        self._get("Namespace", [self._namespace])
        self._get("ClusterQueue", (_spec(each).get("clusterQueue") for each in self.of("LocalQueue")))
        groups = (
            group for each in self.of("ClusterQueue") for group in _spec(each).get("resourceGroups", ())
        )
        self._get("ResourceFlavor", (flavor["name"] for group in groups for flavor in group["flavors"]))

    def _get(self, kind: str, names: Iterable[str | None]) -> None:
        if kind in self.forbidden and (wanted := sorted(set(filter(None, names)))):
            self._add(self._server.get(self.named(kind)[0], wanted))

    def find_settings(self) -> None:
        """Take the ConfigMap that Kueue's Deployment mounts or, failing that, any with a Configuration."""
        [resource] = self.named("ConfigMap")
        mounted = (self._server.get(resource, names, space) for space, names in self._mounted_by_kueue())
        found = [each for items in mounted for each in items if configuration_texts(each)]
        if not found:
            items, refused = self._server.list([resource])
            if refused:
                items = self._server.get(resource, _USUAL_SETTINGS[1:], _USUAL_SETTINGS[0])
            found = [each for each in items if configuration_texts(each)]
            if refused and not found:
                self.forbidden.add(resource.kind)
                return
        # Anyone may keep a copy of a Configuration in a namespace of their own.
        self._add([each for each in found if "kueue" in each["metadata"]["namespace"]] or found)
        self.complete.add(resource)

    def _mounted_by_kueue(self) -> Iterable[tuple[str, set[str]]]:
        for each in self.of("Deployment"):
            labels = each["metadata"].get("labels") or {}
            if (
                labels.get("app.kubernetes.io/name") == "kueue"
                or "kueue-controller" in each["metadata"]["name"]
            ):
                volumes = (part["configMap"] for _, part in mappings(_spec(each), "") if "configMap" in part)
                if names := {volume["name"] for volume in volumes if "name" in volume}:
                    yield each["metadata"]["namespace"], names

    def _all_of(self, listed: set[Resource]) -> set[str]:
        """The kinds of which every resource was listed, at a version that is read."""
        whole = {
            each
            for each in listed
            if (each.version, each.kind) in _READ
            or each.kind == QUEUED_POD
            or (group_of(each.version) == KUEUE_GROUP and not check_kind(each.version, each.kind))
        }
        return {each.kind for each in whole} - {each.kind for each in self.served if each not in whole}

    def record(self, now: str) -> dict[str, Any]:
        """The object that says when the dump was made, and of which kinds it has all."""
        absent = {kind for _, kind in _READ} - {each.kind for each in self.served}
        complete = self._all_of(self.complete)
        in_namespace = self._all_of(self.complete | self.complete_in_namespace) - complete
        return {
            "apiVersion": DUMP[0],
            "kind": DUMP[1],
            "metadata": {"name": "dump", "creationTimestamp": now},
            "complete": sorted(complete | absent),
            "completeIn": {self._namespace: sorted(in_namespace)} if in_namespace else {},
            "forbidden": sorted(self.forbidden),
        }
