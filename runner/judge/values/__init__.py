"""Compares what two runs of a script printed. docs/values.md has the rules."""
