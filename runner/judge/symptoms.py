"""Whether a run shows a symptom, and whether a run without it proves that the bug has gone.

Each key of a symptom is a small class, which knows what must be observed and how it is told.
"""

import re
from collections.abc import Iterator

from msgspec import Struct
from msgspec.structs import replace

from runner.domain.case import Header
from runner.domain.observation import Observation, Raised, Recording
from runner.domain.result import Cause
from runner.domain.symptom import Symptom
from runner.judge import errors, printed_values
from runner.system.text import without_colour

_OF_AN_EXIT = re.compile(
    r"Exception ignored|atexit|__del__|shutting down|NoneType|interpreter", re.IGNORECASE
)
_WARNING = re.compile(
    r"(?:\bWARNING:(?:\w+:)?|\bERROR:\w+:|Warning: |: [WE] \S+\] |^[WE]\d{4} [^\]]*\] )(.+)"
)
_SCRIPT_FRAME = re.compile(r'File "[^"\n]*\b(?:repro|workaround)\.py", line \d+.*\n {4,}(\S.*)')
_SHARE_OF_WORDS_KEPT = 0.5


class Sign(Struct, frozen=True):
    """One part of a symptom. `signs_of` makes them from a header's keys, and a symptom shows when all of them hold."""

    def needs(self, recording: Recording) -> Recording:
        """`recording`, with whatever the harness must observe for this sign."""
        return recording

    def holds(self, observation: Observation) -> bool:
        raise NotImplementedError

    def lingers(self, observation: Observation) -> bool:
        """Whether this part of the bug is still there, in a run that does not show the whole symptom."""
        return False

    def is_put_right(self, observation: Observation) -> bool:
        """Whether a run that ends well without this sign is right, for a case that gives no `correct`."""
        return True


class Raises(Sign, frozen=True):
    name: str | None
    message: str | None
    at: str | None

    def holds(self, observation: Observation) -> bool:
        shown = [error for error in observation.side_errors if self.message or not error.in_library]
        raised = [
            (observation.exceptions, observation.traceback),
            *((one.exceptions, one.traceback) for one in shown),
        ]
        return any(self._is_in(chain) and self._is_at(traceback) for chain, traceback in raised)

    def is_put_right(self, observation: Observation) -> bool:
        """An error that Python now only logs has not gone. The C++ log also has those that the script caught."""
        logged = (line for line in observation.stderr.split("\n") if "warning" in line.lower())
        return not self.message or not any(
            errors.folded(self.message) in errors.folded(warning_in(line)) for line in logged
        )

    def _is_at(self, traceback: str) -> bool:
        """Pythons disagree on which line of a long statement they quote, so any of its lines will do."""
        if self.at is None:
            return True
        lines = [errors.folded(line) for line in self.at.split("\n")]
        quoted = [errors.folded(line) for line in _SCRIPT_FRAME.findall(traceback)]
        return any(line in lines or errors.folded(self.at) in line for line in quoted)

    def _is_in(self, chain: tuple[Raised, ...]) -> bool:
        links = [inner for link in chain for inner in (link, *errors.unwrapped(link))]
        lack = next(filter(None, map(errors.lack_in, links)), None)
        if (
            lack
            and not self.message
            and not errors.is_named_by(lack, (self.name or "").rpartition(".")[2])
        ):
            return False
        return any(self._has_class(link) and self._has_message(link) for link in links)

    def _has_class(self, link: Raised) -> bool:
        """Classes move between modules from release to release, and have public aliases: only the last name counts."""
        return not self.name or self.name.rpartition(".")[2] in (
            dotted.rpartition(".")[2] for dotted in link.types
        )

    def _has_message(self, link: Raised) -> bool:
        said = errors.folded("\n".join(errors.lines_without_frames(link.message)))
        return errors.folded(self.message or "") in said


class DiesOf(Sign, frozen=True):
    signal: str

    def holds(self, observation: Observation) -> bool:
        return self.signal in (
            observation.signal,
            *(error.signal for error in observation.side_errors),
        )


class Hangs(Sign, frozen=True):
    def holds(self, observation: Observation) -> bool:
        return observation.timed_out


class Completes(Sign, frozen=True):
    def holds(self, observation: Observation) -> bool:
        return observation.ran_to_end


class Prints(Sign, frozen=True):
    text: str

    def needs(self, recording: Recording) -> Recording:
        return replace(recording, needles=(*recording.needles, self.text))

    def holds(self, observation: Observation) -> bool:
        in_kept = any(
            self.text in stream or self.text in without_colour(stream)
            for stream in _output(observation)
        )
        return in_kept or dict(observation.searched).get(self.text, False)

    def lingers(self, observation: Observation) -> bool:
        """Only a warning is looked for in other words. The script's own "has it: True" is no "has it: False"."""
        return len(self.text.split()) >= 4 and Warns(self.text).lingers(observation)


