"""Which flavors a task group may use, whatever their quota."""

from accelsched.gang import TaskGroup
from accelsched.gang._internal import label_requirements, untolerated
from accelsched.quota._config import Flavor
from accelsched.quota._engine.queue_flavors import FlavorGroup, QueueFlavors
from accelsched.quota._obstacles import Obstacle
from accelsched.quota._reasons import Reason, SelectorConflict, Untolerated


def is_placed(group: TaskGroup, queue: QueueFlavors) -> bool:
    """Whether the group goes on a topology: it asks to, or the queue has no other kind of flavor."""
    return queue.topology_only or (group.topology is not None and group.topology.is_explicit)


def mismatch(
    group: TaskGroup, flavor: Flavor, resource_group: FlavorGroup, queue: QueueFlavors
) -> Reason | None:
    """Why the pods cannot use a flavor. Their own selector goes first: it shows that they never wanted it."""
    pod = group.pod
    if (
        flavor.node_labels
        and (pod.node_selector or pod.affinity)
        and (conflict := _label_conflict(group, flavor))
    ):
        return conflict
    if reason := _topology_mismatch(group, flavor, resource_group, queue):
        return reason
    taint = flavor.node_taints and untolerated(flavor.node_taints, pod.tolerations + flavor.tolerations)
    return Untolerated(group.name, flavor.name, taint) if taint else None


def _label_conflict(group: TaskGroup, flavor: Flavor) -> SelectorConflict | None:
    """Kueue tests only the label keys that the flavor sets."""
    pod, labels = group.pod, flavor.node_labels
    terms = [term.match_expressions for term in pod.affinity.node_terms] if pod.affinity else []
    selector = dict(sorted(pod.node_selector.items()))  # Equal pods may differ in order.
    for alternatives in ([tuple(label_requirements(selector))], terms):
        failed = [
            [each for each in term if each.key in labels and not each.matches(labels)]
            for term in alternatives
        ]
        if failed and all(failed):
            return SelectorConflict(group.name, flavor.name, failed[0][0], labels[failed[0][0].key])
    return None


def _topology_mismatch(
    group: TaskGroup, flavor: Flavor, resource_group: FlavorGroup, queue: QueueFlavors
) -> Obstacle | None:
    request = group.topology
    if request is None or not request.is_explicit:
        must_ask = flavor.topology and not queue.topology_only
        return Obstacle("topology-not-asked", flavor.name, group.name) if must_ask else None
    if flavor.topology is None:
        is_used = any(name in group.pod.requests for name in resource_group.covered_resources)
        return Obstacle("no-topology", flavor.name, group.name) if is_used else None
    asked = (request.required, request.preferred, *(layer.level for layer in request.slices))
    named = [level for level in asked if level]
    if not named and not request.unconstrained:
        return Obstacle("topology-not-asked", flavor.name, group.name)
    levels = queue.levels[flavor.topology]
    missing = [level for level in named if level not in levels]
    return Obstacle("level-missing", missing[0], flavor.name) if missing else None
