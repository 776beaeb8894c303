"""Reading a LimitRange."""

from functools import reduce

from accelsched._checks import check_choice
from accelsched.manifests._reading.fields import Fields
from accelsched.manifests._reading.schema import keys
from accelsched.resources import Container
from accelsched.resources._internal import Bounds, LimitRange

_AMOUNTS = ("min", "max", "default", "defaultRequest")
_ITEM = frozenset({"type", *_AMOUNTS, "maxLimitRequestRatio"})


def read_limit_range(manifest: Fields) -> LimitRange:
    """Read a LimitRange, with the defaults that the API server gives it."""
    items = manifest.child("spec").only(keys("limits")).children("limits")
    return reduce(LimitRange.merged, map(_read_item, items), LimitRange())


def _read_item(item: Fields) -> LimitRange:
    kind = item.only(_ITEM).require("type").text("type", "")
    if "/" not in kind:
        item.report(check_choice(kind, ("Container", "Pod", "PersistentVolumeClaim"), "type"))
    maps = [item.resource_map(key) for key in _AMOUNTS]
    for key, amounts in zip(_AMOUNTS, maps, strict=True):
        if item.build(Container, amounts, renames={"requests": key}) is None:
            return LimitRange()
    if kind == "Container":
        return LimitRange(container=Bounds(*maps).with_api_defaults())
    return LimitRange(pod=Bounds(*maps)) if kind == "Pod" else LimitRange()
