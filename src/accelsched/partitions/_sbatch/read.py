"""Reading a submission: a script, a command line, or both."""

import itertools
from collections.abc import Collection, Iterable
from typing import Any

from accelsched.errors import Fault, InvalidInputError
from accelsched.partitions._catalog.need import Doubt, derive
from accelsched.partitions._job import FIGURES
from accelsched.partitions._sbatch import script as _script
from accelsched.partitions._sbatch.options import Option, options
from accelsched.partitions._sbatch.request import complete
from accelsched.partitions._sbatch.script import Note, Word, error_at
from accelsched.partitions._sbatch.submission import Submission
from accelsched.partitions._sbatch.values import fields_of, per_task


def read_sbatch(
    script: str | None, args: Iterable[str] = (), *, other_gres: Collection[str] = ()
) -> Submission:
    """Read a batch script and sbatch's options as Slurm does.

    Args:
        script: Its text, with its line ends unchanged; or None for a command line alone.
        args: The words that come before the script's name. They override its directives.
        other_gres: The site's generic resources besides `gpu`, as in `Catalog.other_gres`.

    Raises:
        InvalidInputError: For the first thing that Slurm would refuse.

    >>> read_sbatch(None, ["--gpus=2", "--cpus-per-gpu=8", "--mem-per-cpu=4G"]).need
    Need(nodes=1, gpus=2, cpus=16, memory_mib=65536, unsettled=())
    """
    from_args = list(options(_command_words(args)))
    words: list[Word] = []
    notes: list[Note] = []
    if script is not None:
        if not isinstance(script, str):
            raise InvalidInputError(Fault("invalid", "must be text or None", "script"))
        if any(each.name == "wrap" for each in from_args):
            raise error_at(None, "bad-argument", "--wrap takes the place of a script; give only one of them")
        _script.check_script(script)
        words, notes = _script.directive_words(script), _script.ignored_directives(script)
    fields: dict[str, Any] = {}
    last: dict[str, Option] = {}
    for given in itertools.chain(options(words), from_args):
        for option in per_task(given) if given.name == "tres-per-task" else (given,):
            fields |= fields_of(option)
            last[option.name] = option
        if given.swallowed:
            notes.append(
                Note("option-as-value", f"--{given.name} takes the next option as its value", given.line)
            )
    request = complete(fields, last, other_gres)
    foreign = script and "ignore-pbs" not in last and _script.has_foreign_directives(script)
    doubts = (
        [Doubt("sbatch also reads #PBS and #BSUB lines, which are not read here", FIGURES)] if foreign else []
    )
    need, spread, more = derive(request, last, doubts)
    return Submission(request, need, spread, (*notes, *more))


def _command_words(args: Iterable[str]) -> list[Word]:
    texts = list(args) if isinstance(args, Iterable) and not isinstance(args, str) else None
    if texts is None or not all(isinstance(each, str) for each in texts):
        raise InvalidInputError(
            Fault("invalid", "must be a list of words; shlex.split makes one from text", "args")
        )
    if sum(map(len, texts)) + len(texts) > _script.MAX_DIRECTIVES:
        raise error_at(None, "too-large", f"is longer than the limit, {_script.MAX_DIRECTIVES} characters")
    return [Word(each) for each in texts]
