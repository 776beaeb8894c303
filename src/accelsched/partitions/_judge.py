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
    if site is None and catalog is None:
        raise InvalidInputError(Fault("required", "give a site, a catalog, or both"))
    guessed = None if site is None or user is not None else site._only_user
    user = guessed or user
    if catalog is not None:
        job = submission.job(catalog, user=user, groups=groups)
        filtered, assumed = route(catalog, job, rules), submission.assumptions(catalog, job)
        if site is None or filtered.outcome == "invalid":
            notes = (*submission.notes, *assumed)
            if site is None and submission.need.nodes > 1:
                notes += (
                    Note("assumed", "the partitions are taken to have enough nodes: a catalog has none"),
                )
            return attrs.evolve(filtered, notes=notes, verdict=None if site is None else "refused")
    assert site is not None
    from accelsched.partitions._site.submit import Submitted  # A catalog alone does without a site's code.

    ignored = {str(name).lstrip("-").lower() for name in as_tuple(ignore)}
    submit = functools.partial(Submitted, site, submission, user=user, groups=groups)
    if catalog is None:
        routing = submit(submission.request.partitions).routing(ignored)
    else:
        if site.unmodelled.get("JobSubmitPlugins", "").removeprefix("job_submit/") == "lua":
            ignored.add("jobsubmitplugins")
        routing = _after_filter(catalog, job, rules, filtered, submit, ignored)
    own = (each for each in submission.notes if each.code not in ("unsettled", "assumed"))
    who = (
        [Note("assumed", f"the user is {guessed}, the only one whose associations were given")]
        if guessed
        else []
    )
    return attrs.evolve(routing, notes=(*own, *routing.notes, *who))


def _after_filter(
    catalog: Catalog,
    job: Job,
    rules: Sequence[Rule],
    filtered: Routing,
    submit: "Callable[[Sequence[str]], Submitted]",
    ignored: set[str],
) -> Routing:
    """Send the job to the partitions that the filter gives it, and let their nodes settle its figures."""
    names = job.partitions or [name for name in filtered.candidates if name not in filtered.refusals]
    submitted = submit(names)
    refusals, unsettled = dict(filtered.refusals), []
    for name, found in submitted.decision.partitions.items():
        if found.refusal or not (name in filtered.undecided or (not filtered and not filtered.undecided)):
            continue
        answers = [
            route(catalog, attrs.evolve(each, partitions=(name,)), rules) for each in _settled(job, found)
        ]
        if len(causes := [each.cause for each in answers if each.cause]) == len(answers):
            refusals[name] = attrs.evolve(causes[0], partition=name)
        elif not all(answers):
            unsettled.append(name)
    if turned_away := [name for name in names if name in refusals]:
        names = [name for name in names if name not in refusals]
        if job.partitions or not names:
            bad = turned_away[0] if job.partitions else None
            answer = Routing(
                "invalid", "bad-partition" if bad else "no-partition", bad, (), (), FrozenMap(refusals)
            )
            return attrs.evolve(
                answer, candidates=filtered.candidates, cause=refusals[turned_away[0]], verdict="refused"
            )
        submitted = submit(names)
    routing = submitted.routing(ignored, unsettled)
    return attrs.evolve(
        routing, refusals=FrozenMap({**refusals, **routing.refusals}), candidates=filtered.candidates
    )


def _settled(job: Job, found: "InPartition") -> list[Job]:
    """The job as each choice of nodes would make it. It stays as it is if it is spread unevenly."""
    whole = found.fitter and found.fitter.terms.whole
    if not whole and job.unsettled != ("memory_mib",) and any(each["node"] > 1 for each in found.outcomes):
        return [job]
    shares: Iterable[dict[Any, Any]] = (
        {figure: each[_RESOURCES[figure]] // each["node"] for figure in job.unsettled}
        for each in found.outcomes
    )
    return [*dict.fromkeys(attrs.evolve(job, **share, unsettled=(), shares=()) for share in shares)]
