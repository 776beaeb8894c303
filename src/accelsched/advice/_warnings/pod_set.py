"""A task group with the flavors that it was given, as the checks of admitted jobs see it."""

from typing import Any

import attrs

from accelsched import quota
from accelsched._text import field_path
from accelsched.findings import Finding
from accelsched.gang import Requirement, TaskGroup, Toleration
from accelsched.gang._internal import label_requirements
from accelsched.manifests._internal import RoleSource
from accelsched.resources import PodResources, ResourceMap


@attrs.frozen
class PodSet:
    """One task group.

    Attributes:
        role: `None` if its job's manifest was not given.
        resources: Those of each real pod.
        requests: Their total.
    """

    group: TaskGroup
    assigned: quota.GroupAssignment
    flavors: tuple[quota.Flavor, ...]
    role: RoleSource | None
    resources: PodResources
    requests: ResourceMap

    @property
    def name(self) -> str:
        return self.group.name

    @property
    def path(self) -> str:
        return field_path(self.role.spec) if self.role and self.role.spec else "spec"

    @property
    def count(self) -> int:
        """How many real pods there will be."""
        return max(0, self.assigned.count + (self.role.uncharged if self.role else 0))

    @property
    def labels(self) -> dict[str, str]:
        """What Kueue adds to the pods' node selector."""
        return {key: value for each in self.flavors for key, value in each.node_labels.items()}

    @property
    def tolerations(self) -> tuple[Toleration, ...]:
        added = (each for flavor in self.flavors for each in flavor.tolerations)
        return (*self.group.pod.tolerations, *added, *(self.role.tolerations if self.role else ()))

    @property
    def required(self) -> list[Requirement]:
        """The pods' own tests of a node: the selector's, and what every term of their affinity needs."""
        pod = self.group.pod
        terms = [each.match_expressions for each in pod.affinity.node_terms] if pod.affinity else []
        tests = list(label_requirements(pod.node_selector))
        for test in terms[0] if terms else ():
            alike = [
                next((each for each in term if (each.key, each.operator) == (test.key, "In")), None)
                for term in terms
            ]
            if all(test in term for term in terms):
                tests.append(test)
            elif all(alike):
                tests.append(
                    Requirement(
                        test.key, "In", dict.fromkeys(v for each in alike if each for v in each.values)
                    )
                )
        return tests


def warning(code: str, pods: PodSet, message: str, fix: str, **numbers: Any) -> Finding:
    """A warning about one task group."""
    return Finding(code, "warning", pods.path, message, fix, group=pods.name, **numbers)
