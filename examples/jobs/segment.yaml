# Waits: it needs H100s, and the 8 that are idle are ones that llm does not lend.
apiVersion: batch/v1
kind: Job
metadata:
  namespace: vision
  name: segment
  labels:
    kueue.x-k8s.io/queue-name: gpus
spec:
  parallelism: 1
  completions: 1
  completionMode: Indexed
  template:
    spec:
      restartPolicy: Never
      nodeSelector:
        nvidia.com/gpu.product: NVIDIA-H100-80GB-HBM3
      containers:
      - name: main
        image: registry.example.com/vision/train:1.4
        resources:
          requests: {cpu: 64, memory: 512Gi}
          limits: {nvidia.com/gpu: 8}
