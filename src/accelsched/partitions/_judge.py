"""The answer to a submission, from a site's filter, from its nodes and limits, or from both."""

import functools
from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING, Any

import attrs

from accelsched._frozen import FrozenMap
from accelsched.errors import Fault, InvalidInputError
from accelsched.partitions._answer import Routing
from accelsched.partitions._catalog.catalog import Catalog
from accelsched.partitions._catalog.route import Rule, route
from accelsched.partitions._fields import as_tuple
from accelsched.partitions._job import Job
from accelsched.partitions._sbatch.script import Note
from accelsched.partitions._submission import Submission

if TYPE_CHECKING:
    from accelsched.partitions._site.site import Site
    from accelsched.partitions._site.submit import Submitted
    from accelsched.partitions._site.verdict import InPartition

_RESOURCES = {"gpus": "gres/gpu", "cpus": "cpu", "memory_mib": "mem"}


def judge(
    submission: Submission,
    *,
    site: "Site | None" = None,
    catalog: Catalog | None = None,
    user: str | None = None,
    groups: Iterable[str] = (),
    rules: Sequence[Rule] = (),
    ignore: Iterable[str] = (),
) -> Routing:
    """Say what becomes of a submission at a site, under a catalog, or at a site whose filter is the catalog.

    Given both, the filter goes first, as in slurmctld, and the nodes settle what the request leaves open.

    Args:
        groups: The user's groups, for a catalog's partitions and for `AllowGroups`.
        rules: The site's own rules, as for `route`. They need a catalog.
        ignore: Settings and options that are not modelled and are to be taken to change nothing, such as
            `JobSubmitPlugins` or `--hint`.
    """
    groups = as_tuple(groups)
    if site is None:
        if catalog is None:
            raise InvalidInputError(Fault("required", "give a site, a catalog, or both"))
        return _by_catalog(submission, catalog, submission.job(catalog, user=user, groups=groups), rules)
    from accelsched.partitions._site.submit import Submitted  # A catalog alone does without a site's code.

    # The nodes settle what these notes leave open.
    notes = [each for each in submission.notes if each.code not in ("unsettled", "assumed")]
    if user is None and (user := site._only_user):
        notes.append(Note("assumed", f"the user is {user}, the only one whose associations were given"))
    ignored = {str(name).lstrip("-").lower() for name in as_tuple(ignore)}
    submit = functools.partial(Submitted, site, submission, user=user, groups=groups)
    if catalog is None:
        routing = submit(submission.request.partitions).routing(ignored)
    else:
        if site.unmodelled.get("JobSubmitPlugins", "").removeprefix("job_submit/") == "lua":
            ignored.add("jobsubmitplugins")
        routing = _by_both(catalog, submission.job(catalog, user=user, groups=groups), rules, submit, ignored)
    return attrs.evolve(routing, notes=(*routing.notes, *notes))


def _by_catalog(submission: Submission, catalog: Catalog, job: Job, rules: Sequence[Rule]) -> Routing:
    notes = [*submission.notes, *submission.assumptions(catalog, job)]
    if submission.need.nodes > 1:
        notes.append(Note("assumed", "a catalog has no nodes, so there are taken to be enough of them"))
    return attrs.evolve(route(catalog, job, rules), notes=tuple(notes))


def _by_both(
    catalog: Catalog,
    job: Job,
    rules: Sequence[Rule],
    submit: "Callable[[Sequence[str]], Submitted]",
    ignored: set[str],
) -> Routing:
    """Send the job to the partitions that the filter gives it, and let their nodes settle its figures."""
    filtered = route(catalog, job, rules)
    if filtered.outcome == "invalid":
        return attrs.evolve(filtered, verdict="refused", partitions=(), undecided=())
    names = [name for name in filtered.candidates if name not in filtered.refusals]
    submitted = submit(names)
    refusals, unsettled = dict(filtered.refusals), []
    for name, found in submitted.decision.partitions.items():
        if job.unsettled and not found.refusal and name not in catalog.cpu_partitions:
            answers = [route(catalog, each, rules) for each in _settled(job, name, found)]
            if len(causes := [each.cause for each in answers if each.cause]) == len(answers):
                refusals[name] = attrs.evolve(causes[0], partition=name)
            elif not all(answers):
                unsettled.append(name)
    if turned_away := [refusals[name] for name in names if name in refusals]:
        names = [name for name in names if name not in refusals]
        if job.partitions or not names:
            reason, bad = (
                ("bad-partition", turned_away[0].partition) if job.partitions else ("no-partition", None)
            )
            refused = Routing("invalid", reason, bad, (), (), FrozenMap(refusals), verdict="refused")
            return attrs.evolve(refused, candidates=filtered.candidates, cause=turned_away[0])
        submitted = submit(names)
    routing = submitted.routing(ignored, unsettled)
    refusals |= routing.refusals.items()
    return attrs.evolve(routing, refusals=FrozenMap(refusals), candidates=filtered.candidates)


def _settled(job: Job, partition: str, found: "InPartition") -> list[Job]:
    """The job as each choice of a partition's nodes would make it, unless it may be spread unevenly."""
    job = attrs.evolve(job, partitions=(partition,))
    whole = found.fitter and found.fitter.terms.whole
    if not whole and job.unsettled != ("memory_mib",) and any(each["node"] > 1 for each in found.outcomes):
        return [job]
    shares: Iterable[dict[Any, Any]] = (
        {figure: each[_RESOURCES[figure]] // each["node"] for figure in job.unsettled}
        for each in found.outcomes
    )
    return [*dict.fromkeys(attrs.evolve(job, **share, unsettled=(), shares=()) for share in shares)]
