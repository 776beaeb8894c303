"""What the controller receives: the options, checked against each other and completed, in Slurm's order."""

from collections.abc import Collection, Mapping
from types import SimpleNamespace
from typing import Any

import attrs

from accelsched.errors import Fault, InvalidInputError
from accelsched.partitions._sbatch.script import Option
from accelsched.partitions._sbatch.values import Gpus, gpu_list, hosts_of


@attrs.frozen(kw_only=True)
class Request:
    """A job's options as Slurm's controller receives them. What is unset is None or empty.

    Attributes:
        time_limit: Minutes, or infinity for `unlimited`.
        mem_per_node_mib: Zero means all of the node's memory.
        gpus_per_node: From `--gpus-per-node` and `--gres`.
        exclusive: `node`, `user`, `mcs` or `topo`.
    """

    partitions: tuple[str, ...] = ()
    account: str | None = None
    qos: str | None = None
    constraint: str | None = None
    time_limit: float | None = None
    min_nodes: int | None = None
    max_nodes: int | None = None
    tasks: int | None = None
    tasks_per_node: int | None = None
    tasks_per_gpu: int | None = None
    sockets_per_node: int | None = None
    cpus_per_task: int | None = None
    cpus_per_gpu: int | None = None
    min_cpus_per_node: int | None = None
    mem_per_node_mib: int | None = None
    mem_per_cpu_mib: int | None = None
    mem_per_gpu_mib: int | None = None
    gpus_per_job: tuple[Gpus, ...] = ()
    gpus_per_node: tuple[Gpus, ...] = ()
    gpus_per_task: tuple[Gpus, ...] = ()
    gpus_per_socket: tuple[Gpus, ...] = ()
    exclusive: str | None = None


_UNSET = attrs.asdict(Request(), recurse=False)
_MEMORY_OPTIONS = ("mem", "mem-per-cpu", "mem-per-gpu")


def gpu_counts(request: Request | SimpleNamespace) -> tuple[int, ...]:
    """GPUs per job, node, task and socket; zero where not given."""
    lists = (request.gpus_per_job, request.gpus_per_node, request.gpus_per_task, request.gpus_per_socket)
    return tuple(sum(each.count for each in entries) for entries in lists)


def gpu_types(request: Request | SimpleNamespace) -> set[str | None]:
    """The types named, with None if some GPUs have no type."""
    entries = request.gpus_per_job + request.gpus_per_node + request.gpus_per_task + request.gpus_per_socket
    return {each.type for each in entries}


def _require(holds: object, message: str, code: str = "gpu-conflict") -> None:
    if not holds:
        raise InvalidInputError(Fault(code, message))


def complete(fields: Mapping[str, Any], last: Mapping[str, Option], other_gres: Collection[str]) -> Request:
    """Make the request from the fields that options set directly, and the last use of each option."""
    draft = SimpleNamespace(**{**_UNSET, **fields})
    _check_pairs(draft, last)
    if "nodelist" in last:
        _settle_hosts(draft, len(hosts_of(last["nodelist"])))
    _settle_tasks(draft)
    draft.gpus_per_job = gpu_list(last.get("gpus"), other_gres=other_gres)
    draft.gpus_per_node = gpu_list(last.get("gpus-per-node"), last.get("gres"), other_gres=other_gres)
    draft.gpus_per_task = gpu_list(last.get("gpus-per-task"), other_gres=other_gres)
    draft.gpus_per_socket = gpu_list(last.get("gpus-per-socket"), other_gres=other_gres)
    message = "--cpus-per-task and --cpus-per-gpu exclude each other"
    _require(not (draft.cpus_per_task and draft.cpus_per_gpu), message, "cpus-conflict")
    types = gpu_types(draft)
    _require(None not in types or len(types) == 1, "name a type in every GPU option, or in none", "bad-gres")
    _settle_gpus(draft)
    _check_tasks_fit(draft)
    return Request(**vars(draft))


def _check_pairs(draft: SimpleNamespace, last: Mapping[str, Option]) -> None:
    if draft.tasks_per_gpu:
        for name in ("gpus-per-task", "gpus-per-socket", "ntasks-per-node", "tasks-per-node"):
            _require(name not in last, f"--ntasks-per-gpu and --{name} exclude each other")
    memory = [f"--{name}" for name in _MEMORY_OPTIONS if name in last]
    message = f"{' and '.join(memory)} exclude each other, even between the script and the command line"
    _require(len(memory) < 2, message, "memory-conflict")
    _require({"quiet", "verbose"} - last.keys(), "--quiet and --verbose exclude each other", "bad-argument")


