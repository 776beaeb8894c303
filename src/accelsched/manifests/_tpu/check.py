"""Every job that uses TPUs, checked against the slice that its selectors name."""

from collections.abc import Callable, Iterable, Mapping, Sequence

from accelsched.errors import InvalidInputError
from accelsched.manifests._reading.documents import Document, Documents, Object, Objects
from accelsched.manifests._reading.fields import Reading
from accelsched.manifests._tpu.check_jobs import check_job, check_jobset, check_other
from accelsched.manifests._tpu.check_lws import check_lws
from accelsched.manifests._tpu.check_ray import check_ray
from accelsched.manifests._tpu.report import TpuReport, warning
from accelsched.manifests._tpu.templates import Check, host_list_too_long
from accelsched.tpu import Generation
from accelsched.tpu._generations import own_generations
from accelsched.tpu._slice import ACCELERATOR_LABEL, RESOURCE

_CHECKS: Mapping[str, Callable[[Check], None]] = {
    "Job": check_job,
    "JobSet": check_jobset,
    "LeaderWorkerSet": check_lws,
    "RayCluster": check_ray,
    "RayJob": check_ray,
    "RayService": check_ray,
}


def check_tpus(
    documents: Documents | Mapping[str, object] | Document,
    *,
    namespace: str = "default",
    generations: Iterable[Generation] = (),
    ignore_keys: Iterable[str] = (),
) -> tuple[TpuReport, ...]:
    """Check each job that asks for TPUs, or selects their nodes, against the slice that it names.

    Args:
        documents: One manifest or many, as `read` takes them. An object whose owner is among them
            is left to that owner.
        namespace: The namespace of whatever names none.
        generations: The caller's own, which go before the built-in ones.
        ignore_keys: Unknown keys to pass over rather than refuse.

    Raises:
        InvalidInputError: If a field of such a job is malformed. A job that cannot run is a finding.
    """
    reading, own = Reading(ignore_keys), own_generations(generations)
    objects = Objects(documents, reading, namespace).others  # type: ignore[arg-type]
    reports = [check_object(each, own) for each in top_level(objects) if uses_tpus(each)]
    reading.finish()
    return tuple(each for each in reports if each.slices or each.findings)


def top_level(objects: Sequence[Object]) -> list[Object]:
    """The objects whose owners are not among them."""
    names = {(each.kind, each.namespace, each.name) for each in objects}
    return [each for each in objects if names.isdisjoint(_owners(each))]


def _is_read(found: Object) -> bool:
    return found.is_job or (found.version, found.kind) == ("ray.io/v1", "RayService")


def _owners(found: Object) -> list[tuple[str, str, str]]:
    owners = found.metadata.children("ownerReferences")
    named = [(each.text("kind", ""), found.namespace, each.text("name", "")) for each in owners]
    return [each for each in named if each != (found.kind, found.namespace, found.name)]


def uses_tpus(found: Object) -> bool:
    """Whether a key anywhere in its spec says so. Aliases and nesting cost nothing extra."""
    selects = _is_read(found)
    stack, seen = [found.manifest.data.get("spec")], set()
    while stack:
        value = stack.pop()
        if type(value) is str or id(value) in seen:
            continue
        seen.add(id(value))
        if isinstance(value, list | tuple):
            stack += value
        elif type(value) is dict or isinstance(value, Mapping):
            if RESOURCE in value or (selects and ACCELERATOR_LABEL in value):
                return True
            stack += value.values()
    return False


def check_object(found: Object, generations: tuple[Generation, ...] = ()) -> TpuReport:
    """Check one object. If a field is malformed, the fault is noted and the report means nothing."""
    check = Check(found.manifest, found.namespace, generations)
    if _is_read(found):
        try:
            _CHECKS.get(found.kind, check_other)(check)
        except InvalidInputError as error:
            if error.code != "too-large":
                raise
            check.findings.append(host_list_too_long(found.manifest))
        check.finish()
    else:
        cause = "it mentions TPUs, but objects of this kind and version are not checked"
        check.findings.append(warning("unchecked-kind", found.manifest, "kind", cause, "check it by hand"))
    findings = sorted(dict.fromkeys(check.findings), key=lambda each: each.severity)
    identity = (found.kind, found.namespace, found.name, found.manifest.source)
    return TpuReport(*identity, tuple(check.slices), tuple(findings), tuple(check.pods))
