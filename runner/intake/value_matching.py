"""Holds the output that a report shows against what a run printed."""

from collections.abc import Sequence

from runner.intake.candidates import Claim
from runner.judge import signatures
from runner.judge.printed_values import Number, PrintedLine, printed_lines, same_values
from runner.model.observation import Observation

_MOST_LINES = 12
_LONGEST_LINE = 3000
_MOST_LINES_READ = 1000
_TELLING_DIGITS = 5
_TIMING_WORDS = frozenset(("s", "ms", "sec", "secs", "seconds", "time", "took", "elapsed", "version"))


def lines_shown(claim: Claim, expected: Sequence[str], seen: Observation) -> tuple[str, ...] | None:
    """The run's lines that the report shows, or None if it printed something else in the place of one.

    Scripts print a reference beside the wrong value, and the reference matches on any release. So one line that does
    not match speaks against all that do.
    """
    printed = _lines(seen)
    is_log = claim.source == "the log"
    matched: dict[PrintedLine, None] = {}
    missing = []
    for piece in (PrintedLine.of(text) for text in claim.wrong):
        found = [line for line in printed if _matches(piece, line, by_words=is_log)]
        matched |= dict.fromkeys(found)
        missing += [piece] if not found and not _TIMING_WORDS.intersection(piece.words) else []
    others = [line for line in printed if line not in matched]
    if any(not is_log or any(_takes_the_place_of(line, piece) for line in others) for piece in missing):
        return None if is_log else ()
    if missing and not others and len(missing) >= len(matched) and seen.ran_to_end:
        # A run that prints the reference twice has nothing left over that could stand in the wrong value's place.
        return None
    right = [PrintedLine.of(text) for text in expected]
    wrong = [line for line in matched if not any(_matches(piece, line, by_words=False) for piece in right)]
    if missing and len(printed) > len(set(printed)):
        return None
    return tuple(line.text for line in wrong if len(line.text) <= _LONGEST_LINE)[-_MOST_LINES:]


def lines_without_errors(seen: Observation) -> tuple[str, ...]:
    errors = [link for error in seen.side_errors for link in error.exceptions]
    pieces = [piece for link in errors for piece in (link.name, " ".join(link.message.split())[:24]) if piece]
    lines = [line.text for line in _lines(seen) if not any(piece in line.text for piece in pieces)]
    return tuple(line for line in lines if len(line) <= _LONGEST_LINE)[-_MOST_LINES:]


def is_as_expected(before: Observation, later: Observation, expected: Sequence[str]) -> bool:
    """Whether each line that changed is now one that the report calls right, or equals the script's own reference."""
    old, new = _lines(before), _lines(later)
    if len(old) != len(new):
        return False
    pairs = list(zip(old, new, strict=True))
    changed = [now for was, now in pairs if not same_values(was.values, now.values)]
    references = [now for was, now in pairs if same_values(was.values, now.values)]
    wanted = [*map(PrintedLine.of, expected), *references]
    return bool(changed) and all(any(_matches(piece, line, by_words=False) for piece in wanted) for line in changed)


def _lines(seen: Observation) -> list[PrintedLine]:
    """Those with values. `tf.print` writes to standard error."""
    stderr = [line for line in signatures.own_lines(seen.stderr) if line not in seen.quoted]
    lines = printed_lines(seen.stdout) + [line for line in printed_lines("\n".join(stderr)) if len(line.words) <= 3]
    return [line for line in lines[-_MOST_LINES_READ:] if line.values and not _TIMING_WORDS.intersection(line.words)]


def _matches(piece: PrintedLine, line: PrintedLine, *, by_words: bool) -> bool:
    if by_words:
        # People edit a label after pasting the output. Digits enough identify the line without it.
        is_telling = any(isinstance(value, Number) and value.digits >= _TELLING_DIGITS for value in piece.values)
        return piece.is_shown_by(line) or (is_telling and piece.values == line.values)
    if same_values(piece.values, line.values):
        return True
    # "It gives NaN" is said of a whole array.
    is_special = (
        len(piece.values) == 1
        and isinstance(piece.values[0], Number)
        and piece.values[0].text.strip("-+") in ("nan", "inf")
    )
    return is_special and any(same_values(piece.values, [value]) for value in line.values)


def _takes_the_place_of(line: PrintedLine, piece: PrintedLine) -> bool:
    remaining = iter(line.words)
    return all(word in remaining for word in piece.words)
