"""The admission engine."""
