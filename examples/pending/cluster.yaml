# A small cluster at 09:00, as kubectl would print it. Two teams share 32 H100s, and all are in use.
apiVersion: kueue.x-k8s.io/v1beta2
kind: ResourceFlavor
metadata: {name: h100}
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: ClusterQueue
metadata: {name: llm}
spec:
  cohortName: research
  namespaceSelector: {}
  preemption: {reclaimWithinCohort: Any, withinClusterQueue: LowerPriority}
  resourceGroups:
  - coveredResources: [nvidia.com/gpu]
    flavors:
    - name: h100
      resources:
      - {name: nvidia.com/gpu, nominalQuota: 16}
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: LocalQueue
metadata: {namespace: llm, name: gpus}
spec: {clusterQueue: llm}
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: ClusterQueue
metadata: {name: vision}
spec:
  cohortName: research
  namespaceSelector: {}
  preemption: {reclaimWithinCohort: Any, withinClusterQueue: LowerPriority}
  resourceGroups:
  - coveredResources: [nvidia.com/gpu]
    flavors:
    - name: h100
      resources:
      - {name: nvidia.com/gpu, nominalQuota: 16}
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: LocalQueue
metadata: {namespace: vision, name: gpus}
spec: {clusterQueue: vision}
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: Workload
metadata: {namespace: llm, name: pretrain, creationTimestamp: "2026-03-02T06:00:00Z"}
spec:
  queueName: gpus
  priority: 0
  maximumExecutionTimeSeconds: 43200
  podSets:
  - name: main
    count: 2
    template:
      spec:
        containers:
        - {name: main, image: example.com/pretrain, resources: {limits: {nvidia.com/gpu: 8}}}
status:
  admission:
    clusterQueue: llm
    podSetAssignments:
    - {name: main, count: 2, flavors: {nvidia.com/gpu: h100}, resourceUsage: {nvidia.com/gpu: 16}}
  conditions:
  - {type: QuotaReserved, status: "True", reason: QuotaReserved, lastTransitionTime: "2026-03-02T06:00:00Z"}
  - {type: Admitted, status: "True", reason: Admitted, lastTransitionTime: "2026-03-02T06:00:00Z"}
  - {type: PodsReady, status: "True", reason: Started, lastTransitionTime: "2026-03-02T06:00:00Z"}
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: Workload
metadata: {namespace: vision, name: detector, creationTimestamp: "2026-03-02T07:00:00Z"}
spec:
  queueName: gpus
  priority: 0
  maximumExecutionTimeSeconds: 14400
  podSets:
  - name: main
    count: 1
    template:
      spec:
        containers:
        - {name: main, image: example.com/detector, resources: {limits: {nvidia.com/gpu: 8}}}
status:
  admission:
    clusterQueue: vision
    podSetAssignments:
    - {name: main, count: 1, flavors: {nvidia.com/gpu: h100}, resourceUsage: {nvidia.com/gpu: 8}}
  conditions:
  - {type: QuotaReserved, status: "True", reason: QuotaReserved, lastTransitionTime: "2026-03-02T07:00:00Z"}
  - {type: Admitted, status: "True", reason: Admitted, lastTransitionTime: "2026-03-02T07:00:00Z"}
  - {type: PodsReady, status: "True", reason: Started, lastTransitionTime: "2026-03-02T07:00:00Z"}
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: Workload
metadata: {namespace: vision, name: sweep, creationTimestamp: "2026-03-02T08:00:00Z"}
spec:
  queueName: gpus
  priority: 0
  maximumExecutionTimeSeconds: 21600
  podSets:
  - name: main
    count: 1
    template:
      spec:
        containers:
        - {name: main, image: example.com/sweep, resources: {limits: {nvidia.com/gpu: 8}}}
status:
  admission:
    clusterQueue: vision
    podSetAssignments:
    - {name: main, count: 1, flavors: {nvidia.com/gpu: h100}, resourceUsage: {nvidia.com/gpu: 8}}
  conditions:
  - {type: QuotaReserved, status: "True", reason: QuotaReserved, lastTransitionTime: "2026-03-02T08:00:00Z"}
  - {type: Admitted, status: "True", reason: Admitted, lastTransitionTime: "2026-03-02T08:00:00Z"}
  - {type: PodsReady, status: "True", reason: Started, lastTransitionTime: "2026-03-02T08:00:00Z"}
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: Workload
metadata: {namespace: vision, name: segment, creationTimestamp: "2026-03-02T09:00:00Z"}
spec:
  queueName: gpus
  priority: 0
  maximumExecutionTimeSeconds: 7200
  podSets:
  - name: main
    count: 2
    template:
      spec:
        containers:
        - {name: main, image: example.com/segment, resources: {limits: {nvidia.com/gpu: 8}}}
status:
  conditions:
  - type: QuotaReserved
    status: "False"
    reason: Pending
    message: "couldn't assign flavors to pod set main: insufficient unused quota for nvidia.com/gpu in flavor h100, 16 more needed"
    lastTransitionTime: "2026-03-02T09:00:00Z"
