"""Immutable maps from resource name to quantity."""

from collections.abc import Iterator, Mapping

from accelsched._frozen import FrozenMap
from accelsched.errors import Fault, InvalidInputError, refuse
from accelsched.resources._quantity import Quantity, QuantityLike

TPU = "google.com/tpu"
"""The resource by which a pod asks for TPU chips."""


class ResourceMap(FrozenMap[str, Quantity]):
    """Amounts of named resources. A name that is absent differs from one that is zero.

    >>> ResourceMap({"cpu": 2, "memory": "4Gi"}) * 2 + ResourceMap({"cpu": "500m"})
    ResourceMap({'cpu': '4500m', 'memory': '8Gi'})
    """

    __slots__ = ()

    def __init__(self, items: Mapping[str, QuantityLike] | None = None) -> None:
        parsed: dict[str, Quantity] = {}
        faults: list[Fault] = []
        if items is not None and not hasattr(items, "items"):
            raise InvalidInputError(Fault("invalid", f"must be a mapping, not {type(items).__name__}"))
        for name, value in items.items() if items else ():
            if not isinstance(name, str):
                faults.append(Fault("invalid", f"a resource's name must be text, not {type(name).__name__}"))
                continue
            try:
                parsed[name] = Quantity.of(value)
            except InvalidInputError as error:
                faults += (fault.under(f"[{name}]") for fault in error.faults)
        refuse(faults)
        super().__init__(parsed)

    @staticmethod
    def from_amounts(amounts: Mapping[str, int]) -> "ResourceMap":
        """The inverse of `amounts`."""
        return ResourceMap({name: Quantity.from_amount(name, amount) for name, amount in amounts.items()})

    def amounts(self) -> dict[str, int]:
        """The integers that a scheduler counts: millicores for `cpu`, whole units for the rest."""
        return {name: quantity.amount(name) for name, quantity in self.items()}

    def maximum(self, other: "ResourceMap") -> "ResourceMap":
        """The larger value of each resource; this map's on a tie."""
        return self | {name: max(self.get(name, value), value) for name, value in other.items()}

    def minimum(self, other: "ResourceMap") -> "ResourceMap":
        """The smaller value of each resource. One that only one map has keeps that value."""
        return self | {name: min(self.get(name, value), value) for name, value in other.items()}

    def __or__(self, other: Mapping[str, Quantity]) -> "ResourceMap":
        """Both maps' entries, those of `other` winning."""
        return ResourceMap({**self._items, **other}) if other else self

    def __add__(self, other: "ResourceMap") -> "ResourceMap":
        return self | {name: self[name] + value if name in self else value for name, value in other.items()}

    def __mul__(self, times: int) -> "ResourceMap":
        return ResourceMap({name: value * times for name, value in self.items()})

    def __repr__(self) -> str:
        return f"ResourceMap({ {name: str(value) for name, value in self.items()}!r})"


NO_RESOURCES = ResourceMap()


def check_not_negative(amounts: ResourceMap, path: str) -> Iterator[Fault]:
    """A fault for each negative amount."""
    for name, quantity in amounts.items():
        if quantity.nanos < 0:
            yield Fault("invalid", f"{quantity} is negative", f"{path}[{name}]")


def resource_map(items: Mapping[str, QuantityLike]) -> ResourceMap:
    """The converter for attributes that hold a `ResourceMap`."""
    return items if isinstance(items, ResourceMap) else ResourceMap(items)
