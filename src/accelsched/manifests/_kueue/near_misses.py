"""Labels and annotations that were meant for Kueue, and that it does not see."""

import functools
from collections.abc import Iterable, Iterator

from accelsched._checks import shown
from accelsched.findings import Finding
from accelsched.manifests._reading.common_fields import KUEUE, QUEUE_LABEL
from accelsched.manifests._reading.fields import Fields
from accelsched.manifests._reading.schema import keys

_JOB_LABELS = keys("queue-name priority-class max-exec-time-seconds")
_JOB_ANNOTATIONS = keys("job-min-parallelism job-completions-equal-parallelism elastic-job")
_POD_ANNOTATIONS = keys(
    "podset-required-topology podset-preferred-topology podset-unconstrained-topology podset-group-name "
    "podset-slice-required-topology podset-slice-required-topology-constraints podset-slice-size"
)
_OTHERS = keys(
    "admission-gated-by cluster-queue-name is-group-workload job-owner-gvk job-owner-name job-uid "
    "local-queue-name managed multikueue-origin pod-group-fast-admission pod-group-name pod-group-pod-index "
    "pod-group-pod-index-label pod-group-serving pod-group-total-count pod-index-offset "
    "pod-suspending-parent "
    "podset prebuilt-workload-name priority-boost retriable-in-group role-hash topology workload "
    "workload-slice-name"
)
"""Kueue's other keys. They are not checked, but must not be taken for misspellings."""
_ADDED_QUEUE_LABELS = (f"{KUEUE}local-queue-name", f"{KUEUE}cluster-queue-name")
"""Kueue puts these on admitted pods, from where people copy them."""
_CHECKED = _JOB_LABELS | _JOB_ANNOTATIONS | _POD_ANNOTATIONS


@functools.lru_cache(maxsize=1024)
def _meant(key: str) -> str | None:
    """The name of the checked key that this one is, or is a misspelling of."""
    prefix, _, name = key.lower().rpartition("/")
    if prefix.endswith(f".{KUEUE[:-1]}") or name in _OTHERS:
        return None
    if "kueue" not in prefix:
        return name if name in _CHECKED and prefix.endswith("x-k8s.io") else None
    if name in _CHECKED:
        return name
    import difflib  # Only mistakes need it.

    near = difflib.get_close_matches(name[:100], sorted(_CHECKED | _OTHERS), n=1, cutoff=0.65)
    return near[0] if near and near[0] in _CHECKED else None


def near_misses(job: Fields, templates: Iterable[Fields], *, is_queued: bool) -> Iterator[Finding]:
    """Find Kueue's keys that are misspelt or in the wrong place, unless the right one is there too.

    Args:
        templates: The job's pod templates.
        is_queued: Whether Kueue takes the job. If so, labels on its templates may be what Kueue reads.
    """
    own, pods = job.child("metadata"), [each.child("metadata") for each in templates]
    for metadata in {each.path: each for each in (*pods, own)}.values():
        for field in ("labels", "annotations"):
            for key in metadata.mapping(field):
                name = _meant(key) if isinstance(key, str) else None
                if key in _ADDED_QUEUE_LABELS and metadata is own and not is_queued:
                    name = "queue-name"
                if name is None:
                    continue
                homes, right = [own], "labels" if name in _JOB_LABELS else "annotations"
                if name in _POD_ANNOTATIONS:
                    homes = pods if metadata is own else [metadata]
                elif (
                    is_queued and name in _JOB_LABELS and (name == "queue-name" or not own.mapping("labels"))
                ):
                    homes += pods
                if homes and not any(f"{KUEUE}{name}" in each.mapping(right) for each in homes):
                    yield _finding(f"{metadata.path}.{field}", key, name, f"{homes[0].path}.{right}")


def _finding(place: str, key: str, name: str, home: str) -> Finding:
    right, path = f"{KUEUE}{name}", f"{place}[{key[:253]}]"
    so = "the job is not sent to that queue" if right == QUEUE_LABEL else "it has no effect"
    if key != right:
        fix = f"write {right}" + (f", in {home}" if home != place else "")
        return Finding(
            "mistyped-key", "warning", path, f"Kueue does not read the key {shown(key)}, so {so}", fix
        )
    message = f"{right} is in {place}, where Kueue does not look for it, so {so}"
    return Finding("misplaced-key", "warning", path, message, f"move it to {home}")
