"""A small SVG per case, for the bug's thread or a README."""

from html import escape

from runner.judge.conclusion import Status, Turn
from runner.reports.cases import CaseReport, Standing
from runner.reports.history import limits_of, name_change
from runner.reports.phrases import PLAIN, shortened
from runner.system.text import printable

RED, YELLOW, GREEN, GREY = "#c62f3e", "#9a6700", "#1a7f4b", "#69707d"
_COLOURS = {
    Status.PRESENT: RED,
    Status.FIXED: GREEN,
    Status.CHANGED: YELLOW,
    Status.NOT_SEEN: GREEN,
}
_LONGEST_LABEL = 40
_LONGEST_MESSAGE = 100
_LETTER_WIDTH = 6.6
_NARROW_LETTERS = frozenset(" .,:;()-fijlrt")
_PADDING = 7


def render_badge(case: CaseReport, newest: str | None) -> str:
    standing = case.standings(newest)[0]
    label = shortened(printable(case.info.name), _LONGEST_LABEL)
    message = shortened(
        printable(case.qualified(_message(case, standing, newest), standing)), _LONGEST_MESSAGE
    )
    return draw_badge(label, message, _COLOURS.get(standing.status, GREY), case.answer)


def draw_badge(label: str, message: str, colour: str, title: str) -> str:
    left, right = _width(label) + 2 * _PADDING, _width(message) + 2 * _PADDING
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{left + right}" height="20" role="img" '
        f'aria-label="{escape(label)}: {escape(message)}">'
        f"<title>{escape(printable(title))}</title>"
        f'<clipPath id="round"><rect width="{left + right}" height="20" rx="3"/></clipPath>'
        f'<g clip-path="url(#round)"><rect width="{left}" height="20" fill="#3b4048"/>'
        f'<rect x="{left}" width="{right}" height="20" fill="{colour}"/></g>'
        '<g fill="#fff" font-family="Verdana,DejaVu Sans,sans-serif" font-size="11">'
        f"{_text(label, 0)}{_text(message, left)}</g></svg>\n"
    )


def _message(case: CaseReport, standing: Standing, newest: str | None) -> str:
    status, variant = standing.status, standing.variants[0]
    if status is Status.PRESENT:
        return f"affects TF {newest}"
    if status in (Status.FIXED, Status.CHANGED):
        findings = case.conclusion.by_variant[variant]
        is_one_story = variant == PLAIN or len(standing.variants) == 1
        for last in findings.changes[-1:] if is_one_story else ():
            if last.turn is Turn(status) and not limits_of(
                last, findings, case.names.scopes[variant]
            ):
                return name_change(last)
        return f"{status} by TF {newest}"
    if status is Status.NOT_SEEN:
        return f"not reproduced on TF {newest}"
    return f"unknown on TF {newest}" if newest else "no answer"


def _width(words: str) -> int:
    return round(
        sum(0.62 if letter in _NARROW_LETTERS else 1.03 for letter in words) * _LETTER_WIDTH
    )


def _text(words: str, start: int) -> str:
    # The length is fixed, so that the words fit whatever font the reader has.
    return (
        f'<text x="{start + _PADDING}" y="14" textLength="{_width(words)}">{escape(words)}</text>'
    )
