"""`accelsched gang`."""

import argparse
from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import attrs

from accelsched._checks import shown, suggestion
from accelsched.cli._exit import Exit
from accelsched.cli.input.options import add_files, add_object_options, read_documents
from accelsched.cli.output.gang_text import show_findings, show_patch, show_plans
from accelsched.errors import Fault, InvalidInputError, refuse
from accelsched.manifests._gangs.coscheduling import for_coscheduling
from accelsched.manifests._gangs.plan import GangPlan
from accelsched.manifests._gangs.volcano import for_volcano
from accelsched.manifests._gangs.yunikorn import for_yunikorn
from accelsched.manifests._gangs.yunikorn_check import check_task_groups
from accelsched.manifests._inventory.owners import Owners
from accelsched.manifests._reading.documents import Object, Objects
from accelsched.manifests._reading.fields import Reading, describe

T = TypeVar("T")

# For each scheduler: its function, and the parameter that each option sets.
_TARGETS: dict[str, tuple[Callable[..., GangPlan], dict[str, str]]] = {
    "yunikorn": (
        for_yunikorn,
        {"name": "app_id", "queue": "queue", "timeout": "timeout", "style": "style"},
    ),
    "volcano": (
        for_volcano,
        {"name": "name", "queue": "queue", "priority_class": "priority_class"},
    ),
    "coscheduling": (
        for_coscheduling,
        {"name": "name", "timeout": "timeout", "scheduler_name": "scheduler_name"},
    ),
}
_SETTINGS = ("name", "queue", "timeout", "style", "priority_class", "scheduler_name")


def configure(parser: argparse.ArgumentParser) -> None:
    """Add the command's options."""
    add = parser.add_argument
    add("names", nargs="*", metavar="NAME", help="a job, as name or namespace/name (default: all)")
    add_files(parser)
    add("--for", dest="target", choices=tuple(_TARGETS), help="the scheduler to write for")
    add("--check", action="store_true", help="check an existing YuniKorn annotation against the real pods")
    add(
        "-o",
        "--output",
        choices=("text", "json", "patch"),
        default="text",
        help="the format; patch is a JSON Patch for one job (default: text)",
    )
    add("--name", help="the PodGroup's name or the application id (default: made from the job's name)")
    add("--queue", help="the queue (yunikorn, volcano)")
    add("--timeout", type=int, metavar="SECONDS", help="how long the gang waits (yunikorn, coscheduling)")
    add("--style", choices=("Soft", "Hard"), help="at the timeout, go on with no gang or fail (yunikorn)")
    add("--priority-class", metavar="CLASS", help="the PodGroup's priority class (volcano)")
    add("--scheduler-name", metavar="PROFILE", help="the profile that has the plugin (coscheduling)")
    add_object_options(parser, namespace="")


def run(options: argparse.Namespace) -> Exit:
    """Print what makes each job a gang, or what is wrong with its task groups."""
    settings = _settings(options)
    reading = Reading(options.ignore_keys)
    objects = Objects(read_documents(options.paths), reading, options.namespace or "default")
    owners = Owners(objects.others, ())
    given = [
        each for each in objects.others if each.is_job and (options.names or not owners.is_counted(each))
    ]
    reading.finish()
    jobs = _select(given, options)
    if options.check:
        checked = _for_each(jobs, check_task_groups, objects, options)
        found = [(job, findings) for job, findings in checked if findings is not None]
        if not found:
            raise _refusal("not-found", "nothing to check: no job has a task-groups annotation")
        show_findings(found, options.output)
        return (
            Exit.NO if any(each.severity == "error" for _, listed in found for each in listed) else Exit.YES
        )
    if len(jobs) > 1 and (options.name or options.output == "patch"):
        raise _refusal("usage", f"--name and -o patch are for one job; name one of the {len(jobs)}")
    plans = _for_each(jobs, _TARGETS[options.target][0], objects, options, **settings)
    _check_distinct(plans)
    if options.output == "patch":
        show_patch(*plans[0])
    else:
        show_plans(plans, options.output)
    return Exit.YES


def _refusal(code: str, message: str) -> InvalidInputError:
    return InvalidInputError(Fault(code, message))


def _settings(options: argparse.Namespace) -> dict[str, Any]:
    """The arguments for the scheduler's function. An option that would have no effect is refused."""
    if not (options.check or options.target):
        raise _refusal("usage", "give --for yunikorn, volcano or coscheduling, or --check")
    if options.check and (options.target not in (None, "yunikorn") or options.output == "patch"):
        raise _refusal("usage", "--check reads YuniKorn's annotation, and prints text or json")
    parameters = {} if options.check else _TARGETS[options.target][1]
    given = {name: value for name in _SETTINGS if (value := getattr(options, name)) is not None}
    mode = "--check" if options.check else f"--for {options.target}"
    refuse(
        Fault("usage", f"--{name.replace('_', '-')} has no meaning with {mode}")
        for name in given
        if name not in parameters
    )
    return {parameters[name]: value for name, value in given.items()}


def _select(jobs: Sequence[Object], options: argparse.Namespace) -> Sequence[Object]:
    if not jobs:
        raise _refusal("not-found", "the input has no job of a kind and version that can be read")
    known = {name for each in jobs for name in (each.name, each.key)}
    refuse(
        Fault("not-found", f"there is no job {shown(name)} in the input{suggestion(name, known)}")
        for name in options.names
        if name not in known
    )
    return [each for each in jobs if not options.names or {each.name, each.key} & {*options.names}]


def _for_each(
    jobs: Sequence[Object], work: Callable[..., T], objects: Objects, options: argparse.Namespace, **more: Any
) -> list[tuple[Object, T]]:
    """Each job with its result. One error has the faults of them all, each with its file."""
    around = defaultdict(list)
    for each in (*objects.by_kind["RuntimeClass"], *objects.by_kind["LimitRange"]):
        around[each.namespace].append(each.manifest)
    results, faults = [], []
    for job in jobs:
        read = [job.manifest, *around[""], *around[job.namespace]]
        manifest, *others = (each.data for each in read)
        try:
            result = work(
                manifest, others, namespace=options.namespace, ignore_keys=options.ignore_keys, **more
            )
            results.append((job, result))
        except InvalidInputError as error:
            sources = {describe(each.data): each.source for each in read}
            faults += [attrs.evolve(f, source=sources.get(f.source, f.source)) for f in error.faults]
    refuse(dict.fromkeys(faults))
    return results


def _check_distinct(plans: Sequence[tuple[Object, GangPlan]]) -> None:
    """Jobs of two kinds may share a name, and must not come to share a PodGroup."""
    seen: dict[tuple[str, str], Object] = {}
    for job, plan in plans:
        if (group := plan.pod_group) is not None:
            first = seen.setdefault((job.namespace, group["metadata"]["name"]), job)
            if first is not job:
                both = f"{first.manifest.source} and {job.manifest.source}"
                raise _refusal("duplicate", f"{both} would share one PodGroup; do each alone, with --name")
