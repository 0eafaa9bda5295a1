"""Hardware on which nothing ran. A report speaks of it once, not under each bug."""

from collections import defaultdict
from collections.abc import Collection

from runner.model.axes import Place, minor_of, version_of
from runner.model.result import Result, Verdict
from runner.reports.phrases import name_places, places_in
from runner.reports.reasons import for_any_release

NEVER_STARTED = frozenset((Verdict.NOT_RUN, Verdict.UNSUPPORTED, Verdict.ERROR))
# Unlike those, an error was attempted here, and so must show in a table.
NEVER_ATTEMPTED = NEVER_STARTED - {Verdict.ERROR}


def hardware_note(results: Collection[Result]) -> str:
    """Stands above a table, so that "fixed" is not taken to cover hardware on which nothing ran."""
    ran = places_in(result for result in results if result.verdict not in NEVER_STARTED)
    idle = set(places_in(results)).difference(ran)
    if not (ran and idle):
        return ""
    return f"Every answer comes from {name_places(ran)}. Nothing ran on {name_places(idle)}."


def idle_hardware(results: Collection[Result]) -> dict[Place, list[str]]:
    """The places where nothing was attempted, with the reasons. Empty if that is true of every place."""
    attempted = places_in(result for result in results if result.verdict not in NEVER_ATTEMPTED)
    reasons: dict[Place, set[tuple[Verdict, str]]] = defaultdict(set)
    for result in results if attempted else ():
        if (place := (result.target, result.platform)) not in attempted:
            reasons[place].add((result.verdict, for_any_release(result)))
    return {place: [text for _, text in sorted(reasons[place])] for place in places_in(results) if place in reasons}


def idle_patches(results: Collection[Result]) -> set[str]:
    """Releases that are here only because a minor that ran means another patch on hardware where nothing did."""
    ran = [result for result in results if result.verdict not in NEVER_ATTEMPTED]
    places = places_in(ran)
    asked = {result.tensorflow for result in results if (result.target, result.platform) in places}
    minors = {minor_of(version) for name in {result.tensorflow for result in ran} if (version := version_of(name))}
    others = {result.tensorflow for result in results} - asked
    return {name for name in others if (version := version_of(name)) and minor_of(version) in minors}
