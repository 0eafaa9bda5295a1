"""Lists the changes with which the other cell does what the reference does."""

from msgspec.structs import replace

from runner.domain.axes import Mode, Target, version_of
from runner.domain.diagnosis import Diagnosis, WayOut
from runner.lab.search import Mark
from runner.why import switches
from runner.why.sides import Sides

_AS_A_COMMAND = "run this"


def with_ways_out(diagnosis: Diagnosis, sides: Sides) -> Diagnosis:
    """Adds the ways out, the smallest change first."""
    ways = (
        _by_a_pin(diagnosis, sides),
        _by_the_switches(diagnosis),
        _by_leaving_the_cell(diagnosis, sides),
    )
    return replace(diagnosis, ways_out=tuple(way for way in ways if way))


def _by_a_pin(diagnosis: Diagnosis, sides: Sides) -> WayOut | None:
    """Returns the pin of the culprit's good version, if a run with it agrees."""
    culprit = diagnosis.culprit
    if culprit is None or culprit.package == "python":
        return None
    if switches.is_legacy_keras_alone(diagnosis.switches):
        return None  # A release with Keras 3 does not take Keras 2.
    # The culprit may have been found on an earlier release than the one that the user asked about.
    release = sides.other.cell.tensorflow
    pins = {culprit.package: culprit.good}
    runs = sides.pinned_runs()
    if runs.resolves(release, pins) and sides.mark(runs.run(release, pins)) is Mark.GOOD:
        return WayOut(f"pip install {culprit.package}=={culprit.good}", _AS_A_COMMAND)
    return None


def _by_the_switches(diagnosis: Diagnosis) -> WayOut | None:
    if not diagnosis.switches:
        return None
    first, *others = (WayOut(switch.way_out, switch.where) for switch in diagnosis.switches)
    return replace(first, together_with=tuple(others))


def _by_leaving_the_cell(diagnosis: Diagnosis, sides: Sides) -> WayOut | None:
    """Returns the way to the last release that agrees, to the CPU, or to eager mode."""
    reference, other = sides.reference.cell, sides.other.cell
    if diagnosis.neighbours:
        agrees, _ = diagnosis.neighbours
        if version_of(agrees.tensorflow):
            return WayOut(f"pip install tensorflow=={agrees.tensorflow}", _AS_A_COMMAND)
    if other.target is Target.CUDA and reference.target is Target.CPU:
        return WayOut("export CUDA_VISIBLE_DEVICES=-1", switches.IN_THE_SHELL)
    if other.mode is not Mode.EAGER and reference.mode is Mode.EAGER and not diagnosis.switches:
        where = "take tf.function off your functions, and give this to a model's compile"
        return WayOut("run_eagerly=True", where)
    return None
