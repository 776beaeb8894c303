"""Jobs, JobSets, Ray clusters and kinds with no host names of their own, checked against their slices."""

from collections import Counter
from collections.abc import Iterator, Mapping

import attrs

from accelsched.findings import Finding
from accelsched.manifests._kinds.job import pods_at_once
from accelsched.manifests._kinds.jobset import JOBSET_EXCLUSIVE
from accelsched.manifests._kinds.ray import ray_replicas
from accelsched.manifests._reading.common_fields import annotation, read_count
from accelsched.manifests._reading.fields import Fields
from accelsched.manifests._tpu import templates
from accelsched.manifests._tpu.containers import Env, Processes, is_preset, read_processes
from accelsched.manifests._tpu.report import SliceUse, TpuPod, error, final_name
from accelsched.tpu import Multislice, Slice
from accelsched.tpu._internal import (
    ADDRESSES,
    FIRST_PORT,
    HOSTNAMES,
    NAME,
    NUM_SLICES,
    PORT,
    WORKER_ID,
    megascale_env,
)

_MAX_SERVICE_NAME = 50


@attrs.frozen
class _SlicePods:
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


def _add_pods(check: templates.Check, pods: _SlicePods) -> None:
    """Check the length of the pods' host list, and put them in the report."""
    pods = attrs.evolve(pods, processes=templates.without_secrets(pods.processes))
    if pods.processes and not check.is_malformed:
        addresses = pods.variables(pods.job.count - 1, 0, 0).get(ADDRESSES, "")
        check.findings += templates.check_host_list(addresses, check.manifest)
        check.pods.append(pods)


def _add_job_pods(check: templates.Check, template: templates.Template, job: Multislice) -> None:
    """The same for Indexed Jobs, whose containers may choose their own ports."""
    processes = _running_processes(template)
    check.findings += templates.check_processes(template, processes)
    ports = tuple(port or f"$({PORT})" for port in processes.ports)
    _add_pods(check, _SlicePods(job, attrs.evolve(processes, ports=ports)))


def _running_processes(template: templates.Template) -> Processes:
    """The TPU containers that run side by side."""
    running = [each for each in template.containers if each.key == "containers" or each.is_sidecar]
    return read_processes(template.spec, running, FIRST_PORT)


def check_job(check: templates.Check, spec: Fields) -> None:
    """A Job's pods must fill one slice, unless each has a slice to itself."""
    template = check.template(check.roles()[0].template)
    name, subdomain = final_name(check.manifest), template.spec.text("subdomain", "")
    if spec.path != "spec":  # A CronJob names each Job after the minute of its run.
        name += "-xxxxxxxx"
    findings = list(templates.check_length(subdomain, "the subdomain", template.spec, "subdomain"))
    indexed = _is_indexed(spec, "NonIndexed")
    longest = f"{name}-{max(0, read_count(spec, 'completions') - 1)}" if indexed else name
    findings += templates.check_length(
        longest, "the host name" if indexed else "the label", check.manifest, "metadata.name"
    )
    if tpu := template.slice:
        check.slices.append(SliceUse(tpu, _slices_of(tpu, spec), template.fields.path))
        findings += _check_hosts(template, tpu, spec, indexed=indexed, named=bool(subdomain))
        check.findings += templates.check_fixed_id(template)
        if not findings and indexed and name and subdomain and pods_at_once(spec) == tpu.hosts:
            job = Multislice(tpu, name, subdomain, numbered=False)
            _add_job_pods(check, template, job)
        elif not findings and tpu.hosts == 1:
            env = _running_processes(template).env(lambda _: tpu.node_env)
            check.pods.append(_LonePods(name, subdomain, pods_at_once(spec), indexed, env))
    check.findings += findings


