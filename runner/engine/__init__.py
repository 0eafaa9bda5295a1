"""Asks the pool for the runs that a verdict needs, and carries out plans. It prints nothing, and emits events."""
