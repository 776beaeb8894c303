"""What Kueue has recorded in the status of a queue."""

import re
from collections.abc import Mapping
from typing import NamedTuple

from accelsched.manifests._documents import Object
from accelsched.manifests._reading.fields import Fields
from accelsched.manifests._reading.schema import conditions, is_false, is_true
from accelsched.resources import Quantity


class QueueRecord(NamedTuple):
    """A queue's status. Whatever it does not have is `None` or empty.

    Attributes:
        reason: The reason of its condition `Active`, with the `message` for people.
        reserved: The quota that its Workloads hold, by flavor and resource.
        share: Its weighted share, which Kueue records only under fair sharing.
    """

    is_active: bool | None
    reason: str
    message: str
    reserved: Mapping[tuple[str, str], Quantity]
    pending: int | None
    reserving: int | None
    share: int | None

    def misses(self, name: str) -> bool:
        """Whether the queue is inactive for want of the object of this name."""
        words = (word.rstrip(".") for word in re.split(r'[\s,"]+', self.message))
        return self.is_active is False and name in words


def _active(queue: Object) -> Fields | None:
    """The condition `Active`, unless the spec has changed since Kueue set it."""
    active = conditions(queue.manifest.child("status")).get("Active")
    generation = queue.metadata.integer("generation", 0)
    return active if active and active.integer("observedGeneration", generation) >= generation else None


def read_record(queue: Object) -> QueueRecord:
    """Read the status of a ClusterQueue or LocalQueue."""
    status, active = queue.manifest.child("status"), _active(queue)
    reserved = {
        (flavor.text("name", ""), each.text("name", "")): each.quantity("total", Quantity(0))
        for flavor in status.children("flavorsReservation")
        for each in flavor.children("resources")
    }
    fair = status.child("fairSharing")
    return QueueRecord(
        True if is_true(active) else False if is_false(active) else None,
        active.text("reason", "") if active else "",
        active.text("message", "") if active else "",
        reserved,
        status.integer("pendingWorkloads", None),
        status.integer("reservingWorkloads", None),
        fair.integer("weightedShare", 0) if fair else None,
    )


def lacks_cluster_queue(local_queue: Object) -> bool:
    """Whether a LocalQueue's status says that its ClusterQueue does not exist."""
    active = _active(local_queue)
    return active is not None and is_false(active) and active.text("reason", "") == "ClusterQueueDoesNotExist"
