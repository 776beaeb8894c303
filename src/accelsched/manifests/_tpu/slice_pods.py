"""The pods of Jobs and Ray groups, one for each host, made only when asked for."""

from collections.abc import Iterator, Mapping

import attrs

from accelsched.manifests._tpu.containers import Env, Processes, read_processes
from accelsched.manifests._tpu.report import TpuPod
from accelsched.manifests._tpu.templates import (
    Check,
    Template,
    check_host_list,
    check_processes,
    without_secrets,
)
from accelsched.tpu import Multislice
from accelsched.tpu._internal import ADDRESSES, FIRST_PORT, PORT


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
class LonePods:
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


def add_job_pods(check: Check, template: Template, job: Multislice) -> None:
    """The same for Indexed Jobs, whose containers may choose their own ports."""
    processes = running_processes(template)
    check.findings += check_processes(template, processes)
    ports = tuple(port or f"$({PORT})" for port in processes.ports)
    add_pods(check, SlicePods(job, attrs.evolve(processes, ports=ports)))


def running_processes(template: Template) -> Processes:
    """The TPU containers that run side by side."""
    running = [each for each in template.containers if each.key == "containers" or each.is_sidecar]
    return read_processes(template.spec, running, FIRST_PORT)
