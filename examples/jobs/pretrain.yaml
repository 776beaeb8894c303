# Never starts: it asks for 64 H100s, and the whole cohort has 48.
apiVersion: batch/v1
kind: Job
metadata:
  namespace: llm
  name: pretrain
  labels:
    kueue.x-k8s.io/queue-name: gpus
spec:
  parallelism: 8
  completions: 8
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
