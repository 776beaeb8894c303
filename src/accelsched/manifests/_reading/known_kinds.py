"""Which kinds are read, and which look so much like those that they must not be passed over."""

import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from accelsched._checks import is_dns_subdomain, shown, suggestion
from accelsched.errors import Fault
from accelsched.manifests._reading.fields import Fields, Located, Reading
from accelsched.manifests._reading.spelling import is_near

KUEUE_GROUP = "kueue.x-k8s.io"
CONFIG_GROUP = f"config.{KUEUE_GROUP}"
MAX_LIST_DEPTH = 8

CLUSTER_WIDE = (
    "ResourceFlavor",
    "ClusterQueue",
    "Cohort",
    "AdmissionCheck",
    "WorkloadPriorityClass",
    "Topology",
)
KUEUE_KINDS = (*CLUSTER_WIDE, "LocalQueue", "Workload")
RUNTIME_KINDS = ("ClusterTrainingRuntime", "TrainingRuntime")
"""The kinds from which a job may take its pods."""
SETUP_KINDS = (
    *(("trainer.kubeflow.org/v1alpha1", kind) for kind in RUNTIME_KINDS),
    *((f"{KUEUE_GROUP}/v1beta2", kind) for kind in KUEUE_KINDS),
    ("scheduling.k8s.io/v1", "PriorityClass"),
    ("node.k8s.io/v1", "RuntimeClass"),
    *(("resource.k8s.io/v1", kind) for kind in ("DeviceClass", "ResourceClaimTemplate")),
    ("resource.nvidia.com/v1beta1", "ComputeDomain"),
    *(("v1", kind) for kind in ("LimitRange", "Namespace", "Node", "ResourceQuota")),
)
"""The current `apiVersion` and the `kind` of each object that describes a cluster."""

_SETTINGS_KINDS = ((f"{CONFIG_GROUP}/v1beta2", "Configuration"), ("v1", "ConfigMap"))
_VERSIONS = ("v1beta2", "v1beta1")
_KIND = re.compile(r"[A-Za-z](?:[-A-Za-z0-9]*[A-Za-z0-9])?")
_VERSION = re.compile(r"v[0-9]+(?:(?:alpha|beta)[0-9]+)?")
_LIST = frozenset({"apiVersion", "kind", "metadata", "items"})


def group_of(version: str) -> str:
    """The API group in an `apiVersion`; empty for the core group."""
    return version.rpartition("/")[0]


def check_kind(version: str, kind: str, jobs: Iterable[tuple[str, str]] = ()) -> Fault | None:
    """Why objects like this can neither be read nor safely be passed over, if so."""
    group = group_of(version)
    wanted = [f"{CONFIG_GROUP if kind == 'Configuration' else KUEUE_GROUP}/{each}" for each in _VERSIONS]
    meant_for_kueue = "kueue" in version or (not group and kind in KUEUE_KINDS)
    if meant_for_kueue and kind in (*KUEUE_KINDS, "Configuration"):
        cause = f"a {kind} is read only as {' or '.join(wanted)}"
        return None if version in wanted else Fault("not-supported", cause, "apiVersion")
    if group == KUEUE_GROUP and (hint := suggestion(kind, KUEUE_KINDS)):
        return Fault("not-supported", f"Kueue has no kind {shown(kind)}{hint}", "kind")
    return _near_miss(version, kind, (*SETUP_KINDS, *_SETTINGS_KINDS, *jobs)) or _malformed(version, kind)


def _near_miss(version: str, kind: str, known: tuple[tuple[str, str], ...]) -> Fault | None:
    if (version, kind) in known:
        return None
    group, _, release = version.rpartition("/")
    for right_version, right_kind in known:
        right_group = group_of(right_version)
        if not is_near(kind, right_kind) or not _is_near_group(group, right_group):
            continue
        if kind != right_kind:
            return Fault(
                "not-supported", f"{shown(kind)} is not a kind; did you mean {right_kind!r}?", "kind"
            )
        # Groups with a domain have had other versions, which are still about.
        if not (group == right_group and "." in group and _VERSION.fullmatch(release)):
            return Fault("not-supported", f"a {kind} is read only as {right_version}", "apiVersion")
    return None


