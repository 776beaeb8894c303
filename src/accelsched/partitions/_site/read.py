"""Making a site from the records of its files. Both forms of a site go through the same steps."""

import posixpath
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping
from typing import get_args

import attrs

from accelsched._checks import first_few, shown
from accelsched.errors import Fault, InvalidInputError
from accelsched.partitions._sbatch.hosts import MAX_HOSTS
from accelsched.partitions._site.accounting import read_associations, read_qos
from accelsched.partitions._site.records import (
    MAX_LENGTH,
    UNLIMITED,
    ConfReader,
    Record,
    clean,
    is_output,
    output_records,
)
from accelsched.partitions._site.site import ENFORCED, Site
from accelsched.partitions._site.values import Nodes, SitePartition, State

NO_CONFIG = "scontrol show config"
"""The key in `Site.unmodelled` if the output of this command was not given."""

_MAX_MEMBERS = 2**22
"""The most names in all the different host lists of partitions and node sets together."""

_SOCKETS = re.compile(r"\([^()]*\)")
_ENFORCE = {"NO": "NO", "ANY": "ANY", "YES": "ANY", "ALL": "ALL", "0": "NO", "1": "ANY"}
_YES = ("YES", "UP", "TRUE", "1")

# The settings that are not modelled, each with the values at which it changes nothing.
_OF_SITE = {
    "JobSubmitPlugins": (),
    "CliFilterPlugins": (),
    "SelectType": ("select/cons_tres",),
    "TopologyPlugin": ("topology/none", "topology/default", "topology/flat"),
}
_OF_NODES = {"CoreSpecCount": ("0",), "CPUSpecList": (), "RestrictedCoresPerGPU": ("0",)}
_OF_PARTITION = {
    **dict.fromkeys(("AllowGroups", "AllocNodes"), ("all",)),
    **dict.fromkeys(("RootOnly", "ReqResv"), ("no", "0")),
    **dict.fromkeys(("Alternate", "MaxCPUsPerSocket", "SelectTypeParameters"), ()),
}
_HARMLESS_SELECT = ("cr_core_default_dist_block", "cr_lln", "cr_pack_nodes")


def read_site(files: Mapping[str, str], *, include: Callable[[str], str | None] | None = None) -> Site:
    """Read a site from its slurm.conf, or from the output of `scontrol show config`, `node` and `partition`.

    A site with accounting adds the output of `sacctmgr -P show qos`, `assoc` and `user`. Outputs are known
    by their content, and may be joined into one text.

    >>> site = read_site({"slurm.conf": "NodeName=n[1-4] CPUs=8\\nPartitionName=all Nodes=ALL"})
    >>> len(site.partitions[0].nodes)
    4

    Args:
        files: Each file's text, by its name. Of several configuration files, one is named `slurm.conf`.
        include: Gives the text of the file that an `Include` line names, or None if there is none.
            By default that is looked up in `files`, relative to the folder of `slurm.conf`.

    Raises:
        InvalidInputError: With the file and line of the first fault.
    """
    records: defaultdict[str, list[Record]] = defaultdict(list)
    has_settings = False
    for record, in_conf in _records(files, include):
        records[record.kind].append(record)
        has_settings |= in_conf or record.kind == "settings"
    for kind, command in (("nodename", "node"), ("partitionname", "partition")):
        if not records[kind]:
            message = (
                f"the site has no {command}s: give slurm.conf, or the output of 'scontrol -a show {command}'"
            )
            raise InvalidInputError(Fault("required", message, source=first_few(files)))
    settings = _Settings(records["settings"])
    nodes = _nodes(records["nodename"])
    partitions, default = _partitions(
        records["partitionname"], _HostLists(nodes, records["nodeset"]), settings
    )
    select = {each.lower() for each in settings.holding("selecttypeparameters").names("selecttypeparameters")}
    unit = next((each for each in select if re.fullmatch(r"cr_(core|cpu)(_memory)?", each)), "cr_core_memory")
    unmodelled = {key: value for name in _OF_SITE for key, value in settings.unmodelled(name).items()}
    if others := sorted(select - {unit, *_HARMLESS_SELECT}):
        unmodelled["SelectTypeParameters"] = ",".join(others)
    cluster = settings.holding("ClusterName").text("ClusterName") or ""
    return Site(
        nodes,
        partitions,
        default_partition=default,
        whole_cores=unit.startswith("cr_core"),
        tracks_memory=unit.endswith("_memory"),
        enforce_part_limits=settings.holding("enforcepartlimits").choice("EnforcePartLimits", _ENFORCE, "NO"),
        enforce_accounting=_enforced(settings),
        qos=map(read_qos, records["qos"]),
        associations=read_associations(records["assoc"], records["user"], cluster.lower()),
        other_gres=[name for name in settings.holding("grestypes").names("grestypes") if name != "gpu"],
        unmodelled=unmodelled if has_settings else {NO_CONFIG: ""},
    )


