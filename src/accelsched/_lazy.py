"""Exports that are imported on first use. Making an attrs class takes about a millisecond, and a command
that explains one job should not pay for every class of every feature.
"""

import importlib
import sys
from collections.abc import Callable


def on_demand(package: str, *modules: str) -> tuple[Callable[[str], object], Callable[[], list[str]]]:
    """A package's `__getattr__` and `__dir__`. A name of its `__all__` is sought in each module in turn."""
    exports = vars(sys.modules[package])

    def find(name: str) -> object:
        for each in modules if name in exports["__all__"] else ():
            found = vars(importlib.import_module(f"{package}.{each}"))
            if name in found:
                exports[name] = found[name]
                return found[name]
        raise AttributeError(f"module {package!r} has no attribute {name!r}")

    return find, lambda: sorted({*exports, *exports["__all__"]})
