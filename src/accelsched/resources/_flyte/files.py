"""Readers of Flyte's formats: a task's entries, flytectl's override files, flyteadmin's configuration."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from itertools import islice
from typing import Any

from accelsched._checks import check_choice, is_dns_label, shown, suggestion
from accelsched.errors import Fault, InvalidInputError, refuse
from accelsched.resources._flyte import task
from accelsched.resources._flyte.policy import DEFAULT_GPU_RESOURCE, TaskPolicy
from accelsched.resources._quantity import Quantity

MAX_OVERRIDES = 100_000
MAX_ITEMS = 100
MAX_FAULTS = 1000

_SECTION = "task_resources"
_WRAPPERS = frozenset({"configmap", "configuration", "data", "flyte", "flyte-core", "flyte-binary"})
_SCOPE = ("project", "domain", "workflow")
_BUILT_IN = {"defaults": {"cpu": "2", "memory": "200Mi"}, "limits": {"cpu": "2", "memory": "1Gi", "gpu": "1"}}
_OVERRIDE_KEYS = {name: name for name in (*task.RESOURCES, "storage")}
_PLATFORM_KEYS = {name.replace("_s", "S"): name for name in _OVERRIDE_KEYS}
_ENTRY_NAMES = {1: "CPU", 2: "GPU", 3: "MEMORY", 4: "STORAGE", 5: "EPHEMERAL_STORAGE"}
"""By their numbers in `flyteidl.core.Resources.ResourceName`."""


class _Reader:
    """Reads one document. A bad field is noted and reads as absent, so that all faults are found."""

    def __init__(self, *, strict: bool) -> None:
        self.strict = strict
        self.faults: list[Fault] = []

    def fits(self, data: Any, kind: Any, wanted: str, path: str) -> bool:
        """Whether a container is present, of the right kind and not too long."""
        if data is None:
            return False
        if not isinstance(data, kind):
            self.faults.append(Fault("invalid", f"must be {wanted}, not {type(data).__name__}", path))
            return False
        if len(data) > MAX_ITEMS:
            self.faults.append(Fault("too-large", f"has more than {MAX_ITEMS} items", path))
        return len(data) <= MAX_ITEMS

    def fields(self, data: Any, known: Collection[str], path: str = "") -> dict[str, Any]:
        """A mapping's values that are not null. As in Go's decoders, the case of a key does not matter."""
        found: dict[str, Any] = {}
        for key, value in data.items() if self.fits(data, Mapping, "a mapping", path) else ():
            if not isinstance(key, str):
                self.faults.append(Fault("invalid", f"a key must be text, not {type(key).__name__}", path))
                continue
            name = key if key in known else {each.lower(): each for each in known}.get(key.lower())
            if name is None:
                self.faults.append(task.unknown_key(key, known, path))
            elif name in found:
                self.faults.append(Fault("duplicate", f"{shown(name)} is given more than once", path))
            elif value is not None:
                found[name] = value
        return found

    def quantity(self, name: str, value: Any, parse: Callable[[Any], Quantity], path: str) -> Quantity | None:
        """Parse one resource's value. Flyte ignores `storage`, so that is checked and then dropped."""
        try:
            quantity = parse(value)
        except InvalidInputError as error:
            if self.strict or name != "storage":
                self.faults += (fault.under(path) for fault in error.faults)
            return None
        return None if name == "storage" else quantity

    def amounts(
        self, data: Any, keys: Mapping[str, str], parse: Callable[[Any], Quantity], path: str
    ) -> dict[str, Quantity]:
        """A `defaults` or `limits` block, less its `storage`."""
        found = {}
        for key, value in self.fields(data, keys, path).items():
            if (quantity := self.quantity(key, value, parse, f"{path}.{key}")) is not None:
                found[keys[key]] = quantity
        return found

    def entries(self, data: Any, path: str, *, registered: bool) -> dict[str, Quantity]:
        """A task's `requests` or `limits`. Faults come in the order in which registration meets them."""
        found: dict[str, Quantity] = {}
        seen = set()
        for index, item in enumerate(data if self.fits(data, list | tuple, "a list", path) else ()):
            name, value = self._entry(item, f"{path}[{index}]")
            if not name:
                continue
            field = f"{path}[{name}]"
            if name in seen and name != "storage" and not registered:
                self.faults.append(Fault("duplicate-entry", "is given more than once", field))
            seen.add(name)
            if (quantity := self.quantity(name, value, task.as_written, field)) is not None:
                found[name] = quantity
                if task.is_part_of_a_gpu(name, quantity) and not registered:
                    self.faults.append(Fault("gpu-not-whole", f"{quantity} is not a whole number", field))
        return found

    def _entry(self, item: Any, path: str) -> tuple[str, Any]:
        before = len(self.faults)
        entry = self.fields(item, ("name", "value"), path)
        if len(self.faults) > before:
            return "", None
        name = entry.get("name")
        name = _ENTRY_NAMES.get(name) if type(name) is int else name
        if isinstance(name, str):
            self.faults += check_choice(name, _ENTRY_NAMES.values(), f"{path}.name")
        else:
            message = f"must be one of {', '.join(_ENTRY_NAMES.values())}"
            self.faults.append(Fault("not-supported", message, f"{path}.name"))
        return "" if len(self.faults) > before else str(name).lower(), entry.get("value", "")

    def platform(self, config: Any, *, built_in: bool) -> task.TaskDefaults:
        if isinstance(config, Mapping) and _SECTION in config:
            blocks = self.fields(config[_SECTION], _BUILT_IN)
        elif isinstance(config, Mapping) and not _WRAPPERS.isdisjoint(config):
            cause = "this looks like Helm values or a ConfigMap; read those with manifests.read_flyte"
            blocks, self.faults = {}, [Fault("not-supported", cause)]
        elif isinstance(config, Mapping) and not any(map(_could_be_meant, config)):
            blocks = {}  # A whole configuration that leaves the section out.
        else:
            blocks = self.fields(config, (*_BUILT_IN, _SECTION))
            blocks = self.fields(blocks[_SECTION], _BUILT_IN) if _SECTION in blocks else blocks
        values, supplied = [], list[str]()
        for field, preset in _BUILT_IN.items():
            given = self.amounts(blocks.get(field), _PLATFORM_KEYS, Quantity.of, field)
            kept = {name: value for name, value in preset.items() if built_in and name not in given}
            values.append(kept | given)
            supplied += (f"{field}.{name}" for name in kept)
        return task.TaskDefaults(*values, built_in=supplied)

    def override(self, data: Any, index: int) -> task.TaskDefaults | None:
        """Read one file, and name it in its faults."""
        fields = self.fields(data, (*_SCOPE, "defaults", "limits"))
        scope = {key: fields.get(key, "") for key in _SCOPE}
        not_text = list(task.check_text(**scope))
        self.faults += (Fault(each.code, f"{each.message}; put it in quotes", each.path) for each in not_text)
        if not self.faults:
            self.faults += task.check_scope(**scope)
        if self.strict and not self.faults and not is_dns_label(scope["project"]):
            # No such project can be registered, so the override could never match.
            rule = "up to 63 lower-case letters, digits and '-', with a letter or digit at both ends"
            message = f"{shown(scope['project'])} is not a project's ID: {rule}"
            self.faults.append(Fault("invalid", message, "project"))
        defaults, limits = (
            self.amounts(fields.get(field), _OVERRIDE_KEYS, _quoted, field)
            for field in ("defaults", "limits")
        )
        if not self.faults:
            return task.TaskDefaults(defaults, limits, **scope)
        label = f", {task.override_label(*scope.values())}" if not not_text and scope["project"] else ""
        self.faults = [fault.under(source=f"overrides[{index}]{label}") for fault in self.faults]
        return None


