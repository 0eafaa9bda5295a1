"""Claims that one run cannot show: memory that grows, a release that is slower, and values that depend on the cell."""

from runner.domain.axes import Mode, Target
from runner.domain.symptom import Symptom
from runner.triage.claims import cues
from runner.triage.claims.account import DESCRIPTION, TITLE
from runner.triage.claims.base import Claim, Finding, Trial


class Measured(Claim):
    """A measurement is tried wherever the report's words suggest it."""

    def find(self, trial: Trial) -> Finding | None:
        return self.suggested() if trial.seen.ran_to_end and not trial.is_guess else None

    def looked_for(self) -> Finding | None:
        """A measurement that the title does not ask for was only a guess."""
        finding = self.suggested()
        return finding if finding and finding.origin == TITLE else None

    def suggested(self) -> Finding | None:
        raise NotImplementedError


class Leak(Measured):
    def suggested(self) -> Finding | None:
        origin = self.account.says(cues.LEAKS)
        return Finding(symptom=Symptom(leaks=True), origin=origin) if origin else None


class Slowdown(Measured):
    def suggested(self) -> Finding | None:
        origin, worked_on = self.account.says(cues.SLOWER), self.account.setup.worked_on
        return (
            Finding(symptom=Symptom(slower=worked_on), origin=origin)
            if origin and worked_on
            else None
        )


class Disagreement(Measured):
    """The values depend on the device or on the mode."""

    def suggested(self) -> Finding | None:
        account = self.account
        origin = account.says(cues.IS_WRONG) or (
            cues.ABOUT_VALUES.within(account.title) and DESCRIPTION
        )
        if not origin or not self.is_about_output:
            return None
        if cues.CPU.within(account.title) and cues.GPU.within(account.title):
            return Finding(symptom=Symptom(differs=Target.CPU.value), origin=origin)
        for mode, cue in ((Mode.XLA, cues.XLA), (Mode.GRAPH, cues.GRAPH)):
            if account.says(cue):
                return Finding(symptom=Symptom(differs=Mode.EAGER.value), origin=origin, mode=mode)
        return None
