"""Loose documents sorted into objects: lists opened, kinds told apart, repeats dropped."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, TypeAlias

import attrs

from accelsched._checks import RepeatedKey
from accelsched.errors import Fault
from accelsched.manifests._kinds.registry import JOB_KINDS
from accelsched.manifests._reading import known_kinds
from accelsched.manifests._reading.applied import with_kept_fields
from accelsched.manifests._reading.common_fields import QUEUE_LABEL
from accelsched.manifests._reading.fields import Fields, Reading
from accelsched.manifests._reading.schema import METADATA, TOP_LEVEL, read_namespace_name

_NO_NAMESPACE = frozenset(
    {
        *known_kinds.CLUSTER_WIDE,
        "Namespace",
        "Node",
        "PriorityClass",
        "RuntimeClass",
        "DeviceClass",
        "ClusterTrainingRuntime",
    }
)
_GENERAL = frozenset(key for key, kind in JOB_KINDS.items() if kind.is_general)
LABEL_HOLDERS = (
    (),
    ("spec", "template"),
    ("spec", "jobTemplate"),
    ("spec", "jobTemplate", "spec", "template"),
)
"""The paths of the objects and templates whose labels may name a job's queue, in order."""
_SETUP = frozenset((known_kinds.group_of(version), kind) for version, kind in known_kinds.SETUP_KINDS)


@attrs.frozen(eq=False)
class Document:
    """A loaded document and where it came from, such as a file's name, which its faults will then show.

    Attributes:
        repeated_keys: What the command's loaders found twice in one mapping, for lint and the assumptions.
    """

    data: Any
    source: str = ""
    repeated_keys: tuple[RepeatedKey, ...] = attrs.field(default=(), kw_only=True)


Documents: TypeAlias = Iterable[Mapping[str, Any] | Document | None]


class Object:
    """One object. A cluster-wide one has the namespace ""; `version` is its whole `apiVersion`."""

    __slots__ = (
        "_owners",
        "applied_to",
        "key",
        "kind",
        "manifest",
        "metadata",
        "name",
        "namespace",
        "version",
    )

    def __init__(
        self, version: str, kind: str, namespace: str, name: str, manifest: Fields, metadata: Fields
    ) -> None:
        self.version = version
        self.kind = kind
        self.namespace = namespace
        self.name = name
        self.key = f"{namespace}/{name}"
        self.manifest = manifest
        self.metadata = metadata
        self.applied_to: Object | None = None
        """The cluster's own copy, if the input has that too, so that this manifest is a change."""
        self._owners: list[Fields] | None = None

    def owners(self) -> list[Fields]:
        """Its `ownerReferences`."""
        if self._owners is None:
            self._owners = self.metadata.children("ownerReferences")
        return self._owners

    @property
    def is_v1beta1(self) -> bool:
        return self.version.endswith("/v1beta1")

    @property
    def is_job(self) -> bool:
        return (self.version, self.kind) in JOB_KINDS

    @property
    def is_stored(self) -> bool:
        """Whether it was read from a cluster, which has therefore accepted it."""
        return bool(self.metadata.data.get("uid") or self.metadata.data.get("resourceVersion"))

    def marked(self, key: str) -> str:
        """The value of an annotation or, failing that, of a label; empty if it has neither."""
        value = self.metadata.mapping("annotations").get(key) or self.metadata.mapping("labels").get(key)
        return value if isinstance(value, str) else ""

    @property
    def has_queue(self) -> bool:
        return bool(self.metadata.mapping("labels").get(QUEUE_LABEL))


@attrs.frozen
class _Kind:
    """How objects of one `apiVersion` and `kind` are treated.

    Attributes:
        is_closed: Whether every key at its top level is known.
        is_listed: Whether it belongs in `Objects.by_kind`.
    """

    group: str
    is_setup: bool
    is_read: bool
    is_closed: bool
    is_listed: bool
    faults: tuple[Fault, ...]


