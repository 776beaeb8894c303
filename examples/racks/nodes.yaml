apiVersion: v1
kind: Node
metadata:
  name: n1
  labels: {example.com/gpu: h100, example.com/rack: r1, kubernetes.io/hostname: n1}
status:
  allocatable: {nvidia.com/gpu: 8, pods: 110}
  conditions: [{type: Ready, status: "True"}]
---
apiVersion: v1
kind: Node
metadata:
  name: n2
  labels: {example.com/gpu: h100, example.com/rack: r1, kubernetes.io/hostname: n2}
status:
  allocatable: {nvidia.com/gpu: 8, pods: 110}
  conditions: [{type: Ready, status: "True"}]
---
apiVersion: v1
kind: Node
metadata:
  name: n3
  labels: {example.com/gpu: h100, example.com/rack: r1, kubernetes.io/hostname: n3}
status:
  allocatable: {nvidia.com/gpu: 8, pods: 110}
  conditions: [{type: Ready, status: "True"}]
---
apiVersion: v1
kind: Node
metadata:
  name: n4
  labels: {example.com/gpu: h100, example.com/rack: r2, kubernetes.io/hostname: n4}
status:
  allocatable: {nvidia.com/gpu: 8, pods: 110}
  conditions: [{type: Ready, status: "True"}]
---
apiVersion: v1
kind: Node
metadata:
  name: n5
  labels: {example.com/gpu: h100, example.com/rack: r2, kubernetes.io/hostname: n5}
status:
  allocatable: {nvidia.com/gpu: 8, pods: 110}
  conditions: [{type: Ready, status: "True"}]
---
# Kueue does not manage this pod, so it takes room on n3 but no quota.
apiVersion: v1
kind: Pod
metadata: {name: burn-in, namespace: ops}
spec:
  nodeName: n3
  containers:
    - name: test
      image: example.com/burn-in
      resources:
        limits: {nvidia.com/gpu: 1}
status: {phase: Running}
