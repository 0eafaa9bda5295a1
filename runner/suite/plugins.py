"""Knows which of pytest's common plugins an option belongs to."""

import re
from collections.abc import Iterable, Mapping

_PLUGIN_BY_START_OF_OPTION = {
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
_FILES_OF_SETTINGS = ("pytest.ini", ".pytest.ini", "pyproject.toml", "tox.ini", "setup.cfg")
_ADDOPTS = re.compile(r"^addopts\s*=(.*(?:\n[ \t].*)*)", re.MULTILINE)
"""The setting with its indented further lines, which is its form in INI and in TOML alike."""


def plugins_for(options: Iterable[str]) -> list[str]:
    """Returns the plugins that have any of these options."""
    plugins = []
    for option in options:
        for start, plugin in _PLUGIN_BY_START_OF_OPTION.items():
            if option.startswith(start) and plugin not in plugins:
                plugins.append(plugin)
    return plugins


def plugins_in_settings(files: Mapping[str, bytes]) -> dict[str, str]:
    """Returns each plugin that a project's `addopts` needs, with the file that has the setting."""
    plugins: dict[str, str] = {}
    for name in _FILES_OF_SETTINGS:
        setting = _ADDOPTS.search(files.get(name, b"").decode(errors="replace"))
        words = re.findall(r"[\w=.-]+", re.sub(r"#.*", "", setting[1])) if setting else []
        plugins |= dict.fromkeys(plugins_for(words), name)
    return plugins
