import math
from unittest import mock

import attrs
import pytest
from hypothesis import given
from hypothesis import strategies as st

from accelsched.errors import InvalidInputError
from accelsched.quota import (
    AdmissionFairSharing,
    Admit,
    Arrival,
    Cluster,
    ClusterQueue,
    Never,
    Preempt,
    Preemption,
    Unknown,
    Workload,
    schedule,
    simulate,
)
from accelsched.quota._replay import player
from accelsched.strategies import clusters, cohort_trees, traces
from tests.benchmarks import replay, replays
from tests.quota.building import job, looping, queue, running


@st.composite
def scenarios(draw):
    bases = cohort_trees() | cohort_trees(usage_order=True)
    cluster = draw(clusters(bases, max_running=5, max_waiting=2))
    if cluster.settings.admission_fair_sharing:
        cluster = cluster.replace(
            attrs.evolve(cluster.settings, admission_fair_sharing=AdmissionFairSharing(3, 2))
        )
    return cluster, draw(traces(cluster)), draw(st.integers(1, 9)), draw(st.integers(1, 3))


def by_hand(cluster, trace, remaining, delay, end):
    """Every start of every job, from `schedule` and the public updates alone, a second at a time."""
    needs = dict.fromkeys([*cluster.running, *cluster.waiting], remaining)
    needs |= {each.workload.key: each.run for each in trace}
    starts = {key: [0] if key in cluster.running else [] for key in needs}
    back = []
    for now in range(end + 1):
        cluster = cluster.sample_usage(1000 + now)
        cluster = cluster.release(*(key for key in cluster.running if starts[key][-1] + needs[key] == now))
        cluster = cluster.submit(*(workload for time, workload in back if time == now))
        for each in trace:
            if each.at == now:
                cluster = cluster.submit(
                    attrs.evolve(each.workload, created=1000 + now * 100 + trace.index(each))
                )
        due = True
        while due:
            cycle = schedule(cluster, 1000 + now)
            cluster, due = cycle.cluster, cycle.due
            for key, decision in cycle.decisions.items():
                if isinstance(decision, Admit):
                    starts[key].append(now)
                elif isinstance(decision, Preempt):
                    for victim in decision.victims:
                        back.append((now + delay, cluster.running[victim.workload].workload))
                        cluster, due = cluster.release(victim.workload), True
    return starts


@given(scenarios())
def test_simulate_equals_driving_schedule_by_hand(scenario):
    cluster, trace, remaining, delay = scenario
    result = simulate(cluster, trace, remaining=remaining, requeue_delay=delay)
    if not result.endless:
        starts = {each.workload.key: [stint.start for stint in each.stints] for each in result.jobs}
        assert starts == by_hand(cluster, trace, remaining, delay, result.end + 10)


@given(scenarios(), st.booleans())
def test_no_job_is_lost_or_duplicated(scenario, at_once):
    cluster, trace, remaining, delay = scenario
    result = simulate(cluster, trace, remaining=remaining, requeue_delay=0 if at_once else delay)
    needs = {each.workload.key: each.run for each in trace}
    own = sorted([*cluster.running, *cluster.waiting])
    assert [each.workload.key for each in result.jobs] == [*needs, *own]
    for each in result.jobs:
        times = [each.arrived, *(time for stint in each.stints for time in (stint.start, stint.end))]
        assert times == sorted(times)
        assert each.preemptions == len(each.stints) - (each.fate != "waiting")
        assert (each.decision is not None) == (each.fate == "waiting")
        if each.fate == "finished":
            assert each.finished - each.started == needs.get(each.workload.key, remaining)
        elif each.fate == "running":
            assert result.endless


def test_a_victim_starts_again_from_nothing():
    cluster = Cluster([queue("a", 4, preemption=Preemption(within_queue="LowerPriority"))])
    trace = [Arrival(job("low", "a", 4), 0, 100), Arrival(job("high", "a", 4, priority=1), 40, 10)]
    low, high = simulate(cluster, trace, requeue_delay=30).jobs
    assert [(each.start, each.end, each.preempted_by) for each in low.stints] == [
        (0, 40, "high"),
        (70, 170, None),
    ]
    assert (low.wait, low.preemptions, high.wait, high.finished) == (30, 1, 0, 50)


