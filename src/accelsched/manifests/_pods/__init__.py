"""Pod specs and templates: what they request, and where they may run."""
