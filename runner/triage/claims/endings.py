"""Claims about how a script ends: an error, a crash or a hang, an error that is missing, and a warning."""

import ast
import re
from collections.abc import Iterable
from functools import cached_property
from itertools import dropwhile, takewhile

from msgspec.structs import replace

from runner.domain.observation import Observation, Raised
from runner.domain.symptom import Symptom
from runner.intake.candidates import Program
from runner.intake.needs import needs_shown
from runner.judge import errors, symptoms
from runner.triage.claims import cues
from runner.triage.claims.account import TITLE
from runner.triage.claims.base import Claim, Finding, Trial, lines_of, own_output

_MISTAKES = (
    "NameError",
    "ImportError",
    "ModuleNotFoundError",
    "SyntaxError",
    "IndentationError",
    "EOFError",
)
_API_MOVED = cues.Cue(
    "has no attribute, unexpected keyword, unrecognized keyword*, positional argument*"
)
_LIBRARY_FRAME = re.compile(r'File "(?!<harness>)[^"\n]*/(\w+)\.py", line \d+,? in (\w+)')
_FILE_NAME = re.compile(r"\b[\w-]+(?=\.[a-z]\w{0,9}\b(?!/))")
_NO_KERNEL = ("NotFoundError", "UnimplementedError", "NotImplementedError", "InternalError")
_MOSTLY_WAITING = 0.3
_MOST_LINES_SHOWN = 12


class ErrorClaim(Claim):
    """What the claims about errors share: telling whether an error has to do with the report's subject."""

    @cached_property
    def subjects(self) -> set[str]:
        """The functions and classes that the script uses and the title names."""
        return _used_names(self.statements) & _telling_words(self.account.title)

    def is_related(self, run: Observation, more: Iterable[str] = ()) -> bool:
        """Whether the run's error names, or comes from, something that the title speaks of or that is in `more`."""
        said = _telling_words(errors.essence(errors.innermost(run.exceptions[0]).message))
        about = self.subjects.union(more)
        modules = _telling_words(
            " ".join(module for module, _ in _LIBRARY_FRAME.findall(run.traceback))
        )
        is_from_there = _functions_in(run) & about or modules & self.subjects
        return bool(is_from_there or said & (about | _telling_words(self.account.title)))

    def is_wanted(self, run: Observation) -> bool:
        """Whether the report quotes the run's error as the right one."""
        piece = symptom_of(run).message
        wanted = (one.symptom for one in self.account.wanted_failures if one.symptom.message)
        is_quoted = piece and " " in piece and self.account.quotes(piece, as_wanted=True)
        return bool(is_quoted) or any(symptoms.shows(run, symptom) for symptom in wanted)

    def as_correct(self, right: Observation, later: Iterable[Observation]) -> Symptom:
        """The error of a run that is right. It keeps its message only where another error could pass for it."""
        correct = Symptom(
            raises=symptom_of(right).raises, at=self.text_of(self.statement_at(right))
        )
        others = [run for run in later if run is not right and symptoms.shows(run, correct)]
        if all(run.exceptions and (self.is_related(run) or self.is_wanted(run)) for run in others):
            return correct
        return replace(correct, message=symptom_of(right).message)

    def error_for_a_crash(self, trial: Trial) -> Symptom | None:
        """A proper error is the fix for a crash if the statement that crashed raises it, and for a related reason."""
        crashed_at = self.statement_at(trial.seen)
        keywords = [
            node.arg or ""
            for node in ast.walk(crashed_at or ast.Pass())
            if isinstance(node, ast.keyword)
        ]
        about = _functions_in(trial.seen) | _telling_words(" ".join(keywords))
        for run in filter(_raises_properly, trial.later):
            # A crash on one of TensorFlow's own threads leaves no line. It is then enough that the output is the same.
            is_there = (
                self.statement_at(run) is crashed_at
                if crashed_at
                else run.stdout == trial.seen.stdout
            )
            # An operation that cannot be run at all fails in the same call, whatever it is given.
            is_a_check = symptom_of(run).raises not in _NO_KERNEL and self.is_related(run, about)
            if is_there and (self.is_wanted(run) or is_a_check):
                return self.as_correct(run, trial.later)
        return None

    def located(self, symptom: Symptom, trial: Trial) -> Symptom:
        """Scripts often end with a counter-example, which raises the same error once the bug is fixed."""
        own = self.statement_at(trial.seen)
        moved = [run for run in trial.later if symptoms.shows(run, symptom) and self.line_at(run)]
        if own and any(self.line_at(run) > lines_of(own)[-1] for run in moved):
            return replace(symptom, at=self.text_of(own))
        return symptom

    def is_said_to_work(self, statement: ast.stmt | None) -> bool:
        """Whether the comments on or just above a statement call it the working one."""
        if statement is None:
            return False
        lines = self.program.script.split("\n")
        above = takewhile(
            lambda line: line.lstrip().startswith("#"), reversed(lines[: statement.lineno - 1])
        )
        comments = " ".join(
            line.partition("#")[2]
            for line in (*above, *(lines[n - 1] for n in lines_of(statement)))
        )
        return cues.WORKS.within(comments) and not cues.DOES_NOT.within(comments)

    @property
    def title_misses_an_error(self) -> bool:
        title = self.account.title
        is_hinted = cues.NO_ERROR_IN_TITLE.within(title) or (
            cues.INVALID.within(title) and cues.SUCCEEDS.within(title)
        )
        return cues.NO_ERROR.within(title) or (is_hinted and not cues.OTHER_COMPLAINT.within(title))


