"""Laws of slurmctld's verdict."""

import attrs
from hypothesis import given, settings
from hypothesis import strategies as st

from accelsched.partitions import judge, read_sbatch, suggest_options
from accelsched.strategies import catalogs, sbatch_options, slurm_sites

cases = slurm_sites().flatmap(lambda site: st.tuples(st.just(site), sbatch_options(site)))
fewer = settings(max_examples=settings().max_examples // 2)


def ask(site, words):
    return judge(read_sbatch(None, words), site=site)


@given(cases)
def test_an_allocation_covers_the_request_and_lies_within_the_partition(case):
    site, words = case
    request, routing = read_sbatch(None, words).request, ask(site, words)
    assert bool(routing) == (routing.verdict == "runs") == bool(routing.partitions)
    assert (routing.cause is None) == ("runs" in (routing.verdict, routing.otherwise))
    assert all(map(str, (routing, *routing.refusals.values())))
    for partition in (each for each in site.partitions if each.name in routing.allocations):
        got = routing.allocations[partition.name]
        nodes = [each for each in site.nodes for _ in each.names & partition.nodes]
        if got.nodes:
            assert (request.min_nodes or 1) <= got.nodes <= min(len(nodes), partition.max_nodes or len(nodes))
        if got.cpus and partition.name in routing.partitions:
            asked = (request.tasks or 1) * (request.cpus_per_task or 1)
            assert asked <= got.cpus <= sum(each.cpus for each in nodes)
        assert (got.gpus or 0) <= sum(sum(each.gpus.values()) for each in nodes)


@given(cases)
def test_how_nodes_are_grouped_changes_nothing(case):
    site, words = case
    singly = [attrs.evolve(each, names=[name]) for each in site.nodes for name in sorted(each.names)]
    before, after = ask(site, words), ask(attrs.evolve(site, nodes=singly[::-1]), words)
    assert (before.verdict, before.reason, before.allocations) == (
        after.verdict,
        after.reason,
        after.allocations,
    )


@given(cases)
def test_a_job_runs_alone_in_each_partition_that_is_listed(case):
    site, words = case
    routing = ask(site, [*words, f"--partition={','.join(each.name for each in site.partitions)}"])
    alone = {each.name for each in site.partitions if ask(site, [*words, f"-p{each.name}"])}
    assert set(routing.partitions) <= alone
    assert not routing or alone <= {*routing.partitions, *routing.undecided}


@given(cases)
def test_less_time_never_stops_a_job_and_enforcement_never_starts_one(case):
    site, words = case
    if ask(attrs.evolve(site, enforce_part_limits="ALL"), words):
        assert ask(attrs.evolve(site, enforce_part_limits="NO"), [*words, "-t1"])


@fewer
@given(cases | catalogs().flatmap(lambda catalog: st.tuples(st.just(catalog), sbatch_options(catalog))))
def test_a_suggestion_works_when_it_is_typed(case):
    where, words = case
    asked = {type(where).__name__.lower(): where}
    submission = read_sbatch(None, words)
    suggestions = suggest_options(submission, **asked)
    assert not (suggestions and judge(submission, **asked))
    for each in suggestions:
        kept = [word for word in words if word.partition("=")[0] not in each.remove]
        routing = judge(read_sbatch(None, [*kept, *each.options]), **asked)
        assert routing if each.sure else routing.otherwise == "runs"
