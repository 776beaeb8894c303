"""Hypothesis runs `register` whenever it is imported, so this imports nothing of accelsched until asked.

`register_type_strategy` needs the classes themselves, and importing every domain would double the time of
`import hypothesis` for everyone. This uses the table through which Hypothesis defers NumPy's types instead.
A strategy that a user registers still goes first.
"""

import contextlib
from typing import Any


def register() -> None:
    """Have `st.from_type` ask `_resolve` about the types that it does not know."""
    # The table is not public. If a release moves it, `import hypothesis` must still work.
    with contextlib.suppress(ImportError):
        from hypothesis.strategies._internal.types import _global_extra_lookup

        _global_extra_lookup["accelsched"] = _resolve


def _resolve(kind: type) -> Any:
    if not (isinstance(kind, type) and kind.__module__.startswith("accelsched.")):
        return None
    from accelsched.strategies._types import BY_TYPE

    return BY_TYPE[kind]() if kind in BY_TYPE else None
