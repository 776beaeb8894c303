"""Jobs played through time, and the figures that come of it."""
