"""What the user says of a report, which goes before what was read in it."""

from msgspec import Struct, to_builtins
from msgspec.structs import replace

from runner.intake.report import Report
from runner.matrix.header import split_header
from runner.model.case import Symptom
from runner.model.errors import InputError
from runner.triage.case_folder import header_text


class Overrides(Struct, frozen=True):
    symptom: Symptom
    """Any part of it replaces the whole of the report's."""
    correct: Symptom
    packages: tuple[str, ...]

    def applied_to(self, report: Report) -> Report:
        header = replace(report.header, dependencies=tuple(dict.fromkeys(report.header.dependencies + self.packages)))
        if self.symptom != Symptom():
            header = replace(header, symptom=self.symptom)
            report = replace(report, symptom_source="the options")
        if self.correct != Symptom():
            header = replace(header, correct=self.correct)
        try:
            checked, _ = split_header(header_text(header), "")
        except InputError as error:
            raise InputError(error.message, hint=error.hint) from error
        assert checked
        return replace(report, header=checked, unknown_modules=() if self.packages else report.unknown_modules)

    def as_options(self) -> list[str]:
        words = [word for package in self.packages for word in ("--with", package)]
        for prefix, symptom in (("--", self.symptom), ("--correct-", self.correct)):
            for key, value in to_builtins(symptom).items():
                words += [prefix + key] if value is True else [prefix + key, value]
        return words
