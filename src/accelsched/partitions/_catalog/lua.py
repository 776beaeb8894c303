"""Writing a catalog as a job_submit.lua: the catalog as a table, then the routine of `filter.lua`."""

import math
import re
from collections.abc import Mapping

from accelsched._checks import shown
from accelsched.partitions._answer import CATALOG_SENTENCES, UNSETTLED
from accelsched.partitions._catalog.catalog import Catalog

_HEADER = """\
-- job_submit.lua, written by accelsched from a catalog. Change the catalog and write this file again.
-- It needs Lua 5.1 or later, and nothing else.
"""
_KEYWORDS = """and break do else elseif end false for function goto if in local nil not or repeat return then
    true until while"""
_BARE_KEY = re.compile(rf"(?!(?:{'|'.join(_KEYWORDS.split())})$)[A-Za-z_][A-Za-z0-9_]*")
_UNSAFE = re.compile(rb"[^ -~]|[\"\\]")


def write_lua(catalog: Catalog, *, refuse_unknown: bool = False) -> str:
    """Return a job_submit.lua that gives each job the outcome and the message that `judge` gives it.

    Args:
        refuse_unknown: Whether to refuse a job whose outcome is `unknown`, such as one with `--mem=0`.
            By default it is accepted, and the user is told that it was not fully checked.
    """
    bounds = catalog._index.bounds
    tables = {id(table): table for table in bounds.values()}
    numbers = {key: number for number, key in enumerate(tables, 1)}
    names = {*catalog.gpu_types, *catalog.account_routes, *catalog.qos_routes}
    names.update(
        name for each in catalog.partitions for name in (each.gpu_type, each.group, each.account) if name
    )
    fields = ("gpu_type", "require_gpu_type", "group", "account", "min_time", "max_time")
    data = {
        "refuse_unknown": refuse_unknown,
        "require_cpu_per_gpu": catalog.require_cpu_per_gpu,
        "default_time": catalog.default_time,
        "default_memory": catalog.default_memory_mib,
        "default_memory_per_cpu": catalog.default_memory_per_cpu_mib,
        "gpu_types": dict.fromkeys(catalog.gpu_types, True),
        "cpu_partitions": catalog.cpu_partitions,
        "default_route": catalog.default_route,
        "account_routes": catalog.account_routes,
        "qos_routes": catalog.qos_routes,
        "groups": {name: dict.fromkeys(members, True) for name, members in catalog.groups.items()},
        "partitions": {
            each.name: {
                **{key: getattr(each, key) for key in fields},
                "limits": numbers[id(bounds[each.name])],
            }
            for each in catalog.partitions
        },
        "limits": {
            numbers[key]: {gpus: row._asdict() for gpus, row in sorted(table.items())}
            for key, table in tables.items()
        },
        "quoted": {
            name: shown(name) for name in sorted(names) if not name.isascii() or shown(name) != f"'{name}'"
        },
        "sentences": {**CATALOG_SENTENCES, "unsettled": UNSETTLED},
    }
    from importlib import resources  # Slow to import, and only this function needs it.

    routine = resources.files(__package__).joinpath("filter.lua").read_text(encoding="utf-8")
    return f"{_HEADER}\nlocal catalog = {_lua(data, 2)}\n\n{routine}"


def _key(key: object) -> str:
    return key if isinstance(key, str) and _BARE_KEY.fullmatch(key) else f"[{_lua(key)}]"


def _lua(value: object, open_levels: int = 0, indent: str = "") -> str:
    """A value in Lua. The outer `open_levels` of tables get a line for each entry."""
    if isinstance(value, str):
        # Only printable ASCII is written as it is, so no name can end the string or the line.
        return '"' + _UNSAFE.sub(lambda byte: b"\\%03d" % byte[0][0], value.encode()).decode() + '"'
    if isinstance(value, tuple):
        return "{" + ", ".join(map(_lua, value)) + "}"
    if not isinstance(value, Mapping):
        return "math.huge" if value == math.inf else str(value).lower()
    entries = [
        f"{_key(key)} = {_lua(each, open_levels - 1, indent + '  ')}"
        for key, each in value.items()
        if each is not None
    ]
    if open_levels > 0 and entries:
        return "{\n" + "".join(f"{indent}  {each},\n" for each in entries) + indent + "}"
    return "{" + ", ".join(entries) + "}"
