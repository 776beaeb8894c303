"""Slurm sites and their jobs."""

import math
from typing import Any

from hypothesis import strategies as st

from accelsched.partitions import Catalog, Job, Limit, Partition
from accelsched.strategies._resources import pick

_GIB = 1024
_NAMES = ("gpu", "1g.10gb", "long queue", 'é"\\😀')
_TYPES = ("h100", "1g.10gb")
_ROWS = pick(((1, 2, 3, 4),), ((1,), (2,), (4,)), ((2, 1), (4,)), ((1, 2, 3, 4),), ())


def _seldom(*values: Any) -> st.SearchStrategy[Any]:
    """One of the values, or two times in three None."""
    return pick(*[None] * (2 * len(values)), *values)


@st.composite
def _partitions(draw: st.DrawFn, name: str) -> Partition:
    # No floor is above any ceiling, for up to four GPUs.
    limits = [
        Limit(
            gpus,
            max_cpus=draw(st.none() | st.integers(4, 12)),
            max_cpus_per_gpu=draw(_seldom(2, 5)),
            min_cpus=draw(_seldom(2)),
            max_memory_mib=draw(pick(None, 8 * _GIB, 12 * _GIB + 1, 1024 * _GIB)),
            max_memory_per_gpu_mib=draw(_seldom(2 * _GIB, 6 * _GIB)),
            min_memory_per_gpu_mib=draw(_seldom(_GIB, 2 * _GIB)),
        )
        for gpus in draw(_ROWS)
    ]
    return Partition(
        name,
        draw(pick(*_TYPES)),
        limits,
        require_gpu_type=bool(draw(_seldom(True))),
        group=draw(_seldom("lab")),
        account=draw(_seldom("physics")),
        max_time=draw(_seldom(30, 1500, math.inf)),
        min_time=draw(_seldom(10)),
    )


@st.composite
def catalogs(draw: st.DrawFn) -> Catalog:
    """Up to four partitions with floors, ceilings and owners. A route may name one that is gone."""
    names = _NAMES[: draw(pick(0, 1, 2, 3, 3, 4, 4, 4, 4))]
    routes = st.permutations(names) | st.permutations([*names, "gone"]).map(lambda order: order[1:])
    return Catalog(
        gpu_types=_TYPES,
        partitions=[draw(_partitions(name)) for name in names],
        default_route=draw(routes),
        account_routes={"physics": draw(routes)} if draw(st.booleans()) else {},
        qos_routes={"high.1": draw(routes)} if draw(st.booleans()) else {},
        groups={"lab": ["ann"]} if draw(pick(False, True, True)) else {},
        require_cpu_per_gpu=draw(st.booleans()),
        default_time=draw(_seldom(5, 60, math.inf)),
        default_memory_mib=draw(_seldom(5, 2 * _GIB)),
    )


@st.composite
def slurm_jobs(draw: st.DrawFn, catalog: Catalog) -> Job:
    """Jobs aimed at one of the catalog's partitions, with figures at, just under and just over its bounds."""
    target = draw(pick(*catalog.partitions)) if catalog.partitions else Partition("gone", "other", ())
    row = draw(pick(*target.limits)) if target.limits else Limit(1)
    gpus = draw(pick(*row.gpus * 8, 0, max(row.gpus) + 1))

    def around(usual: int, *bounds: float | None) -> int:
        edges = [int(each) for each in bounds if each and each < math.inf]
        return draw(pick(*[usual] * 4, *(max(1, each + step) for each in edges for step in (0, 0, -1, 1))))

    def times(each: int | None) -> int | None:
        return each and each * gpus

    cpus = row.min_cpus, times(row.min_cpus_per_gpu), row.max_cpus, times(row.max_cpus_per_gpu)
    floors = row.min_memory_mib, times(row.min_memory_per_gpu_mib)
    memory = *floors, row.max_memory_mib, times(row.max_memory_per_gpu_mib)
    minutes = around(20, target.min_time, target.max_time)
    members = [user for users in catalog.groups.values() for user in users]
    return Job(
        gpus=gpus,
        cpus=around(max(gpus, 1), *cpus, gpus),
        memory_mib=around(2 * _GIB * gpus, *memory),
        gpu_type=draw(pick(None, *[target.gpu_type] * 6, *catalog.gpu_types, "other")),
        time_limit=draw(pick(None, minutes, minutes, minutes, math.inf)),
        user=draw(pick(None, *members * 2, "guest")),
        groups=draw(pick((), (target.group,))) if target.group else (),
        account=draw(pick(None, target.account, target.account, *catalog.account_routes)),
        qos=draw(pick(None, None, *catalog.qos_routes)),
        partitions=draw(pick(*[()] * 5, (target.name,), (target.name,), (target.name, "gone"))),
    )
