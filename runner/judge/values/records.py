"""Makes the record of what a script wrote: from one run, with what further runs add, and cut down to be stored."""

import io
import re
import zipfile
import zlib
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from runner.domain.case import Script
from runner.domain.observation import Observation
from runner.domain.printed import PLACEHOLDER, STDERR, STDOUT, Print, Printed, Value, Writer
from runner.judge import errors
from runner.judge.values.prints import NUMBER, WORDS, briefly_spelled, compare_prints
from runner.system.text import without_colour

MOST_PRINTS = 2000
MOST_STORED_BYTES = 256 * 2**10
"""Of elements, and as much again of text."""
_LARGEST_TEXT_FILE = 64 * 2**10
_LARGEST_ARCHIVE = 16 * 2**20

_LOG_PREFIX = re.compile(
    r"^(?:\d{4}-\d\d-\d\d [\d:.]+: [IWEF] |[IWEF]\d{4} [\d:.]+ +\d+ )(\S+):(\d+)\] "
)
_REST_OF_THE_LOG = re.compile(
    r"WARNING: All log messages before absl|To enable (them|the following instructions)|=== Source Location"
    r"|external/\S+:\d+$|\s+\[\[.*(node |/_\d).*\]\]$|Skipping registering GPU|Your kernel may have been built"
    r"|INFO: (Created|Initialized) TensorFlow Lite|'\+ptx\d+' is not a recognized feature"
)
_WRITES_PAST_PYTHON = re.compile(
    rb"(?:\.print|Print|print_v2|write|system|[pP]open|fdopen|fileno)\(|subprocess|multiprocessing|ctypes|/dev/|stderr"
)
_KERAS_BAR = re.compile(r" *(\d+)/(\d+|Unknown)(?: \[[=>.]+\]| ━+)? (?:- )?(\d+s|ETA: |\d+:\d\d)")
_KERAS_TIMING = re.compile(r"(ETA: )?[\d:]+s?( \d+\w+/\w+)?|\d+\w+/\w+")
_TQDM_TIMING = re.compile(r"(?<=\[)[\d:]+(<[\d:?]+)?, +[\d.?]+\w*/\w+")
_ADDRESS = re.compile(
    r"(<(?:[\w.<>]+ object|function [\w.<>]+|generator object [\w.<>]+)) at 0x[0-9a-f]{8,15}[08]>"
)
_SAVED_MODEL = re.compile(r"(\.(keras|h5|hdf5|pb|tflite|index|data-\d+-of-\d+)|(^|/)checkpoint)$")
_LOADS_A_MODEL = re.compile(
    rb"load_model|load_weights|saved_model\.load|\.restore\(|Interpreter\(|TFSMLayer"
)


def printed_in(observation: Observation, script: Script) -> Printed:
    """The run's output, less what is known to say nothing of the script. `left_out` names each such thing."""
    printed = observation.printed or _of_plain_output(observation)
    code = b"\n".join(content for name, content in script.files if name.endswith(".py"))
    reader = _Reader(printed, code)
    prints = tuple(reader.prints())
    text = "\n".join(one.text for one in prints)
    return replace(
        printed,
        prints=prints,
        cell_names={
            name: spelling
            for name, spelling in printed.cell_names.items()
            if spelling and spelling in text
        },
        temporary_names=(),
        left_out=tuple(sorted(reader.left_out)),
    )


