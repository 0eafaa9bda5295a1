"""Reads bug reports as people write them. Their code is parsed here, and never imported or run.

`sources.read_report` is the way in, and gives a `candidates.Report`. On the way:

1. `github` fetches an issue. `blocks` and `notebooks` cut the text into blocks of lines.
2. `snippets` sifts those into code and the rest, with `sessions`, `recognising` and `mending`.
3. `assembly` chooses the snippets that make up a program, and `completing` and `data_sets` add
   what its code takes for granted.
4. `logs`, `versions`, `invocation`, `back_ends` and `needs` read the facts around the code.
5. `report` puts it all together.

A report is a stranger's text of up to a megabyte, so every step must take linear time. That is why
patterns have possessive quantifiers (`*+`) or bounded repeats, and see only the start of a line.
"""
