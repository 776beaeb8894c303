"""The pods that a Spark application asks Kubernetes for."""
