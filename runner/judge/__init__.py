"""Decides what runs mean. It runs nothing and reads no file.

From one run up to a whole case:

- `errors` reads the text of an error, `failure` says how a run failed, and `signatures` puts that
  on one line.
- `symptoms` says whether a run shows a symptom, and `verdicts` gives a cell its verdict.
- `values`, `references` and `resources` judge `differs`, `leaks` and `slower`.
- `evidence` adds up the results of one cell, and `flakiness` says how many runs rule a bug out.
- `ranges` finds where the bug shows along an axis, and `conclusion` says what became of it.
"""
