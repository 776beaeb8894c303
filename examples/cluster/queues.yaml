# Two teams share 48 H100s and 16 A100s through the cohort "research".
apiVersion: kueue.x-k8s.io/v1beta2
kind: ClusterQueue
metadata:
  name: llm
spec:
  cohortName: research
  namespaceSelector:
    matchLabels:
      kubernetes.io/metadata.name: llm
  preemption:
    reclaimWithinCohort: Any
    withinClusterQueue: LowerPriority
  resourceGroups:
  - coveredResources: [nvidia.com/gpu, cpu, memory]
    flavors:
    - name: h100
      resources:
      # It lends 16 at the most, so the other 16 are always there for its own jobs.
      - {name: nvidia.com/gpu, nominalQuota: 32, lendingLimit: 16}
      - {name: cpu, nominalQuota: 768}
      - {name: memory, nominalQuota: 7Ti}
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: ClusterQueue
metadata:
  name: vision
spec:
  cohortName: research
  namespaceSelector:
    matchLabels:
      kubernetes.io/metadata.name: vision
  resourceGroups:
  - coveredResources: [nvidia.com/gpu, cpu, memory]
    flavors:
    - name: h100
      resources:
      - {name: nvidia.com/gpu, nominalQuota: 16}
      - {name: cpu, nominalQuota: 384}
      - {name: memory, nominalQuota: 3584Gi}
    - name: a100
      resources:
      - {name: nvidia.com/gpu, nominalQuota: 16}
      - {name: cpu, nominalQuota: 192}
      - {name: memory, nominalQuota: 2Ti}
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: LocalQueue
metadata:
  namespace: llm
  name: gpus
spec:
  clusterQueue: llm
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: LocalQueue
metadata:
  namespace: vision
  name: gpus
spec:
  clusterQueue: vision
