"""The answer to a job, from a catalog, a site or both. Reasons are data; `str` turns them into sentences."""

from typing import Any, Literal, TypeAlias

import attrs

from accelsched._checks import first_few, shown
from accelsched._frozen import EMPTY, FrozenMap
from accelsched.partitions._fields import amount_text, listed
from accelsched.partitions._job import Job
from accelsched.partitions._sbatch.script import Note

Outcome: TypeAlias = Literal["valid", "invalid", "unknown"]
Verdict: TypeAlias = Literal["runs", "pends", "refused", "unknown"]

_AT_MOST = "allows at most {allowed}{setting}; the job has {asked}{default}"
_AT_LEAST = "needs at least {allowed}{setting}; the job has {asked}{default}"

CATALOG_SENTENCES = {
    "unknown-gpu-type": "the site has no GPU type {asked}",
    "fewer-cpus-than-gpus": "the site needs a CPU for each GPU",
    "no-gpu": "the job asks for no GPU, and the catalog has only GPU partitions",
    "no-partition": "no partition on the job's route takes it",
    "account-route": "is not on the route of account {asked}",
    "qos-route": "is not on the route of QoS {asked}",
    "unknown-partition": "is not in the catalog",
    "gpu-type-required": "takes only jobs that name its GPU type, {allowed}",
    "gpu-type": "has {allowed} GPUs, not {asked}",
    "user": "is for members of {allowed}",
    "account": "is for account {allowed}",
    **dict.fromkeys(("time-limit", "cpus", "memory"), _AT_MOST),
    **dict.fromkeys(("time-floor", "cpus-floor", "memory-floor"), _AT_LEAST),
}
"""The sentence for each code of a refusal. A job_submit.lua gets these too."""

_SENTENCES = {
    **CATALOG_SENTENCES,
    "invalid-node-name": "the site has no node {asked}{setting}",
    "excluded-node": "--nodelist and --exclude both name {asked}",
    "no-default-partition": "the job names no partition, and the site has no default one",
    "no-association": "the user has no association with account {asked}; the user's accounts: {allowed}",
    "unknown-user": "the user {asked} has no association, and so cannot submit",
    "qos-not-granted": "the user's association does not have QoS {asked}; it has {allowed}",
    "invalid-feature": "no node of the site has the feature {asked}",
    "bad-constraint": "--constraint={asked} is not features joined by '&' and '|'",
    "invalid-partition": "does not exist; the site has {allowed}",
    "partition-unavailable": "takes no new jobs: its state is {asked}",
    "partition-down": "is DOWN, so it accepts jobs and starts none",
    "nodes-not-in-partition": "does not have the node {asked}, which --nodelist names",
    "invalid-account": "does not admit account {asked}{setting}",
    "invalid-qos": "does not admit QoS {asked}{setting}",
    "partition-size": "has {allowed} in all{setting}; the job needs {asked}",
    "node-features": "has no node{setting} that meets --constraint={asked}",
    "nodes-excluded": "has no suitable node that --exclude leaves",
    "node-gpu-type": "has no {asked} GPUs on the nodes that the job may use; they have {allowed}",
    "no-gpus": "has no GPUs on the nodes that the job may use",
    "node-size": "can give the job at most {allowed} on a node{setting}; it needs {asked}{default}",
    "gpus-and-tasks": "has nodes with the job's GPUs and nodes with room for its tasks, but not with both",
    "few-nodes": "has {allowed} that could take a part of the job; it needs {asked}",
    "job-size": "can give the job at most {allowed} on the nodes that it may have{setting}; it needs {asked}",
}
_DEFAULTS = {
    None: "",
    "all-memory": ", as it takes all that a node has",
    "whole-node": ", as it takes whole nodes",
    "time": ", by default",
}
_FIGURES = {
    **dict.fromkeys(("time-limit", "time-floor"), "time_limit"),
    **dict.fromkeys(("cpus", "cpus-floor"), "cpus"),
    **dict.fromkeys(("memory", "memory-floor", "memory-limit"), "memory_mib"),
}
UNSETTLED = "it depends on an amount that the request leaves open"


