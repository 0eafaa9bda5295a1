"""Reads, matches and quotes errors.

`quote` gives an error's own words, for people. `signature` and `normalised` drop what differs between releases and
machines, and serve only for comparing.
"""

import ast
import re
from collections.abc import Iterable, Iterator
from typing import Literal

from runner.domain.observation import Observation, Raised, SideError
from runner.system.files import digest
from runner.system.syntax import parse_python
from runner.system.text import without_colour

Lack = Literal["network", "files", "memory"]

_FRAME = re.compile(r'\s*(File "[^"]*", line \d+|\S.*\.py:\d+ \S+|<[\w-]+>:\d+ \S+|relative to /)')
_REWRAPPED = re.compile(r"in (user|converted) code:|Traceback \(most recent call last\)")
_NAMED_ERROR = re.compile(
    r"\s*((?:\w+\.)*[A-Z]\w*(?:Error|Exception|Iteration|Interrupt))(?::\s*|$)(.*)"
)
_ANY_CLASS = re.compile(r"\s*((?:\w+\.)*[A-Z]\w*):\s*(.*)")
_PREAMBLE = re.compile(
    r"\s*(in (user|converted) code:|Graph execution error:|Detected at node .* defined at \(most recent call last\):"
    r"|Node: '.*'|\d+ root error\(s\) found\.|Traceback \(most recent call last\):|[~^ ]+|<stack traces unavailable>"
    r"|Exception encountered when calling .*|\d+ successful operations\.|\d+ derived errors ignored\.)\s*$"
)
_POSTSCRIPT = re.compile(
    r"\s*((Call a|A)rguments received|Function call stack:|Errors may have originated from|Original stack trace for"
    r"|The op is created at:|Input Source operations|Hint: If you want to see a list of allocated)"
)
_NODE_NOTES = re.compile(
    r"^\{\{function_node [^}]*\}\} ?|(?: \[\[[^\]]{0,500}\]\]| \[Op:__inference_[^\]]{0,300}\]){1,9}$|(?<=\]) name:$"
)

_LENGTH = 160
_OUTPUT = "output "
_PLACES = {
    "caught": "caught and printed",
    "recovered": "caught and printed",
    "thread": "in a thread",
    "child": "in a child process",
    "test": "in a test",
    "exit": "at exit",
    "finalizer": "in a finalizer",
}
_INCIDENTAL_DETAILS = [
    (re.compile(pattern), replacement)
    for pattern, replacement in (
        (r"\[\[(?:\{\{node |[Nn]ode:? ).{0,500}?\]\]|\[\[[\w/.-]{1,300}/_\d+\]\]", ""),
        (r"\[\[\w{0,200}PartitionedCall\w{0,9}\]\]|\{\{(function_)?node [^}]{0,300}\}\}", ""),
        (
            r"\(defined at [^)]{0,500}\)|\[_XlaMustCompile[^\]]{0,500}\]|\[Op:__inference_[^\]]{0,300}\]",
            "",
        ),
        (r"(?<=\]) name: ?\S*$|^\(\d+\) [A-Za-z_ ]{1,30}: ", ""),
        (r"\b0x[0-9a-fA-F]{6,}\b", "0x"),
        (r"(?<![\w/])(?:<\w+>|~)?(?:/[\w.@+-]+){2,}/([\w.@+-]+)|(?:<\w+>|~)/([\w.@+-]+)", r"\1\2"),
        (r"\b(?:__autograph_generated_file|tmp)[a-z0-9_]{8}\b", "tmp"),
        (r"\.(py|cc|h):\d+", r".\1"),
        (r"\b(__(?:inference|forward|backward)\w*?)_\d+\b", r"\1"),
        (r"\b([A-Za-z]\w*?)_\d+(?=[:/]\w)", r"\1"),
        (r"\b((?:layer|node|model) ['\"]?[A-Za-z]\w*?)_\d+\b|\b(keras_tensor)_\d+\b", r"\1\2"),
        (r"\bid=\d+,? ?", ""),
        (r"\btensorflow_core\b", "tensorflow"),
        (
            r"\b(?:tensorflow\.python\.keras|(?:tf_)?keras\.src|keras\.(?:api\.)?_(?:v2|tf_keras)\.keras)\b",
            "keras",
        ),
        (r"\._api\.v[12]\b", ""),
        (r"\b(?:\w+\.){1,8}(\w+\(\) (?:got|takes|missing))", r"\1"),
        (r"\.? Did you mean:? '\w+'\?", ""),
    )
]
_FATAL_LOG = re.compile(
    r"^(?:[\d :.-]{10,40}F |F\d{4} )[^\]\n]*\] (.*)|^(terminate called .*(?:\n +what\(\).*)?)",
    re.MULTILINE,
)
_START_UP_LOG = re.compile(
    r"^(?:(?:[\d :.-]{10,40}I |I\d{4} |.*(?:dso_loader|cuda_driver|cuda_platform|cuda_diagnostics)\.cc:"
    r"|To enable (?:them|the following)|WARNING: All log messages before absl|=== Source Location"
    r"|external/xla/.*cuda).*\n)",
    re.MULTILINE,
)
# The user's files have relative paths. Those of an environment and of the harness begin with a name in angle brackets.
_USERS_FILE = r'(?![</~]|\.tfmatrix/)([^"\n]+\.py)'
_SCRIPT_LINE = re.compile(rf'File "{_USERS_FILE}", line (\d+)')
_AT = re.compile(r"^\w+ at \S+\.py:\d+")
_LOG_LINE = re.compile(
    r"\d{4}-\d\d-\d\d [\d:.]+: [IWEF] |[IWEF]\d{4} |(WARNING|INFO)\b|Instructions for updating|To enable the"
    r"|=== Source Location|\s+\[\[\{\{node "
    r"|\S+:\d+: \w*Warning:"
)

