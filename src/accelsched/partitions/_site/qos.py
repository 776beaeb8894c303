"""QoS limits, as slurmctld tests them at submission and again when it has chosen the job's nodes.

For each kind of limit and each resource, only the first QoS of the list that sets it counts, even if it
is the looser one.
"""

from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

from accelsched.partitions._answer import Refusal
from accelsched.partitions._site.site import Site
from accelsched.partitions._site.terms import SiteJob, Terms

_AT_SUBMISSION = ("max_per_user", "max_time", "max_per_job", "max_per_node", "min_per_job")
_AT_START = ("max_per_job", "max_per_node", "min_per_job", "max_per_user")

_COLUMNS = {
    "max_time": "MaxWall",
    "max_per_job": "MaxTRES",
    "max_per_node": "MaxTRESPerNode",
    "max_per_user": "MaxTRESPU",
    "min_per_job": "MinTRES",
}
_FIGURES = {"cpu": "cpus", "mem": "memory_mib", "node": "nodes", "gres/gpu": "gpus", "time": "time_limit"}
# Slurm's reasons, for the resources in the order of `_FIGURES`.
_REASONS = {
    "max_per_job": (
        "QOSMaxCpuPerJobLimit",
        "QOSMaxMemoryPerJob",
        "QOSMaxNodePerJobLimit",
        "QOSMaxGRESPerJob",
    ),
    "max_per_node": ("QOSMaxCpuPerNode", "QOSMaxMemoryPerNode", "", "QOSMaxGRESPerNode"),
    "max_per_user": (
        "QOSMaxCpuPerUserLimit",
        "QOSMaxMemoryPerUser",
        "QOSMaxNodePerUserLimit",
        "QOSMaxGRESPerUser",
    ),
    "min_per_job": ("QOSMinCpuNotSatisfied", "QOSMinMemory", "QOSMinNode", "QOSMinGRES"),
}
_RANKS = {resource: rank for rank, resource in enumerate(_FIGURES)}


class Limit(NamedTuple):
    """One limit that counts. `kind` is the field of the QoS that has it."""

    qos: str
    kind: str
    resource: str
    bound: float

    @property
    def setting(self) -> str:
        """The limit in sacctmgr's words."""
        return f"{_COLUMNS[self.kind]} of QoS {self.qos}"

    def refusal(self, partition: str, amount: float) -> Refusal:
        """The refusal of a job that has this amount."""
        resource, _, gpu_type = self.resource.partition(":")
        wall = self.kind == "max_time"
        reason = "QOSMaxWallDurationPerJobLimit" if wall else _REASONS[self.kind][_RANKS[resource]]
        return Refusal(
            partition,
            "qos-limit",
            amount,
            self.bound,
            slurm_reason=reason,
            figure=_FIGURES[resource],
            gpu_type=gpu_type or None,
            setting=self.setting,
        )


def _limits(terms: Terms, kinds: Iterable[str]) -> Iterator[Limit]:
    """The limits that count, in the order in which Slurm tries them."""
    seen: set[tuple[str, str]] = set()
    for qos in terms.qos_list:
        for kind in kinds:
            if not (bounds := getattr(qos, kind)):
                continue
            bounds = {"time": bounds} if kind == "max_time" else bounds
            for resource in sorted(bounds, key=lambda each: _RANKS.get(each, len(_RANKS))):
                if (kind, resource) not in seen:
                    seen.add((kind, resource))
                    yield Limit(qos.name, kind, resource, bounds[resource])


def _first_broken(terms: Terms, kinds: Iterable[str], amounts: Mapping[str, float]) -> Refusal | None:
    for limit in _limits(terms, kinds):
        amount = amounts.get(limit.resource, 0)
        if limit.kind == "max_per_node":
            amount = 0 if limit.resource == "node" else amount // amounts["node"]
        if amount < limit.bound if limit.kind == "min_per_job" else amount > limit.bound:
            return limit.refusal(terms.partition.name, amount)
    return None


def denied(job: SiteJob, terms: Terms) -> Refusal | None:
    """The refusal at submission. One QoS with `DenyOnLimit` makes the limits of the whole list refuse."""
    if not any(each.deny_on_limit for each in terms.qos_list):
        return None
    amounts = {"cpu": job.cpus, "mem": terms.estimated_memory, "node": job.nodes, "time": terms.time or 0}
    gpus = dict.fromkeys(("gres/gpu", f"gres/gpu:{job.gpus.type or ''}"), job.total_gpus)
    return _first_broken(terms, _AT_SUBMISSION, {**amounts, **gpus})


def over_max_wall(terms: Terms) -> Refusal | None:
    """The refusal of a job whose time is above `MaxWall`."""
    return _first_broken(terms, ("max_time",), {"time": terms.time or 0})


def node_cap(terms: Terms) -> Limit | None:
    """The smaller of the limits on nodes per job and per user; that per job if they are equal."""
    caps = (each for each in _limits(terms, ("max_per_job", "max_per_user")) if each.resource == "node")
    return min(caps, key=lambda each: (each.bound, each.kind), default=None)


def broken_at_start(site: Site, terms: Terms, amounts: Mapping[str, int]) -> Refusal | None:
    """The first limit that an allocation breaks. Memory that the site does not track counts as none."""
    return _first_broken(terms, _AT_START, amounts if site.tracks_memory else {**amounts, "mem": 0})
