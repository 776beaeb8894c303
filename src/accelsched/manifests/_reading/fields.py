"""The one typed reader of Kubernetes-shaped mappings.

A `Reading` is one pass over some objects. It opens each as `Fields`, whose methods never raise: a bad
field is noted with its object and path and reads as its default, so that `finish` can report every
fault at once. Null is the same as absent. Names and paths are worked out only for a fault.

>>> reading = Reading()
>>> job = reading.open({"kind": "Job", "metadata": {"name": "a"}, "spec": {"parallelism": "2"}})
>>> job.child("spec").integer("parallelism", 1)
1
>>> print(*reading.faults)
Job a: spec.parallelism: must be a whole number, not text
"""

import marshal
import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import UTC, date, datetime
from functools import partial
from typing import Any, TypeVar

from accelsched._checks import check_choice, shown
from accelsched._frozen import texts
from accelsched.errors import Fault, InvalidInputError, refuse
from accelsched.manifests._reading.spelling import hint, is_near_any
from accelsched.resources import Quantity, ResourceMap
from accelsched.resources._internal import NO_RESOURCES

T = TypeVar("T")
D = TypeVar("D")
S = TypeVar("S", bound=str)

_ABSENT: Mapping[str, Any] = {}
_LISTS = (list, tuple)
_SNAKE_CASE = re.compile(r"[a-z][a-z0-9]*(?:_[a-z0-9]+)+")
_UNDERSCORE = re.compile(r"\[[^\]]*\]|_([a-z])")
_CLIENT_FIX = (
    "The Kubernetes client's to_dict() renames fields like this; "
    "use kubernetes.client.ApiClient().sanitize_for_serialization(obj) instead"
)
_OFTEN_MISPLACED = frozenset(
    {"affinity", "annotations", "completions", "containers", "initContainers", "labels", "limits"}
    | {"nodeSelector", "parallelism", "priorityClassName", "requests", "resources", "tolerations"}
)
_TYPE_NAMES: tuple[tuple[Any, str], ...] = (
    (type(None), "null"),
    (bool, "a boolean"),
    (int, "a number"),
    (float, "a number with a point"),
    (str, "text"),
    (date, "a date"),
    (Mapping, "a mapping"),
    (list | tuple, "a list"),
)


def camel_case(path: str) -> str:
    """A path such as `groups[0].min_count` in camelCase. Names in brackets are the user's, and stay."""
    return _UNDERSCORE.sub(lambda match: match[1].upper() if match[1] else match[0], path)


def describe(data: Mapping[str, Any]) -> str:
    """An object's kind and name for a message, such as `Job ml/train`."""
    meta = data.get("metadata")
    meta = meta if isinstance(meta, Mapping) else _ABSENT
    parts = (data.get("kind"), meta.get("namespace"), meta.get("name") or meta.get("generateName"))
    kind, namespace, name = (part[:253] if isinstance(part, str) else "" for part in parts)
    return f"{kind} {f'{namespace}/' if namespace and name else ''}{name}".strip()


def _wrong_type(value: object, wanted: str) -> str:
    """Name only the type of what was found: the value may be a secret."""
    found = next((name for kind, name in _TYPE_NAMES if isinstance(value, kind)), type(value).__name__)
    if wanted == "text" and isinstance(value, int | float | date):
        found += "; put it in quotes"
    elif hasattr(value, "openapi_types"):
        found += "; pass it through kubernetes.client.ApiClient().sanitize_for_serialization()"
    return f"must be {wanted}, not {found}"


class Reading:
    """What one pass over some objects shares.

    Attributes:
        faults: Every fault so far. Compare its length before and after a step to see whether that failed.
        ignore: Keys that the caller wants passed over rather than refused as unknown.
        memo: Values already read without a fault, under keys of each reader's own choosing.
        namespace: The namespace of the objects that name none.
        referenced: By kind and name and then by namespace, the objects from which a job may take its pods.
        unreadable: The objects and paths that are missing or mistyped, and so get no further fault.
    """

    __slots__ = ("faults", "ignore", "memo", "namespace", "referenced", "unreadable")

    def __init__(self, ignore: Iterable[str] = ()) -> None:
        self.faults: list[Fault] = []
        self.ignore = frozenset(texts(ignore))
        self.memo: dict[object, Any] = {}
        self.namespace = "default"
        self.referenced: dict[tuple[str, str], dict[str, Fields]] = {}
        self.unreadable: set[tuple[Fields, str]] = set()

    def open(self, data: object, source: str = "") -> "Fields":
        """Start on one object. Its faults name `source`, or else its own kind and name."""
        return Fields(self, data, None, source)

    @contextmanager
    def quietly(self) -> Iterator[None]:
        """Forget the faults that a block notes, so that it leaves the reading as it was."""
        kept = self.faults, self.unreadable
        self.faults, self.unreadable = [], set()
        try:
            yield
        finally:
            self.faults, self.unreadable = kept

    def finish(self) -> None:
        """Raise one error for all the faults, if there are any."""
        # An object in snake_case gets one fault: the rest would only follow from it.
        renamed = {each.source: each for each in reversed(self.faults) if each.code == "snake-case"}
        refuse(dict.fromkeys(renamed.get(each.source, each) for each in self.faults))