_CLASS_NAME = r"(?:[A-Z_]\w{0,80})?(?:Error|Exception)|StopIteration|KeyboardInterrupt"
_WRAPPERS = re.compile(
    rf"""in\ (?:user|converted)\ code | Graph\ execution\ error | Detected\ at\ node.* | ^Node:.* | .*root\ error\(s\).*
    | Exception\ encountered\ when\ calling.* | Detected\ unsupported\ operations\ when\ trying\ to\ compile\ graph
    | Error\ in\ user-defined\ function\ passed\ to.*?iterator: | Internal\ error: | \b(?:{_CLASS_NAME}):
    | \b[A-Z_]{{6,30}}: | \b(?:Invalid\ argument|Not\ found|Failed\ precondition|Unimplemented): | <stack\ traces.*""",
    re.VERBOSE,
)
_DRIFTING = re.compile(
    r"""\{\{.*?\}\} | \[\[.*?\]\] | \[[^\[\]]*\] | \{[^{}]*\} | <[^<>\s][^<>]*> | \w*\([^(){}]*[\d=][^(){}]*\)
    | \bmodule\ '[\w.]+' | '\w*Tensor' | \(?\b(?:XLA_\w+|[CGT]PU)\b | \.\.\. | …""",
    re.VERBOSE,
)
_DRIFTING_WORD = re.compile(
    r"[/\\\[\]{}]|^\W*\d|[_:=.(-]\d|\.v\d|\._|\.src\.|\.python\.|__inference|__wrapped"
)
_CLAUSE_END = re.compile(r"(?<=\S)[.:;!?](?:\s|$)|\s[-:]\s|\0")
_FILLERS = frozenset(
    {
        "a",
        "an",
        "and",
        "at",
        "but",
        "for",
        "from",
        "got",
        "in",
        "is",
        "of",
        "on",
        "the",
        "to",
        "with",
    }
)
_MOST_WORDS = 14

