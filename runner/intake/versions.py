"""Finds the TensorFlow version that a report is about."""

import re
from collections.abc import Sequence

from runner.intake.logs import LONGEST_LINE

_NUMBER = r"(?P<version>[12]\.\d{1,2}(?:\.\d{1,2})?)(?!\d)"
_NAME = r"(?:tensorflow|tf)(?:[-_](?:gpu|cpu|macos|nightly|intel))*"
_FIELD = re.compile(rf"(?<![\w-]){_NAME}[ .]?(?:versions?\b|__version__|version\.VERSION)(?: ?\([^()]*\))?", re.I)
_MENTION = re.compile(rf"(?<![\w-]){_NAME}(?:\[[\w-]+\])?[ `*:=(-]{{0,20}}(?:version |v|r)?{_NUMBER}", re.I)
_BARE = re.compile(rf"(?<![\d.]){_NUMBER}")
_GIT_DESCRIPTION = re.compile(r"v(\d+\.\d+\.\d+)(?:-\w{1,8})?-(\d+)-g[0-9a-f]+")
_OTHER_PRODUCT = re.compile(r"(?:python|keras|cuda|cudnn|numpy|tfp|probability|bazel)[ :=v]{0,3}[\d.]+", re.I)
_NEXT_FIELD = re.compile(r"\s*(?:#|[-*•] |\*\*)|.*\bversion\b.*:", re.I)
_TEMPLATE = re.compile(r"python -c|tf_env_collect|obtain the TensorFlow version", re.I)
_WORKED = re.compile(r"(?:works?|worked|working|fine|ok|fixed|from)\b(?: \w+){0,3} $", re.I)


def reported_version(text: Sequence[str]) -> str | None:
    """`2.9` or `2.9.1`. A pre-release or a nightly counts as the release that it led to."""
    lines = [line[:LONGEST_LINE] for line in text if line.strip() and not _TEMPLATE.search(line)]
    for index, line in enumerate(lines):
        if field := _FIELD.search(line):
            values = [line[field.end() :]]
            if not values[0].strip(" :*?`"):
                values += [below for below in lines[index + 1 : index + 2] if not _NEXT_FIELD.match(below)]
            if version := _version_in(" ".join(values)):
                return version
    mentions = [
        (bool(_WORKED.search(line[max(0, match.start() - 60) : match.start()])), match["version"])
        for line in lines
        for match in _MENTION.finditer(line)
    ]
    if mentions:
        return min(mentions, key=lambda mention: mention[0])[1]
    return next(filter(None, (_version_in(line) for line in lines if _GIT_DESCRIPTION.search(line))), None)


def _version_in(value: str) -> str | None:
    # `v1.12.1-55105-g...` names the last tag on the main branch, not the version.
    if match := _BARE.search(_OTHER_PRODUCT.sub("", _GIT_DESCRIPTION.sub("", value))):
        return match["version"]
    described = _GIT_DESCRIPTION.search(value)
    return described[1] if described and len(described[2]) < 4 else None
