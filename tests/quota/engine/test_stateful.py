"""Any sequence of updates keeps every quota law, and leaves a cluster that equals one built afresh."""

import pickle
from collections import Counter

import attrs
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, precondition, rule

from accelsched import quota
from accelsched.gang import Gang, NodeTree, TaskGroup
from accelsched.strategies import clusters, cohort_trees, workloads
from tests.quota.building import job

BASES = cohort_trees() | cohort_trees(topology=True) | cohort_trees(usage_order=True)


def afresh(cluster):
    parts = ("flavors", "cohorts", "topologies", "nodes", "running", "waiting")
    given = {part: getattr(cluster, part).values() for part in parts}
    status = cluster.status().local_queues
    given["local_queues"] = [
        attrs.evolve(q, consumed=status[key].consumed) for key, q in cluster.local_queues.items()
    ]
    return quota.Cluster(cluster.queues.values(), settings=cluster.settings, **given)


def excess(cluster):
    """How far usage is above each bound that it passes: a queue's, a root cohort's or a node's."""
    status, over = cluster.status(), Counter()
    for queue in status.queues.values():
        for row in queue.usage:
            over[queue.name, row.flavor, row.resource] = (row.reserved - row.potential).nanos
    for cohort in status.cohorts.values():
        for row in () if cohort.parent else cohort.usage:
            over[cohort.name, row.flavor, row.resource] = (row.used - row.quota).nanos
    for topology in cluster.topologies.values():
        tree = NodeTree(topology.levels, cluster.nodes.values())
        for each in cluster.running.values():
            pods = {group.name: group.pod for group in each.workload.gang.groups}
            for group in each.assignment.groups:
                tree = tree.occupy(pods[group.name], group.placement) if group.placement else tree
        for path, free in tree.available().items():
            over.update({(path, name): -amount.nanos for name, amount in free.items()})
    return +over


def check_victims(cluster, preemptor, decision):
    policy = cluster.queues[decision.assignment.queue].preemption
    assert decision.victims
    for victim in decision.victims:
        held = cluster.running[victim.workload]
        own = held.assignment.queue == decision.assignment.queue
        assert own == (victim.reason == "InClusterQueue")
        lead = preemptor.priority - held.workload.priority
        allowed = {
            "Never": False,
            "LowerPriority": lead > 0,
            "LowerOrNewerEqualPriority": lead >= 0,
            "Any": True,
        }
        assert allowed[policy.within_queue if own else policy.reclaim_within_cohort]


