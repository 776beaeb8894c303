"""What a request takes on one node, and how far the request settles that."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import attrs

from accelsched.partitions._job import FIGURES, NOUNS, Figure
from accelsched.partitions._options import Option
from accelsched.partitions._request import Request, gpu_counts
from accelsched.partitions._script import Note
from accelsched.partitions._units import listed

_LAYOUT_OPTIONS = ("cores-per-socket", "extra-node-info", "core-spec", "thread-spec", "overcommit")


@attrs.frozen
class Need:
    """What the job's busiest node gives it, at one thread a core.

    Attributes:
        nodes: The fewest nodes that the job may get.
        memory_mib: None if the request leaves it to the site's default.
        unsettled: The figures that are only lower bounds.
    """

    nodes: int
    gpus: int
    cpus: int
    memory_mib: int | None
    unsettled: tuple[Figure, ...] = ()


class Doubt(NamedTuple):
    """A reason why some figures may turn out higher."""

    cause: str
    figures: tuple[Figure, ...]


def _share(total: int, parts: int) -> int:
    return -(-total // parts)


def derive(
    request: Request, last: Mapping[str, Option], doubts: list[Doubt]
) -> tuple[Need, Need | None, list[Note]]:
    """The need; the need if Slurm spreads the job as thinly as it may without `--nodes`; and the notes."""
    nodes = request.min_nodes or 1
    if request.tasks and request.tasks_per_node:
        nodes = max(nodes, _share(request.tasks, request.tasks_per_node))
    need, notes = _need(request, last, doubts, nodes, max(nodes, request.max_nodes or 0))
    job = gpu_counts(request)[0]
    widest = min(filter(None, (job, None if request.tasks_per_gpu else request.tasks)), default=1)
    if request.max_nodes or request.tasks_per_node or widest <= nodes:
        return need, None, notes
    where = "one node" if nodes == 1 else f"{nodes} nodes"
    message = f"Slurm may spread a job with no --nodes; it is judged on {where} if any partition can hold it"
    return need, _need(request, last, doubts, nodes, widest)[0], [*notes, Note("assumed", message)]


def _need(
    request: Request, last: Mapping[str, Option], doubts: list[Doubt], nodes: int, most: int
) -> tuple[Need, list[Note]]:
    job, node, task, socket = gpu_counts(request)
    tasks = _share(request.tasks, most) if request.tasks else request.tasks_per_node or 1
    gpus = node or task * tasks or _share(job, most) or socket * (request.sockets_per_node or 0)
    if request.tasks_per_gpu:
        tasks = request.tasks_per_gpu * gpus
    if "overcommit" in last:
        tasks = 1
    cpus = (
        tasks * request.cpus_per_task
        if request.cpus_per_task
        else max(tasks, (request.cpus_per_gpu or 0) * gpus)
    )
    cpus = max(cpus, request.min_cpus_per_node or 0)
    notes = []
    unsettled: set[Figure] = set()
    for cause, direct in (*doubts, *_doubts(request, last, nodes, most)):
        figures = _with_dependents(request, direct)
        unsettled.update(figures)
        nouns = listed([NOUNS[each] for each in figures])
        notes.append(Note("unsettled", f"the request does not settle a node's {nouns}: {cause}"))
    ordered = tuple(each for each in FIGURES if each in unsettled)
    return Need(nodes, gpus, cpus, _memory(request, gpus, cpus), ordered), notes


def _memory(request: Request, gpus: int, cpus: int) -> int | None:
    if request.mem_per_cpu_mib is not None:
        return request.mem_per_cpu_mib * cpus
    if request.mem_per_gpu_mib is not None:
        return request.mem_per_gpu_mib * gpus
    return request.mem_per_node_mib


def _with_dependents(request: Request, direct: tuple[Figure, ...]) -> list[Figure]:
    gpus = "gpus" in direct
    cpus = "cpus" in direct or (gpus and (request.cpus_per_gpu or request.tasks_per_gpu))
    memory = (
        "memory_mib" in direct or (cpus and request.mem_per_cpu_mib) or (gpus and request.mem_per_gpu_mib)
    )
    return [figure for figure, doubted in zip(FIGURES, (gpus, cpus, memory), strict=True) if doubted]


def _is_even(total: int, nodes: int, most: int) -> bool:
    """Slurm gives each node one, and then fills nodes in turn: 16 over 4 nodes can be 13, 1, 1 and 1."""
    return total <= nodes or most == 1


def _doubts(request: Request, last: Mapping[str, Option], nodes: int, most: int) -> Iterator[Doubt]:
    job, node, task, socket = gpu_counts(request)
    if request.exclusive in ("node", "topo"):
        yield Doubt(
            "--exclusive takes all that it has",
            ("gpus", "cpus") if job or node or task or socket else ("cpus",),
        )
    if 0 in (request.mem_per_node_mib, request.mem_per_cpu_mib, request.mem_per_gpu_mib):
        yield Doubt("asking for 0 takes all that it has", ("memory_mib",))
    if job and not node and not task and not _is_even(job, nodes, most):
        yield Doubt(f"Slurm may spread {job} GPUs unevenly; give --gpus-per-node", ("gpus",))
    if socket and not node:
        yield Doubt("--gpus-per-socket counts the sockets that the job gets", ("gpus",))
    filled = request.tasks_per_gpu or request.tasks == most * (request.tasks_per_node or 0)
    covered = (request.tasks or 0) - (nodes - 1) <= (request.cpus_per_gpu or 0) * node
    if request.tasks and not filled and not covered and not _is_even(request.tasks, nodes, most):
        cause = (
            f"Slurm may spread {request.tasks} tasks unevenly; give --nodes and --ntasks-per-node to match"
        )
        yield Doubt(cause, ("gpus", "cpus") if task and not node else ("cpus",))
    for name in _LAYOUT_OPTIONS:
        if name in last:
            yield Doubt(f"--{name} depends on the node's hardware", ("cpus",))
    if "threads-per-core" in last and last["threads-per-core"].value != "1":
        yield Doubt("--threads-per-core depends on the node's hardware", ("cpus",))
