"""Requests on which Slurm's releases differ, or on which one of them is erratic."""

import itertools
import math
from collections.abc import Iterator, Sequence

from accelsched.partitions._answer import Refusal
from accelsched.partitions._fields import ceil_div
from accelsched.partitions._site.doubts import Doubt, Reach
from accelsched.partitions._site.fit import Fit, Fitter, core_width
from accelsched.partitions._site.site import Site
from accelsched.partitions._site.terms import SiteJob, Terms, asks_for_memory, terms_in
from accelsched.partitions._site.values import SitePartition
from accelsched.partitions._site.verdict import Decision, ceiling, decide

_MAX_LEAKS = 32
"""The most sets of defaults that are each tried in all the partitions of a list."""
_TESTED_AFTER_NODES = ("PartitionDown", "PartitionTimeLimit", "MaxMemPerLimit")


def _differ(name: str, what: str, partition: str | None = None, reach: Reach = "size") -> Doubt:
    return Doubt(name, f"Slurm's releases differ, or are erratic, on {what}", reach, partition)


def of_options(job: SiteJob) -> Iterator[Doubt]:
    """The pairs of options that are in doubt at any site."""
    request, gpus = job.request, job.gpus
    if request.cpus_per_gpu and not job.total_gpus:
        yield _differ("--cpus-per-gpu", "--cpus-per-gpu in a job with no GPUs")
    if gpus.per_task and request.cpus_per_gpu:
        yield _differ("--cpus-per-gpu", "--gpus-per-task with --cpus-per-gpu")
    if gpus.per_task and request.tasks_per_node and not request.min_nodes and not job.given_tasks:
        yield _differ("--gpus-per-task", "--gpus-per-task with --ntasks-per-node alone; give --nodes")
    if gpus.per_job and request.tasks_per_node and not request.min_nodes:
        yield _differ("--gpus", "--gpus with --ntasks-per-node but no --nodes")
    if (request.tasks or math.inf) < (request.tasks_per_node or 0):
        yield _differ("--ntasks", "--ntasks below --ntasks-per-node")
    if request.tasks_per_gpu and job.given_tasks > (request.tasks or 0):
        yield _differ("--ntasks", "more tasks in --ntasks than --ntasks-per-gpu gives the job's GPUs")
    if request.tasks_per_node == 1 and not request.tasks and job.required.bit_count() == job.nodes:
        what = "--ntasks-per-node=1 with a range of nodes that starts at those of --nodelist; give --ntasks"
        yield _differ("--nodelist", what, reach="yes")
    if job.required.bit_count() > (request.max_nodes or math.inf):
        yield _differ("--nodelist", "more hosts in --nodelist than --nodes allows")


def of_partition(site: Site, job: SiteJob, terms: Terms) -> Iterator[Doubt]:
    """The requests that are in doubt under the settings of one partition."""
    partition, name, request = terms.partition, terms.partition.name, job.request
    yield from _of_access_lists(site, job, partition)
    if job.nodes < (partition.min_nodes or 0) <= (request.max_nodes or request.min_nodes or math.inf):
        yield _differ("MinNodes", f"a job that may have fewer nodes than MinNodes of partition {name}", name)
    if 0 < terms.cpus_per_gpu * job.total_gpus < (request.tasks or 0):
        yield _differ("--cpus-per-gpu", "fewer CPUs for all the GPUs than there are tasks", name, "yes")
    if terms.whole and terms.per_cpu and partition.max_memory_mib and terms.members.kinds:
        largest = terms.members._replace(first=max(terms.members.kinds, key=lambda kind: kind.cpus))
        if bool(ceiling(job, terms)) != bool(ceiling(job, terms._replace(members=largest))):
            yield _differ("MaxMemPerNode", f"MaxMemPerNode for the unequal nodes of partition {name}", name)


