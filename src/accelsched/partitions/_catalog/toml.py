"""Reading and writing a catalog as TOML. The keys are the values' field names, without any `_mib`."""

import datetime
import itertools
import json
import re
from collections.abc import Iterator, Mapping
from typing import Any

import attrs

from accelsched._checks import suggestion
from accelsched.errors import Fault, InvalidInputError, refuse
from accelsched.partitions._catalog.catalog import Catalog, check_size
from accelsched.partitions._catalog.limits import Limit, Partition, check_limits
from accelsched.partitions._fields import MAX_GPUS, check_whole, described, memory_text, time_text

FORMAT = 1
MAX_LENGTH = 2**23

_MAX_FAULTS = 100
_NAME_LISTS = ("account_routes", "qos_routes", "groups")
_LISTS = ("gpu_types", "default_route", "other_gres", "cpu_partitions")
_BARE_KEY = re.compile(r"[A-Za-z0-9_-]+")
_RANGE = re.compile(r"([0-9]{1,3})-([0-9]{1,3})")
# tomllib needs time and memory that grow as the square of a key's depth.
_DEEP_KEY = re.compile(r"""(?:\.[ \t]*(?:[\w-]+|"(?:[^"\\\n]|\\.)*"|'[^'\n]*')[ \t]*){32}""")


def read_catalog(source: str | Mapping[str, Any]) -> Catalog:
    """Read a catalog from TOML text, or from the mapping that such text parses to.

    Raises:
        InvalidInputError: With the path of each key that is wrong.
    """
    data = _parse(source) if isinstance(source, str) else source
    if not isinstance(data, Mapping):
        raise InvalidInputError(Fault("invalid", f"{described(data)} is neither TOML text nor a mapping"))
    version = data.get("format")
    if version is None:
        raise InvalidInputError(
            Fault("required", f"is missing; start the catalog with: format = {FORMAT}", "format")
        )
    if type(version) is not int or version != FORMAT:
        message = f"this release reads format {FORMAT}, not {described(version)}"
        message += "; write the number without quotes" * isinstance(version, str)
        raise InvalidInputError(Fault("not-supported", message, "format"))
    return _Reader().catalog({key: value for key, value in data.items() if value is not None})


def _parse(text: str) -> dict[str, Any]:
    import tomllib  # Catalogs that are built by hand do without it.

    if len(text) > MAX_LENGTH:
        raise InvalidInputError(Fault("too-large", f"is larger than the limit, {MAX_LENGTH // 2**20} MiB"))
    try:
        if _DEEP_KEY.search(text):
            raise RecursionError
        return tomllib.loads(text.removeprefix("\ufeff"))
    except RecursionError:
        raise InvalidInputError(Fault("too-large", "is nested too deeply to be a catalog")) from None
    except ValueError as error:
        raise InvalidInputError(Fault("syntax", f"is not valid TOML: {error}")) from None


