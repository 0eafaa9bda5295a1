"""`Warned`: the run logs a warning that the report quotes."""

from typing import NamedTuple

from runner.domain.symptom import Symptom
from runner.judge import errors, symptoms
from runner.triage.claims import cues
from runner.triage.claims.base import Claim, Criteria, Facts
from runner.triage.claims.code import telling_words
from runner.triage.claims.passages import TITLE

_FEWEST_WORDS_OF_AN_ERROR = 4


class _Quotation(NamedTuple):
    piece: str
    """The words of a warning that are likely to be the same on other releases."""
    origin: str


class Warned(Claim):
    """The run logs a warning that the report quotes and is about.

    TensorFlow also logs some errors that it catches, so a quoted error may turn out to be one.
    """

    is_recognisable_anywhere = True

    def find(self, facts: Facts) -> Criteria | None:
        logged = [errors.folded(warning) for warning in symptoms.warnings_in(facts.run)]
        raised = errors.folded(" ".join(error.message for error in facts.run.exceptions))
        for piece, origin in (*self._logged_and_in_the_title(logged), *self._quotations()):
            if not any(piece in warning for warning in logged):
                continue
            # A kernel that fails logs its error and raises it too, and then the error is the bug.
            if piece in raised and not self._is_about_a_warning():
                continue
            correct = Symptom(completes=True) if _has_gone_quiet(piece, logged, facts) else None
            return Criteria(symptom=Symptom(warns=piece), correct=correct, origin=origin)
        return None

    def looked_for(self) -> Criteria | None:
        quotations = self._quoted_warnings() if self._is_about_a_warning() else []
        if not quotations:
            return None
        return Criteria(symptom=Symptom(warns=quotations[0].piece), origin=quotations[0].origin)

    def _is_about_a_warning(self) -> bool:
        if self.account.title:
            return cues.WARNS.within(self.account.title)
        return bool(self.account.says(cues.WARNS))

    def _logged_and_in_the_title(self, logged: list[str]) -> list[_Quotation]:
        title = errors.folded(self.account.title)
        pieces = [_piece_of(warning) for warning in logged]
        return [_Quotation(piece, TITLE) for piece in pieces if piece and piece in title]

    def _quotations(self) -> list[_Quotation]:
        return self._quoted_warnings() if self._is_about_a_warning() else self._quoted_error()

    def _quoted_warnings(self) -> list[_Quotation]:
        origins = {}
        for passage in self.account.passages:
            if not passage.is_wanted and (piece := _piece_of(symptoms.warning_in(passage.text))):
                origins[piece] = passage.source
        quotations = [_Quotation(piece, origin) for piece, origin in origins.items()]
        if len(quotations) == 1:
            return quotations
        # A log is full of other warnings, so with several, the title must say which it means.
        title = telling_words(self.account.title) - {"warning", "warnings"}
        return [quotation for quotation in quotations if title & telling_words(quotation.piece)]

    def _quoted_error(self) -> list[_Quotation]:
        """Returns the report's first error, if it is what the title complains of."""
        if not self.account.failures or not cues.FAILS.within(self.account.title):
            return []
        failure = self.account.failures[0]
        message = failure.symptom.message or ""
        if len(message.split(" ")) < _FEWEST_WORDS_OF_AN_ERROR:
            return []
        return [_Quotation(message, failure.source)]


def _piece_of(warning: str) -> str:
    """Returns the stable words of a warning, or an empty text if it has fewer than two."""
    piece = errors.stable_piece([warning]) or ""
    return piece if " " in piece else ""


def _has_gone_quiet(piece: str, logged: list[str], facts: Facts) -> bool:
    """Says whether the newest release that ends well logs only the other warnings of before.

    Any new warning might be the reported one in new words.
    """
    ending_well = [run for run in facts.later if run.ran_to_end]
    if not ending_well:
        return False
    others = [warning for warning in logged if piece not in warning]
    return all(
        any(symptoms.resembles(warning, old) for old in others)
        for warning in symptoms.warnings_in(ending_well[0])
    )
