"""A whole cluster as JSON-ready data, for a scheduler that must outlive its process.

The data mirrors the values field by field, as their annotations describe them, so a new field is stored
without any code here. It changes the format, though: `tests/quota/stored/fields.txt` then fails until the
field is entered in `_ADDED` under a new version.
"""

import functools
import hashlib
import json
import math
import operator
from collections.abc import Callable, Iterable, Mapping
from types import NoneType, UnionType
from typing import Any, Literal, NamedTuple, Union, get_args, get_origin, get_type_hints

import attrs

from accelsched._checks import shown
from accelsched._frozen import FrozenMap, freeze, thaw
from accelsched.errors import Fault, InvalidInputError
from accelsched.gang import Gang
from accelsched.quota._arguments import expect
from accelsched.quota._cluster import Cluster, restored
from accelsched.quota._engine.hierarchy import Config
from accelsched.quota._engine.rebuild import Memory, ScanProgress
from accelsched.quota._workload import Reservation, Workload
from accelsched.resources import Quantity, ResourceMap

FORMAT, VERSION = "accelsched-cluster", 1

_ADDED: Mapping[str, int] = {}
"""The version in which each `Class.field` came. In older data it takes its default."""

_WORDS = {
    str: "text",
    int: "a whole number",
    float: "a number",
    bool: "true or false",
    list: "a list",
    dict: "an object",
}


class Stored(NamedTuple):
    """What `Cluster._contents` gives, and the clocks behind default times."""

    config: Config
    running: tuple[Reservation, ...]
    waiting: tuple[Workload, ...]
    memories: frozenset[Memory]
    scans: frozenset[ScanProgress]
    newest: float
    now: float


def store_cluster(cluster: Cluster) -> dict[str, Any]:
    """All of a cluster, with what its cycles remember, as data for `json.dumps`.

    Every later release reads it. Store this and not a pickle, which only suits the release that made it.

    >>> from accelsched.quota import ClusterQueue
    >>> cluster = Cluster([ClusterQueue("ml", {"a100": {"gpu": 8}})])
    >>> restore_cluster(json.loads(json.dumps(store_cluster(cluster)))) == cluster
    True
    """
    expect(cluster, Cluster, "cluster")
    codecs = _Codecs(VERSION)
    contents: tuple[Any, ...] = (*cluster._contents(), cluster._state.newest, cluster._state.now)
    body = {"cluster": codecs.of(Stored).write(Stored(*contents))}
    body["gangs"] = [codecs.record(Gang).write(each) for each in codecs.gang_numbers]
    return {"format": FORMAT, "version": VERSION, "sha256": _digest(body), **body}


def restore_cluster(data: object) -> Cluster:
    """The cluster that `store_cluster` was given. It makes the same decisions from then on.

    Raises:
        InvalidInputError: If the data is damaged, was edited, or comes from a later release.
    """
    if not isinstance(data, Mapping) or data.get("format") != FORMAT:
        hint = "; parse it with json.loads first" if isinstance(data, str | bytes) else ""
        raise _refusal(
            "wrong-type", f"this is not what store_cluster gives: its format is not {FORMAT!r}{hint}"
        )
    version = _at("version", _checked, int, data.get("version"))
    if not 1 <= version <= VERSION:
        cause = f"this release reads up to version {VERSION}, not {version}" + "; upgrade accelsched" * (
            version > 1
        )
        raise _refusal("not-supported", cause, "version")
    _check_keys(data, ("format", "version", "sha256", "cluster", "gangs"))
    codecs = _Codecs(version)
    try:
        codecs.gangs = _at("gangs", _sequence(codecs.record(Gang), tuple).read, data["gangs"])
        *contents, newest, now = _at("cluster", codecs.of(Stored).read, data["cluster"])
        is_whole = data["sha256"] == _digest({"cluster": data["cluster"], "gangs": data["gangs"]})
    except RecursionError:
        raise _refusal("too-deep", "is nested too deeply") from None
    if not is_whole:
        raise _refusal("damaged", "does not match the data: part of it was lost or changed", "sha256")
    return restored(tuple(contents), newest, now)


def _digest(body: object) -> str:
    """Neither the order of keys nor white space counts, so the data may pass through a database."""
    return hashlib.sha256(json.dumps(body, sort_keys=True, default=repr).encode()).hexdigest()


@functools.cache
def stored_fields(kind: Any) -> dict[str, Any]:
    """The annotation of each argument of an attrs class or a named tuple."""
    hints = get_type_hints(kind)
    return (
        {each.alias: hints[each.name] for each in attrs.fields(kind) if each.init}
        if attrs.has(kind)
        else hints
    )


class _Codec(NamedTuple):
    write: Callable[[Any], Any]
    read: Callable[[Any], Any]