def with_repeats(first: Printed, repeats: Sequence[Printed], watched: Printed) -> Printed:
    """Marks what does not repeat. `repeats` ran on one fixed clock, and `watched` on another, with its operations seen.

    A print follows the clock only if it changes from clock to clock and with nothing else.
    """
    prints, origins = [], [one.origin for one in first.prints]
    counterparts = [_counterparts(first, other) for other in (watched, *repeats)]
    last = watched.prints[-1].computation if watched.prints else None
    for one, seen, fixed, *others in zip(first.prints, *counterparts, strict=True):
        one = replace(one, computation=seen.computation if seen else last or one.computation)
        changed = _changed_items(one, fixed)
        is_steady_on_one_clock = not any(_changed_items(fixed or one, other) for other in others)
        if (
            fixed
            and seen
            and changed
            and is_steady_on_one_clock
            and _follow_the_clock(changed, fixed, seen)
        ):
            prints.append(replace(one, at_fixed_clock=replace(fixed, computation=one.computation)))
        else:
            changed = changed.union(*(_changed_items(one, other) for other in others))
            prints.append(replace(one, varying=_marks(one, changed)))
    return replace(
        first,
        prints=tuple(prints),
        inspected=True,
        lines_vary=any([one.origin for one in other.prints] != origins for other in repeats),
        eager_draws=watched.eager_draws,
        draws_in_graph=watched.draws_in_graph,
        unseeded=watched.unseeded,
    )


def with_other_draws(record: Printed, other: Printed) -> Printed:
    """Marks what changes when the script is given other random numbers."""
    changes = zip(record.prints, _changes(record, other), strict=True)
    return replace(
        record, prints=tuple(replace(one, drawn=_marks(one, changed)) for one, changed in changes)
    )


def with_graph_draws(record: Printed, read: Printed) -> Printed:
    """`read` is a run in which the draws of graphs were read too. It counts only if that changed no value."""
    if read.draws_in_graph or any(_changes(record, read)):
        return record
    return replace(record, eager_draws=read.eager_draws, draws_in_graph=False)


def with_tf32_off(record: Printed, exact: Printed) -> Printed:
    """Keeps the prints of `exact` where TF32 is the one thing that can have changed them."""
    if record.lines_vary or any(one.varying for one in record.prints):
        return record
    prints = []
    for one, other in zip(_counterparts(exact, record), exact.prints, strict=True):
        if one:
            other = replace(other, computation=one.computation, drawn=one.drawn)
            other = replace(other, at_fixed_clock=other if one.at_fixed_clock else None)
        prints.append(other)
    return record if tuple(prints) == record.prints else replace(record, without_tf32=tuple(prints))


def for_storing(printed: Printed) -> Printed:
    """Values past the limit keep only their checksum."""
    prints, exact = _stored(printed.prints), _stored(printed.without_tf32)
    is_cut = len(prints) < len(printed.prints) or len(exact) < len(printed.without_tf32)
    return replace(
        printed, prints=prints, without_tf32=exact, cut_short=printed.cut_short or is_cut
    )


