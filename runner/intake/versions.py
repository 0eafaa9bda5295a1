"""Finds the versions that a report is about: TensorFlow's, Python's and those of a few packages."""

import re
from collections.abc import Sequence

from runner.catalog.packages import NAMES_IN_REPORTS
from runner.intake.candidates import Setup
from runner.intake.logs import LONGEST_LINE

_NUMBER = r"(?P<version>[12]\.\d{1,2}(?:\.\d{1,2})?)(?!\d)"
_NAME = r"(?:tensorflow|tf)(?:[-_](?:gpu|cpu|macos|nightly|intel))*"
_FIELD = re.compile(rf"(?<![\w-]){_NAME}[ .]?(?:versions?\b|__version__|version\.VERSION)(?: ?\([^()]*\))?", re.I)
_BETWEEN = r"(?:\[[\w-]+\])?[ `*:=(|-]{0,20}(?:version[ :*]{1,4}|v|r)?"
_MENTION = re.compile(rf"(?<![\w-]){_NAME}{_BETWEEN}{_NUMBER}", re.I)
_BARE = re.compile(rf"(?<![\d.]){_NUMBER}")
_RELEASE_IN_PROSE = re.compile(
    r"\b(?:in|on|with|to|since|from|than|under|until) v?(?P<version>2\.\d{1,2}(?:\.\d)?)(?![\d.]*\d| ?[x%s]\b)"
)
_GIT_DESCRIPTION = re.compile(r"v(\d+\.\d+\.\d+)(?:-\w{1,8})?-(\d+)-g[0-9a-f]+")
_OTHER_PRODUCT = re.compile(r"(?:python|keras|cuda|cudnn|numpy|tfp|probability|bazel)[ :=v]{0,3}[\d.]+", re.I)
_NEXT_FIELD = re.compile(r"\s*(?:#|[-*•] |\*\*)|.*\bversion\b.*:", re.I)
_TEMPLATE = re.compile(r"python -c|tf_env_collect|obtain the TensorFlow version", re.I)
_WORKED_BEFORE = re.compile(
    r"(?<!n't )(?<!not )(?<!longer )(?<!stopped )(?<!stops )"
    r"\b(?:works?|worked|working|fine|ok|fixed|from|than|compared (?:to|with)|(?:downgrad|revert|roll)\w*|faster)\b"
    r"(?: (?!but|and)\w+){0,3} \(?$",
    re.I,
)
_WORKED_AFTER = re.compile(
    r"[ ,)]{1,3}(?:(?:it|this|everything|all|the same code|still) ){0,2}(?:work(?:s|ed)\b|(?:is|was) (?:fine|ok))", re.I
)
_PYTHON = re.compile(r"(?<![\w/.\\-])python(?: version)?[\s:*=`|]{1,8}(?:python ?)?v?(3\.\d{1,2})(?!\d)", re.I)
_UNMATCHED = {
    # The form's "Source" field is no sign: many who installed with pip choose it.
    "a build from source": re.compile(r"\bbazel build\b|\bI (?:\w+ )?(?:buil[dt]|compiled)\b.{0,60}from source", re.I),
    "a debug build": re.compile(
        r"\b(?:debug|dbg)[ -]build|--config[= ](?:dbg|[amt]san)\b|(?:-c|--compilation_mode)[= ]dbg\b"
        r"|\b(?:Address|Memory|Thread|UndefinedBehaviou?r)Sanitizer\b|\b(?:ASan|UBSan)\b",
        re.I,
    ),
    # Whether a write out of bounds ends the process depends on what lies there.
    "a different memory layout": re.compile(
        r"\b(?:free|malloc|realloc|munmap_chunk|malloc_consolidate)\(\): |double free or corruption"
        r"|corrupted (?:size vs|double-linked)|\bheap[ -](?:buffer[ -])?(?:overflow|corruption)",
        re.I,
    ),
    "what an earlier run left": re.compile(
        r"\b(?:second|2nd|next|subsequent) (?:run|execution|launch|time)\b|\b(?:re-?run|run) (?:\w+ ){0,2}again\b", re.I
    ),
}


