"""A cluster's configuration as it would be after `kubectl apply`."""

from collections.abc import Iterable
from itertools import filterfalse

from accelsched import quota
from accelsched.errors import Fault, InvalidInputError
from accelsched.manifests._documents import Documents, Objects
from accelsched.manifests._inventory.cluster import Setup
from accelsched.manifests._kueue.configuration import embedded_keys
from accelsched.manifests._kueue.context import CONTEXT_KINDS
from accelsched.manifests._reading.fields import Reading

_PRUNED = ("ClusterQueue", "Cohort", "LocalQueue", "ResourceFlavor", "AdmissionCheck", "Topology")
_KINDS = (*_PRUNED, "Namespace", "Node")


def read_changed(
    documents: Documents,
    changes: Documents,
    *,
    prune: bool = False,
    namespace: str = "default",
    ignore_keys: Iterable[str] = (),
    assume_checks_active: bool = True,
    complete: bool | Iterable[str] = False,
) -> quota.Cluster:
    """Read a configuration for `quota.compare`, with no workloads. Other options are those of `read`.

    Each queue, cohort, flavor, check, topology, namespace, node or Configuration of `changes` is added, or
    takes the place of the whole object of the same name.

    Args:
        prune: Remove the queues, cohorts, flavors, checks and topologies that `changes` lacks.

    Raises:
        InvalidInputError: With every fault of every object, or if `changes` has none of those kinds.
            A new or altered priority class, LimitRange or RuntimeClass is a fault.
    """
    reading = Reading(ignore_keys)
    objects, new = Objects(documents, reading, namespace), Objects(changes, reading, namespace)
    has_settings = bool(new.by_kind["Configuration"]) or any(map(embedded_keys, new.others))
    if has_settings:
        objects.by_kind["Configuration"] = new.by_kind["Configuration"]
        objects.others = [*filterfalse(embedded_keys, objects.others), *filter(embedded_keys, new.others)]
    for kind in _KINDS:
        kept = [] if prune and kind in _PRUNED else objects.by_kind[kind]
        by_key = {each.key: each for each in kept + new.by_kind[kind]}
        objects.by_kind[kind] = list(by_key.values())
    _refuse_changed_context(objects, new)
    objects.by_kind["Workload"] = []
    setup = Setup(objects, namespace, assume_checks_active, complete)
    reading.finish()
    if not has_settings and not any(new.by_kind[kind] for kind in _KINDS):
        raise InvalidInputError(Fault("not-found", f"the change has no {', '.join(_KINDS)} or Configuration"))
    return setup.cluster()


def _refuse_changed_context(old: Objects, new: Objects) -> None:
    """Refuse a changed priority class, LimitRange or RuntimeClass: a trace fixes priorities and sizes."""
    for (_, kind), read in CONTEXT_KINDS.items():
        if kind in _KINDS:
            continue
        before = {each.key: read(each.manifest) for each in old.by_kind[kind]}
        for each in new.by_kind[kind]:
            if before.get(each.key) != read(each.manifest):
                cause = f"a new or altered {kind} cannot be compared, as jobs keep their priorities and sizes"
                each.manifest.fault("", "not-supported", f"{cause}; leave it out of the change")
