"""A partition of YuniKorn's queues.yaml as values, and the checks that make the file invalid."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from accelsched._checks import check_unique, shown
from accelsched._frozen import EMPTY
from accelsched.errors import Fault
from accelsched.gang._queues.fit import Amounts, total
from accelsched.resources import Quantity

QUEUE_NAME = re.compile(r"[A-Za-z0-9_:#/@-]{1,64}")
NAME_RULE = "1 to 64 letters, digits or _:#/@-"


class Limit(NamedTuple):
    """What each of some users, or each of some groups, may hold below a queue. `*` is anybody else."""

    users: tuple[str, ...]
    groups: tuple[str, ...]
    resources: Amounts
    max_applications: int


class Queue(NamedTuple):
    """A queue, or a `childtemplate`. Names are in lower case, as YuniKorn compares them.

    Attributes:
        is_parent: Whether it says `parent: true`. With children it is no leaf either way.
        sort_policy: Its own `application.sort.policy`, if it has one.
        acls: Its `submitacl` and `adminacl`.
    """

    name: str
    is_parent: bool = False
    max: Amounts = EMPTY
    guaranteed: Amounts = EMPTY
    max_applications: int = 0
    sort_policy: str | None = None
    acls: tuple[str, ...] = ()
    template: "Queue | None" = None
    limits: tuple[Limit, ...] = ()
    children: tuple["Queue", ...] = ()

    @property
    def is_leaf(self) -> bool:
        return not (self.is_parent or self.children)


class Rule(NamedTuple):
    """A placement rule. With `denies`, its filter names those whom it passes over."""

    name: str
    value: str = ""
    create: bool = False
    parent: "Rule | None" = None
    denies: bool = False
    users: tuple[str, ...] = ()
    groups: tuple[str, ...] = ()


class Partition(NamedTuple):
    """The queues and the placement rules."""

    root: Queue
    rules: tuple[Rule, ...]

    def configured(self, path: str) -> list[Queue]:
        """The queues on a path from `root`, as far as they exist."""
        found = [self.root]
        for name in path.split(".")[1:]:
            child = next((each for each in found[-1].children if each.name == name), None)
            if child is None:
                break
            found.append(child)
        return found

    def find(self, path: str) -> Queue | None:
        """The queue at a path, if it is configured."""
        found = self.configured(path)
        return found[-1] if len(found) == path.count(".") + 1 else None


DEFAULT_PARTITION = Partition(Queue("root", acls=("*",)), (Rule("tag", "namespace", create=True),))


def pattern_of(entries: tuple[str, ...]) -> re.Pattern[str] | None:
    """A filter's lone entry is a regular expression if it has a character that only those have."""
    return re.compile(entries[0]) if len(entries) == 1 and re.search(r"[\^$*+?()\[{}|]", entries[0]) else None


def check_partition(partition: Partition) -> Iterator[Fault]:
    """Why YuniKorn would not load these queues and rules. Each path is a queue's, or a rule's."""
    if partition.root.max or partition.root.guaranteed:
        yield Fault("invalid", "may have no max or guaranteed: its size is that of the nodes", "root")
    faults: list[Fault] = []
    _check_queue(partition.root, "root", {}, faults)
    yield from faults
    for index, rule in enumerate(partition.rules):
        for cause in _rule_faults(partition, rule):
            yield Fault("invalid", cause, f"placementrules[{index}]")


def _check_queue(queue: Queue, path: str, above: Amounts, faults: list[Fault]) -> Amounts:
    """Note the faults of a queue and all below it. Returns its guarantee, for its parent to add up."""

    def check(what: str, amounts: Amounts, bound: str, bounds: Amounts) -> None:
        for name, amount in amounts.items():
            if amount > bounds.get(name, amount):
                ours, theirs = (Quantity.from_amount(name, each) for each in (amount, bounds[name]))
                faults.append(Fault("invalid", f"{what}, {ours} {name}, is above {bound}, {theirs}", path))

    if not QUEUE_NAME.fullmatch(queue.name):
        faults.append(Fault("bad-name", f"{shown(queue.name)} is not a queue's name: use {NAME_RULE}", path))
    faults += check_unique((child.name, path) for child in queue.children)
    check("its max", queue.max, "an ancestor's", above)
    check("its guaranteed", queue.guaranteed, "its max", queue.max)
    ceiling = {**above, **{name: min(amount, above.get(name, amount)) for name, amount in queue.max.items()}}
    below = total(_check_queue(child, f"{path}.{child.name}", ceiling, faults) for child in queue.children)
    check("the sum of its children's guaranteed", below, "its own", queue.guaranteed)
    check("the sum of its children's guaranteed", below, "its max", ceiling)
    for child in queue.children if queue.max_applications else ():
        if not 0 < child.max_applications <= queue.max_applications:
            cause = f"needs a maxapplications of at most its parent's, {queue.max_applications}"
            faults.append(Fault("invalid", cause, f"{path}.{child.name}"))
    return queue.guaranteed if any(queue.guaranteed.values()) else below


def _rule_faults(partition: Partition, top: Rule) -> Iterator[str]:
    chain = [top]
    while chain[0].parent:
        chain.insert(0, chain[0].parent)
    for rule in chain:
        try:
            pattern_of(rule.users), pattern_of(rule.groups)
        except re.error as error:
            yield f"its filter is not a valid regular expression: {error.msg}"
        if rule.name not in ("provided", "tag", "user", "fixed"):
            yield f"{shown(rule.name)} is not one of provided, tag, user and fixed"
        elif rule.name in ("tag", "fixed") and not rule.value:
            yield f"a {rule.name} rule needs a value"
        elif rule.name == "fixed" and not all(map(QUEUE_NAME.fullmatch, rule.value.split("."))):
            yield f"{shown(rule.value)} is not a queue's path: use {NAME_RULE}, with dots between"
        elif rule.name == "fixed" and rule.parent and rule.value.startswith("root"):
            yield f"{rule.value} is a full path, so the rule can have no parent"
    known = next((index for index, rule in enumerate(chain) if rule.name != "fixed"), len(chain))
    if known:
        path = ".".join(rule.value for rule in chain[:known])
        path = path if path.startswith("root") else f"root.{path}"
        yield from _fixed_path_faults(partition, path, create=top.create, is_built_on=known < len(chain))


def _fixed_path_faults(partition: Partition, path: str, *, create: bool, is_built_on: bool) -> Iterator[str]:
    queue = partition.find(path)
    if queue is None:
        nearest = partition.configured(path)[-1]
        if nearest.is_leaf and nearest is not partition.root:
            yield f"queue {path} cannot be made, as {nearest.name} is a leaf"
        elif not create:
            yield f"queue {path} does not exist, and the rule lacks create: true"
    elif is_built_on and not queue.is_parent and queue is not partition.root:
        yield f"another rule builds on queue {path}, which therefore needs parent: true"
    elif queue.is_parent and not is_built_on:
        yield f"queue {path} is a parent, and only a leaf takes applications"
