"""Is it admitted, at whose cost, and if not, why not? The decisions of Kueue 0.19."""

from typing import TYPE_CHECKING

from accelsched._lazy import on_demand
from accelsched.quota._cluster import Cluster
from accelsched.quota._config import (
    AdmissionCheck,
    CheckRule,
    ClusterQueue,
    Cohort,
    Flavor,
    FlavorQuotas,
    Fungibility,
    LocalQueue,
    Namespace,
    Preemption,
    Quota,
    ResourceGroup,
)
from accelsched.quota._decisions import Admit, Decision, Never, Preempt, Unknown, Victim, Wait
from accelsched.quota._obstacles import Obstacle
from accelsched.quota._predict import forecast, predict
from accelsched.quota._reasons import (
    Holder,
    LeftOut,
    Limit,
    NoRoom,
    NotCovered,
    Protection,
    Reason,
    Rejection,
    SelectorConflict,
    Shortage,
    Untolerated,
)
from accelsched.quota._schedule import Cycle, Settlement, Step, decide, schedule, settle
from accelsched.quota._settings import AdmissionFairSharing, PodsReadyTimeouts, Settings, Transformation
from accelsched.quota._status import (
    CohortStatus,
    CohortUsage,
    LocalQueueStatus,
    QueueStatus,
    QueueUsage,
    Share,
    Status,
)
from accelsched.quota._workload import Assignment, GroupAssignment, Reservation, Timers, Workload

if TYPE_CHECKING:
    from accelsched.quota._deadlines import Deadline, deadline
    from accelsched.quota._replay.compare import Comparison, JobChange, OutcomeChange, QueueChange, compare
    from accelsched.quota._replay.overruns import Overrun
    from accelsched.quota._replay.simulate import simulate
    from accelsched.quota._replay.storms import Storm
    from accelsched.quota._replay.summary import Figures, ResourceUse, Summary, Waits, summarize
    from accelsched.quota._replay.timeline import Series, Timeline, timelines
    from accelsched.quota._replay.values import Arrival, JobHistory, Replay, Stint
    from accelsched.quota._stored import restore_cluster, store_cluster
    from accelsched.quota._whatif.start_times import Awaited, StartTime, start_times
else:
    __getattr__, __dir__ = on_demand(
        __name__,
        "_deadlines",
        "_replay.values",
        "_replay.simulate",
        "_replay.timeline",
        "_replay.storms",
        "_replay.summary",
        "_replay.overruns",
        "_replay.compare",
        "_whatif.start_times",
        "_stored",
    )

__all__ = [
    "AdmissionCheck",
    "AdmissionFairSharing",
    "Admit",
    "Arrival",
    "Assignment",
    "Awaited",
    "CheckRule",
    "Cluster",
    "ClusterQueue",
    "Cohort",
    "CohortStatus",
    "CohortUsage",
    "Comparison",
    "Cycle",
    "Deadline",
    "Decision",
    "Figures",
    "Flavor",
    "FlavorQuotas",
    "Fungibility",
    "GroupAssignment",
    "Holder",
    "JobChange",
    "JobHistory",
    "LeftOut",
    "Limit",
    "LocalQueue",
    "LocalQueueStatus",
    "Namespace",
    "Never",
    "NoRoom",
    "NotCovered",
    "Obstacle",
    "OutcomeChange",
    "Overrun",
    "PodsReadyTimeouts",
    "Preempt",
    "Preemption",
    "Protection",
    "QueueChange",
    "QueueStatus",
    "QueueUsage",
    "Quota",
    "Reason",
    "Rejection",
    "Replay",
    "Reservation",
    "ResourceGroup",
    "ResourceUse",
    "SelectorConflict",
    "Series",
    "Settings",
    "Settlement",
    "Share",
    "Shortage",
    "StartTime",
    "Status",
    "Step",
    "Stint",
    "Storm",
    "Summary",
    "Timeline",
    "Timers",
    "Transformation",
    "Unknown",
    "Untolerated",
    "Victim",
    "Wait",
    "Waits",
    "Workload",
    "compare",
    "deadline",
    "decide",
    "forecast",
    "predict",
    "restore_cluster",
    "schedule",
    "settle",
    "simulate",
    "start_times",
    "store_cluster",
    "summarize",
    "timelines",
]
