"""Where a pod may run: label selectors, node affinity, taints and tolerations."""

import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, Literal, TypeAlias, get_args

import attrs

from accelsched._checks import check_choice, check_label_value, check_labels, check_qualified_name
from accelsched._frozen import EMPTY, FrozenMap, freeze, text_map, texts
from accelsched.errors import Fault, refuse

Operator: TypeAlias = Literal["In", "NotIn", "Exists", "DoesNotExist", "Gt", "Lt"]
Effect: TypeAlias = Literal["NoSchedule", "PreferNoSchedule", "NoExecute"]

_INTEGER = re.compile(r"[-+]?[0-9]{1,19}")


@attrs.frozen
class Requirement:
    """A test on one label. The selector or term that holds it checks that it is well formed."""

    key: str
    operator: Operator = "In"
    values: tuple[str, ...] = attrs.field(default=(), converter=texts)

    def matches(self, labels: Mapping[str, str]) -> bool:
        """Whether the labels pass. A missing label passes only `NotIn` and `DoesNotExist`."""
        value = labels.get(self.key)
        if value is None:
            return self.operator in ("NotIn", "DoesNotExist")
        if self.operator in ("In", "NotIn"):
            return (value in self.values) == (self.operator == "In")
        if self.operator in ("Gt", "Lt"):
            if not (_INTEGER.fullmatch(value) and _INTEGER.fullmatch(self.values[0])):
                return False
            difference = int(value) - int(self.values[0])
            return difference > 0 if self.operator == "Gt" else difference < 0
        return self.operator == "Exists"

    def as_selector(self) -> str:
        """The test as kubectl's `--selector` writes it, such as `gpu=h100` or `zone notin (a, b)`."""
        if not self.values:
            return self.key if self.operator == "Exists" else f"!{self.key}"
        if len(self.values) > 1:
            return f"{self.key} {self.operator.lower()} ({', '.join(self.values)})"
        signs = {"In": "=", "NotIn": "!=", "Gt": ">", "Lt": "<"}
        return f"{self.key}{signs.get(self.operator, ' ')}{self.values[0]}"

    def __str__(self) -> str:
        return f"{self.key} {self.operator} {', '.join(self.values)}".rstrip()


def _requirements(items: Iterable[Requirement]) -> tuple[Requirement, ...]:
    return tuple(items)


def _check_requirements(
    items: Iterable[Requirement], field: str, operators: tuple[str, ...]
) -> Iterator[Fault]:
    for index, item in enumerate(items):
        path = f"{field}[{index}]"
        yield from check_qualified_name(item.key, f"{path}.key")
        if item.operator not in operators:
            for fault in check_choice(item.operator, operators, f"{path}.operator"):
                yield attrs.evolve(fault, code="invalid")
        elif item.operator in ("In", "NotIn") and not item.values:
            yield Fault("required", f"{item.operator} needs at least one value", f"{path}.values")
        elif item.operator in ("Exists", "DoesNotExist") and item.values:
            yield Fault("forbidden", f"{item.operator} takes no values", f"{path}.values")
        elif item.operator in ("Gt", "Lt") and len(item.values) != 1:
            yield Fault("required", f"{item.operator} needs exactly one value", f"{path}.values")


@attrs.frozen
class LabelSelector:
    """Tests that must all pass. With none, it matches everything."""

    match_labels: FrozenMap[str, str] = attrs.field(default=EMPTY, converter=text_map)
    match_expressions: tuple[Requirement, ...] = attrs.field(default=(), converter=_requirements)

    def __attrs_post_init__(self) -> None:
        refuse(self._faults())

    def _faults(self) -> Iterator[Fault]:
        yield from check_labels(self.match_labels, "match_labels")
        yield from _check_requirements(self.match_expressions, "match_expressions", get_args(Operator)[:4])
        for index, item in enumerate(self.match_expressions):
            for position, value in enumerate(item.values):
                yield from check_label_value(value, f"match_expressions[{index}].values[{position}]")

    @property
    def requirements(self) -> tuple[Requirement, ...]:
        """Both kinds of test, as one list."""
        return (*label_requirements(self.match_labels), *self.match_expressions)

    def matches(self, labels: Mapping[str, str]) -> bool:
        """Whether the labels pass every test."""
        return all(each.matches(labels) for each in self.requirements)


