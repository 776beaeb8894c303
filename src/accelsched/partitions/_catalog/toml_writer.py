"""Writing a catalog in its stored form."""

import json
import re
from collections.abc import Iterator
from typing import Any

import attrs

from accelsched.partitions._catalog.toml import FORMAT, NAME_LISTS
from accelsched.partitions._catalog.values import Catalog, Limit
from accelsched.partitions._units import memory_text, time_text

_BARE_KEY = re.compile(r"[A-Za-z0-9_-]+")


def write_catalog(catalog: Catalog) -> str:
    """Return TOML that `read_catalog` reads as an equal catalog.

    Equal tables of limits are written once, under the name of the first partition that has them.
    """
    lines = [f"format = {FORMAT}", *_assignments(catalog, skip=("partitions", *NAME_LISTS))]
    for section in NAME_LISTS:
        if lists := getattr(catalog, section):
            lines += ["", f"[{section}]", *(f"{_key(key)} = {_text(names)}" for key, names in lists.items())]
    tables: dict[tuple[Limit, ...], str] = {}
    entries = [] if catalog.partitions else ["", "[partitions]"]
    for each in catalog.partitions:
        entries += ["", f"[partitions.{_key(each.name)}]", *_assignments(each, skip=("name", "limits"))]
        entries.append(f"limits = {_text(tables.setdefault(each.limits, each.name))}")
    lines += ["", "[limits]"]
    for limits, name in tables.items():
        lines += [f"{_key(name)} = [", *(f"  {{ {', '.join(_assignments(row))} }}," for row in limits), "]"]
    return "\n".join([*lines, *entries, ""])


def _assignments(value: Any, skip: tuple[str, ...] = ()) -> Iterator[str]:
    for field in attrs.fields(type(value)):
        content = getattr(value, field.name)
        if field.name in skip or content == field.default:
            continue
        if field.name.endswith("_mib"):
            content = memory_text(content)
        elif field.name.endswith("_time"):
            content = time_text(content)
        elif field.name == "gpus" and len(content) == 1:
            content = content[0]
        yield f"{field.name.removesuffix('_mib')} = {_text(content)}"


def _text(value: object) -> str:
    """JSON spells printable text, whole numbers, booleans and lists of them as TOML does."""
    return json.dumps(value, ensure_ascii=False)


def _key(name: str) -> str:
    return name if _BARE_KEY.fullmatch(name) else _text(name)