def setup_in(text: Sequence[str]) -> Setup:
    lines = _lines(text)
    release = reported_version(lines)
    worked = [version for worked, version in _mentions(lines, _MENTION, _RELEASE_IN_PROSE) if worked]
    python = _PYTHON.search("\n".join(lines))
    packages = ((name, _package_version(lines, spellings)) for name, spellings in NAMES_IN_REPORTS.items())
    return Setup(
        release=release and release + _preview(lines, release),
        python=python[1] if python else None,
        packages=tuple((name, version) for name, version in packages if version),
        worked_on=next((version for version in worked if not (release or "").startswith(version)), None),
        unmatched=tuple(name for name, sign in _UNMATCHED.items() if any(map(sign.search, lines))),
    )


def reported_version(text: Sequence[str]) -> str | None:
    """`2.9` or `2.9.1`. A pre-release or a nightly counts as the release that it led to."""
    lines = _lines(text)
    for index, line in enumerate(lines):
        if field := _FIELD.search(line):
            values = [line[field.end() :]]
            if not values[0].strip(" :*?`"):
                values += [below for below in lines[index + 1 : index + 2] if not _NEXT_FIELD.match(below)]
            if version := _version_in(" ".join(values)):
                return version
    if mentions := _mentions(lines, _MENTION):
        # "It worked in TF 2.8, and fails in 2.9" names TensorFlow only once.
        failing = [version for worked, version in mentions + _mentions(lines, _RELEASE_IN_PROSE) if not worked]
        return failing[0] if failing else None
    return next(filter(None, (_version_in(line) for line in lines if _GIT_DESCRIPTION.search(line))), None)


def _lines(text: Sequence[str]) -> list[str]:
    return [line[:LONGEST_LINE] for line in text if line.strip() and not _TEMPLATE.search(line)]


def _mentions(lines: Sequence[str], *patterns: re.Pattern[str]) -> list[tuple[bool, str]]:
    """Each version, after whether it is said to have worked."""

    def worked(line: str, match: re.Match[str]) -> bool:
        before = (line[max(0, start - 60) : start] for start in (match.start(), match.start("version")))
        return any(map(_WORKED_BEFORE.search, before)) or bool(_WORKED_AFTER.match(line, match.end()))

    found = ((line, match) for pattern in patterns for line in lines for match in pattern.finditer(line))
    return [(worked(line, match), match["version"]) for line, match in found]


def _version_in(value: str) -> str | None:
    # `v1.12.1-55105-g...` names the last tag on the main branch, not the version.
    if found := _mentions([_OTHER_PRODUCT.sub("", _GIT_DESCRIPTION.sub("", value))], _BARE):
        return min(found, key=lambda mention: mention[0])[1]
    described = _GIT_DESCRIPTION.search(value)
    return described[1] if described and len(described[2]) < 4 else None


def _preview(lines: Sequence[str], release: str) -> str:
    """A suffix, if the first mention of the release is that of a nightly or a candidate."""
    text = _GIT_DESCRIPTION.sub("", "\n".join(lines))
    found = re.search(rf"(nightly[ =(_-]{{0,3}})?(?<![\d.]){re.escape(release)}(?:[-.]?(dev|rc)|(?!\d))", text)
    return "" if not found or not any(found.groups()) else "rc0" if found[2] == "rc" else ".dev0"


def _package_version(lines: Sequence[str], spellings: Sequence[str]) -> str | None:
    name = "|".join(map(re.escape, spellings))
    number = r"(?P<version>\d{1,2}\.\d{1,2}(?:\.\d{1,2})?)(?![\d.]*\d|\.?dev)"
    named = re.compile(rf"(?<![\w/.\\-])(?:{name})(?:\.__version__)?{_BETWEEN}{number}(?!\.dist|\.egg)", re.I)
    return next((version for worked, version in _mentions(lines, named) if not worked), None)