class Stated(ErrorClaim):
    """The script's own header, or the user, gave the symptom."""

    is_known_anywhere = True

    def find(self, trial: Trial) -> Finding | None:
        symptom, correct = self.program.header.symptom, self.program.header.correct
        if symptom and symptom.signal and not correct:
            correct = self.error_for_a_crash(trial)
        return Finding(symptom=symptom, correct=correct)

    def looked_for(self) -> Finding | None:
        return Finding(symptom=self.program.header.symptom, correct=self.program.header.correct)


class QuotedError(ErrorClaim):
    """The run raises an error whose words, or whose class alone, the report gives."""

    is_known_anywhere = True

    def find(self, trial: Trial) -> Finding | None:
        if self._is_the_wished_one or not (found := self._quoted(trial.seen)):
            return None
        if trial.seen.ran_to_end and self._silent_handlers:
            return None  # They could swallow another error on a later release, so the rewritten program is tried.
        symptom, origin = found
        for run in filter(_raises_properly, trial.later):
            is_there = self.statement_at(run) is self.statement_at(trial.seen)
            if (
                is_there
                and not symptoms.shows(run, symptom)
                and self._is_the_better_error(run, trial.seen)
            ):
                return Finding(
                    symptom=symptom, correct=self.as_correct(run, trial.later), origin=origin
                )
        return Finding(symptom=self.located(symptom, trial), origin=origin)

    def looked_for(self) -> Finding | None:
        failure = max(self.account.failures, key=self.quotes_the_program, default=None)
        if failure is None or self._is_the_wished_one:
            return None
        return Finding(symptom=failure.symptom, origin=failure.source)

    def rewritten(self, trial: Trial) -> Program | None:
        """For a script that swallows the very error that its report quotes."""
        silent = [handler.body[0] for handler in self._silent_handlers]
        if not silent or self._is_the_wished_one or not self.account.failures:
            return None
        lines = self.program.script.split("\n")
        for first in sorted(silent, key=lambda node: -node.lineno):
            indent = lines[first.lineno - 1][: first.col_offset]
            lines.insert(first.lineno - 1, f"{indent}__import__('traceback').print_exc()")
        return _changed(
            self.program, lines, "made its `except` clauses print the error that they catch"
        )

    @cached_property
    def _silent_handlers(self) -> list[ast.ExceptHandler]:
        """The `except` clauses that may keep quiet about what they catch. One that guards an import is left alone."""
        nodes = (node for top in self.statements for node in ast.walk(top))
        handlers = [
            node
            for node in nodes
            if isinstance(node, ast.ExceptHandler) and node.body[0].lineno > node.lineno
        ]
        return [
            one for one in handlers if not _names(one) & set(_MISTAKES) and not _always_tells(one)
        ]

    @property
    def _is_the_wished_one(self) -> bool:
        """Beside a fatal signal or a missing error, a quoted one is what is wanted, unless another is called right."""
        names_another = any(one.symptom.message for one in self.account.wanted_failures)
        return self.account.names_a_signal or (self.title_misses_an_error and not names_another)

    def _quoted(self, seen: Observation) -> tuple[Symptom, str] | None:
        failures = [one for one in self.account.failures if symptoms.shows(seen, one.symptom)]
        failures = [one for one in failures if not self._is_about_another_name(one.symptom, seen)]
        if worded := next((one for one in failures if one.symptom.message), None):
            return worded.symptom, worded.source
        for chain in filter(
            None, (seen.exceptions, *(error.exceptions for error in seen.side_errors))
        ):
            own = _symptom_of(chain[0])
            if self._is_about_another_name(own, seen):
                continue
            if (
                own.message
                and own.message.count(" ") >= 2
                and (passage := self.account.quotes(own.message))
            ):
                return own, passage.source
        # A class alone says little, so it counts only where the report has no words for that class.
        with_words = {one.symptom.raises for one in self.account.failures if one.symptom.message}
        for one in failures:
            if one.symptom.raises not in with_words and (
                one.symptom.raises in _MISTAKES or not is_a_mistake(seen)
            ):
                return one.symptom, one.source
        return None

    def _is_about_another_name(self, symptom: Symptom, seen: Observation) -> bool:
        """Where the run misses a file or a library, the words round its name are the same for any other."""
        if not (symptom.message and seen.exceptions):
            return False
        message = errors.essence(errors.innermost(seen.exceptions[0]).message)
        names = _FILE_NAME.findall(message[:1000]) if cues.NOT_FOUND.within(symptom.message) else []
        return bool(names) and not self.account.quotes(names[0])

    def _is_the_better_error(self, run: Observation, seen: Observation) -> bool:
        name = symptom_of(run).raises
        named = [
            one.symptom.raises for one in self.account.wanted_failures if not one.symptom.message
        ]
        return self.is_wanted(run) or (
            name in named and name != symptom_of(seen).raises and self.is_related(run)
        )


