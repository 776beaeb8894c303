"""What a job asks of a site, and of each partition once the partition's defaults are filled in."""

from typing import NamedTuple

from accelsched.partitions._answer import Refusal
from accelsched.partitions._sbatch.request import Request
from accelsched.partitions._site.index import Members
from accelsched.partitions._site.site import Site
from accelsched.partitions._site.values import Association, Qos, SitePartition


class GpuCounts(NamedTuple):
    """The GPUs that a request names. A count that it does not give is 0."""

    type: str | None
    per_job: int
    per_node: int
    per_task: int


class SiteJob(NamedTuple):
    """A request, with its names looked up at a site.

    Attributes:
        nodes: The fewest nodes. This, `cpus` and `total_gpus` are slurmctld's estimates at submission.
        given_tasks: The value of `--ntasks`, or 0. The request's `tasks` may follow from other options.
        association: None where the site has no accounting. The same goes for `qos`.
        required: The set of nodes that `--nodelist` names.
        matching: The set of nodes that meet `--constraint`.
        excluded: The set of nodes that `--exclude` names.
        fault: Why slurmctld refuses those three options, which it checks last.
    """

    request: Request
    gpus: GpuCounts
    nodes: int
    cpus: int
    total_gpus: int
    given_tasks: int
    association: Association | None
    qos: Qos | None
    required: int
    matching: int
    excluded: int
    fault: Refusal | None


class Terms(NamedTuple):
    """A job's figures in one partition.

    Attributes:
        qos_list: The QoS whose limits apply, in the order in which they count.
        memory: For each CPU if `per_cpu`; or else for each node, where 0 means all that the node has.
        whole: Whether the job gets whole nodes.
        cpus_per_gpu: 0 if there is no such figure or no GPU. The same goes for `memory_per_gpu`.
        estimated_memory: The job's total memory, as slurmctld estimates it at submission.
    """

    partition: SitePartition
    members: Members
    qos_list: tuple[Qos, ...]
    time: float | None
    memory: int
    per_cpu: bool
    whole: bool
    cpus_per_gpu: int
    memory_per_gpu: int
    estimated_memory: int

    @property
    def node_memory(self) -> int:
        """`memory` for each node, with the first node standing for "all of it"."""
        return self.memory or self.members.first.memory


def terms_in(site: Site, job: SiteJob, partition: SitePartition) -> Terms:
    """Fill in what the job leaves to the partition."""
    request, members = job.request, site._index.members[partition.name]
    qos_list = _qos_list(site, job, partition)
    max_wall = next((each.max_time for each in qos_list if each.max_time), None)
    memory, per_cpu = _memory(request, partition)
    default_cpus = None if request.cpus_per_task else partition.default_cpus_per_gpu
    if request.mem_per_gpu_mib:
        estimate = request.mem_per_gpu_mib * job.total_gpus
    else:
        estimate = memory * job.cpus if per_cpu else (memory or members.first.memory) * job.nodes
    return Terms(
        partition,
        members,
        qos_list,
        time=request.time_limit or partition.default_time or max_wall,
        memory=memory,
        per_cpu=per_cpu,
        whole=request.exclusive in ("node", "topo") or partition.exclusive,
        cpus_per_gpu=job.total_gpus and (request.cpus_per_gpu or default_cpus or 0),
        memory_per_gpu=job.total_gpus
        and (request.mem_per_gpu_mib or partition.default_memory_per_gpu_mib or 0),
        estimated_memory=estimate,
    )


def _qos_list(site: Site, job: SiteJob, partition: SitePartition) -> tuple[Qos, ...]:
    if job.qos is None or "limits" not in site.enforce_accounting:
        return ()
    if (own := site._qos.get(partition.qos)) is None:
        return (job.qos,)
    return (job.qos, own) if job.qos.over_partition_qos else (own, job.qos)


def asks_for_memory(request: Request) -> bool:
    """Whether the job has `--mem` or `--mem-per-cpu`. The default applies even under `--mem-per-gpu`."""
    return request.mem_per_node_mib is not None or request.mem_per_cpu_mib is not None


def _memory(request: Request, partition: SitePartition) -> tuple[int, bool]:
    if asks_for_memory(request):
        per_node, per_cpu = request.mem_per_node_mib, request.mem_per_cpu_mib
    else:
        per_node, per_cpu = partition.default_memory_mib, partition.default_memory_per_cpu_mib
    return (per_cpu, True) if per_cpu and not per_node else (per_node or 0, False)


def memory_default(job: SiteJob, terms: Terms) -> str | None:
    """The setting that gave the job its `memory`, if it did not ask for that itself."""
    if not terms.memory:
        return "all-memory"
    return None if asks_for_memory(job.request) else "DefMemPerCPU" if terms.per_cpu else "DefMemPerNode"
