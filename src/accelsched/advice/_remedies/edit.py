"""One change to one field of a manifest."""

import json
from collections.abc import Mapping
from typing import Any, Literal

import attrs

from accelsched._frozen import freeze, thaw
from accelsched._text import field_path


@attrs.frozen
class Edit:
    """Set a field, remove it, or add an item to the list in it.

    >>> edit = Edit("Job/ml/train", ("spec", "parallelism"), 8)
    >>> print(edit)
    spec.parallelism: 8
    >>> edit.apply({"spec": {"parallelism": 12}})
    {'spec': {'parallelism': 8}}

    Attributes:
        object: `Kind/name` or `Kind/namespace/name`.
        path: The keys and indexes that lead to the field.
        value: JSON data, frozen; `None` for `remove`.
    """

    object: str
    path: tuple[str | int, ...]
    value: Any = attrs.field(default=None, converter=freeze)
    action: Literal["set", "add", "remove"] = "set"

    def apply(self, manifest: Mapping[str, Any]) -> dict[str, Any]:
        """The manifest with the edit made. The given one is unchanged, and shares all that is not edited."""
        return dict(self._edited(manifest, self.path))

    def _edited(self, data: Any, path: tuple[str | int, ...]) -> Any:
        step, rest = path[0], path[1:]
        copy: Any = list(data) if isinstance(step, int) else dict(data or {})
        old = copy[step] if isinstance(step, int) else copy.get(step)
        if self.action == "remove" and old is None:
            return data
        if rest:
            copy[step] = self._edited(old, rest)
        elif self.action == "remove":
            del copy[step]
        else:
            copy[step] = thaw(self.value) if self.action == "set" else [*(old or ()), thaw(self.value)]
        return copy

    def __str__(self) -> str:
        field, value = field_path(self.path), json.dumps(thaw(self.value))
        forms = {"set": f"{field}: {value}", "add": f"add {value} to {field}", "remove": f"remove {field}"}
        return forms[self.action]
