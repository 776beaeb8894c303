"""An elastic job grows by a new workload, a slice, that takes the place of the one that runs.

The new slice must keep the old one's flavors, and needs only the quota that the old one does not hold. On
the nodes, all of it must fit beside the old one. The old slice ends when the new one is admitted.
"""

from collections import Counter

from accelsched.quota._engine.entry import Entry, Run
from accelsched.quota._engine.plans.booking import held_amounts
from accelsched.quota._engine.plans.plan import Option, Plan, Scan
from accelsched.quota._engine.preemption.candidates import Snapshot
from accelsched.quota._obstacles import Obstacle


class SlicePlan(Plan):
    """A plan whose scans keep to the old slice's flavors, and charge only the difference."""

    __slots__ = ("old",)

    def __init__(self, whole: Plan, old: Run) -> None:
        super().__init__(whole.queue, whole.open)
        self.old = old
        self.scans = tuple(self._beyond(old, scan) for scan in self.scans)

    def _beyond(self, old: Run, scan: Scan) -> Scan:
        pod_set = self.demand.pod_sets[scan.pod_set]
        names = {self.demand.gang.groups[member].name for member in pod_set.members}
        groups = tuple(group for group in old.booking.assignment.groups if group.name in names)
        held = Counter(dict(held_amounts(old.workload, groups)))
        flavor_of = {resource: flavor for flavor, resource in held}
        options, refusals = [], list(scan.refusals)
        for option in scan.options:
            if all(flavor_of.get(cell.pair[1], option.flavor) == option.flavor for cell, _ in option.charges):
                charges = tuple((cell, amount - held[cell.pair]) for cell, amount in option.charges)
                options.append(Option(option.flavor, option.position, 0, charges))
            else:
                refusals.append(Obstacle("slice-keeps-flavor", option.flavor, pod_set.name))
        return Scan(scan.pod_set, tuple(options), tuple(refusals))


def slice_plan(snapshot: Snapshot, entry: Entry, plan: Plan) -> Plan:
    """The plan for a workload that replaces another. If that no longer runs, it is the plan as given."""
    running = snapshot.by_queue[entry.queue.slot].running
    old = next((run for run in running if run.key == entry.workload.replaces), None)
    return plan if old is None else SlicePlan(plan, old)
