"""Where a bug comes or goes between two versions of TensorFlow, or of a pinned package."""

from enum import Enum, auto

from msgspec import Struct
from packaging.version import Version

from runner.model.axes import Minor, minor_of, next_minor
from runner.model.result import Result, Verdict

TENSORFLOW = "tensorflow"
_FIRST_OF_THEIR_MINOR = (Version("2.16.1"),)
"""No 2.16.0 was published."""


class Precision(Enum):
    """How closely the versions that were run locate a change."""

    RELEASE = auto()
    """It came with the later version itself."""
    MINOR = auto()
    """It came with the later version's minor, whose earlier patches were not tried."""
    SPAN = auto()
    """It came somewhere between the two."""


class Boundary(Struct, frozen=True):
    """Neighbours among the versions that answered: one shows the bug and the other does not.

    The two results differ only in the version of `package`. `reports.boundaries` puts a boundary into words.
    """

    before: Result
    after: Result
    unanswered: tuple[str, ...] = ()
    """Versions between the two that were tried and gave no answer."""
    package: str = TENSORFLOW

    @property
    def versions(self) -> tuple[str, str]:
        return version_along(self.package, self.before), version_along(self.package, self.after)

    @property
    def is_fix(self) -> bool:
        return not self.after.shows_bug

    @property
    def is_certain(self) -> bool:
        """A bug that only sometimes shows may be hiding on the other side."""
        return Verdict.FLAKY not in (self.before.verdict, self.after.verdict)

    @property
    def is_within_a_minor(self) -> bool:
        old, new = map(Version, self.versions)
        return minor_of(old) == minor_of(new)

    @property
    def precision(self) -> Precision:
        old, new = map(Version, self.versions)
        if self.unanswered or not _is_final(old) or new.is_devrelease:
            return Precision.SPAN
        in_next_minor = minor_of(new) == minor_after(self.package, old)
        is_next_patch = self.is_within_a_minor and new.micro == old.micro + 1
        is_first = new.micro == 0 or (self.package == TENSORFLOW and new in _FIRST_OF_THEIR_MINOR)
        if _is_final(new) and (is_next_patch or (in_next_minor and is_first)):
            return Precision.RELEASE
        return Precision.MINOR if in_next_minor else Precision.SPAN


def version_along(package: str, result: Result) -> str:
    return result.tensorflow if package == TENSORFLOW else result.pins[package]


def minor_after(package: str, version: Version) -> Minor:
    """Only for TensorFlow is it known which minor was the last of its major version."""
    return next_minor(minor_of(version)) if package == TENSORFLOW else (version.major, version.minor + 1)


def _is_final(version: Version) -> bool:
    return str(version) == version.base_version
