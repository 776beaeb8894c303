"""A dump of a cluster, or a Git repository that holds part of one, read as a whole."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from itertools import chain

import attrs

from accelsched import quota
from accelsched._checks import first_few, repeats_in_words
from accelsched._frozen import FrozenMap
from accelsched.manifests._documents import Documents, Object, Objects
from accelsched.manifests._inventory.cluster import Setup
from accelsched.manifests._inventory.evidence import Evidence
from accelsched.manifests._inventory.found import FoundJob, Inventory
from accelsched.manifests._inventory.owners import Owners
from accelsched.manifests._inventory.read_sources import read_sources
from accelsched.manifests._inventory.unsubmitted import Unsubmitted
from accelsched.manifests._kueue.nodes import ready_condition
from accelsched.manifests._kueue.queues import has_status
from accelsched.manifests._reading.fields import present
from accelsched.manifests._submission.outcome import unreadable
from accelsched.quota._internal import NAME_LABEL


def read(
    documents: Documents,
    *,
    namespace: str = "default",
    ignore_keys: Iterable[str] = (),
    assume_checks_active: bool = True,
    complete: bool | Iterable[str] = False,
    quota_only: bool = False,
) -> Inventory:
    """Read a cluster and the jobs around it.

    Args:
        documents: Objects as loaded from YAML or JSON, each bare or in a `Document`. A `List` stands
            for its items, and empty documents are skipped.
        namespace: The namespace of whatever names none.
        ignore_keys: Unknown keys to pass over rather than refuse.
        assume_checks_active: Whether an AdmissionCheck with no `status` is active. To Kueue it is not.
        complete: Whether an object that is absent does not exist, or the kinds of which that is true.
            Otherwise an answer that such an object could change is unknown.
        quota_only: Whether to decide as if the nodes always had room. No Node is then needed, or read.

    Raises:
        InvalidInputError: With every fault of every object.
    """
    setup = Setup(
        documents,
        namespace=namespace,
        ignore_keys=ignore_keys,
        assume_checks_active=assume_checks_active,
        complete=complete,
        quota_only=quota_only,
    )
    return whole_inventory(setup)


def whole_inventory(setup: Setup) -> Inventory:
    """The rest of `read`: the inventory, with the others that Kueue's choice of a LimitRange could give."""
    inventory = take_inventory(setup)
    undecided = {
        job.key.partition("/")[0] for job in inventory.jobs if job.state in ("new", "waiting", "refused")
    }
    others = tuple(map(take_inventory, setup.alternatives(undecided)))
    is_random = any(each.jobs != inventory.jobs for each in others)
    return attrs.evolve(inventory, alternatives=others) if is_random else inventory


def read_cluster(
    documents: Documents,
    *,
    namespace: str = "default",
    ignore_keys: Iterable[str] = (),
    assume_checks_active: bool = True,
    complete: bool | Iterable[str] = False,
    quota_only: bool = False,
) -> quota.Cluster:
    """Read a cluster's queues, settings and Workloads. It is the `cluster` of `read`, with jobs passed over.

    Raises:
        InvalidInputError: With every fault of every object.
    """
    setup = Setup(
        documents,
        namespace=namespace,
        ignore_keys=ignore_keys,
        assume_checks_active=assume_checks_active,
        complete=complete,
        quota_only=quota_only,
        skim_finished=True,
    )
    setup.reading.finish()
    return Evidence(setup).cluster


