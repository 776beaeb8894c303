"""For each of lint's own codes: input that gets it, and a near miss."""

from tests.manifests.objects import KUEUE, QUEUE, condition, configuration, holding, job, manifest, workload

GPU = "nvidia.com/gpu"
RECLAIMS = {"reclaimWithinCohort": "Any"}
PREEMPTS = {"withinClusterQueue": "LowerPriority"}
FLAVOR = manifest("ResourceFlavor", "f")
LOCAL = manifest("LocalQueue", "lq", {"clusterQueue": "cq"})
CPU = "spec.resourceGroups[0].flavors[0].resources[0]"
SECOND = "spec.resourceGroups[0].flavors[0].resources[1]"


def groups(quotas, flavor="f"):
    resources = [
        {"name": name, **(each if isinstance(each, dict) else {"nominalQuota": each})}
        for name, each in quotas.items()
    ]
    return [{"coveredResources": list(quotas), "flavors": [{"name": flavor, "resources": resources}]}]


def queue(name="cq", quotas=(("cpu", 4),), version="v1beta2", status=None, **spec):
    spec = {"namespaceSelector": {}, "resourceGroups": groups(dict(quotas)), **spec}
    return manifest("ClusterQueue", name, spec, version=KUEUE + version, status=status)


def alone(*more, **spec):
    return [FLAVOR, LOCAL, queue(**spec), *more]


def member(name, quotas=(("cpu", 4),), **spec):
    local = manifest("LocalQueue", "lq" if name == "cq" else name, {"clusterQueue": name})
    return [queue(name, quotas, **{"cohortName": "org", "preemption": RECLAIMS, **spec}), local]


def pair(quotas=(("cpu", 4),), other=(("cpu", 4),), **spec):
    return [FLAVOR, *member("cq", quotas, **spec), *member("other", other)]


def lender(quotas):
    return queue("pool", quotas, cohortName="org", namespaceSelector=None)


def cohort(name="org", quotas=None, parent=None):
    return manifest("Cohort", name, {"parentName": parent, "resourceGroups": quotas and groups(quotas)})


def limited(nominal=4, **limits):
    return {"cpu": {"nominalQuota": nominal, **{f"{name}Limit": each for name, each in limits.items()}}}


def namespace(**labels):
    return manifest("Namespace", "default", version="v1", labels=labels)


def node(name, allocatable, **labels):
    return manifest("Node", name, version="v1", status={"allocatable": allocatable}, labels=labels)


def check(name="c", controller="x", status=None):
    return manifest("AdmissionCheck", name, {"controllerName": controller}, status=status)


def asking(**requests):
    return {"containers": [{"name": "c", "image": "i", "resources": {"requests": requests}}]}


def limit_range(memory):
    return manifest(
        "LimitRange", "r", {"limits": [{"type": "Container", "default": {"memory": memory}}]}, version="v1"
    )


def prefers(preference):
    return {"whenCanBorrow": "TryNextFlavor", "whenCanPreempt": "TryNextFlavor", "preference": preference}


def by_usage(**weights):
    settings = configuration(admissionFairSharing={"usageHalfLifeTime": "168h", "resourceWeights": weights})
    scope = {"admissionMode": "UsageBasedAdmissionFairSharing"}
    return alone(settings, quotas={GPU: 8, "memory": "512Gi"}, admissionScope=scope)


def checked_by(*controllers):
    strategy = {"admissionChecks": [{"name": name} for name in controllers]}
    return alone(*(check(name, KUEUE + name) for name in controllers), admissionChecksStrategy=strategy)


def flavor(**spec):
    return [manifest("ResourceFlavor", "f", spec), LOCAL]


TEAM = {"matchLabels": {"team": "a"}}
CHECKED = {"admissionChecksStrategy": {"admissionChecks": [{"name": "c"}]}}
OLD_CHECKED = {"version": "v1beta1", "admissionChecks": ["c"]}
PLACED = flavor(nodeLabels={"a": "b"}, topologyName="t")
TOPOLOGY = manifest("Topology", "t", {"levels": [{"nodeLabel": "rack"}]})
HIGH = job("j", labels=QUEUE | {f"{KUEUE}priority-class": "high"})
HIGH_POD = job("j", pod={"priorityClassName": "high"})
BOTH = {"cpu": 4, GPU: 4}
NO_CPU = {"cpu": 0, GPU: 4}
SPLIT = {"resourceGroups": groups({"cpu": 0}) + groups({GPU: 4}, "g")}
SPLIT_OTHER = [
    manifest("ResourceFlavor", "g"),
    *member("other", resourceGroups=groups({"cpu": 4}) + groups({GPU: 0}, "g")),
]
BORROWS = RECLAIMS | {"borrowWithinCohort": {"policy": "LowerPriority"}}
MEMORY = {"cpu": 4, "memory": "8Gi"}
POD_MEMORY = "template.spec.containers[0].resources.requests[memory]"
POOL_A = [*flavor(nodeLabels={"pool": "a"}), queue()]
TAINTED = [*flavor(nodeTaints=[{"key": "spot", "effect": "NoSchedule"}]), queue()]
MANAGE_ALL = configuration(manageJobsWithoutQueueName=True)
DEFAULT_QUEUE = manifest("LocalQueue", "default", {"clusterQueue": "cq"})
CQ, LQ, JOB = "ClusterQueue/cq", "LocalQueue/default/lq", "Job/default/j"

