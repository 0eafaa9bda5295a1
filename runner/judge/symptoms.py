"""Says whether a run shows a symptom, and whether a run without it proves that the bug has gone.

A `Symptom` is what a header declares. `signs_of` turns it into `Sign`s, and it shows when all of
those hold. docs/contributing.md lists the steps that add a new one.
"""

import re
from collections.abc import Iterator

from msgspec import Struct
from msgspec.structs import astuple, replace

from runner.domain.case import Header
from runner.domain.observation import Observation, Raised, Recording
from runner.domain.result import Cause
from runner.domain.symptom import Symptom
from runner.domain.tensorflow_log import log_start
from runner.judge import errors, printed_values
from runner.judge.failure import USERS_FILE, shown_errors
from runner.system.text import without_colour

# Words in a symptom that suggest a bug in the interpreter's shutdown, which a forked run skips.
_OF_AN_EXIT = re.compile(
    r"Exception ignored|atexit|__del__|shutting down|NoneType|interpreter", re.IGNORECASE
)
# The text after the prefix of `logging`, of `warnings`, or of the C++ log at level W or E. That
# log's prefix may have lost its date.
_WARNING = re.compile(
    rf"(?:\bWARNING:(?:\w+:)?|\bERROR:\w+:|Warning: |: [WE] \S+\] |^{log_start('WE')}[^\]]*\] )(.+)"
)
# A frame in any of the user's files, and the source line that is quoted below it.
_QUOTED_LINE = re.compile(rf'File "{USERS_FILE}", line \d+.*\n {{4,}}(?P<source>\S.*)')
_SHARE_OF_WORDS_KEPT = 0.5
_FEWEST_WORDS_OF_A_WARNING = 4


class Sign(Struct, frozen=True):
    """One part of a symptom, which a single run can show. Only `holds` must be written."""

    def holds(self, run: Observation) -> bool:
        """Says whether the run shows this sign."""
        raise NotImplementedError

    def needs(self, recording: Recording) -> Recording:
        """Returns `recording`, with whatever more the harness must observe for this sign."""
        return recording

    def lingers(self, run: Observation) -> bool:
        """Says whether something of this sign is left in a run that lacks the whole symptom.

        Such a run is neither a yes nor a no.
        """
        return False

    def is_put_right(self, run: Observation) -> bool:
        """Says whether a run that ends well without this sign is right, or has merely changed.

        It is asked only where the header gives no `correct`.
        """
        return True


class Raises(Sign, frozen=True):
    """An exception ends the run, or is shown on the way. Each field that is given must match."""

    name: str | None
    message: str | None
    at: str | None

    def holds(self, run: Observation) -> bool:
        # A class alone is too little to tell the bug from an error in a library's clearing up.
        side_errors = run.side_errors if self.message else shown_errors(run)
        if self._is_in(run.exceptions) and self._is_at(run.traceback):
            return True
        return any(
            self._is_in(error.exceptions) and self._is_at(error.traceback) for error in side_errors
        )

    def is_put_right(self, run: Observation) -> bool:
        """An error that Python now only logs as a warning has not gone."""
        if not self.message:
            return True
        message = errors.folded(self.message)
        # The C++ log does not count, since it also has the errors that the script caught.
        warnings = [line for line in run.stderr.split("\n") if "warning" in line.lower()]
        return not any(message in errors.folded(warning_in(line)) for line in warnings)

    def _is_in(self, chain: tuple[Raised, ...]) -> bool:
        links = [link for outer in chain for link in (outer, *errors.unwrapped(outer))]
        if not self.message and self._is_only_a_lack(links):
            return False
        return any(self._has_class(link) and self._has_message(link) for link in links)

    def _is_only_a_lack(self, links: list[Raised]) -> bool:
        """Says whether a file or the network was missing, which `OSError` must not match."""
        for link in links:
            if lack := errors.lack_in(link):
                return not errors.is_named_by(lack, _last_name(self.name or ""))
        return False

    def _has_class(self, link: Raised) -> bool:
        """Says whether an exception is of the wanted class, or of a subclass.

        Only the last name counts: classes move between modules, and have public aliases.
        """
        return not self.name or _last_name(self.name) in map(_last_name, link.types)

    def _has_message(self, link: Raised) -> bool:
        said = errors.folded("\n".join(errors.lines_without_frames(link.message)))
        return errors.folded(self.message or "") in said

    def _is_at(self, traceback: str) -> bool:
        """Says whether a traceback passes through the statement `at`.

        Any line of a long statement will do, since Pythons disagree on which they quote.
        """
        if self.at is None:
            return True
        lines_of_statement = [errors.folded(line) for line in self.at.split("\n")]
        for frame in _QUOTED_LINE.finditer(traceback):
            quoted = errors.folded(frame["source"])
            if quoted in lines_of_statement or errors.folded(self.at) in quoted:
                return True
        return False


class DiesOf(Sign, frozen=True):
    """A signal ends the script or one of its child processes."""

    signal: str

    def holds(self, run: Observation) -> bool:
        return self.signal in (run.signal, *(error.signal for error in run.side_errors))


class Hangs(Sign, frozen=True):
    def holds(self, run: Observation) -> bool:
        return run.timed_out


class Completes(Sign, frozen=True):
    def holds(self, run: Observation) -> bool:
        return run.ran_to_end


