"""The smallest changes to sbatch's options that make a submission valid, under a catalog, at a site or both.

The search starts from the refusals. Each says which figure is out of bounds and by how much, and each
option that feeds that figure is one way to mend it. A changed submission is read and judged again, and if
it is still refused, the search goes on from its refusals.
"""

import difflib
import functools
import heapq
import itertools
import math
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, TypeAlias

import attrs

from accelsched.errors import InvalidInputError
from accelsched.partitions._answer import Refusal, Routing, Suggestion
from accelsched.partitions._catalog.catalog import Catalog
from accelsched.partitions._catalog.route import Rule
from accelsched.partitions._catalog.suggest import suggest
from accelsched.partitions._fields import as_tuple, ceil_div, memory_text, time_text
from accelsched.partitions._job import Job
from accelsched.partitions._judge import judge
from accelsched.partitions._sbatch.request import gpu_counts, gpu_types
from accelsched.partitions._sbatch.script import Option
from accelsched.partitions._sbatch.values import fields_of
from accelsched.partitions._submission import Submission, submission_of

if TYPE_CHECKING:
    from accelsched.partitions._site.site import Site

Change: TypeAlias = Mapping[str, str | None]
"""New values for some options, by their long names. None removes the option."""

_MAX_SUGGESTIONS = 5
_MAX_CHANGED = 4
_MAX_TRIALS = 200
_PARTITIONS_JUDGED = 20_000
"""A search of a large catalog makes fewer trials, so as to judge about this many partitions in all."""

