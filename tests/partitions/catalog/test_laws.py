import attrs
from hypothesis import given, settings
from hypothesis import strategies as st

from accelsched.partitions import eligible, read_catalog, route, suggest, write_catalog
from accelsched.strategies import catalogs, slurm_jobs

more = settings(max_examples=max(120, settings().max_examples))
cases = catalogs().flatmap(lambda catalog: st.tuples(st.just(catalog), slurm_jobs(catalog)))
STEPS = {"gpus": 1, "cpus": 1, "memory_mib": 1024, "time_limit": 1}
unsettled = st.lists(st.sampled_from(["gpus", "cpus", "memory_mib"]), unique=True)


@more
@given(cases, st.sampled_from(["cpus", "memory_mib", "time_limit"]), st.integers(1, 14))
def test_asking_for_less_loses_a_partition_only_to_a_floor(case, field, amount):
    catalog, job = case
    less = attrs.evolve(
        job, **{field: min(amount * STEPS[field], getattr(job, field))} if getattr(job, field) else {}
    )
    after = route(catalog, less)
    for name in eligible(catalog, job):
        assert name in after.partitions or after.refusals[name].code.endswith("-floor")


@more
@given(cases, st.just([]) | unsettled)
def test_a_suggested_change_always_routes_and_changes_only_what_it_says(case, figures):
    catalog, job = case
    job = attrs.evolve(job, unsettled=figures)
    for each in suggest(catalog, job):
        assert route(catalog, each.job).valid
        assert str(each) != "ask for "
        restored = {field: getattr(job, field) for field in (*each.changed, "unsettled")}
        assert attrs.evolve(each.job, **restored) == job


@more
@given(cases, st.sampled_from(["gpus", "cpus", "memory_mib"]))
def test_if_one_figure_can_mend_a_job_then_that_is_suggested(case, field):
    catalog, job = case
    mendable = any(route(catalog, attrs.evolve(job, **{field: n * STEPS[field]})).valid for n in range(15))
    if mendable and not route(catalog, job).valid:
        assert (field,) in [each.changed for each in suggest(catalog, job)]


@more
@given(cases, unsettled, st.lists(st.integers(0, 3), min_size=3, max_size=3))
def test_a_sure_answer_holds_however_unsettled_figures_turn_out(case, figures, extra):
    catalog, job = case
    doubtful = attrs.evolve(job, unsettled=figures)
    before = route(catalog, doubtful)
    grown = {
        field: getattr(job, field) + amount * STEPS[field]
        for field, amount in zip(figures, extra, strict=False)
    }
    after = route(catalog, attrs.evolve(job, **grown))
    assert before.outcome in ("unknown", after.outcome)
    assert set(before.partitions) <= set(after.partitions) <= {*before.partitions, *before.undecided}
    assert before.refusals.keys() <= after.refusals.keys()
    assert eligible(catalog, doubtful) == before.partitions
    assert all(map(str, before.refusals.values()))


@given(catalogs())
def test_a_catalog_survives_being_written_and_read(catalog):
    assert read_catalog(write_catalog(catalog)) == catalog
