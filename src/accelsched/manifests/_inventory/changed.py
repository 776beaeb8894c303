"""A cluster's objects as they would be after `kubectl apply`."""

from collections.abc import Iterable
from itertools import chain
from typing import Any, NamedTuple

from accelsched import quota
from accelsched._frozen import texts
from accelsched.errors import Fault, InvalidInputError
from accelsched.manifests._documents import Document, Documents, Object, Objects
from accelsched.manifests._inventory.cluster import Setup
from accelsched.manifests._inventory.evidence import Evidence
from accelsched.manifests._kueue.configuration import embedded_keys
from accelsched.manifests._reading.fields import Reading

PRUNED_KINDS = ("ClusterQueue", "Cohort", "LocalQueue", "ResourceFlavor", "AdmissionCheck", "Topology")
_WITH_USAGE = ("ClusterQueue", "Cohort", "LocalQueue")


class Side(NamedTuple):
    """The documents before or after a change.

    Attributes:
        declared: Those that a repository would hold: no Workloads, submitted jobs or status of queues.
        job_keys: The keys of the jobs that are not submitted yet.
    """

    everything: list[Document]
    declared: list[Document]
    job_keys: frozenset[str]


def sides_of(
    documents: Documents,
    changes: Documents | None,
    *,
    prune: bool,
    namespace: str,
    ignore_keys: Iterable[str],
) -> tuple[Side, Side]:
    """Apply a change, by the rules of `read_changed`. With none, both sides are the same object."""
    reading = Reading(ignore_keys)
    given, changed = (
        Objects(documents, reading, namespace),
        Objects(() if changes is None else changes, reading, namespace),
    )
    reading.finish()
    old = [*chain(*given.by_kind.values()), *given.others]
    old += [each.applied_to for each in given.others if each.applied_to is not None]
    before = _side(old, {}, given)
    if changes is None:
        return before, before
    new = [each for each in chain(*changed.by_kind.values()) if each.kind != "Workload"]
    new += (each for each in changed.others if (each.is_job and not each.is_stored) or embedded_keys(each))
    if not new:
        raise InvalidInputError(
            Fault("not-found", "the change has no queue, job or other object that is read")
        )
    names, sorts = {_name(each) for each in new}, {_sort(each) for each in new}

    def stays(each: Object) -> bool:
        sort = _sort(each)
        if each.is_job and each.is_stored:
            return True  # A manifest of the same name is then read as a change to it.
        if _name(each) in names or (sort == "settings" and sort in sorts):
            return False
        is_from_repository = not each.is_stored and sort not in ("Namespace", "Node")
        is_pruned = sort in sorts and (is_from_repository or sort == "WorkloadPriorityClass")
        return not (prune and (sort in PRUNED_KINDS or is_pruned))

    # Applying a queue leaves what it has in use. Its conditions are worked out anew.
    usage = {
        _name(each): {key: value for key, value in status.items() if key != "conditions"}
        for each in old
        if each.kind in _WITH_USAGE and (status := each.manifest.mapping("status"))
    }
    return before, _side([*filter(stays, old), *new], usage, given, changed)


def _name(each: Object) -> tuple[str, str]:
    return each.kind, each.key


def _sort(each: Object) -> str:
    """Its kind, where all jobs count as one kind, and so do both forms of the Configuration."""
    is_settings = embedded_keys(each) or (each.kind == "Configuration" and "kueue" in each.version)
    return "settings" if is_settings else "job" if each.is_job else each.kind


def _side(objects: list[Object], statuses: dict[tuple[str, str], Any], *origins: Objects) -> Side:
    repeats = {source: keys for each in origins for source, keys in each.repeated_keys.items()}
    everything, declared = [], []
    for each in objects:
        data, file = each.manifest.data, each.manifest.file
        status = statuses.get(_name(each))
        repeated = repeats.get(file, ())
        everything.append(
            Document(data if status is None else {**data, "status": status}, file, repeated_keys=repeated)
        )
        if each.kind in _WITH_USAGE:
            data = {**data, "status": None}
        if each.kind != "Workload" and not (each.is_job and each.is_stored):
            declared.append(Document(data, file, repeated_keys=repeated))
    return Side(everything, declared, frozenset(e.key for e in objects if e.is_job and not e.is_stored))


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

    Each object of `changes` is added, or takes the place of the whole object of the same name. Priority
    classes and LimitRanges bear only on jobs that are not submitted yet: see `advice.review`.

    Args:
        prune: Remove the queues, cohorts, flavors, checks and topologies that `changes` lacks. If it has
            any WorkloadPriorityClass, remove those that it lacks too; and likewise jobs, and each other
            kind but Namespaces and Nodes, where the object was not read from a cluster.

    Raises:
        InvalidInputError: With every fault of every object, or if `changes` has no object that is read.
    """
    ignore_keys = texts(ignore_keys)
    _, after = sides_of(documents, changes, prune=prune, namespace=namespace, ignore_keys=ignore_keys)
    setup = Setup(
        (each for each in after.everything if each.data.get("kind") != "Workload"),
        namespace=namespace,
        ignore_keys=ignore_keys,
        assume_checks_active=assume_checks_active,
        complete=complete is True or _whole_kinds(complete, prune),
    )
    setup.reading.finish()
    return Evidence(setup, with_usage=False).cluster


def _whole_kinds(complete: bool | Iterable[str], prune: bool) -> tuple[str, ...]:
    """What is pruned is known to be gone."""
    return (*(() if isinstance(complete, bool) else texts(complete)), *(PRUNED_KINDS if prune else ()))
