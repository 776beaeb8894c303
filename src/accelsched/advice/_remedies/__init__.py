"""What would get a job in, and who can do it."""
