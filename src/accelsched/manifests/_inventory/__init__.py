"""A set of manifests read as one cluster with the jobs around it."""
