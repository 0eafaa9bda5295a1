"""The packages that the user asks for."""

import re

from msgspec import Struct

from runner.domain.environment import LocalPackage


class OwnPackages(Struct, frozen=True, kw_only=True):
    """What the user wants in each environment, in the place of our choice or beside it."""

    label: str = ""
    """The name and digest of their requirements file. Empty if there is none."""
    requirements: tuple[str, ...] = ()
    """Those of that file, less TensorFlow itself."""
    tensorflow: str = ""
    """The file's requirement for TensorFlow, such as `tensorflow-cpu==2.18.0`."""
    project: tuple[str, ...] = ()
    """What a project and its tests depend on."""
    python: str = ""
    """The project's `requires-python`."""
    is_project: bool = False
    """Whether the environment holds only what `project` declares, without our usual companions."""
    added: tuple[str, ...] = ()
    """The requirements that `--with` names."""
    local: tuple[LocalPackage, ...] = ()
    unfetched: tuple[str, ...] = ()
    """The packages that the requirements file takes from a repository's address."""
    options: tuple[str, ...] = ()
    """The `-r` and `--with` options that ask for these packages again, from the working folder."""

    @property
    def title(self) -> str:
        """What a cell's variant calls these packages."""
        named = [*self.added, *(f"{package.shown} {package.digest[:8]}" for package in self.local)]
        return f"{self.label} with {', '.join(named)}".lstrip() if named else self.label

    @property
    def words(self) -> tuple[str, ...]:
        """The values of `--with` that give these packages again."""
        return (*self.added, *(package.shown for package in self.local))

    @property
    def release(self) -> str | None:
        return (
            self.tensorflow.partition("==")[2]
            if re.fullmatch(r"[^=<>!~]+==[\w.]+", self.tensorflow)
            else None
        )
