"""`accelsched gang`."""

import argparse
from collections.abc import Callable, Sequence
from typing import Any

from accelsched.cli.commands import Exit
from accelsched.cli.input.files import read_text
from accelsched.cli.input.options import add_manifests, add_output, add_submitter, misuse, read_documents
from accelsched.cli.output.gang_text import Answer, show_checks, show_patch, show_plans, show_sizes
from accelsched.errors import Fault, InvalidInputError, refuse
from accelsched.findings import Finding
from accelsched.manifests import (
    Document,
    GangPlan,
    check_task_groups,
    for_coscheduling,
    for_volcano,
    for_yunikorn,
    read_gang,
    read_spark_submit,
)
from accelsched.manifests._internal import (
    SPARK_OPTIONS,
    ChosenJobs,
    GangQueues,
    Object,
    Objects,
    Reading,
    with_bare_files,
)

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
    """Add the command's options."""
    parser.add_argument(
        "names", nargs="*", metavar="NAME", help="a job, as name or namespace/name (default: all)"
    )
    _add_options(parser)


def _add_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "--for",
        dest="target",
        choices=tuple(_TARGETS),
        help="the scheduler to write for (default: only show the pods' sizes)",
    )
    add(
        "--check",
        action="store_true",
        help="check a job's existing gang settings, and whether it fits its queue",
    )
    add("--name", help="the PodGroup's name or the application id (default: made from the job's name)")
    add("--queue", metavar="NAME", help="the queue (yunikorn, volcano)")
    add("--timeout", type=int, metavar="SECONDS", help="how long the gang waits (yunikorn, coscheduling)")
    add("--style", choices=("Soft", "Hard"), help="at the timeout, go on with no gang or fail (yunikorn)")
    add("--priority-class", metavar="CLASS", help="the PodGroup's priority class (volcano)")
    add("--scheduler-name", metavar="PROFILE", help="the profile that has the plugin (coscheduling)")
    add_submitter(parser, ", for ACLs, placement rules and limits (yunikorn)")
    add_manifests(parser, namespace="")
    add_output(parser, "patch")


def parse(parser: argparse.ArgumentParser, words: Sequence[str]) -> argparse.Namespace:
    """Whatever follows `--` or `spark-submit` is Spark's. With neither, so are its own options."""
    start = next((i for i, word in enumerate(words) if word == "--" or word.endswith("spark-submit")), None)
    if start is not None:
        options = parser.parse_intermixed_args(words[:start])
        rest = words[start + 1 :]
        options.spark = rest[1:] if rest and rest[0].endswith("spark-submit") else rest
        return options
    sparks = set(SPARK_OPTIONS) - {"--name", "--queue"}
    if sparks.isdisjoint(word.partition("=")[0] for word in words):
        return parser.parse_intermixed_args(words, argparse.Namespace(spark=None))
    without_names = type(parser)(prog=parser.prog, allow_abbrev=False)
    _add_options(without_names)
    options, rest = without_names.parse_known_args(words, argparse.Namespace(names=[]))
    options.spark = rest
    return options


