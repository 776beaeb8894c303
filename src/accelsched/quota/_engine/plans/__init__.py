"""What a gang asks of a queue: the flavors open to it, and the quota that each choice would take."""
