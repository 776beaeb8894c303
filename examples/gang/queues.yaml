# YuniKorn's queues.yaml, as it is kept in the ConfigMap yunikorn-configs.
partitions:
- name: default
  queues:
  - name: root
    submitacl: "*"
    queues:
    - name: data
      resources:
        max: {vcore: 32, memory: 128Gi, nvidia.com/gpu: 2}
