"""The smallest changes to sbatch's options that make a submission valid, under a catalog, at a site or both.

The search starts from the refusals. Each says which figure is out of bounds and by how much, and each
option that gives that figure is one way to fix it. A changed submission is read and judged again, and if
it is still refused, the search goes on from its refusals.
"""

import difflib
import functools
import heapq
import itertools
import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import attrs

from accelsched.errors import InvalidInputError
from accelsched.partitions._answer import Refusal, Routing, Suggestion
from accelsched.partitions._catalog.catalog import Catalog
from accelsched.partitions._catalog.route import Rule
from accelsched.partitions._catalog.suggest import suggest
from accelsched.partitions._changes import (
    GPU_OPTIONS,
    SOURCES,
    Change,
    amount_in,
    applied,
    gpu_entries,
    resizing,
    retyping,
    setting,
    values_of,
)
from accelsched.partitions._fields import as_tuple, ceil_div
from accelsched.partitions._job import Job
from accelsched.partitions._judge import judge
from accelsched.partitions._sbatch.request import gpu_counts
from accelsched.partitions._submission import Submission

if TYPE_CHECKING:
    from accelsched.partitions._site.site import Site

_MAX_SUGGESTIONS = 5
_MAX_CHANGED = 4
_MAX_TRIALS = 200
_PARTITIONS_JUDGED = 20_000
"""A search of a large catalog makes fewer trials, so as to judge about this many partitions in all."""

_REMOVABLE: Sequence[str] = ("exclusive", "nodelist", "exclude", "constraint")
_DIFFERENT = 4.0
"""How far a job moves by a change of name or a removal, as if a figure had changed by this ratio."""


