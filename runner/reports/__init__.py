"""Turns results into text: answers, Markdown, a static page and a list of changes.

Nothing here reads or writes a result, and nothing decides a status: `judge.conclusion` does.

- `phrases`, `cell_names` and `scopes` give the words for lists, for one cell and for sets of cells.
- `history`, `outputs` and `answers` make sentences of a conclusion.
- `cases.CaseReport` gathers all that is said of one case.
- `markdown`, `site` and `diff` lay that out. `suite`, `models` and `why` serve those commands.
"""
