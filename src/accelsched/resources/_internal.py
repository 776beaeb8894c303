"""What `resources` offers to the rest of the library, beyond its public names."""

from accelsched.resources._limit_range import Bounds, LimitRange
from accelsched.resources._map import NO_RESOURCES, TPU, check_not_negative, resource_map
from accelsched.resources._pod import is_pod_level, with_plain_pod_defaults
from accelsched.resources._quantity import is_in_bytes