def _is_near_group(given: str, group: str) -> bool:
    """Only Kubernetes' own groups have no domain, so such a one cannot be another project's."""
    same_project = "." in group and group != CONFIG_GROUP and given.split(".")[0] == group.split(".")[0]
    return "." not in given or same_project or is_near(given, group)


def _malformed(version: str, kind: str) -> Fault | None:
    if not _KIND.fullmatch(kind):
        return Fault("invalid", f"{shown(kind)} cannot be a kind: it takes ASCII letters and digits", "kind")
    if version.count("/") > 1 or not all(map(is_dns_subdomain, version.split("/"))):
        return Fault("invalid", f"{shown(version)} is not a lower-case group/version", "apiVersion")
    return None


def open_objects(documents: Iterable[Any], reading: Reading) -> Iterator[Fields]:
    """Start on the objects around a job, and note each whose kind is mistyped."""
    for manifest in Flattener(reading).open(documents):
        version, kind = manifest.text("apiVersion", ""), manifest.text("kind", "")
        if version and kind and (fault := check_kind(version, kind)):
            manifest.report([fault])
        else:
            note_runtime(manifest)
            yield manifest


def note_runtime(manifest: Fields) -> None:
    """If the object is a runtime, let the jobs of its reading find it."""
    if (kind := manifest.text("kind", "")) in RUNTIME_KINDS:
        name = manifest.child("metadata").text("name", "")
        namesakes = manifest.reading.referenced.setdefault((kind, name), {})
        namesakes.setdefault(runtime_namespace(kind, manifest), manifest)


def runtime_namespace(kind: str, manifest: Fields) -> str:
    """The namespace of a runtime of this kind, given it or a job that names it. Empty if cluster-wide."""
    if kind == RUNTIME_KINDS[0]:
        return ""
    return manifest.child("metadata").text("namespace", "") or manifest.reading.namespace


class Flattener:
    """Opens each object, whether alone or in a `List`. Empty documents are passed over."""

    def __init__(self, reading: Reading) -> None:
        self._reading = reading
        self._opened: dict[int, object] = {}

    def open(self, documents: Iterable[Any], origin: str = "", depth: int = 0) -> Iterator[Fields]:
        """The objects. `origin` names their file."""
        for data in documents:
            is_mapping = type(data) is dict or isinstance(data, Mapping)
            if data is None or (is_mapping and not data):
                continue
            if isinstance(data, list):
                yield from self._nested(data, data, origin, depth)
                continue
            opened = Located(self._reading, data, None, origin)
            if is_mapping and _is_list(data):
                yield from self._nested(data, _items(opened), origin, depth)
            else:
                yield opened

    def _nested(self, listing: object, items: Iterable[Any], origin: str, depth: int) -> Iterator[Fields]:
        if depth >= MAX_LIST_DEPTH:
            cause = f"lists nest more than {MAX_LIST_DEPTH} deep"
            self._reading.open({}, origin).fault("", "too-deep", cause)
            self._reading.finish()
        if id(listing) not in self._opened:  # YAML aliases can repeat one list billions of times.
            yield from self.open(items, origin, depth + 1)
            self._opened[id(listing)] = listing


def _is_list(data: Mapping[str, Any]) -> bool:
    kind = data.get("kind")
    if "items" not in data:
        return kind == "List" or kind == "WorkloadList"
    return isinstance(kind, str) and (kind.endswith("List") or "spec" not in data)


def _items(listing: Fields) -> Iterable[Any]:
    """The API server leaves the kind out of the items of a list such as `JobList`."""
    kind = listing.no_typos(_LIST).text("kind", "")
    if not kind.endswith("List"):
        listing.fault("kind", "not-supported", f"{shown(kind)} has items; did you mean 'List'?")
        return ()
    shared = {"apiVersion": listing.text("apiVersion", ""), "kind": kind.removesuffix("List")}
    if not shared["kind"]:
        return listing.items("items")
    return (
        {**item, **shared} if isinstance(item, Mapping) and not item.get("kind") else item
        for item in listing.items("items")
    )