class _Reader:
    """Gathers faults as it goes. The values check themselves; only the shape of the form is checked here."""

    def __init__(self) -> None:
        self._faults: list[Fault] = []

    def catalog(self, data: Mapping[str, Any]) -> Catalog:
        shared = self._table(data.get("limits", {}), "limits")
        entries = self._table(data.get("partitions", {}), "partitions")
        refuse([*check_size(len(shared), "limits"), *check_size(len(entries), "partitions")])
        tables = {name: self._limits(rows, f"limits[{name}]") for name, rows in shared.items()}
        partitions = [self._partition(name, entry, tables) for name, entry in entries.items()]
        given: dict[str, Any] = (
            {"partitions": [each for each in partitions if each]} if "partitions" in data else {}
        )
        given |= {key: self._list(data[key], key) for key in _LISTS if key in data}
        for key in _NAME_LISTS:
            lists = self._table(data.get(key, {}), key)
            given[key] = {name: self._list(names, f"{key}[{name}]") for name, names in lists.items()}
        catalog: Catalog = self._build(Catalog, {**data, **given}, "", extra=("format", "limits"))
        refuse(self._faults)
        return catalog

    def _fault(self, code: str, message: str, path: str) -> None:
        self._faults.append(Fault(code, message, path))

    def _table(self, value: object, path: str) -> Mapping[str, Any]:
        if isinstance(value, Mapping) and all(isinstance(key, str) for key in value):
            return value
        self._fault("invalid", f"{described(value)} is not a table with names as keys", path)
        return {}

    def _list(self, value: object, path: str) -> tuple[Any, ...]:
        if isinstance(value, list | tuple):
            return tuple(value)
        hint = "; a name with a dot needs quotes" if isinstance(value, Mapping) else ""
        self._fault("invalid", f"{described(value)} is not a list{hint}", path)
        return ()

    def _limits(self, rows: object, path: str) -> tuple[Limit, ...]:
        limits = []
        if len(listed := self._list(rows, path)) > MAX_GPUS:
            self._fault("too-large", f"has more than {MAX_GPUS} rows, the limit", path)
            return ()
        for position, row in enumerate(listed):
            fields = dict(self._table(row, f"{path}[{position}]"))
            if isinstance(gpus := fields.get("gpus"), str) and (ends := _RANGE.fullmatch(gpus)):
                fields["gpus"] = range(int(ends[1]), int(ends[2]) + 1)
            elif isinstance(gpus, Mapping):
                self._faults += check_whole(gpus, f"{path}[{position}].gpus", 1, MAX_GPUS)
                continue
            limits.append(self._build(Limit, fields, f"{path}[{position}]"))
        repeats = list(check_limits(filter(None, limits), path))
        self._faults += repeats
        return () if repeats else tuple(filter(None, limits))

    def _partition(self, name: str, entry: object, tables: Mapping[str, tuple[Limit, ...]]) -> Any:
        path = f"partitions[{name}]"
        fields = dict(self._table(entry, path))
        limits = fields.get("limits")
        if isinstance(limits, str):
            if limits not in tables:
                hint = suggestion(limits, tables) if len(self._faults) < 10 else ""
                self._fault(
                    "not-found", f"{described(limits)} is not a table under [limits]{hint}", f"{path}.limits"
                )
            fields["limits"] = tables.get(limits, ())
        elif limits is not None:
            fields["limits"] = self._limits(limits, f"{path}.limits")
        return self._build(Partition, fields, path, name=name)

    def _build(
        self, kind: Any, data: Mapping[str, Any], path: str, extra: tuple[str, ...] = (), **given: str
    ) -> Any:
        """Make a `kind` from a table, or record its faults and return None. A key set to None is left out."""
        fields = {
            each.name.removesuffix("_mib"): each for each in attrs.fields(kind) if each.name not in given
        }
        faults = list(itertools.islice(_faults_of_keys(data, fields, extra), _MAX_FAULTS))
        if not faults:
            values = {fields[key].name: _as_typed(data[key]) for key in fields if data.get(key) is not None}
            try:
                return kind(**values, **given)
            except InvalidInputError as error:
                faults = [attrs.evolve(each, path=re.sub(r"_mib$", "", each.path)) for each in error.faults]
        self._faults += (each.under(path) for each in faults)
        if len(self._faults) > _MAX_FAULTS:
            refuse(self._faults)
        return None


def _faults_of_keys(
    data: Mapping[str, Any], fields: Mapping[str, Any], extra: tuple[str, ...]
) -> Iterator[Fault]:
    for key, value in data.items():
        if key not in fields and key not in extra:
            hint = suggestion(str(key), [*fields, *extra])
            if not hint and isinstance(value, Mapping):
                hint = "; a name with a dot needs quotes"
            yield Fault("unknown-field", f"{described(key)} is not a known key{hint}")
        elif "memory" in key and value is not None and not (isinstance(value, str) and value[-1:].isalpha()):
            # Slurm would take a bare 200 as MiB, where its writer most likely means GiB.
            yield Fault("bad-memory", f'{described(value)} needs a unit: write it like "200G" or "500M"', key)
    for key, field in fields.items():
        if field.default is attrs.NOTHING and data.get(key) is None:
            yield Fault("required", "is missing", key)


def _as_typed(value: object) -> object:
    """TOML reads an unquoted `12:00:00` as a time of day, so turn that back into the text that was typed."""
    return value.isoformat() if isinstance(value, datetime.time) else value


def write_catalog(catalog: Catalog) -> str:
    """Return TOML that `read_catalog` reads as an equal catalog.

    Equal tables of limits are written once, under the name of the first partition that has them.
    """
    lines = [f"format = {FORMAT}", *_assignments(catalog, skip=("partitions", *_NAME_LISTS))]
    for section in _NAME_LISTS:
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
