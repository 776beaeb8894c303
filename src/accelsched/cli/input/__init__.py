"""Options, and the files that they name."""
