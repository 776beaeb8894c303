"""A batch script's directives, split into words as sbatch splits them, and the options among such words."""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import attrs

from accelsched._checks import first_few, shown, suggestion
from accelsched.errors import Fault, InvalidInputError

MAX_LENGTH = 2**24
MAX_DIRECTIVES = 2**20
"""The most characters in all the directives together, and on a command line."""
_MAX_IGNORED = 100

_SPACE = " \t\r\v\f"
_COMMAND = re.compile(rf"^[{_SPACE}]*[^#\n{_SPACE}]", re.MULTILINE)
_DIRECTIVE = re.compile(r"^#(?:SBATCH|SLURM)(.*)", re.MULTILINE)
_FOREIGN = re.compile(r"^#(?:PBS|BSUB)", re.MULTILINE)
_LOOKALIKE = re.compile(r"^([ \t]*)#([ \t]*(?i:sbatch))[ \t]*-", re.MULTILINE)
_HETEROGENEOUS = re.compile(r"\s*(?:hetjob|packjob)(?!\S)", re.IGNORECASE)


@attrs.frozen
class Note:
    """Something that the author of a request should know.

    Attributes:
        code: `ignored-directive`, `option-as-value`, `unsettled`, `assumed` or `not-modelled`.
        line: The line of the script, if it is about one.
        name: For what is not modelled, the name by which `judge` can be told to ignore it.
    """

    code: str
    message: str
    line: int | None = None
    name: str | None = attrs.field(default=None, kw_only=True, repr=False)

    def __str__(self) -> str:
        return f"line {self.line}: {self.message}" if self.line else self.message


class Word(NamedTuple):
    """A word of a directive, or of the command line, which has no line."""

    text: str
    line: int | None = None


def error_at(line: int | None, code: str, message: str) -> InvalidInputError:
    """An error at a line of the script, or on the command line. It must not quote what may be a secret."""
    return InvalidInputError(Fault(code, message, f"line {line}" if line else "command line"))


def check_script(script: str) -> None:
    """Refuse what sbatch refuses before it reads any directive."""
    if len(script) > MAX_LENGTH:
        raise InvalidInputError(Fault("too-large", f"is larger than the limit, {MAX_LENGTH // 2**20} MiB"))
    if script.startswith("\ufeff"):
        raise error_at(
            1, "not-a-script", "sbatch refuses a byte-order mark before '#!'; save the script without one"
        )
    if "\0" in script:
        message = "sbatch refuses NUL characters; if the script is UTF-16, save it as UTF-8"
        raise error_at(_line(script, script.index("\0")), "not-a-script", message)
    if not script.startswith("#!"):
        raise error_at(1, "not-a-script", "sbatch needs a script to start with '#!', as in #!/bin/bash")
    if "\r\n" in script:
        message = "sbatch refuses DOS line breaks (CR LF); convert the script, for example with dos2unix"
        raise error_at(_line(script, script.index("\r\n")), "dos-line-breaks", message)


def _line(script: str, position: int) -> int:
    return script.count("\n", 0, position) + 1


def _numbered(pattern: re.Pattern[str], script: str, end: int) -> Iterator[tuple[int, re.Match[str]]]:
    line, position = 1, 0
    for match in pattern.finditer(script, 0, end):
        line += script.count("\n", position, match.start())
        position = match.start()
        yield line, match


def _end_of_header(script: str) -> int:
    command = _COMMAND.search(script)
    return command.start() if command else len(script)


def directive_words(script: str) -> list[Word]:
    """The words of all directives before the first command, as one list."""
    words: list[Word] = []
    size = 0
    for line, match in _numbered(_DIRECTIVE, script, _end_of_header(script)):
        if (size := size + len(match[0])) > MAX_DIRECTIVES:
            raise error_at(
                line, "too-large", f"the directives are longer than the limit, {MAX_DIRECTIVES} characters"
            )
        if _HETEROGENEOUS.match(match[1]):
            raise error_at(
                line, "not-supported", "heterogeneous jobs are not read; check each component by itself"
            )
        words += (Word(text, line) for text in _split(match[1], line))
    return words