def take_inventory(setup: Setup, *, as_given: bool = False, for_advice: bool = True) -> Inventory:
    """The inventory of one setup, for a caller that keeps the objects. It finishes the reading.

    Args:
        as_given: Leave the cluster and the jobs as the objects give them, whatever may be absent.
        for_advice: Whether to take from the jobs' manifests what warnings and remedies need.
    """
    reading, objects, namespace = setup.reading, setup.objects, setup.reading.namespace
    owners = Owners(objects.others, objects.by_kind["Workload"])
    rest = Unsubmitted(setup, owners)
    jobs: list[FoundJob] = []
    topics: dict[str, tuple[str, ...]] = {}
    about_jobs: defaultdict[str, list[str]] = defaultdict(list)
    for each in objects.others:
        before = len(rest.assumptions)
        jobs += _jobs_of(each, rest)
        for text in rest.assumptions[before:]:
            about_jobs[text].append(f"{each.kind} {each.key}")
    jobs[:0] = rest.submitted()
    reading.finish()
    uncounted = set(rest.uncounted)
    evidence = Evidence(
        setup, [each for each in objects.others if each.key in uncounted and each.is_job and each.has_queue]
    )
    jobs += _unreadable_workloads(setup)
    jobs = jobs if as_given else list(map(evidence.with_gaps, jobs))

    def about(texts: Iterable[str], *own: str) -> list[str]:
        listed = list(texts)
        topics.update(dict.fromkeys(listed, own))
        return listed

    assumed = [
        *about(_about_settings(setup), "sharing", "management", "charging"),
        *about(_about_checks(objects, setup.assume_checks_active), "checks"),
        *about(_about_namespaces(setup, jobs), "namespace-labels"),
        *about(_about_nodes(setup, objects), "nodes"),
        *([repeats_in_words(chain(*objects.repeated_keys.values()))] if objects.repeated_keys else ()),
        *about(
            _listed(f"Objects that name no namespace are put in {namespace}", objects.defaulted), "namespaces"
        ),
        *_listed("These jobs run but have no Workload in the input", rest.uncounted),
        *(text for each in setup.workloads for text in each.assumptions),
        *rest.assumptions,
        *_listed(
            "These objects are not in the input, and are assumed to exist and to keep no job out",
            () if as_given else evidence.absent.names(),
        ),
        *_listed("The dump was not allowed to list all objects of these kinds", setup.complete.forbidden),
    ]
    unread_nodes = Counter({"Node": 0 if setup.uses_nodes else len(objects.by_kind["Node"])})
    return Inventory(
        cluster=setup.cluster() if as_given else evidence.cluster,
        jobs=tuple(jobs),
        namespace=namespace,
        assumptions=tuple(dict.fromkeys(assumed)),
        configuration=setup.configuration.source,
        settings=FrozenMap(setup.configuration.in_words()),
        priority_classes=FrozenMap(_priority_classes(setup, objects)),
        passed_over=FrozenMap(sorted((rest.passed_over + unread_nodes).items())),
        sources=read_sources(setup, jobs if for_advice else (), rest.members),
        topics=FrozenMap(topics | {text: tuple(keys) for text, keys in about_jobs.items()}),
        discrepancies=tuple(evidence.discrepancies),
        listed_at=setup.complete.listed_at,
    )


def _jobs_of(each: Object, rest: Unsubmitted) -> list[FoundJob]:
    """A fault in a job that the cluster has accepted makes only that job unknown."""
    faults = each.manifest.reading.faults
    before = len(faults)
    found = rest.read(each)
    if len(faults) == before or not each.is_stored:
        return found
    doubts = unreadable(dict.fromkeys(faults[before:]), each.key)
    del faults[before:]
    return [FoundJob(each.key, each.kind, "unknown", reasons=doubts)]


def _unreadable_workloads(setup: Setup) -> Iterator[FoundJob]:
    """The stored Workloads of which nothing could be made."""
    read = {each.source for each in setup.workloads} if setup.unreadable else ()
    for each, faults in setup.unreadable.items():
        if each not in read:
            yield FoundJob(each.key, each.kind, "unknown", reasons=unreadable(faults, each.key))


def _listed(text: str, names: Iterable[str]) -> Iterator[str]:
    """One sentence that ends in the first few names, if there are any."""
    if ordered := sorted(set(names)):
        yield f"{text}: {first_few(ordered)}"


def _about_settings(setup: Setup) -> Iterator[str]:
    if setup.configuration.source is None:
        yield "There is no Kueue Configuration in the input, so Kueue's default settings are used"
        if setup.settings.fair_sharing:
            yield "The queues' status shows that fair sharing is on; its default strategies are assumed"
    if setup.settings.without_nodes == "quota-only":
        yield "The answers rest on quota alone: the nodes are taken to have room"


def _about_checks(objects: Objects, assume_active: bool) -> Iterator[str]:
    silent = (
        each.name
        for each in objects.by_kind["AdmissionCheck"]
        if assume_active and not (has_status(each) or each.is_stored)
    )
    yield from _listed("AdmissionChecks with no status are assumed to be active", silent)


def _about_namespaces(setup: Setup, jobs: Iterable[FoundJob]) -> Iterator[str]:
    selectors = present(queue.namespace_selector for queue in setup.queues)
    tested = {test.key for selector in selectors for test in selector.requirements}
    if tested <= {NAME_LABEL} and not setup.configuration.source:
        return  # Nothing looks at their labels.
    used = {job.key.partition("/")[0] for job in jobs if job.state in ("new", "waiting")}
    yield from _listed(
        "These Namespaces are not in the input, so only their names are known",
        used - set(setup.namespaces),
    )


def _about_nodes(setup: Setup, objects: Objects) -> Iterator[str]:
    if not setup.nodes:
        return
    if not setup.bound:
        yield "No Pod in the input is bound to a node, so only Workloads take room on the nodes"
    unusable = {node.name for node in setup.nodes if not node.schedulable}
    silent = (
        each.name for each in objects.by_kind["Node"] if each.name in unusable and not ready_condition(each)
    )
    yield from _listed("Nodes with no Ready condition take no pods", silent)


def _priority_classes(setup: Setup, objects: Objects) -> Iterator[tuple[str, int]]:
    kind = "WorkloadPriorityClass" if objects.by_kind["WorkloadPriorityClass"] else "PriorityClass"
    for name in setup.context.class_names(kind):
        if kind != "PriorityClass" or not name.startswith("system-"):
            yield name, setup.context.priority_of(kind, name) or 0
