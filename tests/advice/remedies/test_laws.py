"""Every remedy works, and none could be smaller. The judge is `predict` on the cluster really changed."""

import pickle

import attrs
from hypothesis import event, given, settings
from hypothesis import strategies as st

from accelsched import advice, quota, strategies
from accelsched.gang import Gang, Taint
from accelsched.quota._config import each_quota
from accelsched.quota._whatif.sandbox import Place, Sandbox
from accelsched.quota._whatif.trial import Trials
from accelsched.resources import Quantity

CLASSES = {"low": 1, "normal": 2, "high": 3, "urgent": 9}
STARTS = quota.Admit | quota.Preempt


@st.composite
def cases(draw):
    """A cluster in which some are parked, and a job that is often too large or has other mistakes."""
    cluster = draw(strategies.clusters(allow_overcommit=True))
    if draw(st.booleans()):
        cluster = quota.schedule(cluster).cluster
    job = draw(strategies.workloads(cluster))
    queue = cluster.queues[job.queue]
    more = draw(st.sampled_from((0, 2, 5, 12)))
    first, *rest = job.gang.groups
    first = attrs.evolve(first, count=first.count + more)
    mistakes = draw(st.sets(st.sampled_from(["taint", "label", "uncovered", "selector", "stop"]), max_size=2))
    for flavor in cluster.flavors.values():
        if "taint" in mistakes and draw(st.booleans()):
            flavor = attrs.evolve(flavor, node_taints=[Taint(flavor.name), Taint("gpu", "yes")])
        if "label" in mistakes:
            flavor = attrs.evolve(flavor, node_labels={"pool": flavor.name})
        cluster = cluster.replace(flavor)
    if "uncovered" in mistakes:
        first = attrs.evolve(first, pod={**first.pod.requests, "ephemeral-storage": "1500Mi"})
    if "label" in mistakes:
        pool = draw(st.sampled_from(["spot", "typo"]))
        first = attrs.evolve(first, pod=attrs.evolve(first.pod, node_selector={"pool": pool}))
    if "selector" in mistakes:
        queue = attrs.evolve(queue, namespace_selector=None)
    if "stop" in mistakes:
        queue = attrs.evolve(queue, stop_policy="Hold")
    local = [quota.LocalQueue(name, name, namespace="ml") for name in cluster.queues]
    cluster = cluster.replace(queue).add(*local) if mistakes or draw(st.booleans()) else cluster
    job = attrs.evolve(job, gang=Gang([first, *rest]), namespace="ml" if cluster.local_queues else None)
    return cluster.submit(job) if draw(st.booleans()) else cluster, job


def lesser(change, job):
    """The change, a unit less in each way that it can be."""
    match change:
        case advice.Shrink(count=count, was=was) if count + 1 < was:
            yield attrs.evolve(change, count=count + 1)
        case advice.RaisePriority(priority=priority):
            yield from (advice.RaisePriority(*e) for e in CLASSES.items() if job.priority < e[1] < priority)
        case advice.RaiseQuota(to=to):
            for name, amount in to.items():
                assert amount > change.was[name]
                assert str(change.unit[name]) in ("1", "1Mi")
                yield attrs.evolve(change, to=to | {name: amount - change.unit[name]})
        case advice.Finish(keys):
            yield from (advice.Finish(tuple(each for each in keys if each != key)) for key in keys)


@settings(max_examples=max(120, settings().max_examples))
@given(cases())
def test_every_remedy_works_and_fails_with_a_unit_less(case):
    cluster, job = case
    before = quota.predict(cluster, job)
    found = advice.remedies(cluster, job, priority_classes=CLASSES)
    event(f"{type(before).__name__}, remedies: {bool(found)}")
    assert not (found and isinstance(before, STARTS))
    assert len(set(found)) == len(found)
    assert pickle.loads(pickle.dumps(found)) == found
    for remedy in found:
        assert quota.predict(*remedy.apply(cluster, job)) == remedy.decision
        waits = isinstance(remedy.decision, quota.Wait)
        assert isinstance(before, quota.Never) if waits else isinstance(remedy.decision, STARTS)
        for index, change in enumerate(remedy.changes):
            event(type(change).__name__ + getattr(change, "field", ""))
            for less in lesser(change, job):
                changes = (*remedy.changes[:index], less, *remedy.changes[index + 1 :])
                decision = quota.predict(*attrs.evolve(remedy, changes=changes).apply(cluster, job))
                assert isinstance(decision, quota.Never) if waits else not isinstance(decision, STARTS)
    assert quota.predict(cluster, job) == before


@given(cases(), st.data())
def test_a_sandbox_answers_as_the_changed_cluster_does(case, data):
    cluster, job = case
    tree = cluster._state.hierarchy.queues[job.queue].tree.blueprint
    sandbox = Sandbox(cluster, job, job.queue)
    owners = [each for each in (*tree.queues, *tree.cohorts) if each.resource_groups]
    for _ in range(3):
        owner = data.draw(st.sampled_from(owners))
        flavor, resource, old = data.draw(st.sampled_from(list(each_quota(owner.resource_groups))))
        new = attrs.evolve(old, nominal=old.nominal + Quantity.of(data.draw(st.integers(1, 30))))
        is_cohort = isinstance(owner, quota.Cohort)
        change = advice.RaiseQuota(
            "nominal", owner.name, flavor, {resource: new.nominal}, {}, is_cohort=is_cohort
        )
        expected = quota.predict(change.apply(cluster), job)
        expected = expected if isinstance(expected, STARTS) else None
        assert (
            Trials().start(
                sandbox.with_quotas({Place(owner.name, is_cohort, flavor, resource): new}), sandbox.workload
            )
            == expected
        )
        assert Trials().start(change.apply(cluster), job) == expected
