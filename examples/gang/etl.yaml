apiVersion: sparkoperator.k8s.io/v1beta2
kind: SparkApplication
metadata:
  name: etl
  namespace: data
spec:
  type: Python
  mode: cluster
  sparkVersion: 4.0.0
  image: example.com/etl:1
  mainApplicationFile: local:///opt/etl.py
  sparkConf:
    spark.executor.pyspark.memory: 1g
  driver:
    cores: 1
    memory: 2g
  executor:
    instances: 4
    cores: 4
    memory: 8g
    gpu: {name: nvidia.com/gpu, quantity: 1}
