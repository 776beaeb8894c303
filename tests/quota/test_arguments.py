"""A call that is slightly wrong names the argument and, where it is plain, what was meant."""

import math
from datetime import datetime, timedelta
from fractions import Fraction

import pytest

from accelsched import quota
from accelsched.errors import InvalidInputError
from accelsched.quota import Arrival, Cluster, ClusterQueue, Cohort, Flavor, Settings, Workload
from tests.quota.building import job, queue

QUEUE, JOB = queue("ml", 8), job("train", "ml", 1)
EMPTY = Cluster([QUEUE])
ADMIT, SETTLED = quota.decide(EMPTY, JOB), quota.settle(EMPTY.submit(JOB))
BUSY = SETTLED.cluster
NOON = datetime(2026, 1, 1, 12)
A_TIME = "must be a number of seconds, not a datetime; give its .timestamp()"
ITS_CLUSTER = "cluster: must be a Cluster, not a Settlement; give its .cluster"
ITS_KEY = "must be text, not a Workload; give its .key"

MISTAKES = [
    (
        lambda: EMPTY.submit([JOB]),
        "workloads: must be given one by one, not a list; unpack them, as in *workloads",
    ),
    (lambda: EMPTY.submit("train"), "workloads: must be a Workload, not 'train'"),
    (lambda: BUSY.release(JOB), f"keys: {ITS_KEY}"),
    (lambda: BUSY.cancel(JOB), f"keys: {ITS_KEY}"),
    (lambda: BUSY.requeue(["train"]), "keys: must be given one by one"),
    (lambda: BUSY.mark_admitted(JOB), f"key: {ITS_KEY}"),
    (
        lambda: EMPTY.reserve(JOB, ADMIT),
        "assignment: must be an Assignment, not an Admit; give its .assignment",
    ),
    (lambda: EMPTY.reserve(JOB, ADMIT.assignment, now=NOON), f"now: {A_TIME}"),
    (lambda: EMPTY.sample_usage(NOON), f"now: {A_TIME}"),
    (lambda: EMPTY.add([Cohort("org")]), "items: must be given one by one"),
    (lambda: EMPTY.replace(JOB), "items: must be a ClusterQueue, a Flavor, "),
    (lambda: EMPTY.remove(Settings(fair_sharing=True)), "items: must be a ClusterQueue, a Flavor, "),
    (lambda: EMPTY.reconfigured(QUEUE), "other: must be a Cluster, not a ClusterQueue"),
    (lambda: EMPTY.flavor_in_use(Flavor("gpu")), "name: must be text, not a Flavor; give its .name"),
    (lambda: EMPTY.status().only(queues=[QUEUE]), "queues[0]: must be text, not a ClusterQueue"),
    (lambda: Cluster(QUEUE), "queues: must be a list, not a ClusterQueue; put it in a list"),
    (lambda: Cluster(EMPTY.queues), "queues: must be a list, not a mapping; give its .values()"),
    (lambda: Cluster([QUEUE, Cohort("org")]), "queues[1]: must be a ClusterQueue, not a Cohort"),
    (lambda: Cluster([QUEUE], flavors=["gpu"]), "flavors[0]: must be a Flavor, not 'gpu'"),
    (lambda: Cluster([QUEUE], running=[JOB]), "running[0]: must be a Reservation, not a Workload"),
    (lambda: Cluster([QUEUE], settings=None), "settings: must be a Settings, not None"),
    (lambda: quota.decide(JOB, EMPTY), "cluster: must be a Cluster, not a Workload"),
    (lambda: quota.predict(EMPTY, "train"), "workload: must be a Workload, not 'train'"),
    (lambda: quota.schedule(EMPTY, NOON), f"now: {A_TIME}"),
    (lambda: quota.settle(EMPTY, math.nan), "now: must be a number of seconds, not nan"),
    (lambda: quota.schedule(SETTLED), ITS_CLUSTER),
    (lambda: quota.forecast(SETTLED), ITS_CLUSTER),
    (lambda: quota.start_times(SETTLED), ITS_CLUSTER),
    (lambda: quota.store_cluster(SETTLED), ITS_CLUSTER),
    (lambda: quota.simulate(SETTLED, []), ITS_CLUSTER),
    (lambda: quota.simulate(EMPTY, [JOB]), "trace[0]: must be an Arrival, not a Workload"),
    (lambda: quota.simulate(EMPTY, "jobs.csv"), "trace: must be a list, not 'jobs.csv'"),
    (lambda: quota.compare(EMPTY, QUEUE), "changed: must be a Cluster, not a ClusterQueue"),
    (lambda: quota.start_times(EMPTY, history=[JOB]), "history[0]: must be an Arrival, not a Workload"),
    (lambda: quota.summarize(EMPTY), "replay: must be a Replay, not a Cluster"),
    (lambda: quota.timelines(EMPTY), "replay: must be a Replay, not a Cluster"),
    (
        lambda: quota.deadline(BUSY.running["train"], BUSY),
        "settings: must be a Settings, not a Cluster; give",
    ),
    (lambda: Arrival("train", 0, 1), "workload: must be a Workload, not 'train'"),
    (lambda: job("train", "ml", 1, created=NOON), f"created: {A_TIME}"),
    (lambda: job("train", QUEUE, 1), "queue: must be text, not a ClusterQueue; give its .name"),
    (lambda: Workload("train", "ml", {"gpu": 1}), "gang: must be a Gang, or one pod's requests"),
    (lambda: quota.Reservation(JOB, ADMIT.assignment, since=NOON), f"since: {A_TIME}"),
    (lambda: quota.Timers(requeue_at=NOON), f"requeue_at: {A_TIME}"),
    (lambda: ClusterQueue("ml", {"gpu": 8}), "resource_groups[gpu]: must be a mapping, not 8; quotas go by"),
    (
        lambda: queue("ml", 8, cohort=Cohort("org")),
        "cohort: must be text or None, not a Cohort; give its .name",
    ),
    (lambda: queue("ml", 8, preemption="Any"), "preemption: must be a Preemption, not 'Any'"),
    (lambda: queue("ml", 8, namespace_selector={}), "namespace_selector: must be a LabelSelector or None"),
    (lambda: quota.LocalQueue("main", QUEUE), "cluster_queue: must be text, not a ClusterQueue"),
    (lambda: Flavor("gpu", node_labels={"count": 8}), "node_labels[count]: must be text, not 8"),
    (
        lambda: Settings(admission_fair_sharing=True),
        "admission_fair_sharing: must be an AdmissionFairSharing",
    ),
]


@pytest.mark.parametrize(("call", "message"), MISTAKES)
def test_a_wrong_type_is_named(call, message):
    with pytest.raises(InvalidInputError) as raised:
        call()
    assert (raised.value.code, str(raised.value)[: len(message)]) == ("wrong-type", message)


def test_a_wrong_value_is_named():
    with pytest.raises(InvalidInputError, match=r"^remaining: .* is not a number of seconds"):
        quota.simulate(BUSY, [], remaining=timedelta(hours=1))
    with pytest.raises(InvalidInputError, match="did you mean 'quota-only'"):
        Settings(without_nodes="quota_only")


def test_a_lone_name_is_not_its_letters():
    assert queue("ml", 8, checks="provisioning").checks == (quota.CheckRule("provisioning"),)
    assert Settings(fair_sharing="LessThanInitialShare").fair_sharing == ("LessThanInitialShare",)


def test_any_iterable_and_any_real_number_will_do():
    cluster = Cluster(iter([QUEUE]), cohorts={}, waiting=(each for each in [JOB]))
    assert quota.schedule(cluster, Fraction(-3, 2)).cluster.running["train"].since == -1.5
    assert list(quota.start_times(cluster, cluster.waiting)) == ["train"]
