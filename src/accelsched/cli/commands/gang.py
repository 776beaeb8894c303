"""`accelsched gang`."""

import argparse
from collections.abc import Callable, Sequence
from typing import Any

from accelsched.cli.commands import Exit
from accelsched.cli.input.options import add_files, add_object_options, read_documents
from accelsched.cli.output.gang_text import show_findings, show_patch, show_plans
from accelsched.errors import Fault, InvalidInputError, refuse
from accelsched.manifests import GangPlan, check_task_groups, for_coscheduling, for_volcano, for_yunikorn
from accelsched.manifests._internal import ChosenJobs, Object, Reading

# For each scheduler: its function, and the parameter that each option sets.
_TARGETS: dict[str, tuple[Callable[..., GangPlan], dict[str, str]]] = {
    "yunikorn": (for_yunikorn, {"name": "app_id", "queue": "queue", "timeout": "timeout", "style": "style"}),
    "volcano": (for_volcano, {"name": "name", "queue": "queue", "priority_class": "priority_class"}),
    "coscheduling": (
        for_coscheduling,
        {"name": "name", "timeout": "timeout", "scheduler_name": "scheduler_name"},
    ),
}
_SETTINGS = ("name", "queue", "timeout", "style", "priority_class", "scheduler_name")


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("names", nargs="*", metavar="NAME", help="a job, as name or namespace/name (default: all)")
    add_files(parser, required=True)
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
    chosen = ChosenJobs(
        read_documents(options.paths), options.names, options.namespace, Reading(options.ignore_keys)
    )
    if options.check:
        checked = chosen.apply(check_task_groups)
        found = [(job, findings) for job, findings in checked if findings is not None]
        if not found:
            raise _refusal("not-found", "nothing to check: no job has a task-groups annotation")
        show_findings(found, options.output)
        severities = {each.severity for _, listed in found for each in listed}
        return Exit.NO if "error" in severities else Exit.YES
    if len(chosen.jobs) > 1 and (options.name or options.output == "patch"):
        raise _refusal("usage", f"--name and -o patch are for one job; name one of the {len(chosen.jobs)}")
    plans = chosen.apply(_TARGETS[options.target][0], **settings)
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


def _check_distinct(plans: Sequence[tuple[Object, GangPlan]]) -> None:
    """Jobs of two kinds may share a name, and must not come to share a PodGroup."""
    seen: dict[tuple[str, str], Object] = {}
    for job, plan in plans:
        if (group := plan.pod_group) is not None:
            first = seen.setdefault((job.namespace, group["metadata"]["name"]), job)
            if first is not job:
                both = f"{first.manifest.source} and {job.manifest.source}"
                raise _refusal("duplicate", f"{both} would share one PodGroup; do each alone, with --name")
