"""Which pods must start together, and on which nodes do they fit?"""

from typing import TYPE_CHECKING

from accelsched._lazy import on_demand
from accelsched.gang._constraints import Affinity, LabelSelector, NodeTerm, Requirement, Taint, Toleration
from accelsched.gang._model import Gang, PodShape, SliceLayer, TaskGroup, TopologyRequest
from accelsched.gang._placement.nodes import Domain, Node, Placement, Topology
from accelsched.gang._placement.place import place
from accelsched.gang._placement.results import Exclusion, Placed, Room, Unplaced
from accelsched.gang._placement.room import largest_gangs
from accelsched.gang._placement.tree import NodeTree

if TYPE_CHECKING:
    from accelsched.gang._queues.fit import Ceiling, QueueFit
    from accelsched.gang._spark.application import spark_gang
    from accelsched.gang._spark.conf import parse_jvm_size
else:
    __getattr__, __dir__ = on_demand(__name__, "_spark.conf", "_spark.application", "_queues.fit")

__all__ = [
    "Affinity",
    "Ceiling",
    "Domain",
    "Exclusion",
    "Gang",
    "LabelSelector",
    "Node",
    "NodeTerm",
    "NodeTree",
    "Placed",
    "Placement",
    "PodShape",
    "QueueFit",
    "Requirement",
    "Room",
    "SliceLayer",
    "Taint",
    "TaskGroup",
    "Toleration",
    "Topology",
    "TopologyRequest",
    "Unplaced",
    "largest_gangs",
    "parse_jvm_size",
    "place",
    "spark_gang",
]
