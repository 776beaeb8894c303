"""YuniKorn's queues.yaml."""

import re
from collections.abc import Iterator

from accelsched._checks import check_choice, check_unique, shown
from accelsched.errors import Fault, InvalidInputError
from accelsched.gang._internal import yunikorn_config as config
from accelsched.manifests._reading.fields import Fields, Reading
from accelsched.manifests._reading.schema import keys
from accelsched.manifests._reading.walk import key_text, plain_copy

MAX_DEPTH = 32

_TEMPLATE = keys("maxapplications properties resources")
_QUEUE = _TEMPLATE | keys("name parent submitacl adminacl childtemplate limits queues")
_PARTITION = keys("name queues placementrules limits preemption nodesortpolicy usergroupresolver")
_AMOUNT = re.compile(r"([0-9]{1,19}) *([mkMGTPE]|[KMGTPE]i)?")
_SCALES = {"": 1, **{unit: 1000**power for power, unit in enumerate("kMGTPE", 1)}}
_SCALES |= {f"{unit}i": 1024**power for power, unit in enumerate("KMGTPE", 1)}
_NAMES = {"vcore": "cpu", "cpu": "cpu (which is not vcore, and limits nothing)"}


def read_partition(given: Fields) -> tuple[config.Partition | None, tuple[Fault, ...]]:
    """The partition `default`, or else why YuniKorn would not load the file."""
    reading = Reading(given.reading.ignore)
    file = reading.open(_within_limits(given), given.source).only(keys("partitions checksum"))
    listed = file.children("partitions")
    names = [(_text(each, "name").lower() or "default", f"{each.path}.name") for each in listed]
    file.report(check_unique(names))
    partitions = {name: _partition(each) for (name, _), each in zip(names, listed, strict=True)}
    if not reading.faults:
        file.report(fault for each in partitions.values() for fault in config.check_partition(each))
        if "default" not in partitions:
            file.fault(
                "partitions", "required", "there is none called default, which is the one that pods use"
            )
    return None if reading.faults else partitions["default"], tuple(reading.faults)


def _within_limits(given: Fields) -> object:
    """Aliases that were loaded in Python can repeat a queue billions of times."""
    try:
        return plain_copy(given.data)
    except InvalidInputError as error:
        raise InvalidInputError(*(each.under(source=given.source) for each in error.faults)) from None


def _partition(fields: Fields) -> config.Partition:
    fields.only(_PARTITION).require("queues")
    top = tuple(_queue(each, 0) for each in fields.children("queues"))
    root = top[0] if len(top) == 1 and top[0].name == "root" else config.Queue("root", children=top)
    return config.Partition(
        root._replace(is_parent=True, limits=root.limits or _limits(fields)),
        tuple(_rule(each, 0) for each in fields.children("placementrules")),
    )


def _check_depth(fields: Fields, depth: int) -> None:
    if depth > MAX_DEPTH:
        raise InvalidInputError(Fault("too-deep", f"nests more than {MAX_DEPTH} deep", "", fields.source))


def _queue(fields: Fields, depth: int) -> config.Queue:
    _check_depth(fields, depth)
    template = fields.only(_QUEUE).child("childtemplate").only(_TEMPLATE)
    return _settings(fields)._replace(
        name=_text(fields, "name").lower(),
        is_parent=fields.boolean("parent", False),
        acls=(_acl(fields, "submitacl"), _acl(fields, "adminacl")),
        template=_settings(template) if _sets_anything(template) else None,
        limits=_limits(fields),
        children=tuple(_queue(each, depth + 1) for each in fields.children("queues")),
    )


def _sets_anything(template: Fields) -> bool:
    """YuniKorn passes over a `childtemplate` whose maps are empty, or hold only empty values."""
    resources = template.child("resources")
    maps = (template.child("properties"), resources.child("max"), resources.child("guaranteed"))
    return bool(_count(template)) or any(_text(each, key) for each in maps for key in each.data)


def _settings(fields: Fields) -> config.Queue:
    """What a queue and a `childtemplate` both have."""
    resources, properties = fields.child("resources").only(keys("max guaranteed")), fields.child("properties")
    return config.Queue(
        "",
        max=dict(_amounts(resources, "max")),
        guaranteed=dict(_amounts(resources, "guaranteed")),
        max_applications=_count(fields),
        sort_policy=_text(properties, "application.sort.policy") or None,
    )


def _text(fields: Fields, key: str) -> str:
    """Go reads a number into a text field as it was written."""
    value = fields.data.get(key)
    if isinstance(value, bool) and key in ("name", "value"):
        cause = "was read as true or false, and its spelling is lost; put it in quotes"
        raise InvalidInputError(Fault("wrong-type", cause, f"{fields.path}.{key}", fields.source))
    return key_text(value) if isinstance(value, int | float) else fields.text(key, "")


def _count(fields: Fields) -> int:
    count = fields.integer("maxapplications", 0)
    if count < 0:
        fields.fault("maxapplications", "invalid", "is negative")
    return count


def _acl(fields: Fields, key: str) -> str:
    text = _text(fields, key)
    if text.count(" ") > 1:
        fields.fault(key, "invalid", "must be *, or users, one space and groups, each list with commas")
    return text


def _amounts(owner: Fields, key: str) -> Iterator[tuple[str, int]]:
    fields = owner.child(key)
    for given in fields.data:
        name, text = key_text(given), _text(fields, given).strip()
        parts = _AMOUNT.fullmatch(text)
        if parts and (parts[2] != "m" or name == "vcore"):
            scale = 1 if parts[2] == "m" else _SCALES[parts[2] or ""] * (1000 if name == "vcore" else 1)
            if (amount := int(parts[1]) * scale) < 2**63:
                yield _NAMES.get(name, name), amount
                continue
        rule = "write a whole number, with at most a suffix such as G or Gi, or m for vcore"
        fields.fault(f"[{name}]", "invalid-quantity", f"{shown(text)} is no amount to YuniKorn: {rule}")


def _limits(owner: Fields) -> tuple[config.Limit, ...]:
    known = keys("limit users groups maxresources maxapplications")
    return tuple(
        config.Limit(
            each.only(known).texts("users"),
            each.texts("groups"),
            dict(_amounts(each, "maxresources")),
            _count(each),
        )
        for each in owner.children("limits")
    )


def _rule(fields: Fields, depth: int) -> config.Rule:
    _check_depth(fields, depth)
    parent = fields.only(keys("name value create parent filter")).child("parent")
    chosen = fields.child("filter").only(keys("type users groups"))
    chosen.report(check_choice(_text(chosen, "type").lower(), ("", "allow", "deny"), "type"))
    return config.Rule(
        _text(fields, "name").lower(),
        _text(fields, "value").lower(),
        fields.boolean("create", False),
        _rule(parent, depth + 1) if parent else None,
        _text(chosen, "type") == "deny",
        chosen.texts("users"),
        chosen.texts("groups"),
    )
