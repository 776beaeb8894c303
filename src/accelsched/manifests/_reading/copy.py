"""The copy of a manifest that is changed in place of the caller's own."""

from collections.abc import Mapping
from typing import Any

from accelsched.errors import Fault, InvalidInputError

MAX_DEPTH = 100
MAX_VALUES = 500_000


def plain_copy(data: Any) -> Any:
    """A copy in plain dicts and lists, in which no two places share one. YAML aliases can make it vast."""
    left = MAX_VALUES

    def copy(value: Any, depth: int) -> Any:
        nonlocal left
        is_list = isinstance(value, list | tuple)
        if not (is_list or type(value) is dict or isinstance(value, Mapping)):
            return value
        left -= len(value)
        if left < 0 or depth > MAX_DEPTH:
            cause = f"the manifest has more than {MAX_VALUES} values, or nests more than {MAX_DEPTH} deep"
            raise InvalidInputError(Fault("too-large", cause))
        if is_list:
            return [each if type(each) is str else copy(each, depth + 1) for each in value]
        return {key: each if type(each) is str else copy(each, depth + 1) for key, each in value.items()}

    return copy(data, 0)