@attrs.frozen
class Refusal:
    """The first test of one partition that a job fails, or a fault of the job as a whole.

    Attributes:
        partition: Empty if the fault is the whole job's.
        asked: The job's side: an amount (memory in MiB, time in minutes) or a name.
        allowed: The partition's side: the ceiling or floor, names, its GPU counts, or a site rule's words.
        gpus: For a catalog's bound on CPUs or memory, the GPU count that it belongs to.
        figure: What the amounts count: `nodes`, `tasks`, `cpus`, `gpus`, `memory_mib` or `time_limit`.
        gpu_type: The type of the GPUs that are counted, if only one type is.
        setting: The site's setting or the job's option that sets the bound, such as `MaxTime`.
        default: The site's setting that gave the job its amount, such as `DefMemPerGPU`; or `time` for the
            default time, `all-memory` or `whole-node`.
        slurm_reason: The reason that `squeue` or `sbatch` would show, such as `PartitionTimeLimit`.
    """

    partition: str
    code: str
    asked: float | str | None = None
    allowed: float | str | tuple[int, ...] | tuple[str, ...] | None = None
    gpus: int | None = None
    figure: str | None = attrs.field(kw_only=True, repr=False)
    gpu_type: str | None = attrs.field(default=None, kw_only=True, repr=False)
    setting: str | None = attrs.field(default=None, kw_only=True, repr=False)
    default: str | None = attrs.field(default=None, kw_only=True, repr=False)
    slurm_reason: str | None = attrs.field(default=None, kw_only=True, repr=False)

    @figure.default
    def _figure_of_code(self) -> str | None:
        return _FIGURES.get(self.code)

    def __str__(self) -> str:
        asked: Any = self.asked
        allowed: Any = self.allowed
        if self.code == "rule":
            return str(allowed)
        if self.code == "gpu-count":
            return f"takes {counts_text(allowed) or 'no'} GPU{'s' * (allowed != (1,))} a node, not {asked}"
        row = f" with {amount_text('gpus', self.gpus)}" if self.gpus else ""
        return (_SENTENCES.get(self.code) or (_AT_MOST if asked > allowed else _AT_LEAST)).format(
            asked=self._text(asked),
            allowed=self._text(allowed),
            setting=f" ({self.setting})" if self.setting else row,
            default=_DEFAULTS.get(self.default, f", from {self.default}"),
        )

    def _text(self, value: Any) -> str:
        if self.figure:
            return amount_text(self.figure, value, self.gpu_type)
        return first_few(value, 12) or "none" if isinstance(value, tuple) else shown(value)


def counts_text(counts: tuple[int, ...]) -> str:
    """Rising counts in words.

    >>> counts_text((1, 2, 3, 4)), counts_text((1, 2, 4))
    ('1 to 4', '1, 2 or 4')
    """
    if len(counts) > 2 and counts[-1] - counts[0] == len(counts) - 1:
        return f"{counts[0]} to {counts[-1]}"
    return listed([str(each) for each in counts])


@attrs.frozen
class Allocation:
    """What a job gets on an idle cluster, in total. A figure is None if it depends on the nodes picked."""

    nodes: int | None = None
    cpus: int | None = None
    gpus: int | None = None
    memory_mib: int | None = None

    def __str__(self) -> str:
        amounts = attrs.asdict(self).items()
        return ", ".join(amount_text(figure, amount) for figure, amount in amounts if amount)


