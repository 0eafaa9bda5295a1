"""`WrongText`: the run prints a line of words that the report quotes."""

from runner.domain.observation import Observation
from runner.domain.symptom import Symptom
from runner.triage.claims import cues
from runner.triage.claims.base import Claim, Criteria, Facts
from runner.triage.claims.passages import Passage
from runner.triage.claims.printing import MOST_LINES_IN_A_SYMPTOM, own_output

_SHORTEST_TEXT = 4
"""A shorter line, such as "ok", would be found in any report by chance."""


class WrongText(Claim):
    """The run prints a line with no values, which the report quotes.

    A script prints most such lines come what may. So the line must have gone on a later release,
    or else say by itself that something is wrong.
    """

    def find(self, facts: Facts) -> Criteria | None:
        if not self.is_about_output():
            return None
        own = _texts_in(facts.run)
        ending_well = [run for run in facts.later if run.ran_to_end]
        newest = _texts_in(ending_well[0]) if ending_well else own
        quoted = self._steady_and_quoted(own, facts)
        suspects = [text for text in quoted if text not in newest]
        if not suspects:
            suspects = [text for text in quoted if quoted[text].is_output and _complains(text)]
        wrong = [text for text in suspects if not self.account.quotes(text, as_wanted=True)]
        if not wrong:
            return None
        new = tuple(text for text in newest if text not in own)
        return Criteria(
            symptom=Symptom(shows=tuple(wrong[-MOST_LINES_IN_A_SYMPTOM:])),
            correct=Symptom(shows=new) if self._puts_all_right(new, wrong) else None,
            origin=quoted[wrong[0]].source,
        )

    def _steady_and_quoted(self, texts: list[str], facts: Facts) -> dict[str, Passage]:
        """Returns the texts that a second run prints too, each with the passage that quotes it."""
        again = _texts_in(facts.second_run or facts.run)
        return {
            text: passage
            for text in texts
            if text in again and (passage := self.account.quotes(text))
        }

    def _puts_all_right(self, new: tuple[str, ...], wrong: list[str]) -> bool:
        """Says whether each wrong line gave way to a wanted one, and no value is left in doubt."""
        if len(new) != len(wrong):
            return False
        if not all(self.account.quotes(text, as_wanted=True) for text in new):
            return False
        passages = [figure.passage for figure in self.account.figures]
        return not any(passage.is_output and not passage.is_wanted for passage in passages)


def _texts_in(run: Observation) -> list[str]:
    lines = [line for line in own_output(run) if not line.values]
    return list(dict.fromkeys(line.text for line in lines if len(line.text) >= _SHORTEST_TEXT))


def _complains(text: str) -> bool:
    return cues.IS_WRONG.within(text) or cues.FAILS.within(text)
