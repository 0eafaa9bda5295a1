"""Puts a boundary into words that are as exact as the versions that were run."""

from collections.abc import Sequence

from packaging.version import Version

from runner.catalog.packages import COMPANIONS, display_name
from runner.judge.boundaries import TENSORFLOW, Boundary, Precision
from runner.reports.phrases import listing, release_name


def name_boundary(boundary: Boundary) -> str:
    """Such as "fixed in 2.1.0", or along a package "fixed after Keras 3.6.0, by 3.16.0"."""
    if boundary.package == TENSORFLOW:
        package, (before, after) = "", map(release_name, boundary.versions)
    else:
        package, (before, after) = f"{display_name(boundary.package)} ", boundary.versions
    if not boundary.is_certain:
        was, became = ("flaky", "not seen") if boundary.is_fix else ("not seen", "flaky")
        return f"{was} on {package}{before}, then {became} on {after}"
    verb = "fixed" if boundary.is_fix else "broke"
    if boundary.precision is Precision.SPAN:
        return f"{verb} after {package}{before}, by {after}"
    return f"{verb} in {package}{_release_or_minor(boundary)}"


def name_backports(fixes: Sequence[Boundary]) -> str:
    """One fix that reached several minors, each in a patch of its own."""
    return f"fixed in the patches {listing([_release_or_minor(fix) for fix in fixes])}"


def also_changed(boundary: Boundary) -> str:
    """The main packages that came with the new version, and so may be the cause."""
    old, new = boundary.before.packages, boundary.after.packages
    return ", ".join(
        f"{display_name(name)} {old.get(name, 'none')} → {new.get(name, 'none')}"
        for name in COMPANIONS
        if old and new and name != boundary.package and old.get(name) != new.get(name)
    )


def _release_or_minor(boundary: Boundary) -> str:
    _, after = boundary.versions
    version = Version(after)
    return after if boundary.precision is Precision.RELEASE else f"{version.major}.{version.minor} (by {after})"
