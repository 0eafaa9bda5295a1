"""Results built in code."""

from runner.domain.axes import BackendName, Mode, Platform, Target
from runner.domain.case import Role
from runner.domain.result import CaseInfo, Result, ResultSet, Verdict
from runner.judge.conclusion import conclude
from runner.reports.answers import answer

VERDICTS = {
    "Y": Verdict.REPRODUCED,
    "n": Verdict.NOT_REPRODUCED,
    "f": Verdict.FLAKY,
    "o": Verdict.OTHER_FAILURE,
    "c": Verdict.COMPLETED,
    "u": Verdict.UNSUPPORTED,
    "-": Verdict.NOT_RUN,
    "e": Verdict.ERROR,
}
MINORS = ["1.15.5", *(f"2.{minor}.0" for minor in range(23))]
MARKUP = 'a|b `c` <img src=x onerror="window.hit=1"></script><b>x</b> **d** [e](f) @octocat\n# g \\'


def result(
    tensorflow,
    letter,
    *,
    case="bug",
    script="repro",
    target="cpu",
    mode="eager",
    platform=None,
    **more,
):
    defaults = {"reason": f"It was {VERDICTS[letter]}.", "case_hash": "hash", "lock_hash": "lock"}
    defaults |= {"finished_at": "2026-12-25T06:00:00Z"}
    defaults |= {
        "f": {"runs": 5, "runs_reproduced": 2},
        "o": {"signature": "TypeError: no x"},
        "c": {"signature": "output 1a2b3c4d"},
    }.get(letter, {})
    return Result(
        case=case,
        script=Role(script),
        tensorflow=tensorflow,
        target=Target(target),
        platform=Platform(platform or ("macos-arm64" if target == "metal" else "linux-x86_64")),
        mode=Mode(mode),
        backend=BackendName.DOCKER,
        verdict=VERDICTS[letter],
        **(defaults | more),
    )


def series(releases, letters, **more):
    """One letter of VERDICTS per release; a space leaves the release out."""
    releases = releases.split() if isinstance(releases, str) else releases
    return [
        result(release, letter, **more)
        for release, letter in zip(releases, letters, strict=True)
        if letter != " "
    ]


def result_set(results, *, latest=None, stale=(), **info):
    names = dict.fromkeys(one.case for one in [*results, *stale])
    cases = tuple(
        CaseInfo(name=name, hashes={Role.REPRO: "hash"}, seen_at="2026-12-25", **info)
        for name in names
    )
    return ResultSet(latest=latest, cases=cases, results=tuple(results), stale=tuple(stale))


def concluded(results, latest=None, **info):
    return conclude(
        CaseInfo(name="bug", hashes={Role.REPRO: "hash"}, seen_at="2026-12-25", **info),
        results,
        latest,
    )


def answer_to(results, latest=None, **info):
    return answer(concluded(results, latest, **info))