class Crash(ErrorClaim):
    """The process dies of a signal, and the report names one or says that it crashes."""

    is_known_anywhere = True

    def find(self, trial: Trial) -> Finding | None:
        signal = trial.seen.signal or next(
            (error.signal for error in trial.seen.side_errors if error.signal), None
        )
        if signal in (None, "SIGKILL") or not (said := self.looked_for()):
            return None
        return Finding(
            symptom=Symptom(signal=signal),
            correct=self.error_for_a_crash(trial),
            origin=said.origin,
        )

    def looked_for(self) -> Finding | None:
        for signal, cue in cues.SIGNALS.items():
            if passage := self.account.tells_of(cue):
                return Finding(symptom=Symptom(signal=signal), origin=passage.source)
        passage = self.account.tells_of(cues.CRASHES)
        return Finding(symptom=None, origin=passage.source) if passage else None


class Hang(Claim):
    """The run meets its time-out, and the report says that it hangs."""

    def find(self, trial: Trial) -> Finding | None:
        # A long training run also meets the time-out. A deadlock does so without working.
        is_stuck = (
            trial.seen.cpu_seconds < _MOSTLY_WAITING * trial.seen.seconds
            or self.account.says(cues.ENDLESS)
        )
        return self.looked_for() if trial.seen.timed_out and is_stuck else None

    def looked_for(self) -> Finding | None:
        passage = self.account.tells_of(cues.HANGS)
        return Finding(symptom=Symptom(hangs=True), origin=passage.source) if passage else None


