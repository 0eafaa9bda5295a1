"""Says what to add to the command when a run lacks a package or a file."""

import os
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from packaging.utils import canonicalize_name

from runner.domain.observation import Raised
from runner.domain.result import Result
from runner.judge import errors
from runner.suite.dependencies import offers_of
from runner.suite.project import Project

_MISSING_MODULE = re.compile(r"No module named '(\w+)'")
"""A dotted name does not match: its package is there, and lacks that part on this release."""
_RELATIVE_PATH = re.compile(r"(?<![\w./-])(?:(?<=')\w+(?=')|[\w.-]+(?:[./][\w-]+)+)")
_PACKAGES = {
    "cv2": "opencv-python-headless",
    "PIL": "pillow",
    "sklearn": "scikit-learn",
    "skimage": "scikit-image",
    "yaml": "pyyaml",
}
_PLUGINS = {
    "--cov": "pytest-cov",
    "--no-cov": "pytest-cov",
    "-n": "pytest-xdist",
    "--numprocesses": "pytest-xdist",
    "--dist": "pytest-xdist",
    "--timeout": "pytest-timeout",
    "--reruns": "pytest-rerunfailures",
    "--benchmark": "pytest-benchmark",
    "--asyncio": "pytest-asyncio",
    "--html": "pytest-html",
    "--forked": "pytest-forked",
}
"""By how their options begin."""


def hints_for(
    results: Iterable[Result], project: Project | None, script: Path | None = None
) -> list[str]:
    """`script` is the file that was run, beside which a missing module or file may lie."""
    raised = (
        link
        for result in results
        if result.observation
        for link in result.observation.exceptions[:1]
    )
    failures = list(dict.fromkeys(map(errors.innermost, raised)))
    folders = [Path(), script.parent] if script and script.suffix == ".py" else []
    hints = [
        _in_a_project(error, project) if project else _without_a_project(error, folders)
        for error in failures
    ]
    return list(dict.fromkeys(filter(None, hints)))


def hint_for_options(complaint: str, project: Project | None) -> str:
    """For options that pytest does not know, in the project's settings or on the command line."""
    options = complaint.partition("unrecognized arguments:")[2].rstrip(")").split()
    plugins = [
        plugin
        for start, plugin in _PLUGINS.items()
        if any(one.startswith(start) for one in options)
    ]
    if plugins:
        return f"That needs a plugin. Add {' '.join(dict.fromkeys(_what_adds(one, project) for one in plugins))}."
    return (
        "If a plugin of pytest has that option, add it with --with, --extra or --group."
        if options
        else ""
    )


def _in_a_project(error: Raised, project: Project) -> str:
    if module := _missing_module(error):
        if left_out := _left_out(project, [module, f"{module}.py"]):
            return f"{left_out} is not in the project's copy, since git ignores it."
        option = _what_adds(_package_of(module), project)
        return f"The cell has no module {module}. If that is a package, {option} adds it."
    if left_out := _left_out(project, _missing_files(error)):
        return f"{left_out} is not in the project's copy, since it is hidden or git ignores it. Pass it with --data."
    return ""


def _without_a_project(error: Raised, folders: Sequence[Path]) -> str:
    module = _missing_module(error)
    for folder in folders:
        if module and any(
            (folder / name).exists() for name in (module, f"{module}.py", f"src/{module}")
        ):
            return f"The script ran alone, without {module}. To run it in its project, add --project {folder}"
        for name in _missing_files(error):
            if os.path.exists(folder / name):
                return f"The script ran alone, without {name}. Add --project {folder} or --data {folder / name}"
    if module and folders:
        return f"The cell has no module {module}. If that is a package, {_what_adds(_package_of(module), None)} adds it."
    return ""


def _missing_module(error: Raised) -> str:
    found = _MISSING_MODULE.match(error.message) if error.name == "ModuleNotFoundError" else None
    return found[1] if found else ""


def _missing_files(error: Raised) -> list[str]:
    """The relative paths that an error about a file names."""
    is_about_a_file = (
        "builtins.OSError" in error.types
        or error.name == "NotFoundError"
        or "not found" in error.message
    )
    return _RELATIVE_PATH.findall(error.message[:2000]) if is_about_a_file else []


def _package_of(module: str) -> str:
    return _PACKAGES.get(module, canonicalize_name(module))


def _what_adds(package: str, project: Project | None) -> str:
    offers = offers_of(project) if project else []
    holding = [offer for offer in offers if any(one.name == package for one in offer.requirements)]
    return (
        min(holding, key=lambda offer: len(offer.requirements)).words
        if holding
        else f"--with {package}"
    )


def _left_out(project: Project, paths: Iterable[str]) -> str | None:
    for name in map(os.path.normpath, paths):
        is_copied = any(f"{one}/".startswith(f"{name}/") for one in project.files)
        if not is_copied and not name.startswith("..") and os.path.exists(project.folder / name):
            return name
    return None
