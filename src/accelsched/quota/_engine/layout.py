"""The label that holds a namespace's name."""

NAME_LABEL = "kubernetes.io/metadata.name"