class UnquotedFailure(ErrorClaim):
    """The run raises, and the report only says that it fails. A script that comes with no report need not say so."""

    def find(self, trial: Trial) -> Finding | None:
        seen, account = trial.seen, self.account
        if not seen.exceptions or needs_shown(seen) or self.program.cut_short:
            return None
        if self.is_said_to_work(self.statement_at(seen)):
            return None
        # Where a report shows a fatal signal, a clean error is what it wants.
        if account.failures or self.title_misses_an_error or account.names_a_signal:
            return None
        symptom = self.located(symptom_of(seen), trial)
        # A script that uses a name which came later has no bug on the releases before that.
        contrast = (*trial.earlier, *(() if is_out_of_date(seen) else trial.later))
        if not account.has_prose and any(run.ran_to_end for run in contrast):
            return Finding(symptom=symptom, origin="the runs")
        is_own_check = symptom.raises == "AssertionError" and account.says(cues.IS_WRONG)
        origin = is_own_check or account.says(cues.FAILS)
        is_about_the_api = symptom.raises == "AttributeError" and seen.exceptions[
            0
        ].message.startswith("module ")
        if (
            not origin
            or is_a_mistake(seen)
            or ((trial.is_guess or is_about_the_api) and not self.is_related(seen))
        ):
            return None
        if is_own_check:
            symptom = replace(symptom, message=None)
        return Finding(symptom=symptom, origin=origin, is_assumed=True)


