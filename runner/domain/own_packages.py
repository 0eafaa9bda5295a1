"""The packages that the user asks for: in a requirements file, with `--with` or in a project."""

import re

from msgspec import Struct

from runner.domain.environment import LocalPackage

_EXACT_PIN = re.compile(r"[^=<>!~]+==([\w.]+)")


class OwnPackages(Struct, frozen=True, kw_only=True):
    """What the user wants in each environment, in the place of our choice or beside it."""

    label: str = ""
    """The name and digest of their requirements file. Empty if there is none."""
    requirements: tuple[str, ...] = ()
    """The requirements of that file, less TensorFlow itself."""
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
    """The wheels and checkouts that `--with`, the file or the project names."""
    unfetched: tuple[str, ...] = ()
    """Packages that are declared to come from elsewhere. The index's may never stand in."""
    options: tuple[str, ...] = ()
    """The `-r` and `--with` options that ask for these packages again, from the working folder."""

    @property
    def title(self) -> str:
        """What a cell's variant calls these packages. It is part of a stored result's identity."""
        named = list(self.added)
        named += [f"{package.shown} {package.digest[:8]}" for package in self.local]
        if not named:
            return self.label
        return f"{self.label} with {', '.join(named)}".lstrip()

    @property
    def words(self) -> tuple[str, ...]:
        """The values of `--with` that give `added` and `local` again."""
        return (*self.added, *(package.shown for package in self.local))

    @property
    def release(self) -> str | None:
        """The release of TensorFlow that the file pins, if it pins exactly one."""
        pin = _EXACT_PIN.fullmatch(self.tensorflow)
        return pin[1] if pin else None
