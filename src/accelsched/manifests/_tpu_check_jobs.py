"""Jobs and JobSets, and kinds with no host names of their own, checked against their slices."""

from collections import Counter
from collections.abc import Iterator, Mapping

import attrs

from accelsched.findings import Finding
from accelsched.manifests._batch import pods_at_once
from accelsched.manifests._fields import Fields
from accelsched.manifests._jobs import read_layout
from accelsched.manifests._layout import annotation, parse_integer, read_count, required_child
from accelsched.manifests._tpu_containers import Env, Processes, is_preset, read_processes
from accelsched.manifests._tpu_lws import final_name
from accelsched.manifests._tpu_report import SliceUse, TpuPod, error, warning
from accelsched.manifests._tpu_templates import (
    Check,
    Template,
    check_fixed_id,
    check_host_list,
    check_length,
    check_pod_count,
    check_processes,
    unplaced,
    without_secrets,
)
from accelsched.tpu import Multislice, Slice
from accelsched.tpu._multislice import FIRST_PORT, NUM_SLICES
from accelsched.tpu._processes import ADDRESSES, PORT

_EXCLUSIVE = "alpha.jobset.sigs.k8s.io/exclusive-topology"


@attrs.frozen
class SlicePods:
    """The pods of equal slices, one for each host. Iterating makes them."""

    job: Multislice
    processes: Processes

    def variables(self, slice_id: int, host: int, process: int) -> Mapping[str, str]:
        """All that one process is to be told."""
        return self.job.env(slice_id, host, ports=self.processes.ports, process=process)

    def _pod(self, slice_id: int, host: int) -> TpuPod:
        name = self.job.hostname(slice_id, host).removesuffix(f".{self.job.subdomain}")
        env = self.processes.env(lambda process: self.variables(slice_id, host, process))
        return TpuPod(name, self.job.subdomain, slice_id, host, env)

    def __iter__(self) -> Iterator[TpuPod]:
        for slice_id in range(self.job.count):
            for host in range(self.job.slice.hosts):
                yield self._pod(slice_id, host)


@attrs.frozen
class _LonePods:
    """A Job's pods that each have a slice to themselves, and so are all told the same."""

    name: str
    subdomain: str
    count: int
    indexed: bool
    env: Env

    def __iter__(self) -> Iterator[TpuPod]:
        for index in range(self.count):
            yield TpuPod(
                f"{self.name}-{index if self.indexed else 'xxxxx'}", self.subdomain, index, 0, self.env
            )


def add_pods(check: Check, pods: SlicePods) -> None:
    """Check the length of the pods' host list, and put them in the report."""
    pods = attrs.evolve(pods, processes=without_secrets(pods.processes))
    if pods.processes and not check.is_malformed:
        addresses = pods.variables(pods.job.count - 1, 0, 0).get(ADDRESSES, "")
        check.findings += check_host_list(addresses, check.manifest)
        check.pods.append(pods)


def _add_job_pods(check: Check, template: Template, job: Multislice) -> None:
    processes = _running_processes(template)
    check.findings += check_processes(template, processes)
    ports = tuple(port or f"$({PORT})" for port in processes.ports)
    add_pods(check, SlicePods(job, attrs.evolve(processes, ports=ports)))


def _running_processes(template: Template) -> Processes:
    """The TPU containers that run side by side."""
    running = [each for each in template.containers if each.key == "containers" or each.is_sidecar]
    return read_processes(template.spec, running, FIRST_PORT)


def check_slice_count(template: Template, count: int) -> Iterator[Finding]:
    """Check a number of slices that the template states itself."""
    for each in template.containers:
        if parse_integer(each.value(NUM_SLICES) or "") not in (None, count):
            cause = f"{NUM_SLICES} differs from the number of replicas, {count}"
            fix = "make them equal, unless other pods run the remaining slices"
            yield warning("slice-count", each.variables[NUM_SLICES], "", cause, fix)


