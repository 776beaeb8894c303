"""YAML, read as kubectl reads it and written for kubectl to read. Import this late: PyYAML is optional.

The data is built straight from the parser's events. That is several times faster than PyYAML's own
loader, needs no recursion, and lets each limit be checked before any work is spent beyond it.
"""

import re
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import yaml
from yaml import AliasEvent, MappingEndEvent, MappingStartEvent, ScalarEvent, SequenceEndEvent

from accelsched._checks import RepeatedKey, fault_at
from accelsched.errors import InvalidInputError

MAX_DEPTH = 200
# All the aliases of a file may stand for this many characters, plus so many times its own length.
ALIAS_ALLOWANCE = 4 * 2**20
ALIAS_RATIO = 20

_MERGE = object()  # The key `<<`. A further one in the same mapping is an object of its own.
_KEY = object()  # In place of a pending key: the next node is a key.
_ITEM = object()  # Likewise: the next node is an item of a list.

_WORDS: dict[str, Any] = {
    **dict.fromkeys(("", "~", "null", "Null", "NULL")),
    **dict.fromkeys(("y", "Y", "yes", "Yes", "YES", "true", "True", "TRUE", "on", "On", "ON"), True),
    **dict.fromkeys(("n", "N", "no", "No", "NO", "false", "False", "FALSE", "off", "Off", "OFF"), False),
}
_TYPED_TAGS = {f"tag:yaml.org,2002:{name}" for name in ("null", "bool", "int", "float")}
_NUMBER = re.compile(
    r"[-+]?(?:(?P<octal>0[0-7]+)|(?P<integer>0|[1-9][0-9]*|0[xX][0-9a-fA-F]+|0[oO][0-7]+|0[bB][01]+)"
    r"|(?:\.[0-9]+|[0-9]+(?:\.[0-9]*)?)(?:[eE][-+]?[0-9]+)?)"
)
_TEMPLATE_HINT = "; if this is a template, pass its rendered output"


class _Unquoted(dict[str, Any]):
    """The value of each unquoted scalar, worked out once. Equal strings then share their memory too.

    Unlike in PyYAML, `1e3` and `0o17` are numbers, `y` and `n` are booleans, and `12:30` and times are text.
    """

    def __missing__(self, text: str) -> Any:
        value: Any = text
        could_be_number = text[0] in "+-.0123456789" and len(text) < 300
        if could_be_number and (number := _NUMBER.fullmatch(text.replace("_", ""))):
            base = 8 if number["octal"] else 0
            value = int(number[0], base) if number.lastgroup else float(number[0])
        self[text] = value
        return value


class _Again(NamedTuple):
    """In place of a pending key that its mapping already has."""

    key: str
    line: int


class _Builder:
    """Builds the documents of one file."""

    def __init__(self, name: str, length: int, repeats: list[RepeatedKey] | None) -> None:
        self.name, self.repeats = name, repeats
        self.unquoted = _Unquoted(_WORDS)
        self.alias_limit = ALIAS_ALLOWANCE + ALIAS_RATIO * length
        self.aliased = 0
        # For each anchor: its value, and its length in characters with its own aliases written out.
        self.anchors: dict[str, tuple[Any, int]] = {}

    def fault(self, event: Any, code: str, message: str) -> InvalidInputError:
        return fault_at(self.name, event.start_mark.line + 1, code, message)

    def document(self, next_event: Callable[[], Any]) -> Any:
        """Take the events of one root node, and return its value."""
        self.anchors.clear()
        unquoted = self.unquoted
        outer: list[tuple[Any, Any, Any, int]] = []
        parent: Any = []
        key: Any = _ITEM
        while outer or not parent:
            event = next_event()
            kind = type(event)
            if kind is ScalarEvent:
                value = event.value
                if event.implicit[0] or event.tag in _TYPED_TAGS:
                    value = unquoted[value]
                if event.anchor:
                    self.anchors[event.anchor] = value, len(event.value)
            elif kind is MappingEndEvent or kind is SequenceEndEvent:
                value, end = parent, event
                parent, key, event, aliased = outer.pop()
                if kind is MappingEndEvent and _MERGE in value:
                    value = self.merged(value, event)
                if event.anchor:
                    length = end.end_mark.index - event.start_mark.index
                    self.anchors[event.anchor] = value, length + self.aliased - aliased
            elif kind is AliasEvent:
                value = self.alias(event)
            else:
                if len(outer) == MAX_DEPTH:
                    raise self.fault(event, "too-deep", f"nested more than {MAX_DEPTH} levels deep")
                outer.append((parent, key, event, self.aliased))
                parent, key = ({}, _KEY) if kind is MappingStartEvent else ([], _ITEM)
                continue

            if key is _KEY:
                key = value if type(value) is str and value != "<<" else self.odd_key(value, event)
                if key in parent:
                    key = object() if key is _MERGE else _Again(key, event.start_mark.line + 1)
            elif key is _ITEM:
                parent.append(value)
            else:
                if type(key) is _Again:
                    key, line = key
                    RepeatedKey(self.name, line, key, parent.pop(key) != value).note(self.repeats)
                parent[key] = value
                key = _KEY
        return parent[0]

    def odd_key(self, value: Any, event: Any) -> object:
        """A key that is `<<` or not text. Numbers and booleans become text, as in Kubernetes."""
        if value == "<<":
            return _MERGE if type(event) is ScalarEvent and event.implicit[0] else value
        if isinstance(value, int | float):
            return str(value).lower()
        raise self.fault(event, "syntax", f"a key must be text{_TEMPLATE_HINT if value else ''}")

    def alias(self, event: Any) -> Any:
        if event.anchor not in self.anchors:
            raise self.fault(event, "syntax", "this alias has no finished anchor before it in its document")
        value, length = self.anchors[event.anchor]
        self.aliased += length
        if self.aliased > self.alias_limit:
            raise self.fault(event, "too-large", f"aliases expand to over {self.alias_limit} characters")
        return value

    def merged(self, mapping: dict[Any, Any], start: Any) -> dict[str, Any]:
        """Apply each `<<`. To kubectl, unlike to the YAML standard, it overrides the keys above it."""
        merged: dict[str, Any] = {}
        own = set()
        for key, value in mapping.items():
            if type(key) is str:
                merged[key] = value
                own.add(key)
                continue
            for source in reversed(value) if isinstance(value, list) else [value]:
                if not isinstance(source, dict):
                    raise self.fault(start, "syntax", "'<<' takes a mapping or a list of mappings")
                for name in (name for name in source if name in own and source[name] != merged[name]):
                    RepeatedKey(self.name, start.start_mark.line + 1, name, True).note(self.repeats)
                merged |= source
        return merged