class _Codecs:
    """How to write and read each type. Workloads share few gangs, so those are stored apart, by number."""

    def __init__(self, version: int) -> None:
        self._version = version
        self.gang_numbers: dict[Gang, int] = {}
        self.gangs: tuple[Gang, ...] = ()

    def of(self, hint: Any) -> _Codec:
        origin, parts = get_origin(hint), get_args(hint)
        if hint in _SIMPLE:
            return _SIMPLE[hint]
        if hint is Gang:
            return _Codec(lambda gang: self.gang_numbers.setdefault(gang, len(self.gang_numbers)), self._gang)
        if origin is Literal:
            return _Codec(str, functools.partial(_choice, parts))
        if origin in (Union, UnionType) and NoneType in parts:
            write, read = self.of(functools.reduce(operator.or_, (e for e in parts if e is not NoneType)))
            return _Codec(lambda e: None if e is None else write(e), lambda e: None if e is None else read(e))
        if origin is Union and all(get_origin(each) is Literal for each in parts):
            return _Codec(str, functools.partial(_choice, sum(map(get_args, parts), ())))
        if origin is FrozenMap and parts[0] is str:
            return _mapping(self.of(parts[1]), FrozenMap)
        if origin is frozenset or (origin is tuple and parts[-1] is ...):
            return _sequence(self.of(parts[0]), origin)
        if origin is tuple:
            return _row([self.of(each) for each in parts])
        if attrs.has(hint) or hasattr(hint, "_fields"):
            return self.record(hint)
        raise TypeError(f"a cluster holds a {hint}, which has no stored form")

    def record(self, kind: Any) -> _Codec:
        fields = {
            name: self.of(hint)
            for name, hint in stored_fields(kind).items()
            if _ADDED.get(f"{kind.__name__}.{name}", 1) <= self._version
        }

        def read(data: Any) -> Any:
            _check_keys(_checked(dict, data), fields)
            return kind(**{name: _at(name, each.read, data[name]) for name, each in fields.items()})

        return _Codec(
            lambda value: {name: each.write(getattr(value, name)) for name, each in fields.items()}, read
        )

    def _gang(self, number: int) -> Gang:
        _checked(int, number)
        if not 0 <= number < len(self.gangs):
            raise _refusal("not-found", f"there is no gang number {number}")
        return self.gangs[number]


def _mapping(item: _Codec, make: Callable[[dict[str, Any]], Any]) -> _Codec:
    return _Codec(
        lambda value: {key: item.write(each) for key, each in value.items()},
        lambda data: make(
            {_checked(str, k): _at(f"[{k}]", item.read, v) for k, v in _checked(dict, data).items()}
        ),
    )


def _sequence(item: _Codec, make: Callable[[Iterable[Any]], Any]) -> _Codec:
    def write(value: Any) -> list[Any]:
        items = [item.write(each) for each in value]
        return sorted(items, key=repr) if make is frozenset else items

    return _Codec(
        write, lambda data: make([_at(f"[{i}]", item.read, e) for i, e in enumerate(_checked(list, data))])
    )


def _row(items: list[_Codec]) -> _Codec:
    def read(data: Any) -> tuple[Any, ...]:
        if len(_checked(list, data)) != len(items):
            raise _refusal("invalid", f"has {len(data)} items, not {len(items)}")
        return tuple(_at(f"[{index}]", each.read, data[index]) for index, each in enumerate(items))

    return _Codec(lambda value: [item.write(each) for item, each in zip(items, value, strict=True)], read)


def _write_number(value: float) -> float | str:
    """JSON has no infinity, and some of its writers turn 1.0 into 1."""
    return str(float(value)) if not math.isfinite(value) else int(value) if value == int(value) else value


def _read_number(data: Any) -> Any:
    return float(data) if data in ("inf", "-inf") else data if type(data) is int else _checked(float, data)


def _choice(choices: tuple[str, ...], data: Any) -> Any:
    if _checked(str, data) not in choices:
        raise _refusal("not-supported", f"{shown(data)} is not one of {', '.join(choices[:12])}")
    return data


def _checked(kind: type, data: Any) -> Any:
    if type(data) is not kind:
        raise _refusal(
            "wrong-type", f"must be {_WORDS[kind]}, not {'null' if data is None else type(data).__name__}"
        )
    return data


def _check_keys(data: Mapping[Any, Any], keys: Iterable[str]) -> None:
    if data.keys() != {*keys}:
        faults = [Fault("required", "is missing", key) for key in keys if key not in data]
        faults += [
            Fault("unknown-field", f"{shown(key)} is not a stored field") for key in data if key not in keys
        ]
        raise InvalidInputError(*faults)


def _at(path: str, read: Callable[..., Any], *arguments: Any) -> Any:
    try:
        return read(*arguments)
    except InvalidInputError as error:
        raise InvalidInputError(*(each.under(path) for each in error.faults)) from None


def _refusal(code: str, message: str, path: str = "") -> InvalidInputError:
    return InvalidInputError(Fault(code, message, path))


_QUANTITY = _Codec(str, lambda data: Quantity.parse(_checked(str, data)))
_SIMPLE: dict[Any, _Codec] = {
    **{kind: _Codec(kind, functools.partial(_checked, kind)) for kind in (str, int, bool)},
    float: _Codec(_write_number, _read_number),
    Any: _Codec(thaw, freeze),
    Quantity: _QUANTITY,
    ResourceMap: _mapping(_QUANTITY, ResourceMap),
}
