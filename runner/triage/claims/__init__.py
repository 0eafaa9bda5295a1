"""Decides which of the things that a script did is the bug that its report speaks of.

A claim is one way in which a report may say that its script goes wrong. Each starts from what the
runs did, and only then looks at the text. So prose can choose a symptom, but cannot invent one.

- `base` has `Claim`, the `Facts` that it is given, and the `Criteria` that it returns.
- The kinds of claim are in `endings`, `quoted_error`, `missing_error`, `warned`, `wrong_values`,
  `wrong_text` and `measured`. `sighting` has the order in which they are asked.
- `account` reads the report's text, with `passages`, `clauses`, `figures` and the words in `cues`.
- `code` and `inputs` read the script. `printing` and `output` read what it printed.
"""
