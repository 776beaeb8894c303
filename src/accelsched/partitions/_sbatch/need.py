"""What a request takes on one node, and how far the request settles that."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import attrs

from accelsched.partitions._fields import MAX_GPUS, ceil_div, listed
from accelsched.partitions._job import FIGURES, NOUNS, Figure
from accelsched.partitions._sbatch.request import Request, gpu_counts
from accelsched.partitions._sbatch.script import FOREIGN, Note, Option

_LAYOUT_OPTIONS = ("cores-per-socket", "extra-node-info", "core-spec", "thread-spec", "overcommit")


@attrs.frozen
class Need:
    """What the job's busiest node gives it, at one thread a core.

    Attributes:
        nodes: The fewest nodes that the job may get.
        memory_mib: None if the request leaves it to the site's default.
        unsettled: The figures that are only lower bounds.
        shares: As in `Job`, with None for the site's default memory.
    """

    nodes: int
    gpus: int
    cpus: int
    memory_mib: int | None
    unsettled: tuple[Figure, ...] = ()
    shares: tuple[tuple[int, int, int | None], ...] = attrs.field(default=(), repr=False)


class Cause(NamedTuple):
    """A reason why some figures may turn out higher."""

    words: str
    figures: tuple[Figure, ...]


def derive(request: Request, last: Mapping[str, Option]) -> tuple[Need, Need | None, list[Note]]:
    """Return the need on the fewest nodes, the need on the most nodes, and notes on what is unsettled.

    The second is None unless the job has no `--nodes` and Slurm may spread it.
    """
    nodes = request.min_nodes or 1
    if request.tasks and request.tasks_per_node:
        nodes = max(nodes, ceil_div(request.tasks, request.tasks_per_node))
    need, notes = _need(request, last, nodes, max(nodes, request.max_nodes or 0))
    job = gpu_counts(request)[0]
    widest = min(filter(None, (job, None if request.tasks_per_gpu else request.tasks)), default=1)
    if request.max_nodes or request.tasks_per_node or widest <= nodes:
        return need, None, notes
    where = "one node" if nodes == 1 else f"{nodes} nodes"
    message = f"Slurm may spread a job with no --nodes; it is judged on {where} if any partition can hold it"
    return need, _need(request, last, nodes, widest)[0], [*notes, Note("assumed", message)]


def _need(request: Request, last: Mapping[str, Option], nodes: int, most: int) -> tuple[Need, list[Note]]:
    job, node, task, socket = gpu_counts(request)
    tasks = ceil_div(request.tasks, most) if request.tasks else request.tasks_per_node or 1
    gpus = node or task * tasks or ceil_div(job, most) or socket * (request.sockets_per_node or 0)
    figures = _figures(request, gpus, tasks, overcommit="overcommit" in last)
    unbounded = list(_unsettled_by_hardware(request, last))
    uneven = list(_unsettled_by_spread(request, nodes, most))
    notes = []
    unsettled: set[Figure] = set()
    for cause, direct in (*unbounded, *uneven):
        open_ = _with_dependents(request, direct)
        unsettled.update(open_)
        nouns = listed([NOUNS[each] for each in open_])
        notes.append(Note("unsettled", f"the request does not settle a node's {nouns}: {cause}"))
    spreads = _extremes(request, nodes, tasks) if uneven and not unbounded else ()
    shares = tuple(dict.fromkeys(_figures(request, *each) for each in spreads))
    return Need(nodes, *figures, tuple(each for each in FIGURES if each in unsettled), shares), notes


def _extremes(request: Request, nodes: int, even: int) -> list[tuple[int, int]]:
    """The pairs of GPUs and tasks that one node may get, given that each other node gets at least one.

    Floors are judged on the node with the most tasks, which has at least an `even` share of them.
    The list is empty if a node may get more GPUs than any catalog allows.
    """
    job, node, task, _ = gpu_counts(request)
    most = (
        min(request.tasks - (nodes - 1), request.tasks_per_node or request.tasks) if request.tasks else even
    )
    if node or not (job or task):
        return [(node, even), (node, most)]
    counts = range(task, task * most + 1, task) if task else range(1, job - (nodes - 1) + 1)
    if not counts or counts[-1] > MAX_GPUS:
        return []
    return [(gpus, tasks) for gpus in counts for tasks in ((gpus // task,) if task else (even, most))]


def _figures(
    request: Request, gpus: int, tasks: int, *, overcommit: bool = False
) -> tuple[int, int, int | None]:
    """The GPUs, CPUs and memory of a node that has these GPUs and tasks."""
    if overcommit:
        tasks = 1
    elif request.tasks_per_gpu:
        tasks = request.tasks_per_gpu * gpus
    cpus = tasks * (request.cpus_per_task or 0) or max(tasks, (request.cpus_per_gpu or 0) * gpus)
    cpus = max(cpus, request.min_cpus_per_node or 0)
    if request.mem_per_cpu_mib is not None:
        return gpus, cpus, request.mem_per_cpu_mib * cpus
    if request.mem_per_gpu_mib is not None:
        return gpus, cpus, request.mem_per_gpu_mib * gpus
    return gpus, cpus, request.mem_per_node_mib


def _with_dependents(request: Request, direct: tuple[Figure, ...]) -> list[Figure]:
    gpus = "gpus" in direct
    cpus = "cpus" in direct or (gpus and (request.cpus_per_gpu or request.tasks_per_gpu))
    follows = (cpus and request.mem_per_cpu_mib) or (gpus and request.mem_per_gpu_mib)
    memory = "memory_mib" in direct or follows
    return [figure for figure, open_ in zip(FIGURES, (gpus, cpus, memory), strict=True) if open_]


def _is_even(total: int, nodes: int, most: int) -> bool:
    """Whether `total` is sure to be spread evenly. Slurm may spread 16 over 4 nodes as 13, 1, 1 and 1."""
    return total <= nodes or most == 1


def _unsettled_by_spread(request: Request, nodes: int, most: int) -> Iterator[Cause]:
    job, node, task, _ = gpu_counts(request)
    if job and not node and not task and not _is_even(job, nodes, most):
        yield Cause(_uneven(job, "GPUs", "gpus-per-node", nodes, most), ("gpus",))
    filled = request.tasks_per_gpu or request.tasks == most * (request.tasks_per_node or 0)
    covered = (request.tasks or 0) - (nodes - 1) <= (request.cpus_per_gpu or 0) * node
    if request.tasks and not filled and not covered and not _is_even(request.tasks, nodes, most):
        cause = _uneven(request.tasks, "tasks", "ntasks-per-node", nodes, most)
        yield Cause(cause, ("gpus", "cpus") if task and not node else ("cpus",))


def _uneven(total: int, noun: str, option: str, nodes: int, most: int) -> str:
    divides = nodes == most and total % nodes == 0
    fix = f"--{option}={total // nodes}" if divides else f"--nodes and --{option} to match"
    return f"Slurm may spread {total} {noun} unevenly; give {fix}"


def _unsettled_by_hardware(request: Request, last: Mapping[str, Option]) -> Iterator[Cause]:
    _, node, _, socket = gpu_counts(request)
    if FOREIGN in last:
        yield Cause("sbatch also reads #PBS and #BSUB lines, which are not read here", FIGURES)
    if request.exclusive in ("node", "topo"):
        yield Cause("--exclusive takes all that it has", ("gpus", "cpus"))
    if 0 in (request.mem_per_node_mib, request.mem_per_cpu_mib, request.mem_per_gpu_mib):
        yield Cause("asking for 0 takes all that it has", ("memory_mib",))
    if socket and not node:
        yield Cause("--gpus-per-socket counts the sockets that the job gets", ("gpus",))
    for name in _LAYOUT_OPTIONS:
        if name in last:
            yield Cause(f"--{name} depends on the node's hardware", ("cpus",))
    if "threads-per-core" in last and last["threads-per-core"].value != "1":
        yield Cause("--threads-per-core depends on the node's hardware", ("cpus",))