class MissingError(ErrorClaim):
    """The run ends well, and the report says that it should not."""

    def find(self, trial: Trial) -> Finding | None:
        seen = trial.seen
        if not (seen.ran_to_end and (origin := self._origin)):
            return None
        right = next(
            (run for run in filter(_raises_properly, trial.later) if self._is_the_missing_one(run)),
            None,
        )
        finding = Finding(
            symptom=self._symptom(seen),
            correct=self.as_correct(right, trial.later) if right else None,
        )
        # "It should raise or work" is also answered by other output, which is then for the claim about values.
        prints_otherwise = any(
            run.ran_to_end and own_output(run) != own_output(seen) for run in trial.later[:1]
        )
        if not right and (trial.is_guess or (origin != TITLE and prints_otherwise)):
            return None
        return replace(finding, origin=origin) if finding.symptom else None

    def rewritten(self, trial: Trial) -> Program | None:
        """Such reports often make the same call twice, and the one that rightly raises ends the script."""
        seen = trial.seen
        raising = next(
            (top for top in self.statements if self.line_at(seen) in lines_of(top)), None
        )
        is_named = any(symptoms.shows(seen, one.symptom) for one in self.account.errors)
        if not (self._origin == TITLE and is_named and isinstance(raising, ast.Expr | ast.Assign)):
            return None
        lost = {
            node.id
            for node in ast.walk(raising)
            if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)
        }
        dropped = [
            raising,
            *(top for top in self.statements if top.lineno > raising.lineno and lost & _names(top)),
        ]
        if not _used_names([raising]) & _used_names(
            top for top in self.statements if top not in dropped
        ):
            return None
        numbers = {number for top in dropped for number in lines_of(top)}
        lines = [
            f"# {line}" if n in numbers else line
            for n, line in enumerate(self.program.script.split("\n"), 1)
        ]
        note = f"commented out line {raising.lineno}, which raises the error that the report calls right"
        return _changed(self.program, lines, note)

    @property
    def _origin(self) -> str:
        if self.title_misses_an_error:
            return TITLE
        is_about_a_failure = self.account.failures and cues.FAILS.within(self.account.title)
        if self.is_raised_here or is_about_a_failure or self.account.tells_of(cues.CRASHES):
            return ""
        return self.account.says(cues.NO_ERROR)

    def _symptom(self, seen: Observation) -> Symptom | None:
        """A script that catches its errors ends well either way, so what it prints without one is the sign."""
        if not seen.side_errors:
            return Symptom(completes=True)
        links = [link for error in seen.side_errors for link in error.exceptions]
        pieces = [
            piece
            for link in links
            for piece in (link.name, errors.folded(link.message)[:24])
            if piece
        ]
        lines = [
            line.text
            for line in own_output(seen)
            if line.values and not any(p in line.text for p in pieces)
        ]
        return Symptom(completes=True, shows=tuple(lines[-_MOST_LINES_SHOWN:])) if lines else None

    def _is_the_missing_one(self, run: Observation) -> bool:
        """It must come from the one call in question. With several, the others may still pass in silence."""
        calls = [
            top
            for top in self.statements
            if self._calls_a_subject(top) and not self.is_said_to_work(top)
        ]
        quoted = [one.symptom for one in self.account.errors]
        if len(calls) > 1:
            return False
        if self.is_wanted(run) or any(
            symptom.message and symptoms.shows(run, symptom) for symptom in quoted
        ):
            return True
        classes = [Symptom(raises=symptom.raises) for symptom in quoted if symptom.raises]
        if classes and not any(symptoms.shows(run, symptom) for symptom in classes):
            return False
        # Where the title names no call, the one in question is the script's last.
        in_question = calls or [top for top in self.statements if _used_names([top])][-1:]
        return all(top.lineno <= self.line_at(run) for top in in_question) and self.is_related(run)

    def _calls_a_subject(self, statement: ast.stmt) -> bool:
        if isinstance(statement, ast.FunctionDef | ast.ClassDef):
            return False
        return bool(_used_names([statement]) & self._main_subjects)

    @cached_property
    def _main_subjects(self) -> set[str]:
        """A title names the functions at fault first, and then what they were given."""
        words = [
            word
            for text in self.account.title.split()
            for word in sorted(_telling_words(text)) or [text]
        ]
        rest = list(dropwhile(lambda word: word not in self.subjects, words))
        return set(takewhile(lambda word: word in self.subjects or word in ("and", "or"), rest))


class Warned(Claim):
    """The run logs a warning that the report quotes and is about. TensorFlow also logs some errors that it catches."""

    is_known_anywhere = True

    def find(self, trial: Trial) -> Finding | None:
        logged = [errors.folded(warning) for warning in symptoms.warnings_in(trial.seen)]
        own = (errors.stable_piece([warning]) or "" for warning in logged)
        in_title = [
            (piece, TITLE)
            for piece in own
            if " " in piece and piece in errors.folded(self.account.title)
        ]
        raised = errors.folded(" ".join(link.message for link in trial.seen.exceptions))
        for piece, origin in in_title + self._pieces():
            # A kernel that fails logs its error and raises it too, and then the error is the bug.
            if any(piece in warning for warning in logged) and (
                self._is_about_a_warning or piece not in raised
            ):
                symptom = Symptom(warns=piece)
                newest = next((run for run in trial.later if run.ran_to_end), None)
                is_quiet = newest and all(
                    self._is_old(one, logged, piece) for one in symptoms.warnings_in(newest)
                )
                return Finding(
                    symptom=symptom,
                    correct=Symptom(completes=True) if is_quiet else None,
                    origin=origin,
                )
        return None

    def looked_for(self) -> Finding | None:
        pieces = self._pieces() if self._is_about_a_warning else []
        return Finding(symptom=Symptom(warns=pieces[0][0]), origin=pieces[0][1]) if pieces else None

    @property
    def _is_about_a_warning(self) -> bool:
        return cues.WARNS.within(self.account.title) or bool(
            not self.account.title and self.account.says(cues.WARNS)
        )

    def _pieces(self) -> list[tuple[str, str]]:
        account = self.account
        if not self._is_about_a_warning:
            failures = account.failures[:1] if cues.FAILS.within(account.title) else []
            return [
                (text, one.source)
                for one in failures
                if (text := one.symptom.message or "").count(" ") >= 3
            ]
        texts = (
            (symptoms.warning_in(one.text), one.source)
            for one in account.passages
            if not one.is_wanted
        )
        pieces = {
            piece: source
            for text, source in texts
            if " " in (piece := errors.stable_piece([text]) or "")
        }
        # A log is full of other warnings, so with several, the title must say which it means.
        named = _telling_words(account.title) - {"warning", "warnings"}
        return [
            (piece, source)
            for piece, source in pieces.items()
            if len(pieces) == 1 or named & _telling_words(piece)
        ]

    @staticmethod
    def _is_old(warning: str, logged: list[str], piece: str) -> bool:
        """Whether another warning was there before, and so cannot be the reported one in new words."""
        return any(piece not in old and symptoms.resembles(warning, old) for old in logged)


