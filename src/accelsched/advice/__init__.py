"""Answers across domains: what will happen to each job, why, and what to change."""

from typing import TYPE_CHECKING

from accelsched._lazy import on_demand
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
else:
    __getattr__, __dir__ = on_demand(__name__, "_remedy", "_remedies", "_lint")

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
