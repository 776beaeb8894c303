"""An elastic job grows by a workload that replaces the one that runs."""

from hypothesis import given
from hypothesis import strategies as st

from accelsched.gang import Gang, TaskGroup
from accelsched.quota import (
    Admit,
    Arrival,
    Cluster,
    ClusterQueue,
    Never,
    Preempt,
    Preemption,
    Wait,
    Workload,
    predict,
    settle,
    simulate,
)


def pods(name, count, **fields):
    return Workload(name, Gang([TaskGroup("main", count, {"gpu": 1})]), "q", **fields)


def running(*workloads, quota=None):
    queue = ClusterQueue("q", quota or {"a": {"gpu": 8}}, preemption=Preemption(within_queue="LowerPriority"))
    return settle(Cluster([queue]).submit(*workloads)).cluster


@given(st.integers(1, 4), st.integers(0, 4), st.integers(1, 8))
def test_it_needs_only_the_difference_and_ends_the_old_slice(old, other, more):
    new = pods("new", old + more, replaces="old")
    cluster = running(pods("old", old), pods("other", other))
    expected = Admit if old + more + other <= 8 else Wait if old + more <= 8 else Never
    assert type(predict(cluster, new)) is expected
    after = settle(cluster.submit(new)).cluster
    assert set(after.running) == {"other", "new" if expected is Admit else "old"}
    left = 8 - other - (old + more if expected is Admit else old)
    assert [type(predict(after, pods("next", left + over))) is Admit for over in (0, 1)] == [True, False]


def test_it_keeps_its_flavor():
    cluster = running(pods("old", 4), pods("other", 4), quota={"a": {"gpu": 8}, "b": {"gpu": 8}})
    decision = predict(cluster, pods("new", 5, replaces="old"))
    assert isinstance(decision, Wait)
    assert "keeps the flavor it has" in "".join(map(str, decision.reasons))


def test_it_preempts_only_for_the_difference():
    cluster = running(pods("old", 4, priority=9), pods("low", 2), pods("mid", 2, priority=1))
    decision = predict(cluster, pods("new", 6, priority=9, replaces="old"))
    assert isinstance(decision, Preempt)
    assert [each.workload for each in decision.victims] == ["low"]


def test_once_the_old_slice_is_gone_it_needs_all_its_quota():
    cluster = running(pods("other", 4))
    assert isinstance(predict(cluster, pods("new", 5, replaces="old")), Wait)


def test_a_replay_ends_the_old_slice():
    arrivals = [
        Arrival(pods("old", 4), 0, 100),
        Arrival(pods("new", 8, replaces="old"), 10, 5),
    ]
    jobs = simulate(running(), arrivals).jobs
    assert {job.workload.key: (job.fate, job.stints[-1].end) for job in jobs} == {
        "old": ("finished", 10),
        "new": ("finished", 15),
    }
