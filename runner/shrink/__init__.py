"""Makes a script smaller while it keeps its bug. Start at `shrinking.shrink`.

| Module | Job |
| --- | --- |
| `baseline` | Finds out what the original script does in each cell |
| `oracle` | Runs a candidate, and says whether it does the same |
| `reduction` | The search, which makes candidates of edits and tests them |
| `passes`, `inlining`, `recording` | Suggest edits |
| `program` | One version of the script, and the edits to it |
| `names`, `dependencies` | Say which names and statements depend on which |
"""
