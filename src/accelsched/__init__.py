"""Scheduling decisions for accelerator clusters, with their reasons and without a cluster.

Import the domain that you need, such as `accelsched.resources` or `accelsched.quota`.
"""
