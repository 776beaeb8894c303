"""Whether a partition's nodes hold a job, and what the job then gets. Nodes are judged by their kind."""

import bisect
import itertools
import math
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from accelsched.partitions._answer import Refusal
from accelsched.partitions._fields import ceil_div
from accelsched.partitions._site.index import Kind
from accelsched.partitions._site.qos import node_cap
from accelsched.partitions._site.site import Site
from accelsched.partitions._site.terms import SiteJob, Terms, asks_for_memory, memory_default

_MAX_CHOICES = 2000


class Shape(NamedTuple):
    """The least that each of the job's nodes must hold. `MaxMemPerCPU` refuses nothing, but adds CPUs.

    Attributes:
        memory: `Terms.memory`, less what the added CPUs now carry.
        factor: For memory per CPU, how many times its own CPUs each task is given.
        floor: For memory per node, the CPUs that a node must give to stay within `MaxMemPerCPU`.
    """

    tasks: int
    cpus_per_task: int
    memory: int
    factor: int
    floor: int

    @property
    def raised(self) -> bool:
        """Whether the floor is above the CPUs that the tasks ask for."""
        return self.floor > self.tasks * self.cpus_per_task


class Usable(NamedTuple):
    """The nodes of one kind that could take a part of the job, and what one of them can give it.

    Attributes:
        required: How many of them `--nodelist` names.
    """

    kind: Kind
    nodes: int
    required: int
    tasks: int
    gpus: int
    cpus: int


class Shortfall(NamedTuple):
    """Why a kind of node is not usable. A higher `stage` means that it passed more tests."""

    stage: int
    has: int
    needs: int
    figure: str
    setting: str | None = None
    default: str | None = None


class Fit(NamedTuple):
    """The fewest nodes that hold the job.

    Attributes:
        most_nodes: How many Slurm may give it instead.
        pool: The kinds of node that Slurm chooses from.
        settled: Whether the job is sure to get `nodes` of them.
    """

    nodes: int
    most_nodes: int
    pool: list[Usable]
    settled: bool


def shape_of(job: SiteJob, terms: Terms) -> Shape:
    """Work out what each node must hold."""
    request, partition = job.request, terms.partition
    tasks = request.tasks_per_node or (request.tasks if request.max_nodes == 1 else None) or 1
    cpus = request.cpus_per_task or 1
    if partition.max_memory_mib or not (ceiling := partition.max_memory_per_cpu_mib):
        return Shape(tasks, cpus, terms.memory, 1, 0)
    if terms.per_cpu:
        factor = ceil_div(terms.memory, ceiling)
        return Shape(tasks, cpus * factor, ceil_div(terms.memory, factor), factor, 0)
    return Shape(tasks, cpus, terms.memory, 1, ceil_div(terms.node_memory, ceiling))


