"""The YAML text inside a ConfigMap: the one place where the library needs a YAML parser."""

from typing import Any

from accelsched._checks import shown
from accelsched.manifests._reading.fields import Fields

MAX_LENGTH = 2**16


def open_embedded(config_map: Fields, key: str) -> Fields:
    """One entry of a ConfigMap's `data`, parsed. After a fault, which is noted, it is empty."""
    data, cause = _parse(config_map.mapping("data")[key])
    if cause:
        config_map.fault(f"data[{key}]", "unreadable", cause)
    return config_map.reading.open(data, f"{config_map.source}: {key}")


def _parse(text: str) -> tuple[Any, str]:
    """The data, or the cause of failure. No cause quotes the text, which may hold secrets."""
    if len(text) > MAX_LENGTH:
        return {}, f"is longer than {MAX_LENGTH} characters"
    try:
        import yaml
    except ImportError:
        return {}, "reading it needs PyYAML: install accelsched[cli], or give the Configuration as a document"
    try:
        cause = _refusal(yaml.parse(text, yaml.SafeLoader))
        return ({}, cause) if cause else (yaml.safe_load(text) or {}, "")
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        mark = getattr(error, "problem_mark", None)
        return {}, "is not valid YAML" + (f" at line {mark.line + 1}" if mark else "")


def _refusal(events: Any) -> str:
    """Refuse a repeated key, which a loader would settle silently, and more aliases than real files have."""
    open_nodes: list[list[str | None] | None] = []  # For a mapping, its keys and values so far.
    aliases = 0
    for event in events:
        kind = type(event).__name__
        aliases += kind == "AliasEvent"
        if aliases > 16 or len(open_nodes) > 32:
            return "has more than 16 aliases, or nests more than 32 deep"
        if kind in ("MappingEndEvent", "SequenceEndEvent"):
            open_nodes.pop()
        elif open_nodes and (seen := open_nodes[-1]) is not None:
            value = getattr(event, "value", None)
            if len(seen) % 2 == 0 and value is not None and value in seen[::2]:
                return f"repeats the key {shown(value)} at line {event.start_mark.line + 1}"
            seen.append(value)
        if kind in ("MappingStartEvent", "SequenceStartEvent"):
            open_nodes.append([] if kind == "MappingStartEvent" else None)
    return ""
