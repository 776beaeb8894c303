apiVersion: batch/v1
kind: Job
metadata:
  name: two-hosts
  namespace: llm
  labels: {kueue.x-k8s.io/queue-name: gpus}
spec:
  parallelism: 2
  completions: 2
  template:
    metadata:
      annotations: {kueue.x-k8s.io/podset-required-topology: example.com/rack}
    spec:
      restartPolicy: Never
      containers:
        - name: train
          image: example.com/train
          resources:
            limits: {nvidia.com/gpu: 8}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: three-hosts
  namespace: llm
  labels: {kueue.x-k8s.io/queue-name: gpus}
spec:
  parallelism: 3
  completions: 3
  template:
    metadata:
      annotations: {kueue.x-k8s.io/podset-required-topology: example.com/rack}
    spec:
      restartPolicy: Never
      containers:
        - name: train
          image: example.com/train
          resources:
            limits: {nvidia.com/gpu: 8}