# The code, its severity in part of a cluster, the object, the field, the input and the near miss.
ONLY_ML = {"matchLabels": {"kubernetes.io/metadata.name": "ml"}}
CASES = [
    (
        "no-namespace-selector",
        "error",
        CQ,
        "spec.namespaceSelector",
        alone(namespaceSelector=None),
        [*pair(), lender({"cpu": 4})],
    ),
    (
        "namespace-mismatch",
        "warning",
        LQ,
        "spec.clusterQueue",
        alone(namespace(team="b"), namespaceSelector=TEAM),
        alone(namespace(team="a"), namespaceSelector=TEAM),
    ),
    (
        "namespace-mismatch",
        "error",
        "LocalQueue/ml/x",
        "spec.clusterQueue",
        alone(
            manifest("LocalQueue", "x", {"clusterQueue": "cq"}, namespace="ml"),
            namespaceSelector={"matchLabels": {"kubernetes.io/metadata.name": "default"}},
        ),
        alone(namespaceSelector=TEAM),
    ),
    (
        "missing-flavor",
        "warning",
        CQ,
        "spec.resourceGroups[0].flavors[0].name",
        [queue(), LOCAL, job("j")],
        alone(job("j")),
    ),
    (
        "missing-topology",
        "warning",
        "ResourceFlavor/f",
        "spec.topologyName",
        [*PLACED, queue()],
        [*PLACED, queue(), TOPOLOGY],
    ),
    (
        "missing-admission-check",
        "warning",
        CQ,
        "spec.admissionChecksStrategy.admissionChecks[0].name",
        alone(**CHECKED),
        alone(check(), **CHECKED),
    ),
    (
        "missing-admission-check",
        "warning",
        CQ,
        "spec.admissionChecks[0]",
        alone(**OLD_CHECKED),
        alone(check(), **OLD_CHECKED),
    ),
    (
        "inactive-admission-check",
        "error",
        CQ,
        "spec.admissionChecks[0]",
        alone(check(status={"conditions": [condition("Active", "False")]}), **OLD_CHECKED),
        alone(check(status={"conditions": [condition("Active")]}), **OLD_CHECKED),
    ),
    ("missing-cluster-queue", "warning", LQ, "spec.clusterQueue", [LOCAL, job("j")], alone()),
    (
        "missing-local-queue",
        "warning",
        JOB,
        f"metadata.labels[{KUEUE}queue-name]",
        [job("j")],
        [job("j", labels={})],
    ),
    (
        "missing-local-queue",
        "error",
        "Workload/default/w",
        "spec.queueName",
        alone(workload("w", spec={"queueName": ""})),
        alone(workload("w")),
    ),
    (
        "missing-local-queue",
        "warning",
        JOB,
        f"metadata.labels[{KUEUE}queue-name]",
        alone(job("j", labels={}), MANAGE_ALL),
        alone(job("j", labels={}), MANAGE_ALL, DEFAULT_QUEUE),
    ),
    (
        "missing-priority-class",
        "warning",
        JOB,
        f"metadata.labels[{KUEUE}priority-class]",
        alone(HIGH),
        alone(HIGH, manifest("WorkloadPriorityClass", "high") | {"value": 1}),
    ),
    (
        "missing-priority-class",
        "warning",
        JOB,
        "spec.template.spec.priorityClassName",
        alone(HIGH_POD),
        alone(job("j", pod={"priorityClassName": "system-node-critical"})),
    ),
    (
        "refused",
        "error",
        JOB,
        "spec.template.spec.restartPolicy",
        alone(job("j", pod={"restartPolicy": None})),
        alone(job("j", pod={"restartPolicy": "OnFailure"})),
    ),
    (
        "no-workload",
        "error",
        JOB,
        "metadata.namespace",
        alone(job("j"), configuration(managedJobsNamespaceSelector=ONLY_ML)),
        alone(job("j", labels={}), configuration(managedJobsNamespaceSelector=ONLY_ML)),
    ),
    (
        "cohort-cycle",
        "error",
        "Cohort/a",
        "spec.parentName",
        [*pair(), cohort(parent="b"), cohort("b", parent="a"), cohort("a", parent="b")],
        [*pair(), cohort(parent="b"), cohort("c", parent="b")],
    ),
    (
        "cohort-cycle",
        "error",
        "Cohort/org",
        "spec.parentName",
        [*pair(), cohort(parent="org"), job("j")],
        [*pair(), cohort()],
    ),
    (
        "lone-cohort",
        "warning",
        CQ,
        "spec.cohortName",
        alone(cohortName="org", quotas=limited(borrowing=2)),
        [FLAVOR, *member("cq"), cohort(quotas={"cpu": 1})],
    ),
    ("lone-cohort", "warning", CQ, "spec.cohort", alone(version="v1beta1", cohort="org"), pair()),
    (
        "limit-never-binds",
        "warning",
        CQ,
        f"{CPU}.borrowingLimit",
        pair(limited(borrowing=4)),
        pair(limited(borrowing="3999m")),
    ),
    (
        "limit-never-binds",
        "warning",
        CQ,
        f"{CPU}.borrowingLimit",
        pair(limited(borrowing=1), limited(lending=0)),
        pair(limited(borrowing=0), limited(lending=0)),
    ),
    (
        "limit-never-binds",
        "warning",
        CQ,
        f"{CPU}.lendingLimit",
        pair(limited(lending=4)),
        pair(limited(lending=3)),
    ),
    (
        "unusable-quota",
        "warning",
        "ClusterQueue/pool",
        "spec.resourceGroups[0].flavors[0]",
        [*pair(), lender({GPU: 4})],
        [*pair({"cpu": 4, GPU: 0}), lender({GPU: 4})],
    ),
    (
        "unusable-quota",
        "warning",
        "ClusterQueue/pool",
        "spec.resourceGroups[0].flavors[0]",
        [*pair(), lender(limited(lending=3))],
        [*pair(), lender(limited())],
    ),
    (
        "unusable-quota",
        "warning",
        "Cohort/org",
        "spec.resourceGroups[0].flavors[0]",
        [*pair(limited(borrowing=0), limited(borrowing=0)), cohort(quotas={"cpu": 1})],
        [*pair(limited(borrowing=0), limited(borrowing=1)), cohort(quotas={"cpu": 1})],
    ),
    (
        "unusable-quota",
        "warning",
        CQ,
        "spec.resourceGroups[0].flavors[0]",
        alone(quotas=NO_CPU),
        alone(quotas={"cpu": 4, GPU: 0}),
    ),
    (
        "unreclaimable-quota",
        "warning",
        CQ,
        "spec.preemption.reclaimWithinCohort",
        pair(preemption=None),
        pair(limited(lending=0), preemption=None),
    ),
    (
        "unreclaimable-quota",
        "warning",
        CQ,
        "spec.preemption.reclaimWithinCohort",
        pair(other=limited(borrowing=1), preemption=None),
        pair(other=limited(borrowing=0), preemption=None),
    ),
    (
        "guarantee-cannot-preempt",
        "warning",
        CQ,
        f"{CPU}.nominalQuota",
        pair(NO_CPU, BOTH),
        pair(NO_CPU, BOTH, preemption=BORROWS),
    ),
    (
        "guarantee-cannot-preempt",
        "warning",
        CQ,
        f"{CPU}.nominalQuota",
        [FLAVOR, *member("cq", **SPLIT), *SPLIT_OTHER],
        [
            FLAVOR,
            *member("cq", **SPLIT),
            *SPLIT_OTHER,
            configuration(fairSharing={"preemptionStrategies": ["LessThanInitialShare"]}),
        ],
    ),
    (
        "cohort-quota-adds",
        "warning",
        "Cohort/org",
        f"{CPU}.nominalQuota",
        [*pair(), cohort(quotas={"cpu": 8})],
        [*pair({"cpu": 0}, {"cpu": 0}), cohort(quotas={"cpu": 8})],
    ),
    (
        "quota-above-nodes",
        "warning",
        "ResourceFlavor/f",
        "spec.nodeLabels",
        [*POOL_A, node("a", {"cpu": "3900m"}, pool="a"), node("b", {"cpu": 8}, pool="b")],
        [*POOL_A, node("a", {"cpu": 2}, pool="a"), node("b", {"cpu": 2}, pool="a")],
    ),
    (
        "quota-above-nodes",
        "warning",
        "ResourceFlavor/f",
        "spec.nodeLabels",
        [*POOL_A, node("b", {"cpu": 8}, pool="b")],
        alone(node("b", {"cpu": 1}), check(controller=f"{KUEUE}provisioning-request"), **CHECKED),
    ),
    (
        "quota-above-nodes",
        "warning",
        "ResourceFlavor/f",
        "spec.nodeLabels",
        alone(node("a", {"cpu": 4}), quotas=BOTH),
        alone(node("a", {"cpu": 4}), quotas={"cpu": 4, "credits": 9}),
    ),
    (
        "usage-above-quota",
        "warning",
        CQ,
        f"{CPU}.nominalQuota",
        alone(workload("w", 5, status=holding(5))),
        [*pair(), workload("w", 5, status=holding(5))],
    ),
    (
        "pods-not-searched",
        "warning",
        CQ,
        SECOND,
        alone(quotas={"cpu": 4, "pods": 9}, preemption=PREEMPTS),
        alone(quotas={"cpu": 4, "pods": 9}),
    ),
    (
        "masked-preemption",
        "warning",
        CQ,
        "spec.flavorFungibility.preference",
        pair(BOTH, BOTH, flavorFungibility=prefers("PreemptionOverBorrowing")),
        pair(flavorFungibility=prefers("PreemptionOverBorrowing")),
    ),
    (
        "memory-in-m",
        "error",
        CQ,
        f"{SECOND}.nominalQuota",
        alone(quotas={"cpu": "500m", "memory": "4000m"}),
        alone(quotas={"cpu": 4, "memory": "1181116006400m"}),
    ),
    (
        "memory-in-m",
        "error",
        JOB,
        f"spec.{POD_MEMORY}",
        alone(job("j", pod=asking(memory="512m")), quotas=MEMORY),
        alone(job("j", pod=asking(cpu="512m", memory="512M")), quotas=MEMORY),
    ),
    (
        "memory-in-m",
        "error",
        "Workload/default/w",
        f"spec.podSets[0].{POD_MEMORY}",
        alone(workload("w", spec={"podSets": [{"template": {"spec": asking(memory="1m")}}]}), quotas=MEMORY),
        [
            manifest(
                "SparkApplication",
                "s",
                {"driver": {"memory": "512m"}},
                version="sparkoperator.k8s.io/v1beta2",
            )
        ],
    ),
    (
        "memory-in-m",
        "error",
        "LimitRange/default/r",
        "spec.limits[0].default[memory]",
        [limit_range("256m")],
        [limit_range("256Mi")],
    ),
    (
        "never-admitted",
        "error",
        JOB,
        "spec",
        alone(job("j", 5)),
        alone(job("j", 4), workload("w", 4, status=holding(4))),
    ),
    (
        "never-admitted",
        "error",
        JOB,
        "spec",
        [*pair(limited(borrowing=1)), job("j", 6)],
        [*pair(limited(borrowing=1)), job("j", 5)],
    ),
    ("never-admitted", "warning", JOB, "spec", [*pair(), job("j", 9)], [*pair(), job("j", 8)]),
    (
        "never-admitted",
        "warning",
        JOB,
        "spec",
        alone(job("j", pod=asking(memory="1Gi"))),
        alone(
            job("j", pod=asking(memory="1Gi")),
            configuration(resources={"excludeResourcePrefixes": ["memory"]}),
        ),
    ),
    (
        "never-admitted",
        "error",
        JOB,
        "spec",
        alone(job("j", pod=asking(memory="1Gi")), configuration()),
        alone(job("j", pod=asking(memory=0))),
    ),
    (
        "never-admitted",
        "error",
        JOB,
        "spec",
        [*TAINTED, job("j")],
        [*TAINTED, job("j", pod={"tolerations": [{"operator": "Exists"}]})],
    ),
    (
        "never-admitted",
        "error",
        JOB,
        "spec",
        alone(job("j", 5), namespaceSelector=TEAM),
        alone(job("j", 4), namespaceSelector=TEAM),
    ),
    (
        "never-admitted",
        "warning",
        JOB,
        f"metadata.labels[{KUEUE}queue-name]",
        alone(job("j"), stopPolicy="Hold"),
        alone(workload("w", 5, spec={"active": False}), stopPolicy="Hold"),
    ),
    (
        "usage-order-in-bytes",
        "warning",
        "ClusterQueue/cq",
        "spec.admissionScope",
        by_usage(),
        by_usage(memory=1e-9),
    ),
    (
        "bad-multikueue-checks",
        "error",
        "ClusterQueue/cq",
        "spec.admissionChecksStrategy",
        checked_by("multikueue", "provisioning-request"),
        checked_by("multikueue", "other"),
    ),
]