_LACK_CLASSES: dict[Lack, tuple[str, ...]] = {
    "network": (
        "ConnectionError",
        "URLError",
        "gaierror",
        "herror",
        "MaxRetryError",
        "NewConnectionError",
    ),
    "files": ("FileNotFoundError",),
    "memory": ("MemoryError", "ResourceExhaustedError"),
}
_LACK_MESSAGES: dict[Lack, re.Pattern[str]] = {
    "network": re.compile(
        r"URL fetch failure|Network is unreachable|failure in name resolution|Name or service not known"
        r"|Connection refused|Could(n't| not) (resolve host|connect to)|Max retries exceeded"
    ),
    "files": re.compile(
        r"No such file or directory|File not found|No file or directory found|SavedModel file does not exist"
        r"|Could not find directory|Could not open '|Failed to find any matching files|No files matched pattern"
        r"|Read-only file system"
    ),
    "memory": re.compile(r"OOM when allocating|Unable to allocate \d|std::bad_alloc"),
}


def folded(text: str) -> str:
    return " ".join(without_colour(text).split())


def lines_without_frames(message: str) -> list[str]:
    """Drops a message's frames, since they quote source lines, in which the text of any symptom might stand."""
    kept = []
    frame_depth = None
    for line in without_colour(message).splitlines():
        depth = len(line) - len(line.lstrip())
        if _FRAME.match(line[:1000]):
            frame_depth = depth
        elif frame_depth is not None and depth > frame_depth and line.strip():
            continue
        else:
            frame_depth = None
            kept.append(line)
    return kept


def unwrapped(link: Raised) -> list[Raised]:
    """The exceptions that AutoGraph or `py_function` turned into this one's text, outermost first."""
    if not _REWRAPPED.search(link.message):
        return []
    lines = lines_without_frames(link.message)
    # Right after the frames stands the class, whatever it is called. Further on, only a telling name counts.
    first = next(
        (number for number, line in enumerate(lines) if line.strip() and not _PREAMBLE.match(line)),
        0,
    )
    matches = (
        (_ANY_CLASS if number == first else _NAMED_ERROR).match(line)
        for number, line in enumerate(lines)
    )
    named = [(number, found) for number, found in enumerate(matches) if found]
    return [
        Raised((found[1],), "\n".join([found[2], *lines[number + 1 :]]))
        for number, found in named[:20]
    ]


def innermost(outer: Raised) -> Raised:
    return [outer, *unwrapped(outer)][-1]


def essence(message: str) -> str:
    """A message on one line, without the frames, preambles and postscripts that TensorFlow and Keras add."""
    kept = []
    for line in lines_without_frames(message):
        if _POSTSCRIPT.match(line):
            break
        if not _PREAMBLE.match(line[:1000]):
            kept.append(line)
    return folded(" ".join(kept))


def script_lines(observation: Observation) -> list[int]:
    """The lines of the script's own file in the traceback, in its order."""
    frames = _SCRIPT_LINE.findall(observation.traceback)
    outermost = [file for file, _ in (frames[:1] if observation.exceptions else frames[-1:])]
    return [int(line) for file, line in frames if file in outermost]


def failing_place(observation: Observation) -> str:
    """The user's innermost frame, such as "src/model.py:12". Empty if the traceback has none."""
    frames = _SCRIPT_LINE.findall(observation.traceback)
    return ":".join(frames[-1 if observation.exceptions else 0]) if frames else ""


def failing_statement(source: str, observation: Observation) -> ast.stmt | None:
    """The top-level statement at which a run raised, crashed, hung or exited. Pythons disagree on the line in it."""
    lines = [observation.exited_at] if observation.exited_at else script_lines(observation)
    tree = parse_python(source) if lines else None
    if tree is None:
        return None
    # The log of a crash or a time-out has the innermost frame first, and a traceback has it last.
    line = lines[0] if observation.exceptions else lines[-1]
    return next((node for node in tree.body if node.lineno <= line <= (node.end_lineno or 0)), None)