def run(options: argparse.Namespace) -> Exit:
    """Print each job's pods, what makes it a gang or what is wrong with it, and whether it fits its queue."""
    settings, reading = _settings(options), Reading(options.ignore_keys)
    documents, names = read_documents(options.paths or []), options.names
    if options.spark is not None:
        submitted = read_spark_submit(options.spark, read_text)
        documents.append(Document(submitted, "spark-submit"))
    objects = Objects(with_bare_files(documents), reading, options.namespace or "default")
    queues = GangQueues(objects, reading, options.namespace)
    if cause := queues.why_passed_over(options.check):
        raise _refusal("not-found", cause)
    takes_volcano = options.check and "volcano" in queues.configured
    chosen = ChosenJobs(
        objects, names, options.namespace, lambda each: takes_volcano and queues.stands_alone(each)
    )
    if options.spark is not None:
        chosen.jobs = [objects.others[-1]]
    if not (options.check or options.target):
        show_sizes(chosen.apply(read_gang), options.output, is_submitted=options.spark is not None)
        return Exit.YES

    def answer(
        job: Object, plan: GangPlan | None = None, findings: Sequence[Finding] | None = None
    ) -> Answer:
        fits = (
            queues.check(job.manifest.data, plan, options.user, tuple(options.groups))
            if queues.configured
            else ()
        )
        return Answer(job, plan, findings, [each for each in fits if each.scheduler in queues.configured])

    if options.check:
        checked = dict(chosen.apply(check_task_groups))
        answers = [answer(job, findings=checked.get(job)) for job in chosen.jobs]
        answers = [each for each in answers if each.findings is not None or each.fits]
        if not answers:
            cause = "no job has a task-groups annotation, or a Volcano PodGroup with its Queue"
            raise _refusal("not-found", f"nothing to check: {cause}")
        show_checks(answers, options.output)
        return _exit_code(answers)
    if len(chosen.jobs) > 1 and (options.name or options.output == "patch"):
        raise misuse(f"--name and -o patch are for one job; name one of the {len(chosen.jobs)}")
    plans = _plans(chosen, options.target, settings)
    _check_distinct(plans)
    answers = [answer(job, plan) for job, plan in plans]
    if options.output == "patch":
        show_patch(answers[0])
    else:
        show_plans(answers, options.output, as_conf=options.spark is not None)
    return _exit_code(answers)


def _plans(chosen: ChosenJobs, target: str, settings: dict[str, Any]) -> Sequence[tuple[Object, GangPlan]]:
    """A bad setting is told once, as a fault of its option, and not as one of each job."""
    write, parameters = _TARGETS[target]
    try:
        return chosen.apply(write, **settings)
    except InvalidInputError as error:
        given = {parameter: name for name, parameter in parameters.items() if parameter in settings}
        faults = (
            Fault(each.code, each.message, given[each.path]) if each.path in given else each
            for each in error.faults
        )
        raise InvalidInputError(*dict.fromkeys(faults)) from None


def _exit_code(answers: Sequence[Answer]) -> Exit:
    fits = [fit for each in answers for fit in each.fits]
    has_error = any(finding.severity == "error" for each in answers for finding in each.findings or ())
    if has_error or any(not fit and fit.verdict != "unknown" for fit in fits):
        return Exit.NO
    return Exit.YES if all(fits) else Exit.UNKNOWN


def _refusal(code: str, message: str) -> InvalidInputError:
    return InvalidInputError(Fault(code, message))


def _settings(options: argparse.Namespace) -> dict[str, Any]:
    """The arguments for the scheduler's function. An option that would have no effect is refused."""
    given = {name: value for name in _SETTINGS if (value := getattr(options, name)) is not None}
    if not (options.check or options.target) and (given or options.user or options.output == "patch"):
        raise misuse("give --for yunikorn, volcano or coscheduling, or --check")
    if options.check and (options.target == "coscheduling" or options.output == "patch"):
        raise misuse("--check is for YuniKorn and Volcano, and prints text or json")
    if options.spark is None and not options.paths:
        raise misuse("give the job with -f, or spark-submit's arguments after --")
    if options.spark is not None and (options.names or options.output == "patch"):
        raise misuse("a job's name and -o patch are for manifests, not for spark-submit")
    if options.groups and not options.user:
        raise misuse("--group goes with --user")
    parameters = _TARGETS[options.target][1] if options.target and not options.check else {}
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
        for group in plan.pod_groups:
            first = seen.setdefault((job.namespace, group["metadata"]["name"]), job)
            if first is not job:
                both = f"{first.manifest.source} and {job.manifest.source}"
                raise _refusal("duplicate", f"{both} would share one PodGroup; do each alone, with --name")