class _Reader:
    """Goes through a run's output once, and notes what it leaves out."""

    def __init__(self, printed: Printed, code: bytes) -> None:
        self.left_out: set[str] = set()
        self._printed = printed
        self._writes_past_python = bool(_WRITES_PAST_PYTHON.search(code))
        self._loads_a_model = bool(_LOADS_A_MODEL.search(code))
        output = "\n".join(one.text + one.stream for one in printed.prints if one.writer != "log")
        self._temporary_names = [name for name in printed.temporary_names if name in output]

    def prints(self) -> Iterator[Print]:
        files, is_in_log = [], False
        for one in self._printed.prints:
            is_in_log = self._is_log(one, is_in_log)
            if is_in_log:
                if errors.without_start_up_log(one.text):
                    self.left_out.add("the libraries' logs and warnings")
            elif one.stream not in (STDOUT, STDERR):
                files.append(one)
            elif line := self._without_progress(one):
                text = self._steady(self._without_log_prefix(line))
                yield replace(line, text=text, values=tuple(map(briefly_spelled, line.values)))
        for file in sorted(files, key=lambda one: self._without_temporary_names(one.stream)):
            yield from self._contents(file)

    def _is_log(self, one: Print, follows_log: bool) -> bool:
        """TensorFlow's C++ log is known by its prefix. `logging_ops.cc` logs only what the script asks it to."""
        if one.writer != "unknown" or one.stream != STDERR:
            return one.writer == "log"
        if prefix := _LOG_PREFIX.match(one.text):
            return not prefix[1].endswith("logging_ops.cc")
        goes_on = follows_log and (not self._writes_past_python or not one.text.strip())
        return goes_on or bool(_REST_OF_THE_LOG.match(one.text))

    def _without_progress(self, one: Print) -> Print | None:
        """A progress bar counts with the steps and the figures of its last state. The others depend on the clock."""
        if one.writer == "script" or one.values:
            return one
        state = without_colour(one.text).replace("\b", "").rstrip().rpartition("\r")[2]
        if bar := _KERAS_BAR.match(state):
            parts = [part.strip() for part in state[bar.start(3) :].split(" - ")]
            figures = sorted(part for part in parts if not _KERAS_TIMING.fullmatch(part))
            text = " - ".join([f"{bar[1]}/{bar[2]}", *figures]) + "\n"
        elif "\r" in one.text and _TQDM_TIMING.search(state):
            text = _TQDM_TIMING.sub("", state) + "\n"
        else:
            return one
        self.left_out.add("the timings and drawing of progress bars")
        return replace(one, text=text, writer="library") if one.text.endswith("\n") else None

    def _without_log_prefix(self, one: Print) -> str:
        """absl begins a line with the time, the thread, and the very line that logs it."""
        prefix = _LOG_PREFIX.match(one.text)
        if not prefix or (
            one.line and prefix[2] != str(one.line) and not prefix[1].endswith("logging_ops.cc")
        ):
            return one.text
        self.left_out.add("the time stamps of its log")
        return one.text[prefix.end() :]

    def _steady(self, text: str) -> str:
        text, addresses = _ADDRESS.subn(r"\1>", text)
        if addresses:
            self.left_out.add("addresses")
        steady = self._without_temporary_names(text)
        if steady != text:
            self.left_out.add("temporary names")
        return steady

    def _without_temporary_names(self, text: str) -> str:
        for number, name in enumerate(self._temporary_names, start=1):
            text = text.replace(name, f"<random_{number}>")
        return text

    def _contents(self, file: Print) -> Iterator[Print]:
        """A file's arrays or its lines. Of any other file, only the checksum is compared."""
        (content,) = file.values
        is_scratch = file.stream.startswith("<tmp>")
        writer: Writer = "library" if is_scratch and not file.line else "script"
        file = replace(file, stream=self._steady(file.stream), writer=writer)
        arrays = _arrays_in(file.stream, content.data) if content.data else []
        text = _text_of(content.data)
        if self._loads_a_model and _SAVED_MODEL.search(file.stream):
            self.left_out.add("the files of models that it saves and loads again")
        elif is_scratch and not file.line and not (arrays or text):
            self.left_out.add("binary files in the temporary folder")
        elif content.data == b"":
            yield replace(file, text="", values=())
        elif arrays:
            yield replace(file, text=PLACEHOLDER * len(arrays), values=tuple(arrays))
        elif text:
            yield from (
                replace(file, text=self._steady(line), values=())
                for line in text.splitlines(keepends=True)
            )
        else:
            yield replace(file, values=(replace(content, data=None),))


def _of_plain_output(observation: Observation) -> Printed:
    """For a run that was not asked to record its values."""
    streams = ((STDOUT, observation.stdout), (STDERR, observation.stderr))
    lines = [
        Print(0, line, stream=name, writer="unknown")
        for name, text in streams
        for line in text.splitlines(True)
    ]
    return Printed(tuple(lines), cut_short=observation.truncated, whole=True)


def _text_of(content: bytes | None) -> str:
    try:
        text = content.decode() if content and len(content) <= _LARGEST_TEXT_FILE else ""
    except UnicodeError:
        return ""
    return "" if re.search(f"[\0-\x08{PLACEHOLDER}]", text) else text


