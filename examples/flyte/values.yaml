# Values for the flyte-core Helm chart.
flytepropeller:
  replicaCount: 2
configmap:
  task_resource_defaults:
    task_resources:
      defaults: {cpu: 500m, memory: 1Gi}
      limits: {cpu: 16, memory: 32Gi, gpu: 2}
