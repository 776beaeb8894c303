import math
import pickle

import pytest
from hypothesis import given
from hypothesis import strategies as st

from accelsched import quota, strategies
from accelsched.errors import InvalidInputError
from accelsched.quota import Arrival, Cluster, Quota, compare
from tests.quota.building import job, queue, running


def pair(a=4, b=4):
    return Cluster([queue("a", a, cohort="c"), queue("b", b, cohort="c")])


def borrowing():
    return running(pair(), *(job(f"b{n}", "b", 2) for n in range(4)))


def overruns(comparison):
    return [
        (each.kind, each.name, str(each.excess), each.until, each.lenders) for each in comparison.overruns
    ]


LEFT = {"b0": 10, "b1": 20, "b2": 30, "b3": 40}


def test_who_gains_and_who_loses():
    cluster = Cluster([queue("a", 2), queue("b", 1), queue("idle", 1)])
    changed = cluster.replace(queue("a", 1), queue("b", 2))
    trace = [
        Arrival(job(f"{name}{n}", name, 1), 0, run) for name, run in (("a", 10), ("b", 7)) for n in (0, 1)
    ]
    comparison = compare(cluster, changed, iter(trace))
    assert [(each.workload, each.delay) for each in comparison.jobs] == [("a1", 10), ("b1", -7)]
    assert [each.verdict for each in comparison.queues.values()] == ["loses", "gains", "even"]
    assert [each.end for each in comparison.summaries] == [20, 20]
    assert hash(pickle.loads(pickle.dumps(comparison))) == hash(comparison)


def test_a_stuck_job_outweighs_the_time_that_others_save():
    trace = [Arrival(job("big", "a", 2), 0, 100), Arrival(job("small", "a", 1), 1, 1)]
    comparison = compare(Cluster([queue("a", 2)]), Cluster([queue("a", 1)]), trace)
    assert comparison.queues["a"] == quota.QueueChange(sooner=1, later=0, freed=0, stranded=1, delay=-99)
    assert comparison.queues["a"].verdict == "loses"
    assert comparison.jobs[0].delay == math.inf


def test_with_no_trace_it_says_what_changes_at_once():
    cluster = running(pair(), job("b0", "b", 4)).submit(job("x", "b", 4), job("y", "a", 8))
    comparison = compare(cluster, pair(a=Quota(4, lending_limit=0)).submit(job("ignored", "a", 1)))
    [change] = comparison.outcomes
    assert (change.workload, type(change.before), type(change.after)) == ("x", quota.Admit, quota.Wait)
    assert [each.workload.key for each in comparison.after.jobs] == ["b0", "x", "y"]


def test_a_trace_needs_the_times_left():
    with pytest.raises(InvalidInputError, match="yet to run"):
        compare(borrowing(), pair(), [Arrival(job("x", "a", 1), 0, 1)])


@pytest.mark.parametrize(
    ("changed", "expected"),
    [
        (pair(), []),
        (pair(a=Quota(4, lending_limit=1)), [("queue", "b", "3", 20, ("a",))]),
        (pair(b=Quota(4, borrowing_limit=2)), [("queue", "b", "2", 10, ("a",))]),
        (pair(b=0), [("queue", "b", "4", 20, ("a",))]),
        (Cluster([queue("a", 4), queue("b", 4)]), [("queue", "b", "4", 20, ())]),
    ],
)
def test_when_the_lender_has_its_quota_back(changed, expected):
    assert overruns(compare(borrowing(), changed, remaining=LEFT)) == expected


def test_a_cohort_can_be_over_when_no_queue_is():
    cluster = Cluster([queue(name, gpus, cohort="c") for name, gpus in (("a", 8), ("b", 0), ("d", 0))])
    cluster = running(cluster, job("x", "b", 4), job("y", "d", 4))
    changed = cluster.replace(queue("a", Quota(8, lending_limit=4), cohort="c"))
    assert overruns(compare(cluster, changed, remaining={"x": 9, "y": 5})) == [
        ("cohort", "c", "4", 5, ("a",))
    ]
    assert overruns(compare(cluster, changed)) == [("cohort", "c", "4", None, ("a",))]


def test_a_queue_or_flavor_that_is_removed():
    cluster = borrowing().submit(job("x", "b", 1))
    assert compare(cluster, Cluster([queue("a", 4)]), remaining=5).queues["b"].stranded == 1
    moved = Cluster([quota.ClusterQueue("b", {"new": {"gpu": 4}})])
    assert overruns(compare(cluster, moved, remaining=5)) == [("queue", "b", "8", 5, ())]


@pytest.mark.parametrize(("policy", "stranded"), [("Hold", 0), ("HoldAndDrain", 4)])
def test_only_draining_evicts(policy, stranded):
    changed = pair().replace(queue("b", 4, cohort="c", stop_policy=policy))
    assert compare(borrowing(), changed, remaining=5).queues["b"].stranded == stranded


def test_an_unknown_job_neither_gains_nor_loses():
    changed = Cluster([queue("a", 1, unmodelled="MultiKueue")])
    comparison = compare(Cluster([queue("a", 1)]), changed, [Arrival(job("x", "a", 1), 0, 1)])
    assert isinstance(comparison.after.jobs[0].decision, quota.Unknown)
    assert comparison.jobs == ()


def test_progress_covers_both_replays():
    calls = []
    compare(borrowing(), pair(), remaining=LEFT, progress=lambda *figures: calls.append(figures))
    assert calls == sorted(calls)
    assert calls[-1] == (8, 8)


@given(st.data())
def test_no_change_changes_nothing_and_any_change_keeps_every_job(data):
    cluster = data.draw(strategies.clusters(max_running=6))
    same = compare(cluster, cluster, remaining=3)
    assert (same.jobs, same.outcomes, same.overruns) == ((), (), ())
    other = compare(cluster, data.draw(strategies.cohort_trees()), remaining=3)
    assert [each.workload for each in other.after.jobs] == [each.workload for each in same.after.jobs]
    assert other.after.endless or all(each.until is not None and each.until <= 3 for each in other.overruns)
