"""The priority classes that a remedy may offer."""

from collections.abc import Iterable

from accelsched.manifests import Inventory
from accelsched.manifests._cluster import Setup
from accelsched.manifests._documents import Documents, Objects
from accelsched.manifests._fields import Reading
from accelsched.manifests._inventory import take_inventory


def read_with_classes(
    documents: Documents, *, namespace: str, ignore_keys: Iterable[str], assume_checks_active: bool
) -> tuple[Inventory, dict[str, int]]:
    """What `manifests.read` gives, and each class's value.

    A WorkloadPriorityClass overrides the pods' PriorityClass, so the latter are offered only where there
    is none of the former. The system's own classes are not for jobs.
    """
    reading = Reading(ignore_keys)
    objects = Objects(documents, reading, namespace)
    setup = Setup(objects, namespace, assume_checks_active)
    inventory = take_inventory(reading, objects, setup, namespace, assume_checks_active)
    kind = "WorkloadPriorityClass" if objects.by_kind["WorkloadPriorityClass"] else "PriorityClass"
    return inventory, {
        name: setup.context.priority_of(kind, name) or 0
        for name in setup.context.class_names(kind)
        if kind != "PriorityClass" or not name.startswith("system-")
    }
