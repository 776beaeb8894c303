"""What `manifests` offers to the rest of the library, beyond its public names."""

from typing import TYPE_CHECKING

from accelsched._lazy import on_demand
from accelsched.manifests._documents import Documents, Object, Objects, queue_label
from accelsched.manifests._inventory.cluster import Setup
from accelsched.manifests._inventory.owners import top_level
from accelsched.manifests._inventory.read import take_inventory, whole_inventory
from accelsched.manifests._inventory.sources import JobSource, RoleSource, Sources
from accelsched.manifests._inventory.updates import is_rolled_out, rollout_of
from accelsched.manifests._jobs import named_priority_class
from accelsched.manifests._kinds.record import Size, Steps
from accelsched.manifests._kueue.context import JobContext
from accelsched.manifests._kueue.near_misses import near_misses
from accelsched.manifests._kueue.nodes import nodes_with
from accelsched.manifests._kueue.records import lacks_cluster_queue, read_record
from accelsched.manifests._kueue.resource_quotas import ResourceQuota
from accelsched.manifests._kueue.topology_annotations import topology_annotations
from accelsched.manifests._reading.common_fields import KUEUE, QUEUE_LABEL
from accelsched.manifests._reading.complete import Completeness
from accelsched.manifests._reading.fields import Reading
from accelsched.manifests._reading.walk import mappings

if TYPE_CHECKING:
    from accelsched.manifests._dump.collect import Item, Resource, collect
    from accelsched.manifests._gangs.plan import wanted_fields
    from accelsched.manifests._gangs.spark_submit import SPARK_OPTIONS
    from accelsched.manifests._gangs.yunikorn import TASK_GROUPS
    from accelsched.manifests._inventory.changed import PRUNED_KINDS, Side, sides_of
    from accelsched.manifests._queues.check import GangQueues, with_bare_files
    from accelsched.manifests._selection import ChosenJobs, PodDefaults, choose
    from accelsched.manifests._tpu.check import check_object, uses_tpus, variables_heading
    from accelsched.manifests._traces.cells import duration, moment, quantity
    from accelsched.manifests._traces.trace import without_known
else:
    __getattr__, __dir__ = on_demand(
        __name__,
        "_selection",
        "_inventory.changed",
        "_traces.cells",
        "_traces.trace",
        "_gangs.plan",
        "_gangs.yunikorn",
        "_tpu.check",
        "_dump.collect",
        "_gangs.spark_submit",
        "_queues.check",
    )
