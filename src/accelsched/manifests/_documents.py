"""Loose documents sorted into objects: lists opened, kinds told apart, repeats dropped."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple, TypeAlias

import attrs

from accelsched._checks import shown, suggestion
from accelsched.manifests._context import CONTEXT_KINDS, QUEUE_LABEL
from accelsched.manifests._fields import Fields, Reading, describe
from accelsched.manifests._jobs import JOB_KINDS

KUEUE_GROUP = "kueue.x-k8s.io"
CONFIG_GROUP = f"config.{KUEUE_GROUP}"
MAX_LIST_DEPTH = 8

_VERSIONS = ("v1beta2", "v1beta1")
_CLUSTER_WIDE = (
    "ResourceFlavor",
    "ClusterQueue",
    "Cohort",
    "AdmissionCheck",
    "WorkloadPriorityClass",
    "Topology",
)
_KUEUE_KINDS = (*_CLUSTER_WIDE, "LocalQueue", "Workload")
_NO_NAMESPACE = frozenset({*_CLUSTER_WIDE, "Namespace", "Node", "PriorityClass", "RuntimeClass"})
_READ = frozenset(
    {*CONTEXT_KINDS, *((KUEUE_GROUP, kind) for kind in _KUEUE_KINDS), ("", "Namespace"), ("", "Node")}
)
_TOP_LEVEL = frozenset({"apiVersion", "kind", "metadata", "spec", "status"})


@attrs.frozen(eq=False)
class Document:
    """A loaded document and where it came from, such as a file's name, which its faults will then show."""

    data: Any
    source: str = ""


Documents: TypeAlias = Iterable[Mapping[str, Any] | Document | None]


class Object(NamedTuple):
    """One object. A cluster-wide one has the namespace ""; `version` is its whole `apiVersion`."""

    version: str
    kind: str
    namespace: str
    name: str
    manifest: Fields
    metadata: Fields

    @property
    def key(self) -> str:
        return f"{self.namespace}/{self.name}"

    @property
    def is_v1beta1(self) -> bool:
        return self.version.endswith("/v1beta1")

    @property
    def is_job(self) -> bool:
        return (self.version, self.kind) in JOB_KINDS

    def marked(self, key: str) -> str:
        """The value of a label or, failing that, of an annotation; empty if it has neither."""
        value = self.metadata.mapping("labels").get(key) or self.metadata.mapping("annotations").get(key)
        return value if isinstance(value, str) else ""

    @property
    def has_queue(self) -> bool:
        return bool(self.metadata.mapping("labels").get(QUEUE_LABEL))


class Objects:
    """The objects of some documents.

    Attributes:
        by_kind: Those that describe the cluster, Workloads and Configurations included.
        others: Jobs, and objects of kinds that are not read, in the order given.
        defaulted: How many objects of each kind that is read took the default namespace.
    """

    def __init__(self, documents: Documents, reading: Reading, namespace: str) -> None:
        self.by_kind: defaultdict[str, list[Object]] = defaultdict(list)
        self.others: list[Object] = []
        self.defaulted: Counter[str] = Counter()
        self._namespace = namespace
        self._seen: dict[tuple[str, str, str, str], Object] = {}
        self._groups: dict[tuple[str, str], str] = {}
        unnamed = []
        lone = isinstance(documents, Mapping | Document | str | bytes) or not isinstance(documents, Iterable)
        for manifest in _flatten([documents] if lone else documents, reading, "", 0):
            found = self._identify(manifest)
            if found is not None:
                self._add(found)
                if not found.name:
                    unnamed.append(found)
        self._name(unnamed)

    def _identify(self, manifest: Fields) -> Object | None:
        version, kind = manifest.text("apiVersion", ""), manifest.text("kind", "")
        if (version, kind) not in self._groups:
            if not _check_kind(manifest, version, kind):
                return None
            self._groups[version, kind] = version.rpartition("/")[0]
        metadata = manifest.child("metadata")
        namespace = "" if kind in _NO_NAMESPACE else metadata.text("namespace", "") or self._namespace
        return Object(version, kind, namespace, metadata.text("name", ""), manifest, metadata)

    def _add(self, found: Object) -> None:
        group = self._groups[found.version, found.kind]
        is_setup = (group, found.kind) in _READ
        is_read = is_setup or found.is_job
        if found.name:
            first = self._seen.setdefault((group, found.kind, found.namespace, found.name), found)
            if first is not found:
                if _content(first) == _content(found):
                    return
                if is_read:
                    cause = f"another, different {found.kind} has this name ({first.manifest.source})"
                    found.metadata.fault("name", "duplicate", cause)
                    return
        elif is_read and not (
            found.metadata.text("generateName", "") and (not is_setup or found.kind == "Workload")
        ):
            found.metadata.fault("name", "required", "is required")
            return
        if is_read and found.namespace and not found.metadata.data.get("namespace"):
            self.defaulted[found.kind] += 1
        if is_setup and group == KUEUE_GROUP and found.kind != "WorkloadPriorityClass":
            found.manifest.only(_TOP_LEVEL)
        is_config = (group, found.kind) == (CONFIG_GROUP, "Configuration")
        (self.by_kind[found.kind] if is_setup or is_config else self.others).append(found)

    def _name(self, unnamed: list[Object]) -> None:
        """Name objects after their `generateName`, with a number if that is taken."""
        if not unnamed:
            return
        taken = {(space, name) for _, _, space, name in self._seen}
        numbers: Counter[tuple[str, str]] = Counter()
        for objects in (self.by_kind["Workload"], self.others):
            for index, each in enumerate(objects):
                if each.name:
                    continue
                name = prefix = each.metadata.text("generateName", "")
                while prefix and (each.namespace, name) in taken:
                    numbers[each.namespace, prefix] += 1
                    name = f"{prefix}{numbers[each.namespace, prefix] + 1}"
                taken.add((each.namespace, name))
                objects[index] = each._replace(name=name)