def _could_be_meant(key: object) -> bool:
    """Whether a key is, or is a slip for, the section or something that belongs in it."""
    return not isinstance(key, str) or bool(
        suggestion(key, (_SECTION, *_BUILT_IN, "requests", *task.RESOURCES))
    )


def _quoted(value: Any) -> Quantity:
    """An override's value, which is a string; an empty one means unset."""
    if type(value) in (int, float):
        raise InvalidInputError(Fault("invalid", "flytectl refuses a bare number; put it in quotes"))
    return Quantity(0) if value == "" else task.as_written(value)


def read_task_resources(
    resources: Mapping[str, Any] | None, name: str = "", *, registered: bool = False, strict: bool = True
) -> task.TaskResources:
    """Read the `container.resources` of a task template.

    >>> read_task_resources({"requests": [{"name": "MEMORY", "value": "4Gi"}]}).requests
    ResourceMap({'memory': '4Gi'})

    Args:
        resources: `requests` and `limits`, each a list of entries with a `name` and a `value`.
        name: The task's name, for errors.
        registered: Read the entries as a launch does: the last of a name counts, and part of a GPU
            is allowed. Registration refuses both, as `duplicate-entry` and `gpu-not-whole`.
        strict: Whether to refuse a `STORAGE` that does not parse, though it has no effect.
    """
    refuse(task.check_text(name=name))
    reader = _Reader(strict=strict)
    lists = reader.fields(resources, ("requests", "limits"))
    sides = [reader.entries(lists.get(key), key, registered=registered) for key in ("requests", "limits")]
    refuse(fault.under(source=task.task_label(name)) for fault in reader.faults)
    return task.TaskResources(*sides)


