# These task groups leave out the executors' memory overhead and their GPUs.
apiVersion: sparkoperator.k8s.io/v1beta2
kind: SparkApplication
metadata:
  name: report
  namespace: data
spec:
  type: Scala
  mode: cluster
  sparkVersion: 4.0.0
  image: example.com/report:1
  mainApplicationFile: local:///opt/report.jar
  driver:
    memory: 1g
    schedulerName: yunikorn
    annotations:
      yunikorn.apache.org/task-group-name: spark-driver
      yunikorn.apache.org/task-groups: |
        [{"name": "spark-driver", "minMember": 1, "minResource": {"cpu": 1, "memory": "2Gi"}},
         {"name": "spark-executor", "minMember": 2, "minResource": {"cpu": 1, "memory": "8Gi"}}]
  executor:
    instances: 2
    memory: 8g
    gpu: {name: nvidia.com/gpu, quantity: 1}
    schedulerName: yunikorn
    annotations:
      yunikorn.apache.org/task-group-name: spark-executor
