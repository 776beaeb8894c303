"""A Flyte task's resources: what it declares, the defaults and limits that it meets, and their files."""