def _of_access_lists(site: Site, job: SiteJob, partition: SitePartition) -> Iterator[Doubt]:
    name = partition.name
    accounts = {"AllowAccounts": partition.allow_accounts, "DenyAccounts": partition.deny_accounts}
    for key, names in {**accounts, "AllowQos": partition.allow_qos, "DenyQos": partition.deny_qos}.items():
        if names and not site.enforce_accounting:
            yield _differ(key, f"{key} of partition {name} at a site with no accounting", name, "yes")
    for key, names in accounts.items():
        if job.association and job.association.account not in names and {*names} & {*job.association.parents}:
            yield _differ(key, f"an account whose parent is in {key} of partition {name}", name, "all")


def of_fit(fitter: Fitter, fit: Fit | None) -> Iterator[Doubt]:
    """The jobs on which Slurm's choice of nodes and CPUs does not follow the rules."""
    for checks in (_of_gpus, _of_added_cpus, _of_tasks):
        for option, what in checks(fitter, fit):
            yield _differ(option, what, fitter.terms.partition.name)


def _of_gpus(fitter: Fitter, fit: Fit | None) -> Iterator[tuple[str, str]]:
    request, gpus = fitter.job.request, fitter.job.gpus.per_job
    if request.tasks_per_gpu:
        several = fit.nodes > 1 if fit else fitter.lower > 1
        if several or request.cpus_per_task or fitter.terms.cpus_per_gpu:
            yield "--ntasks-per-gpu", "--ntasks-per-gpu with several nodes, or with CPUs for each task or GPU"
    if not gpus or fit is None or fit.nodes == 1:
        return
    # With a range of nodes, 22.05 counts the tasks of only the fewest.
    tasks = request.tasks or fitter.job.nodes * (request.tasks_per_node or 0)
    if fit.nodes > min(tasks or gpus, gpus):
        yield "--gpus", "--gpus that needs more nodes than the job has tasks or GPUs; give --nodes"
    elif fitter.total(fit.nodes, lambda each: each.gpus, best=False) < gpus:
        yield "--gpus", "--gpus over nodes of which only some have enough GPUs; give --gpus-per-node"


def _of_added_cpus(fitter: Fitter, fit: Fit | None) -> Iterator[tuple[str, str]]:
    job, terms, shape, request = fitter.job, fitter.terms, fitter.shape, fitter.job.request
    if not (shape.floor or shape.factor > 1):
        return
    what = "a job to which MaxMemPerCPU adds CPUs"
    uneven = not request.tasks_per_node and (request.tasks or 1) > (fit.nodes if fit else fitter.lower)
    if (shape.raised or shape.factor > 1) and terms.cpus_per_gpu:
        yield "MaxMemPerCPU", f"{what}, if it has CPUs for each GPU; ask for less memory"
    elif shape.raised and job.gpus.per_task:
        yield "MaxMemPerCPU", f"{what}, if it has --gpus-per-task; ask for more CPUs"
    elif shape.floor > shape.cpus_per_task and uneven:
        yield "MaxMemPerCPU", "MaxMemPerCPU for a job with --ntasks but no --ntasks-per-node"
    elif terms.whole and shape.floor > terms.members.first.cpus:
        yield "MaxMemPerCPU", f"{what}, if it takes whole nodes; ask for less memory"
    elif shape.raised:
        more = shape._replace(cpus_per_task=ceil_div(shape.floor, shape.tasks))
        if isinstance(Fitter(fitter.site, job, terms, more).fit(), Fit) != (fit is not None):
            yield "MaxMemPerCPU", f"{what}, if it fits only just; ask for the CPUs yourself"


