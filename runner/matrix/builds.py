"""Reads the `builds` of matrix.yaml, which are wheels that no index lists, as `BuildEntry`s."""

import os
import re
from pathlib import Path
from urllib.parse import unquote, urlsplit

from msgspec import Struct

from runner.catalog.index import platforms_of, python_of
from runner.catalog.releases import Releases, parse_spec
from runner.domain.axes import Platform, Target
from runner.domain.environment import Build
from runner.domain.errors import InputError
from runner.environments.sources import is_a_wheels_name
from runner.matrix import values
from runner.matrix.values import InputText
from runner.matrix.yaml_nodes import Node

_NAME = re.compile(r"[A-Za-z][A-Za-z0-9]*([._-][A-Za-z0-9]+)*")
"""A build's name becomes part of the names of folders and images."""
_LONGEST_NAME = 40
_URL = re.compile(r"https?://[^\[\]\s]+$")


class BuildEntry(Struct, frozen=True):
    """A build as it is written. Its `like` may still be a word such as `latest`."""

    name: str
    wheel: InputText
    file_name: str
    like: InputText
    platform: Platform | None
    env: tuple[tuple[str, str], ...]

    def resolved(self, releases: Releases) -> Build:
        """Returns the build with an exact `like`, once its wheel is known to be there."""
        if "://" not in self.wheel.text and not Path(self.wheel.text).is_file():
            raise InputError(f"there is no wheel at {self.wheel.text}", where=self.wheel.where)
        spec = parse_spec(*self.like)
        like = releases.resolve(spec, Target.CPU, Platform.LINUX_X86_64, self.like.where)
        if len(like) != 1:
            raise InputError("`like` must name one release", where=self.like.where)
        python = python_of(self.file_name)
        return Build(
            self.name, self.wheel.text, self.file_name, like[0], self.platform, python, self.env
        )


def read_builds(node: Node, folder: Path) -> dict[str, BuildEntry]:
    """Returns the builds by their names in lower case. Their paths start from `folder`."""
    entries = [_entry(key, value, folder) for key, value in node.pairs("`builds`")]
    builds = {entry.name.lower(): entry for entry in entries}
    if len(builds) < len(entries):
        raise node.error("two builds differ only in letter case")
    return builds


def _entry(key: Node, node: Node, folder: Path) -> BuildEntry:
    name = _name(key)
    fields = node.fields("a build", ("wheel", "like", "platform", "env"))
    for required in ("wheel", "like"):
        if required not in fields:
            hint = "Write {wheel: URL-or-path, like: 2.4}."
            raise key.error(f"the build '{name}' has no `{required}`", hint)
    wheel, file_name = _wheel(fields["wheel"], folder)
    platform = _platform(fields.get("platform"), file_name)
    like = fields["like"].word("`like`")
    env = fields["env"].variables() if "env" in fields else ()
    return BuildEntry(name, wheel, file_name, like, platform, env)


def _name(key: Node) -> str:
    name = key.text("a build's name")
    if not _NAME.fullmatch(name) or len(name) > _LONGEST_NAME or _is_release(name):
        hint = (
            f"Use up to {_LONGEST_NAME} letters, digits and single dashes, begin with a letter, "
            "and avoid what reads as a release."
        )
        raise key.error(f"'{name}' cannot name a build", hint)
    return name


def _wheel(node: Node, folder: Path) -> tuple[InputText, str]:
    """Returns the wheel's URL or absolute path, and its file name."""
    location = node.text("`wheel`")
    is_url = _URL.match(location)
    file_name = Path(unquote(urlsplit(location).path) if is_url else location).name
    if not is_a_wheels_name(file_name):
        hint = "Keep the name that the build gave it."
        raise node.error(f"'{file_name}' is not a wheel's file name", hint)
    if not is_url:
        location = str((folder / os.path.expanduser(location)).resolve())
    return InputText(location, node.where), file_name


def _platform(stated: Node | None, file_name: str) -> Platform | None:
    """Returns the stated platform, which must fit the wheel's tag, or else that of the tag."""
    tagged = platforms_of(file_name)
    if stated is None:
        return tagged[0] if tagged else None
    platform = values.platform(stated.word("`platform`"))
    if tagged and platform not in tagged:
        raise stated.error(f"the wheel is for {tagged[0]}, not {platform}")
    return platform


def _is_release(name: str) -> bool:
    try:
        parse_spec(name)
    except InputError:
        return False
    return True