class Prints(Sign, frozen=True):
    """A text stands on either stream."""

    text: str

    def holds(self, run: Observation) -> bool:
        for stream in _output(run):
            if self.text in stream or self.text in without_colour(stream):
                return True
        return dict(run.searched).get(self.text, False)

    def needs(self, recording: Recording) -> Recording:
        """Only the ends of a long output are kept, so the harness must search it as it comes."""
        return replace(recording, needles=(*recording.needles, self.text))

    def lingers(self, run: Observation) -> bool:
        """The text may be a warning that has been reworded.

        Other output is not searched so: the script's "has it: True" is no "has it: False".
        """
        may_be_a_warning = len(self.text.split()) >= _FEWEST_WORDS_OF_A_WARNING
        return may_be_a_warning and Warns(self.text).lingers(run)


class Warns(Prints, frozen=True):
    """A text stands on either stream, and is known to be a warning."""

    def lingers(self, run: Observation) -> bool:
        return any(resembles(self.text, warning) for warning in warnings_in(run))

    def is_put_right(self, run: Observation) -> bool:
        """Any other warning may be the same one in wholly new words."""
        return not warnings_in(run)


class Shows(Sign, frozen=True):
    """Values are printed, however they are spaced or rounded."""

    values: str

    def holds(self, run: Observation) -> bool:
        return printed_values.is_shown(self.values, _output(run))

    def lingers(self, run: Observation) -> bool:
        return self.holds(run)

    def is_put_right(self, run: Observation) -> bool:
        """Another value may be just as wrong."""
        return False


def signs_of(symptom: Symptom) -> Iterator[Sign]:
    """Yields the signs of a symptom.

    `differs`, `leaks` and `slower` have none. They take several runs: see `engine.measuring`.
    """
    if symptom.raises or (symptom.message and not symptom.ends_without_exception):
        yield Raises(symptom.raises, symptom.message, symptom.at)
    elif symptom.message:  # A crash or a hang has its message in the log.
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
    for values in symptom.shows:
        yield Shows(values)


def shows(run: Observation, symptom: Symptom) -> bool:
    """Says whether one run shows every sign of a symptom."""
    return not symptom.is_measured and all(sign.holds(run) for sign in signs_of(symptom))


def behaves(run: Observation, correct: Symptom | None) -> bool:
    """Says whether a run does what `correct` names, or with none, ends well and shows no error."""
    if correct is None:
        return run.ran_to_end and not shown_errors(run)
    # Right output followed by a crash is not right, unless `correct` names that ending.
    return (correct.names_a_failure or run.ran_to_end) and shows(run, correct)


def absence(run: Observation, symptom: Symptom, correct: Symptom | None) -> Cause | None:
    """Returns what a run that does not show the symptom proves.

    It is `CORRECT` where every wrong thing has gone and what the case wants is there. It is
    `CHANGED` where they have gone, and nothing says that the new behaviour is right. Otherwise the
    run proves nothing, and it is None.
    """
    wanted = set(signs_of(correct or Symptom()))
    wrong = [sign for sign in signs_of(symptom) if sign not in wanted]
    if not behaves(run, correct) or any(sign.lingers(run) for sign in wrong):
        return None
    if correct or all(sign.is_put_right(run) for sign in wrong):
        return Cause.CORRECT
    return Cause.CHANGED


def recording_for(header: Header) -> Recording:
    """Returns what the harness must observe for a script with this header to be judged."""
    symptom = header.symptom
    if symptom is None:
        recording = Recording(full_exit=True, values=True)
    else:
        recording = Recording(full_exit=_may_show_at_exit(symptom), values=bool(symptom.differs))
    for declared in (symptom, header.correct):
        for sign in signs_of(declared or Symptom()):
            recording = sign.needs(recording)
    return recording


def can_be_judged(run: Observation, header: Header) -> bool:
    """Says whether a run that was recorded for another header serves for this one.

    It does not if a new text might have been in the part of its output that was not kept.
    """
    if not run.truncated:
        return True
    searched = dict(run.searched)
    needles = recording_for(header).needles
    return all(text in searched or Prints(text).holds(run) for text in needles)


def warnings_in(run: Observation) -> list[str]:
    """Returns the texts of Python's warnings, and of TensorFlow's logged warnings and errors."""
    quiet = replace(run, stderr=errors.without_start_up_log(run.stderr))
    lines = without_colour("\n".join(_output(quiet))).split("\n")
    return [warning for warning in map(warning_in, lines) if warning]


def warning_in(line: str) -> str:
    """Returns the text of the warning that a line holds, or "" if it holds none."""
    warning = _WARNING.search(line)
    return warning[1] if warning else ""


def resembles(piece: str, text: str) -> bool:
    """Says whether `text` has at least half of the words of `piece`."""
    wanted, present = _words_in(piece), _words_in(text)
    return bool(wanted) and len(wanted & present) >= _SHARE_OF_WORDS_KEPT * len(wanted)


def _words_in(text: str) -> set[str]:
    return set(re.findall(r"[a-z]{3,}", text.lower()))


def _may_show_at_exit(symptom: Symptom) -> bool:
    if symptom.ends_without_exception:
        return True
    texts = [value for value in (*astuple(symptom), *symptom.shows) if isinstance(value, str)]
    return any(_OF_AN_EXIT.search(errors.folded(text)) for text in texts)


def _output(run: Observation) -> list[str]:
    """Returns both streams, less the source lines that a warning or a traceback quotes."""
    quoted = set(run.quoted)
    streams = []
    for stream in (run.stdout, run.stderr):
        streams.append("\n".join(line for line in stream.split("\n") if line not in quoted))
    return streams


def _last_name(dotted: str) -> str:
    return dotted.rpartition(".")[2]
