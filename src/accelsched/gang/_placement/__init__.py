"""Where a gang's pods go on the nodes, as Kueue's topology-aware scheduling decides it."""