def _settle_hosts(draft: SimpleNamespace, hosts: int) -> None:
    # From more hosts than --nodes allows, Slurm now chooses. 22.05 refused them, unless the tasks were fewer.
    if hosts and (hosts <= (draft.max_nodes or hosts) or (draft.tasks or hosts) < hosts):
        draft.min_nodes = max(draft.min_nodes or 0, hosts)


def _settle_tasks(draft: SimpleNamespace) -> None:
    if not draft.tasks and draft.max_nodes in (None, draft.min_nodes):
        if draft.tasks_per_node:
            draft.tasks = (draft.min_nodes or 1) * draft.tasks_per_node
        elif draft.min_nodes and draft.sockets_per_node:
            draft.tasks = draft.min_nodes * draft.sockets_per_node
    if draft.tasks and draft.min_nodes:
        if draft.tasks < draft.min_nodes:
            draft.min_nodes = draft.max_nodes = draft.tasks
        elif draft.max_nodes:
            draft.max_nodes = min(draft.max_nodes, draft.tasks)


def _settle_gpus(draft: SimpleNamespace) -> None:
    if draft.tasks_per_gpu and draft.tasks and not any(gpu_counts(draft)):
        message = f"--ntasks={draft.tasks} is not a multiple of --ntasks-per-gpu={draft.tasks_per_gpu}"
        draft.gpus_per_job = (Gpus(None, _quotient(draft.tasks, draft.tasks_per_gpu, message)),)
    job, node, task, socket = gpu_counts(draft)
    _require(draft.mem_per_gpu_mib is None or job or node or task or socket, "--mem-per-gpu needs GPUs")
    _require(not socket or draft.sockets_per_node, "--gpus-per-socket needs --sockets-per-node")
    if task and not draft.tasks and not draft.cpus_per_task and draft.min_nodes == draft.max_nodes:
        draft.tasks = draft.min_nodes
    if draft.tasks_per_gpu:
        _require(job or node, "--ntasks-per-gpu needs --ntasks, --gpus, --gpus-per-node or --gres")
        draft.tasks = draft.tasks_per_gpu * (job or node * (draft.min_nodes or 1))
    _require(
        not 0 < job < max(node, task, socket), f"--gpus={job} is below the GPUs per node, task or socket"
    )
    _require(not 0 < node < max(task, socket), f"{node} GPUs per node is below the GPUs per task or socket")
    if job and node:
        nodes = _quotient(job, node, f"--gpus={job} is not a multiple of the {node} GPUs per node")
        message = f"--gpus={job} at {node} per node makes {nodes} nodes, which --nodes does not allow"
        _require((draft.min_nodes or nodes) <= nodes <= (draft.max_nodes or nodes), message)
        draft.min_nodes = draft.max_nodes = nodes
    if task:
        _settle_gpus_per_task(draft, job, node, task)
    if total := job or task * (draft.tasks or 0):
        _require(total >= (draft.min_nodes or 1), f"{total} GPUs are too few for {draft.min_nodes} nodes")
        draft.max_nodes = draft.max_nodes and min(draft.max_nodes, total)


def _settle_gpus_per_task(draft: SimpleNamespace, job: int, node: int, task: int) -> None:
    if job:
        tasks = _quotient(job, task, f"--gpus={job} is not a multiple of --gpus-per-task={task}")
        message = f"--gpus={job} at {task} per task makes {tasks} tasks, not {draft.tasks}"
        _require(draft.tasks in (None, tasks), message)
        draft.tasks = tasks
    _require(draft.tasks, "--gpus-per-task needs a number of tasks: add --ntasks")
    if node:
        tasks = _quotient(node, task, f"{node} GPUs per node is not a multiple of --gpus-per-task={task}")
        message = f"{node} GPUs per node at {task} per task makes {tasks} tasks per node"
        message += f", not {draft.tasks_per_node}"
        _require(draft.tasks_per_node in (None, tasks), message)
        draft.tasks_per_node = tasks
    if draft.cpus_per_gpu and gpu_types(draft) == {None}:
        draft.cpus_per_task = draft.cpus_per_gpu * task


def _quotient(whole: int, part: int, message: str) -> int:
    _require(whole % part == 0, message)
    return whole // part


def _check_tasks_fit(draft: SimpleNamespace) -> None:
    tasks, each = draft.tasks, draft.tasks_per_node
    if tasks and each:
        message = f"{tasks} tasks do not fit on {draft.max_nodes} nodes at {each} per node"
        _require(not draft.max_nodes or tasks <= each * draft.max_nodes, message, "unsatisfiable")
        message = f"with --gpus-per-task, {tasks} tasks must fill the nodes at {each} per node"
        _require(not draft.gpus_per_task or tasks >= each * (draft.min_nodes or 1), message, "unsatisfiable")
