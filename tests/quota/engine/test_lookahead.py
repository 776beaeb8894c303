"""The engine's shortcuts change nothing: busy clusters go as they do when `schedule` is driven by hand."""

import math
import random
from contextlib import contextmanager
from unittest import mock

import attrs
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from accelsched import quota
from accelsched.gang import Gang, Node, PodShape, TaskGroup, Topology
from accelsched.quota._engine import cycle, lookahead, queue_flavors
from accelsched.quota._engine.assignment import flavor_scan
from accelsched.quota._engine.preemption import fair
from accelsched.quota._whatif.newcomers import predict_each
from tests.quota.building import job, queue

FUNGIBILITIES = [
    *[quota.Fungibility()] * 3,
    quota.Fungibility(when_can_preempt="MayStopSearch"),
    quota.Fungibility(when_can_borrow="TryNextFlavor"),
    quota.Fungibility(when_can_borrow="TryNextFlavor", preference="PreemptionOverBorrowing"),
]
STRATEGIES = [True, True, ["LessThanInitialShare"], ["LessThanOrEqualToFinalShare"]]


@pytest.fixture(autouse=True, scope="module")
def _prove_from_the_first_cycle():
    with mock.patch.object(lookahead, "WORTHWHILE", 0):
        yield


def busy_cluster(rng):
    """Up to six queues in nested cohorts, with two flavors and every kind of limit and policy."""
    resources = rng.choice([["gpu"], ["gpu", "cpu"], ["gpu", "cpu"], ["gpu", "pods"]])
    with_disk = rng.random() < 0.2

    def quotas(shares):
        def one():
            nominal = rng.choice([0, 2, 4, 4, 6, 8])
            borrowing, lending = rng.choice([None, None, 2, 6]), rng.choice([None, None, None, nominal // 2])
            limits = {"borrowing_limit": borrowing, "lending_limit": lending} if shares else {}
            return quota.Quota(nominal, **limits)

        disks = {flavor: {"disk": one()} for flavor in "cd" * with_disk}
        return {flavor: {name: one() for name in resources} for flavor in "ab"} | disks

    cohorts = []
    for index in range(rng.randint(1, 4)):
        parent = rng.choice(cohorts).name if cohorts else None
        own = quotas(bool(parent)) if rng.random() < 0.3 else ()
        cohorts.append(quota.Cohort(f"c{index}", own, parent=parent, weight=rng.choice([1, 1, 2])))
    queues = []
    for index in range(rng.randint(2, 6)):
        reclaim = rng.choice(["Any", "Any", "Any", "LowerPriority", "Never"])
        preemption = quota.Preemption(
            within_queue=rng.choice(["Never", "LowerPriority", "LowerPriority", "LowerOrNewerEqualPriority"]),
            reclaim_within_cohort=reclaim,
            borrow_within_cohort="LowerPriority" if reclaim != "Never" and rng.random() < 0.2 else "Never",
        )
        queues.append(
            quota.ClusterQueue(
                f"q{index}",
                quotas(True),
                cohort=rng.choice(cohorts).name,
                strategy="StrictFIFO" if rng.random() < 0.15 else "BestEffortFIFO",
                preemption=preemption,
                fungibility=rng.choice(FUNGIBILITIES),
                weight=rng.choice([1, 1, 1, 2, 0]),
            )
        )
    flavors = [quota.Flavor(name, node_labels={"pool": name}) for name in "ab"]
    flavors += [quota.Flavor(name) for name in "cd" * with_disk]
    nodes = []
    if not with_disk and rng.random() < 0.25:
        flavors = [quota.Flavor(name, node_labels={"pool": name}, topology="hosts") for name in "ab"]
        for index in range(rng.randint(4, 10)):
            labels = {
                "pool": "ab"[index % 2],
                "rack": f"r{index // 4}",
                "kubernetes.io/hostname": f"n{index}",
            }
            nodes.append(Node(f"n{index}", {"gpu": 4, "cpu": 6}, labels=labels))
    cluster = quota.Cluster(
        queues,
        flavors=flavors,
        cohorts=cohorts,
        topologies=[Topology("hosts", ["rack", "kubernetes.io/hostname"])],
        nodes=nodes,
        settings=quota.Settings(fair_sharing=rng.random() < 0.5 and rng.choice(STRATEGIES)),
    )
    return cluster, [name for name in resources if name != "pods"] + ["disk"] * with_disk


def busy_trace(rng, cluster, resources, jobs):
    def group(name, shrinks):
        selector = rng.choice([{}, {"pool": "a"}, {"pool": "b"}])
        pod = PodShape({each: rng.choice([1, 1, 2, 3]) for each in resources}, node_selector=selector)
        count = rng.choice([1, 1, 2, 3])
        return TaskGroup(name, count, pod, min_count=1 if shrinks else None)

    gangs = [
        Gang([group("main", rng.random() < 0.15), *([group("side", False)] if rng.random() < 0.15 else [])])
        for _ in range(12)
    ]
    return [
        quota.Arrival(
            quota.Workload(
                f"j{index}",
                rng.choice(gangs),
                rng.choice(list(cluster.queues)),
                priority=rng.choice([0, 0, 1, 2]),
                created=1 + index,
            ),
            at,
            rng.randint(2, 12),
        )
        for index, at in enumerate(sorted(rng.randrange(8) for _ in range(jobs)))
    ]


@contextmanager
def without_bounds():
    """Let every search for victims run in full, and on the whole demand."""
    with (
        mock.patch.object(fair, "reach", return_value=math.inf),
        mock.patch.object(flavor_scan, "is_futile", return_value=False),
        mock.patch.object(flavor_scan, "without_ample", lambda usage, demand: demand),
    ):
        yield


def replayed_by_hand(cluster, trace, delay, end):
    """Every start of every job, and the number of heads."""
    needs = {each.workload.key: each.run for each in trace}
    starts, heads = {key: [] for key in needs}, 0
    coming = [(each.at, each.workload) for each in trace]
    for now in range(end + 1):
        ended = [key for key in cluster.running if starts[key][-1][0] + needs[key] == now]
        cluster = cluster.release(*ended).submit(*(workload for at, workload in coming if at == now))
        while any(tree.due for tree in cluster._state.trees.values()):
            result = quota.schedule(cluster, 1 + now)
            heads += sum(len(tree.offering) for tree in cluster._state.trees.values() if tree.due)
            cluster = result.cluster
            for key, held in cluster.running.items():
                if key in result.decisions:
                    starts[key].append((now, held.assignment))
                if held.evicted:
                    coming.append((now + delay, held.workload))
                    cluster = cluster.release(key)
    return starts, heads


def check_replay(seed, jobs=40):
    rng = random.Random(seed)
    cluster, resources = busy_cluster(rng)
    trace, delay = busy_trace(rng, cluster, resources, jobs), rng.randint(1, 3)
    replay = quota.simulate(cluster, trace, requeue_delay=delay)
    if not replay.endless:
        with without_bounds():
            starts, heads = replayed_by_hand(cluster, trace, delay, int(replay.end))
        assert starts == {
            each.workload.key: [(stint.start, stint.assignment) for stint in each.stints]
            for each in replay.jobs
        }
        assert replay.heads_tried == heads


def check_settle(seed, jobs=40):
    rng = random.Random(seed)
    cluster, resources = busy_cluster(rng)
    workloads = [each.workload for each in busy_trace(rng, cluster, resources, jobs)]
    cluster = quota.settle(cluster.submit(*workloads[: jobs // 3])).cluster.submit(*workloads[jobs // 3 :])
    settled = quota.settle(cluster, 1000)
    steps, number, due = [], 0, not settled.endless
    while due:
        number += 1
        with without_bounds():
            result = quota.schedule(cluster, 999 + number)
        granted = [
            each for each in result.decisions.items() if isinstance(each[1], quota.Admit | quota.Preempt)
        ]
        steps += [quota.Step(number, *each) for each in granted]
        victims = [key for key, held in result.cluster.running.items() if held.evicted]
        cluster, due = result.cluster.requeue(*victims), result.due or bool(victims)
    if not settled.endless:
        assert (settled.steps, settled.cluster) == (tuple(steps), cluster)


@settings(max_examples=25)
@given(st.integers(0, 2**32))
def test_a_replay_with_a_backlog_equals_driving_schedule_by_hand(seed):
    check_replay(seed)


@settings(max_examples=40)
@given(st.integers(0, 2**32))
def test_settling_a_backlog_equals_driving_schedule_by_hand(seed):
    check_settle(seed)


@settings(max_examples=40)
@given(st.integers(0, 2**32))
def test_newcomers_that_share_a_run_get_what_predict_gives_each(seed):
    rng = random.Random(seed)
    cluster, resources = busy_cluster(rng)
    workloads = [each.workload for each in busy_trace(rng, cluster, resources, 36)]
    cluster = quota.settle(cluster.submit(*workloads[:10])).cluster.submit(*workloads[10:30])
    new = [attrs.evolve(each, created=None) for each in workloads[30:]]
    expected = {**quota.forecast(cluster), **{each.key: quota.predict(cluster, each) for each in new}}
    if all(getattr(each, "cause", "") != "EndlessPreemption" for each in expected.values()):
        assert predict_each(cluster, cluster.waiting, new) == expected


@settings(max_examples=25)
@given(st.integers(0, 2**32))
def test_queues_that_share_their_flavors_decide_as_those_that_do_not(seed):
    def forecast():
        rng = random.Random(seed)
        cluster, resources = busy_cluster(rng)
        return quota.forecast(cluster.submit(*(e.workload for e in busy_trace(rng, cluster, resources, 30))))

    shared = forecast()
    with mock.patch.object(queue_flavors, "_shared", queue_flavors.QueueFlavors):
        assert forecast() == shared


def test_a_backlog_that_cannot_start_is_counted_but_not_tried():
    cluster = quota.Cluster([queue("q", 100)])
    trace = [quota.Arrival(job("service", "q", 99), 0, 1000)]
    trace += [quota.Arrival(job(f"large-{size}", "q", size), 1, 1) for size in range(2, 52)]
    trace += [quota.Arrival(job(f"small-{at}", "q", 1), at, 1) for at in range(2, 202, 2)]
    with mock.patch.object(cycle, "nominate", wraps=cycle.nominate) as nominate:
        replay = quota.simulate(cluster, trace)
    assert replay.heads_tried > 5000
    assert nominate.call_count < 2 * len(trace)
