"""A site's nodes, partitions and QoS limits, and what slurmctld does with a job there.

`records` and `read` turn Slurm's files into the `values` of a `site`. `terms` works out what a job asks
of one partition, with the site's defaults. `verdict` then follows slurmctld: the checks at submission,
the limits of `qos`, and the choice of nodes in `fit`. `doubts` has what is not modelled, and `releases` the
requests on which Slurm's releases differ. `submit` puts these together into the answer.
"""
