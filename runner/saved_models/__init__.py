"""Checks saved models on other releases, and converts them. `survey` is the way in.

1. `files` finds the models, and `identifying` learns which release saved each.
2. `references` proposes the cell that stands for that release.
3. `checking` tries the model in each cell, with `comparing`, `failures` and `converting`.

`attempts` sends each job to a cell, where the code of `in_cell` carries it out.
"""