def check_jobset(check: templates.Check, spec: Fields) -> None:
    """Each replica of a replicated job must fill one slice."""
    network = spec.child("network")
    subdomain = network.text("subdomain", "")
    check.findings += templates.check_length(subdomain, "the subdomain", network, "subdomain")
    has_names = network.boolean("enableDNSHostnames", True)
    subdomain = (subdomain or final_name(check.manifest)) if has_names else ""
    for role, replicated in zip(check.roles(), spec.children("replicatedJobs"), strict=True):
        _check_replicated(check, replicated, check.template(role.template), subdomain)


def _check_replicated(
    check: templates.Check, replicated: Fields, template: templates.Template, subdomain: str
) -> None:
    job_template = replicated.child("template")
    spec = job_template.child("spec")
    name = f"{final_name(check.manifest)}-{replicated.text('name', '')}"
    replicas = read_count(replicated, "replicas")
    subdomain = subdomain or template.spec.text("subdomain", "")
    indexed = _is_indexed(spec, "Indexed")
    longest = f"{name}-{max(0, replicas - 1)}"
    if indexed and spec.has("completions"):
        longest += f"-{max(0, read_count(spec, 'completions') - 1)}-xxxxx"
    findings = list(templates.check_length(longest, "the generated name", check.manifest, "metadata.name"))
    if tpu := template.slice:
        check.slices.append(SliceUse(tpu, replicas * _slices_of(tpu, spec), template.fields.path))
        findings += _check_hosts(template, tpu, spec, indexed=indexed, named=bool(subdomain))
        check.findings += (
            *templates.check_slice_count(template, replicas),
            *templates.check_fixed_id(template),
        )
        exclusive = any(annotation(each, JOBSET_EXCLUSIVE) for each in (check.manifest, job_template))
        if tpu.hosts > 1 and replicas > 1 and not (exclusive or template.is_placed):
            check.findings.append(templates.unplaced(check.manifest, JOBSET_EXCLUSIVE, replicas))
        is_named = indexed and 0 < len(subdomain) <= templates.MAX_LABEL
        if not findings and replicas and is_named and pods_at_once(spec) == tpu.hosts:
            _add_job_pods(check, template, Multislice(tpu, name, subdomain, count=replicas))
    check.findings += findings


def _is_indexed(spec: Fields, default: str) -> bool:
    return spec.choice("completionMode", ("Indexed", "NonIndexed"), default) == "Indexed"


def _slices_of(tpu: Slice, spec: Fields) -> int:
    return pods_at_once(spec) if tpu.hosts == 1 else 1


def _check_hosts(
    template: templates.Template, tpu: Slice, spec: Fields, *, indexed: bool, named: bool
) -> Iterator[Finding]:
    """Check that a Job has one pod for each host of a slice, and that the pods can find each other."""
    if tpu.hosts == 1:
        return
    parallelism = read_count(spec, "parallelism")
    if read_count(spec, "completions", 0) == tpu.hosts:
        parallelism = min(parallelism, tpu.hosts)
    yield from templates.check_pod_count(tpu, parallelism, spec, "parallelism", tpu.hosts)
    if spec.has("completions"):
        yield from templates.check_pod_count(
            tpu, read_count(spec, "completions"), spec, "completions", tpu.hosts
        )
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