def symptom_of(run: Observation) -> Symptom:
    """The error that ended the run, in the words that are likely to be the same on other releases."""
    return _symptom_of(run.exceptions[0])


def is_a_mistake(run: Observation) -> bool:
    """Whether the run failed for a reason of ours or of the script's, and so before it could show any bug."""
    return bool(needs_shown(run)) or (bool(run.exceptions) and symptom_of(run).raises in _MISTAKES)


def is_out_of_date(run: Observation) -> bool:
    """Whether the run failed on a name or an argument that its release does not have."""
    return is_a_mistake(run) or any(
        _API_MOVED.within(errors.essence(link.message)) for link in run.exceptions[:1]
    )


def _raises_properly(run: Observation) -> bool:
    return bool(run.exceptions) and not run.signal and not is_out_of_date(run)


def _symptom_of(outer: Raised) -> Symptom:
    error = errors.innermost(outer)
    return Symptom(
        raises=error.name,
        message=errors.stable_piece(errors.lines_without_frames(error.message)[:40]),
    )


def _always_tells(handler: ast.ExceptHandler) -> bool:
    for statement in handler.body:
        is_conditional = any(isinstance(node, ast.If | ast.IfExp) for node in ast.walk(statement))
        tells = (
            isinstance(statement, ast.Raise)
            or handler.name in _names(statement)
            or "print_exc" in ast.dump(statement)
        )
        if tells and not is_conditional:
            return True
    return False


def _changed(program: Program, lines: list[str], note: str) -> Program:
    return replace(program, script="\n".join(lines), notes=(*program.notes, note))


def _telling_words(text: str) -> set[str]:
    """In lower case and with no underscores, so that `max_pool` and `MaxPool` are one word."""
    words = {
        word.lower().replace("_", "") for word in re.findall(r"[^\W\d_](?:\w(?<!__))*", text[:5000])
    }
    return {word for word in words if len(word) >= 3 and not cues.COMMON_WORD.opens(word)}


def _functions_in(run: Observation) -> set[str]:
    return _telling_words(
        " ".join(function for _, function in _LIBRARY_FRAME.findall(run.traceback))
    )


def _names(root: ast.AST) -> set[str]:
    return {node.id for node in ast.walk(root) if isinstance(node, ast.Name)}


def _used_names(statements: Iterable[ast.stmt]) -> set[str]:
    """What the statements call, or hand to `tf.function`."""
    calls = [
        node
        for statement in statements
        for node in ast.walk(statement)
        if isinstance(node, ast.Call)
    ]
    called = [getattr(call.func, "attr", getattr(call.func, "id", "")) for call in calls]
    wrapped = [_names(call) for call, name in zip(calls, called, strict=True) if name == "function"]
    return {word for name in set(called).union(*wrapped) for word in _telling_words(name)}
