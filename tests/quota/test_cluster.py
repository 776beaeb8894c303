import attrs
import pytest

from accelsched.errors import InvalidInputError
from accelsched.quota import (
    AdmissionCheck,
    Cluster,
    ClusterQueue,
    Cohort,
    Flavor,
    LocalQueue,
    Quota,
    decide,
    schedule,
)
from accelsched.resources import Quantity
from tests.quota.building import job, queue, running

q = Quantity.of


def kinds(cluster, name="a"):
    return [problem.kind for problem in cluster.status().queues[name].problems]


def test_a_queue_reports_all_its_problems():
    broken = queue("a", 1, cohort="x", terminating=True, stop_policy="Hold", checks=["gone", "off"])
    cohorts = [Cohort("x", parent="y"), Cohort("y", parent="x")]
    cluster = Cluster([broken], flavors=[], cohorts=cohorts, checks=[AdmissionCheck("off", active=False)])
    assert kinds(cluster) == [
        "queue-terminating",
        "queue-stopped",
        "flavor-missing",
        "check-missing",
        "check-inactive",
        "cohort-cycle",
    ]
    mended = cluster.add(Flavor("gpu"), AdmissionCheck("gone")).replace(AdmissionCheck("off"), Cohort("y"))
    assert kinds(mended) == ["queue-terminating", "queue-stopped"]


def test_reserved_becomes_admitted_and_ready():
    local = LocalQueue("main", "a", namespace="ml")
    cluster = Cluster([queue("a", 4, checks=["c"])], checks=[AdmissionCheck("c")], local_queues=[local])
    workload = job("w", "main", 3, namespace="ml")
    assert decide(cluster, workload).checks == ("c",)
    cluster = running(cluster, workload)
    (row,) = cluster.status().queues["a"].usage
    assert (row.reserved, row.admitted, cluster.not_ready()) == (q(3), q(0), ("ml/w",))
    cluster = cluster.mark_admitted("ml/w").mark_pods_ready("ml/w")
    assert cluster.status().local_queues["ml/main"].admitted_usage == {"gpu": {"gpu": q(3)}}
    assert cluster.not_ready() == ()


def test_a_lower_quota_keeps_running_workloads():
    cluster = running(Cluster([queue("a", 8, cohort="c"), queue("b", 0, cohort="c")]), job("w", "a", 6))
    assert not cluster.status().queues["a"].borrows
    status = cluster.replace(queue("a", 2, cohort="c")).status().queues["a"]
    assert (status.borrows, status.usage[0].borrowed, status.usage[0].available) == (True, q(4), q(0))


def test_usage_on_a_dropped_flavor_still_counts_in_the_cohort():
    cluster = running(Cluster([queue("a", 4, cohort="c"), queue("b", 4, cohort="c")]), job("w", "a", 6))
    cluster = cluster.add(Flavor("cpu")).replace(ClusterQueue("a", {"cpu": {"cpu": 1}}, cohort="c"))
    assert cluster.status().queues["b"].usage[0].available == q(0)
    assert cluster.release("w").status().queues["b"].usage[0].available == q(4)


def test_a_higher_quota_wakes_parked_workloads():
    cluster = schedule(Cluster([queue("a", 1)], waiting=[job("w", "a", 2)])).cluster
    assert schedule(cluster).decisions == {}
    assert schedule(cluster.add(LocalQueue("other", "a"))).decisions == {}
    assert list(schedule(cluster.replace(queue("a", 2))).cluster.running) == ["w"]


def test_a_workload_waits_for_its_local_queue():
    cluster = Cluster([queue("a", 1)], waiting=[job("w", "main", 1, namespace="default")])
    assert not schedule(cluster).cluster.running
    assert list(schedule(cluster.add(LocalQueue("main", "a"))).cluster.running) == ["default/w"]


def test_one_quota_is_changed():
    before = ClusterQueue("a", {"x": {"gpu": 4, "cpu": 8}, "y": {"gpu": 2, "cpu": 8}}, cohort="c")
    after = before.with_quota("y", "gpu", lending_limit=1)
    assert after == attrs.evolve(
        before, resource_groups={"x": {"gpu": 4, "cpu": 8}, "y": {"gpu": Quota(2, lending_limit=1), "cpu": 8}}
    )
    with pytest.raises(InvalidInputError, match="no quota of 'fpga'"):
        before.with_quota("y", "fpga", nominal=1)


def test_emptied():
    empty = Cluster([queue("a", 4)])
    assert running(empty, job("w", "a", 3)).submit(job("x", "a", 3)).emptied() == empty


def test_flavor_in_use():
    cluster = Cluster([queue("a", 1)]).add(Flavor("spare"))
    assert (cluster.flavor_in_use("gpu"), cluster.flavor_in_use("spare")) == (True, False)
    assert not cluster.remove(cluster.queues["a"]).flavor_in_use("gpu")


@pytest.mark.parametrize(
    ("update", "code"),
    [
        (lambda c: c.add(queue("a", 1)), "duplicate"),
        (lambda c: c.submit(job("w", "a", 1)), "duplicate"),
        (lambda c: c.submit(job("x", "a", 1), job("x", "a", 2)), "duplicate"),
        (lambda c: c.reserve(job("w", "a", 1), c.running["w"].assignment), "duplicate"),
        (
            lambda c: c.reserve(job("x", "a", 1), attrs.evolve(c.running["w"].assignment, queue="b")),
            "not-found",
        ),
        (lambda c: c.replace(queue("b", 1)), "not-found"),
        (lambda c: c.remove(Flavor("b")), "not-found"),
        (lambda c: c.release("x"), "not-found"),
        (lambda c: c.cancel("x"), "not-found"),
        (lambda c: Cluster([queue("a", 1), queue("a", 2)]), "duplicate"),
        (lambda c: c.add(*(Cohort(f"c{i}", parent=f"c{i + 1}") for i in range(500))), "too-deep"),
    ],
)
def test_bad_updates(update, code):
    cluster = running(Cluster([queue("a", 4)]), job("w", "a", 1))
    with pytest.raises(InvalidInputError) as raised:
        update(cluster)
    assert raised.value.code == code


def test_a_queue_reports_all_its_faults():
    with pytest.raises(InvalidInputError) as raised:
        queue("a", Quota(1, lending_limit=2), strategy="FIFO", weight=-1)
    limit = "resource_groups[0].flavors[0].resources[0].lending_limit"
    assert [fault.path for fault in raised.value.faults] == [limit, limit, "strategy", "weight"]


def test_workloads_move_to_a_whole_new_configuration():
    old = running(Cluster([queue("a", 4), queue("gone", 4)]), job("first", "a", 4))
    old = schedule(old.submit(job("second", "a", 4))).cluster
    new = Cluster([queue("a", 8), queue("new", 4)])
    moved = old.reconfigured(new.submit(job("ignored", "new", 1)))
    assert (list(moved.running), list(moved.waiting)) == (["first"], ["second"])
    assert moved.emptied() == new
    assert set(schedule(moved).cluster.running) == {"first", "second"}
