"""Answers across domains: what will happen to each job, why, and what to change."""

from typing import TYPE_CHECKING

from accelsched._lazy import on_demand
from accelsched.advice._explain import explain
from accelsched.advice._explanation import Explanation, Outcome

if TYPE_CHECKING:
    from accelsched.advice._lint.run import LintReport, lint
    from accelsched.advice._planning.fits import Fit, fits
    from accelsched.advice._planning.size import Sizing, size
    from accelsched.advice._planning.size_trial import SizeTrial
    from accelsched.advice._planning.when import when
    from accelsched.advice._remedies.cluster_changes import (
        AllowPreemption,
        CoverResource,
        Finish,
        LabelNamespace,
        RaiseQuota,
        Resume,
        SelectNamespace,
    )
    from accelsched.advice._remedies.edit import Edit
    from accelsched.advice._remedies.find import remedies
    from accelsched.advice._remedies.job_changes import (
        Activate,
        DropSelector,
        MoveQueue,
        PreferTopology,
        RaisePriority,
        SetTopology,
        Shrink,
        Tolerate,
    )
    from accelsched.advice._remedies.remedy import Change, Remedy
    from accelsched.advice._review import JobMove, QuotaMove, Review, review
else:
    __getattr__, __dir__ = on_demand(
        __name__,
        "_remedies.remedy",
        "_remedies.find",
        "_lint.run",
        "_review",
        "_planning.when",
        "_planning.fits",
        "_planning.size",
    )

__all__ = [
    "Activate",
    "AllowPreemption",
    "Change",
    "CoverResource",
    "DropSelector",
    "Edit",
    "Explanation",
    "Finish",
    "Fit",
    "JobMove",
    "LabelNamespace",
    "LintReport",
    "MoveQueue",
    "Outcome",
    "PreferTopology",
    "QuotaMove",
    "RaisePriority",
    "RaiseQuota",
    "Remedy",
    "Resume",
    "Review",
    "SelectNamespace",
    "SetTopology",
    "Shrink",
    "SizeTrial",
    "Sizing",
    "Tolerate",
    "explain",
    "fits",
    "lint",
    "remedies",
    "review",
    "size",
    "when",
]