def _arrays_in(name: str, content: bytes) -> list[Value]:
    """Those of a file from `np.save` or `np.savez`, or of a large table of numbers. The file may come from anyone."""
    is_table = len(content) > _LARGEST_TEXT_FILE and re.fullmatch(rb"[\d\s,.e+nainf-]*", content)
    if not (is_table or name.endswith((".npy", ".npz"))):
        return []
    import numpy as np  # It is slow to import.

    spelling = ""
    try:
        if is_table:
            text = content.decode()
            arrays = {"": np.array(NUMBER.findall(text), dtype=float)}
            spelling = (
                f"table_{zlib.crc32(NUMBER.sub('', text).encode())}…{zlib.crc32(content):010}"
            )
        elif name.endswith(".npy"):
            arrays = {"": np.lib.format.read_array(io.BytesIO(content))}
        elif (
            sum(member.file_size for member in zipfile.ZipFile(io.BytesIO(content)).filelist)
            <= _LARGEST_ARCHIVE
        ):
            arrays = {f"[{key!r}]": array for key, array in np.load(io.BytesIO(content)).items()}
        else:
            return []
    except Exception:  # NumPy and zipfile raise a dozen classes for a damaged file.
        return []
    if not all(
        isinstance(one, np.ndarray) and one.dtype.kind in "biufc" for one in arrays.values()
    ):
        return []
    dtypes = {path: "float" if is_table else one.dtype.name for path, one in arrays.items()}
    data = {path: one.astype(one.dtype.name).tobytes() for path, one in arrays.items()}
    return [
        Value(dtypes[p], one.shape, data[p], zlib.crc32(data[p]), p, spelling)
        for p, one in arrays.items()
    ]


def _counterparts(first: Printed, other: Printed) -> list[Print | None]:
    """For each print of `first`, the same print in `other`. None where its line did not print as often there."""
    by_origin = defaultdict(list)
    for one in reversed(other.prints):
        by_origin[one.origin].append(one)
    paired = {
        origin
        for origin, count in Counter(one.origin for one in first.prints).items()
        if count == len(by_origin[origin])
    }
    return [by_origin[one.origin].pop() if one.origin in paired else None for one in first.prints]


def _changes(record: Printed, other: Printed) -> list[set[int]]:
    """`other` ran on the fixed clock."""
    pairs = zip(record.prints, _counterparts(record, other), strict=True)
    return [_changed_items(one.at_fixed_clock or one, counterpart) for one, counterpart in pairs]


def _changed_items(one: Print, other: Print | None) -> set[int]:
    return (
        {place for place, found in compare_prints(one, other) if not found.agrees}
        if other
        else {WORDS}
    )


def _follow_the_clock(changed: set[int], on_one_clock: Print, on_another: Print) -> bool:
    """Where a date changes the words, the other items can no longer be told apart."""
    between_clocks = _changed_items(on_one_clock, on_another)
    return bool(between_clocks) and (WORDS in changed | between_clocks or changed <= between_clocks)


def _marks(one: Print, places: set[int]) -> tuple[int, ...]:
    """The numbers in a text share one place, since a part of a date or an identifier can repeat by chance."""
    return tuple(sorted({min(place, len(one.values) + 1) for place in places}))


def _stored(prints: Sequence[Print]) -> tuple[Print, ...]:
    room_for_text = room = MOST_STORED_BYTES
    kept: list[Print] = []

    def fitted(one: Print) -> Print:
        nonlocal room
        values = []
        for value in one.values:
            if value.data is not None and len(value.data) <= room:
                room -= len(value.data)
                values.append(value)
            else:
                values.append(replace(value, data=None))
        return replace(
            one,
            values=tuple(values),
            at_fixed_clock=one.at_fixed_clock and fitted(one.at_fixed_clock),
        )

    for one in prints[:MOST_PRINTS]:
        room_for_text -= len(one.text) + sum(
            len(value.text) + len(value.path) for value in one.values
        )
        if room_for_text < 0:
            break
        kept.append(fitted(one))
    return tuple(kept)
