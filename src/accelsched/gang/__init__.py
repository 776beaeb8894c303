"""Which pods must start together, and on which nodes do they fit?"""

from accelsched.gang._constraints import Affinity, LabelSelector, NodeTerm, Requirement, Taint, Toleration
from accelsched.gang._model import Gang, PodShape, SliceLayer, TaskGroup, TopologyRequest

__all__ = [
    "Affinity",
    "Gang",
    "LabelSelector",
    "NodeTerm",
    "PodShape",
    "Requirement",
    "SliceLayer",
    "Taint",
    "TaskGroup",
    "Toleration",
    "TopologyRequest",
]