def _content(each: Object) -> dict[str, Any]:
    return {**each.manifest.data, "metadata": {**each.metadata.data, "namespace": each.namespace}}


def _flatten(documents: Iterable[Any], reading: Reading, source: str, depth: int) -> Iterator[Fields]:
    for data in documents:
        origin = source
        if isinstance(data, Document):
            data, origin = data.data, data.source
        is_mapping = type(data) is dict or isinstance(data, Mapping)
        if data is None or (is_mapping and not data):
            continue
        name = f"{origin}: {describe(data)}".removesuffix(": ") if origin and is_mapping else origin
        if isinstance(data, list):
            items: Iterable[Any] = data
        elif is_mapping and "items" in data and str(data.get("kind")).endswith("List"):
            items = _items(reading.open(data, name))
        else:
            yield reading.open(data, name)
            continue
        if depth < MAX_LIST_DEPTH:
            yield from _flatten(items, reading, origin, depth + 1)
        else:
            reading.open({}, origin).fault("", "too-deep", f"lists nest more than {MAX_LIST_DEPTH} deep")
            reading.finish()


def _items(listing: Fields) -> Iterator[Any]:
    """The API server leaves the kind out of the items of a list such as `JobList`."""
    shared = {"apiVersion": listing.text("apiVersion", ""), "kind": listing.text("kind", "")[: -len("List")]}
    for item in listing.items("items"):
        yield (
            {**item, **shared}
            if shared["kind"] and isinstance(item, Mapping) and not item.get("kind")
            else item
        )


def _check_kind(manifest: Fields, version: str, kind: str) -> bool:
    """Whether objects like this can be read or safely passed over. If not, the fault is noted."""
    group = version.rpartition("/")[0]
    wanted = [f"{CONFIG_GROUP if kind == 'Configuration' else KUEUE_GROUP}/{each}" for each in _VERSIONS]
    meant_for_kueue = "kueue" in version or (not group and kind in _KUEUE_KINDS)
    if kind == "Kustomization" and group in ("", "kustomize.config.k8s.io"):
        fix = "give the output of `kubectl kustomize DIRECTORY` instead"
        manifest.fault("", "kustomization", f"its patches could change any object; {fix}")
    elif not version or not kind:
        for key in ("apiVersion", "kind"):
            if manifest and not manifest.text(key, ""):
                manifest.fault(key, "required", "is required: is this a Kubernetes object?")
    elif meant_for_kueue and kind in (*_KUEUE_KINDS, "Configuration") and version not in wanted:
        manifest.fault("apiVersion", "not-supported", f"a {kind} is read only as {' or '.join(wanted)}")
    elif group == KUEUE_GROUP and kind not in _KUEUE_KINDS and (hint := suggestion(kind, _KUEUE_KINDS)):
        manifest.fault("kind", "not-supported", f"Kueue has no kind {shown(kind)}{hint}")
    else:
        return True
    return False
