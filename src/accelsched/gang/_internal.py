"""What `gang` offers to the rest of the library, beyond its public names."""

from typing import TYPE_CHECKING

from accelsched._lazy import on_demand
from accelsched.gang._constraints import label_requirements, taints, tolerations, untolerated
from accelsched.gang._placement.groups import check_placeable
from accelsched.gang._placement.nodes import HOSTNAME, MAX_LEVELS
from accelsched.gang._placement.place import try_place, why_unplaced

if TYPE_CHECKING:
    from accelsched.gang._queues import volcano, volcano_config, yunikorn, yunikorn_config
    from accelsched.gang._queues.fit import total
    from accelsched.gang._spark.application import spark_groups, with_spark_requests
    from accelsched.gang._spark.conf import DEPLOY_MODE, DYNAMIC, INSTANCES, SHARED_FACTOR, SparkConf
else:
    __getattr__, __dir__ = on_demand(
        __name__, "_spark.conf", "_spark.application", "_queues.yunikorn", "_queues.volcano", "_queues"
    )
