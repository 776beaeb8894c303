# Preempts: llm takes back quota that vision has borrowed.
apiVersion: batch/v1
kind: Job
metadata:
  namespace: llm
  name: finetune
  labels:
    kueue.x-k8s.io/queue-name: gpus
    kueue.x-k8s.io/priority-class: high
spec:
  parallelism: 3
  completions: 3
  completionMode: Indexed
  template:
    spec:
      restartPolicy: Never
      containers:
      - name: main
        image: registry.example.com/llm/train:1.4
        resources:
          requests: {cpu: 64, memory: 512Gi}
          limits: {nvidia.com/gpu: 8}