def _records(
    files: Mapping[str, str], include: Callable[[str], str | None] | None
) -> Iterator[tuple[Record, bool]]:
    """Every record of the files, and whether it is from slurm.conf."""
    if not isinstance(files, Mapping) or not all(isinstance(each, str) for each in (*files, *files.values())):
        raise InvalidInputError(Fault("invalid", "must map the name of each file to its text", "files"))
    if sum(map(len, files.values())) > MAX_LENGTH:
        raise InvalidInputError(Fault("too-large", f"the files are above the limit, {MAX_LENGTH >> 20} MiB"))
    texts = {name: clean(text) for name, text in files.items()}
    confs = [name for name, text in texts.items() if not is_output(text)]
    mains = [name for name in confs if posixpath.basename(name) == "slurm.conf"] or confs
    if empty := [name for name in mains if not texts[name].strip()]:
        raise InvalidInputError(
            Fault("empty", "is empty; did the command that wrote it fail?", source=empty[0])
        )
    if len(mains) > 1:
        message = "only one file can be slurm.conf, and these are not the output of scontrol or sacctmgr"
        raise InvalidInputError(Fault("invalid", message, source=first_few(mains)))
    for main in mains:
        folder = posixpath.dirname(main)
        reader = ConfReader(include or (lambda name: texts.get(posixpath.join(folder, name))))  # noqa: B023
        yield from ((record, True) for record in reader.records(texts[main], main))
    for name in (name for name in texts if name not in confs):
        for record in output_records(texts[name], name):
            if mains and record.kind in ("settings", "nodename", "partitionname"):
                raise record.error("invalid", f"give either scontrol's output or {mains[0]}, not both")
            yield record, False


class _Settings:
    """The settings of the whole site. The last line that has a key counts."""

    def __init__(self, records: list[Record]) -> None:
        self._records = {key: record for record in map(_with_job_defaults, records) for key in record.values}

    def holding(self, key: str) -> Record:
        """The record that sets the key, or else an empty one."""
        return self._records.get(key.lower()) or Record("settings", {}, "", 0)

    def unmodelled(self, name: str) -> dict[str, str]:
        return self.holding(name).unmodelled({name: _OF_SITE[name]})


def _with_job_defaults(record: Record) -> Record:
    """scontrol prints `DefCpuPerGPU` and `DefMemPerGPU` inside `JobDefaults`."""
    pairs = (each.lower().partition("=") for each in record.names("JobDefaults"))
    return record._replace(values=record.values | {key: value for key, _, value in pairs})


def _with_defaults(records: list[Record]) -> Iterator[Record]:
    """The records that are not named DEFAULT, each with what earlier DEFAULT lines give it."""
    defaults: dict[str, str] = {}
    for record in records:
        if record.values[record.kind].upper() == "DEFAULT":
            defaults |= record.values
        else:
            yield record._replace(values=defaults | record.values) if defaults else record


_HARDWARE = """cpus sockets boards socketsperboard corespersocket threadspercore realmemory memspeclimit gres
    availablefeatures corespeccount cpuspeclist restrictedcorespergpu"""


