"""Loose mappings read as typed fields, with a path for every fault."""
