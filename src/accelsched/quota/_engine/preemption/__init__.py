"""Which running workloads must stop so that a head fits."""
