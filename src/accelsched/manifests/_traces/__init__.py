"""Traces of jobs to replay, from tables and from dumps."""
