"""One job that uses TPUs, checked against the slice that its selectors name."""

from collections.abc import Callable, Mapping

from accelsched.errors import InvalidInputError
from accelsched.manifests._documents import Object
from accelsched.manifests._kinds.registry import KINDS_BY_NAME
from accelsched.manifests._kinds.trainjob import runtime_of
from accelsched.manifests._reading.common_fields import descend
from accelsched.manifests._reading.fields import Fields
from accelsched.manifests._reading.walk import mappings
from accelsched.manifests._tpu import check_jobs
from accelsched.manifests._tpu.check_lws import check_lws
from accelsched.manifests._tpu.report import TpuReport, warning
from accelsched.manifests._tpu.templates import Check, host_list_too_long
from accelsched.tpu import Generation
from accelsched.tpu._internal import ACCELERATOR_LABEL, RESOURCE

_BY_HAND = "What each worker needs, from GKE or from you"
_SCHEMES: Mapping[str, tuple[Callable[[Check, Fields], object], str]] = {
    "indexed-job": (check_jobs.check_job, _BY_HAND),
    "replicated-jobs": (check_jobs.check_jobset, _BY_HAND),
    "leader-groups": (check_lws, "Added by LeaderWorkerSet"),
    "ray-groups": (check_jobs.check_ray, "Added by the KubeRay TPU webhook"),
    "whole-slices": (check_jobs.check_whole_slices, _BY_HAND),
    "unnumbered": (check_jobs.check_unnumbered, _BY_HAND),
    "one-pod": (check_jobs.check_roles, _BY_HAND),
}
"""For each scheme of `TpuHosts`: its check, and a heading that says where the pods' variables come from."""


def uses_tpus(found: Object) -> bool:
    """Whether its spec asks for TPUs anywhere or, in a job of a known kind, selects their nodes."""
    runtime = runtime_of(found.manifest) if found.is_job and found.manifest.reading.referenced else None
    return any(
        RESOURCE in each or (found.is_job and ACCELERATOR_LABEL in each)
        for owner in filter(None, (found.manifest, runtime))
        for _, each in mappings(owner.data.get("spec"), "spec")
    )


def check_object(found: Object, generations: tuple[Generation, ...] = ()) -> TpuReport:
    """Check one object. If a field is malformed, the fault is noted and the report means nothing."""
    check = Check(found.manifest, found.namespace, generations)
    if found.is_job and found.manifest.child("spec").has("runtimeRef") and not runtime_of(found.manifest):
        cause, fix = "it asks for TPUs, but its runtime is not in the input", "add the runtime"
        check.findings.append(warning("unchecked-kind", found.manifest, "spec.runtimeRef", cause, fix))
    elif found.is_job:
        hosts = KINDS_BY_NAME[found.kind].tpu_hosts
        try:
            _SCHEMES[hosts.scheme][0](check, descend(found.manifest, hosts.spec))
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


def variables_heading(report: TpuReport) -> str:
    """Where the variables of a report's pods come from, in words."""
    return _SCHEMES[KINDS_BY_NAME[report.kind].tpu_hosts.scheme][1]
