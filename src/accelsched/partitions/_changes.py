"""Changes to a submission's options: making them, and reading and writing the amounts in their values."""

import math
import re
from collections.abc import Iterator, Mapping
from typing import TypeAlias

from accelsched.errors import InvalidInputError
from accelsched.partitions._fields import memory_text, time_text
from accelsched.partitions._sbatch.request import gpu_types
from accelsched.partitions._sbatch.script import Option
from accelsched.partitions._sbatch.values import fields_of
from accelsched.partitions._submission import Submission, submission_of

Change: TypeAlias = Mapping[str, str | None]
"""New values for some options, by their long names. None removes the option."""

GPU_OPTIONS = ("gres", "gpus-per-node", "gpus", "gpus-per-task")
_TASK_OPTIONS = ("ntasks-per-node", "tasks-per-node", "ntasks")
# The options that give each figure, with the one that a user would sooner change first.
SOURCES = {
    "cpus": ("cpus-per-task", "cpus-per-gpu", *_TASK_OPTIONS, "mincpus"),
    "memory_mib": ("mem", "mem-per-cpu", "mem-per-gpu"),
    "gpus": GPU_OPTIONS,
    "tasks": ("ntasks",),
    "nodes": ("nodes",),
}
_GPUS = re.compile(r"(?:([^:]*[^0-9:][^:]*)(?::|$))?([0-9]*)")


def values_of(submission: Submission) -> dict[str, str]:
    """The value of each option that the submission has."""
    return {each.name: each.value or "" for each in submission._options}


def applied(submission: Submission, change: Change) -> Submission | None:
    """The submission with its options changed; None if sbatch would refuse that, or it has no options."""
    last = {each.name: each for each in submission._options if each.name not in change}
    last |= {name: Option(name, value, None) for name, value in change.items() if value is not None}
    resources = [each.partition(":")[0] for each in values_of(submission).get("gres", "").split(",")]
    try:
        fields = {key: value for option in last.values() for key, value in fields_of(option).items()}
        changed = submission_of(fields, last, resources)
    except InvalidInputError:
        return None
    return changed if change or changed.request == submission.request else None


def amount_in(name: str, value: str) -> float:
    """The number in an option's value, or 0 if it has none."""
    if name in GPU_OPTIONS:
        return sum(int(count or 1) for _, count in gpu_entries(name, value))
    if name in ("time", *(each for sources in SOURCES.values() for each in sources)):
        amount: float = next(iter(fields_of(Option(name, value, None)).values()))
        return amount
    return 0


def gpu_entries(name: str, value: str) -> list[tuple[str | None, str]]:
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


def retyping(submission: Submission, gpu_type: str | None) -> Change:
    """The change that gives every GPU option this type."""
    values = values_of(submission)
    counts = {name: int(amount_in(name, values[name])) for name in GPU_OPTIONS if name in values}
    return {name: _gpu_value(name, values[name], gpu_type, count) for name, count in counts.items() if count}


def setting(submission: Submission, name: str, amount: float, *, up: bool) -> Change:
    """An option with a new amount, rounded away from the bound that it must meet."""
    if name == "time":
        return {name: time_text(amount)}
    whole = max(1, math.ceil(amount - 1e-9) if up else math.floor(amount + 1e-9))
    if name in GPU_OPTIONS:
        return {
            name: _gpu_value(
                name,
                values_of(submission).get(name, ""),
                min(gpu_types(submission.request), key=str, default=None),
                whole,
            )
        }
    if name.startswith("mem") and whole > 8 * 1024 and not up:
        whole -= whole % 1024
    return {name: memory_text(whole) if name.startswith("mem") else str(whole)}


def resizing(submission: Submission, figure: str, has: float, wants: float) -> Iterator[Change]:
    """Each way to take a figure from one amount to another by one option, or by those that go together."""
    values, need, up = values_of(submission), submission.need, wants > has
    if figure == "time_limit":
        yield setting(submission, "time", wants, up=up)
        return

    def scaled(*names: str) -> Change:
        amounts = {name: amount_in(name, values[name]) for name in names if name in values}
        changes = (
            setting(submission, name, amount * wants / has, up=up)
            for name, amount in amounts.items()
            if amount
        )
        return {name: value for each in changes for name, value in each.items()}

    given = [change for name in SOURCES[figure] if has and (change := scaled(name))]
    yield from given
    if has and figure == "nodes":
        yield scaled("nodes", "ntasks", "gpus")
    if has and figure == "gpus" and "gpus-per-task" in values:
        yield from map(scaled, _TASK_OPTIONS)
    if not given:
        name = next((each for each in SOURCES[figure] if each in values), SOURCES[figure][0])
        units = {"mem-per-cpu": need.cpus, "mem-per-gpu": need.gpus or 1}.get(name, 1)
        if wants:
            yield setting(submission, name, wants / units, up=up)
