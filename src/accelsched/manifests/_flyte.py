"""Flyte's task defaults and overrides, from the files that people keep them in."""

from collections.abc import Iterator, Mapping
from typing import Any

import attrs

from accelsched.errors import Fault, InvalidInputError
from accelsched.manifests._documents import Documents, with_sources
from accelsched.manifests._reading.common_fields import descend
from accelsched.manifests._reading.embedded import open_embedded
from accelsched.manifests._reading.fields import Fields, Reading
from accelsched.manifests._reading.known_kinds import Flattener
from accelsched.manifests._reading.spelling import is_near
from accelsched.manifests._reading.walk import key_text
from accelsched.resources import TaskPolicy, read_task_policy

_SECTION = "task_resources"
_GPU_NAME = "gpu-resource-name"
_SUBCHARTS = ("flyte-core", "flyte-binary")
_CORE_KEYS = {"configmap", "flytepropeller", "flyteconsole", "flytescheduler", "datacatalog", "userSettings"}
_CORE_DEFAULTS = {
    "defaults": {"cpu": "100m", "memory": "500Mi"},
    "limits": {"cpu": 2, "memory": "1Gi", "gpu": 1},
}
"""What the flyte-core chart sets, where the values files say nothing."""
_ADMIN_KEYS = {_SECTION, "server", "domains", "plugins", "propeller", "storage", "database", "logger", "auth"}


def read_flyte(documents: Documents) -> TaskPolicy:
    """Read a Flyte platform's task defaults, limits and overrides from whole files, once loaded.

    >>> values = {"configmap": {"task_resource_defaults": {"task_resources": {"limits": {"cpu": 64}}}}}
    >>> read_flyte([values, {"project": "speech", "limits": {"gpu": "8"}}]).platform.limits
    ResourceMap({'cpu': '64', 'memory': '1Gi', 'gpu': '1'})

    Args:
        documents: Values files of the flyte-core or flyte-binary chart, flyteadmin's ConfigMap or its
            configuration, and flytectl's task-resource-attribute files. Later ones win, as in Helm.

    Raises:
        InvalidInputError: With every fault found, and for a document that is none of these.
    """
    reading = Reading()
    opened = [
        each
        for given in with_sources(documents)
        for each in Flattener(reading).open([given.data], given.source)
    ]
    overrides = [each for each in opened if "project" in each.data]
    settings = [found for each in opened if "project" not in each.data for found in _configurations(each)]
    reading.finish()
    section: dict[str, Any] = {}
    for each in settings:
        if each.is_core and not section:
            section = dict(_CORE_DEFAULTS)
        section = _merged(section, each.section.data)
    gpu = next((each.gpu_resource for each in reversed(settings) if each.gpu_resource), "nvidia.com/gpu")
    try:
        return read_task_policy({_SECTION: section}, [each.data for each in overrides], gpu_resource=gpu)
    except InvalidInputError:
        # Read each file alone, so that its faults can name it.
        for each in settings:
            each.section.build(_unsourced, {_SECTION: each.section.data})
        for override in overrides:
            override.build(_unsourced, None, [override.data])
        reading.finish()
        raise


def _unsourced(*arguments: Any) -> None:
    try:
        read_task_policy(*arguments)
    except InvalidInputError as error:
        raise InvalidInputError(
            *(Fault(each.code, each.message, each.path) for each in error.faults)
        ) from None


@attrs.frozen
class _Settings:
    """What one file sets."""

    section: Fields
    gpu_resource: str
    is_core: bool = False


def _section(owner: Fields, key: str) -> Fields:
    """A mapping that may be absent. A slip in its name or level is refused, or it would seem to be."""
    for given in sorted(map(key_text, owner.data.keys() - {key})):
        if is_near(given, key):
            owner.fault(given, "unknown-field", f"is not a known key; did you mean {key!r}?")
        elif given in (_SECTION, *_CORE_DEFAULTS):
            owner.fault(given, "unknown-field", f"belongs below {key}; check its indentation")
    return owner.child(key)


def _settings(admin: Fields, propeller: Fields, *, is_core: bool = False) -> _Settings:
    return _Settings(
        _section(admin, _SECTION), descend(propeller, ("plugins", "k8s")).text(_GPU_NAME, ""), is_core
    )


def _configurations(file: Fields) -> Iterator[_Settings]:
    if "kind" in file.data:
        for key, text in sorted(file.string_map("data").items()) if file.data["kind"] == "ConfigMap" else ():
            if _SECTION in text or _GPU_NAME in text:
                entry = open_embedded(file, key)
                yield _settings(entry, entry)
        return
    chart = next((name for name in _SUBCHARTS if name in file.data), "")
    values = file.child(chart) if chart else file
    if chart == "flyte-core" or not _CORE_KEYS.isdisjoint(values.data):
        maps = values.child("configmap")
        yield _settings(_section(maps, "task_resource_defaults"), maps.child("k8s"), is_core=True)
    elif chart or "configuration" in values.data:
        inline = _section(values.child("configuration"), "inline")
        yield _settings(inline, inline)
    elif not _ADMIN_KEYS.isdisjoint(values.data):
        yield _settings(values, values)
    else:
        kinds = (
            "Flyte's Helm values, its ConfigMap or configuration, or an attribute file, which has a project"
        )
        file.fault("", "not-supported", f"is none of {kinds}")


def _merged(earlier: Mapping[str, Any], later: Mapping[str, Any]) -> dict[str, Any]:
    """Lay one `task_resources` over another, as Helm does. A null takes a value away."""
    merged = dict(earlier)
    for key, block in later.items():
        both = isinstance(block, Mapping) and isinstance(merged.get(key), Mapping)
        merged[key] = {**merged[key], **block} if both else block
    return merged
