"""sbatch's options, and GNU's rules for finding them among words."""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from accelsched._checks import first_few, shown, suggestion
from accelsched.partitions._sbatch.script import Word, error_at

# A long name ends in "=" if it needs a value, and in "?" if it may have one attached.
_SLURM_22_05 = """
    account= acctg-freq= array= batch= bb= bbf= begin= chdir= cluster= cluster-constraint= clusters=
    comment= constraint= container= context= contiguous core-spec= cores-per-socket= cpu-freq= cpus-per-gpu=
    cpus-per-task= deadline= delay-boot= dependency= distribution= error= exclude= exclusive? export=
    export-file= extra-node-info= get-user-env? gid= gpu-bind= gpu-freq= gpus= gpus-per-node=
    gpus-per-socket= gpus-per-task= gres= gres-flags= help hint= hold ignore-pbs input= job-name=
    kill-on-invalid-dep= licenses= mail-type= mail-user= mcs-label= mem= mem-bind= mem-per-cpu= mem-per-gpu=
    mincpus= network= nice? no-kill? no-requeue nodefile= nodelist= nodes= ntasks= ntasks-per-core=
    ntasks-per-gpu= ntasks-per-node= ntasks-per-socket= ntasks-per-tres= open-mode= output= overcommit
    oversubscribe parsable partition= power= prefer= priority= profile= propagate? qos= quiet reboot requeue
    reservation= signal= sockets-per-node= spread-job switches= tasks-per-node= test-only thread-spec=
    threads-per-core= time= time-min= tmp= uid= usage use-min-nodes verbose version wait wait-all-nodes=
    wckey= wrap=
"""
_LATER = """
    consolidate-segments container-id= external extra= mem-update= oom-kill-step? resources= resv-ports?
    runtime= segment= spread-segments stepmgr tres-bind= tres-per-task=
"""
_LETTERS = """
    A:account a:array B:extra-node-info b:begin C:constraint c:cpus-per-task D:chdir d:dependency e:error
    F:nodefile G:gpus H:hold h:help i:input J:job-name k:no-kill L:licenses M:clusters m:distribution N:nodes
    n:ntasks O:overcommit o:output p:partition Q:quiet q:qos S:core-spec s:oversubscribe t:time V:version
    v:verbose W:wait w:nodelist x:exclude
"""
_TAKES = {spec.rstrip("=?"): spec[-1] if spec[-1] in "=?" else "" for spec in (_SLURM_22_05 + _LATER).split()}
# Later options need their full names, so that every prefix that worked in 22.05 still does.
_ABBREVIABLE = [spec.rstrip("=?") for spec in _SLURM_22_05.split()]
_SHORT = {spec[0]: spec[2:] for spec in _LETTERS.split()}
_PRIVATE = re.compile(r"(--ex[a-z]*[=\s][^=]*=|--wr[a-z]*[=\s]).*", re.DOTALL)


class Option(NamedTuple):
    """One use of an option, by its full name. `swallowed` is true if it took the next option as its value."""

    name: str
    value: str | None
    line: int | None
    swallowed: bool = False


def options(words: Iterable[Word]) -> Iterator[Option]:
    """Each option in turn, so that a bad value is met before a later unknown name, as in sbatch."""
    rest = iter(words)
    last = ""
    for word in rest:
        if word.text == "--" and next(rest, None) is None:
            return
        if not word.text.startswith("-") or word.text in ("-", "--"):
            raise error_at(word.line, "stray-word", _stray(word.text, last))
        for name, value in _long(word) if word.text.startswith("--") else _short(word):
            last = name
            needs_next = value is None and _TAKES[name] == "="
            yield _with_next(name, word, next(rest, None)) if needs_next else Option(name, value, word.line)


def _stray(text: str, last: str) -> str:
    # The word is not shown: after `--export=A=1, B=2` it is a part of the environment.
    if text.startswith(("\u2013", "\u2014", "\u2212")):
        hint = "it starts with a typographic dash, not '-'"
    elif _TAKES.get(last) == "?":
        hint = f"a value of --{last} must follow '='"
    else:
        hint = "quote a value that has spaces, and put no space around '='"
    return (
        f"{f'the word after --{last}' if last else 'the first word'} is neither an option nor a value: {hint}"
    )


def _with_next(name: str, word: Word, following: Word | None) -> Option:
    if following is None:
        raise error_at(word.line, "bad-argument", f"--{name} needs a value")
    # An option that lacks its value takes the next word, which would carry a secret into the request.
    private = _PRIVATE.fullmatch(following.text)
    value = f"{private[1]}..." if private else following.text
    return Option(name, value, word.line, swallowed=value.startswith("--") and name != "wrap")


def _long(word: Word) -> Iterator[tuple[str, str | None]]:
    typed, equals, value = word.text[2:].partition("=")
    names = [typed] if typed in _TAKES else [name for name in _ABBREVIABLE if name.startswith(typed)]
    if not names:
        hint = suggestion(f"--{typed}", (f"--{name}" for name in _TAKES))
        raise error_at(
            word.line, "unknown-option", f"sbatch has no option {shown(f'--{typed}'.split()[0])}{hint}"
        )
    if len(names) > 1:
        choices = first_few((f"--{name}" for name in names), 8)
        raise error_at(word.line, "ambiguous-option", f"{shown(f'--{typed}')} could be {choices}")
    if equals and not _TAKES[names[0]] and word.text != "--requeue=expedite":
        raise error_at(word.line, "bad-argument", f"--{names[0]} takes no value")
    yield names[0], value if equals else None


def _short(word: Word) -> Iterator[tuple[str, str | None]]:
    for end, letter in enumerate(word.text[1:], 2):
        if letter not in _SHORT:
            raise error_at(word.line, "unknown-option", f"sbatch has no option {shown(f'-{letter}')}")
        if _TAKES[_SHORT[letter]]:
            yield _SHORT[letter], word.text[end:] or None
            return
        yield _SHORT[letter], None
