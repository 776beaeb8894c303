"""A Workload's pod sets and their assignments. Within one reading, equal ones give the same object."""

from collections.abc import Sequence
from itertools import repeat
from typing import TypeVar

import attrs

from accelsched._checks import is_dns_label, shown
from accelsched.gang import Domain, Gang, Placement, SliceLayer, TaskGroup, TopologyRequest
from accelsched.gang._internal import MAX_LEVELS
from accelsched.manifests._kueue.context import JobContext
from accelsched.manifests._pods.spec import Pod
from accelsched.manifests._pods.templates import outline, read_template
from accelsched.manifests._reading.common_fields import MAX_POD_SETS, read_count
from accelsched.manifests._reading.fields import Fields, memoized, present
from accelsched.manifests._reading.schema import check_size, keys, reference, sized
from accelsched.quota import Assignment, GroupAssignment, Obstacle

T = TypeVar("T")

MAX_SLICES = 1000
_POD_SET = keys("name count minCount template topologyRequest")
_ADMISSION = keys("clusterQueue podSetAssignments")
_ASSIGNED = keys("name count flavors resourceUsage topologyAssignment delayedTopologyRequest")
_LAYERS = "podsetSliceRequiredTopologyConstraints"
_TOPOLOGY = keys(
    "required preferred unconstrained podIndexLabel subGroupIndexLabel subGroupCount podSetGroupName "
    f"podSetSliceRequiredTopology podSetSliceSize {_LAYERS}"
)


@attrs.frozen
class PodSets:
    """A gang, with what reading it brought to light."""

    gang: Gang
    violations: tuple[str, ...] = ()
    assumptions: tuple[str, ...] = ()
    unusable_claims: tuple[Obstacle, ...] = ()
    unmodelled: tuple[str, ...] = ()
    gaps: tuple[Obstacle, ...] = ()
    pods: tuple[Pod, ...] = ()


def read_pod_sets(spec: Fields, namespace: str, context: JobContext) -> PodSets:
    """Read `podSets`. After a fault, the gang holds only what could be read."""
    given: list[object] = []
    try:
        for each in spec.data["podSets"]:
            given.append({**each, "template": outline(each["template"])})
    except (KeyError, TypeError):
        given.append(NotImplemented)
    key = "pod sets", context.limits_key(namespace)
    sets = memoized(spec, key, given, _read_pod_sets, spec, namespace, context)
    if not context.devices.may_charge(sets.pods):
        return sets
    gang, unusable, unmodelled, gaps = context.devices.charge(sets.gang, sets.pods, namespace)
    if gang is sets.gang and not unusable and not gaps:
        return sets
    return attrs.evolve(
        sets, gang=gang, unusable_claims=unusable, unmodelled=unmodelled, gaps=sets.gaps + gaps
    )


def _read_pod_sets(spec: Fields, namespace: str, context: JobContext) -> PodSets:
    sets = spec.children("podSets")
    pods = [read_template(each.child("template"), keep_labels=False, strict=False) for each in sets]
    adjusted = [context.adjust(pod, namespace) for pod in pods]
    check_size(spec.require("podSets"), "podSets", 1, MAX_POD_SETS)
    groups = []
    for each, pod in zip(sets, adjusted, strict=True):
        name = each.only(_POD_SET).require("template").text("name", "") or "main"
        if not is_dns_label(name):
            each.fault(
                "name",
                "invalid",
                f"{shown(name)} cannot name a pod set: use lower-case letters, digits and '-'",
            )
        count, least = each.integer("count", 1), each.integer("minCount", None)
        topology = _read_topology(each.child("topologyRequest"))
        group = each.build(TaskGroup, name, count, pod.shape, min_count=least, topology=topology)
        groups.append(group or TaskGroup(name, min(abs(count), 2**31 - 1), pod.shape))
    gang = spec.build(Gang, groups, renames={"groups": "podSets"}) or Gang(
        {g.name: g for g in groups}.values()
    )
    return PodSets(
        spec.reading.memo.setdefault(gang, gang),
        tuple(
            str(fault.under(f"spec.podSets[{index}].template"))
            for index, pod in enumerate(adjusted)
            for fault in pod.violations
        ),
        tuple(text for pod in adjusted for text in pod.assumptions),
        gaps=tuple(dict.fromkeys(each for pod in adjusted for each in pod.gaps)),
        pods=tuple(pods),
    )


def _read_topology(request: Fields) -> TopologyRequest | None:
    if not request.only(_TOPOLOGY):
        return None
    listed = [
        each.only(keys("topology size"))
        .require("topology", "size")
        .build(SliceLayer, each.text("topology", ""), each.integer("size", 1), renames={"level": "topology"})
        for each in request.children(_LAYERS)
    ]
    single = []
    if level := request.text("podSetSliceRequiredTopology", ""):
        size = request.require("podSetSliceSize").integer("podSetSliceSize", 1)
        renames = {"level": "podSetSliceRequiredTopology", "size": "podSetSliceSize"}
        single.append(request.build(SliceLayer, level, size, renames=renames))
    return request.build(
        TopologyRequest,
        required=request.text("required", None),
        preferred=request.text("preferred", None),
        unconstrained=request.boolean("unconstrained", None),
        slices=present(listed or single),
        slices_listed=bool(listed),
        group=request.text("podSetGroupName", None),
        pod_index_label=request.text("podIndexLabel", None),
        sub_group_index_label=request.text("subGroupIndexLabel", None),
        sub_group_count=request.integer("subGroupCount", None),
        renames={"slices": _LAYERS, "group": "podSetGroupName"},
    )


