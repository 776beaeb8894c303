"""TPU variables in manifests, and the check of jobs against their slices."""
