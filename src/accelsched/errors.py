"""What the library raises. A "no" from a scheduler is a result; only bad input is an error."""

from collections.abc import Iterable

import attrs

__all__ = ["AccelschedError", "Fault", "InvalidInputError"]


@attrs.frozen
class Fault:
    """One thing that is wrong with an input.

    Attributes:
        code: A stable name for the kind of fault, such as `invalid-quantity` or `duplicate`.
        message: The cause and, where it is plain, the fix.
        path: The field, such as `spec.podSets[0].count`; empty for the input as a whole.
        source: The object or file that has the field, such as `ClusterQueue team-a`.
        nearest: The valid values that are closest to the one given, where those are known.
    """

    code: str
    message: str
    path: str = ""
    source: str = ""
    nearest: tuple[str, ...] = attrs.field(default=(), kw_only=True, repr=False)

    def under(self, path: str = "", *, source: str = "") -> "Fault":
        """Return the fault as seen from an enclosing field or object.

        >>> print(Fault("invalid", "is negative", "[cpu]").under("requests", source="Pod a"))
        Pod a: requests[cpu]: is negative
        """
        dot = "." if path and self.path and not self.path.startswith("[") else ""
        sources = ": ".join(filter(None, (source, self.source)))
        return attrs.evolve(self, path=f"{path}{dot}{self.path}", source=sources)

    def __str__(self) -> str:
        hint = f"; nearest: {', '.join(self.nearest)}" if self.nearest else ""
        return ": ".join(filter(None, (self.source, self.path, self.message))) + hint


class AccelschedError(Exception):
    """The base of every error that the library raises."""

    @property
    def code(self) -> str:
        """A stable name for the kind of error."""
        return "error"


class InvalidInputError(AccelschedError, ValueError):
    """Bad input. Its arguments are all the faults that were found, at least one."""

    def __init__(self, fault: Fault, *more: Fault) -> None:
        super().__init__(fault, *more)

    @property
    def faults(self) -> tuple[Fault, ...]:
        """Every fault, in the order found."""
        return self.args

    @property
    def code(self) -> str:
        """The code of the first fault."""
        return self.faults[0].code

    @property
    def path(self) -> str:
        """The field of the first fault."""
        return self.faults[0].path

    def __str__(self) -> str:
        return "\n".join(map(str, self.faults))


class NothingToCheckError(InvalidInputError):
    """The input is sound, but has nothing that lint reads. A caller for which that is no fault catches it."""


def refuse(faults: Iterable[Fault]) -> None:
    """Raise one error for all of `faults`, if there are any."""
    found = tuple(faults)
    if found:
        raise InvalidInputError(*found)
