"""Words a culprit, in the same way for `why`, a triage and the table."""

from runner.catalog.packages import display_name
from runner.domain.culprit import Culprit


def culprit_words(culprit: Culprit, *, brief: bool = False) -> str:
    """Names the package and the version that brought the change, as exactly as that is known.

    For example "Keras 3.1.0", or "Keras, after 3.0.5 and by 3.3.0". With `brief`, which suits a
    table, the latter is "Keras (3.0.5 to 3.3.0)".
    """
    name = display_name(culprit.package)
    if culprit.adjacent:
        return f"{name} {culprit.newer}"
    if brief:
        return f"{name} ({culprit.older} to {culprit.newer})"
    return f"{name}, after {culprit.older} and by {culprit.newer}"
