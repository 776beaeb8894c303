apiVersion: batch/v1
kind: Job
metadata:
  namespace: vision
  name: train
  labels:
    kueue.x-k8s.io/queue-name: gpus
spec:
  parallelism: 6
  completions: 6
  template:
    spec:
      restartPolicy: Never
      containers:
      - name: main
        image: example.com/train
        resources:
          limits: {nvidia.com/gpu: 8}
