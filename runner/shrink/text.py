"""A script as text: without its header, counted, and tidied."""

import re
import subprocess
import sys

_HEADER = re.compile(r"^\s*?#\s*///\s*script\s*$.*?^\s*#\s*///\s*$", re.IGNORECASE | re.MULTILINE | re.DOTALL)


def without_header(text: str) -> str:
    return _HEADER.sub("", text, count=1)


def code_lines(text: str) -> int:
    return sum(bool(line.strip()) and not line.lstrip().startswith("#") for line in text.split("\n"))


def tidied(code: str) -> str:
    """In syntax that the oldest cell's Python reads."""
    options = ["--isolated", "--no-cache", "--line-length=120", "--target-version=py37", "--stdin-filename=repro.py"]
    done = subprocess.run(
        [sys.executable, "-m", "ruff", "format", *options], input=code, capture_output=True, encoding="utf-8"
    )
    return code if done.returncode else done.stdout