class Objects:
    """The objects of some documents.

    Attributes:
        by_kind: Those that describe the cluster, Workloads and Configurations included.
        others: Jobs, and objects of kinds that are not read, in the order given.
        defaulted: How many objects of each kind that is read took the default namespace.
        repeated_keys: Those of each document that has any, by its source.
    """

    def __init__(self, documents: Documents, reading: Reading, namespace: str) -> None:
        self.by_kind: defaultdict[str, list[Object]] = defaultdict(list)
        self.others: list[Object] = []
        self.defaulted: Counter[str] = Counter()
        self.repeated_keys: dict[str, tuple[RepeatedKey, ...]] = {}
        self._namespace = reading.namespace = namespace
        self._seen: dict[tuple[str, str, str, str], Object] = {}
        self._kinds: dict[tuple[str, str], _Kind] = {}
        self._changed: dict[Object, Object] = {}
        unnamed = []
        flattener = known_kinds.Flattener(reading)
        for each in with_sources(documents):
            if each.repeated_keys:
                self.repeated_keys[each.source] = each.repeated_keys
            for manifest in flattener.open([each.data], each.source):
                if (found := self._identify(manifest)) is not None:
                    self._add(found)
                    if not found.name:
                        unnamed.append(found)
        if self._changed:
            for listed in (self.others, *self.by_kind.values()):
                listed[:] = [self._changed.get(each, each) for each in listed]
        self._name(unnamed)
        for kind in known_kinds.RUNTIME_KINDS:
            for runtime in self.by_kind.get(kind, ()):
                known_kinds.note_runtime(runtime.manifest)

    def _identify(self, manifest: Fields) -> Object | None:
        version, kind = key = manifest.text("apiVersion", ""), manifest.text("kind", "")
        known = self._kinds.get(key) or self._kinds.setdefault(key, _classify(version, kind))
        if known.faults:
            manifest.report(known.faults if manifest else ())
            return None
        metadata = manifest.child("metadata")
        is_read = known.is_read and not is_unqueued_general(version, kind, manifest)
        if is_read:
            metadata.no_typos(METADATA)
            if known.is_closed:
                manifest.only(TOP_LEVEL)
            else:
                manifest.no_typos(TOP_LEVEL)
        if kind in _NO_NAMESPACE:
            namespace = ""
        elif is_read:
            namespace = read_namespace_name(metadata, self._namespace)
        else:
            namespace = metadata.text("namespace", "") or self._namespace
        return Object(version, kind, namespace, metadata.text("name", ""), manifest, metadata)

    def _add(self, found: Object) -> None:
        kind, namespace, name, metadata = found.kind, found.namespace, found.name, found.metadata
        known = self._kinds[found.version, kind]
        is_read = known.is_read and not is_unqueued_general(found.version, kind, found.manifest)
        if name:
            first = self._seen.setdefault((known.group, kind, namespace, name), found)
            if first is not found:
                if _content(first) == _content(found):
                    return
                if known.is_read and kind != "Workload" and _is_change(first, found):
                    stored, manifest = (first, found) if first.is_stored else (found, first)
                    manifest = (_over_job if found.is_job else _over)(stored, manifest)
                    manifest.applied_to = stored
                    self._seen[known.group, kind, namespace, name] = self._changed[first] = manifest
                    return
                if is_read:
                    cause = f"another, different {kind} has this name ({first.manifest.source})"
                    if first.is_stored != found.is_stored:
                        cause += "; leave the manifest out, or see what it changes with `compare --apply`"
                    metadata.fault("name", "duplicate", cause)
                    return
        elif is_read and not (
            metadata.text("generateName", "") and (not known.is_setup or kind == "Workload")
        ):
            metadata.fault("name", "required", "is required")
            return
        if is_read and namespace and not metadata.data.get("namespace"):
            self.defaulted[kind] += 1
        (self.by_kind[kind] if known.is_listed else self.others).append(found)

    def _name(self, unnamed: list[Object]) -> None:
        """Name objects after their `generateName`, with a number if that is taken."""
        if not unnamed:
            return
        taken = {(space, name) for _, _, space, name in self._seen}
        numbers: Counter[tuple[str, str]] = Counter()
        for objects in (self.by_kind["Workload"], self.others):
            for each in objects:
                if each.name:
                    continue
                name = prefix = each.metadata.text("generateName", "")
                while prefix and (each.namespace, name) in taken:
                    numbers[each.namespace, prefix] += 1
                    name = f"{prefix}{numbers[each.namespace, prefix] + 1}"
                taken.add((each.namespace, name))
                each.name, each.key = name, f"{each.namespace}/{name}"


