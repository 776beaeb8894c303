"""JSON text as plain data."""

import json
import re
from collections.abc import Iterator
from typing import Any

from accelsched._checks import fault_at, repeated_key

_NOT_SPACE = re.compile(r"[^ \t\r\n]")
_STRING_OR_BRACE = re.compile(r'("[^"\\]*(?:\\.[^"\\]*)*")(\s*:)?|[{}]')


class _RepeatedKeyError(Exception):
    pass


def _mapping(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    mapping = dict(pairs)
    if len(mapping) != len(pairs):
        raise _RepeatedKeyError
    return mapping


def _repeats(text: str, start: int) -> Iterator[tuple[int, str]]:
    """The offset and name of each repeated key, which the decoder does not tell."""
    open_mappings: list[set[str]] = []
    for token in _STRING_OR_BRACE.finditer(text, start):
        if token[0] == "{":
            open_mappings.append(set())
        elif token[0] == "}":
            open_mappings.pop()
        elif token[2]:
            key = json.loads(token[1]) if "\\" in token[1] else token[1][1:-1]
            if key in open_mappings[-1]:
                yield token.start(), key
            open_mappings[-1].add(key)


def load_json(text: str, name: str) -> Iterator[tuple[int, Any]]:
    """Each value with its first line. Several may follow each other, as `jq` prints them."""
    decode = json.JSONDecoder(object_pairs_hook=_mapping).raw_decode
    line, start, end = 1, 0, 0
    while found := _NOT_SPACE.search(text, end):
        line, start = line + text.count("\n", start, found.start()), found.start()
        try:
            value, end = decode(text, start)
        except json.JSONDecodeError as error:
            message = f"not valid JSON at column {error.colno}: {error.msg.removesuffix(' at')}"
            raise fault_at(name, error.lineno, "syntax", message) from None
        except _RepeatedKeyError:
            offset, key = next(_repeats(text, start))
            raise repeated_key(name, line + text.count("\n", start, offset), key) from None
        except RecursionError:
            raise fault_at(name, line, "too-deep", "the document is nested too deeply") from None
        except ValueError:
            raise fault_at(name, line, "too-large", "the document has a number that is too long") from None
        yield line, value