def test_jobs_that_cannot_start_are_reported():
    cluster = running(Cluster([queue("a", 4)]), job("service", "a", 3))
    jobs = [
        job("huge", "a", 5),
        job("lost", "b", 1),
        job("odd", "a", 1, unmodelled="claims"),
        job("late", "a", 2),
    ]
    result = simulate(cluster, [Arrival(each, 5, 1) for each in jobs], remaining=math.inf)
    huge, lost, odd, late, service = result.jobs
    assert [type(each.decision) for each in (huge, lost, odd)] == [Never, Never, Unknown]
    assert late.decision.reasons[0].holders[0].queue == "a"
    assert (service.fate, result.end) == ("running", 5)


@pytest.mark.parametrize("delay", [0, 2])
def test_endless_preemption_ends_the_run(delay):
    cluster = looping()
    result = simulate(cluster, [], remaining=1000, requeue_delay=delay)
    assert result.endless == (("w", "x", "z") if delay else ("w", "x", "y", "z"))
    assert result.end < 100
    assert all(each.fate != "finished" for each in result.jobs)


def test_a_loop_that_an_arrival_breaks_is_not_endless():
    rescue = Arrival(job("rescue", "a", 4, priority=9), 500, 5000)
    assert simulate(looping(), [rescue], remaining=1000, requeue_delay=2).jobs[0].fate == "finished"


def test_the_caller_says_how_long_running_jobs_have_left():
    cluster = running(Cluster([queue("a", 4)]), job("old", "a", 4))
    trace = [Arrival(job("new", "a", 1), 0, 1)]
    assert simulate(cluster, trace, remaining={"old": 7}).jobs[0].started == 7
    with pytest.raises(InvalidInputError, match="how long 'old'"):
        simulate(cluster, trace)
    with pytest.raises(InvalidInputError, match="more than one job 'new'"):
        simulate(cluster, trace * 2, remaining=1)


@pytest.mark.parametrize(("at", "run"), [(-1, 1), (math.nan, 1), (math.inf, 1), (0, -1), (0, "1h")])
def test_bad_times(at, run):
    with pytest.raises(InvalidInputError):
        Arrival(job("w", "a", 1), at, run)


@pytest.mark.parametrize("name", ["baseline", "large", "mixed", "mixed-fair", "fleet"])
def test_kueues_digest(name):
    _, result = replay.timed(*replays.recorded(name))
    assert replays.digest(result) == replays.REFERENCE[name]["digest"]


@pytest.mark.parametrize("options", [{}, {"provisioning": 1}, {"checkpoint": 1}])
def test_jumping_over_a_loop_changes_nothing(options):
    """The loop outlasts a bystander, and then an arrival ends it."""
    cluster = looping().add(ClusterQueue("other", {"cpu": {"cpu": 1}}, cohort="c"))
    trace = [
        Arrival(Workload("bystander", {"cpu": 1}, "other"), 0.5, 301),
        Arrival(job("rescue", "a", 4, priority=9), 700, 5000),
    ]
    with mock.patch.object(player, "run_cycle", wraps=player.run_cycle) as run_cycle:
        jumped = simulate(cluster, trace, remaining=1000, requeue_delay=2, **options)
        few = run_cycle.call_count
        with mock.patch.object(player.RepeatWatch, "look", return_value=None):
            stepped = simulate(cluster, trace, remaining=1000, requeue_delay=2, **options)
    assert jumped == stepped
    assert max(each.preemptions for each in jumped.jobs) > 100
    assert "checkpoint" in options or few < run_cycle.call_count / 4


def test_a_loop_is_not_endless_however_long_it_waits_for_an_arrival():
    rescue = Arrival(job("rescue", "a", 4, priority=9), 100_000, 5000)
    result = simulate(looping(), [rescue], remaining=1000, requeue_delay=2)
    assert result.jobs[0].started == 100_000
    assert max(each.preemptions for each in result.jobs) > 20_000


def test_a_loop_too_long_to_record_is_refused():
    late = Arrival(job("late", "a", 1), 10**9, 1)
    with pytest.raises(InvalidInputError, match="preempt each other more than 3,000,000 times"):
        simulate(looping(), [late], remaining=1000, requeue_delay=2)