def label_requirements(labels: Mapping[str, str]) -> Iterator[Requirement]:
    """The tests that a plain map of labels, such as a node selector, stands for."""
    return (Requirement(key, "In", (value,)) for key, value in labels.items())


@attrs.frozen
class NodeTerm:
    """One alternative of a required node affinity: tests on a node's labels and on `metadata.name`."""

    match_expressions: tuple[Requirement, ...] = attrs.field(default=(), converter=_requirements)
    match_fields: tuple[Requirement, ...] = attrs.field(default=(), converter=_requirements)

    def __attrs_post_init__(self) -> None:
        refuse(
            [
                *_check_requirements(self.match_expressions, "match_expressions", get_args(Operator)),
                *_check_requirements(self.match_fields, "match_fields", ("In", "NotIn")),
            ]
        )

    def matches(self, labels: Mapping[str, str], name: str = "") -> bool:
        """Whether a node passes every test. As in Kubernetes, a term with no test matches no node."""
        return (
            bool(self.match_expressions or self.match_fields)
            and all(each.matches(labels) for each in self.match_expressions)
            and all(each.matches({"metadata.name": name}) for each in self.match_fields)
        )


def _terms(items: Iterable[NodeTerm]) -> tuple[NodeTerm, ...]:
    return tuple(items)


def _frozen_data(data: Mapping[str, Any]) -> FrozenMap[str, Any]:
    return FrozenMap({key: freeze(value) for key, value in data.items()})


@attrs.frozen
class Affinity:
    """A pod's affinity.

    Attributes:
        node_terms: The required node affinity, of which one term must match. With none, any node will do.
        other: The rest of the manifest's `affinity` (preferences, and affinity to pods), as it was
            written. No decision depends on it; it is passed on to gang schedulers.
    """

    node_terms: tuple[NodeTerm, ...] = attrs.field(default=(), converter=_terms)
    other: FrozenMap[str, Any] = attrs.field(default=EMPTY, converter=_frozen_data)


@attrs.frozen
class Taint:
    """A mark on a node or flavor that keeps off the pods that do not tolerate it."""

    key: str
    value: str = ""
    effect: Effect = "NoSchedule"

    def __attrs_post_init__(self) -> None:
        refuse(
            [*check_qualified_name(self.key, "key"), *check_choice(self.effect, get_args(Effect), "effect")]
        )

    def __str__(self) -> str:
        return f"{self.key}{'=' if self.value else ''}{self.value}:{self.effect}"


@attrs.frozen
class Toleration:
    """Leave to run despite a taint. An empty key or effect matches any; an empty operator is `Equal`."""

    key: str = ""
    operator: Literal["", "Equal", "Exists"] = ""
    value: str = ""
    effect: Effect | Literal[""] = ""
    seconds: int | None = None

    def __attrs_post_init__(self) -> None:
        refuse(
            [
                *check_choice(self.operator, ("", "Equal", "Exists"), "operator"),
                *check_choice(self.effect, ("", *get_args(Effect)), "effect"),
            ]
        )

    def tolerates(self, taint: Taint) -> bool:
        """Whether this toleration covers the taint."""
        return (
            self.key in ("", taint.key)
            and self.effect in ("", taint.effect)
            and (self.operator == "Exists" or self.value == taint.value)
        )


def untolerated(taints: Iterable[Taint], tolerations: tuple[Toleration, ...]) -> Taint | None:
    """The first taint that keeps a pod with these tolerations away."""
    for taint in taints:
        if taint.effect != "PreferNoSchedule" and not any(each.tolerates(taint) for each in tolerations):
            return taint
    return None


def taints(items: Iterable[Taint]) -> tuple[Taint, ...]:
    """The converter for attributes that hold taints."""
    return tuple(items)


def tolerations(items: Iterable[Toleration]) -> tuple[Toleration, ...]:
    """The converter for attributes that hold tolerations."""
    return tuple(items)