def queue_label(manifest: Fields) -> tuple[str, str] | None:
    """The path and value of the queue label on an object of any kind or, failing that, on its template."""
    for steps in LABEL_HOLDERS:
        found = manifest.data  # Not through `Fields`: any shape is legal in a kind that is not read.
        for key in (*steps, "metadata", "labels"):
            found = value if isinstance(value := found.get(key), Mapping) else {}
        if (name := found.get(QUEUE_LABEL)) is not None:
            return f"{'.'.join((*steps, 'metadata'))}.labels[{QUEUE_LABEL}]", name if isinstance(
                name, str
            ) else ""
    return None


def is_unqueued_general(version: str, kind: str, manifest: Fields) -> bool:
    """Whether an object is of a general kind, such as Deployment, and names no queue."""
    return (version, kind) in _GENERAL and queue_label(manifest) is None


def _is_change(first: Object, second: Object) -> bool:
    """Whether one is the cluster's copy and the other a manifest for it, or an edited copy given later."""
    if first.applied_to or not (first.is_stored and second.is_stored):
        return not first.applied_to and first.is_stored != second.is_stored
    return first.metadata.data.get("resourceVersion") == second.metadata.data.get("resourceVersion")


def _over_job(stored: Object, manifest: Object) -> Object:
    merged = with_kept_fields(stored.manifest, manifest.manifest)
    return Object(
        manifest.version, stored.kind, stored.namespace, stored.name, merged, merged.child("metadata")
    )


def _over(stored: Object, manifest: Object) -> Object:
    """A queue or the like, once applied. It keeps its status, less a queue's conditions, which may change."""
    metadata = {**stored.metadata.data, **manifest.metadata.data}
    for key in ("labels", "annotations"):
        metadata[key] = {**stored.metadata.mapping(key), **manifest.metadata.mapping(key)}
    status = dict(stored.manifest.mapping("status"))
    if stored.kind in ("ClusterQueue", "LocalQueue"):
        status.pop("conditions", None)
    merged = manifest.manifest.replacing(
        {**manifest.manifest.data, "metadata": metadata, "status": status or None}
    )
    return Object(
        manifest.version, stored.kind, stored.namespace, stored.name, merged, merged.child("metadata")
    )


def _content(each: Object) -> dict[str, Any]:
    return {**each.manifest.data, "metadata": {**each.metadata.data, "namespace": each.namespace}}


def with_sources(documents: Any) -> Iterator[Document]:
    """Each of the documents, or the lone one, as a `Document`."""
    lone = isinstance(documents, Mapping | Document | str | bytes) or not isinstance(documents, Iterable)
    for given in [documents] if lone else documents:
        for each in given if isinstance(given, list) else [given]:
            yield each if isinstance(each, Document) else Document(each)


def _classify(version: str, kind: str) -> _Kind:
    group = known_kinds.group_of(version)
    is_setup = (group, kind) in _SETUP
    return _Kind(
        group,
        is_setup,
        is_read=is_setup or (version, kind) in JOB_KINDS,
        is_closed=group == known_kinds.KUEUE_GROUP and kind != "WorkloadPriorityClass",
        is_listed=is_setup or (group, kind) == (known_kinds.CONFIG_GROUP, "Configuration"),
        faults=tuple(_refusals(version, kind)),
    )


def _refusals(version: str, kind: str) -> Iterator[Fault]:
    if kind == "Kustomization" and known_kinds.group_of(version) in ("", "kustomize.config.k8s.io"):
        fix = "give the output of `kubectl kustomize DIRECTORY` instead"
        yield Fault("kustomization", f"its patches could change any object; {fix}")
    elif not version or not kind:
        for key, value in (("apiVersion", version), ("kind", kind)):
            if not value:
                yield Fault("required", "is required: is this a Kubernetes object?", key)
    elif fault := known_kinds.check_kind(version, kind, (each for each in JOB_KINDS if each not in _GENERAL)):
        yield fault