def _nodes(records: list[Record]) -> list[Nodes]:
    """One `Nodes` for all the nodes that are alike, in order of name."""
    keys = _HARDWARE.split()
    read: dict[tuple[str | None, ...], list[str]] = {}
    alike: dict[Nodes, list[str]] = {}
    seen: set[str] = set()
    for record in _with_defaults(records):
        if (written := tuple(map(record.values.get, keys))) not in read:
            read[written] = alike.setdefault(_hardware(record), [])
        if not (names := record.hosts("NodeName")):
            raise record.error("required", "NodeName has no value")
        if not seen.isdisjoint(names):
            raise record.error("duplicate", f"the node {shown(min(seen.intersection(names)))} is given twice")
        seen.update(names)
        if len(seen) > MAX_HOSTS:
            raise record.error("too-large", f"the site has more than {MAX_HOSTS:,} nodes, the limit")
        read[written] += names
    ordered = sorted(alike.items(), key=lambda pair: min(pair[1]))
    return [attrs.evolve(hardware, names=frozenset(names)) for hardware, names in ordered]


def _hardware(record: Record) -> Nodes:
    """A node's hardware and features, with no names yet."""
    cores, threads, boards = (
        record.number(key) or 1 for key in ("CoresPerSocket", "ThreadsPerCore", "Boards")
    )
    cpus = record.number("CPUs")
    sockets = boards * (record.number("SocketsPerBoard") or 0) or record.number("Sockets")
    if not sockets:
        sockets = cpus // (cores * threads) if cpus and cpus % (cores * threads) == 0 else boards
    if cpus not in (sockets, sockets * cores):  # Slurm resets a count that does not match the hardware.
        cpus = sockets * cores * threads
    memory, reserved = record.number("RealMemory") or 1, record.number("MemSpecLimit")
    with record.blamed():
        return Nodes(
            frozenset(),
            cpus=cpus,
            cores=min(cpus, sockets * cores),
            memory_mib=memory,
            reserved_memory_mib=reserved if (reserved or 0) < memory else None,
            gpus=_gpus(record),
            features=sorted(set(record.names("AvailableFeatures"))),
            unmodelled=record.unmodelled(_OF_NODES),
        )


def _gpus(record: Record) -> dict[str | None, int]:
    counts: Counter[str | None] = Counter()
    for entry in _SOCKETS.sub("", record.text("Gres") or "").split(","):
        name, *parts = (part for part in entry.split(":") if part != "no_consume")
        if name != "gpu":
            continue
        count = int(parts.pop()) if parts and re.fullmatch("[0-9]{1,9}", parts[-1]) else 1
        if len(parts) > 1 or "" in parts:
            raise record.error("bad-gres", f"Gres: {shown(entry)} is not gpu[:TYPE][:COUNT]")
        counts[parts[0] if parts else None] += count
    return dict(+counts)


class _HostLists:
    """Turns the `Nodes` of partitions into names. Equal lists are expanded once, and share the result."""

    def __init__(self, nodes: list[Nodes], node_sets: list[Record]) -> None:
        self._all = frozenset[str]().union(*(each.names for each in nodes))
        self._lists: dict[str | None, frozenset[str]] = {}
        self._room = _MAX_MEMBERS
        self._sets: dict[str, frozenset[str]] = {}
        having = defaultdict(list)
        for each in nodes:
            for feature in each.features:
                having[feature].append(each.names)
        for record in node_sets:
            names = self.names(record).union(*having[record.text("AvailableFeatures") or ""])
            self._count(record, len(names))
            self._sets[record.values["nodeset"]] = names

    def _count(self, record: Record, names: int) -> None:
        self._room -= names
        if self._room < 0:
            raise record.error(
                "too-large", f"the host lists have over {_MAX_MEMBERS:,} names together, the limit"
            )

    def names(self, record: Record) -> frozenset[str]:
        """The nodes of a partition or node set."""
        text = record.text("Nodes")
        if text and text.upper() == "ALL":
            return self._all
        if text not in self._lists:
            listed = set(record.hosts("Nodes"))
            sets = [self._sets[name] for name in listed.intersection(self._sets)]
            self._count(record, len(listed) + sum(map(len, sets)))
            names = frozenset(listed.difference(self._sets)).union(*sets)
            if missing := names - self._all:
                raise record.error(
                    "not-found", f"Nodes: the site lacks {first_few(map(shown, sorted(missing)))}"
                )
            self._lists[text] = names
        return self._lists[text]


