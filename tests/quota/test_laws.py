"""The laws of quota.

Drawing a cluster costs more than checking a law on it, so several laws share each cluster.
A law returns whether the cluster met its premise.
"""

import functools
import pickle
from collections import Counter

import attrs
import pytest
from hypothesis import assume, example, given, settings
from hypothesis import strategies as st

from accelsched import quota
from accelsched.resources import Quantity
from accelsched.strategies import clusters, cohort_trees, workloads
from tests.quota.building import steered

ZERO = Quantity(0)


def once(law):
    """For a law that draws nothing more. Hypothesis often gives the same cluster again, with other draws."""
    cached = functools.cache(law)
    return functools.wraps(law)(lambda cluster, data=None: cached(cluster))


def quotas(cluster):
    """Each queue's row of the status, with the quota that it was given."""
    for name, status in cluster.status().queues.items():
        for row in status.usage:
            (flavor,) = (
                f for g in cluster.queues[name].resource_groups for f in g.flavors if f.name == row.flavor
            )
            yield status, row, dict(flavor.resources)[row.resource]


def rebuilt(cluster, arrange=list):
    return quota.Cluster(
        arrange(cluster.queues.values()),
        flavors=arrange(cluster.flavors.values()),
        cohorts=arrange(cluster.cohorts.values()),
        local_queues=arrange(cluster.local_queues.values()),
        settings=cluster.settings,
        running=arrange(cluster.running.values()),
        waiting=arrange(cluster.waiting.values()),
    )


def reserve_then_release_restores_the_state(cluster, data):
    workload = data.draw(workloads(cluster))
    before = cluster.status()
    assignment = quota.decide(cluster.emptied(), workload).assignment
    if assignment is None:
        return False
    after = cluster.reserve(workload, assignment)
    assert after != cluster
    assert after.release(workload.key) == cluster
    assert after.release(workload.key).status() == before == cluster.status()
    return True


@once
def admissions_never_break_a_borrowing_or_lending_limit(cluster):
    cluster = quota.settle(cluster).cluster
    status = cluster.status()
    for queue, row, given_quota in quotas(cluster):
        if given_quota.borrowing_limit is not None:
            assert row.borrowed <= given_quota.borrowing_limit
        if queue.cohort is None:
            assert row.reserved <= row.nominal
        # What a lending limit keeps back is always still there for its owner.
        assert row.available >= row.guaranteed - row.reserved
    for cohort in status.cohorts.values():
        assert cohort.parent or all(row.used <= row.quota for row in cohort.usage)
    return True


def rivals(cluster):
    """A copy of each running or waiting workload, which outranks them all."""
    for each in (*(run.workload for run in cluster.running.values()), *cluster.waiting.values()):
        yield attrs.evolve(each, name="new", priority=4, created=None)


@once
def a_preemptor_fits_once_its_victims_are_gone(cluster):
    decisions = {workload: quota.decide(cluster, workload) for workload in set(rivals(cluster))}
    preemptors = [each for each in decisions.items() if isinstance(each[1], quota.Preempt)]
    for workload, decision in preemptors:
        cleared = cluster.release(*(victim.workload for victim in decision.victims))
        after = cleared.reserve(workload, decision.assignment)
        for _, row, _ in quotas(after):
            assert row.reserved <= row.potential
        for cohort in after.status().cohorts.values():
            assert cohort.parent or all(row.used <= row.quota for row in cohort.usage)
    return bool(preemptors)


@once
def room_in_a_flat_cohort(cluster):
    if len(cluster.cohorts) > 1:
        return False
    rows = [each for each in quotas(cluster) if each[0].cohort]
    for _, row, given_quota in rows:
        peers = [peer for _, peer, _ in rows if (peer.flavor, peer.resource) == (row.flavor, row.resource)]
        groups = cluster.cohorts["cohort-0"].resource_groups
        own = [
            dict(f.resources)[row.resource].nominal for g in groups for f in g.flavors if f.name == row.flavor
        ]
        lendable = sum((peer.nominal - peer.guaranteed for peer in peers), sum(own, ZERO))
        used = sum(
            (max(ZERO, peer.reserved - peer.guaranteed) for peer in peers), min(row.reserved, row.guaranteed)
        )
        assert (row.cohort_requestable, row.cohort_used) == (lendable + row.guaranteed, used)
        room = lendable + row.guaranteed - used
        if given_quota.borrowing_limit is not None:
            room = min(room, row.nominal + given_quota.borrowing_limit - row.reserved)
        assert row.available == max(ZERO, room)
    return True


