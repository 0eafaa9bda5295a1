"""Turns a script and a cell into a result: it asks the pool for runs, and the judge for a verdict."""
