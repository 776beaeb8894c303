"""The flavors of a cluster queue, without their quotas.

Most queues of a cluster differ only in quota. They share one `QueueFlavors`, and so all that follows from it.
"""

import functools
from collections.abc import Mapping
from typing import NamedTuple

from accelsched.gang import Topology
from accelsched.quota._config import ClusterQueue, Flavor
from accelsched.quota._settings import Settings


class FlavorGroup(NamedTuple):
    """A resource group, with the flavors to try for its resources, in order."""

    covered_resources: tuple[str, ...]
    flavors: tuple[Flavor, ...]


class QueueFlavors:
    """A queue's resource groups, and the settings under which they are used.

    Attributes:
        levels: Those of each topology that a flavor names.
        topology_only: Whether every flavor has a topology.
    """

    __slots__ = ("counts_pods", "groups", "levels", "settings", "topology_flavors", "topology_only")

    def __init__(
        self, groups: tuple[FlavorGroup, ...], topologies: tuple[Topology, ...], settings: Settings
    ) -> None:
        self.groups, self.settings = groups, settings
        self.levels = {each.name: each.levels for each in topologies}
        self.counts_pods = any("pods" in group.covered_resources for group in groups)
        flavors = [flavor for group in groups for flavor in group.flavors]
        self.topology_flavors = frozenset(flavor.name for flavor in flavors if flavor.topology)
        self.topology_only = len(self.topology_flavors) == len(flavors)


_shared = functools.lru_cache(maxsize=256)(QueueFlavors)


def flavors_of(
    queue: ClusterQueue, flavors: Mapping[str, Flavor], topologies: Mapping[str, Topology], settings: Settings
) -> QueueFlavors:
    """A flavor that does not exist stands in it as a plain one. Such a queue admits nothing anyway."""
    groups = tuple(
        FlavorGroup(
            group.covered_resources,
            tuple(flavors.get(each.name) or Flavor(each.name) for each in group.flavors),
        )
        for group in queue.resource_groups
    )
    named = (flavor.topology for group in groups for flavor in group.flavors)
    return _shared(groups, tuple(topologies[name] for name in named if name and name in topologies), settings)
