"""Guesses from the text of a script whether chance has a part in what it does.

A guess only decides how many runs are made, or which values are held. No answer rests on one. The
questions differ in what a wrong guess costs, and so in the words that they look for.
"""

import re

_FLAKY_WORDS = re.compile(rb"random|shuffle|thread|time|parallel", re.IGNORECASE)

# Keras's layers draw their initial weights.
_DRAWING_WORDS = re.compile(r"random|sample|shuffle|layers\.|initializers|dropout", re.IGNORECASE)
_SEEDING = re.compile(r"[\w.]*seed\(.*")

# The last word of a function's name, or a whole part of its dotted path.
_VARYING_CALLS = re.compile(
    r"""(\b|_)(
        rand\w* | rng | shuffle | sample | choice | permutation          # Draws.
        | time | time_ns | now | perf_counter | monotonic | default_timer  # The clock.
        | getpid | id | hash                                             # The process.
        | svd | eigh? | qr                                  # Decompositions, whose signs are free.
    )\b""",
    re.VERBOSE,
)


def may_be_flaky(source: bytes) -> bool:
    """Says whether a file mentions anything that could make it fail only now and then.

    It is asked once for a script, so a needless yes costs only a few runs.
    """
    return bool(_FLAKY_WORDS.search(source))


def draws_at_random(code: str) -> bool:
    """Says whether code seems to draw random numbers. An import or a seed alone draws none.

    `shrink` asks it of every candidate, and runs those that draw several times.
    """
    return any(
        _DRAWING_WORDS.search(line)
        for line in code.splitlines()
        if not (sets_a_seed(line.strip()) or line.startswith(("import ", "from ")))
    )


def sets_a_seed(statement: str) -> bool:
    """Says whether a statement is a call such as `np.random.seed(0)` or `set_seed(1)`."""
    return bool(_SEEDING.fullmatch(statement))


def may_vary(function: str) -> bool:
    """Says whether two right runs may get different results from a function, by its dotted name.

    The line of such a call is never blamed, so only whole words count.
    """
    return bool(_VARYING_CALLS.search(function))
