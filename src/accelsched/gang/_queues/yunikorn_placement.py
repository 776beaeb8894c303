"""Which queue YuniKorn's placement rules give an application."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

from accelsched._checks import shown
from accelsched.errors import Fault, InvalidInputError
from accelsched.gang._queues.yunikorn_config import NAME_RULE, QUEUE_NAME, Partition, Queue, Rule, pattern_of

_DEFAULT = "root.default"


class Application(NamedTuple):
    """What the rules know of an application.

    Attributes:
        queue: The queue that its pods ask for; empty if none.
        tags: `namespace`, and `namespace.parentqueue` if the namespace has that annotation.
        user: Who submits it; `None` if that is not known.
    """

    queue: str
    tags: Mapping[str, str]
    user: str | None = None
    groups: tuple[str, ...] = ()


class Placer:
    """Places one application.

    Attributes:
        turned_away: Why each rule that was tried gave no usable queue.
        closed: The last leaf queue whose ACLs shut the user out; `root.default` only if there is no other.
        asked_who: Whether the result rests on who the user is.
    """

    def __init__(self, partition: Partition, application: Application) -> None:
        self._partition, self._application = partition, application
        self.turned_away: list[Fault] = []
        self.closed = ""
        self.asked_who = False

    def place(self) -> str:
        """The queue's path, or "" if the application is rejected."""
        rules = self._partition.rules or (Rule("provided"),)
        try:
            for path in map(self._apply, rules):
                if path and self._is_usable(path):
                    return path
            # YuniKorn appends a recovery rule, which gives a new application no name and so leads here.
            if self._partition.find(_DEFAULT) and self._is_usable(_DEFAULT):
                return _DEFAULT
        except InvalidInputError as rejection:
            self.turned_away = list(rejection.faults)
        return ""

    def _skip(self, cause: str) -> str:
        self.turned_away.append(Fault("no-queue", cause))
        return ""

    def _apply(self, rule: Rule) -> str:
        """The path that a rule gives, or "" if it gives none."""
        if not self._passes_filter(rule):
            return self._skip(f"the filter of placement rule '{rule.name}' excludes the user")
        name = self._input(rule)
        if not name:
            wanted = "names no queue" if rule.name == "provided" else f"has no tag {shown(rule.value)}"
            return self._skip(f"the application {wanted}, which placement rule '{rule.name}' needs")
        is_full = (
            name.startswith("root")
            if rule.name == "fixed"
            else rule.name != "user" and name.startswith("root.")
        )
        name = name if is_full or rule.name == "fixed" else name.replace(".", "_dot_")
        if not all(map(QUEUE_NAME.fullmatch, name.split("."))):
            raise InvalidInputError(Fault("bad-name", f"{shown(name)} cannot name a queue: use {NAME_RULE}"))
        above = "" if is_full else self._apply(rule.parent) if rule.parent else "root"
        if not (is_full or above):
            return ""
        if above not in ("", "root") and (parent := self._partition.find(above)) and parent.is_leaf:
            raise InvalidInputError(Fault("no-queue", f"a parent rule gives {above}, which is a leaf"))
        path = (name if is_full else f"{above}.{name}").lower()
        if rule.create or self._partition.find(path):
            return path
        return self._skip(f"there is no queue {path}, and placement rule '{rule.name}' may not create one")

    def _input(self, rule: Rule) -> str:
        if rule.name == "user":
            self.asked_who = True
            return self._application.user or "nobody"
        if rule.name == "tag":
            return self._application.tags.get(rule.value, "")
        return rule.value if rule.name == "fixed" else self._application.queue

    def _passes_filter(self, rule: Rule) -> bool:
        if not (rule.users or rule.groups):
            return not rule.denies
        self.asked_who = True
        user, groups = self._application.user or "nobody", self._application.groups
        return (_is_listed(rule.users, [user]) or _is_listed(rule.groups, groups)) != rule.denies

    def _is_usable(self, path: str) -> bool:
        queues, own = self._partition.configured(path), self._partition.find(path)
        if own and (not own.is_leaf or own is self._partition.root):
            return bool(self._skip(f"queue {path} is a parent, and only a leaf takes applications"))
        if not self._is_admitted(queues):
            self.closed = (self.closed if path == _DEFAULT else "") or path
            return bool(self._skip(f"no submitacl or adminacl of {path} or a queue above it admits the user"))
        if own is None and queues[-1].is_leaf and len(queues) > 1:
            raise InvalidInputError(Fault("no-queue", f"queue {path} cannot be made below a leaf"))
        return True

    def _is_admitted(self, queues: Iterable[Queue]) -> bool:
        lists = [acl.partition(" ")[::2] for queue in queues for acl in queue.acls if acl.strip()]
        if any("*" in (users.strip(), groups.strip()) for users, groups in lists):
            return True
        self.asked_who |= bool(lists)
        user, own = self._application.user or "nobody", set(self._application.groups)
        return any(user in users.split(",") or own.intersection(groups.split(",")) for users, groups in lists)


def _is_listed(entries: tuple[str, ...], names: Iterable[str]) -> bool:
    if pattern := pattern_of(entries):
        return any(map(pattern.search, names))
    return not set(entries).isdisjoint(names)
