# Admitted: vision can get no more H100s, so this takes the next flavor.
apiVersion: batch/v1
kind: Job
metadata:
  namespace: vision
  name: evaluate
  labels:
    kueue.x-k8s.io/queue-name: gpus
spec:
  parallelism: 1
  completions: 1
  completionMode: Indexed
  template:
    spec:
      restartPolicy: Never
      containers:
      - name: main
        image: registry.example.com/vision/train:1.4
        resources:
          requests: {cpu: 64, memory: 512Gi}
          limits: {nvidia.com/gpu: 8}