def read_assignment(admission: Fields, gang: Gang) -> Assignment:
    """Read `status.admission`."""
    given = admission.data.get("podSetAssignments")
    groups = memoized(admission, ("assigned", gang), given, _read_assigned, admission, gang)
    queue = reference(admission.no_typos(_ADMISSION).require("clusterQueue"), "clusterQueue")
    memo, key = admission.reading.memo, ("assignment", queue, id(groups))
    assignment: Assignment = memo.get(key) or memo.setdefault(key, Assignment(queue, groups))
    return assignment


def _read_assigned(admission: Fields, gang: Gang) -> tuple[GroupAssignment, ...]:
    counts = {group.name: group.count for group in gang.groups}
    groups = tuple(
        GroupAssignment(
            name := each.no_typos(_ASSIGNED).text("name", "") or "main",
            each.integer("count", counts.get(name, 0)),
            each.string_map("flavors"),
            each.resource_map("resourceUsage"),
            placement=_read_placement(each.child("topologyAssignment")),
            delayed=each.choice("delayedTopologyRequest", ("Pending", "Ready"), None) == "Pending",
        )
        for each in sized(admission, "podSetAssignments", 0, MAX_POD_SETS)
    )
    shared: tuple[GroupAssignment, ...] = admission.reading.memo.setdefault(groups, groups)
    return shared


def _read_placement(assignment: Fields) -> Placement | None:
    """Read a `topologyAssignment`, compact as in v1beta2 or listed as in v1beta1. A fault gives None."""
    if not assignment:
        return None
    faults = assignment.reading.faults
    before = len(faults)
    check_size(assignment.require("levels"), "levels", 1, MAX_LEVELS)
    levels = assignment.texts("levels")
    if assignment.has("domains"):
        domains = [
            Domain(each.require("values", "count").texts("values"), each.integer("count", 0))
            for each in assignment.children("domains")
        ]
    else:
        slices = sized(assignment.require("slices"), "slices", 0, MAX_SLICES)
        domains = [domain for each in slices for domain in _read_slice(each, len(levels))]
    return assignment.build(Placement, levels, domains) if len(faults) == before else None


def _read_slice(part: Fields, levels: int) -> list[Domain]:
    faults = part.reading.faults
    before = len(faults)
    size = read_count(part.require("domainCount", "valuesPerLevel", "podCounts"), "domainCount", least=1)
    given = part.children("valuesPerLevel")
    if levels and len(given) != levels:
        part.fault("valuesPerLevel", "invalid", f"has {len(given)} entries for {levels} levels")
    if len(faults) > before or not given:
        return []
    values = [_read_values(each, size) for each in given]
    counts = _read_counts(part.child("podCounts"), size)
    if len(faults) > before:
        return []
    if isinstance(counts, int) and all(isinstance(each, str) for each in values):
        # One domain, however often: a few bytes of input must not make millions of values.
        size, counts = 1, counts * size
    columns = [repeat(each, size) if isinstance(each, str) else each for each in values]
    paths = zip(*columns, strict=True)
    return list(map(Domain, paths, repeat(counts) if isinstance(counts, int) else counts))


def _is_universal(owner: Fields) -> bool:
    if owner.has("universal") == owner.has("individual"):
        owner.fault("", "invalid", "needs exactly one of universal and individual")
    return not owner.has("individual")


def _one_each(owner: Fields, key: str, items: Sequence[T], size: int) -> Sequence[T]:
    if len(items) != size:
        owner.fault(key, "invalid", f"has {len(items)} entries, where domainCount is {size}")
    return items


def _read_values(level: Fields, size: int) -> str | list[str]:
    if _is_universal(level):
        return level.text("universal", "")
    each = level.child("individual")
    prefix, suffix = each.text("prefix", ""), each.text("suffix", "")
    if max(len(prefix), len(suffix)) > 63:
        each.fault("", "invalid", "a prefix or suffix has at most 63 characters")
        return ""
    return [prefix + root + suffix for root in _one_each(each, "roots", each.texts("roots"), size)]


def _read_counts(counts: Fields, size: int) -> int | Sequence[int]:
    if _is_universal(counts):
        return read_count(counts, "universal", least=1)
    given = counts.items("individual")
    if not all(type(count) is int and count > 0 for count in given):
        counts.fault("individual", "invalid", "must hold only whole numbers above zero")
    return _one_each(counts, "individual", given, size)
