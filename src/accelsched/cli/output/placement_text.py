"""A placement in a few lines, however many pods it has."""

import functools
from collections import Counter
from collections.abc import Iterator, Mapping

from accelsched._checks import counted
from accelsched.gang import Placement
from accelsched.gang._internal import HOSTNAME
from accelsched.quota import Cluster, GroupAssignment

_NAMED = 6


class PlacementText:
    """Describes placements. Where Kueue records only hostnames, racks and blocks come from node labels."""

    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster

    def lines(self, group: GroupAssignment) -> Iterator[str]:
        """One line for each level, from the top down; none if the group is not placed on a topology."""
        if group.delayed:
            yield "placement is delayed until its nodes are provisioned"
        if group.placement is None:
            return
        for level, counts in self._by_level(group, group.placement):
            yield f"{level}: {_spread(counts)}"

    @functools.cached_property
    def _labels(self) -> dict[str, Mapping[str, str]]:
        nodes = self._cluster.nodes.values()
        return {node.labels[HOSTNAME]: node.labels for node in nodes if HOSTNAME in node.labels}

    def _by_level(self, group: GroupAssignment, placement: Placement) -> Iterator[tuple[str, Counter[str]]]:
        levels, paths = placement.levels, [domain.values for domain in placement.domains]
        if levels == (HOSTNAME,):
            levels = self._levels(group) or levels
            paths = [
                tuple(self._labels.get(host, {}).get(level, "?") for level in levels) for (host,) in paths
            ]
        for index, level in enumerate(levels):
            counts: Counter[str] = Counter()
            for path, domain in zip(paths, placement.domains, strict=True):
                counts[domain.values[-1] if level == HOSTNAME else "/".join(path[: index + 1])] += (
                    domain.count
                )
            yield level, counts

    def _levels(self, group: GroupAssignment) -> tuple[str, ...]:
        cluster = self._cluster
        for name in group.flavors.values():
            flavor = cluster.flavors.get(name)
            if flavor and flavor.topology and flavor.topology in cluster.topologies:
                return cluster.topologies[flavor.topology].levels
        return ()


def _spread(counts: Counter[str]) -> str:
    """The fullest few domains by name, and the rest in sum.

    >>> _spread(Counter({f"n{i}": 8 for i in range(100)}))
    'n0 (8), n1 (8), n2 (8), n3 (8), n4 (8), and 760 pods in 95 more'
    """
    named = counts.most_common(_NAMED if len(counts) <= _NAMED else _NAMED - 1)
    text = ", ".join(f"{name} ({count})" for name, count in named)
    if rest := len(counts) - len(named):
        text += f", and {counted(counts.total() - sum(count for _, count in named), 'pod')} in {rest} more"
    return text
