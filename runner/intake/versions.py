"""Works out the set-ups that a report is about, from the versions that it mentions."""

import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime

from msgspec.structs import replace
from packaging.version import Version

from runner.catalog.packages import NAMES_IN_REPORTS
from runner.intake.candidates import Setup
from runner.intake.logs import LONGEST_LINE
from runner.intake.mentions import PYTHON, TENSORFLOW, Mention, mentions_in

_KERAS = "keras"
_MOST_OTHERS = 3
_DAY = re.compile(r"(?:^|dev)(20[12]\d)-?([01]\d)-?([0-3]\d)", re.MULTILINE)
"""The date at the start of a log's line, or in the version of a nightly build."""
_PYTHON_IN_A_PATH = re.compile(r"[/\\]python3\.?(\d{1,2})[/\\]")
_UNMATCHED = {
    # The form's "Source" field is no sign: many who installed with pip choose it.
    "a build from source": (
        r"\bbazel build\b|\bi (?:\w+ )?(?:buil[dt]|compiled)\b.{0,60}from source"
    ),
    "a debug build": (
        r"\b(?:debug|dbg)[ -]build|--config[= ](?:dbg|[amt]san)\b"
        r"|(?:-c|--compilation_mode)[= ]dbg\b"
        r"|\b(?:address|memory|thread|undefinedbehaviou?r)sanitizer\b|\b(?:asan|ubsan)\b"
    ),
    # Whether a write out of bounds ends the process depends on what lies there.
    "a different memory layout": (
        r"\b(?:free|malloc|realloc|munmap_chunk|malloc_consolidate)\(\): "
        r"|double free or corruption|corrupted (?:size vs|double-linked)"
        r"|\bheap[ -](?:buffer[ -])?(?:overflow|corruption)"
    ),
    "what an earlier run left": (
        r"\b(?:second|2nd|next|subsequent) (?:run|execution|launch|time)\b"
        r"|\b(?:re-?run|run) (?:\w+ ){0,2}again\b"
    ),
}
"""What a reporter may have had that no cell has, with its signs in lower-case text."""


def setups_in(text: Sequence[str]) -> list[Setup]:
    """Returns the likeliest set-up, and one for each further version that is not said to work."""
    mentions = _ranked_mentions(text)
    releases = [
        version for version in _failing(mentions, TENSORFLOW) if version.startswith(("1", "2"))
    ]
    release = releases[0] if releases else None
    whole_text = "\n".join(line[:LONGEST_LINE] for line in text).lower()
    in_a_path = _PYTHON_IN_A_PATH.search(whole_text)
    common = Setup(
        python_in_paths=f"3.{in_a_path[1]}" if in_a_path else None,
        worked_on=_release_that_worked(mentions, release),
        unmatched=tuple(name for name, sign in _UNMATCHED.items() if re.search(sign, whole_text)),
        written=_last_day(whole_text),
    )
    likeliest = _with_versions(common, release, _not_beside_another(mentions, release))

    others = []
    for other_release in releases[1:]:
        has_same_major = other_release[0] == releases[0][0]
        if has_same_major:
            beside_it = _on_the_lines_of(mentions, other_release)
            other = _with_versions(common, other_release, beside_it)
            others.append(replace(other, python=other.python or likeliest.python))
    tried = {dict(setup.packages).get(_KERAS) for setup in (likeliest, *others)}
    for other_keras in _versions_of(mentions, _KERAS):
        if other_keras not in tried:
            others.append(replace(likeliest, release=None, packages=((_KERAS, other_keras),)))
    return [likeliest, *others[:_MOST_OTHERS]]


def _with_versions(setup: Setup, release: str | None, mentions: Sequence[Mention]) -> Setup:
    """Returns the set-up with a release, and the likeliest Python and packages of the mentions."""
    packages = []
    for package in NAMES_IN_REPORTS:
        packages += [(package, version) for version in _versions_of(mentions, package)[:1]]
    return replace(setup, release=release, python=_python(mentions), packages=tuple(packages))


def _versions_of(mentions: Sequence[Mention], package: str) -> list[str]:
    return [version for version in _failing(mentions, package) if "dev" not in version]


def _on_the_lines_of(mentions: Sequence[Mention], release: str | None) -> list[Mention]:
    """Returns the mentions that share a line with that release of TensorFlow."""
    lines = {
        mention.place.line
        for mention in mentions
        if mention.product == TENSORFLOW and f"{release}.".startswith(f"{mention.version}.")
    }
    return [mention for mention in mentions if mention.place.line in lines]


def _not_beside_another(mentions: Sequence[Mention], release: str | None) -> list[Mention]:
    """Leaves out the lines that name only other releases: they describe other set-ups."""
    own = _on_the_lines_of(mentions, release)
    failing = [one for one in mentions if one.product == TENSORFLOW and not one.worked]
    with_a_release = {one.place.line for one in failing}
    return [one for one in mentions if one in own or one.place.line not in with_a_release]


def _ranked_mentions(text: Sequence[str]) -> list[Mention]:
    """Returns the mentions, the most trustworthy first. Lone numbers come last, with a guess."""
    mentions = sorted(mentions_in(text), key=lambda mention: (not mention.product, mention.place))
    named = {mention.product for mention in mentions}
    return [
        replace(mention, product=mention.product or _guessed_product(mention.version, named))
        for mention in mentions
    ]


def _guessed_product(version: str, named: set[str]) -> str:
    """Gives a lone number to a product whose version the report names elsewhere, or to none."""
    if version.startswith("2.") and TENSORFLOW in named:
        return TENSORFLOW
    if version.startswith(("2.", "3.")) and _KERAS in named and PYTHON not in named:
        return _KERAS
    return ""


def _failing(mentions: Sequence[Mention], product: str) -> list[str]:
    """Returns a few versions of a product that are not said to work, the likeliest first."""
    failing = [mention for mention in mentions if mention.product == product and not mention.worked]
    # Of several in the best place the newest release leads, as people name an old one to compare.
    leading = [mention.version for mention in failing if mention.place == failing[0].place]
    leading.sort(
        key=lambda version: (not Version(version).is_prerelease, Version(version)), reverse=True
    )
    versions: list[str] = []
    for version in [*leading, *(mention.version for mention in failing)]:
        # After "2.9.1", a mention of "2.9" adds nothing.
        if not any(f"{known}.".startswith(f"{version}.") for known in versions):
            versions.append(version)
        if len(versions) > _MOST_OTHERS:
            break
    return versions


def _python(mentions: Sequence[Mention]) -> str | None:
    """Returns the minor of the first Python 3 that is named."""
    for mention in mentions:
        if mention.product == PYTHON and mention.version.startswith("3"):
            return ".".join(mention.version.split(".")[:2])
    return None


def _release_that_worked(mentions: Sequence[Mention], failing: str | None) -> str | None:
    """Returns the first release that is said to work, unless it is the failing one too."""
    for mention in mentions:
        is_the_failing_one = failing is not None and failing.startswith(mention.version)
        if mention.product == TENSORFLOW and mention.worked and not is_the_failing_one:
            return mention.version
    return None


def _last_day(text: str) -> float | None:
    """Returns the latest date in a report's logs, which is all that a saved one has of its age."""
    days = []
    for year, month, day in set(_DAY.findall(text)):
        with suppress(ValueError):  # The pattern also matches the 39th of the 19th month.
            days.append(datetime(int(year), int(month), int(day), tzinfo=UTC).timestamp())
    return max(days, default=None)
