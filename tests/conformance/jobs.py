"""From a job manifest to its pod sets."""

from accelsched import manifests
from accelsched.errors import InvalidInputError


def podsets(case):
    try:
        job = manifests.read_job(case["job"], case.get("objects") or ())
    except InvalidInputError as error:
        return {"error": error.code}
    source = job.priority_class
    return {
        "queueName": job.queue,
        "priorityClass": source and {"kind": source.kind, "name": source.name},
        "priority": job.priority,
        "workloads": job.replicas,
        "podSets": [
            {
                "name": group.name,
                "count": group.count,
                "minCount": group.min_count,
                "requests": group.pod.requests.amounts(),
                "topologyRequest": group.topology and _topology_request(group.topology),
            }
            for group in job.gang.groups
        ],
    }


def _topology_request(request):
    fields = {
        "required": request.required,
        "preferred": request.preferred,
        "unconstrained": request.unconstrained,
        "podSetGroupName": request.group,
        "podIndexLabel": request.pod_index_label,
        "subGroupIndexLabel": request.sub_group_index_label,
        "subGroupCount": request.sub_group_count,
    }
    if request.slices_listed:
        layers = [{"topology": layer.level, "size": layer.size} for layer in request.slices]
        fields["podsetSliceRequiredTopologyConstraints"] = layers
    elif request.slices:
        fields["podSetSliceRequiredTopology"] = request.slices[0].level
        fields["podSetSliceSize"] = request.slices[0].size
    return {name: value for name, value in fields.items() if value is not None}
