"""Settings and options that are not modelled. A doubt makes an answer unknown only if it could change it."""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Literal, NamedTuple

from accelsched._checks import shown
from accelsched.partitions._answer import Refusal
from accelsched.partitions._fields import parse_time
from accelsched.partitions._sbatch.request import Request, gpu_types
from accelsched.partitions._sbatch.script import FOREIGN, Option
from accelsched.partitions._site.accounting import read_tres
from accelsched.partitions._site.fit import Fitter
from accelsched.partitions._site.site import Site
from accelsched.partitions._site.terms import SiteJob, Terms
from accelsched.partitions._site.verdict import InPartition

Reach = Literal["yes", "size", "all"]

_NOT_ABOUT_SIZE = {
    *("invalid-account", "invalid-qos", "invalid-partition", "partition-unavailable", "partition-down"),
    *("invalid-node-name", "excluded-node", "invalid-feature", "nodes-not-in-partition"),
    *("node-gpu-type", "no-gpus", "node-features", "nodes-excluded", "unknown-user", "bad-constraint"),
    *("no-association", "qos-not-granted", "no-default-partition"),
}
_OPTIONS: dict[str, Reach] = {
    **dict.fromkeys(("reservation", "clusters", "cluster", "uid", "time-min", "nodefile", "external"), "all"),
    **dict.fromkeys(("overcommit", "gpus-per-socket", "sockets-per-node", "extra-node-info"), "size"),
    **dict.fromkeys(("mincpus", "core-spec", "thread-spec", "cores-per-socket", "ntasks-per-socket"), "yes"),
    **dict.fromkeys(("contiguous", "licenses", "tmp", "bb", "bbf", "batch", "deadline", "gid"), "yes"),
    **dict.fromkeys(("segment", "spread-job", "resources", "resv-ports", "gres-flags", "prefer"), "yes"),
}
_THREAD_OPTIONS = ("hint", "threads-per-core", "ntasks-per-core")
_LIFTING = ("PartitionMaxNodes", "PartitionMinNodes", "PartitionTimeLimit", "Relative", "Partition")
_TOTALS = ("GrpTRES", "MaxTRES", "MaxTRESPA", "MaxTRESPerNode")


class Doubt(NamedTuple):
    """Something that is not modelled.

    Attributes:
        name: The setting or option, by which a caller may ignore it.
        reach: What it could change: only a `yes`; also a no for the job's `size`; or `all` answers.
        partition: The partition that it is about, or None for the whole job.
    """

    name: str
    message: str
    reach: Reach = "size"
    partition: str | None = None

    def could_lift(self, refusal: Refusal) -> bool:
        """Whether the job might get past this refusal after all."""
        about_size = refusal.code not in _NOT_ABOUT_SIZE and refusal.figure != "time_limit"
        here = self.partition in (None, refusal.partition)
        return here and (self.reach == "all" or (self.reach == "size" and about_size))


def of_setting(name: str, value: str, owner: str, reach: Reach, partition: str | None = None) -> Doubt:
    """The doubt that one entry of an `unmodelled` raises."""
    setting = f"{name}={value}" if value else name
    return Doubt(name.split()[0], f"{owner} has {setting}, which is not modelled", reach, partition)


def of_site(site: Site, ran: Sequence[InPartition]) -> Iterator[Doubt]:
    """The settings of the whole site."""
    for name, value in site.unmodelled.items():
        if name.startswith("scontrol"):
            yield Doubt("config", f"the site's own settings are missing; add the output of '{name}'")
        elif name.endswith("Plugins"):
            advice = "give the filter as a catalog, or ignore this setting"
            yield Doubt(
                name, f"the site has {name}={value}, which may change or refuse any job; {advice}", "all"
            )
        elif name != "TopologyPlugin":
            yield of_setting(name, value, "the site", "size" if name.startswith("Select") else "all")
        elif any(each.fit and each.fit.nodes > 1 for each in ran):
            yield of_setting(name, value, "the site", "yes")


def of_option_names(options: Mapping[str, Option]) -> Iterator[Doubt]:
    """The options that are not modelled, whatever their values."""
    for name in options:
        if name in _OPTIONS:
            yield Doubt(f"--{name}", f"--{name} is not modelled", _OPTIONS[name])
    if FOREIGN in options:
        yield Doubt("PBS", "sbatch also reads #PBS and #BSUB lines, which are not read here", "all")


