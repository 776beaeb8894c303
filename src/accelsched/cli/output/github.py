"""Findings and faults as workflow commands, which GitHub Actions shows on the lines of a pull request."""

import functools
import os
import re
from collections.abc import Callable, Iterable
from typing import Any

from accelsched._text import printable
from accelsched.cli.output.terminal import Page
from accelsched.errors import Fault, InvalidInputError
from accelsched.findings import Finding

_PLACE = re.compile(r"(.+?):([0-9]+)(?:: (.*))?", re.DOTALL)
"""`FILE:LINE` and, in a fault, the object's kind and name."""
_STEP = re.compile(r"\[([^\]]*)\]|([^.\[]+)")


def _escaped(text: str, special: str = "%") -> str:
    """Line breaks are spelled out, so no text can start a command of its own."""
    return "".join(f"%{ord(each):02X}" if each in special else each for each in printable(text))


def _root_nodes(path: str, read_text: Callable[[str], str]) -> dict[int, Any]:
    """The documents of a file by first line, as PyYAML's nodes, which know where they stand."""
    try:
        import yaml
    except ImportError:
        return {}
    try:
        nodes = yaml.compose_all(read_text(path), getattr(yaml, "CBaseLoader", yaml.BaseLoader))
        return {node.start_mark.line + 1: node for node in nodes}
    except (yaml.YAMLError, InvalidInputError, RecursionError):
        return {}


def _below(node: Any, step: str) -> tuple[Any, Any]:
    """The node that marks a key or an index, and that of its value; both None if there is none."""
    if node is not None and node.id == "mapping":
        return next(((key, value) for key, value in reversed(node.value) if key.value == step), (None, None))
    is_item = node is not None and node.id == "sequence" and step.isdecimal() and int(step) < len(node.value)
    return (node.value[int(step)],) * 2 if is_item else (None, None)


def _text(node: Any, *steps: str) -> str:
    for step in steps:
        node = _below(node, step)[1]
    return node.value if node is not None and node.id == "scalar" else ""


def _objects(root: Any) -> dict[str, Any]:
    """The items of a `List`, as `Kind/namespace/name` and as `Kind/name`."""
    items = root if root.id == "sequence" else _below(root, "items")[1]
    found: dict[str, Any] = {}
    for item in items.value if items is not None and items.id == "sequence" else ():
        kind = _text(item, "kind") or _text(root, "kind").removesuffix("List")
        name = _text(item, "metadata", "name") or _text(item, "metadata", "generateName")
        found["/".join(filter(None, (kind, _text(item, "metadata", "namespace"), name)))] = item
    return found


class Annotations:
    """Writes one command for each finding or fault, on the line of its field."""

    def __init__(self, page: Page, read_text: Callable[[str], str]) -> None:
        self._page = page
        self._roots = functools.cache(lambda path: _root_nodes(path, read_text))
        self._objects = functools.cache(_objects)

    def findings(self, findings: Iterable[Finding]) -> None:
        for each in findings:
            message = ": ".join(filter(None, (each.object, each.path, f"{each.message}. Fix: {each.fix}")))
            self._write(each.severity, each.code, each.file, each.object, each.path, message)

    def faults(self, faults: Iterable[Fault]) -> None:
        for each in faults:
            self._write("error", each.code, each.source, "", each.path, str(each))

    def _write(self, level: str, code: str, source: str, name: str, path: str, message: str) -> None:
        place = _PLACE.fullmatch(source)
        file, properties = place[1] if place else source, {}
        if os.path.isfile(file):
            properties["file"] = os.path.relpath(file, os.environ.get("GITHUB_WORKSPACE")).replace(
                os.sep, "/"
            )
            if place:
                name = name or (place[3] or "").replace(" ", "/")
                properties["line"] = str(self._line(file, int(place[2]), name, path))
        properties["title"] = code
        listed = ",".join(f"{key}={_escaped(value, '%:,')}" for key, value in properties.items())
        self._page.line(f"::{level} {listed}::{_escaped(message)}")

    def _line(self, file: str, first: int, name: str, path: str) -> int:
        """The line of a field or, if the file lacks that, of the nearest field above it."""
        if not (name or path) or (node := self._roots(file).get(first)) is None:
            return first
        items, parts = self._objects(node), name.split("/")
        mark = node = items.get(name) or items.get(f"{parts[0]}/{parts[-1]}") or node
        for bracketed, key in _STEP.findall(path):
            found, node = _below(node, bracketed or key)
            mark = found or mark
        return int(mark.start_mark.line) + 1
