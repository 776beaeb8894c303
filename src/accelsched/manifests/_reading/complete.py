"""The kinds of which the input holds every object, so that one that is absent does not exist."""

from collections.abc import Iterable

from accelsched._checks import shown
from accelsched._frozen import texts
from accelsched.manifests._reading.fields import Fields
from accelsched.manifests._reading.walk import key_text

DUMP = ("accelsched/v1", "Dump")
"""The `apiVersion` and `kind` of the object in which a dump says what it listed in full."""
QUEUED_POD = "QueuedPod"
"""Stands, among the complete kinds, for the Pods that have one of Kueue's labels."""


class Completeness:
    """What the caller has said, together with what dumps say of themselves.

    Attributes:
        listed_at: When the latest dump was made, in seconds since 1970.
        forbidden: The kinds that a dump was not allowed to list.
    """

    def __init__(self, given: bool | Iterable[str] = False, dumps: Iterable[Fields] = ()) -> None:
        self._all = given is True
        self._listed = {(kind, "") for kind in (() if isinstance(given, bool) else texts(given))}
        self.listed_at: float | None = None
        self.forbidden: set[str] = set()
        for dump in dumps:
            self._read(dump)

    def _read(self, dump: Fields) -> None:
        if (version := dump.text("apiVersion", "")) != DUMP[0]:
            cause = f"this dump is {shown(version)}, made by a newer release; upgrade accelsched to read it"
            dump.fault("apiVersion", "not-supported", cause)
            return
        self._listed.update((kind, "") for kind in dump.texts("complete"))
        by_namespace = dump.child("completeIn")
        for name in map(key_text, by_namespace.data):
            self._listed.update((kind, name) for kind in by_namespace.texts(name))
        self.forbidden.update(dump.texts("forbidden"))
        if (made := dump.child("metadata").timestamp("creationTimestamp", None)) is not None:
            self.listed_at = max(made, self.listed_at or made)

    def has(self, kind: str, namespace: str = "") -> bool:
        """Whether the input has all objects of a kind, or all those in one namespace."""
        return self._all or (kind, "") in self._listed or (kind, namespace) in self._listed


def is_dump_record(version: str, kind: str) -> bool:
    """Whether an object is a dump's record of itself, in any version."""
    return kind == DUMP[1] and version.startswith("accelsched/")
