"""What `advice` offers to the rest of the library, beyond its public names."""

from typing import TYPE_CHECKING

from accelsched._lazy import on_demand
from accelsched.advice._basis import (
    bearing_on,
    topics_of,
    topics_of_jobs,
    topics_of_replays,
    topics_of_status,
    topics_of_work,
)
from accelsched.advice._explain import may_have_remedies, select
from accelsched.advice._replicas import by_job, headline, replica_paragraphs

if TYPE_CHECKING:
    from accelsched.advice._planning.fits import way_into
    from accelsched.advice._planning.quotas import set_quota, unseen_node_changes, without_workloads
    from accelsched.advice._planning.size_trial import Statistic
    from accelsched.advice._planning.when import present
else:
    __getattr__, __dir__ = on_demand(
        __name__, "_planning.quotas", "_planning.when", "_planning.size_trial", "_planning.fits"
    )
