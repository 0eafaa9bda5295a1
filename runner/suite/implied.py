"""Chooses what the tests need of a project's offers, where none is named for them."""

import re
from collections.abc import Iterator, Sequence

from msgspec.structs import replace
from packaging.requirements import Requirement

from runner.catalog.packages import likely_package_of, package_of
from runner.matrix.origins import OriginKind
from runner.suite.imported import imported_by_tests
from runner.suite.offers import (
    Offer,
    offer_in_file,
)
from runner.suite.plugins import plugins_in_settings
from runner.suite.project import Project

_NEVER_IMPLIED = re.compile(
    # Other frameworks take gigabytes.
    r"torch.*|jax.*|mxnet|paddle.*"
    # Some releases of TensorFlow bring these. Adding one would hide that another release does not.
    r"|tensorflow|(tf-)?keras|tensorboard|setuptools|numpy|h5py|protobuf|absl-py|six|packaging"
    r"|requests|wrapt|termcolor|typing-extensions|gast|grpcio|opt-einsum|markdown|wheel"
)
_BUILT_ON_TENSORFLOW = re.compile(r"tensorflow|tf|keras|gpflow|dm-sonnet")


def implied_offers(
    project: Project, offers: Sequence[Offer], present: set[str], keep_pins: bool
) -> Iterator[tuple[Offer, str]]:
    """Yields what the tests need beyond the packages that are `present`, each with a sentence."""
    by_size = sorted(
        filter(_is_about_the_project, offers), key=lambda offer: len(offer.requirements)
    )
    if "requirements.txt" in project.files:
        by_size.insert(0, offer_in_file(project, "requirements.txt", "", keep_pins))
    if "tensorflow" not in present and (extra := next(filter(_is_tensorflows, by_size), None)):
        present = present | {requirement.name for requirement in extra.requirements}
        yield extra, f"The extra '{extra.name}' is installed, since it holds TensorFlow."

    for plugin, file in plugins_in_settings(project.files).items():
        if plugin not in present:
            yield (
                _undeclared(plugin),
                f"{plugin} is installed, since {file} has its options.",
            )

    for module, file in imported_by_tests(project.files).items():
        package = likely_package_of(module)
        if package in present or _NEVER_IMPLIED.fullmatch(package):
            continue
        present = present | {package}
        if offer := next(filter(None, (_part_for(package, one) for one in by_size)), None):
            yield offer, f"{package} is installed, since {file} imports it."
        elif package_of(module) and not _BUILT_ON_TENSORFLOW.match(package):
            offer = _undeclared(package)
            yield offer, f"{package} is installed, since {file} imports it. Nothing declares it."


def _undeclared(package: str) -> Offer:
    return Offer("--with", "", f"--with {package}", (Requirement(package),))


def _is_about_the_project(offer: Offer) -> bool:
    """Says no for a file such as docs/requirements.txt, whose pins are for something else."""
    folders = {place.file.rpartition("/")[0] for place in offer.places}
    return folders <= {"", "requirements", "test", "tests"}


def _is_tensorflows(offer: Offer) -> bool:
    """Says whether it is an extra that brings TensorFlow 2 for the CPU."""
    for requirement in offer.requirements if offer.option == "--extra" else ():
        if requirement.name in ("tensorflow", "tensorflow-cpu") and not requirement.extras:
            caps = [one.version for one in requirement.specifier if one.operator[0] in "<=~"]
            return not any(re.fullmatch(r"1\..*|2(\.0)*", cap) for cap in caps)
    return False


def _part_for(package: str, offer: Offer) -> Offer | None:
    """Returns the offer with only one package, or None if it lacks that."""
    names = {package, package.removesuffix("-headless")}
    requirements = tuple(one for one in offer.requirements if one.name in names)
    if not requirements:
        return None
    origins = tuple(one for one in offer.origins if one.package in names)
    if any(origin.kind is not OriginKind.PATH for origin in origins):
        return None  # It would be refused, and nobody has asked for it.
    return replace(offer, requirements=requirements, origins=origins, files=())