def read_task_policy(
    config: Mapping[str, Any] | None = None,
    overrides: Iterable[Mapping[str, Any] | None] | Mapping[str, Any] = (),
    *,
    built_in: bool = True,
    strict: bool = True,
    gpu_resource: str = DEFAULT_GPU_RESOURCE,
) -> TaskPolicy:
    """Read flyteadmin's configuration and flytectl's task-resource-attribute files, once loaded.

    >>> read_task_policy({"task_resources": {"limits": {"cpu": 64}}}).platform.limits
    ResourceMap({'memory': '1Gi', 'gpu': '1', 'cpu': '64'})

    Args:
        config: The `task_resources` section, or flyteadmin's whole configuration, which may lack it.
        overrides: The files, in the order applied. Empty documents are passed over.
        built_in: Whether a key that `config` leaves out keeps its built-in value, as it does in
            flyteadmin. If not, it is unset.
        strict: Whether to refuse slips that have no effect: a `storage` that does not parse, and an
            override for a project whose name cannot be an ID.
        gpu_resource: Kubernetes' name for a GPU: FlytePropeller's `gpu-resource-name`.
    """
    documents = _documents(overrides)
    reader = _Reader(strict=strict)
    platform = reader.platform(config, built_in=built_in)
    faults = [fault.under(source=_SECTION) for fault in reader.faults]
    read = []
    for index, document in enumerate(documents):
        if document is not None and len(faults) < MAX_FAULTS:
            reader = _Reader(strict=strict)
            read.append(reader.override(document, index))
            faults += reader.faults
    # flytectl refuses a bad scope before flyteadmin sees any value.
    refuse(sorted(faults, key=lambda fault: fault.code != "invalid-scope"))
    return TaskPolicy(platform, filter(None, read), gpu_resource=gpu_resource)


def _documents(overrides: object) -> Sequence[object]:
    if overrides is None or isinstance(overrides, Mapping):
        return [overrides]
    if isinstance(overrides, str | bytes) or not isinstance(overrides, Iterable):
        message = f"must be a list of loaded files, not {type(overrides).__name__}"
        raise InvalidInputError(Fault("invalid", message, "overrides"))
    documents = list(islice(overrides, MAX_OVERRIDES + 1))
    if len(documents) > MAX_OVERRIDES:
        raise InvalidInputError(Fault("too-large", f"there are more than {MAX_OVERRIDES:,}", "overrides"))
    return documents
