"""The objects that the input points at but lacks, as gaps on the queues and workloads that need them."""

from collections import Counter
from collections.abc import Iterator

import attrs

from accelsched import quota
from accelsched.manifests._inventory.cluster import Setup
from accelsched.manifests._reading.common_fields import KUEUE
from accelsched.quota import Obstacle
from accelsched.quota._internal import each_quota


class Absent:
    """What may exist outside the input.

    Attributes:
        flavors: Plain stand-ins, so that their queues' quota still decides what it can.
        checks: Likewise, active ones.
    """

    def __init__(self, setup: Setup) -> None:
        self._setup = setup
        self._queues = {each.name for each in setup.queues}
        self._local_queues = {each.key: each for each in setup.local_queues}
        self._with_queues = {each.namespace for each in setup.local_queues}
        self._local_names = {each.name for each in setup.local_queues}
        self._roots = setup.roots
        self._partial = self._partial_cohorts()
        wanted = [(queue, name) for queue in setup.queues for name in queue.flavor_names]
        names = self._may_exist("ResourceFlavor", wanted, {each.name for each in setup.flavors})
        self.flavors = {name: quota.Flavor(name) for name in names}
        wanted = [(queue, rule.name) for queue in setup.queues for rule in queue.checks]
        names = self._may_exist("AdmissionCheck", wanted, {each.name for each in setup.checks})
        self.checks = {name: quota.AdmissionCheck(name) for name in names}
        self._topology_of = {each.name: each.topology for each in setup.flavors if each.topology}
        # A queue with a MultiKueue check reports that it is active even without its Topology.
        remote = {each.name for each in setup.checks if each.controller == f"{KUEUE}multikueue"}
        wanted = [
            (queue, self._topology_of[name])
            for queue in setup.queues
            if not (setup.complete.has("Topology") and any(rule.name in remote for rule in queue.checks))
            for name in queue.flavor_names
            if name in self._topology_of
        ]
        self._topologies = self._may_exist("Topology", wanted, {each.name for each in setup.topologies})

    def _may_exist(
        self, kind: str, wanted: list[tuple[quota.ClusterQueue, str]], given: set[str]
    ) -> list[str]:
        """An active queue proves that what it names exists. An inactive one may say that it does not."""
        proven, missed, absent = set(), set(), dict[str, None]()
        for queue, name in wanted:
            if name not in given:
                absent[name] = None
                if (record := self._setup.records.get(queue.name)) and record.is_active:
                    proven.add(name)
                elif record and record.misses(name):
                    missed.add(name)
        is_complete = self._setup.complete.has(kind)
        return [name for name in absent if name in proven or not (is_complete or name in missed)]

    def _partial_cohorts(self) -> set[str]:
        """The cohorts at the top of the trees of which some member or quota seems to be left out.

        One with a single member and no quota would have no purpose.
        """
        if self._setup.complete.has("ClusterQueue") and self._setup.complete.has("Cohort"):
            return set()
        members = Counter(each.cohort for each in self._setup.queues)
        members.update(each.parent for each in self._setup.cohorts)
        with_quota = {each.name for each in self._setup.cohorts if each.resource_groups}
        lone = {root for root in self._roots.values() if members[root] == 1 and root not in with_quota}
        return lone | self._short_of_quota()

    def _short_of_quota(self) -> set[str]:
        """The trees whose queues report more in use than the tree has, or list a resource that it lacks."""
        setup, spare, total = self._setup, Counter[tuple[str, str, str]](), Counter[tuple[str, str]]()
        holders = [(each.cohort, each.resource_groups) for each in setup.queues if each.cohort]
        holders += ((each.name, each.resource_groups) for each in setup.cohorts)
        for cohort, groups in holders:
            for flavor, resource, given in each_quota(groups):
                spare[self._roots[cohort], flavor, resource] += given.nominal.amount(resource)
                total[self._roots[cohort], resource] += given.nominal.amount(resource)
        for queue in setup.queues:
            if queue.cohort and (record := setup.records.get(queue.name)):
                for (flavor, resource), used in record.reserved.items():
                    spare[self._roots[queue.cohort], flavor, resource] -= used.amount(resource)
        overdrawn = {key[0] for key, amount in spare.items() if amount < 0}
        empty = {root for (root, _), amount in total.items() if not amount}
        return overdrawn | (empty - {each.name for each in setup.cohorts})

    def names(self) -> list[str]:
        """The stand-ins, for people."""
        return [
            *(f"ResourceFlavor {each}" for each in self.flavors),
            *(f"AdmissionCheck {each}" for each in self.checks),
        ]

    def of_queue(self, queue: quota.ClusterQueue) -> Iterator[Obstacle]:
        """A cluster queue's gaps."""
        setup, record = self._setup, self._setup.records.get(queue.name)
        topologies = dict.fromkeys(filter(None, map(self._topology_of.get, queue.flavor_names)))
        for name in queue.flavor_names:
            if name in self.flavors:
                yield Obstacle("flavor-absent", name, queue.name)
        for name in topologies:
            if name in self._topologies:
                yield Obstacle("queue-absent", f"Topology {name}", queue.name)
        for rule in queue.checks:
            if rule.name in self.checks and not (record and record.is_active):
                yield Obstacle("check-absent", rule.name, queue.name)
        if (root := self._roots.get(queue.cohort or "")) in self._partial:
            yield Obstacle("cohort-absent", root, queue.name)
        if topologies and setup.lacks_pods:
            yield Obstacle("pods-absent", "the Pods of all namespaces", queue.name)

    def with_gaps(self, workload: quota.Workload, message: str) -> quota.Workload:
        """The workload, with a gap if its queue is absent. `message` is what Kueue has said of it."""
        setup, namespace = self._setup, workload.namespace or ""
        key = f"{namespace}/{workload.queue}"
        if local := self._local_queues.get(key):
            if local.cluster_queue in self._queues:
                return workload
            what, name = "ClusterQueue", local.cluster_queue
            is_settled = key in setup.without_cluster_queue or setup.complete.has(what)
        else:
            what, name = "LocalQueue", f"{namespace}/{workload.queue or 'default'}"
            # Beside the namespace's other queues, or one of this name elsewhere, it is taken for a slip.
            is_slip = namespace in self._with_queues or workload.queue in self._local_names
            is_unnamed = not workload.queue and bool(message)  # A Workload that names none gets no default.
            is_settled = (is_slip and not message) or is_unnamed or setup.complete.has(what, namespace)
        if is_settled or "doesn't exist" in message:
            return workload
        return attrs.evolve(workload, gaps=(*workload.gaps, Obstacle("queue-absent", f"{what} {name}")))