class Fields:
    """One mapping within an object. It is false if the mapping is absent, and true even if empty.

    Attributes:
        data: The mapping as it was given; empty if absent. Never change it.
    """

    __slots__ = ("_index", "_key", "_parent", "data", "reading")

    def __init__(
        self, reading: Reading, data: Any, parent: "Fields | None", key: str, index: int | None = None
    ) -> None:
        self.reading = reading
        self._parent = parent
        self._key = key
        self._index = index
        self.data: Mapping[str, Any] = data
        if type(data) is not dict and data is not _ABSENT and not isinstance(data, Mapping):
            self.data = _ABSENT
            self.fault("", "wrong-type", _wrong_type(data, "a mapping"))
            reading.unreadable.add((self._root, self.path))
        elif parent is None and "api_version" in data:
            self._unknown("api_version", frozenset())

    def __bool__(self) -> bool:
        return self.data is not _ABSENT

    @property
    def source(self) -> str:
        """The object that this mapping belongs to."""
        return self._parent.source if self._parent is not None else self._key or describe(self.data)

    @property
    def file(self) -> str:
        """Where the object came from; empty if that was not given."""
        return self._root._key

    @property
    def _root(self) -> "Fields":
        return self if self._parent is None else self._parent._root

    @property
    def path(self) -> str:
        """Where this mapping is in its object."""
        if self._parent is None:
            return ""
        step = self._key if self._index is None else f"{self._key}[{self._index}]"
        return f"{above}.{step}" if (above := self._parent.path) else step

    @property
    def steps(self) -> tuple[str | int, ...]:
        """The keys and indexes that lead to this mapping from the top of its object."""
        if self._parent is None:
            return ()
        return (*self._parent.steps, self._key, *(() if self._index is None else (self._index,)))

    def fault(self, path: str, code: str, message: str) -> None:
        """Note a fault at a path below this mapping, or with "" at the mapping itself."""
        self.report([Fault(code, message, path)])

    def report(self, faults: Iterable[Fault]) -> None:
        """Note faults whose paths start at this mapping. A field that could not be read gets no more."""
        for fault in faults:
            placed = fault.under(self.path, source=self.source)
            if (self._root, placed.path) not in self.reading.unreadable:
                self.reading.faults.append(placed)

    def _unreadable(self, path: str, code: str, message: str) -> None:
        placed = Fault(code, message, path).under(self.path, source=self.source)
        if not self._is_within_unreadable():
            self.reading.faults.append(placed)
        self.reading.unreadable.add((self._root, placed.path))

    def _is_within_unreadable(self) -> bool:
        """Whether this mapping lies within one that is already reported as missing or mistyped."""
        return not self and (
            (self._root, self.path) in self.reading.unreadable
            or (self._parent is not None and self._parent._is_within_unreadable())
        )

    def has(self, key: str) -> bool:
        """Whether the field is set."""
        return self.data.get(key) is not None

    def require(self, *keys: str) -> "Fields":
        """Note a fault for each of the fields that is not set."""
        for key in keys:
            if self.data.get(key) is None:
                self._unreadable(key, "required", "is required")
        return self

    def only(self, known: frozenset[str]) -> "Fields":
        """Note a fault for each key that is neither known nor ignored."""
        if not known.issuperset(self.data):
            for key in self.data:
                if key not in known:
                    self._unknown(key, known)
        return self

    def no_typos(self, known: frozenset[str], elsewhere: Collection[str] = ()) -> "Fields":
        """Note a fault for each key that is a near miss of a known one, or belongs at another level.

        Other unknown keys pass, unlike in `only`: this is for mappings of which we know only some keys.
        """
        if not known.issuperset(self.data):
            for key in self.data:
                if key not in known and (
                    not isinstance(key, str)
                    or key in _OFTEN_MISPLACED
                    or key in elsewhere
                    or is_near_any(key[:80], known)
                ):
                    self._unknown(key, known, elsewhere)
        return self

    def _unknown(self, key: object, known: frozenset[str], elsewhere: Collection[str] = ()) -> None:
        if not isinstance(key, str):
            self.fault("", "wrong-type", f"each key {_wrong_type(key, 'text')}")
        elif key in self.reading.ignore:
            return
        elif _SNAKE_CASE.fullmatch(key):
            cause = f"is in snake_case, where a manifest has {shown(camel_case(key))}"
            self.fault(key[:80], "snake-case", f"{cause}. {_CLIENT_FIX}")
        else:
            is_misplaced = key in _OFTEN_MISPLACED or key in elsewhere
            fix = " at this level; check its indentation" if is_misplaced else hint(key[:80], known)
            self.fault(key[:80], "unknown-field", f"is not a known field{fix}")

    def _other(self, key: str, value: object, wanted: str, default: D) -> D:
        if value is not None:
            self._unreadable(key, "wrong-type", _wrong_type(value, wanted))
        return default

    def text(self, key: str, default: D) -> str | D:
        """A string."""
        value = self.data.get(key)
        if isinstance(value, str):
            return value
        return default if value is None else self._other(key, value, "text", default)

    def integer(self, key: str, default: D) -> int | D:
        """A whole number of at most 64 bits. As in Kubernetes, `2.0` is one and `"2"` is not."""
        value = self.data.get(key)
        if value is None:
            return default
        if type(value) is not int:
            if isinstance(value, bool) or not isinstance(value, int | float) or value % 1 != 0:
                return self._other(key, value, "a whole number", default)
            value = int(value)
        if value.bit_length() < 64:
            return value
        self._unreadable(key, "invalid", "is too large a number")
        return default

    def boolean(self, key: str, default: D) -> bool | D:
        """True or false."""
        value = self.data.get(key)
        if value is None:
            return default
        return value if type(value) is bool else self._other(key, value, "true or false", default)

    def choice(self, key: str, choices: Collection[S], default: D) -> S | D:
        """One of an enumeration."""
        value: Any = self.text(key, None)
        if value is None:
            return default
        if value in choices:
            return value  # type: ignore[no-any-return]
        for fault in check_choice(value, choices, key):
            self._unreadable(key, fault.code, fault.message)
        return default

    def quantity(self, key: str, default: D) -> Quantity | D:
        """A resource quantity, written as a string or a number."""
        value = self.data.get(key)
        return default if value is None else self._quantity(key, value, default)

    def _quantity(self, path: str, value: Any, default: D) -> Quantity | D:
        try:
            return Quantity.of(value)
        except InvalidInputError as error:
            self._unreadable(path, error.code, error.faults[0].message)
            return default

    def timestamp(self, key: str, default: D) -> float | D:
        """Seconds since 1970, from RFC 3339 text or from the datetime that a YAML loader makes of it."""
        value = self.data.get(key)
        if not isinstance(value, str):
            if isinstance(value, datetime):
                return (value if value.tzinfo else value.replace(tzinfo=UTC)).timestamp()
            return self._other(key, value, "a time such as 2026-03-02T08:00:00Z", default)
        try:
            moment = datetime.fromisoformat(value)
            if moment.tzinfo:
                return moment.timestamp()
        except ValueError:
            pass
        self._unreadable(key, "invalid", f"{shown(value)} is not a time such as 2026-03-02T08:00:00Z")
        return default

    def mapping(self, key: str) -> Mapping[Any, Any]:
        """A mapping with keys of the user's choosing, as it was given; empty if absent."""
        value = self.data.get(key)
        if value is None:
            return _ABSENT
        if type(value) is dict or isinstance(value, Mapping):
            return value
        return self._other(key, value, "a mapping", _ABSENT)

    def _entries(self, key: str) -> Iterable[tuple[str, Any]]:
        for name, value in self.mapping(key).items():
            if not isinstance(name, str):
                self.fault(key, "wrong-type", f"each key {_wrong_type(name, 'text')}")
            elif value is not None:
                yield name, value

    def resource_map(self, key: str) -> ResourceMap:
        """Quantities by resource name; empty if absent."""
        read = {name: self._quantity(f"{key}[{name}]", value, None) for name, value in self._entries(key)}
        return ResourceMap({n: q for n, q in read.items() if q is not None}) if read else NO_RESOURCES

    def string_map(self, key: str) -> Mapping[str, str]:
        """Labels, annotations or the like; empty if absent. It may be the caller's own mapping."""
        given = self.mapping(key)
        for name, value in given.items():
            if type(value) is not str or type(name) is not str:
                break
        else:
            return given
        read = {
            name: value if isinstance(value, str) else self._other(f"{key}[{name}]", value, "text", None)
            for name, value in self._entries(key)
        }
        return {name: value for name, value in read.items() if value is not None}

    def items(self, key: str) -> Sequence[Any]:
        """A list, as it was given; empty if absent."""
        value = self.data.get(key)
        if value is None:
            return ()
        return value if isinstance(value, _LISTS) else self._other(key, value, "a list", ())

    def texts(self, key: str) -> tuple[str, ...]:
        """A list of strings; empty if absent."""
        values = self.items(key)
        for index, value in enumerate(values):
            if not isinstance(value, str):
                self._unreadable(f"{key}[{index}]", "wrong-type", _wrong_type(value, "text"))
        return tuple(value if isinstance(value, str) else "" for value in values)

    def child(self, key: str) -> "Fields":
        """A nested mapping. If it is absent, all its fields are."""
        value = self.data.get(key)
        return Fields(self.reading, _ABSENT if value is None else value, self, key)

    def replacing(self, data: Mapping[str, Any]) -> "Fields":
        """Other data in this mapping's place, so that its faults get the same path."""
        return type(self)(self.reading, data, self._parent, self._key, self._index)

    def children(self, key: str) -> list["Fields"]:
        """A list of mappings; empty if absent."""
        found: list[Fields] = []
        for value in self.items(key):  # Most lists have one item, for which a comprehension is slower.
            found.append(Fields(self.reading, value, self, key, len(found)))
        return found

    def build(
        self, make: Callable[..., T], /, *args: Any, renames: Mapping[str, str] = _ABSENT, **kwargs: Any
    ) -> T | None:
        """Call `make`. If it refuses, note that as `report_refusal` does, and return None."""
        try:
            return make(*args, **kwargs)
        except InvalidInputError as error:
            self.report_refusal(error, renames)
            return None

    def report_refusal(self, error: InvalidInputError, renames: Mapping[str, str]) -> None:
        """Note the faults of a value that was to be made from this mapping.

        A fault's path is put in camelCase. Before that, `renames` replaces leading parts of it: with
        `{"cohort": "cohortName", "groups": "podSets"}`, `groups[0].min_count` is `podSets[0].minCount`.
        """
        self.report(Fault(each.code, each.message, _renamed(each.path, renames)) for each in error.faults)


