"""Answers across domains: what will happen to each job, why, and what to change."""

import importlib
from typing import TYPE_CHECKING

from accelsched.advice._explain import Explanation, Outcome, explain

if TYPE_CHECKING:
    from accelsched.advice._lint import LintReport, lint
    from accelsched.advice._remedies import remedies
    from accelsched.advice._remedy import Change, Remedy
    from accelsched.advice._remedy_cluster import (
        CoverResource,
        Finish,
        LabelNamespace,
        RaiseQuota,
        Resume,
        SelectNamespace,
    )
    from accelsched.advice._remedy_job import (
        Activate,
        DropSelector,
        MoveQueue,
        PreferTopology,
        RaisePriority,
        Shrink,
        Tolerate,
    )

__all__ = [
    "Activate",
    "Change",
    "CoverResource",
    "DropSelector",
    "Explanation",
    "Finish",
    "LabelNamespace",
    "LintReport",
    "MoveQueue",
    "Outcome",
    "PreferTopology",
    "RaisePriority",
    "RaiseQuota",
    "Remedy",
    "Resume",
    "SelectNamespace",
    "Shrink",
    "Tolerate",
    "explain",
    "lint",
    "remedies",
]

_LATE = ("_remedy", "_remedies")
"""The files in which the other public names are sought on first use, so that `explain` starts sooner."""

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        files = ("_lint",) if name in ("LintReport", "lint") else _LATE
        for file in files if name in __all__ else ():
            module = importlib.import_module(f"{__name__}.{file}")
            if hasattr(module, name):
                return getattr(module, name)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
