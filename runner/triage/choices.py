"""What a reader says of a report, which goes before what was read in it: a symptom, or a pick among the candidates."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from msgspec import Struct, to_builtins
from msgspec.structs import replace

from runner.domain.case import Header
from runner.domain.errors import InputError
from runner.domain.observation import Observation
from runner.domain.own_packages import OwnPackages
from runner.domain.symptom import Candidate, Symptom
from runner.intake.candidates import Program, Report, Setup
from runner.judge import errors, symptoms
from runner.matrix.header import header_text, split_header
from runner.triage.claims.base import as_shown, own_output
from runner.triage.claims.endings import symptom_of

_MOST_CANDIDATES = 12


class Overrides(Struct, frozen=True):
    """A symptom that is given in options. Any part of it replaces all that the report claims."""

    symptom: Symptom
    correct: Symptom
    packages: tuple[str, ...] = ()
    """The words of `--with`. The saved case lists those that name a package on the index."""

    def applied_to(self, report: Report) -> Report:
        given = self._as_header()
        programs = (stating(one, given.symptom, given.correct) for one in report.programs)
        return replace(
            report, programs=tuple(_with_packages(one, self.packages) for one in programs)
        )

    def as_options(self) -> list[str]:
        words = []
        for prefix, symptom in (("--", self.symptom), ("--correct-", self.correct)):
            for key, value in to_builtins(symptom).items():
                for one in value if isinstance(value, tuple | list) else [value]:
                    words += [prefix + key] if one is True else [prefix + key, one]
        return words

    def _as_header(self) -> Header:
        """The options are written and read back, so that they are checked and spelled as a case's header is."""
        symptom, correct = (
            None if part == Symptom() else part for part in (self.symptom, self.correct)
        )
        try:
            header, _ = split_header(header_text(Header(symptom=symptom, correct=correct)), "")
        except InputError as error:
            raise InputError(error.message, hint=error.hint) from error
        return header or Header()


class Pick(Struct, frozen=True):
    """The numbers of the candidates that are the bug, and of those that are the right behaviour."""

    wrong: tuple[int, ...] = ()
    right: tuple[int, ...] = ()

    def applied_to(self, program: Program, candidates: Sequence[Candidate]) -> Program:
        if set(self.wrong) & set(self.right):
            raise InputError("names a candidate that --pick calls the bug", where="--right")
        return stating(
            program,
            _joined(self.wrong, candidates, "--pick"),
            _joined(self.right, candidates, "--right"),
        )

    def as_options(self) -> list[str]:
        named = [
            *(("--pick", number) for number in self.wrong),
            *(("--right", number) for number in self.right),
        ]
        return [str(word) for pair in named for word in pair]


def in_own_packages(report: Report, own: OwnPackages) -> Report:
    """Returns the report with the user's own packages in the place of the reporter's."""
    setup = Setup(release=own.release or report.setup.release)
    return replace(report, setup=setup, other_setups=())


def stating(program: Program, symptom: Symptom | None, correct: Symptom | None) -> Program:
    own = program.header
    return replace(
        program, header=replace(own, symptom=symptom or own.symptom, correct=correct or own.correct)
    )


def candidates_in(runs: Mapping[str, Sequence[Observation]]) -> tuple[Candidate, ...]:
    """What the script does on each release, given its runs there. What tells the releases apart comes first."""
    facts = dict.fromkeys(fact for seen in runs.values() for fact in _facts(seen))
    found = [
        Candidate(
            fact, tuple(release for release, seen in runs.items() if symptoms.shows(seen[0], fact))
        )
        for fact in facts
    ]
    telling = [one for one in found if 0 < len(one.releases) < len(runs)]
    common = [one for one in found if len(one.releases) == len(runs) and not one.symptom.warns]
    if (
        len(telling) > _MOST_CANDIDATES
    ):  # Each release keeps its share, and a script's last lines are its results.
        share = max(1, _MOST_CANDIDATES // len(runs))
        kept = {
            one
            for release in runs
            for one in [c for c in telling if c.releases[0] == release][-share:]
        }
        return tuple(one for one in telling if one in kept)
    return (*telling, *common[max(0, len(common) + len(telling) - _MOST_CANDIDATES) :])


def _with_packages(program: Program, packages: tuple[str, ...]) -> Program:
    names = [
        word
        for word in packages
        if re.fullmatch(r"[A-Za-z0-9][\w-]*", word) and not Path(word).exists()
    ]
    header = replace(
        program.header, dependencies=tuple(dict.fromkeys([*program.header.dependencies, *names]))
    )
    return replace(
        program, header=header, unknown_modules=() if packages else program.unknown_modules
    )


def _facts(seen: Sequence[Observation]) -> list[Symptom]:
    """What the first run did and the others did too, in the order in which it happened."""
    first = seen[0]
    pieces = (errors.stable_piece([warning]) for warning in symptoms.warnings_in(first))
    facts = [Symptom(warns=piece) for piece in pieces if piece and " " in piece][:3]
    lines = own_output(first)
    facts += [Symptom(shows=(as_shown(line, lines),)) for line in lines[-4 * _MOST_CANDIDATES :]]
    if first.signal:
        facts.append(Symptom(signal=first.signal))
    elif first.timed_out:
        facts.append(Symptom(hangs=True))
    elif first.exceptions:
        facts.append(symptom_of(first))
    elif first.ran_to_end:
        facts.append(Symptom(completes=True))
    return [fact for fact in facts if all(symptoms.shows(run, fact) for run in seen[1:])]


def _joined(numbers: Sequence[int], candidates: Sequence[Candidate], option: str) -> Symptom | None:
    if stray := [number for number in numbers if not 1 <= number <= len(candidates)]:
        hint = "Repeat the command that listed them, with the same --tf, --mode and --target."
        raise InputError(
            f"there is no candidate {stray[0]}: there are {len(candidates)}",
            where=option,
            hint=hint,
        )
    picked = [candidates[number - 1].symptom for number in dict.fromkeys(numbers)]
    others = [one for one in picked if not one.shows]
    if len(others) > 1 or (
        any(one.is_measured for one in others) and (len(picked) > 1 or option == "--right")
    ):
        raise InputError(
            "cannot take those candidates together",
            hint="Name several printed lines, or else one candidate.",
            where=option,
        )
    shown = tuple(text for one in picked for text in one.shows)
    return replace(others[0] if others else Symptom(), shows=shown) if picked else None
