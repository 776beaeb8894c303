# Part of a dump: the Deployment runs two replicas.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: chat
  namespace: ml
  uid: 7c1f0b52-chat
  labels: {kueue.x-k8s.io/queue-name: main}
spec:
  replicas: 2
  selector: {matchLabels: {app: chat}}
  template:
    metadata: {labels: {app: chat}}
    spec:
      containers:
      - name: server
        image: example.com/chat:1
        resources: {limits: {nvidia.com/gpu: 2}}
status: {replicas: 2, readyReplicas: 2}
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: Workload
metadata:
  name: pod-chat-5d8c7b9f6-k2x4p
  namespace: ml
  ownerReferences: [{apiVersion: v1, kind: Pod, name: chat-5d8c7b9f6-k2x4p, controller: true}]
spec:
  queueName: main
  podSets:
  - name: main
    count: 1
    template: {spec: {containers: [{name: server, resources: {limits: {nvidia.com/gpu: 2}}}]}}
status:
  admission:
    clusterQueue: serving
    podSetAssignments: [{name: main, count: 1, flavors: {nvidia.com/gpu: h100}, resourceUsage: {nvidia.com/gpu: 2}}]
  conditions: [{type: QuotaReserved, status: "True"}, {type: Admitted, status: "True"}]
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: Workload
metadata:
  name: pod-chat-5d8c7b9f6-w7zqm
  namespace: ml
  ownerReferences: [{apiVersion: v1, kind: Pod, name: chat-5d8c7b9f6-w7zqm, controller: true}]
spec:
  queueName: main
  podSets:
  - name: main
    count: 1
    template: {spec: {containers: [{name: server, resources: {limits: {nvidia.com/gpu: 2}}}]}}
status:
  admission:
    clusterQueue: serving
    podSetAssignments: [{name: main, count: 1, flavors: {nvidia.com/gpu: h100}, resourceUsage: {nvidia.com/gpu: 2}}]
  conditions: [{type: QuotaReserved, status: "True"}, {type: Admitted, status: "True"}]