def core_width(site: Site, kind: Kind) -> int:
    """The CPUs that are given out together."""
    return max(kind.cpus // kind.cores, 1) if site.whole_cores else 1


class Fitter:
    """Fits one job to one partition."""

    def __init__(self, site: Site, job: SiteJob, terms: Terms, shape: Shape | None = None) -> None:
        self.site, self.job, self.terms = site, job, terms
        self.shape = shape or shape_of(job, terms)
        self.usable: list[Usable] = []
        self._shortfalls: list[tuple[Kind, Shortfall]] = []
        allowed = terms.members.nodes & job.matching & ~job.excluded
        self.kinds = [kind for kind in terms.members.kinds if kind.count_in(allowed)]
        for kind in self.kinds:
            if isinstance(found := self._judge(kind), Shortfall):
                self._shortfalls.append((kind, found))
            else:
                required = kind.count_in(job.required & allowed)
                self.usable.append(Usable(kind, kind.count_in(allowed), required, *found))
        request, cap = job.request, node_cap(terms)
        bounds = [
            (request.max_nodes, "--nodes"),
            (terms.partition.max_nodes, "MaxNodes"),
            (cap and cap.bound, cap and cap.setting),
            (None if job.gpus.per_job else request.tasks, "--ntasks"),
        ]
        set_bounds = ((bound, setting) for bound, setting in bounds if bound is not None)
        self.upper, self._upper_setting = min(set_bounds, key=lambda each: each[0], default=(math.inf, None))
        by_tasks = ceil_div(request.tasks or 1, request.tasks_per_node) if request.tasks_per_node else 1
        self.lower = max(job.nodes, by_tasks, job.required.bit_count())

    def _judge(self, kind: Kind) -> Shortfall | tuple[int, int, int]:
        """The tasks, GPUs and CPUs that a node of this kind can give the job; or why it is not usable."""
        job, terms, shape = self.job, self.terms, self.shape
        gpus = kind.gpus_of(job.gpus.type)
        least_gpus = job.total_gpus and (max(job.gpus.per_node, job.gpus.per_task * shape.tasks) or 1)
        if gpus < least_gpus:
            return Shortfall(0, gpus, least_gpus, "gpus")
        # A job that takes the whole node pays for all of its GPUs.
        paid_gpus = gpus if terms.whole else least_gpus
        cpus = min(kind.cpus, terms.partition.max_cpus_per_node or kind.cpus)
        needs = [
            (shape.tasks * shape.cpus_per_task, "MaxMemPerCPU" if shape.factor > 1 else None),
            (paid_gpus * terms.cpus_per_gpu, None if job.request.cpus_per_gpu else "DefCpuPerGPU"),
            (shape.floor, "MaxMemPerCPU"),
        ]
        least_cpus, default = max(needs, key=lambda each: each[0])
        setting = "MaxCPUsPerNode" if cpus < kind.cpus else None
        if cpus < least_cpus:
            return Shortfall(1, cpus, least_cpus, "cpus", setting, default)
        if terms.whole and setting:
            return Shortfall(1, cpus, kind.cpus, "cpus", setting, "whole-node")
        if short := self._short_of_memory(kind, least_cpus, paid_gpus):
            return short
        if self.site.tracks_memory and terms.per_cpu:
            width = core_width(self.site, kind)
            cpus = min(cpus, kind.memory // shape.memory // width * width)
        if self.site.tracks_memory and terms.memory_per_gpu:
            gpus = min(gpus, kind.memory // terms.memory_per_gpu)
        if terms.cpus_per_gpu:
            gpus = min(gpus, cpus // terms.cpus_per_gpu)
        tasks = min(cpus // shape.cpus_per_task, gpus // job.gpus.per_task if job.gpus.per_task else cpus)
        return job.request.tasks_per_node or tasks, gpus, cpus

    def _short_of_memory(self, kind: Kind, cpus: int, gpus: int) -> Shortfall | None:
        terms, needs = self.terms, self.shape.memory
        default = memory_default(self.job, terms)
        if self.site.tracks_memory:
            if terms.per_cpu:
                width = core_width(self.site, kind)
                needs *= kind.cpus if terms.whole else ceil_div(cpus, width) * width
            if gpus * terms.memory_per_gpu > needs:
                needs = gpus * terms.memory_per_gpu
                default = None if self.job.request.mem_per_gpu_mib else "DefMemPerGPU"
        has = kind.memory if self.site.tracks_memory else kind.real_memory
        return Shortfall(2, has, needs, "memory_mib", None, default) if needs > has else None

    def total(self, nodes: int, amount: Callable[[Usable], int], *, best: bool = True) -> int:
        """The sum of an amount over the best or worst choice of so many nodes, which has those of `-w`."""
        total = sum(amount(each) * each.required for each in self.usable)
        nodes -= sum(each.required for each in self.usable)
        for each in sorted(self.usable, key=amount, reverse=best):
            taken = max(0, min(nodes, each.nodes - each.required))
            total, nodes = total + taken * amount(each), nodes - taken
        return total

    def _demands(self) -> Iterator[tuple[str, int, Callable[[Usable], int]]]:
        """What the nodes must hold together."""
        if self.job.gpus.per_job:
            yield "gpus", self.job.gpus.per_job, lambda each: each.gpus
        if self.job.request.tasks:
            yield "tasks", self.job.request.tasks, lambda each: each.tasks

    def _holds(self, nodes: int, *, best: bool = True) -> bool:
        return all(self.total(nodes, amount, best=best) >= needs for _, needs, amount in self._demands())

    def _holds_both(self, nodes: int) -> bool:
        """Whether one choice of nodes has both the GPUs and the tasks, given that some choice has each.

        Where there are too many choices to try, it is taken that one does. Some choices then lack the GPUs,
        which makes the verdict unknown.
        """
        gpus, tasks = self.job.gpus.per_job, self.job.request.tasks
        if not (gpus and tasks) or self.total(nodes, lambda each: each.gpus, best=False) >= gpus:
            return True
        required = [each for each in self.usable for _ in range(each.required)]
        free = nodes - len(required)
        if free > 1 and math.comb(len(self.usable) + free - 1, free) * free > _MAX_CHOICES:
            return True
        return any(
            sum(each.gpus for each in (*required, *chosen)) >= gpus
            and sum(each.tasks for each in (*required, *chosen)) >= tasks
            and all(chosen.count(each) <= each.nodes - each.required for each in chosen)
            for chosen in itertools.combinations_with_replacement(self.usable, free)
        )

    def fit(self) -> Fit | Refusal:
        """Find the fewest nodes that hold the job, or say why none do."""
        most = int(min(self.upper, sum(each.nodes for each in self.usable)))
        counts = range(self.lower, most + 1)
        required = self.job.required.bit_count()
        if sum(each.required for each in self.usable) < required:
            return self._required_node_is_unusable()
        enough = counts[bisect.bisect_left(counts, True, key=self._holds) :]
        if (nodes := next(filter(self._holds_both, enough), None)) is None:
            return self._too_little(most)
        pool = [each for each in self.usable if each.required or required < nodes]
        request = self.job.request
        spread_by_floor = self.shape.raised and request.tasks and not request.tasks_per_node
        any_will_do = self._holds_in_any(pool, nodes, required == nodes)
        settled = nodes == self.upper or (not request.max_nodes and any_will_do and not spread_by_floor)
        return Fit(nodes, nodes if settled else most, pool, settled)

    def _holds_in_any(self, pool: list[Usable], nodes: int, named: bool) -> bool:
        def least(amount: Callable[[Usable], int]) -> int:
            each_node = (itertools.repeat(amount(each), each.nodes) for each in sorted(pool, key=amount))
            return sum(itertools.islice(itertools.chain(*each_node), nodes))

        return named or all(least(amount) >= needs for _, needs, amount in self._demands())

    def _required_node_is_unusable(self) -> Refusal:
        job, index, name = self.job, self.site._index, self.terms.partition.name
        if outside := job.required & ~self.terms.members.nodes:
            return Refusal(name, "nodes-not-in-partition", index.name_in(outside))
        if job.required & ~job.matching:
            return Refusal(name, "node-features", job.request.constraint, setting="of those in --nodelist")
        kind, short = next(each for each in self._shortfalls if each[0].count_in(job.required))
        return self._refusal([kind], short._replace(setting=short.setting or "one of --nodelist"))

    def _refusal(self, kinds: Iterable[Kind], short: Shortfall) -> Refusal:
        name, gpu_type = self.terms.partition.name, self.job.gpus.type
        if short.figure == "gpus" and not short.has:
            types = sorted({each or "untyped" for kind in kinds for each in kind.gpus})
            return (
                Refusal(name, "node-gpu-type", gpu_type, tuple(types)) if types else Refusal(name, "no-gpus")
            )
        return Refusal(
            name,
            "node-size",
            short.needs,
            short.has,
            gpu_type=gpu_type,
            figure=short.figure,
            setting=short.setting,
            default=short.default,
        )

    def _too_little(self, most: int) -> Refusal:
        job, name = self.job, self.terms.partition.name
        if not self.usable and self._shortfalls:
            nearest = max(
                (short for _, short in self._shortfalls), key=lambda each: (each.stage, each.has / each.needs)
            )
            return self._refusal((kind for kind, _ in self._shortfalls), nearest)
        if not self.usable and self.terms.members.nodes:
            if self.terms.members.nodes & job.matching:
                return Refusal(name, "nodes-excluded")
            return Refusal(name, "node-features", job.request.constraint)
        setting = self._upper_setting if most == self.upper else None
        if most < self.lower:
            code = "node-count" if setting else "few-nodes"
            return Refusal(name, code, self.lower, most, figure="nodes", setting=setting)
        totals = [(figure, needs, self.total(most, amount)) for figure, needs, amount in self._demands()]
        if short := [each for each in totals if each[2] < each[1]]:
            figure, needs, has = short[0]
            return Refusal(
                name, "job-size", needs, has, figure=figure, gpu_type=job.gpus.type, setting=setting
            )
        return Refusal(name, "gpus-and-tasks")

    def amounts(self, kind: Kind, nodes: int) -> tuple[dict[str, int], dict[str, int]]:
        """The least and the most of each trackable resource that the job gets on so many nodes of a kind."""
        job, terms, request = self.job, self.terms, self.job.request
        tasks = (request.tasks_per_node or 0) * nodes or request.tasks or nodes
        if terms.whole:
            gpus = kind.gpus_of(None) * nodes
            types = {each: count * nodes for each, count in kind.gpus.items()}
        else:
            gpus = job.gpus.per_node * nodes or job.gpus.per_job or job.gpus.per_task * tasks
            types = {job.gpus.type: gpus}
        shared = {
            "node": nodes,
            "gres/gpu": gpus,
            **{f"gres/gpu:{each}": n for each, n in types.items() if each},
        }
        least, most = (
            {**shared, "cpu": cpus, "mem": self._memory(kind, nodes, cpus, gpus)}
            for cpus in self._cpus(kind, nodes, tasks, gpus)
        )
        return least, most

    def _cpus(self, kind: Kind, nodes: int, tasks: int, gpus: int) -> tuple[int, int]:
        terms, shape, width = self.terms, self.shape, core_width(self.site, kind)
        if terms.whole:
            return kind.cpus * nodes, kind.cpus * nodes
        asked = max(tasks * shape.cpus_per_task, terms.cpus_per_gpu * gpus)
        if nodes == 1 and not shape.raised:
            return (ceil_div(asked, width) * width,) * 2
        even = self.job.request.tasks_per_node or tasks == nodes
        plain = not (shape.raised or terms.cpus_per_gpu or shape.factor > 1)
        if even and plain and tasks // nodes * shape.cpus_per_task % width == 0:
            return asked, asked
        # Each node may add the floor for each task, one more task's CPUs, those of its GPUs, and a part core.
        each_task = max(shape.cpus_per_task, shape.floor if shape.raised else 0)
        most = (tasks + nodes) * each_task + terms.cpus_per_gpu * gpus + nodes * (width - 1)
        return asked, min(most, kind.cpus * nodes)

    def _memory(self, kind: Kind, nodes: int, cpus: int, gpus: int) -> int:
        terms = self.terms
        if terms.memory_per_gpu and not asks_for_memory(self.job.request):
            return terms.memory_per_gpu * gpus
        return self.shape.memory * cpus if terms.per_cpu else (terms.memory or kind.memory) * nodes

    def outcomes(self, fit: Fit) -> list[dict[str, int]]:
        """The extremes of what the job may get, over the kinds and numbers of nodes that Slurm may pick."""
        counts = dict.fromkeys((fit.nodes, fit.most_nodes))
        return [each for nodes in counts for usable in fit.pool for each in self.amounts(usable.kind, nodes)]
