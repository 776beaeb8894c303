"""What the YAML and JSON readers share."""

from accelsched._checks import shown
from accelsched.errors import Fault, InvalidInputError


def fault_at(name: str, line: int, code: str, message: str) -> InvalidInputError:
    """An error at a line of a file. The message must not quote a value: it may be a secret."""
    return InvalidInputError(Fault(code, message, source=f"{name}:{line}"))


def repeated_key(name: str, line: int, key: str) -> InvalidInputError:
    """The error for a key that its mapping already has."""
    hint = "; is a '---' missing between two objects?" if key in ("apiVersion", "kind") else ""
    return fault_at(name, line, "duplicate", f"the key {shown(key)} is given twice in one mapping{hint}")