def suggest_options(
    submission: Submission,
    *,
    site: "Site | None" = None,
    catalog: Catalog | None = None,
    user: str | None = None,
    groups: Iterable[str] = (),
    rules: Sequence[Rule] = (),
    ignore: Iterable[str] = (),
) -> tuple[Suggestion, ...]:
    """Return up to five changes to sbatch's options that make the job valid; none if it is valid already.

    The arguments are those of `judge`, which has checked each suggestion. Fewer options come first, and
    then the least change by ratio. If something that is not modelled leaves no change sure to work, the
    suggestions are those that run by the rules that are modelled, and are not `sure`.
    """
    asker: dict[str, Any] = {"user": user, "groups": as_tuple(groups)}
    ask: Callable[[Submission], Routing] = functools.partial(
        judge, site=site, catalog=catalog, rules=rules, ignore=as_tuple(ignore), **asker
    )
    routing = ask(submission)
    if routing.valid or routing.otherwise == "runs" or applied(submission, {}) is None:
        return ()
    job = submission.job(catalog, **asker) if catalog else None
    first = list(_other_names(submission, routing, site, catalog))
    if catalog and job and _could_want_gpus(job, routing):
        first[:0] = (
            each for target in suggest(catalog, job, rules) for each in _towards(submission, job, target)
        )
    size = len(catalog.partitions if catalog else ()) + len(routing.candidates)
    trials = max(20, min(_MAX_TRIALS, _PARTITIONS_JUDGED // max(size, 1)))
    search = functools.partial(_search, submission, [*_fixes(submission, routing), *first], ask, trials)
    found = list(itertools.islice(search(bool), _MAX_SUGGESTIONS))
    if site and not found:
        found = list(itertools.islice(search(lambda each: each.otherwise == "runs"), _MAX_SUGGESTIONS))
    return tuple(
        _suggestion(change, answer, job, changed.job(catalog, **asker) if catalog else None)
        for change, changed, answer in found
    )


def _suggestion(change: Change, answer: Routing, before: Job | None, after: Job | None) -> Suggestion:
    fields = (name for name in attrs.fields_dict(Job) if name not in ("unsettled", "shares"))
    return Suggestion(
        after,
        tuple(name for name in fields if before and getattr(before, name) != getattr(after, name)),
        tuple(
            name
            for name in answer.candidates
            if name not in answer.refusals and (name in answer.allocations or not answer.verdict)
        ),
        options=tuple(f"--{name}={value}" for name, value in change.items() if value is not None),
        remove=tuple(f"--{name}" for name, value in change.items() if value is None),
        sure=answer.valid,
    )


def _search(
    submission: Submission,
    first: list[Change],
    ask: Callable[[Submission], Routing],
    trials: int,
    is_enough: Callable[[Routing], bool],
) -> Iterator[tuple[Change, Submission, Routing]]:
    """Changes whose answer is good enough, nearest first. None touches all that an earlier one does.

    The search ends at changes with two options more than the first that it finds.
    """
    values = values_of(submission)
    queue: list[tuple[int, float, int, Change]] = []
    seen: set[frozenset[tuple[str, str | None]]] = set()
    enough: list[set[str]] = []
    most = _MAX_CHANGED

    def push(base: Change, steps: Iterable[Change]) -> None:
        for step in steps:
            change = {
                name: value
                for name, value in {**base, **step}.items()
                if (name in values if value is None else value != values.get(name))
            }
            if 0 < len(change) <= _MAX_CHANGED and (key := frozenset(change.items())) not in seen:
                seen.add(key)
                heapq.heappush(queue, (len(change), _distance(values, change), len(seen), change))

    push({}, first)
    while queue and trials:
        change = heapq.heappop(queue)[-1]
        if len(change) > most:
            return
        if (
            any(each <= _aspects(values, change) for each in enough)
            or (changed := applied(submission, change)) is None
        ):
            continue
        trials -= 1
        try:
            answer = ask(changed)
        except InvalidInputError:
            continue
        if is_enough(answer):
            most = min(most, len(change) + 1)
            enough.append(_aspects(values, change))
            yield change, changed, answer
        else:
            push(change, _fixes(changed, answer))


def _aspects(values: Mapping[str, str], change: Change) -> set[str]:
    """What a change touches: options by name, but for a GPU option the type apart from the count."""
    aspects = set()
    for name, value in change.items():
        if name in GPU_OPTIONS and value and name in values:
            old, new = (gpu_entries(name, each) for each in (values[name], value))
            aspects |= {"GPU type"} if [kind for kind, _ in old] != [kind for kind, _ in new] else set()
            aspects |= {name} if amount_in(name, values[name]) != amount_in(name, value) else set()
        else:
            aspects.add(name)
    return aspects or set(change)


def _distance(values: Mapping[str, str], change: Change) -> float:
    """The product of the ratios by which the options change."""
    distance = 1.0
    for name, value in change.items():
        try:
            old, new = (amount_in(name, each) if each else 0 for each in (values.get(name), value))
        except InvalidInputError:
            return math.inf
        same_kind = old and new and old != new and math.inf not in (old, new)
        distance *= max(old, new) / min(old, new) if same_kind else _DIFFERENT
    return distance


def _fixes(submission: Submission, routing: Routing) -> Iterator[Change]:
    """The changes that the refusals call for."""
    values, request = values_of(submission), submission.request
    refusals = [routing.cause, *(routing.refusals.get(name) for name in routing.candidates[:20])]
    for refusal in dict.fromkeys(filter(None, refusals)):
        yield from _fixes_for(submission, refusal)
    if len(request.partitions) > 1 and (
        kept := [each for each in request.partitions if each not in routing.refusals]
    ):
        yield {"partition": ",".join(kept)}
    yield from ({name: None} for name in _REMOVABLE if name in values)
    # A count for each node settles how the job is spread.
    nodes, (gpus, *_) = submission.need.nodes, gpu_counts(request)
    if request.tasks and not request.tasks_per_node and nodes > 1:
        yield {"ntasks-per-node": str(ceil_div(request.tasks, nodes))}
    if gpus and nodes > 1 and gpus % nodes == 0:
        yield setting(submission, "gpus-per-node", gpus // nodes, up=False)


def _fixes_for(submission: Submission, refusal: Refusal) -> Iterator[Change]:
    asked: Any = refusal.asked
    allowed: Any = refusal.allowed
    code, values, gpus = refusal.code, values_of(submission), submission.need.gpus
    if refusal.figure and allowed:
        if code == "node-count":
            yield {"nodes": str(allowed)}
        if refusal.default == "all-memory":
            yield {"mem-per-gpu": None, **setting(submission, "mem", allowed, up=False)}
        if refusal.default == "DefCpuPerGPU":
            yield setting(submission, "cpus-per-gpu", allowed / max(gpus, 1), up=False)
        elif refusal.default == "DefMemPerGPU":
            yield setting(submission, "mem-per-gpu", allowed / max(gpus, 1), up=False)
        else:
            yield from resizing(submission, refusal.figure, asked, allowed)
        if asked > allowed and code == "job-size":
            yield from resizing(submission, "nodes", allowed, asked) if "nodes" in values else ()
        elif asked > allowed and refusal.figure != "time_limit":
            # What is given for each CPU, GPU or node shrinks with their number.
            sources = {
                "memory_mib": ("cpus", "gpus", "nodes"),
                "cpus": ("gpus", "nodes", "memory_mib"),
                "gpus": ("nodes",),
            }
            for figure in sources.get(refusal.figure, ()):
                yield from (
                    resizing(submission, figure, asked, allowed) if values.keys() & SOURCES[figure] else ()
                )
    elif code == "gpu-count" and gpus:
        for count in sorted(allowed, key=lambda each: abs(each - asked))[:2]:
            yield from resizing(submission, "gpus", asked, count)
    elif code == "fewer-cpus-than-gpus":
        yield from resizing(submission, "cpus", submission.need.cpus, gpus)
    elif code in ("gpu-type", "gpu-type-required", "node-gpu-type"):
        yield from (retyping(submission, None if each == "untyped" else each) for each in as_tuple(allowed))
    elif code in ("no-association", "invalid-account"):
        yield from ({"account": each} for each in allowed)
    elif code in ("qos-not-granted", "invalid-qos"):
        yield from ({"qos": each} for each in allowed)


def _could_want_gpus(job: Job, routing: Routing) -> bool:
    """A job with no GPUs is told to ask for some only if it names a partition that needs them."""
    return bool(job.most("gpus")) or (routing.cause is not None and routing.cause.code == "gpu-count")


def _towards(submission: Submission, job: Job, target: Suggestion) -> Iterator[Change]:
    """The options for a job that the catalog suggests, whose figures are for each node."""
    assert target.job is not None
    ways: list[list[Change]] = []
    for field in target.changed:
        has, wants = getattr(job, field), getattr(target.job, field)
        if field == "partitions":
            ways.append([{"partition": ",".join(wants)}])
        elif field != "gpu_type" and has != wants:
            ways.append(list(resizing(submission, field, has or 0, wants)))
    if "gpu_type" in target.changed:
        retyped = retyping(submission, target.job.gpu_type)
        other = applied(submission, retyped)
        rest = attrs.evolve(target, changed=tuple(each for each in target.changed if each != "gpu_type"))
        yield from ({**retyped, **each} for each in (_towards(other, job, rest) if other else ()))
        return
    settles: Change = (
        {"exclusive": None} if set(job.unsettled) - set(target.job.unsettled) - {"memory_mib"} else {}
    )
    for changes in itertools.product(*ways):
        yield {**{name: value for each in changes for name, value in each.items()}, **settles}


def _other_names(
    submission: Submission, routing: Routing, site: "Site | None", catalog: Catalog | None
) -> Iterator[Change]:
    """The other partitions, QoS and accounts that are worth a trial."""
    wants_gpus = any(gpu_counts(submission.request))
    if catalog and not wants_gpus:
        yield from ({"partition": name} for name in catalog.cpu_partitions)
    if site is None:
        return
    members = site._index.members
    names = [
        name for name, each in members.items() if any(bool(kind.gpus) == wants_gpus for kind in each.kinds)
    ]
    asked = "".join(submission.request.partitions).lower()
    # A name that is like the one asked for goes first: it may have been mistyped.
    names.sort(key=lambda name: -difflib.SequenceMatcher(None, name.lower(), asked[:64]).quick_ratio())
    yield from ({"partition": name} for name in names[:50])
    if routing.cause and routing.cause.code in ("qos-limit", "invalid-qos"):
        yield from ({"qos": each.name} for each in site.qos[:20])
    if routing.cause and routing.cause.code == "invalid-account":
        yield from (
            {"account": name} for name in [*dict.fromkeys(each.account for each in site.associations)][:20]
        )
