"""`accelsched fits`."""

import argparse
import functools
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import attrs

from accelsched import advice, manifests, quota
from accelsched._checks import check_qualified_name, counted, first_few, shown
from accelsched.advice._internal import select, topics_of_jobs, topics_of_work, way_into
from accelsched.cli.commands import Exit
from accelsched.cli.input.options import (
    REPEATED,
    add_output,
    add_reading,
    misuse,
    read_given,
    reading_options,
)
from accelsched.cli.input.values import AMOUNTS, quantities
from accelsched.cli.output.basis import basis_members, write_basis
from accelsched.cli.output.json import Rows, fields, show_json
from accelsched.cli.output.lists import write_list
from accelsched.cli.output.terminal import Page
from accelsched.errors import Fault, InvalidInputError, refuse
from accelsched.manifests._internal import KUEUE, QUEUE_LABEL
from accelsched.resources import Quantity

_NAME = "accelsched-fits"


def configure(parser: argparse.ArgumentParser) -> None:
    shape = parser.add_mutually_exclusive_group(required=True)
    shape.add_argument("--pod", help="what each pod asks for; may be repeated", **AMOUNTS)
    shape.add_argument("--like", metavar="JOB", help="a job or Workload of the input to imitate")
    parser.add_argument(
        "--queue",
        dest="queues",
        metavar="NAME",
        help="a LocalQueue or ClusterQueue; may be repeated (default: the job's, or all of the namespace)",
        **REPEATED,
    )
    parser.add_argument(
        "--pod-set",
        dest="group",
        metavar="NAME",
        help="with --like, the pod set to resize (default: the largest)",
    )
    parser.add_argument("--priority", metavar="CLASS", help="a priority class, or a number")
    parser.add_argument(
        "--topology",
        metavar="LEVEL",
        help="with --pod, a topology level, such as a rack, that must hold all the pods",
    )
    parser.add_argument(
        "--tolerate", metavar="KEY", help="with --pod, a taint to tolerate; may be repeated", **REPEATED
    )
    add_reading(parser)
    add_output(parser, verbose="every setting and assumption")


def run(options: argparse.Namespace) -> Exit:
    """Print the largest job for each queue and flavor."""
    if options.like and (options.topology or options.tolerate):
        raise misuse("--topology and --tolerate go with --pod; --like takes the job's own")
    refuse(fault for key in options.tolerate for fault in check_qualified_name(key, "--tolerate"))
    requests = quantities("--pod", options.pod or ())
    documents = read_given(options)

    @functools.cache
    def read(namespace: str) -> manifests.Inventory:
        """The pods go in as a Job, so that they get the namespace's defaults as real ones would."""
        extra = [manifests.Document(_job(requests, options, namespace), "--pod")] if options.pod else []
        return manifests.read([*documents, *extra], **reading_options(options))

    inventory, found = read(options.namespace), list[advice.Fit]()
    like = _imitated(inventory, options.like, options.priority) if options.like else None
    for namespace, queue in _queues(inventory.cluster, like, options):
        if options.pod:
            inventory = read(namespace or options.namespace)
        job = like or _imitated(inventory, f"{namespace or options.namespace}/{_NAME}", options.priority)
        found += advice.fits(
            inventory.cluster, attrs.evolve(job, namespace=namespace, queue=queue), group=options.group
        )
    if options.output == "json":
        rows = Rows((_members(each), None) for each in found)
        show_json({"fits": rows, **basis_members(inventory)})
    else:
        page = Page()
        _write_fits(page, found)
        topics = topics_of_work(inventory.cluster, (each.job for each in found))
        if options.like:
            topics |= topics_of_jobs(inventory.cluster, select(inventory, [options.like]))
        write_basis(page, inventory, None if options.verbose else topics)
        page.show()
    if any(each.unknown for each in found):
        return Exit.UNKNOWN
    return Exit.YES if any(each.preempting for each in found) else Exit.NO


def _job(requests: Mapping[str, Quantity], options: argparse.Namespace, namespace: str) -> dict[str, Any]:
    asked = {name: str(amount) for name, amount in requests.items()}
    pod = {
        "restartPolicy": "Never",
        "containers": [{"name": "main", "image": "any", "resources": {"requests": asked, "limits": asked}}],
        "tolerations": [{"key": key, "operator": "Exists"} for key in options.tolerate],
    }
    marks = {f"{KUEUE}podset-required-topology": options.topology} if options.topology else {}
    return {
        "apiVersion": "batch/v1",
        "kind": "Job",
        "metadata": {"name": _NAME, "namespace": namespace, "labels": {QUEUE_LABEL: "any"}},
        "spec": {"suspend": True, "template": {"metadata": {"annotations": marks}, "spec": pod}},
    }


