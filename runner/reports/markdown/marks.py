"""The signs in the Markdown tables, and the legend that explains them."""

from runner.domain.result import Result, Verdict
from runner.domain.training import Sameness
from runner.judge.conclusion import ReleaseState, Status
from runner.reports.escaping import table_head, table_row, text
from runner.reports.training_marks import WORDS

_CHANGED = "🔀 changed"
_UNPROVEN = "❔ not seen"
UNPROVEN_STATES = (ReleaseState.TOO_FEW_RUNS, ReleaseState.UNPROVEN)
"""A result in one of these states lacks the symptom, and yet must not get a tick."""

OF_STATUS = {
    Status.PRESENT: "🐞 affected",
    Status.FIXED: "✅ fixed",
    Status.CHANGED: _CHANGED,
    Status.NOT_SEEN: "✅ not reproduced",
    Status.UNDECIDED: "❔ unknown",
}
OF_TRAINING = {
    Sameness.SAME: f"✅ {WORDS[Sameness.SAME]}",
    Sameness.DIFFERS: f"🔀 {WORDS[Sameness.DIFFERS]}",
}
_OF_VERDICT = {
    Verdict.REPRODUCED: "🐞 bug",
    Verdict.NOT_REPRODUCED: "✅ ok",
    Verdict.FLAKY: "🎲 flaky",
    Verdict.OTHER_FAILURE: "⚠️ other",
    Verdict.COMPLETED: "🏁 ran",
    Verdict.ERROR: "💥 error",
    Verdict.UNSUPPORTED: "n/a",
    Verdict.NOT_RUN: "not run",
}
_MEANINGS = {
    Verdict.REPRODUCED: "The symptom was seen",
    Verdict.NOT_REPRODUCED: "The script behaved correctly",
    Verdict.FLAKY: "Repeats disagreed; n of N is how many showed the symptom",
    Verdict.OTHER_FAILURE: "Neither the symptom nor correct behaviour, so no answer",
    Verdict.COMPLETED: ("It ran to its end, with no bug to look for, or a measurement cannot tell"),
    Verdict.ERROR: "A fault of the runner or the environment",
    Verdict.UNSUPPORTED: "This configuration cannot be built, or does not apply to the script",
    Verdict.NOT_RUN: "The machine lacked the hardware or the platform",
}
_MEANING_OF_CHANGED = "The symptom has gone, but what came instead is not known to be right"
_MEANING_OF_UNPROVEN = (
    "The symptom was not seen, which proves nothing: the runs were too few for a bug that shows "
    "only sometimes, or were not made as the report says"
)
_MEANINGS_OF_TRAINING = {
    Sameness.SAME: "Its first steps agree with those that the answer compares it with",
    Sameness.DIFFERS: "Its first steps, or its final metrics over seeds, differ from that cell's",
}
_HOW_TO_READ = (
    "A raised number points to the reason under its table. An empty cell has no result. In a range "
    'such as "2.4.4 to 2.7.4", at least one release of every minor was tried on that hardware, and '
    "all agree. A release that is not named is unknown, not unaffected: a fix can be backported, "
    "so a minor's earlier patches may have a bug that its newest has not. Unless a platform is "
    "named, cpu and cuda are on linux-x86_64 and metal is on macos-arm64."
)


def mark_of(result: Result, state: ReleaseState | None) -> str:
    """Returns the Markdown for one result. `state` is what was concluded from it, if anything."""
    if state is ReleaseState.CHANGED:
        return _CHANGED
    if state in UNPROVEN_STATES:
        return _UNPROVEN
    if result.shows_bug and result.measurement and result.measurement.figure:
        return f"🐞 {text(result.measurement.figure)}"
    if result.shows_bug and result.verdict is Verdict.FLAKY:
        return f"🎲 {result.runs_reproduced} of {result.runs}"
    return _OF_VERDICT[result.verdict]


def legend(*, with_unproven: bool, with_trainings: bool) -> str:
    """Returns the last section of the table. It has the rare marks only where they are needed."""
    entries = [(_OF_VERDICT[verdict], verdict, meaning) for verdict, meaning in _MEANINGS.items()]
    entries.append((_CHANGED, Verdict.NOT_REPRODUCED, _MEANING_OF_CHANGED))
    if with_unproven:
        entries.append((_UNPROVEN, Verdict.NOT_REPRODUCED, _MEANING_OF_UNPROVEN))
    if with_trainings:
        for sameness, meaning in _MEANINGS_OF_TRAINING.items():
            entries.append((OF_TRAINING[sameness], Verdict.COMPLETED, meaning))
    lines = [table_head(["Mark", "Verdict", "Meaning"])]
    lines += [table_row([mark, f"`{verdict}`", meaning]) for mark, verdict, meaning in entries]
    return "\n\n".join(["## Legend", "\n".join(lines), _HOW_TO_READ])