@attrs.frozen
class Routing:
    """The answer to one job. It is true only if the outcome is `valid`.

    Attributes:
        outcome: `invalid` if the job is refused or never starts. `unknown` if that depends on a figure that
            the job leaves unsettled, or on something that is not modelled.
        reason: The code of why the job is refused; otherwise None.
        bad_partition: With `bad-partition`, the first of those asked for that refuses.
        partitions: From a catalog, those on the job's route that take it, in order, whichever it asked for.
            From a site, those of its partitions in which it runs.
        undecided: Those, on its route or asked for, whose answer is unknown.
        refusals: Every partition that refuses, by name, with those asked for that do not exist.
        candidates: The partitions that the job could mean: those that it names, or else the site's default
            one, or those on its route that are open to its user, account and GPU type.
        cause: The refusal that decides an answer of no.
        verdict: What slurmctld does with the job. None if no site was given. It is `unknown` with the
            outcome `invalid` if the job cannot run, and it is not sure whether sbatch accepts it.
        otherwise: If the verdict is `unknown`, what it would be by the rules that are modelled.
        slurm_reason: The reason that Slurm gives, if it gives one and the job has just one partition.
        allocations: What the job gets in each partition in which it runs.
        notes: What was assumed, and what is not modelled.
    """

    outcome: Outcome
    reason: str | None
    bad_partition: str | None
    partitions: tuple[str, ...]
    undecided: tuple[str, ...]
    refusals: FrozenMap[str, Refusal]
    candidates: tuple[str, ...] = attrs.field(default=(), kw_only=True)
    cause: Refusal | None = attrs.field(default=None, kw_only=True)
    verdict: Verdict | None = attrs.field(default=None, kw_only=True)
    otherwise: Verdict | None = attrs.field(default=None, kw_only=True)
    slurm_reason: str | None = attrs.field(default=None, kw_only=True)
    allocations: FrozenMap[str, Allocation] = attrs.field(default=EMPTY, kw_only=True)
    notes: tuple[Note, ...] = attrs.field(default=(), kw_only=True)

    @property
    def valid(self) -> bool:
        """Whether the job as asked is sure to be accepted and, at a site, to start on an idle cluster."""
        return self.outcome == "valid"

    def __bool__(self) -> bool:
        return self.valid

    def __str__(self) -> str:
        word = self.outcome if self.verdict in (None, "unknown") else self.verdict
        return f"{word}: {self._summary()}"

    def _summary(self) -> str:
        cause = self.cause
        why = f"partition {cause.partition} {cause}" if cause and cause.partition else str(cause)
        why += f" [{self.slurm_reason}]" if self.slurm_reason else ""
        if self.outcome == "invalid" and self.verdict == "unknown":
            return f"the job is refused or never starts: {why}"
        if self.outcome == "invalid":
            return f"the job is accepted but never starts: {why}" if self.verdict == "pends" else why
        if self.valid:
            names = (name for name in self.candidates if name not in (*self.refusals, *self.undecided))
            return f"the job {'can' if self.verdict else 'may'} run in {', '.join(names)}"
        if not any(note.code == "not-modelled" for note in self.notes):
            return UNSETTLED
        fates = {"runs": "runs", "pends": f"never starts: {why}", "refused": f"is refused: {why}"}
        return f"it depends on what is not modelled; otherwise the job {fates[str(self.otherwise)]}"


@attrs.frozen
class Suggestion:
    """A valid job near to the one asked for.

    Attributes:
        job: What it needs on each node. None if no catalog was given.
        changed: The fields of `job` that differ, or that were unsettled and are now stated.
        partitions: Where it would go: those it asks for, or else those on its route that take it.
        options: From `suggest_options`, the sbatch options to set, such as `--cpus-per-task=16`.
        remove: From `suggest_options`, the options to take out of the script, such as `--exclusive`.
        sure: False if the changed job is `unknown`, and runs only by the rules that are modelled.
    """

    job: Job | None
    changed: tuple[str, ...]
    partitions: tuple[str, ...]
    options: tuple[str, ...] = attrs.field(default=(), kw_only=True)
    remove: tuple[str, ...] = attrs.field(default=(), kw_only=True)
    sure: bool = attrs.field(default=True, kw_only=True)

    def __str__(self) -> str:
        if not (self.options or self.remove):
            return "ask for " + listed([_wish(each, getattr(self.job, each)) for each in self.changed], "and")
        import shlex  # Only suggestions need it.

        removed = self.remove and f"remove {listed(self.remove, 'and')}"
        return ", and ".join(filter(None, (shlex.join(self.options), removed or "")))


def _wish(field: str, value: Any) -> str:
    if field == "gpu_type":
        return f"GPU type {value}" if value else "any GPU type"
    return f"partition {','.join(value)}" if field == "partitions" else amount_text(field, value)