def quote(observation: Observation) -> str:
    """How a run failed, on one line and in the error's own words. Empty if it did not, or if they were not kept."""
    # Earlier releases stored only the end of a long message. The signature then still has its start.
    if observation.exceptions and observation.exceptions[0].message.startswith("..."):
        return ""
    if observation.exceptions:
        return _quote_exception(observation.exceptions[0])
    if observation.signal and (fatal := _FATAL_LOG.findall(observation.stderr)):
        return f"{observation.signal}: {folded(''.join(fatal[-1]))}"
    shown = _shown_errors(observation)
    if observation.ran_to_end and shown and shown[0].exceptions:
        return f"{_quote_exception(shown[0].exceptions[0])} ({_PLACES[shown[0].place]})"
    if observation.exit_code and not (observation.signal or observation.timed_out or shown):
        last = (own_lines(observation.stderr) or observation.stdout.strip().splitlines())[-1:]
        return ": ".join([f"exit status {observation.exit_code}", *map(folded, last)])
    line = signature(observation)
    return line if is_for_people(line) else ""


def messages_in(signature: str, observation: Observation | None) -> list[str]:
    """The texts by which someone who has met this failure may look it up: its signature, and its exception."""
    texts = []
    if is_for_people(signature) and not (
        signature.startswith(("no end within", "exit status")) or _AT.search(signature)
    ):
        start, cut, _ = signature.partition("... (")
        texts.append(start.rpartition(" ")[0] if cut else start)
    if observation and observation.exceptions:
        texts.append(
            f"{observation.exceptions[0].name}: {essence(observation.exceptions[0].message)[:400]}"
        )
    return texts


def _quote_exception(outer: Raised) -> str:
    link = innermost(outer)
    text = _NODE_NOTES.sub("", essence(link.message))
    return f"{link.name}: {text}" if text else link.name


def _shown_errors(observation: Observation) -> list[SideError]:
    return [error for error in observation.side_errors if not error.in_library]


def signature(observation: Observation, stderr_counts: bool = False) -> str:
    """One line that is the same for one failure across releases and machines, and differs for different failures."""
    if observation.exceptions:
        return _of_exception(observation.exceptions[0], observation.traceback) + (
            f", then {observation.signal}" if observation.signal else ""
        )
    if observation.timed_out:
        return "no end within the time-out"
    if observation.signal:
        fatal = _FATAL_LOG.findall(observation.stderr)
        # The crash log lists the innermost frame first.
        place = _SCRIPT_LINE.search(observation.traceback)
        detail = (
            f": {normalised(''.join(fatal[-1]))}"
            if fatal
            else f" at {place[1]}:{place[2]}"
            if place
            else ""
        )
        return _shortened(observation.signal + detail)
    if observation.exit_code:
        return _shortened(
            ": ".join(
                filter(None, [f"exit status {observation.exit_code}", _last_words(observation)])
            )
        )
    if errors := _shown_errors(observation):
        return _of_side_error(errors[0])
    lines = observation.stdout.splitlines() + (
        own_lines(observation.stderr) if stderr_counts else []
    )
    return f"{_OUTPUT}{(observation.stdout_digest or digest(_normalised_output(lines)))[:8]}"


def without_start_up_log(stderr: str) -> str:
    """Drops TensorFlow's notes on the processor and on missing CUDA libraries, which every script gets."""
    return _START_UP_LOG.sub("", stderr)


def is_for_people(signature: str) -> bool:
    """False for the signature of a run that ends well, which is a hash of its output and serves only for grouping."""
    return not signature.startswith(_OUTPUT)


def printing(observation: Observation) -> str:
    last_line = folded(observation.stdout.strip().rpartition("\n")[2])[:120]
    return f'printing "{last_line}"' if last_line else "printing nothing"


def normalised(text: str) -> str:
    """Drops what differs between two sightings of one error. The outcome is for comparing, and is never quoted."""
    text = folded(text)
    for pattern, replacement in _INCIDENTAL_DETAILS:
        text = pattern.sub(replacement, text).strip()
    return folded(text).rstrip(" .:")


