import math
import pickle

import pytest

from accelsched.errors import InvalidInputError
from accelsched.quota import (
    AdmissionCheck,
    AdmissionFairSharing,
    Arrival,
    Cluster,
    LocalQueue,
    Preemption,
    Settings,
    decide,
    schedule,
    settle,
    simulate,
)
from tests.quota.building import job, queue, running

SETTINGS = Settings(admission_fair_sharing=AdmissionFairSharing(20, 5))
# What a running Kueue wrote, with the settings above, for 4 GPUs admitted at 7.39 s and freed at 38.57 s.
RECORDED = {
    12.36: 1.650242, 17.38: 2.024781, 22.4: 2.340128, 27.45: 2.605508, 32.43: 2.827757, 37.52: 3.01739,
    42.64: 2.530996, 47.6: 2.126141, 52.61: 1.787016, 57.75: 1.498653, 62.66: 1.260041, 67.73: 1.059414,
    72.7: 0.890672,
}  # fmt: skip


def shared(gpus, red=0, blue=0, cluster_options=(), **options):
    local_queues = [
        LocalQueue("red", "a", consumed={"gpu": red}),
        LocalQueue("blue", "a", consumed={"gpu": blue}),
    ]
    queues = [queue("a", gpus, usage_based=True, **options)]
    return Cluster(queues, local_queues=local_queues, settings=SETTINGS, **dict(cluster_options))


def of(local, name, gpus, **options):
    return job(name, local, gpus, namespace="default", **options)


def consumed(cluster, name="red"):
    return float(cluster.status().local_queues[f"default/{name}"].consumed["gpu"])


def order(cluster, *workloads):
    return [step.workload.removeprefix("default/") for step in settle(cluster.submit(*workloads)).steps]


def test_usage_comes_before_priority_and_each_admission_adds_to_it():
    jobs = [of("red", "r1", 4, priority=9), of("blue", "b1", 4), of("blue", "b2", 4)]
    assert order(shared(12, red=0.3), *jobs) == ["b1", "r1", "b2"]
    assert order(shared(12, red=0.3).replace(Settings()), *jobs) == ["r1", "b1", "b2"]


def test_a_local_queue_of_weight_zero_goes_last():
    cluster = shared(2, blue=99).replace(LocalQueue("red", "a", weight=0))
    assert order(cluster, of("red", "r", 1), of("blue", "b", 1)) == ["b", "r"]


def test_victims_come_from_the_heaviest_local_queue():
    cluster = shared(2, red=1, preemption=Preemption(within_queue="LowerPriority"))
    cluster = running(cluster, of("red", "r", 1, priority=1), of("blue", "b", 1))
    assert [each.workload for each in decide(cluster, of("blue", "new", 1, priority=2)).victims] == [
        "default/r"
    ]


def test_a_penalty_is_open_until_the_checks_pass():
    cluster = shared(3, checks=["c"], cluster_options={"checks": [AdmissionCheck("c")]})
    cluster = schedule(cluster.submit(of("red", "r1", 1)), 1).cluster
    assert order(cluster, of("red", "r2", 1), of("blue", "b", 1)) == ["b", "r2"]
    assert order(cluster.release("default/r1"), of("red", "r2", 1), of("blue", "b", 1)) == ["r2", "b"]
    assert consumed(cluster) == 0
    assert consumed(cluster.mark_admitted("default/r1")) == pytest.approx(1 - 0.5 ** (5 / 20))


def test_the_record_follows_a_running_kueue():
    cluster = schedule(shared(4).sample_usage(2.96).submit(of("red", "r", 4)), 7.39).cluster
    for time, recorded in RECORDED.items():
        if time > 38.57 and cluster.running:
            cluster = cluster.sample_usage(38.57).release("default/r")
        cluster = pickle.loads(pickle.dumps(cluster.sample_usage(time + 0.1)))
        assert consumed(cluster) == pytest.approx(recorded, rel=0.01)


@pytest.mark.parametrize(("factor", "first"), [(0.99, "blue"), (1.01, "red")])
@pytest.mark.parametrize("time", [42.64, 57.75, 72.7])
def test_a_replay_follows_it_too(time, factor, first):
    """Blue's record is set to decay to just under or over red's, which decides who gets the quota."""
    start = 2.96  # The recording's last sample before the admission.
    now = time + 0.1 - start
    cluster = shared(4, blue=RECORDED[time] * factor * 2 ** (now // 5 * 5 / 20))
    trace = [Arrival(of("red", "r", 4), 7.39 - start, 38.57 - 7.39)]
    trace += [Arrival(of(name, name, 4), now, 1) for name in ("red", "blue")]
    assert min(simulate(cluster, trace).jobs[1:], key=lambda each: each.started).workload.name == first


def test_a_sample_alone_can_unblock_a_strict_queue():
    """Red's stuck head is passed once what red runs has made it the heavier."""
    cluster = running(shared(4, blue=3.3, strategy="StrictFIFO"), of("red", "old", 3))
    trace = [Arrival(of("red", "big", 4), 0, 1), Arrival(of("blue", "small", 1), 0, 1)]
    assert [each.started for each in simulate(cluster, trace, remaining=math.inf).jobs[:2]] == [
        None,
        pytest.approx(25),
    ]


def test_records_outlast_a_change_of_quota_but_not_a_new_record():
    cluster = schedule(shared(4).submit(of("red", "r", 4))).cluster
    assert consumed(cluster.replace(queue("a", 8, usage_based=True))) == consumed(cluster) > 0
    assert consumed(cluster.replace(LocalQueue("red", "a", consumed={"gpu": 7}))) == 7


@pytest.mark.parametrize(
    "make",
    [
        lambda: AdmissionFairSharing(-1),
        lambda: AdmissionFairSharing(1, 0),
        lambda: AdmissionFairSharing(1, resource_weights={"cpu": math.nan}),
        lambda: LocalQueue("a", "b", consumed={"cpu": -1}),
    ],
)
def test_bad_values(make):
    with pytest.raises(InvalidInputError):
        make()


def test_a_lead_that_lasts_only_until_the_others_sample_is_enough():
    """Red is sampled at 5 s and blue at 7 s. The replay starts at 3 s."""
    cluster = shared(4, red=1.1, strategy="StrictFIFO").sample_usage(0)
    cluster = cluster.replace(LocalQueue("blue", "a", consumed={"gpu": 1})).sample_usage(2)
    trace = [Arrival(of("blue", "huge", 5), 0, 1), Arrival(of("red", "small", 1), 0, 1)]
    assert simulate(cluster, trace).jobs[1].started == pytest.approx(2)
