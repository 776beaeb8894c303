"""The plug-in that teaches `st.from_type` our classes. Hypothesis runs `register` whenever it is imported.

The documented hook, `register_type_strategy`, needs the classes themselves, and importing every domain
would more than double the time of `import hypothesis` in every project. So this first tries the private
table through which Hypothesis defers NumPy's types, and uses the documented hook if that table is gone.
"""

from typing import Any


def register() -> None:
    """Have `st.from_type` ask `_resolve` about our classes. A strategy that a user registers goes first."""
    try:
        from hypothesis.strategies._internal.types import _global_extra_lookup
    except ImportError:
        from hypothesis.strategies import register_type_strategy

        from accelsched.strategies import _BY_TYPE

        for kind in _BY_TYPE:
            register_type_strategy(kind, _resolve)
    else:
        _global_extra_lookup["accelsched"] = _resolve


def _resolve(kind: type) -> Any:
    if not (isinstance(kind, type) and kind.__module__.startswith("accelsched.")):
        return None
    from accelsched.strategies import _BY_TYPE

    return _BY_TYPE[kind]() if kind in _BY_TYPE else None
