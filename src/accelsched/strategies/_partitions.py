"""Slurm catalogs and sites, and jobs for them."""

import math
from typing import Any

from hypothesis import strategies as st

from accelsched.partitions import Association, Catalog, Job, Limit, Nodes, Partition, Qos, Site, SitePartition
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
    memory = draw(_seldom(5, 2 * _GIB))
    return Catalog(
        gpu_types=_TYPES,
        partitions=[draw(_partitions(name)) for name in names],
        default_route=draw(routes),
        account_routes={"physics": draw(routes)} if draw(st.booleans()) else {},
        qos_routes={"high.1": draw(routes)} if draw(st.booleans()) else {},
        groups={"lab": ["ann"]} if draw(pick(False, True, True)) else {},
        require_cpu_per_gpu=draw(st.booleans()),
        default_time=draw(_seldom(5, 60, math.inf)),
        default_memory_mib=memory,
        default_memory_per_cpu_mib=None if memory else draw(_seldom(_GIB)),
        cpu_partitions=draw(_seldom("cpu")),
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


@st.composite
def _nodes(draw: st.DrawFn, prefix: str) -> Nodes:
    cores = draw(pick(8, 4, 6))
    gpus: dict[str | None, int] = draw(
        pick({}, {"h100": 4}, {"h100": 2}, {"h100": 1, "1g.10gb": 3}, {None: 2})
    )
    return Nodes(
        f"{prefix}[1-{draw(pick(2, 1, 3, 4))}]",
        cpus=cores * draw(pick(1, 1, 2)),
        cores=cores,
        memory_mib=draw(pick(32, 16, 64)) * _GIB,
        reserved_memory_mib=draw(_seldom(_GIB)),
        gpus=gpus,
        features=draw(pick((), ("ib",), ("ib", "ssd"), ("ssd",))),
    )


@st.composite
def _qos(draw: st.DrawFn, name: str) -> Qos:
    limits: st.SearchStrategy[dict[str, int]] = pick(
        {}, {}, {}, {"cpu": 8}, {"gres/gpu": 2}, {"mem": 32 * _GIB}
    )
    return Qos(
        name,
        deny_on_limit=draw(st.booleans()),
        over_partition_qos=bool(draw(_seldom(True))),
        max_time=draw(_seldom(60)),
        max_per_job=draw(limits | st.just({"node": 2})),
        max_per_node=draw(limits),
        max_per_user=draw(limits),
    )


@st.composite
def slurm_sites(draw: st.DrawFn) -> Site:
    """Up to twelve nodes of three kinds, in up to three partitions. With accounting, the user is `ada`."""
    nodes = [draw(_nodes(prefix)) for prefix in "abc"[: draw(pick(1, 2, 2, 3))]]
    accounting = draw(st.booleans())

    def partition(name: str) -> SitePartition:
        kinds = draw(pick(nodes, nodes, nodes[:1], nodes[-1:]))
        return SitePartition(
            name,
            [name for each in kinds for name in sorted(each.names)],
            state=draw(_seldom(*["UP"] * 4, "DOWN", "DRAIN")) or "UP",
            max_nodes=draw(_seldom(1, 2)),
            max_cpus_per_node=draw(_seldom(None, 4)),
            default_time=draw(_seldom(30)),
            max_time=draw(_seldom(60, 120)),
            exclusive=bool(draw(_seldom(None, True))),
            default_cpus_per_gpu=draw(_seldom(2)),
            default_memory_per_cpu_mib=draw(pick(2 * _GIB, 2 * _GIB, None)),
            default_memory_per_gpu_mib=draw(_seldom(8 * _GIB)),
            max_memory_mib=draw(_seldom(None, 24 * _GIB)),
            max_memory_per_cpu_mib=draw(_seldom(None, 4 * _GIB)),
            allow_accounts=draw(_seldom("physics")) if accounting else (),
            qos=draw(_seldom("shared")) if accounting else None,
        )

    accounts = ("teaching", "physics") if accounting else ()
    return Site(
        nodes,
        [partition(name) for name in ("main", "long", "debug")[: draw(pick(1, 2, 3))]],
        default_partition="main",
        whole_cores=draw(pick(True, True, False)),
        tracks_memory=draw(pick(True, True, True, False)),
        enforce_part_limits=draw(pick("NO", "ANY", "ALL")),
        enforce_accounting=("associations", "limits", "qos") if accounting else (),
        qos=[draw(_qos(name)) for name in ("normal", "high", "shared") if accounting],
        associations=[
            Association("ada", each, ("normal", "high"), default=each == "teaching") for each in accounts
        ],
    )


@st.composite
def sbatch_options(draw: st.DrawFn, where: Site | Catalog) -> list[str]:
    """Words that `read_sbatch` accepts, for a small job that uses the names of a site or a catalog."""
    if isinstance(where, Site):
        types = sorted({name for each in where.nodes for name in each.gpus if name})
        accounts, qos = [each.account for each in where.associations], [each.name for each in where.qos]
        features = sorted({name for each in where.nodes for name in each.features})
    else:
        types, accounts, qos, features = [*where.gpu_types], [*where.account_routes], [*where.qos_routes], []
    nodes, each_node, gpus = draw(pick(1, 1, 2, 3)), draw(pick(1, 1, 2, 4)), draw(pick(1, 1, 2, 4))
    tasks = nodes * each_node
    layout = draw(
        pick(
            [],
            [f"-N{nodes}"],
            [f"-N{nodes}", f"--ntasks-per-node={each_node}"],
            [f"-N{nodes}", f"-n{tasks}"],
            [f"-n{tasks}"],
            [f"-N{nodes}-4"],
        )
    )
    kind = draw(pick("", "", *(f"{each}:" for each in types)))
    forms = [f"--gres=gpu:{kind}{gpus}", f"--gpus-per-node={kind}{gpus}", f"--gpus={kind}{gpus * nodes}"]
    gpu = draw(pick(None, *forms, *[f"--gpus-per-task={kind}1"] * any(word[:2] == "-n" for word in layout)))
    cpus, memory = draw(pick(2, 1, 3, 6, 12)), draw(pick("2G", "1G", "8G", "20G", "64G"))
    names = [each.name for each in where.partitions]
    words = [
        gpu,
        draw(pick(None, f"-c{cpus}", f"-c{cpus}", gpu and f"--cpus-per-gpu={cpus}")),
        draw(
            pick(
                None,
                f"--mem={memory}",
                f"--mem-per-cpu={memory}",
                gpu and f"--mem-per-gpu={memory}",
                "--mem=0",
            )
        ),
        draw(pick(None, "-t20", "-t20", "-t90", "-t0")),
        draw(_seldom(None, "--exclusive")),
        draw(pick(None, *(f"--partition={each}" for each in names), f"--partition={','.join(names[:2])}")),
        *(
            draw(_seldom(None, *(f"--{option}={each}" for each in values)))
            for option, values in (("account", accounts), ("qos", qos), ("constraint", features))
        ),
    ]
    return [*layout, *filter(None, words)]