def load_yaml(text: str, name: str, repeats: list[RepeatedKey] | None = None) -> Iterator[tuple[int, Any]]:
    """Each document with its first line. A repeated key is added to `repeats` or, without that, refused."""
    builder = _Builder(name, len(text), repeats)
    try:
        parser: Any = getattr(yaml, "CBaseLoader", yaml.BaseLoader)(text)
        parser.get_event()
        while type(parser.get_event()) is yaml.DocumentStartEvent:
            yield parser.peek_event().start_mark.line + 1, builder.document(parser.get_event)
            parser.get_event()
    except yaml.MarkedYAMLError as error:
        raise _syntax_error(error, text, name) from None
    except yaml.reader.ReaderError as error:
        line = text.count("\n", 0, text.find(chr(error.character))) + 1
        message = f"not valid YAML: it has the control character U+{error.character:04X}"
        raise fault_at(name, line, "syntax", message) from None


def _syntax_error(error: Any, text: str, name: str) -> InvalidInputError:
    """Word a parser's error anew, since PyYAML's message quotes the line, which may hold a secret."""
    mark = error.problem_mark
    message = f"not valid YAML at column {mark.column + 1}: {error.problem}"
    if error.context_mark and error.context_mark.line != mark.line:
        message += f" ({error.context} from line {error.context_mark.line + 1})"
    near = text[max(mark.index - mark.column, 0) : mark.index + 2]
    if "{{" in near:
        message += _TEMPLATE_HINT
    elif near.startswith("``"):
        message += "; remove the Markdown fence"
    elif near.lstrip(" ").startswith("\t"):
        message += "; indent with spaces, not tabs"
    elif (offset := text.find("\xa0", 0, mark.index + 1)) >= 0:
        line = text.count("\n", 0, offset) + 1
        message += f"; line {line} has a no-break space (U+00A0), as text copied from a web page may"
    return fault_at(name, mark.line + 1, "syntax", message)


class _Dumper(getattr(yaml, "CSafeDumper", yaml.SafeDumper)):  # type: ignore[misc]
    def ignore_aliases(self, data: object) -> bool:
        return True


def _represent_text(dumper: Any, text: str) -> Any:
    """PyYAML quotes what it would itself misread. This also quotes what kubectl would."""
    is_misread = _Unquoted(_WORDS)[text] != text
    text = text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")  # YAML has no lone surrogate.
    return dumper.represent_scalar("tag:yaml.org,2002:str", text, style="'" if is_misread else None)


_Dumper.add_representer(str, _represent_text)


def dump_yaml(data: object) -> str:
    """One document of plain data, in ASCII, which kubectl and PyYAML both read back as it was.

    >>> print(dump_yaml({"queue": "y", "labels": ["08", "1e3", "64Gi"]}), end="")
    queue: 'y'
    labels:
    - '08'
    - '1e3'
    - 64Gi
    """
    return yaml.dump(data, Dumper=_Dumper, sort_keys=False, width=2**30)
