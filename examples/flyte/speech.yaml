# For: flytectl update task-resource-attribute --attrFile speech.yaml
project: speech
domain: production
defaults: {cpu: "4", memory: 8Gi}
limits: {cpu: "32", memory: 128Gi, gpu: "8"}
