"""Why the pods of a job that gets its quota may still not run as meant. `lint` and `explain` both ask."""
