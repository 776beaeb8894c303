"""Exports that are imported on first use. Making an attrs class takes about a millisecond, and a command
that explains one job should not pay for every class of every feature.
"""

import importlib
import sys
from collections.abc import Callable


def on_demand(exporter: str, *modules: str) -> tuple[Callable[[str], object], Callable[[], list[str]]]:
    """The `__getattr__` and `__dir__` of a package, or of its `_internal` module.

    A name is sought in each of the package's `modules` in turn. If there is an `__all__`, it must be listed.
    """
    exports = vars(sys.modules[exporter])

    def find(name: str) -> object:
        is_offered = name in exports.get("__all__", (name,)) and not name.startswith("_")
        for each in modules if is_offered else ():
            found = vars(importlib.import_module(f"{exports['__package__']}.{each}"))
            if name in found:
                exports[name] = found[name]
                return found[name]
        raise AttributeError(f"module {exporter!r} has no attribute {name!r}")

    return find, lambda: sorted({*exports, *exports.get("__all__", ())})