def check_roles(check: templates.Check, spec: Fields) -> Counter[Slice]:
    """Check each role's template alone, and count the pods on each sort of slice."""
    pods: Counter[Slice] = Counter()
    paths: dict[Slice, str] = {}
    for role in check.roles():
        if tpu := check.template(role.template).slice:
            pods[tpu] += role.count
            paths[tpu] = role.template.path
    check.slices += (SliceUse(tpu, -(-count // tpu.hosts), paths[tpu]) for tpu, count in pods.items())
    return pods


def check_whole_slices(check: templates.Check, spec: Fields) -> None:
    """The TPU pods of all roles together must fill whole slices."""
    for tpu, count in check_roles(check, spec).items():
        if count % tpu.hosts:
            cause = f"a {tpu} takes {tpu.hosts} TPU pods, and the job has {count}"
            fix = f"make the replicas with TPUs add up to {count + -count % tpu.hosts}"
            check.findings.append(error("pod-count", spec, "", cause, fix))


@attrs.frozen
class _RayPods(_SlicePods):
    def variables(self, slice_id: int, host: int, process: int) -> Mapping[str, str]:
        """The webhook names each host once, and tells a host's containers apart only on tpu7x."""
        job = self.job
        of_host = job.env(slice_id, host)
        env = {name: of_host[name] for name in (WORKER_ID, NAME, *[HOSTNAMES] * (job.slice.hosts > 1))}
        is_7x = job.slice.generation.name == "tpu7x"
        if is_7x:
            ports = range(FIRST_PORT, FIRST_PORT + len(self.processes.names))
            own = job.env(slice_id, host, ports=ports, process=process)
            env |= {name: own[name] for name in (WORKER_ID, *[ADDRESSES, PORT] * (job.slice.hosts > 1))}
        if NUM_SLICES in self.processes.defined[process]:
            env |= megascale_env(job, slice_id, process if is_7x else 0)
        return env


def check_unnumbered(check: templates.Check, spec: Fields) -> None:
    """Pods with neither an index nor a host name can each use only a slice of one host."""
    check_whole_slices(check, spec)
    template = check.template(spec.child("template"))
    if template.slice and template.slice.hosts > 1 and not is_preset(template.containers):
        cause = f"a {template.slice} has {template.slice.hosts} hosts, but the pods have no index"
        fix = "use a LeaderWorkerSet, or select a one-host topology"
        check.findings.append(error("not-indexed", check.manifest, "kind", cause, fix))


def check_ray(check: templates.Check, cluster: Fields) -> None:
    """Each replica of a worker group must fill one slice."""
    # KubeRay makes up the name of a cluster that another object describes.
    is_own = cluster.path == "spec"
    if not (cluster or is_own):
        return
    subdomain = _service_name(final_name(check.manifest) if is_own else "CLUSTER")
    head, *workers = (check.template(role.template) for role in check.roles())
    if head.slice:
        check.slices.append(SliceUse(head.slice, 1, head.fields.path))
        if head.slice.hosts > 1:
            cause = f"a {head.slice} takes {head.slice.hosts} TPU pods, but the head is alone on it"
            check.findings.append(
                error("pod-count", head.fields, "", cause, "move the TPUs to a worker group")
            )
    for group, template in zip(cluster.children("workerGroupSpecs"), workers, strict=False):
        _check_group(check, group, template, subdomain)


def _service_name(cluster: str) -> str:
    """KubeRay keeps the end of a long name, and makes it start with a letter."""
    name = f"{cluster}-headless"[-_MAX_SERVICE_NAME:]
    return name if name[0].isalpha() else f"r{name[1:]}"


def _check_group(check: templates.Check, group: Fields, template: templates.Template, subdomain: str) -> None:
    name, hosts = group.text("groupName", ""), max(1, read_count(group, "numOfHosts"))
    tpu, replicas = template.slice, ray_replicas(group)
    if tpu is None:
        return
    check.slices.append(SliceUse(tpu, replicas, template.fields.path))
    findings = list(templates.check_pod_count(tpu, hosts, group, "numOfHosts", tpu.hosts))
    longest = f"{name}-{max(0, replicas - 1)}-{hosts - 1}" if hosts > 1 else name
    findings += templates.check_length(
        longest, "the host name" if hosts > 1 else "the label", group, "groupName"
    )
    check.findings += (*findings, *templates.check_slice_count(template, replicas))
    if name and replicas and not findings:
        regular = [each for each in template.containers if each.key == "containers"]
        processes = read_processes(template.spec, regular, FIRST_PORT)
        _add_pods(check, _RayPods(Multislice(tpu, name, subdomain, count=replicas), processes))