def _of_tasks(fitter: Fitter, fit: Fit | None) -> Iterator[tuple[str, str]]:
    site, terms, shape, request = fitter.site, fitter.terms, fitter.shape, fitter.job.request
    cpus = shape.cpus_per_task
    if request.tasks and not request.tasks_per_node and cpus > 1:
        what = "tasks that are spread over nodes without --ntasks-per-node"
        most = int(min(fitter.upper, sum(each.nodes for each in fitter.usable)))
        if fit is None and not (terms.whole and fitter.job.total_gpus) and fitter.lower <= most > 1:
            by_cpus = fitter.total(most, lambda each: each.cpus) // cpus
            if fitter.total(most, lambda each: each.cpus // cpus) < request.tasks <= by_cpus:
                yield "--ntasks", f"{what}, if they fit only by the sum of the CPUs"
        cut = any(each.kind.cpus > (terms.partition.max_cpus_per_node or math.inf) for each in fitter.usable)
        if fit and 1 < fit.nodes < request.tasks and cut:
            yield "--ntasks", f"{what}, under MaxCPUsPerNode"
    if not (terms.per_cpu and site.tracks_memory):
        return
    for kind in fitter.kinds:
        if fit is None and shape.memory <= kind.memory < shape.memory * core_width(site, kind):
            yield "--mem-per-cpu", "memory for each CPU that a node can give to a thread but not to a core"
    if fit and fitter.job.total_gpus and request.max_nodes == fitter.job.nodes:
        # 22.05 refuses tasks that fill whole cores, if as many as a node could hold would end in half a core.
        widths = [(each.cpus // cpus * cpus, core_width(site, each.kind)) for each in fit.pool]
        if all(most % width and not shape.tasks * cpus % width for most, width in widths):
            yield "--cpus-per-task", "GPU tasks that share cores; ask for whole cores for each task, or --mem"
    if terms.whole and request.tasks_per_node:
        # Slurm may then charge only for the CPUs of whole tasks.
        charged = [(each.cpus - each.cpus % cpus, each) for each in fitter.kinds if each.cpus % cpus]
        lifted = any(
            0 < part * shape.memory <= each.memory < each.cpus * shape.memory for part, each in charged
        )
        odd = any(each.kind.cpus % cpus for each in fit.pool) if fit else False
        if (odd and fitter.job.total_gpus) or (lifted and fit is None):
            yield "--cpus-per-task", "memory per CPU on whole nodes whose CPUs do not divide into whole tasks"


def of_other_readings(
    site: Site, job: SiteJob, all_terms: Sequence[Terms], decision: Decision
) -> Iterator[Doubt]:
    """Decide again as another release would, and doubt the answer if the job then fares otherwise."""
    runs = decision.verdict == "runs"
    for other_job, other_terms in _other_estimates(site, job, all_terms):
        if (decide(site, other_job, other_terms).verdict == "runs") != runs:
            yield _differ(
                "estimates", "their estimates of this job's size, which is near a limit", reach="all"
            )
    if not runs or len(all_terms) == 1:
        return
    if job.required and decision.refusals:
        yield _differ("--nodelist", "--nodelist in a list of partitions that do not all take the job")
    sources = {_leaking(each): each for each in all_terms}.values()
    if len(sources) > _MAX_LEAKS:
        message = f"the job's partitions have over {_MAX_LEAKS} different sets of defaults; name fewer"
        yield Doubt("--partition", message)
        return
    for source in sources:
        leaked = [_with_leak(each, source) for each in all_terms]
        if leaked != all_terms and decide(site, job, leaked).verdict != "runs":
            leak = (
                f"the defaults of partition {source.partition.name} can leak into the job's other partitions"
            )
            yield Doubt("--partition", f"{leak}, and it would not run with them; name one partition")
            return


def refusal_is_unsure(site: Site, job: SiteJob, all_terms: Sequence[Terms], decision: Decision) -> bool:
    """Whether a job that cannot run is refused by some releases, and left to pend by others."""
    if decision.verdict == "runs":
        return False
    verdicts = {decide(site, *each).verdict for each in _other_estimates(site, job, all_terms)}
    if {"pends", "refused"} <= {decision.verdict, *verdicts}:
        return True
    # 22.05 accepts more hosts in --nodelist than MaxNodes allows, where the rules find no nodes for them.
    if decision.code == "node-config" and site.enforce_part_limits == "NO":
        return any(job.nodes > (each.partition.max_nodes or math.inf) for each in all_terms)
    return decision.verdict == "pends" and _may_be_found_unfit(site, job, all_terms, decision)


def _may_be_found_unfit(site: Site, job: SiteJob, all_terms: Sequence[Terms], decision: Decision) -> bool:
    """Whether a job that pends is also too large for the nodes, which some releases test first."""

    def is_unfit(terms: Terms) -> bool:
        return isinstance(Fitter(site, job, terms._replace(qos_list=())).fit(), Refusal)

    def is_found_unfit(terms: Terms) -> bool:
        refusal = decision.refusals[terms.partition.name]
        over_node_cap = refusal.code == "qos-limit" and refusal.figure == "nodes"
        return (over_node_cap or refusal.slurm_reason in _TESTED_AFTER_NODES) and is_unfit(terms)

    # A list is tested in another order than one partition is, even if all but one of it take no jobs.
    is_list = len(set(job.request.partitions)) > 1 or len(all_terms) > 1
    if is_list and any(job.required & ~each.members.nodes for each in all_terms):
        return True
    if waiting := [each for each in all_terms if decision.partitions[each.partition.name].state == "waits"]:
        return all(map(is_found_unfit, waiting))
    shut_out = {
        name for name, each in decision.refusals.items() if each.code in ("invalid-account", "invalid-qos")
    }
    admitted = (each for each in all_terms if each.partition.name not in shut_out)
    return any(map(is_unfit if is_list else is_found_unfit, admitted))


def _other_estimates(
    site: Site, job: SiteJob, all_terms: Sequence[Terms]
) -> Iterator[tuple[SiteJob, list[Terms]]]:
    request = job.request
    # 25.11 counts --cpus-per-gpu, the nodes that the tasks imply, and DefMemPerGPU.
    nodes = max(job.nodes, ceil_div(request.tasks or 1, request.tasks_per_node or request.tasks or 1))
    gpus = job.gpus.per_job or job.gpus.per_node * nodes or job.total_gpus
    newer = job._replace(nodes=nodes, total_gpus=gpus, cpus=max(job.cpus, (request.cpus_per_gpu or 0) * gpus))
    by_default = [
        bool(each.qos_list and each.memory_per_gpu) and not asks_for_memory(request) for each in all_terms
    ]
    if newer != job or any(by_default):
        terms = [terms_in(site, newer, each.partition) for each in all_terms]
        for place in itertools.compress(itertools.count(), by_default):
            terms[place] = terms[place]._replace(estimated_memory=terms[place].memory_per_gpu * gpus)
        yield newer, terms
    # 22.05 counts the CPUs of just one task for a range of nodes, and for tasks that follow from the GPUs.
    is_range = request.max_nodes not in (None, request.min_nodes)
    by_gpus = job.gpus.per_job and job.gpus.per_task and not (job.given_tasks or request.min_nodes)
    if request.tasks_per_gpu or by_gpus or (is_range and not request.tasks):
        older = job._replace(cpus=request.cpus_per_task or 1)
        yield older, [terms_in(site, older, each.partition) for each in all_terms]


def _leaking(terms: Terms) -> tuple[object, ...]:
    """The figures that slurmctld may carry from one partition of a list into the next."""
    estimate = terms.estimated_memory if terms.qos_list else None
    return terms.time, terms.whole, terms.cpus_per_gpu, terms.memory_per_gpu, estimate


def _with_leak(terms: Terms, source: Terms) -> Terms:
    return terms._replace(
        time=source.time or terms.time,
        whole=source.whole or terms.whole,
        cpus_per_gpu=source.cpus_per_gpu or terms.cpus_per_gpu,
        memory_per_gpu=source.memory_per_gpu or terms.memory_per_gpu,
        estimated_memory=(source if terms.qos_list else terms).estimated_memory,
    )