def _partitions(
    records: list[Record], hosts: _HostLists, settings: _Settings
) -> tuple[list[SitePartition], str | None]:
    """The partitions, and the name of the default one."""
    partitions: dict[str, SitePartition] = {}
    default = None
    for record in map(_with_job_defaults, _with_defaults(records)):
        if (name := record.values["partitionname"]) in partitions:
            raise record.error("duplicate", f"the partition {shown(name)} is given twice")
        with record.blamed():
            partitions[name] = _partition(record, hosts, settings)
        default = name if record.values.get("default", "").upper() in _YES else default
    return list(partitions.values()), default


def _partition(record: Record, hosts: _HostLists, settings: _Settings) -> SitePartition:
    def inherited(*keys: str) -> list[int | None]:
        """The partition's own values if it has any of them, or else the site's. Only the first counts."""
        values = [record.number(key) for key in keys]
        values = values if any(values) else [settings.holding(key).number(key) for key in keys]
        return [None if any(values[:place]) else value for place, value in enumerate(values)]

    def access(kind: str) -> tuple[list[str], list[str]]:
        """Slurm keeps accounts and QoS in lower case, however slurm.conf spells them."""
        allowed, denied = ([*map(str.lower, record.names(key + kind))] for key in ("Allow", "Deny"))
        return (allowed, []) if allowed and "all" not in allowed else ([], denied)

    def unlimited(prefix: str) -> dict[str, str]:
        """The settings of memory that give no amount, and yet hide the site's."""
        words = {f"{prefix}PerNode": UNLIMITED, f"{prefix}PerCPU": (*UNLIMITED, "0")}
        return {
            key: text for key in words if (text := record.values.get(key.lower(), "")).lower() in words[key]
        }

    default_memory, most_memory = (inherited(f"{key}PerNode", f"{key}PerCPU") for key in ("DefMem", "MaxMem"))
    if unlimited("MaxMem"):
        most_memory = [record.number("MaxMemPerNode"), None]
    default_time, max_time = record.time("DefaultTime"), record.time("MaxTime")
    if max_time and (default_time or 0) > max_time:  # Slurm drops such a default.
        default_time = None
    accounts, qos = access("Accounts"), access("Qos")
    sharing = record.text("OverSubscribe") or record.text("Shared") or ""
    return SitePartition(
        record.values["partitionname"],
        hosts.names(record),
        state=record.choice("State", {each: each for each in get_args(State)}, "UP"),
        min_nodes=record.number("MinNodes"),
        max_nodes=record.number("MaxNodes"),
        max_cpus_per_node=record.number("MaxCPUsPerNode"),
        default_time=default_time,
        max_time=max_time,
        exclusive=sharing.upper() == "EXCLUSIVE"
        or record.values.get("exclusive", "").upper() in ("NODE", "TOPO"),
        default_cpus_per_gpu=inherited("DefCpuPerGPU")[0],
        default_memory_mib=default_memory[0],
        default_memory_per_cpu_mib=default_memory[1],
        default_memory_per_gpu_mib=inherited("DefMemPerGPU")[0],
        max_memory_mib=most_memory[0],
        max_memory_per_cpu_mib=most_memory[1],
        allow_accounts=accounts[0],
        deny_accounts=accounts[1],
        allow_qos=qos[0],
        deny_qos=qos[1],
        qos=(record.text("QoS") or "").lower() or None,
        unmodelled=record.unmodelled(_OF_PARTITION) | unlimited("DefMem"),
    )


def _enforced(settings: _Settings) -> list[str]:
    """`safe` implies `limits`, and nearly everything implies `associations`."""
    key = "AccountingStorageEnforce"
    words = {each.lower() for each in settings.holding(key).names(key)} - {"0", "nojobs", "nosteps"}
    implied = {"associations"} if words else set()
    implied |= {"limits"} if words & {"safe", "2"} else set()
    return [each for each in ENFORCED if each in words | implied or "all" in words]
