"""One line for each way of failing: the same across releases and machines, and different for different failures."""

import re

from runner.judge import messages
from runner.model.observation import Observation, Raised, SideError
from runner.system.files import digest
from runner.system.text import without_colour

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
        (r"\(defined at [^)]{0,500}\)|\[_XlaMustCompile[^\]]{0,500}\]|\[Op:__inference_[^\]]{0,300}\]", ""),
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
        (r"\b(?:tensorflow\.python\.keras|(?:tf_)?keras\.src|keras\.(?:api\.)?_(?:v2|tf_keras)\.keras)\b", "keras"),
        (r"\._api\.v[12]\b", ""),
        (r"\b(?:\w+\.){1,8}(\w+\(\) (?:got|takes|missing))", r"\1"),
        (r"\.? Did you mean:? '\w+'\?", ""),
    )
]
_FATAL_LOG = re.compile(
    r"^(?:[\d :.-]{10,40}F |F\d{4} )[^\]\n]*\] (.*)|^(terminate called .*(?:\n +what\(\).*)?)", re.MULTILINE
)
_START_UP_LOG = re.compile(
    r"^(?:(?:[\d :.-]{10,40}I |I\d{4} |.*(?:dso_loader|cuda_driver|cuda_platform|cuda_diagnostics)\.cc:"
    r"|To enable (?:them|the following)|WARNING: All log messages before absl|=== Source Location"
    r"|external/xla/.*cuda).*\n)",
    re.MULTILINE,
)
_SCRIPT_LINE = re.compile(r'File "[^"\n]*\b((?:repro|workaround)\.py)", line (\d+)')
_LOG_LINE = re.compile(
    r"\d{4}-\d\d-\d\d [\d:.]+: [IWEF] |[IWEF]\d{4} |(WARNING|INFO)\b|Instructions for updating|To enable the"
    r"|=== Source Location|\s+\[\[\{\{node "
    r"|\S+:\d+: \w*Warning:"
)


def script_lines(observation: Observation) -> list[int]:
    """The script's lines in the traceback, in its order."""
    return [int(line) for _, line in _SCRIPT_LINE.findall(observation.traceback)]


def signature(observation: Observation, stderr_counts: bool = False) -> str:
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
        detail = f": {normalised(''.join(fatal[-1]))}" if fatal else f" at {place[1]}:{place[2]}" if place else ""
        return _shortened(observation.signal + detail)
    if observation.exit_code:
        return _shortened(": ".join(filter(None, [f"exit status {observation.exit_code}", _last_words(observation)])))
    if errors := [error for error in observation.side_errors if not error.in_library]:
        return _of_side_error(errors[0])
    lines = observation.stdout.splitlines() + (own_lines(observation.stderr) if stderr_counts else [])
    return f"{_OUTPUT}{(observation.stdout_digest or digest(normalised_output(lines)))[:8]}"


def without_start_up_log(stderr: str) -> str:
    """TensorFlow's notes on the processor and on missing CUDA libraries, which are the same for every script."""
    return _START_UP_LOG.sub("", stderr)


def is_for_people(signature: str) -> bool:
    """That of a run which ends well is a hash of its output, and is only for grouping."""
    return not signature.startswith(_OUTPUT)


def printing(observation: Observation) -> str:
    last_line = normalised(observation.stdout.strip().rpartition("\n")[2])[:120]
    return f'printing "{last_line}"' if last_line else "printing nothing"


def normalised(text: str) -> str:
    text = messages.folded(text)
    for pattern, replacement in _INCIDENTAL_DETAILS:
        text = pattern.sub(replacement, text).strip()
    return messages.folded(text).rstrip(" .:")


def _last_words(observation: Observation) -> str:
    """Why a script ended itself with a failure: the errors that it showed, its last line, or the line that exits."""
    if errors := [error for error in observation.side_errors if not error.in_library]:
        return "; ".join(dict.fromkeys(map(_of_side_error, errors)))
    lines = own_lines(observation.stderr) or normalised_output(observation.stdout.splitlines())
    places = _SCRIPT_LINE.findall(observation.traceback)
    return normalised(lines[-1]) if lines else f"at {':'.join(places[-1])}" if places else ""


def _of_side_error(error: SideError) -> str:
    what = _of_exception(error.exceptions[0], error.traceback) if error.exceptions else error.signal
    return f"{what} ({_PLACES[error.place]})"


def _of_exception(outer: Raised, traceback: str) -> str:
    link = [outer, *messages.unwrapped(outer)][-1]
    if text := normalised(messages.essence(link.message)):
        return _shortened(f"{link.name}: {text}")
    places = _SCRIPT_LINE.findall(outer.message) or _SCRIPT_LINE.findall(traceback)
    places = re.findall(r"\b((?:repro|workaround)\.py):(\d+) ", outer.message) or places
    return f"{link.name} at {':'.join(places[-1])}" if places else link.name


def _shortened(text: str) -> str:
    return text if len(text) <= _LENGTH else f"{text[:_LENGTH].rstrip()}... ({digest(text)[:6]})"


def own_lines(stderr: str) -> list[str]:
    """Less TensorFlow's and Python's logging."""
    kept = []
    continues = False
    for line in stderr.splitlines():
        if line.strip() and not continues and not _LOG_LINE.match(line):
            kept.append(line)
        continues = line.startswith(("Instructions for updating", "=== Source Location")) or "Warning: " in line
    return kept


def normalised_output(lines: list[str]) -> list[str]:
    """Progress bars hold timings, and differ between Keras versions."""
    progress = re.compile(r"\d+/\d+ (\[[=>.]+\]|━+|- \d+s)")
    plain = (without_colour(line).replace("\b", "") for line in lines)
    return [normalised(line) for line in plain if line.strip() and not progress.search(line)]
