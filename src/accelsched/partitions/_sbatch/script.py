"""A batch script's directives, split into words as sbatch splits them."""

import re
from collections.abc import Iterator
from typing import NamedTuple

import attrs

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
        code: `ignored-directive`, `option-as-value`, `unsettled` or `assumed`.
        line: The line of the script, if it is about one.
    """

    code: str
    message: str
    line: int | None = None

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
