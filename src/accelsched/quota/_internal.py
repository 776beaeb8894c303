"""What `quota` offers to the rest of the library, beyond its public names."""

from typing import TYPE_CHECKING

from accelsched._lazy import on_demand
from accelsched.quota._config import (
    Borrow,
    FlavorSearch,
    Preference,
    QueueingStrategy,
    Reclaim,
    StopPolicy,
    WithinQueue,
    each_quota,
)
from accelsched.quota._engine.hierarchy import NAME_LABEL
from accelsched.quota._engine.plans.demand import pod_charge
from accelsched.quota._explain.gaps import COULD_CHANGE, stand_in_name
from accelsched.quota._explain.position import Position, positions
from accelsched.quota._unmodelled import DEVICE_COUNTERS, DEVICE_SELECTORS, changed_gate
from accelsched.quota._whatif.newcomers import predict_each
from accelsched.quota._workload import CheckState

if TYPE_CHECKING:
    from accelsched.quota._replay.model import ReplayOptions, latest_time
    from accelsched.quota._whatif.blockers import blockers
    from accelsched.quota._whatif.figures import QuotaFigures, queue_name_of, quota_holders, selects
    from accelsched.quota._whatif.raises import QUOTA_FIELDS, QuotaField, Raise, least_raises
    from accelsched.quota._whatif.trial import Trials, flavor_refusals, is_possible, least, on_quota
else:
    __getattr__, __dir__ = on_demand(
        __name__, "_whatif.figures", "_whatif.trial", "_whatif.raises", "_whatif.blockers", "_replay.model"
    )
