"""Names one cell for a reader. A name says what sets the cell apart, and leaves out what is usual.

There is a form for each place in which a name stands:

- `cell_label` heads a column or a line: "2.18.0 cuda xla keras==3.6.0". For one of just two cells,
  `label_beside` also spells out a usual value where the other cell has another.
- `setup_name` stands in a sentence: "2.18.0 with Keras 3.6.0 and cuda".
- `contrast_name` tells one cell from one other: "on 2.18.0", or "with XLA".

Names for whole sets of cells are made by `scopes`.
"""

from collections.abc import Iterable

from runner.catalog.keras import is_legacy_keras
from runner.catalog.packages import display_name
from runner.domain.axes import Cell, Mode, Place, Platform, Target, Variant, version_of
from runner.domain.cell_order import InCell
from runner.domain.result import Result
from runner.judge import errors
from runner.judge.ranges import Hardware, hardware_of
from runner.reports.phrases import listing

_IN_MODE = {
    Mode.AS_WRITTEN: "as written",
    Mode.EAGER: "in eager mode",
    Mode.GRAPH: "in graph mode",
    Mode.XLA: "with XLA",
}
_ON_TARGET = {Target.CPU: "on the CPU", Target.CUDA: "on CUDA", Target.METAL: "on Metal"}


def cell_label(cell: InCell, among: Iterable[InCell] = ()) -> str:
    """Returns a short label that no other cell of `among` has."""
    words = [cell.tensorflow]
    if cell.target is not Target.CPU or any(other.platform != cell.platform for other in among):
        words.append(place_name((cell.target, cell.platform)))
    if cell.mode is not Mode.AS_WRITTEN:
        words.append(cell.mode)
    if cell.variant:
        words.append(str(cell.variant))
    return " ".join(words)


def label_beside(cell: Cell, other: Cell) -> str:
    """Returns a label for one of two cells: its release, and every axis on which they differ."""
    words = [cell.tensorflow]
    if cell.target is not other.target:
        words.append(cell.target)
    if cell.mode is not other.mode:
        words.append(cell.mode)
    if cell.variant != other.variant:
        words.append(str(cell.variant) or "as released")
    return " ".join(words)


def setup_name(cell: Cell | Result, *, legacy_keras: str = "legacy Keras") -> str:
    """Returns a name such as "2.15.0 with Python 3.9 and Keras 3.0.0". It omits the mode.

    `legacy_keras` is what to call Keras 2 on a release that comes with Keras 3.
    """
    extras = [f"{display_name(package)} {version}" for package, version in _pins(cell).items()]
    if is_legacy_keras(dict(cell.variant.env)):
        extras.append(legacy_keras)
    if cell.target is not Target.CPU:
        place = hardware_of(cell) if isinstance(cell, Result) else (cell.target, cell.platform)
        extras.append(place_name(place))
    return f"{cell.tensorflow} with {listing(extras)}" if extras else cell.tensorflow


def contrast_name(cell: Cell | Result, other: Cell | Result) -> str:
    """Returns the first thing that sets `cell` apart from `other`, such as "in graph mode"."""
    if cell.tensorflow != other.tensorflow:
        return f"on {cell.tensorflow}"
    if cell.mode is not other.mode:
        return _IN_MODE[cell.mode]
    if cell.target is not other.target:
        return _ON_TARGET[cell.target]
    if cell.platform is not other.platform:
        return f"on {cell.platform}"
    ours, theirs = cell.variant.without_secrets(), other.variant.without_secrets()
    extras = [f"{name} {pin}" for name, pin in ours.pins if (name, pin) not in theirs.pins]
    extras += [f"{name}={value}" for name, value in ours.env if (name, value) not in theirs.env]
    if extras:
        return f"with {listing(extras)}"
    if ours.requirements and ours.requirements != theirs.requirements:
        return with_variant(str(ours.requirements))
    return "as it comes"


def release_name(tensorflow: str) -> str:
    """Returns a release's version, and says so where it is a nightly or a custom build."""
    version = version_of(tensorflow)
    if version is None:
        return f"the {errors.folded(tensorflow)} build"
    return f"nightly {tensorflow}" if version.is_devrelease else tensorflow


def place_name(place: Place | Hardware) -> str:
    """Returns a name such as "cuda on Tesla T4". The target's usual platform goes unsaid."""
    target, platform, card = Hardware(*place)
    usual = Platform.MACOS_ARM64 if target is Target.METAL else Platform.LINUX_X86_64
    name = str(target) if platform is usual else f"{target}/{platform}"
    return f"{name} on {card}" if card else name


def with_variant(variant: Variant | str) -> str:
    """Returns a phrase such as "with keras==3.6.0"."""
    # The name of a variant that only adds packages begins with that word already.
    return f"with {errors.folded(str(variant)).removeprefix('with ')}"


def _pins(cell: Cell | Result) -> dict[str, str]:
    return cell.pins if isinstance(cell, Result) else dict(cell.variant.pins)
