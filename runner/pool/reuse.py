"""Decides whether an earlier run may stand for a new one, and keeps its line numbers true when it does."""

import ast
import os
import re
from collections.abc import Callable, Iterator
from functools import lru_cache

from msgspec.structs import replace

from runner.domain.case import OUR_FOLDER, Script
from runner.domain.observation import Observation
from runner.domain.printed import Print
from runner.domain.run import Run
from runner.store.observations import Record
from runner.system.syntax import parse_python

_SETTINGS_FILES = (".json", ".yaml", ".yml", ".toml", ".ini", ".cfg", ".gin", ".pbtxt", ".config")
_LARGEST_SEARCHED = 2**20
_ABSOLUTE_PATH = re.compile(r"(?<![\w.:/})*-])/[^\s\"'`,;:=<>|()\0]+")
_OF_THE_SYSTEM = re.compile(
    r"/+((proc|sys|dev|etc|usr|s?bin|lib\w*|System|Library)(/.*)?|tmp/*|\.*/*)"
)


def serves(record: Record, run: Run, *, may_fork: bool) -> bool:
    """Whether a record of the same script, cell and machine was made in a way that answers `run`."""
    observation = record.observation
    was_quick = observation.seconds <= run.timeout or record.timeout <= run.timeout
    in_time = record.timeout >= run.timeout if observation.timed_out else was_quick
    right_start = observation.process == "fresh" or may_fork
    was_quiet = record.alone or not run.alone
    return in_time and right_start and was_quiet and record.recording.covers(run.recording)


def names_outside_files(run: Run) -> bool:
    """Whether a native run is told of a file on this machine, which may change unseen.

    The harness notices what Python opens. TensorFlow and h5py open files from C, so the paths are looked for too: in
    the arguments, the variables, the strings of the code, and settings files.
    """
    header = run.script.header
    given = [*header.args, *(value for _, value in run.cell.variant.env + header.env)]
    paths = {path for text in given for path in _paths_in(text)}
    for name, content in run.script.files:
        if len(content) <= _LARGEST_SEARCHED and not name.startswith(f"{OUR_FOLDER}/"):
            paths |= _paths_in_file(name, content)
    return any(map(os.path.exists, paths))


@lru_cache(maxsize=4096)
def _paths_in_file(name: str, content: bytes) -> frozenset[str]:
    if name.endswith(_SETTINGS_FILES):
        return frozenset(_paths_in(content.decode(errors="replace")))
    tree = (
        parse_python(content)
        if name.endswith(".py") and re.search(rb"[\"' =]/\w", content)
        else None
    )
    nodes = list(ast.walk(tree)) if tree else []
    docstrings = {node.value for node in nodes if isinstance(node, ast.Expr)}
    constants = (
        node.value for node in nodes if isinstance(node, ast.Constant) and node not in docstrings
    )
    return frozenset(
        path for text in constants if isinstance(text, str) for path in _paths_in(text)
    )


def _paths_in(text: str) -> Iterator[str]:
    """A pattern such as `/data/*.tfrecord` stands for its folder."""
    for path in [*_ABSOLUTE_PATH.findall(text), *([text] if text.startswith("/") else [])]:
        fixed = re.sub(r"[^/]*[*?{%\[].*", "", path)
        if not _OF_THE_SYSTEM.fullmatch(fixed):
            yield fixed


def as_kept(observation: Observation, script: Script) -> Observation:
    """The cache counts a script's lines as if the header came last, so that a longer header needs no new run."""
    places = {line: place for place, line in enumerate(_code_first(script), 1)}
    return _renumbered(observation, script, lambda line: places.get(line, line))


def as_run(observation: Observation, script: Script) -> Observation:
    """A kept observation, with the line numbers that the script has now."""
    lines = dict(enumerate(_code_first(script), 1))
    return _renumbered(observation, script, lambda place: lines.get(place, place))


def _code_first(script: Script) -> list[int]:
    lines = range(1, script.source.count(b"\n") + 2) if script.lines_not_run else ()
    return sorted(lines, key=set(script.lines_not_run).__contains__)


def _renumbered(observation: Observation, script: Script, new: Callable[[int], int]) -> Observation:
    if not script.lines_not_run:
        return observation
    place = re.compile(rf'((?<![\w/]){re.escape(script.file_name)}(?:", line |:))([1-9]\d{{0,8}})')

    def moved(one: Print) -> Print:
        at_fixed_clock = one.at_fixed_clock and moved(one.at_fixed_clock)
        return one if one.file else replace(one, line=new(one.line), at_fixed_clock=at_fixed_clock)

    changed = observation.with_text_changed(
        lambda text: place.sub(lambda at: f"{at[1]}{new(int(at[2]))}", text)
    )
    printed = changed.printed and replace(
        changed.printed, prints=tuple(map(moved, changed.printed.prints))
    )
    branches = tuple((new(line), outcome) for line, outcome in changed.branches)
    return replace(
        changed,
        printed=printed,
        branches=branches,
        exited_at=changed.exited_at and new(changed.exited_at),
    )
