"""What the user says of a report, which goes before anything that was read in it.

- `Overrides` is a symptom, and further packages, that are given as options.
- `Pick` chooses among the candidates of an earlier answer.
"""

import re
from collections.abc import Sequence
from pathlib import Path

from msgspec import Struct, to_builtins
from msgspec.structs import replace

from runner.domain.case import Header
from runner.domain.errors import InputError
from runner.domain.own_packages import OwnPackages
from runner.domain.symptom import Candidate, Symptom
from runner.intake.candidates import Program, Report, Setup
from runner.matrix.header import header_text, split_header

_BARE_PACKAGE_NAME = re.compile(r"[A-Za-z0-9][\w-]*")
"""A name with no version, no extras and no path."""


class Overrides(Struct, frozen=True):
    """A symptom that is given in options. Any part of it replaces all that the report claims."""

    symptom: Symptom
    correct: Symptom
    packages: tuple[str, ...] = ()
    """The values of `--with`. The saved case lists those that name a package on the index."""

    def applied_to(self, report: Report) -> Report:
        given = self._as_header()
        programs = []
        for program in report.programs:
            stated = _with_symptom(program, given.symptom, given.correct)
            programs.append(_with_packages(stated, self.packages))
        return replace(report, programs=tuple(programs))

    def as_options(self) -> list[str]:
        """Returns the words of a command line that give this symptom again."""
        return [*_as_options("--", self.symptom), *_as_options("--correct-", self.correct)]

    def _as_header(self) -> Header:
        """Writes the options as a header and reads it back, which checks and respells them."""
        written = Header(
            symptom=None if self.symptom == Symptom() else self.symptom,
            correct=None if self.correct == Symptom() else self.correct,
        )
        try:
            header, _ = split_header(header_text(written), "")
        except InputError as error:
            # The error's place is a line of a header that the user never saw.
            raise InputError(error.message, hint=error.hint) from error
        return header or Header()


class Pick(Struct, frozen=True):
    """The numbers of the candidates that are the bug, and of those that are the right behaviour."""

    wrong: tuple[int, ...] = ()
    right: tuple[int, ...] = ()

    def applied_to(self, program: Program, candidates: Sequence[Candidate]) -> Program:
        if set(self.wrong) & set(self.right):
            raise InputError("names a candidate that --pick calls the bug", where="--right")
        symptom = _as_one_symptom(self.wrong, candidates, "--pick")
        correct = _as_one_symptom(self.right, candidates, "--right")
        return _with_symptom(program, symptom, correct)

    def as_options(self) -> list[str]:
        words = []
        for option, numbers in (("--pick", self.wrong), ("--right", self.right)):
            for number in numbers:
                words += [option, str(number)]
        return words


def in_own_packages(report: Report, own: OwnPackages) -> Report:
    """Returns the report with the user's own packages in the place of the reporter's."""
    setup = Setup(release=own.release or report.setup.release)
    return replace(report, setup=setup, other_setups=())


def _as_options(prefix: str, symptom: Symptom) -> list[str]:
    """Writes a symptom as options of the command line.

    Each key of a symptom has an option of the same name.
    """
    words = []
    for key, value in to_builtins(symptom).items():
        if value is True:
            words.append(prefix + key)
        elif isinstance(value, tuple | list):
            for item in value:
                words += [prefix + key, item]
        else:
            words += [prefix + key, value]
    return words


def _with_symptom(program: Program, symptom: Symptom | None, correct: Symptom | None) -> Program:
    own = program.header
    header = replace(own, symptom=symptom or own.symptom, correct=correct or own.correct)
    return replace(program, header=header)


def _with_packages(program: Program, packages: tuple[str, ...]) -> Program:
    """Adds the packages to the header. They are taken to hold any module that was not known."""
    names = [
        word for word in packages if _BARE_PACKAGE_NAME.fullmatch(word) and not Path(word).exists()
    ]
    dependencies = tuple(dict.fromkeys([*program.header.dependencies, *names]))
    return replace(
        program,
        header=replace(program.header, dependencies=dependencies),
        unknown_modules=() if packages else program.unknown_modules,
    )


def _as_one_symptom(
    numbers: Sequence[int], candidates: Sequence[Candidate], option: str
) -> Symptom | None:
    """Joins the candidates with those numbers: any printed lines, and at most one of other kind."""
    if not numbers:
        return None
    for number in numbers:
        if not 1 <= number <= len(candidates):
            raise InputError(
                f"there is no candidate {number}: there are {len(candidates)}",
                where=option,
                hint=(
                    "Repeat the command that listed them, with the same --tf, --mode and --target."
                ),
            )
    picked = [candidates[number - 1].symptom for number in dict.fromkeys(numbers)]
    others = [symptom for symptom in picked if not symptom.shows]
    # A measurement is a whole symptom by itself, and cannot describe the right behaviour.
    has_measurement = any(symptom.is_measured for symptom in others)
    if len(others) > 1 or (has_measurement and (len(picked) > 1 or option == "--right")):
        raise InputError(
            "cannot take those candidates together",
            hint="Name several printed lines, or else one candidate.",
            where=option,
        )
    lines = tuple(line for symptom in picked for line in symptom.shows)
    return replace(others[0] if others else Symptom(), shows=lines)