def _last_words(observation: Observation) -> str:
    """Why a script ended itself with a failure: the errors that it showed, its last line, or the line that exits."""
    if errors := _shown_errors(observation):
        return "; ".join(dict.fromkeys(map(_of_side_error, errors)))
    lines = own_lines(observation.stderr) or _normalised_output(observation.stdout.splitlines())
    places = _SCRIPT_LINE.findall(observation.traceback)
    return normalised(lines[-1]) if lines else f"at {':'.join(places[-1])}" if places else ""


def _of_side_error(error: SideError) -> str:
    what = _of_exception(error.exceptions[0], error.traceback) if error.exceptions else error.signal
    return f"{what} ({_PLACES[error.place]})"


def _of_exception(outer: Raised, traceback: str) -> str:
    link = innermost(outer)
    if text := normalised(essence(link.message)):
        return _shortened(f"{link.name}: {text}")
    places = _SCRIPT_LINE.findall(outer.message) or _SCRIPT_LINE.findall(traceback)
    places = re.findall(r"\b((?:repro|workaround)\.py):(\d+) ", outer.message) or places
    return f"{link.name} at {':'.join(places[-1])}" if places else link.name


def _shortened(text: str) -> str:
    return text if len(text) <= _LENGTH else f"{text[:_LENGTH].rstrip()}... ({digest(text)[:6]})"


def own_lines(stderr: str) -> list[str]:
    """The lines of standard error that are not TensorFlow's or Python's logging."""
    kept = []
    continues = False
    for line in stderr.splitlines():
        if line.strip() and not continues and not _LOG_LINE.match(line):
            kept.append(line)
        continues = (
            line.startswith(("Instructions for updating", "=== Source Location"))
            or "Warning: " in line
        )
    return kept


def _normalised_output(lines: list[str]) -> list[str]:
    """Normalises each line, and drops progress bars, which hold timings and differ between Keras versions."""
    progress = re.compile(r"\d+/\d+ (\[[=>.]+\]|━+|- \d+s)")
    plain = (without_colour(line).replace("\b", "") for line in lines)
    return [normalised(line) for line in plain if line.strip() and not progress.search(line)]


def stable_piece(lines: Iterable[str]) -> str | None:
    """The piece of an error that is likely to read the same in other releases: its first specific clause."""
    best = ""
    for piece in (piece for line in lines for piece in _pieces(line)):
        if piece.count(" ") >= 2 and len(piece) >= 18:
            return piece
        best = max(best, piece, key=len)
    return best if len(best) >= 4 else None


def _pieces(line: str) -> Iterator[str]:
    text = _DRIFTING.sub("\0", _WRAPPERS.sub("\0", line.strip()[:1000]))
    text = " ".join(
        "\0" if _DRIFTING_WORD.search(word) else word for word in text.replace("\0", " \0 ").split()
    )
    for clause in _CLAUSE_END.split(text):
        if clause.count("(") > clause.count(")"):
            before, _, after = clause.rpartition("(")
            yield _tidied(before)
            yield _tidied(after)
        else:
            yield _tidied(clause)


def _tidied(clause: str) -> str:
    words = clause.strip(" ,.:*").split()[:_MOST_WORDS]
    while words and (words[-1] in _FILLERS or not any(map(str.isalnum, words[-1]))):
        words.pop()
    while words and not any(map(str.isalnum, words[0])):
        del words[0]
    return " ".join(words).rstrip(",")


def lack_in(link: Raised) -> Lack | None:
    """Tells a failure for want of the network, a file or memory, which says nothing of TensorFlow, from any other."""
    if link.name == "BrokenPipeError":
        return None
    names = {dotted.rpartition(".")[2] for dotted in link.types}
    for lack, classes in _LACK_CLASSES.items():
        if names.intersection(classes) or _LACK_MESSAGES[lack].search(link.message):
            return lack
    return None


def is_named_by(lack: Lack, class_name: str) -> bool:
    """Whether a symptom that names this class is about the lack itself. `OSError` and `Exception` are not."""
    return class_name in _LACK_CLASSES[lack] or (
        lack == "network" and class_name.startswith("Connection")
    )
