"""Compares what two runs of a script printed and wrote. docs/values.md has the rules.

`reading` and `records` make a run's record. `comparison` compares two records, `prints` two of
their lines, and `arrays` two values. `groups` sorts many results by what they printed.
"""