class Scheduler(RuleBasedStateMachine):
    """`twin` gets the same updates as `cluster`, but goes through a pickle before each."""

    @initialize(cluster=clusters(BASES, allow_overcommit=True))
    def start(self, cluster):
        self.cluster = self.twin = cluster
        self.keys, self.now = {*cluster.running, *cluster.waiting}, 100

    def update(self, method, *arguments):
        before, status = self.cluster, self.cluster.status()
        self.cluster = getattr(before, method)(*arguments)
        self.twin = getattr(pickle.loads(pickle.dumps(self.twin)), method)(*arguments)
        assert before.status() == status

    def victims(self):
        return [key for key, each in self.cluster.running.items() if each.evicted]

    @rule(data=st.data(), copies=st.integers(1, 3))
    def submit(self, data, copies):
        workload = data.draw(workloads(self.cluster))
        for _ in range(copies):
            self.now += 1
            copy = attrs.evolve(workload, name=f"job-{self.now}", created=self.now)
            self.keys.add(copy.key)
            self.update("submit", copy)

    @rule(data=st.data(), copies=st.integers(1, 3))
    def submit_and_schedule(self, data, copies):
        self.submit(data, copies)
        self.schedule(copies + 1)

    @rule(cycles=st.integers(1, 4))
    def schedule(self, cycles):
        for _ in range(cycles):
            self.cycle()

    def cycle(self):
        self.now += 1
        before, cycle = self.cluster, quota.schedule(self.cluster, self.now)
        other = quota.schedule(pickle.loads(pickle.dumps(self.twin)), self.now)
        assert other == cycle
        self.cluster, self.twin = cycle.cluster, other.cluster
        assert excess(cycle.cluster) <= excess(before)
        admitted, victims = set(), {key for key, each in before.running.items() if each.evicted}
        for key, decision in cycle.decisions.items():
            if isinstance(decision, quota.Admit):
                admitted.add(key)
                assert cycle.cluster.running[key].assignment == decision.assignment
            elif isinstance(decision, quota.Preempt):
                check_victims(before, before.waiting[key], decision)
                victims.update(each.workload for each in decision.victims)
            else:
                alone = quota.decide(before.release(*before.running), before.waiting[key])
                assert isinstance(decision, quota.Wait) == isinstance(alone, quota.Admit)
                assert decision.reasons
                assert all(map(str, decision.reasons))
        assert set(cycle.cluster.running) == {*before.running, *admitted}
        assert set(self.victims()) == victims
        if not cycle.due:
            assert quota.schedule(cycle.cluster).cluster == cycle.cluster

    @precondition(lambda self: self.cluster.running)
    @rule(data=st.data())
    def finish(self, data):
        self.keys.remove(key := data.draw(st.sampled_from(list(self.cluster.running))))
        self.update("release", key)

    @precondition(lambda self: self.keys)
    @rule(data=st.data())
    def cancel(self, data):
        self.keys.remove(key := data.draw(st.sampled_from(sorted(self.keys))))
        self.update("cancel", key)

    @precondition(lambda self: self.cluster.running)
    @rule(data=st.data())
    def requeue(self, data):
        key = data.draw(st.sampled_from(self.victims() or list(self.cluster.running)))
        self.update("requeue", key)
        assert key in self.cluster.waiting

    @rule(other=cohort_trees(), data=st.data())
    def reconfigure(self, other, data):
        items = [*other.queues.values(), *other.cohorts.values(), other.settings, quota.Flavor("spot")]
        item = data.draw(st.sampled_from(items))
        known = {*self.cluster.queues, *self.cluster.cohorts, *self.cluster.flavors}
        running = dict(self.cluster.running)
        if isinstance(item, quota.Settings):
            self.update("replace", item)
        elif item.name not in known:
            self.update("add", item)
        else:
            self.update("remove" if item.name != "queue-0" and data.draw(st.booleans()) else "replace", item)
        assert self.cluster.running == running

    @invariant()
    def no_workload_is_lost_or_doubled(self):
        assert sorted([*self.cluster.running, *self.cluster.waiting]) == sorted(self.keys)

    @invariant()
    def usage_is_the_sum_of_what_runs(self):
        held, over = Counter(), excess(self.cluster)
        for each in self.cluster.running.values():
            for group in each.assignment.groups:
                for resource, flavor in group.flavors.items():
                    held[each.assignment.queue, flavor, resource] += group.usage[resource].nanos
        for name, queue in self.cluster.status().queues.items():
            for row in queue.usage:
                assert row.reserved.nanos == held[name, row.flavor, row.resource]
                assert row.borrowed.nanos == (
                    max(0, (row.reserved - row.nominal).nanos) if queue.cohort else 0
                )
                assert row.available <= row.potential
                assert over or row.available >= row.guaranteed - row.reserved

    @invariant()
    def it_is_like_its_twin_and_like_one_built_afresh(self):
        cluster, fresh = self.cluster, afresh(self.cluster)
        assert (self.twin, hash(self.twin)) == (cluster, hash(cluster))
        assert fresh.status() == cluster.status() == self.twin.status()
        # A cluster built afresh remembers no cycles, so it is asked about a workload that neither has seen.
        for workload in list(cluster.waiting.values())[-2:]:
            probe = attrs.evolve(workload, name="probe", created=self.now + 1)
            assert quota.decide(fresh, probe) == quota.decide(cluster, probe)


TestScheduler = Scheduler.TestCase
TestScheduler.settings = settings(max_examples=settings().max_examples // 6, stateful_step_count=20)


def test_a_pickled_cluster_keeps_its_clock():
    cluster = quota.schedule(
        quota.Cluster([quota.ClusterQueue("a", {"f": {"gpu": 1}})], waiting=[job("old", "a", 1)])
    ).cluster.release("old")
    copy = pickle.loads(pickle.dumps(cluster))
    assert quota.schedule(copy.submit(job("new", "a", 1))) == quota.schedule(
        cluster.submit(job("new", "a", 1))
    )


def test_a_cluster_that_is_pickled_between_cycles_comes_to_rest():
    queue = quota.ClusterQueue("a", {"f": {"cpu": 1}, "g": {"cpu": 1}}, strategy="StrictFIFO")
    gang = Gang([TaskGroup("small", 1, {"cpu": 1}), TaskGroup("large", 1, {"cpu": 3})])
    cycle = copy = quota.schedule(quota.Cluster([queue], waiting=[quota.Workload("w", gang, "a")]))
    for _ in range(10):
        cycle, copy = quota.schedule(cycle.cluster), quota.schedule(pickle.loads(pickle.dumps(copy.cluster)))
    assert (cycle.due, copy.due) == (False, False)
