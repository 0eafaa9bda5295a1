"""Says what to add to the command when a run lacks a package, a file or a plugin of pytest."""

import os
import re
import shlex
from collections.abc import Iterable, Sequence
from pathlib import Path

from runner.catalog.packages import requirement_for
from runner.domain.case import SCRIPT_SUFFIXES
from runner.domain.observation import Raised
from runner.domain.result import Result
from runner.judge import errors
from runner.suite.offers import offers_of
from runner.suite.plugins import plugins_for
from runner.suite.project import Project

_MISSING_MODULE = re.compile(r"No module named '(\w+)'")
"""A dotted name does not match: its package is there, and lacks that part on this release."""
_RELATIVE_PATH = re.compile(r"(?<![\w./-])(?:(?<=')\w+(?=')|[\w.-]+(?:[./][\w-]+)+)")
"""A word in quotes, or one with a dot or a slash in it, that is not part of an absolute path."""


def hints_for(
    results: Iterable[Result], project: Project | None, script: Path | None = None
) -> list[str]:
    """Returns the hints for the results' errors, each once.

    `script` is the file that was run, beside which a missing module or file may lie.
    """
    raised: dict[Raised, None] = {}
    for result in results:
        if result.observation and result.observation.exceptions:
            raised[errors.innermost(result.observation.exceptions[0])] = None
    folders = [Path(), script.parent] if script and script.suffix in SCRIPT_SUFFIXES else []
    hints = []
    for error in raised:
        hint = _hint_in_project(error, project) if project else _hint_for_script(error, folders)
        if hint and hint not in hints:
            hints.append(hint)
    return hints


def hint_for_options(complaint: str, project: Project | None) -> str:
    """Returns the hint for pytest's complaint about options that it does not know, or ""."""
    options = complaint.partition("unrecognized arguments:")[2].partition("\n")[0].split()
    if not options:
        return ""
    additions = [_option_that_adds(plugin, project) for plugin in plugins_for(options)]
    if additions:
        return f"That needs a plugin. Add {' '.join(dict.fromkeys(additions))}."
    return "If a plugin of pytest has that option, add it with --with, --extra or --group."


def _hint_in_project(error: Raised, project: Project) -> str:
    if module := _missing_module(error):
        if left_out := _first_not_copied(project, [module, f"{module}.py"]):
            return f"{left_out} is not in the project's copy{_why_not_copied(project, left_out)}."
        return _hint_for_package(module, project)
    if left_out := _first_not_copied(project, _missing_files(error)):
        why = _why_not_copied(project, left_out)
        return f"{left_out} is not in the project's copy{why}. Pass it with --data."
    return ""


def _hint_for_script(error: Raised, folders: Sequence[Path]) -> str:
    module = _missing_module(error)
    places = (module, f"{module}.py", f"src/{module}") if module else ()
    for folder in folders:
        if any((folder / place).exists() for place in places):
            advice = f"To run it in its project, add --project {folder}"
            return f"The script ran alone, without {module}. {advice}"
        for name in _missing_files(error):
            if os.path.exists(folder / name):
                advice = f"Add --project {folder} or --data {folder / name}"
                return f"The script ran alone, without {name}. {advice}"
    return _hint_for_package(module, None) if module and folders else ""


def _hint_for_package(module: str, project: Project | None) -> str:
    option = _option_that_adds(requirement_for(module), project)
    return f"The environment has no module {module}. If that is a package, {option} adds it."


def _missing_module(error: Raised) -> str:
    named = _MISSING_MODULE.match(error.message)
    return named[1] if named and error.name == "ModuleNotFoundError" else ""


def _missing_files(error: Raised) -> list[str]:
    """Returns the relative paths that an error about a file names."""
    is_about_a_file = (
        "builtins.OSError" in error.types
        or error.name == "NotFoundError"
        or "not found" in error.message
    )
    return _RELATIVE_PATH.findall(error.message[:2000]) if is_about_a_file else []


def _option_that_adds(requirement: str, project: Project | None) -> str:
    """Returns the project's smallest extra, group or file with the package, or else `--with`."""
    offers = offers_of(project) if project else []
    holding = [offer for offer in offers if offer.holds(requirement)]
    if not holding:
        return f"--with {shlex.quote(requirement)}"
    return min(holding, key=lambda offer: len(offer.requirements)).words


def _first_not_copied(project: Project, paths: Iterable[str]) -> str | None:
    """Returns the first of the paths that the project's folder has and its copy lacks."""
    for name in map(os.path.normpath, paths):
        is_copied = any(f"{file}/".startswith(f"{name}/") for file in project.files)
        if not is_copied and not name.startswith("..") and os.path.exists(project.folder / name):
            return name
    return None


def _why_not_copied(project: Project, name: str) -> str:
    for left_out, reason in project.left_out.items():
        if f"{name}/".startswith(f"{left_out}/"):
            return f" ({reason.value})"
    return ""
