"""Going through data of unknown shape, which may contain itself or repeat a part billions of times."""

from collections.abc import Iterator, Mapping
from typing import Any

from accelsched.errors import Fault, InvalidInputError

MAX_DEPTH = 100
MAX_VALUES = 500_000


def key_text(key: object) -> str:
    """A mapping's key as text. It may be a number, and `str` refuses one of thousands of digits."""
    return "..." if isinstance(key, int) and key.bit_length() > 256 else str(key)


def mappings(data: object, path: str) -> Iterator[tuple[str, Mapping[Any, Any]]]:
    """Every mapping in the data with its path, in order. One that YAML aliases repeat is given once."""
    stack, seen = [(path, data, 0)], set()
    while stack:
        path, value, depth = stack.pop()
        if id(value) in seen or depth > MAX_DEPTH:
            continue
        seen.add(id(value))
        if isinstance(value, list | tuple):
            below = [(f"{path}[{i}]", v, depth + 1) for i, v in enumerate(value) if type(v) is not str]
        elif type(value) is dict or isinstance(value, Mapping):
            yield path, value
            below = [
                (f"{path}.{key_text(k)[:80]}", v, depth + 1) for k, v in value.items() if type(v) is not str
            ]
        else:
            continue
        stack += reversed(below)


def bounded_copy(data: Any, max_depth: int, max_values: int, scalars: Any = object) -> Any:
    """Copy into plain dicts and lists. Refuse data past a limit, or with a scalar of another type."""
    left = max_values

    def copy(value: Any, depth: int) -> Any:
        nonlocal left
        is_list = isinstance(value, list | tuple)
        if not (is_list or type(value) is dict or isinstance(value, Mapping)):
            if isinstance(value, scalars):
                return value
            cause = f"holds a {type(value).__name__}, which JSON does not have"
            raise InvalidInputError(Fault("wrong-type", cause))
        left -= len(value)
        if left < 0:
            raise InvalidInputError(Fault("too-large", f"holds more than {max_values} values"))
        if value and depth >= max_depth:
            raise InvalidInputError(Fault("too-deep", f"nests more than {max_depth} deep"))
        if is_list:
            return [each if type(each) is str else copy(each, depth + 1) for each in value]
        return {key: each if type(each) is str else copy(each, depth + 1) for key, each in value.items()}

    return copy(data, 1)


def plain_copy(manifest: Any) -> Any:
    """A copy of a manifest that can be changed in place: no two places in it share a dict or a list."""
    try:
        return bounded_copy(manifest, MAX_DEPTH, MAX_VALUES)
    except InvalidInputError as error:
        raise InvalidInputError(Fault("too-large", f"the manifest {error.faults[0].message}")) from None
