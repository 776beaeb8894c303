# What runs now, in the form that `kubectl get workloads -A -o yaml` prints.
apiVersion: v1
kind: List
items:
- apiVersion: kueue.x-k8s.io/v1beta2
  kind: Workload
  metadata:
    namespace: llm
    name: distill
    creationTimestamp: "2026-03-02T06:00:00Z"
  spec:
    queueName: gpus
    priority: 0
    podSets:
    - name: main
      count: 1
      template:
        spec:
          containers:
          - name: main
            image: registry.example.com/llm/train:1.4
            resources:
              requests: {nvidia.com/gpu: "8", cpu: "64", memory: 512Gi}
              limits: {nvidia.com/gpu: "8"}
  status:
    admission:
      clusterQueue: llm
      podSetAssignments:
      - name: main
        count: 1
        flavors: {nvidia.com/gpu: h100, cpu: h100, memory: h100}
        resourceUsage: {nvidia.com/gpu: "8", cpu: "64", memory: 512Gi}
    conditions:
    - type: QuotaReserved
      status: "True"
      reason: QuotaReserved
      message: Quota reserved in ClusterQueue llm
      lastTransitionTime: "2026-03-02T06:00:00Z"
    - type: Admitted
      status: "True"
      reason: Admitted
      message: The workload is admitted
      lastTransitionTime: "2026-03-02T06:00:00Z"
- apiVersion: kueue.x-k8s.io/v1beta2
  kind: Workload
  metadata:
    namespace: vision
    name: detector
    creationTimestamp: "2026-03-02T07:00:00Z"
  spec:
    queueName: gpus
    priority: 0
    podSets:
    - name: main
      count: 2
      template:
        spec:
          containers:
          - name: main
            image: registry.example.com/vision/train:1.4
            resources:
              requests: {nvidia.com/gpu: "8", cpu: "64", memory: 512Gi}
              limits: {nvidia.com/gpu: "8"}
  status:
    admission:
      clusterQueue: vision
      podSetAssignments:
      - name: main
        count: 2
        flavors: {nvidia.com/gpu: h100, cpu: h100, memory: h100}
        resourceUsage: {nvidia.com/gpu: "16", cpu: "128", memory: 1Ti}
    conditions:
    - type: QuotaReserved
      status: "True"
      reason: QuotaReserved
      message: Quota reserved in ClusterQueue vision
      lastTransitionTime: "2026-03-02T07:00:00Z"
    - type: Admitted
      status: "True"
      reason: Admitted
      message: The workload is admitted
      lastTransitionTime: "2026-03-02T07:00:00Z"
- apiVersion: kueue.x-k8s.io/v1beta2
  kind: Workload
  metadata:
    namespace: vision
    name: sweep
    creationTimestamp: "2026-03-02T08:00:00Z"
  spec:
    queueName: gpus
    priority: 0
    podSets:
    - name: main
      count: 2
      template:
        spec:
          containers:
          - name: main
            image: registry.example.com/vision/train:1.4
            resources:
              requests: {nvidia.com/gpu: "8", cpu: "64", memory: 512Gi}
              limits: {nvidia.com/gpu: "8"}
  status:
    admission:
      clusterQueue: vision
      podSetAssignments:
      - name: main
        count: 2
        flavors: {nvidia.com/gpu: h100, cpu: h100, memory: h100}
        resourceUsage: {nvidia.com/gpu: "16", cpu: "128", memory: 1Ti}
    conditions:
    - type: QuotaReserved
      status: "True"
      reason: QuotaReserved
      message: Quota reserved in ClusterQueue vision
      lastTransitionTime: "2026-03-02T08:00:00Z"
    - type: Admitted
      status: "True"
      reason: Admitted
      message: The workload is admitted
      lastTransitionTime: "2026-03-02T08:00:00Z"