def of_options(request: Request, options: Mapping[str, Option]) -> Iterator[Doubt]:
    """The options that are not modelled at some of their values."""
    if request.exclusive not in (None, "node"):
        yield Doubt("--exclusive", f"--exclusive={request.exclusive} is not modelled")
    if 0 in (request.mem_per_cpu_mib, request.mem_per_gpu_mib):
        yield Doubt("--mem-per-cpu", "0 as the memory for each CPU or GPU is not modelled")
    if len(gpu_types(request)) > 1:
        yield Doubt("--gres", "GPUs of two types in one job are not modelled")
    if "threads-per-core" in options and options["threads-per-core"].value != "1":
        yield Doubt("--threads-per-core", "--threads-per-core above 1 is not modelled", "yes")
    entries = (options["gres"].value or "").split(",") if "gres" in options else ()
    if "other-tres" in options or any(
        each.partition(":")[0].lower() not in ("gpu", "none", "") for each in entries
    ):
        yield Doubt("--gres", "generic resources other than GPUs are not modelled", "yes")
    for name in ("nodelist", "exclude"):
        if name in options and "/" in (options[name].value or ""):
            yield Doubt(f"--{name}", f"--{name} names a file, which is not read here", "yes")


def of_partition(
    site: Site, terms: Terms, options: Mapping[str, Option], groups: Sequence[str]
) -> Iterator[Doubt]:
    """The settings of a partition that are not modelled, and the options that its nodes put in doubt."""
    partition, name = terms.partition, terms.partition.name
    for key, value in partition.unmodelled.items():
        if key != "Alternate" and (key != "AllowGroups" or set(groups).isdisjoint(value.split(","))):
            yield of_setting(key, value, f"partition {name}", "size" if "Select" in key else "yes", name)
    if partition.qos and "limits" in site.enforce_accounting and partition.qos not in site._qos:
        yield missing_qos(partition.qos, name)
    if any(kind.cores < kind.cpus for kind in terms.members.kinds):
        for option in (f"--{each}" for each in _THREAD_OPTIONS if each in options):
            yield Doubt(option, f"{option} is not modelled on nodes with several threads a core", "yes", name)


def missing_qos(name: str, partition: str | None = None) -> Doubt:
    """The doubt that a QoS raises if the input names it and lacks it."""
    message = f"the limits of QoS {shown(name)} are not known; add the output of 'sacctmgr -P show qos'"
    return Doubt("QoS", message, "yes", partition)


def of_limits(site: Site, job: SiteJob, terms: Terms, found: InPartition | None) -> Iterator[Doubt]:
    """The limits and flags of QoS and associations that are not modelled."""
    name = terms.partition.name
    owners = [(f"QoS {each.name}", each.unmodelled) for each in terms.qos_list]
    if job.association and "limits" in site.enforce_accounting:
        owners.append(("the user's association", job.association.unmodelled))
    outcomes = found.outcomes if found else ()
    for owner, settings in owners:
        for key, value in settings.items():
            if not _is_within(key.split()[0], value, terms, outcomes):
                yield of_setting(key, value, owner, "all" if key in _LIFTING else "yes", name)
    if found and found.open_limit:
        message = f"partition {name} {found.open_limit} on some of the nodes that Slurm may pick"
        yield Doubt((found.open_limit.setting or "").split()[0], message, "yes", name)


def _is_within(key: str, value: str, terms: Terms, outcomes: Sequence[Mapping[str, int]]) -> bool:
    """Whether a limit that is not modelled is one that this job, alone on the cluster, cannot reach."""
    if key == "MaxWall":
        return (terms.time or math.inf) <= (parse_time(value) or 0)
    limits = read_tres(value) if key in _TOTALS else None
    if not limits or "billing" in limits:
        return False
    return all(each.get(resource, 0) <= most for each in outcomes for resource, most in limits.items())


def of_nodes(fitter: Fitter) -> Iterator[Doubt]:
    """The settings that are not modelled, of the nodes that the job may get."""
    name = fitter.terms.partition.name
    for usable in fitter.usable:
        for key, value in usable.kind.unmodelled.items():
            yield of_setting(key, value, f"a node of partition {name}", "yes", name)
