"""Kueue's own objects and settings, and the objects around a job that Kueue looks at."""
