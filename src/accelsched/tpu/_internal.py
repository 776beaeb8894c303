"""What `tpu` offers to the rest of the library, beyond its public names."""

from accelsched.tpu._generations import own_generations
from accelsched.tpu._multislice import FIRST_PORT, NUM_SLICES, megascale_env
from accelsched.tpu._processes import ADDRESSES, HOSTNAMES, NAME, PORT, WORKER_ID
from accelsched.tpu._slice import (
    ACCELERATOR_LABEL,
    MACHINE_LABEL,
    NODE_POOL_LABEL,
    RESOURCE,
    TOPOLOGY_LABEL,
    forms,
)
from accelsched.tpu._workers import LWS_FIRST_PORT, check_size, check_subgroup_size
