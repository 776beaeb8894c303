"""Kubernetes' own ResourceQuotas. Kueue ignores them, and the API server applies them to each pod."""

from collections.abc import Mapping
from typing import Any

import attrs

from accelsched.gang import Requirement
from accelsched.manifests._documents import Object
from accelsched.manifests._reading.schema import keys
from accelsched.resources import ResourceMap


@attrs.frozen
class ResourceQuota:
    """A namespace's ceilings.

    Attributes:
        hard: The ceilings, under keys such as `requests.cpu` and `pods`.
        used: What its status counts already.
        scopes: Tests that a pod must pass to be counted. Each key is a scope's name.
    """

    name: str
    hard: ResourceMap
    used: ResourceMap
    scopes: tuple[Requirement, ...]

    def covers(self, scopes: Mapping[str, str]) -> bool:
        """Whether it counts a pod that is in these scopes. Only `PriorityClass` has a value."""
        return all(each.matches(scopes) for each in self.scopes)


def read_resource_quota(each: Object) -> ResourceQuota:
    """Read a ResourceQuota."""
    spec = each.manifest.child("spec").no_typos(keys("hard scopes scopeSelector"))
    scopes = [Requirement(name, "Exists") for name in spec.texts("scopes")]
    for test in spec.child("scopeSelector").children("matchExpressions"):
        operator: Any = test.choice("operator", ("In", "NotIn", "Exists", "DoesNotExist"), "Exists")
        scopes.append(Requirement(test.text("scopeName", ""), operator, test.texts("values")))
    used = each.manifest.child("status").resource_map("used")
    return ResourceQuota(each.name, spec.resource_map("hard"), used, tuple(scopes))
