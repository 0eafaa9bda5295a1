"""Finds the releases that have the bug of a report.

`investigation` leads through the steps, and is the place to start reading:

1. `sighting` runs the report's script in the reporter's set-up (see `setups`), and asks each kind
   of claim in `claims` whether the report speaks of what that run did. This gives a symptom.
2. `exploring` judges the other releases by that symptom. If there is none, their results are
   compared with the reporter's (see `comparing`).
3. `causes` looks for the package to blame, or for the smallest upgrade.

The result is an `Outcome`. `comment` and `documents` put it into words and JSON, and `saving`
writes its case. `sweep` does all this for many reports at once.
"""
