"""Trials and searches on the engine's state, for remedies, lint and planning."""
