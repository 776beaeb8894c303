"""Durations as Kueue's Configuration writes them."""

import re

from accelsched._checks import shown
from accelsched.manifests._reading.fields import Fields

_SECONDS = {"ns": 1e-9, "us": 1e-6, "µs": 1e-6, "ms": 1e-3, "s": 1, "m": 60, "h": 3600}
_PART = rf"([0-9]+(?:\.[0-9]*)?|\.[0-9]+)({'|'.join(_SECONDS)})"


def read_duration(owner: Fields, key: str, default: float) -> float:
    """Seconds, from text such as `168h`, `1h30m` or `0.5s`."""
    text = owner.text(key, None)
    if text is None:
        return default
    if len(text) > 64 or not re.fullmatch(f"0|(?:{_PART})+", text):
        owner.fault(key, "invalid", f"{shown(text)} is not a duration such as 30s, 5m or 168h")
        return default
    return sum(float(number) * _SECONDS[unit] for number, unit in re.findall(_PART, text))
