"""What a check says of input that is well formed, but will not work or may not be meant."""

from typing import Literal, TypeAlias

import attrs

from accelsched.resources import Quantity

__all__ = ["Finding", "Severity"]

Severity: TypeAlias = Literal["error", "warning"]


@attrs.frozen
class Finding:
    """One thing that is wrong, or may be, and its fix.

    >>> print(Finding("lone-cohort", "warning", "spec.cohortName", "nobody else is in it", "remove it"))
    spec.cohortName: nobody else is in it. Fix: remove it

    Attributes:
        code: A stable name, such as `pod-count`.
        severity: An `error` is a fault; a `warning` may be one.
        path: The field, from the top of the manifest; empty for the object as a whole.
        object: `Kind/name` or `Kind/namespace/name`, from a check of many objects at once.
        file: Where that object came from, if that was given.
        group: The task group, if it is about one.
        resource: What is compared, if anything: a resource's name, or `pods` for a number of members.
        needed: How much of it is asked for or promised.
        given: How much of it there is.
    """

    code: str
    severity: Severity
    path: str
    message: str
    fix: str
    object: str = attrs.field(default="", kw_only=True)
    file: str = attrs.field(default="", kw_only=True)
    group: str | None = attrs.field(default=None, kw_only=True)
    resource: str | None = attrs.field(default=None, kw_only=True)
    needed: Quantity | None = attrs.field(default=None, kw_only=True)
    given: Quantity | None = attrs.field(default=None, kw_only=True)

    @property
    def short(self) -> Quantity | None:
        """How much more is needed than is given."""
        return None if self.needed is None or self.given is None else self.needed - self.given

    def __str__(self) -> str:
        parts = filter(None, (self.file, self.object, self.path, self.message))
        return f"{': '.join(parts)}. Fix: {self.fix}"
