"""JSON text as plain data, read as kubectl reads it."""

import json
import re
from collections.abc import Iterator
from typing import Any

from accelsched._checks import RepeatedKey, fault_at

_NOT_SPACE = re.compile(r"[^ \t\r\n]")
_TOKEN = re.compile(r'("[^"\\]*(?:\\.[^"\\]*)*")(\s*:)?|[{}]')
_SURROGATE = re.compile(r"\\u[dD][89a-fA-F]")
_ESCAPE = re.compile(
    r"\\\\|\\ud[89ab][0-9a-f]{2}\\ud[c-f][0-9a-f]{2}|(\\ud[89a-f][0-9a-f]{2})", re.IGNORECASE
)


def _repeats(text: str, start: int, end: int, line: int) -> Iterator[tuple[int, str]]:
    """The line and name of each repeated key, which the decoder does not tell, in the decoder's order."""
    open_mappings: list[tuple[set[str], list[tuple[int, str]]]] = []
    for token in _TOKEN.finditer(text, start, end):
        if token[0] == "{":
            open_mappings.append((set(), []))
        elif token[0] == "}":
            yield from open_mappings.pop()[1]
        elif token[2]:
            key = json.loads(token[1]) if "\\" in token[1] else token[1][1:-1]
            seen, again = open_mappings[-1]
            if key in seen:
                line, start = line + text.count("\n", start, token.start()), token.start()
                again.append((line, key))
            seen.add(key)


def _differences(pairs: list[tuple[str, Any]]) -> Iterator[bool]:
    """For each key that a mapping repeats, whether its value differs from the one before."""
    earlier: dict[str, Any] = {}
    for key, value in pairs:
        if key in earlier:
            yield earlier[key] != value
        earlier[key] = value


def load_json(text: str, name: str, repeats: list[RepeatedKey] | None = None) -> Iterator[tuple[int, Any]]:
    """Each value with its first line, as in `load_yaml`. Several may follow each other, as from `jq`."""
    differences: list[bool] = []

    def mapping(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        found: dict[str, Any] = {}
        found |= pairs  # Quicker than calling `dict`, and a large dump has millions of mappings.
        if len(found) != len(pairs):
            differences.extend(_differences(pairs))
        return found

    # Go reads half a surrogate pair as the replacement character. `in` is ten times as fast as a pattern.
    if "\\" in text and _SURROGATE.search(text):
        text = _ESCAPE.sub(lambda escape: r"\ufffd" if escape[1] else escape[0], text)
    decode = json.JSONDecoder(object_pairs_hook=mapping).raw_decode
    line, start, end = 1, 0, 0
    while found := _NOT_SPACE.search(text, end):
        line, start = line + text.count("\n", start, found.start()), found.start()
        try:
            value, end = decode(text, start)
        except json.JSONDecodeError as error:
            message = f"not valid JSON at column {error.colno}: {error.msg.removesuffix(' at')}"
            raise fault_at(name, error.lineno, "syntax", message) from None
        except RecursionError:
            raise fault_at(name, line, "too-deep", "the document is nested too deeply") from None
        except ValueError:
            raise fault_at(name, line, "too-large", "the document has a number that is too long") from None
        if differences:
            for (at, key), differs in zip(_repeats(text, start, end, line), differences, strict=True):
                RepeatedKey(name, at, key, differs).note(repeats)
            differences.clear()
        yield line, value
