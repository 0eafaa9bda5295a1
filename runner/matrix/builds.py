"""The `builds:` of matrix.yaml: wheels that no index lists."""

import os
import re
from pathlib import Path
from urllib.parse import unquote, urlsplit

from msgspec import Struct
from packaging.utils import InvalidWheelFilename, parse_wheel_filename

from runner.catalog.index import platforms_of, python_of
from runner.catalog.releases import Releases, parse_spec
from runner.domain.axes import Platform, Target
from runner.domain.environment import Build
from runner.domain.errors import InputError
from runner.matrix import values
from runner.matrix.values import InputText, Node


class BuildEntry(Struct, frozen=True):
    name: str
    wheel: InputText
    file_name: str
    like: InputText
    platform: Platform | None
    env: tuple[tuple[str, str], ...]

    def resolved(self, releases: Releases) -> Build:
        if "://" not in self.wheel.text and not Path(self.wheel.text).is_file():
            raise InputError(f"there is no wheel at {self.wheel.text}", where=self.wheel.where)
        like = releases.resolve(
            parse_spec(*self.like), Target.CPU, Platform.LINUX_X86_64, self.like.where
        )
        if len(like) != 1:
            raise InputError("`like` must name one release", where=self.like.where)
        python = python_of(self.file_name)
        return Build(
            self.name, self.wheel.text, self.file_name, like[0], self.platform, python, self.env
        )


def read_builds(node: Node, folder: Path) -> dict[str, BuildEntry]:
    """By lower-case name."""
    entries = [_entry(key, value, folder) for key, value in node.pairs("`builds`")]
    builds = {entry.name.lower(): entry for entry in entries}
    if len(builds) < len(entries):
        raise node.error("two builds differ only in letter case")
    return builds


def _entry(key: Node, node: Node, folder: Path) -> BuildEntry:
    name = key.text("a build's name")
    if (
        not re.fullmatch(r"[A-Za-z][A-Za-z0-9]*([._-][A-Za-z0-9]+)*", name)
        or len(name) > 40
        or _is_release(name)
    ):
        hint = "Use up to 40 letters, digits and single dashes, begin with a letter, and avoid what reads as a release."
        raise key.error(f"'{name}' cannot name a build", hint)
    fields = node.fields("a build", ("wheel", "like", "platform", "env"))
    for required in ("wheel", "like"):
        if required not in fields:
            raise key.error(
                f"the build '{name}' has no `{required}`", "Write {wheel: URL-or-path, like: 2.4}."
            )
    wheel = fields["wheel"].text("`wheel`")
    is_url = re.match(r"https?://[^\[\]\s]+$", wheel) is not None
    file_name = Path(unquote(urlsplit(wheel).path) if is_url else wheel).name
    try:
        parse_wheel_filename(file_name)
        is_wheel = re.fullmatch(r"[\w.+!-]+", file_name, re.ASCII) is not None
    except (InvalidWheelFilename, ValueError):
        is_wheel = False
    if not is_wheel:
        raise fields["wheel"].error(
            f"'{file_name}' is not a wheel's file name", "Keep the name that the build gave it."
        )
    stated = fields.get("platform")
    tagged = platforms_of(file_name)
    platform = (
        values.platform(InputText(stated.text("`platform`"), stated.where))
        if stated
        else next(iter(tagged), None)
    )
    if stated and tagged and platform not in tagged:
        raise stated.error(f"the wheel is for {tagged[0]}, not {platform}")
    return BuildEntry(
        name,
        InputText(
            wheel if is_url else str((folder / os.path.expanduser(wheel)).resolve()),
            fields["wheel"].where,
        ),
        file_name,
        InputText(fields["like"].text("`like`"), fields["like"].where),
        platform,
        fields["env"].variables() if "env" in fields else (),
    )


def _is_release(name: str) -> bool:
    try:
        parse_spec(name)
    except InputError:
        return False
    return True