def _in_option(rejection: quota.Rejection) -> Fault:
    """A fault of the Job that stands for `--pod`, at the option that gave the field."""
    path = rejection.path
    resource = path[path.rindex("[") :] if path.endswith("]") else ""
    return Fault(
        rejection.code, rejection.cause, "--topology" if ".annotations" in path else f"--pod{resource}"
    )


def _imitated(inventory: manifests.Inventory, name: str, priority: str | None) -> quota.Workload:
    jobs = select(inventory, [name])
    like = next((job.workload for job in jobs if job.workload), None)
    if like is None:
        is_made_up = name.endswith(f"/{_NAME}")
        refuse(
            _in_option(each) for each in jobs[0].reasons if is_made_up and isinstance(each, quota.Rejection)
        )
        cause = "; ".join(map(str, jobs[0].reasons)) or jobs[0].note or f"it is {jobs[0].state}"
        raise InvalidInputError(Fault("invalid", f"Kueue would queue no such job: {cause}"))
    if priority is None:
        return like
    classes = inventory.priority_classes
    try:
        return attrs.evolve(like, priority=classes[priority] if priority in classes else int(priority))
    except ValueError:
        message = (
            f"{shown(priority)} is neither a number nor a class of the input "
            f"({first_few(classes) or 'it has none'})"
        )
        raise InvalidInputError(Fault("not-found", message, "--priority")) from None


def _queues(
    cluster: quota.Cluster, like: quota.Workload | None, options: argparse.Namespace
) -> Iterator[tuple[str | None, str]]:
    """Each namespace and queue that the options ask for."""
    namespace = like.namespace if like else options.namespace
    everywhere = sorted(cluster.local_queues.values(), key=lambda each: each.key)
    own = [each.name for each in everywhere if each.namespace == namespace]
    asked = options.queues or ([] if everywhere or like else list(cluster.queues))
    names = asked or ([like.queue] if like else own)
    if not names:
        others = first_few(sorted({each.namespace for each in everywhere}))
        fix = f"give -n with one of {others}, or --queue" if others else "add the queues to the input"
        raise InvalidInputError(Fault("not-found", f"namespace {shown(namespace)} has no LocalQueue; {fix}"))
    for name in dict.fromkeys(names):
        if name in own or name not in cluster.queues or not asked:
            yield namespace, name
        else:
            yield way_into(cluster, name, namespace)


def _members(fit: advice.Fit) -> dict[str, Any]:
    members = {"namespace": fit.job.namespace, **fields(fit)}
    del members["job"]
    return members


def _write_fits(page: Page, found: Sequence[advice.Fit]) -> None:
    first = found[0]
    pod = next(each.pod for each in first.job.gang.groups if each.name == first.group)
    shape = ", ".join(f"{amount} {name}" for name, amount in pod.requests.items())
    which = f" of pod set {first.group}" if len(first.job.gang.groups) > 1 else ""
    if first.step > 1:
        which += f", in steps of {first.step},"
    page.paragraph(f"The most pods{which} with {shape} each, at priority {first.job.priority}:", style="bold")
    page.line()
    rows = (
        (
            _queue(each),
            each.flavor or "-",
            *(f"{n}{'?' * bool(each.unknown)}" for n in (each.now, each.preempting, each.ever)),
        )
        for each in found
    )
    page.table(("QUEUE", "FLAVOR", "NOW", "PREEMPTING", "EVER"), rows, left=2)
    page.line()
    page.paragraph(
        "NOW and PREEMPTING leave room for the workloads ahead in line. EVER is with nothing else running.",
        style="dim",
    )
    notes = [
        f"{_queue(each)}{f' on {each.flavor}' if each.flavor else ''}: {note}"
        for each in found
        for note in _notes(each)
    ]
    write_list(page, "Notes:", notes)


def _queue(fit: advice.Fit) -> str:
    return "/".join(filter(None, (fit.job.namespace, fit.queue)))


def _notes(fit: advice.Fit) -> Iterator[str]:
    if fit.unknown:
        yield (
            f"the figures marked ? hold only if this makes no difference: {'; '.join(map(str, fit.unknown))}"
        )
    if fit.victims:
        yield (
            f"a job of {counted(fit.preempting, 'pod')} stops "
            f"{first_few(each.workload for each in fit.victims)}"
        )
    yield from map(str, fit.reasons[:2])
    if not fit.selectable:
        yield "no label tells this flavor from the queue's others, so Kueue may give the job one of those"
