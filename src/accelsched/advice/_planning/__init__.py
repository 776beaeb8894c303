"""Questions of capacity: when a job will start, what fits now, and how much quota a trace needs."""
