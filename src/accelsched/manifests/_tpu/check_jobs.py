"""Jobs and JobSets, and kinds with no host names of their own, checked against their slices."""

from collections import Counter
from collections.abc import Iterator

from accelsched.findings import Finding
from accelsched.manifests._kinds.job import pods_at_once
from accelsched.manifests._kinds.jobset import JOBSET_EXCLUSIVE
from accelsched.manifests._reading.common_fields import annotation, read_count
from accelsched.manifests._reading.fields import Fields
from accelsched.manifests._tpu.containers import is_preset
from accelsched.manifests._tpu.report import SliceUse, error, final_name
from accelsched.manifests._tpu.slice_pods import LonePods, add_job_pods, running_processes
from accelsched.manifests._tpu.templates import (
    MAX_LABEL,
    Check,
    Template,
    check_fixed_id,
    check_length,
    check_pod_count,
    check_slice_count,
    unplaced,
)
from accelsched.tpu import Multislice, Slice


def check_job(check: Check, spec: Fields) -> None:
    """A Job's pods must fill one slice, unless each has a slice to itself."""
    template = check.template(check.roles()[0].template)
    name, subdomain = final_name(check.manifest), template.spec.text("subdomain", "")
    findings = list(check_length(subdomain, "the subdomain", template.spec, "subdomain"))
    indexed = _is_indexed(spec, "NonIndexed")
    longest = f"{name}-{max(0, read_count(spec, 'completions') - 1)}" if indexed else name
    findings += check_length(
        longest, "the host name" if indexed else "the label", check.manifest, "metadata.name"
    )
    if tpu := template.slice:
        check.slices.append(SliceUse(tpu, _slices_of(tpu, spec), template.fields.path))
        findings += _check_hosts(template, tpu, spec, indexed=indexed, named=bool(subdomain))
        check.findings += check_fixed_id(template)
        if not findings and indexed and name and subdomain and pods_at_once(spec) == tpu.hosts:
            job = Multislice(tpu, name, subdomain, numbered=False)
            add_job_pods(check, template, job)
        elif not findings and tpu.hosts == 1:
            env = running_processes(template).env(lambda _: tpu.node_env)
            check.pods.append(LonePods(name, subdomain, pods_at_once(spec), indexed, env))
    check.findings += findings


def check_jobset(check: Check, spec: Fields) -> None:
    """Each replica of a replicated job must fill one slice."""
    network = spec.child("network")
    subdomain = network.text("subdomain", "")
    check.findings += check_length(subdomain, "the subdomain", network, "subdomain")
    has_names = network.boolean("enableDNSHostnames", True)
    subdomain = (subdomain or final_name(check.manifest)) if has_names else ""
    for role, replicated in zip(check.roles(), spec.children("replicatedJobs"), strict=True):
        _check_replicated(check, replicated, check.template(role.template), subdomain)


def _check_replicated(check: Check, replicated: Fields, template: Template, subdomain: str) -> None:
    job_template = replicated.child("template")
    spec = job_template.child("spec")
    name = f"{final_name(check.manifest)}-{replicated.text('name', '')}"
    replicas = read_count(replicated, "replicas")
    subdomain = subdomain or template.spec.text("subdomain", "")
    indexed = _is_indexed(spec, "Indexed")
    longest = f"{name}-{max(0, replicas - 1)}"
    if indexed and spec.has("completions"):
        longest += f"-{max(0, read_count(spec, 'completions') - 1)}-xxxxx"
    findings = list(check_length(longest, "the generated name", check.manifest, "metadata.name"))
    if tpu := template.slice:
        check.slices.append(SliceUse(tpu, replicas * _slices_of(tpu, spec), template.fields.path))
        findings += _check_hosts(template, tpu, spec, indexed=indexed, named=bool(subdomain))
        check.findings += (*check_slice_count(template, replicas), *check_fixed_id(template))
        exclusive = any(annotation(each, JOBSET_EXCLUSIVE) for each in (check.manifest, job_template))
        if tpu.hosts > 1 and replicas > 1 and not (exclusive or template.is_placed):
            check.findings.append(unplaced(check.manifest, JOBSET_EXCLUSIVE, replicas))
        is_named = indexed and 0 < len(subdomain) <= MAX_LABEL
        if not findings and replicas and is_named and pods_at_once(spec) == tpu.hosts:
            add_job_pods(check, template, Multislice(tpu, name, subdomain, count=replicas))
    check.findings += findings


def _is_indexed(spec: Fields, default: str) -> bool:
    return spec.choice("completionMode", ("Indexed", "NonIndexed"), default) == "Indexed"


def _slices_of(tpu: Slice, spec: Fields) -> int:
    return pods_at_once(spec) if tpu.hosts == 1 else 1


def _check_hosts(
    template: Template, tpu: Slice, spec: Fields, *, indexed: bool, named: bool
) -> Iterator[Finding]:
    """Check that a Job has one pod for each host of a slice, and that the pods can find each other."""
    if tpu.hosts == 1:
        return
    parallelism = read_count(spec, "parallelism")
    if read_count(spec, "completions", 0) == tpu.hosts:
        parallelism = min(parallelism, tpu.hosts)
    yield from check_pod_count(tpu, parallelism, spec, "parallelism", tpu.hosts)
    if spec.has("completions"):
        yield from check_pod_count(tpu, read_count(spec, "completions"), spec, "completions", tpu.hosts)
    elif indexed:
        cause = "an Indexed Job needs completions, one for each host"
        yield error("pod-count", spec, "completions", cause, f"set completions to {tpu.hosts}")
    if is_preset(template.containers):
        return
    if not indexed:
        cause = "the pods have no index from which to take their worker ids"
        yield error("not-indexed", spec, "completionMode", cause, "set completionMode to Indexed")
    if not named:
        cause = "the pods have no host names by which to reach each other"
        yield error(
            "no-subdomain", template.spec, "subdomain", cause, "set it to the name of a headless Service"
        )


def check_roles(check: Check, spec: Fields) -> Counter[Slice]:
    """Check each role's template alone, and count the pods on each sort of slice."""
    pods: Counter[Slice] = Counter()
    paths: dict[Slice, str] = {}
    for role in check.roles():
        if tpu := check.template(role.template).slice:
            pods[tpu] += role.count
            paths[tpu] = role.template.path
    check.slices += (SliceUse(tpu, -(-count // tpu.hosts), paths[tpu]) for tpu, count in pods.items())
    return pods


def check_whole_slices(check: Check, spec: Fields) -> None:
    """The TPU pods of all roles together must fill whole slices."""
    for tpu, count in check_roles(check, spec).items():
        if count % tpu.hosts:
            cause = f"a {tpu} takes {tpu.hosts} TPU pods, and the job has {count}"
            fix = f"make the replicas with TPUs add up to {count + -count % tpu.hosts}"
            check.findings.append(error("pod-count", spec, "", cause, fix))
