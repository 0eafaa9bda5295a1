"""The package that is to blame for a change in behaviour."""

from msgspec import Struct

from runner.domain.axes import release_order


class Culprit(Struct, frozen=True):
    """A package, with the nearest two of its versions that were seen to disagree."""

    package: str
    older: str
    newer: str
    adjacent: bool = False
    """Whether no release of the package lies between the two."""
    good: str = ""
    """Whichever of the two is without the bug. A stored explanation does not record that."""

    @classmethod
    def between(cls, package: str, *, good: str, bad: str, adjacent: bool = False) -> "Culprit":
        """Makes the culprit for a good and a bad version, whichever of them is the older."""
        older, newer = sorted((good, bad), key=release_order)
        return cls(package, older, newer, adjacent, good)

    @property
    def bad(self) -> str:
        """Whichever of the two has the bug. It is empty where `good` is."""
        if not self.good:
            return ""
        return self.newer if self.good == self.older else self.older
