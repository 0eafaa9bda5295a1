"""A project's pytest suite, run in each cell."""
