"""Says which of the user's requirements had to move on which release."""

from collections.abc import Iterable

from runner.model.axes import release_order
from runner.model.result import Result


def moved_requirements(results: Iterable[Result]) -> list[str]:
    """A sentence for each environment in which any did."""
    lines = {}
    for result in sorted((one for one in results if one.moved), key=lambda one: release_order(one.tensorflow)):
        changes = [f"{line} → {result.packages.get(name, 'left out')}" for name, line in result.moved.items()]
        lines[result.lock_hash] = f"On {result.tensorflow}, these requirements had to move: {', '.join(changes)}."
    return list(lines.values())