def input_order_changes_nothing(cluster, data):
    workload, random = data.draw(workloads(cluster)), data.draw(st.randoms(use_true_random=True))
    shuffled = rebuilt(cluster, lambda items: random.sample(list(items), len(list(items))))
    assert shuffled == cluster
    assert quota.decide(shuffled, workload) == quota.decide(cluster, workload)
    assert quota.settle(shuffled, 100).steps == quota.settle(cluster, 100).steps
    return True


@once
def never_means_not_even_on_the_emptied_cluster(cluster):
    decisions = {each: quota.decide(cluster, each) for each in cluster.waiting.values()}
    refused = [each for each in decisions.items() if isinstance(each[1], quota.Wait | quota.Never)]
    for workload, decision in refused:
        alone = quota.decide(cluster.emptied(), workload)
        assert isinstance(decision, quota.Wait) == isinstance(alone, quota.Admit)
        assert decision.reasons
        assert all(map(str, decision.reasons))
    return bool(refused)


@once
def never_is_not_said_of_what_is_admitted_as_the_cluster_stands(cluster):
    fits = [
        key for key, each in cluster.waiting.items() if isinstance(quota.decide(cluster, each), quota.Admit)
    ]
    if not fits:
        return False
    for decisions in quota.forecast(cluster), quota.schedule(cluster).decisions:
        assert not [key for key in fits if isinstance(decisions.get(key), quota.Never)]
    return True


def a_pickled_cluster_goes_on_in_the_same_way(cluster, data):
    for _ in range(data.draw(st.integers(0, 3))):
        cluster = quota.schedule(cluster).cluster
    copy = pickle.loads(pickle.dumps(cluster))
    assert (copy, hash(copy)) == (cluster, hash(cluster))
    assert quota.settle(copy, 100).steps == quota.settle(cluster, 100).steps
    return True


def reconfiguring_equals_building_afresh(cluster, data):
    queue = data.draw(st.sampled_from(list(cluster.queues.values())))
    # The queue gets other quotas, perhaps on other flavors or on one that is missing, and may move.
    flavor = data.draw(st.sampled_from([*cluster.flavors, "missing"]))
    cohort = data.draw(st.sampled_from([*cluster.cohorts, "new", None]))
    changed = cluster.replace(quota.ClusterQueue(queue.name, {flavor: {"cpu": 3}}, cohort=cohort))
    assert changed.status() == rebuilt(changed).status()
    assert quota.settle(changed, 100).steps == quota.settle(rebuilt(changed), 100).steps
    assert changed.running == cluster.running
    assert cluster.remove(queue).add(queue).status() == cluster.status()
    return True


@once
def a_forecast_is_each_prediction(cluster):
    for key, decision in quota.forecast(cluster).items():
        assert quota.predict(cluster, cluster.waiting[key]) == decision
    return True


@once
def settling_is_scheduling_until_no_cycle_is_due(cluster):
    settled = quota.settle(cluster, 100)
    if settled.endless:
        return False
    now, due = 100, True
    while due:
        cycle = quota.schedule(cluster, now)
        victims = [key for key, each in cycle.cluster.running.items() if each.evicted]
        cluster, now, due = cycle.cluster.requeue(*victims), now + 1, cycle.due or bool(victims)
    assert cluster.running == settled.cluster.running
    assert cluster.waiting == settled.cluster.waiting
    return True


USUALLY_MET = [
    reserve_then_release_restores_the_state,
    admissions_never_break_a_borrowing_or_lending_limit,
    input_order_changes_nothing,
    a_pickled_cluster_goes_on_in_the_same_way,
    reconfiguring_equals_building_afresh,
    a_forecast_is_each_prediction,
    settling_is_scheduling_until_no_cycle_is_due,
]
SOMETIMES_MET = [
    a_preemptor_fits_once_its_victims_are_gone,
    room_in_a_flat_cohort,
    never_means_not_even_on_the_emptied_cluster,
    never_is_not_said_of_what_is_admitted_as_the_cluster_stands,
]


@pytest.mark.parametrize(("laws", "factor"), [(USUALLY_MET, 1.2), (SOMETIMES_MET, 3)], ids=["usual", "rarer"])
def test_the_laws_hold(laws, factor):
    """`factor` makes up for the clusters that do not meet a premise."""
    wanted, met = settings().max_examples, Counter()

    @settings(max_examples=int(factor * wanted))
    @given(clusters(cohort_trees() | cohort_trees(usage_order=True), max_waiting=6), st.data())
    def check(cluster, data):
        met.update(law for law in laws if law(cluster, data))

    check()
    assert [law.__name__ for law in laws if met[law] < wanted // 2] == []


@settings(max_examples=settings().max_examples // 2)
@given(clusters(cohort_trees(topology=True), max_waiting=6))
@example(steered())
def test_never_is_not_said_of_what_is_admitted_on_nodes(cluster):
    assume(never_is_not_said_of_what_is_admitted_as_the_cluster_stands(cluster))