_GPU_OPTIONS = ("gres", "gpus-per-node", "gpus", "gpus-per-task")
_TASK_OPTIONS = ("ntasks-per-node", "tasks-per-node", "ntasks")
# The options that feed each figure, with the one that a user would sooner change first.
_FEEDS = {
    "cpus": ("cpus-per-task", "cpus-per-gpu", *_TASK_OPTIONS, "mincpus"),
    "memory_mib": ("mem", "mem-per-cpu", "mem-per-gpu"),
    "gpus": _GPU_OPTIONS,
    "tasks": ("ntasks",),
    "nodes": ("nodes",),
}
_REMOVABLE: Sequence[str] = ("exclusive", "nodelist", "exclude", "constraint")
_GPUS = re.compile(r"(?:([^:]*[^0-9:][^:]*)(?::|$))?([0-9]*)")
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
    if routing.valid or routing.otherwise == "runs" or _with(submission, {}) is None:
        return ()
    job = submission.job(catalog, **asker) if catalog else None
    first = list(_other_names(submission, routing, site, catalog))
    if catalog and job and _could_want_gpus(job, routing):
        first[:0] = (
            each for target in suggest(catalog, job, rules) for each in _towards(submission, job, target)
        )
    size = len(catalog.partitions if catalog else ()) + len(routing.candidates)
    trials = max(20, min(_MAX_TRIALS, _PARTITIONS_JUDGED // max(size, 1)))
    search = functools.partial(_search, submission, [*_mends(submission, routing), *first], ask, trials)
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
    values = _values(submission)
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
            or (changed := _with(submission, change)) is None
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
            push(change, _mends(changed, answer))


def _aspects(values: Mapping[str, str], change: Change) -> set[str]:
    """What a change touches: options by name, but for a GPU option the type apart from the count."""
    aspects = set()
    for name, value in change.items():
        if name in _GPU_OPTIONS and value and name in values:
            old, new = (_gpu_entries(name, each) for each in (values[name], value))
            aspects |= {"GPU type"} if [kind for kind, _ in old] != [kind for kind, _ in new] else set()
            aspects |= {name} if _amount(name, values[name]) != _amount(name, value) else set()
        else:
            aspects.add(name)
    return aspects or set(change)


def _values(submission: Submission) -> dict[str, str]:
    return {each.name: each.value or "" for each in submission._options}


def _with(submission: Submission, change: Change) -> Submission | None:
    """The submission with its options changed; None if sbatch would refuse that, or it has no options."""
    last = {each.name: each for each in submission._options if each.name not in change}
    last |= {name: Option(name, value, None) for name, value in change.items() if value is not None}
    resources = [each.partition(":")[0] for each in _values(submission).get("gres", "").split(",")]
    try:
        fields = {key: value for option in last.values() for key, value in fields_of(option).items()}
        changed = submission_of(fields, last, resources)
    except InvalidInputError:
        return None
    return changed if change or changed.request == submission.request else None


def _amount(name: str, value: str) -> float:
    """The number in an option's value, or 0 if it has none."""
    if name in _GPU_OPTIONS:
        return sum(int(count or 1) for _, count in _gpu_entries(name, value))
    if name in ("time", *(each for feeds in _FEEDS.values() for each in feeds)):
        amount: float = next(iter(fields_of(Option(name, value, None)).values()))
        return amount
    return 0


def _distance(values: Mapping[str, str], change: Change) -> float:
    """The product of the ratios by which the options change."""
    distance = 1.0
    for name, value in change.items():
        try:
            old, new = (_amount(name, each) if each else 0 for each in (values.get(name), value))
        except InvalidInputError:
            return math.inf
        same_kind = old and new and old != new and math.inf not in (old, new)
        distance *= max(old, new) / min(old, new) if same_kind else _DIFFERENT
    return distance


def _gpu_entries(name: str, value: str) -> list[tuple[str | None, str]]:
    """The type and the count, as written, of each entry of an option that is for GPUs."""
    entries = value.split(",")
    if name == "gres":
        entries = [each[4:] for each in entries if each.partition(":")[0] == "gpu"]
    return [(match[1], match[2]) for each in entries if (match := _GPUS.fullmatch(each))]


def _gpu_value(name: str, value: str, gpu_type: str | None, count: int) -> str:
    """An option's value with other GPUs. What else `--gres` asks for is kept."""
    entry = f"{gpu_type}:{count}" if gpu_type else str(count)
    others = (each for each in value.split(",") if each.partition(":")[0].lower() not in ("gpu", "none", ""))
    return ",".join([f"gpu:{entry}", *others]) if name == "gres" else entry


def _retyped(submission: Submission, gpu_type: str | None) -> Change:
    values = _values(submission)
    counts = {name: int(_amount(name, values[name])) for name in _GPU_OPTIONS if name in values}
    return {name: _gpu_value(name, values[name], gpu_type, count) for name, count in counts.items() if count}


def _written(submission: Submission, name: str, amount: float, *, up: bool) -> Change:
    """An option with a new amount, rounded away from the bound that it must meet."""
    if name == "time":
        return {name: time_text(amount)}
    whole = max(1, math.ceil(amount - 1e-9) if up else math.floor(amount + 1e-9))
    if name in _GPU_OPTIONS:
        return {
            name: _gpu_value(
                name,
                _values(submission).get(name, ""),
                min(gpu_types(submission.request), key=str, default=None),
                whole,
            )
        }
    if name.startswith("mem") and whole > 8 * 1024 and not up:
        whole -= whole % 1024
    return {name: memory_text(whole) if name.startswith("mem") else str(whole)}


def _resized(submission: Submission, figure: str, has: float, wants: float) -> Iterator[Change]:
    """Each way to take a figure from one amount to another by one option, or by those that go together."""
    values, need, up = _values(submission), submission.need, wants > has
    if figure == "time_limit":
        yield _written(submission, "time", wants, up=up)
        return

    def scaled(*names: str) -> Change:
        amounts = {name: _amount(name, values[name]) for name in names if name in values}
        changes = (
            _written(submission, name, amount * wants / has, up=up)
            for name, amount in amounts.items()
            if amount
        )
        return {name: value for each in changes for name, value in each.items()}

    given = [change for name in _FEEDS[figure] if has and (change := scaled(name))]
    yield from given
    if has and figure == "nodes":
        yield scaled("nodes", "ntasks", "gpus")
    if has and figure == "gpus" and "gpus-per-task" in values:
        yield from map(scaled, _TASK_OPTIONS)
    if not given:
        name = next((each for each in _FEEDS[figure] if each in values), _FEEDS[figure][0])
        units = {"mem-per-cpu": need.cpus, "mem-per-gpu": need.gpus or 1}.get(name, 1)
        if wants:
            yield _written(submission, name, wants / units, up=up)


def _mends(submission: Submission, routing: Routing) -> Iterator[Change]:
    """The changes that the refusals call for."""
    values, request = _values(submission), submission.request
    refusals = [routing.cause, *(routing.refusals.get(name) for name in routing.candidates[:20])]
    for refusal in dict.fromkeys(filter(None, refusals)):
        yield from _mends_of(submission, refusal)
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
        yield _written(submission, "gpus-per-node", gpus // nodes, up=False)


def _mends_of(submission: Submission, refusal: Refusal) -> Iterator[Change]:
    asked: Any = refusal.asked
    allowed: Any = refusal.allowed
    code, values, gpus = refusal.code, _values(submission), submission.need.gpus
    if refusal.figure and allowed:
        if code == "node-count":
            yield {"nodes": str(allowed)}
        if refusal.default == "all-memory":
            yield {"mem-per-gpu": None, **_written(submission, "mem", allowed, up=False)}
        if refusal.default == "DefCpuPerGPU":
            yield _written(submission, "cpus-per-gpu", allowed / max(gpus, 1), up=False)
        elif refusal.default == "DefMemPerGPU":
            yield _written(submission, "mem-per-gpu", allowed / max(gpus, 1), up=False)
        else:
            yield from _resized(submission, refusal.figure, asked, allowed)
        if asked > allowed and code == "job-size":
            yield from _resized(submission, "nodes", allowed, asked) if "nodes" in values else ()
        elif asked > allowed and refusal.figure != "time_limit":
            # What is given for each CPU, GPU or node shrinks with their number.
            feeds = {
                "memory_mib": ("cpus", "gpus", "nodes"),
                "cpus": ("gpus", "nodes", "memory_mib"),
                "gpus": ("nodes",),
            }
            for figure in feeds.get(refusal.figure, ()):
                yield from (
                    _resized(submission, figure, asked, allowed) if values.keys() & _FEEDS[figure] else ()
                )
    elif code == "gpu-count" and gpus:
        for count in sorted(allowed, key=lambda each: abs(each - asked))[:2]:
            yield from _resized(submission, "gpus", asked, count)
    elif code == "fewer-cpus-than-gpus":
        yield from _resized(submission, "cpus", submission.need.cpus, gpus)
    elif code in ("gpu-type", "gpu-type-required", "node-gpu-type"):
        yield from (_retyped(submission, None if each == "untyped" else each) for each in as_tuple(allowed))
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
            ways.append(list(_resized(submission, field, has or 0, wants)))
    if "gpu_type" in target.changed:
        retyped = _retyped(submission, target.job.gpu_type)
        other = _with(submission, retyped)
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