class Located(Fields):
    """An object from a file. Its faults name both the file and the object."""

    __slots__ = ()

    @property
    def source(self) -> str:
        return ": ".join(filter(None, (self._key, describe(self.data))))


def memoized(owner: Fields, key: tuple[Any, ...], data: Any, read: Callable[..., T], *args: Any) -> T:
    """Call `read` once for equal `data` under each `key`: dumps repeat themselves.

    Faults are noted for every object.
    """
    try:
        # Unlike a tuple of the values, this tells 1 from true. It never writes out what aliases repeat.
        key = key, marshal.dumps(data, 4)
    except ValueError:
        return read(*args)
    value: T | None = owner.reading.memo.get(key)
    return _read_or_repeat(owner, key, partial(read, *args)) if value is None else value


def _read_or_repeat(owner: Fields, key: tuple[Any, ...], read: Callable[[], T]) -> T:
    reading, with_path = owner.reading, (*key, owner.path)
    value: T
    if with_path in reading.memo:
        (value, faults), source = reading.memo[with_path], owner.source
        reading.faults += (Fault(each.code, each.message, each.path, source) for each in faults)
        return value
    before, unreadable = len(reading.faults), len(reading.unreadable)
    value = read()
    if len(reading.faults) == before:
        reading.memo[key] = value
    elif len(reading.unreadable) == unreadable:  # Such a field must be marked in each object.
        reading.memo[with_path] = value, reading.faults[before:]
    return value


def _renamed(path: str, renames: Mapping[str, str]) -> str:
    for old in sorted(renames, key=len, reverse=True):
        if path == old or path.startswith((f"{old}.", f"{old}[")):
            return (renames[old] + camel_case(path[len(old) :])).lstrip(".")
    return camel_case(path)


def present(values: Iterable[T | None]) -> tuple[T, ...]:
    """The values that could be built."""
    return tuple(value for value in values if value is not None)