def check_job(check: Check) -> None:
    """A Job's pods must fill one slice, unless each has a slice to itself."""
    spec = required_child(check.manifest, "spec")
    template = check.template(required_child(spec, "template"))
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
        if tpu.hosts > 1:
            check.findings += check_fixed_id(template)
        if not findings and indexed and name and subdomain and pods_at_once(spec) == tpu.hosts:
            job = Multislice(tpu, name, subdomain, numbered=False)
            _add_job_pods(check, template, job)
        elif not findings and tpu.hosts == 1:
            env = _running_processes(template).env(lambda _: tpu.node_env)
            check.pods.append(_LonePods(name, subdomain, pods_at_once(spec), indexed, env))
    check.findings += findings


def check_jobset(check: Check) -> None:
    """Each replica of a replicated job must fill one slice."""
    spec = required_child(check.manifest, "spec").require("replicatedJobs")
    network = spec.child("network")
    subdomain = network.text("subdomain", "")
    check.findings += check_length(subdomain, "the subdomain", network, "subdomain")
    has_names = network.boolean("enableDNSHostnames", True)
    for replicated in spec.children("replicatedJobs"):
        _check_replicated(check, replicated, (subdomain or final_name(check.manifest)) if has_names else "")


def _check_replicated(check: Check, replicated: Fields, subdomain: str) -> None:
    job_template = required_child(replicated.require("name"), "template")
    spec = required_child(job_template, "spec")
    template = check.template(required_child(spec, "template"))
    name, replicas = (
        f"{final_name(check.manifest)}-{replicated.text('name', '')}",
        read_count(replicated, "replicas"),
    )
    subdomain = subdomain or template.spec.text("subdomain", "")
    indexed = _is_indexed(spec, "Indexed")
    longest = f"{name}-{max(0, replicas - 1)}"
    if indexed and spec.has("completions"):
        longest += f"-{max(0, read_count(spec, 'completions') - 1)}-xxxxx"
    findings = list(check_length(longest, "the generated name", check.manifest, "metadata.name"))
    if tpu := template.slice:
        check.slices.append(SliceUse(tpu, replicas * _slices_of(tpu, spec), template.fields.path))
        findings += _check_hosts(template, tpu, spec, indexed=indexed, named=bool(subdomain))
        check.findings += check_slice_count(template, replicas)
        if tpu.hosts > 1:
            check.findings += check_fixed_id(template)
            exclusive = annotation(check.manifest, _EXCLUSIVE) or annotation(job_template, _EXCLUSIVE)
            if replicas > 1 and not (exclusive or template.is_placed):
                check.findings.append(unplaced(check.manifest, _EXCLUSIVE, replicas))
        if (
            not findings
            and replicas
            and indexed
            and 0 < len(subdomain) < 64
            and pods_at_once(spec) == tpu.hosts
        ):
            job = Multislice(tpu, name, subdomain, count=replicas)
            _add_job_pods(check, template, job)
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


def check_other(check: Check) -> None:
    """A Kubeflow job's TPU pods must fill whole slices. A lone Pod may have its peers elsewhere."""
    layout = read_layout(check.manifest)
    pods: Counter[Slice] = Counter()
    paths: dict[Slice, str] = {}
    for role in layout.roles if layout else ():
        if tpu := check.template(role.template).slice:
            pods[tpu] += role.count
            paths[tpu] = role.template.path
    for tpu, count in pods.items():
        slices = -(-count // tpu.hosts)
        check.slices.append(SliceUse(tpu, slices, paths[tpu]))
        if count % tpu.hosts and check.manifest.text("kind", "") != "Pod":
            cause = f"a {tpu} takes {tpu.hosts} TPU pods, and the job has {count}"
            fix = f"make the replicas with TPUs add up to {slices * tpu.hosts}"
            check.findings.append(error("pod-count", check.manifest, "spec", cause, fix))
