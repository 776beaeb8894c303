"""A Ray cluster, checked against its slices, with the variables that the KubeRay TPU webhook adds."""

from collections.abc import Mapping

import attrs

from accelsched.manifests._kinds.ray import cluster_roles, ray_replicas
from accelsched.manifests._reading.common_fields import read_count
from accelsched.manifests._reading.fields import Fields
from accelsched.manifests._tpu.containers import read_processes
from accelsched.manifests._tpu.report import SliceUse, error, final_name
from accelsched.manifests._tpu.slice_pods import SlicePods, add_pods
from accelsched.manifests._tpu.templates import (
    Check,
    Template,
    check_length,
    check_pod_count,
    check_slice_count,
)
from accelsched.tpu import Multislice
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
class _RayPods(SlicePods):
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


def check_ray(check: Check, cluster: Fields) -> None:
    """Each replica of a worker group must fill one slice."""
    roles = check.roles() or cluster_roles(check.manifest, cluster)
    # KubeRay makes up the name of a cluster that another object describes.
    is_own = cluster.path == "spec"
    if not (cluster or is_own):
        return
    subdomain = _service_name(final_name(check.manifest) if is_own else "CLUSTER")
    head, *workers = (check.template(role.template) for role in roles)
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


def _check_group(check: Check, group: Fields, template: Template, subdomain: str) -> None:
    name, hosts = group.text("groupName", ""), max(1, read_count(group, "numOfHosts"))
    tpu, replicas = template.slice, ray_replicas(group)
    if tpu is None:
        return
    check.slices.append(SliceUse(tpu, replicas, template.fields.path))
    findings = list(check_pod_count(tpu, hosts, group, "numOfHosts", tpu.hosts))
    longest = f"{name}-{max(0, replicas - 1)}-{hosts - 1}" if hosts > 1 else name
    findings += check_length(longest, "the host name" if hosts > 1 else "the label", group, "groupName")
    check.findings += (*findings, *check_slice_count(template, replicas))
    if name and replicas and not findings:
        regular = [each for each in template.containers if each.key == "containers"]
        processes = read_processes(template.spec, regular, FIRST_PORT)
        add_pods(check, _RayPods(Multislice(tpu, name, subdomain, count=replicas), processes))
