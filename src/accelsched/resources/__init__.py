"""What does this text, pod or task ask for?"""

from accelsched.resources._map import ResourceMap
from accelsched.resources._pod import Container, PodResources, pod_requests
from accelsched.resources._quantity import Quantity, QuantityFormat, QuantityLike

__all__ = [
    "Container",
    "PodResources",
    "Quantity",
    "QuantityFormat",
    "QuantityLike",
    "ResourceMap",
    "pod_requests",
]
