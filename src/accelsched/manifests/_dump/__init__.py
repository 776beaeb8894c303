"""A dump of a live cluster: which objects to ask for, and what to keep of them."""
