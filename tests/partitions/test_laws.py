import math

import attrs
from hypothesis import given, settings
from hypothesis import strategies as st

from accelsched.partitions import (
    Catalog,
    Job,
    Limit,
    Partition,
    eligible,
    read_catalog,
    route,
    suggest,
    write_catalog,
)

NAMES = ["a", "1g.10gb", 'q"\\é😀', "d d"]
TYPES = ["h100", "1g.10gb"]
more = settings(max_examples=max(120, settings().max_examples))


def seldom(values):
    return st.sampled_from([None] * 2 * len(values) + list(values))


@st.composite
def tables(draw):
    rows = draw(st.sampled_from([[[1], [2], [4]], [[1, 2, 3, 4]], [[2, 1], [4]], []]))
    return [
        Limit(
            gpus,
            max_cpus=draw(st.none() | st.integers(4, 12)),
            max_cpus_per_gpu=draw(seldom([2, 5])),
            min_cpus=draw(seldom([2])),
            max_memory_mib=draw(st.sampled_from([None, 8, 12, 1024])),
            max_memory_per_gpu_mib=draw(seldom([2, 6])),
            min_memory_per_gpu_mib=draw(seldom([1, 2])),
        )
        for gpus in rows
    ]


routes = st.lists(st.sampled_from([*NAMES, "gone"]), unique=True)


@st.composite
def catalogs(draw):
    partitions = [
        Partition(
            name,
            draw(st.sampled_from(TYPES)),
            draw(tables()),
            require_gpu_type=bool(draw(seldom([True]))),
            group=draw(seldom(["lab"])),
            account=draw(seldom(["x"])),
            max_time=draw(seldom([30, 1500, math.inf])),
            min_time=draw(seldom([10])),
        )
        for name in NAMES[: draw(st.sampled_from([4, 3, 2, 0]))]
    ]
    return Catalog(
        gpu_types=TYPES,
        partitions=partitions,
        default_route=draw(st.permutations(NAMES) | routes),
        account_routes={"x": draw(routes)},
        qos_routes={"a.b": draw(routes)},
        groups={"lab": ["ann"]},
        require_cpu_per_gpu=draw(st.booleans()),
        default_time=draw(seldom([5, 60, math.inf])),
        default_memory_mib=draw(seldom([5, 2048])),
    )


jobs = st.builds(
    Job,
    gpus=st.sampled_from([1, 2, 3, 4, 0, 5]),
    cpus=st.integers(1, 14),
    memory_mib=st.integers(0, 14),
    gpu_type=seldom([*TYPES, "other"]),
    time_limit=st.sampled_from([None, 5, 20, 60, math.inf]),
    user=st.sampled_from(["ann", "bob"]),
    account=seldom(["x"]),
    qos=seldom(["a.b"]),
    partitions=st.just(()) | st.lists(st.sampled_from([*NAMES, "gone"]), max_size=2),
)
unsettled = st.lists(st.sampled_from(["gpus", "cpus", "memory_mib"]), unique=True)


@more
@given(catalogs(), jobs, st.sampled_from(["cpus", "memory_mib", "time_limit"]), st.integers(1, 14))
def test_asking_for_less_loses_a_partition_only_to_a_floor(catalog, job, field, amount):
    less = attrs.evolve(job, **{field: min(amount, getattr(job, field))} if getattr(job, field) else {})
    after = route(catalog, less)
    for name in eligible(catalog, job):
        assert name in after.partitions or after.refusals[name].code.endswith("-floor")


@more
@given(catalogs(), jobs, st.just([]) | unsettled)
def test_a_suggested_change_always_routes_and_changes_only_what_it_says(catalog, job, figures):
    job = attrs.evolve(job, unsettled=figures)
    for each in suggest(catalog, job):
        assert route(catalog, each.job).valid
        assert str(each) != "ask for "
        restored = {field: getattr(job, field) for field in (*each.changed, "unsettled")}
        assert attrs.evolve(each.job, **restored) == job


@more
@given(catalogs(), jobs, st.sampled_from(["gpus", "cpus", "memory_mib"]))
def test_if_one_figure_can_mend_a_job_then_that_is_suggested(catalog, job, field):
    mendable = any(route(catalog, attrs.evolve(job, **{field: amount})).valid for amount in range(15))
    if mendable and not route(catalog, job).valid:
        assert (field,) in [each.changed for each in suggest(catalog, job)]


@more
@given(catalogs(), jobs, unsettled, st.lists(st.integers(0, 3), min_size=3, max_size=3))
def test_a_sure_answer_holds_however_unsettled_figures_turn_out(catalog, job, figures, extra):
    doubtful = attrs.evolve(job, unsettled=figures)
    before = route(catalog, doubtful)
    grown = {field: getattr(job, field) + amount for field, amount in zip(figures, extra, strict=False)}
    after = route(catalog, attrs.evolve(job, **grown))
    assert before.outcome in ("unknown", after.outcome)
    assert set(before.partitions) <= set(after.partitions) <= {*before.partitions, *before.undecided}
    assert before.refusals.keys() <= after.refusals.keys()
    assert eligible(catalog, doubtful) == before.partitions
    assert all(map(str, before.refusals.values()))


@given(catalogs())
def test_a_catalog_survives_being_written_and_read(catalog):
    assert read_catalog(write_catalog(catalog)) == catalog