class Warns(Prints, frozen=True):
    def lingers(self, observation: Observation) -> bool:
        return any(resembles(self.text, warning) for warning in warnings_in(observation))

    def is_put_right(self, observation: Observation) -> bool:
        """Any other warning may be the same one in wholly new words."""
        return not warnings_in(observation)


class Shows(Sign, frozen=True):
    values: str

    def holds(self, observation: Observation) -> bool:
        return printed_values.is_shown(self.values, _output(observation))

    def lingers(self, observation: Observation) -> bool:
        return self.holds(observation)

    def is_put_right(self, observation: Observation) -> bool:
        """Another value may be just as wrong."""
        return False


def warnings_in(observation: Observation) -> list[str]:
    """The texts of Python's warnings and of what TensorFlow logs as a warning or an error."""
    lines = "\n".join(
        _output(replace(observation, stderr=errors.without_start_up_log(observation.stderr)))
    )
    return list(filter(None, map(warning_in, without_colour(lines).split("\n"))))


def warning_in(line: str) -> str:
    """The text of the warning that the line holds, or an empty one."""
    found = _WARNING.search(line)
    return found[1] if found else ""


def resembles(piece: str, text: str) -> bool:
    """Whether `text` has at least half of the words of `piece`."""
    wanted, present = (set(re.findall(r"[a-z]{3,}", one.lower())) for one in (piece, text))
    return bool(wanted) and len(wanted & present) >= _SHARE_OF_WORDS_KEPT * len(wanted)


def _output(observation: Observation) -> list[str]:
    """Both streams, less the source lines that a warning or a traceback quotes."""
    quoted = set(observation.quoted)
    streams = (observation.stdout, observation.stderr)
    return [
        "\n".join(line for line in stream.split("\n") if line not in quoted) for stream in streams
    ]


def signs_of(symptom: Symptom) -> Iterator[Sign]:
    """The parts that one run can show. `differs`, `leaks` and `slower` take several: see `engine.evaluation`."""
    if symptom.raises or (symptom.message and not (symptom.signal or symptom.hangs)):
        yield Raises(symptom.raises, symptom.message, symptom.at)
    elif symptom.message:
        yield Prints(symptom.message)
    if symptom.signal:
        yield DiesOf(symptom.signal)
    if symptom.hangs:
        yield Hangs()
    if symptom.prints:
        yield Prints(symptom.prints)
    if symptom.warns:
        yield Warns(symptom.warns)
    if symptom.completes:
        yield Completes()
    yield from map(Shows, symptom.shows)


def shows(observation: Observation, symptom: Symptom) -> bool:
    return not symptom.is_measured and all(sign.holds(observation) for sign in signs_of(symptom))


def behaves(observation: Observation, correct: Symptom | None) -> bool:
    """Right output followed by a crash is not right behaviour, unless `correct` names that ending."""
    names_ending = correct is not None and bool(
        correct.raises or correct.message or correct.signal or correct.hangs
    )
    if correct is None:
        return observation.ran_to_end and all(error.in_library for error in observation.side_errors)
    return (names_ending or observation.ran_to_end) and shows(observation, correct)


def absence(observation: Observation, symptom: Symptom, correct: Symptom | None) -> Cause | None:
    """What a run that does not show the symptom proves.

    It is `CORRECT` where every wrong thing has gone and what the case wants is there, and `CHANGED` where they have
    gone and nothing says that the new behaviour is right. It is None where the run does neither.
    """
    wanted = set(signs_of(correct or Symptom()))
    wrong = [sign for sign in signs_of(symptom) if sign not in wanted]
    if not behaves(observation, correct) or any(sign.lingers(observation) for sign in wrong):
        return None
    return (
        Cause.CORRECT
        if correct or all(sign.is_put_right(observation) for sign in wrong)
        else Cause.CHANGED
    )


def recording_for(header: Header) -> Recording:
    symptom = header.symptom
    is_about_the_exit = symptom is None or bool(
        symptom.signal or symptom.hangs or _OF_AN_EXIT.search(str(symptom))
    )
    recording = Recording(
        full_exit=is_about_the_exit, values=symptom is None or bool(symptom.differs)
    )
    for one in filter(None, (symptom, header.correct)):
        for sign in signs_of(one):
            recording = sign.needs(recording)
    return recording


def can_be_judged(observation: Observation, header: Header) -> bool:
    """False where a needle is new, and might have been in the part of the output that was not kept."""
    searched = dict(observation.searched)
    needles = recording_for(header).needles
    return not observation.truncated or all(
        text in searched or Prints(text).holds(observation) for text in needles
    )
