"""Claims that need a measurement of several runs: `Leak`, `Slowdown` and `Disagreement`."""

from runner.domain.axes import Mode, Target
from runner.domain.symptom import Symptom
from runner.triage.claims import cues
from runner.triage.claims.base import Claim, Criteria, Facts
from runner.triage.claims.passages import DESCRIPTION, TITLE


class _Measured(Claim):
    """A claim that is proposed wherever the report's words suggest it. The judge then measures."""

    def find(self, facts: Facts) -> Criteria | None:
        return self.suggested() if facts.run.ran_to_end and not facts.is_guess else None

    def looked_for(self) -> Criteria | None:
        # A measurement that only the body suggests is a guess, whose failure shows nothing.
        criteria = self.suggested()
        return criteria if criteria and criteria.origin == TITLE else None

    def suggested(self) -> Criteria | None:
        """Returns the measurement that the report's words suggest, if they do."""
        raise NotImplementedError


class Leak(_Measured):
    """The script's memory grows."""

    def suggested(self) -> Criteria | None:
        origin = self.account.says(cues.LEAKS)
        return Criteria(symptom=Symptom(leaks=True), origin=origin) if origin else None


class Slowdown(_Measured):
    """The script is slower than on a release that the report names."""

    def suggested(self) -> Criteria | None:
        origin = self.account.says(cues.SLOWER)
        faster_release = self.account.setup.worked_on
        if not origin or not faster_release:
            return None
        return Criteria(symptom=Symptom(slower=faster_release), origin=origin)


class Disagreement(_Measured):
    """The script's values depend on the device or on the mode."""

    def suggested(self) -> Criteria | None:
        account = self.account
        origin = account.says(cues.IS_WRONG)
        if not origin and cues.ABOUT_VALUES.within(account.title):
            origin = DESCRIPTION  # Such a title is too weak a sign for `looked_for`.
        if not origin or not self.is_about_output():
            return None
        if cues.CPU.within(account.title) and cues.GPU.within(account.title):
            return Criteria(symptom=Symptom(differs=Target.CPU.value), origin=origin)
        for mode, cue in ((Mode.XLA, cues.XLA), (Mode.GRAPH, cues.GRAPH)):
            if account.says(cue):
                return Criteria(symptom=Symptom(differs=Mode.EAGER.value), origin=origin, mode=mode)
        return None
