"""Every configured quota, with its field and what can be lent, borrowed and used of it."""

from collections.abc import Iterator
from typing import NamedTuple

from accelsched import quota
from accelsched.advice._lint.inputs import LintInput, Ref, flavor_paths
from accelsched.quota._internal import QuotaFigures, quota_holders
from accelsched.resources import Quantity

EVERY_POD = ("cpu", "memory", "pods")
"""What nearly every pod is charged, if its queue covers it."""


class ListedQuota(NamedTuple):
    """One resource on one flavor, as a queue or cohort lists it. `nominal` is in the engine's units."""

    flavor: str
    resource: str
    path: str
    spec: quota.Quota
    nominal: int
    figures: QuotaFigures

    def quantity(self, amount: int) -> Quantity:
        return Quantity.from_amount(self.resource, amount)

    def __str__(self) -> str:
        return f"{self.spec.nominal} {self.resource} on {self.flavor}"


class Pool(NamedTuple):
    """A queue or cohort. `flavors` has its quotas for each flavor, under the path of the flavor's field."""

    ref: Ref
    spec: quota.ClusterQueue | quota.Cohort
    parent: str | None
    provisioned: frozenset[str]
    flavors: dict[str, list[ListedQuota]]

    @property
    def quotas(self) -> list[ListedQuota]:
        return [listed for quotas in self.flavors.values() for listed in quotas]


def pools_of(inputs: LintInput) -> Iterator[Pool]:
    """The queues and cohorts of the cluster, except those in or below a cycle of cohorts."""
    open_queues = {name for name, each in inputs.cluster.queues.items() if not inputs.why_closed(each)}
    for spec, parent, figures, provisioned in quota_holders(inputs.cluster, open_queues):
        flavors: dict[str, list[ListedQuota]] = {}
        for path, flavor in flavor_paths(spec.resource_groups):
            for index, (name, own) in enumerate(flavor.resources):
                pair, field = (flavor.name, name), f"{path}.resources[{index}]"
                listed = ListedQuota(*pair, field, own, own.nominal.amount(name), figures[pair])
                flavors.setdefault(path, []).append(listed)
        yield Pool(Ref(type(spec).__name__, spec.name), spec, parent, provisioned, flavors)
