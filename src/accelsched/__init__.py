"""Scheduling decisions for accelerator clusters, with their reasons and without a cluster.

Import the domain that you need, such as `accelsched.resources` or `accelsched.quota`.
"""

from accelsched._frozen import FrozenMap

__all__ = ["FrozenMap"]
