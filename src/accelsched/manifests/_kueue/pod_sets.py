"""A Workload's pod sets and their assignments. Within one reading, equal ones give the same object."""

import attrs

from accelsched._checks import is_dns_label, shown
from accelsched.gang import Gang, SliceLayer, TaskGroup, TopologyRequest
from accelsched.manifests._kueue.context import JobContext
from accelsched.manifests._kueue.placements import read_placement
from accelsched.manifests._pods.templates import outline, read_template
from accelsched.manifests._reading.common_fields import MAX_POD_SETS
from accelsched.manifests._reading.fields import Fields, memoized, present
from accelsched.manifests._reading.schema import check_size, keys, reference, sized
from accelsched.quota import Assignment, GroupAssignment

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
    uses_claims: bool = False


def read_pod_sets(spec: Fields, namespace: str, context: JobContext) -> PodSets:
    """Read `podSets`. After a fault, the gang holds only what could be read."""
    try:
        given: object = [{**each, "template": outline(each["template"])} for each in spec.data["podSets"]]
    except (KeyError, TypeError):
        given = NotImplemented
    key = "pod sets", context.limit_range_of(namespace)
    return memoized(spec, key, given, lambda: _read_pod_sets(spec, namespace, context))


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
        any(pod.uses_claims for pod in pods),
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
    groups = memoized(admission, ("assigned", gang), given, lambda: _read_assigned(admission, gang))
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
            placement=read_placement(each.child("topologyAssignment")),
            delayed=each.choice("delayedTopologyRequest", ("Pending", "Ready"), None) == "Pending",
        )
        for each in sized(admission, "podSetAssignments", 0, MAX_POD_SETS)
    )
    shared: tuple[GroupAssignment, ...] = admission.reading.memo.setdefault(groups, groups)
    return shared
