"""Which flavors, and how many pods, a queue's head gets."""
