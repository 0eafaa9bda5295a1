"""Where a bug comes or goes between two releases, and what else changed there."""

from msgspec import Struct
from packaging.version import Version

from runner.model.axes import minor_of, next_minor, version_of
from runner.model.result import Result, Verdict

_COMPANIONS = {
    "python": "Python",
    "keras": "Keras",
    "keras-nightly": "keras-nightly",
    "tf-keras": "tf-keras",
    "tensorflow-probability": "TFP",
    "tfp-nightly": "tfp-nightly",
    "numpy": "NumPy",
}


class Boundary(Struct, frozen=True):
    """Neighbours among the releases that answered: one shows the bug and the other does not."""

    before: Result
    after: Result
    unanswered: tuple[str, ...] = ()
    """Releases between the two that were tried and gave no answer."""

    @property
    def is_fix(self) -> bool:
        return not self.after.shows_bug

    @property
    def is_certain(self) -> bool:
        """A bug that only sometimes shows may be hiding on the other side."""
        return Verdict.FLAKY not in (self.before.verdict, self.after.verdict)

    @property
    def also_changed(self) -> tuple[str, ...]:
        old, new = self.before.packages, self.after.packages
        if not (old and new):
            return ()
        return tuple(
            f"{label} {old.get(name, 'none')} → {new.get(name, 'none')}"
            for name, label in _COMPANIONS.items()
            if old.get(name) != new.get(name)
        )

    def __str__(self) -> str:
        before, after = release_name(self.before.tensorflow), release_name(self.after.tensorflow)
        if not self.is_certain:
            if self.is_fix:
                return f"flaky on {before}, then not seen on {after}"
            return f"not seen on {before}, then flaky on {after}"
        verb = "fixed" if self.is_fix else "broke"
        old, new = Version(self.before.tensorflow), Version(self.after.tensorflow)
        if not self.unanswered and _is_final(old) and not new.is_devrelease:
            in_next_minor = minor_of(new) == next_minor(minor_of(old))
            is_next_patch = minor_of(new) == minor_of(old) and new.micro == old.micro + 1
            if _is_final(new) and (is_next_patch or (in_next_minor and new.micro == 0)):
                return f"{verb} in {after}"
            if in_next_minor:
                return f"{verb} in {new.major}.{new.minor} (by {after})"
        return f"{verb} after {before}, by {after}"


def release_name(tensorflow: str) -> str:
    version = version_of(tensorflow)
    if version is None:
        return f"the {tensorflow} build"
    return f"nightly {tensorflow}" if version.is_devrelease else tensorflow


def _is_final(version: Version) -> bool:
    return str(version) == version.base_version