def _split(text: str, line: int) -> list[str]:
    words: list[str] = []
    word: list[str] = []
    quote, quoted = "", False
    characters = iter(text)
    for character in characters:
        if character == "\\":
            word += next(characters, "")
        elif character == quote:
            quote = ""
        elif quote:
            word.append(character)
        elif character in "'\"":
            quote, quoted = character, True
        elif character == "#":
            break
        elif character not in _SPACE:
            word.append(character)
        elif word:
            words.append("".join(word))
            word, quoted = [], False
        elif quoted:
            break  # sbatch takes an empty word for the end of the line.
    if quote:
        raise error_at(line, "unmatched-quote", f"the quote {quote} is not closed on its line")
    return [*words, "".join(word)] if word else words


def has_foreign_directives(script: str) -> bool:
    """Whether the header has PBS or LSF directives, which sbatch translates."""
    return _FOREIGN.search(script, 0, _end_of_header(script)) is not None


def ignored_directives(script: str) -> list[Note]:
    """The first lines that look like directives, but that sbatch takes for comments."""
    end = _end_of_header(script)
    late = f"it comes after the first command, on line {_line(script, end)}"
    notes: list[Note] = []
    if (position := script.find("\r#SBATCH")) >= 0:
        message = "Slurm ignores directives after a lone CR; save the script with LF line ends"
        notes.append(Note("ignored-directive", message, _line(script, position)))
    for line, match in _numbered(_LOOKALIKE, script, len(script)):
        if match[2].lstrip() == "sbatch" != match[2]:
            continue  # A comment that shows how to submit the script.
        if match.start() > end:
            cause = late
        elif match[1]:
            cause = "it is indented"
        elif match[2] != "SBATCH":
            cause = "it does not start with exactly #SBATCH"
        else:
            continue
        notes.append(Note("ignored-directive", f"Slurm ignores this directive: {cause}", line))
        if len(notes) == _MAX_IGNORED:
            break
    return notes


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
# What common SPANK plug-ins add: Pyxis, Shifter, the Container Engine and uenv, and AUKS.
_OF_PLUGINS = """
    container-entrypoint container-entrypoint-log container-env= container-image= container-mount-home
    container-mounts= container-name= container-readonly container-remap-root container-save=
    container-workdir= container-writable no-container-entrypoint no-container-mount-home
    no-container-remap-root image= volume= environment= uenv= view= auks=
"""
_PLUGIN_OPTIONS = {spec.rstrip("="): spec.endswith("=") for spec in _OF_PLUGINS.split()}
FOREIGN = "#PBS"
"""Stands among a submission's options for the directives of other schedulers."""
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


def options(words: Iterable[Word], of_plugins: Iterable[str]) -> Iterator[Option]:
    """Each option in turn, so that a bad value is met before a later unknown name, as in sbatch.

    The options of plug-ins are passed over. One of `of_plugins` that ends in `=` needs a value.
    """
    plugins = _PLUGIN_OPTIONS | {spec.strip("-="): spec.endswith("=") for spec in of_plugins}
    rest = iter(words)
    last = ""
    for word in rest:
        if word.text == "--" and next(rest, None) is None:
            return
        if not word.text.startswith("-") or word.text in ("-", "--"):
            raise error_at(word.line, "stray-word", _stray(word.text, last))
        name, equals, _ = word.text[2:].partition("=")
        if word.text.startswith("--") and name in plugins and name not in _TAKES:
            if plugins[name] and not equals:
                _with_next(name, word, next(rest, None))
            last = name
            continue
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
        hint = suggestion(f"--{typed}", (f"--{name}" for name in (*_TAKES, *_PLUGIN_OPTIONS)))
        hint = hint or "; if one of the site's plug-ins adds it, name it as a plug-in option"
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
