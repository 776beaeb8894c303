"""The fields that a dump keeps: those that some reader reads. All else may be a secret, and is left out.

Fields are listed by name, wherever in an object they stand. A test compares these lists with the names that
the readers ask for, and fails until a new one is entered here.
"""

import re
from collections.abc import Mapping
from typing import Any

from accelsched.manifests._reading.schema import keys
from accelsched.manifests._reading.walk import mappings

KEPT = keys(
    # Every object.
    "apiVersion kind metadata spec status name generateName namespace uid "
    "creationTimestamp deletionTimestamp ownerReferences controller conditions type reason "
    "lastTransitionTime "
    # Pods and nodes.
    "template containers initContainers image restartPolicy ports containerPort hostPort hostIP protocol "
    "priority priorityClassName runtimeClassName nodeName schedulerName schedulingGates hostNetwork hostname "
    "subdomain phase unschedulable "
    # Jobs.
    "suspend managedBy parallelism completions completionMode activeDeadlineSeconds jobTemplate replicas "
    "paused strategy rollingUpdate maxSurge maxUnavailable podManagementPolicy serviceName replicatedJobs "
    "dependsOn startupPolicy startupPolicyOrder network enableDNSHostnames leaderWorkerTemplate "
    "leaderTemplate workerTemplate size subGroupPolicy subGroupSize subGroupPolicyType networkConfig "
    "subdomainPolicy runPolicy schedulingPolicy priorityClass queue minAvailable launcherCreationPolicy "
    "elasticPolicy minReplicas maxReplicas rayClusterSpec rayClusterConfig headGroupSpec workerGroupSpecs "
    "groupName numOfHosts enableInTreeAutoscaling autoscalerOptions gcsFaultToleranceOptions submissionMode "
    "submitterPodTemplate shutdownAfterJobFinishes mode driver executor instances cores coreRequest "
    "coreLimit memory memoryLimit memoryOverhead memoryOverheadFactor gpu quantity sidecars batchScheduler "
    "batchSchedulerOptions runtimeRef apiGroup trainer numNodes numProcPerNode runtimePatches manager "
    "trainingRuntimeSpec mlPolicy torch mpi jax xgboost flux runLauncherAsNode components podSets path "
    "backend tasks partitionPolicy partitionSize minPartitions scheduleTimeoutSeconds "
    # What jobs say of their progress.
    "active ready succeeded failed readyReplicas startTime completionTime terminalState state "
    "jobDeploymentStatus applicationState jobsStatus "
    # Workloads and queues.
    "queueName count minCount priorityClassRef group priorityClassSource maximumExecutionTimeSeconds "
    "preemptionGates admissionChecks reclaimablePods requeueState requeueAt "
    "accumulatedPastExecutionTimeSeconds accumulatedPastExexcutionTimeSeconds pendingWorkloads "
    "reservingWorkloads admittedWorkloads "
    # Devices.
    "extendedResourceName devices channel resourceClaimTemplate"
)
"""Of a mapping under one of these names, again only the listed fields are kept."""

WHOLE = keys(
    "labels resources requests limits overhead nodeSelector affinity tolerations topologySpreadConstraints "
    "resourceClaims allocatable taints scheduling globalDefault resourcesPerNode clusterSelector "
    "dynamicAllocation minResources topologyRequest admission unhealthyNodes flavorsReservation "
    "fairSharing hard used scopes scopeSelector"
)
"""Kept with all that is in them."""

WITHHELD = keys(
    "command args volumes volumeMounts selector manualSelector volumeClaimTemplates resourceVersion"
)
"""Needed only in a manifest that has yet to be submitted, or that has no `uid`."""

TRIMMED = "accelsched/trimmed"
"""An annotation on a job that has only the fields that are kept."""

_ANNOTATION = re.compile(
    r"(?!provreq\.).*(?:kueue|queue-name).*|accelsched/.*|ray\.io/ft-enabled"
    r"|(?:leaderworkerset|alpha\.jobset|jobset)\.sigs\.k8s\.io/.*|cloud\.google\.com/gke-tpu-.*"
    r"|yunikorn\.apache\.org/(?:task-groups|task-group-name|schedulingPolicyParameters|app-id|queue)"
    r"|scheduling\.k8s\.io/group-name|volcano\.sh/task-spec|workload\.codeflare\.dev\.appwrapper/tas-.*",
    re.IGNORECASE,
)
_SPARK_SETTING = re.compile(
    r"spark\.(?:(?:driver|executor|yarn\.executor|kubernetes)\.(?:cores|instances|pyspark\.memory"
    r"|memory(?:Overhead(?:Factor)?)?|minMemoryOverhead|resource\.\w+\.(?:amount|vendor))"
    r"|memory\.offHeap\.\w+|dynamicAllocation\.(?:enabled|\w+Executors)"
    r"|kubernetes\.(?:(?:driver|executor)\.)?(?:(?:request|limit)\.cores|node\.selector\..+|label\..+))"
    rf"|spark\.kubernetes\.(?:driver|executor)\.annotation\.(?i:{_ANNOTATION.pattern})"
)
_TPU_VARIABLES = keys("TPU_WORKER_ID TPU_WORKER_HOSTNAMES")


def _matching(pattern: re.Pattern[str], given: Any) -> dict[str, Any]:
    items = given.items() if isinstance(given, Mapping) else ()
    return {key: value for key, value in items if pattern.fullmatch(str(key))}


def _tpu_variables(env: Any) -> list[dict[str, str]]:
    """The names, without the values, of the variables by which a pod numbers its TPU workers itself."""
    names = [each.get("name") for each in env if isinstance(each, Mapping)] if isinstance(env, list) else []
    return [{"name": name} for name in names if isinstance(name, str) and name in _TPU_VARIABLES]


def _spark_file(name: Any) -> str | None:
    """Only the ending is read, and the rest may be a signed URL."""
    return next((f"file{end}" for end in (".py", ".R") if str(name).endswith(end)), None)


IN_PART: Mapping[str, Any] = {
    "annotations": lambda given: _matching(_ANNOTATION, given),
    "sparkConf": lambda given: _matching(_SPARK_SETTING, given),
    "env": _tpu_variables,
    "mainApplicationFile": _spark_file,
}
"""For each, the function that gives the part to keep."""


def kept_part(data: Any, also: frozenset[str] = frozenset()) -> Any:
    """The listed fields of some data, those named in `also`, and any that lead to a pod template."""
    if isinstance(data, list | tuple):
        return [kept_part(each, also) for each in data]
    if type(data) is not dict and not isinstance(data, Mapping):
        return data
    found = {}
    for key, value in data.items():
        if key in WHOLE:
            found[key] = value
        elif key in IN_PART:
            if part := IN_PART[key](value):
                found[key] = part
        elif key in KEPT or key in also:
            found[key] = value if type(value) is str else kept_part(value, also)
        elif isinstance(value, dict | list) and key != "managedFields" and has_pods(value):
            # A map of roles, or a path that an AppWrapper declares. A role may lack a template.
            is_roles = isinstance(value, dict) and str(key).endswith("ReplicaSpecs")
            found[key] = kept_part(value, also | frozenset(value) if is_roles else also)
    return found


def has_pods(data: object) -> bool:
    """Whether there is a pod template in the data."""
    return any(isinstance(each.get("containers"), list) for _, each in mappings(data, ""))
