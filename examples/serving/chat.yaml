apiVersion: apps/v1
kind: Deployment
metadata:
  name: chat
  namespace: ml
  labels: {kueue.x-k8s.io/queue-name: main}
spec:
  replicas: 6
  selector: {matchLabels: {app: chat}}
  template:
    metadata: {labels: {app: chat}}
    spec:
      containers:
      - name: server
        image: example.com/chat:1
        resources: {limits: {nvidia.com/gpu: 2}}
