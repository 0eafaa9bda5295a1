"""Shows the engine's events on standard error: live on a terminal, as plain lines elsewhere."""

import sys
import threading
import time
from collections import Counter
from typing import TYPE_CHECKING, Self

import click

from runner.domain.case import Role
from runner.domain.events import Activity, Answered, Began, Event, Finished, Notice, WillBuild
from runner.domain.result import Cause, Result, Verdict
from runner.domain.sizes import format_size
from runner.reports.phrases import NEVER_ATTEMPTED, counted, failure_of, for_any_release, shortened
from runner.system.cache import Cache
from runner.system.text import printable

if TYPE_CHECKING:
    from rich.console import RenderableType
    from rich.live import Live

_COLOURS = {
    Verdict.REPRODUCED: "red",
    Verdict.NOT_REPRODUCED: "green",
    Verdict.FLAKY: "yellow",
    Verdict.OTHER_FAILURE: "magenta",
    Verdict.ERROR: "bold red",
}
_MOST_REASONS = 5
_LONGEST_FAILURE = 160
"""The answer that follows the progress has the rest."""
_WORTH_A_LINE_AT_ONCE = (Cause.REQUIREMENTS_CONFLICT, Cause.PROBE_FAILED)


def notify(text: str) -> None:
    click.echo(printable(text), err=True)


class Progress:
    """A context manager, and the engine's `emit`. Cells that could not be run are summed up once, at its end."""

    def __init__(self, cache: Cache) -> None:
        self._cache = cache
        self._guard = threading.RLock()
        self._total = 0
        self._done = 0
        self._doing: dict[str, tuple[str, float]] = {}
        self._live: Live | None = None
        self._passed_over: Counter[tuple[Verdict, str]] = Counter()

    def __enter__(self) -> Self:
        self._total = self._done = 0
        self._passed_over.clear()
        if sys.stderr.isatty():
            from rich.console import Console
            from rich.live import Live

            self._live = Live(
                console=Console(stderr=True), get_renderable=self._view, transient=True
            )
            self._live.start()
        return self

    def __exit__(self, *_: object) -> None:
        reasons = self._passed_over.most_common()
        for (verdict, reason), count in reasons[:_MOST_REASONS]:
            self._line(f"{count} {verdict}: {reason}", "dim")
        if rest := sum(count for _, count in reasons[_MOST_REASONS:]):
            self._line(f"{rest} more did not run; the table says why.", "dim")
        self.stop()

    def stop(self) -> None:
        """Takes the live display off the terminal."""
        if self._live:
            self._live.stop()
            self._live = None

    def __call__(self, event: Event) -> None:
        with self._guard:
            match event:
                case Notice(text):
                    self._line(text)
                case Began(results):
                    self._total += results
                case WillBuild(environments, size):
                    building = counted(environments, "environment")
                    self._line(f"Building {building}: up to about {format_size(size)} to download.")
                case Activity(subject, None):
                    self._doing.pop(subject, None)
                case Activity(subject, str(doing), is_slow):
                    self._doing[subject] = doing, time.monotonic()
                    if is_slow and not self._live:
                        self._line(f"{subject}: {doing}")
                case Finished(results):
                    self._finished(results)
                case Answered(text):
                    self._line(f"{self._count(1)} {text}")

    def _count(self, more: int) -> str:
        self._done += more
        return f"[{self._done:>{len(str(self._total))}}/{self._total}]"

    def _finished(self, results: tuple[Result, ...]) -> None:
        counter = self._count(len(results))
        obstacles: Counter[tuple[Verdict, str]] = Counter()
        for result in (result for result in results if not result.reused):
            if result.verdict in NEVER_ATTEMPTED and result.cause not in _WORTH_A_LINE_AT_ONCE:
                self._passed_over[result.verdict, for_any_release(result)] += 1
            elif result.runs or len(results) == 1:
                name = (
                    f"{result.case} (workaround)"
                    if result.script is Role.WORKAROUND
                    else result.case
                )
                line = f"{counter} {result.cell}  {name}: {result.verdict}{self._why(result)}"
                self._line(line, _COLOURS.get(result.verdict, ""))
            else:
                obstacles[result.verdict, self._why(result)] += 1
        for (verdict, why), count in obstacles.most_common(_MOST_REASONS):
            self._line(f"{counter} {count} {verdict}{why}", _COLOURS.get(verdict, ""))
        if reused := [result for result in results if result.reused]:
            self._line(
                f"{counter} {reused[0].tensorflow} {reused[0].target}: {len(reused)} reused", "dim"
            )

    def _why(self, result: Result) -> str:
        if result.verdict is Verdict.OTHER_FAILURE and (failure := failure_of(result)):
            return f" - {shortened(failure, _LONGEST_FAILURE)}"
        if result.measurement or (result.shows_bug is None and not result.has_no_symptom):
            return f" - {result.reason.replace('<cache>', str(self._cache.root))}"
        return ""

    def _line(self, text: str, style: str = "") -> None:
        if self._live:
            self._live.console.print(
                printable(text), style=style, markup=False, highlight=False, emoji=False
            )
        else:
            notify(text)

    def _view(self) -> "RenderableType":
        from rich.console import Group
        from rich.progress_bar import ProgressBar
        from rich.text import Text

        now = time.monotonic()
        lines = [
            f"{subject}: {doing} ({now - since:.0f} s)"
            for subject, (doing, since) in list(self._doing.items())
        ]
        rows = [Text(printable(line), style="cyan", no_wrap=True) for line in lines]
        return Group(
            *rows,
            ProgressBar(self._total or None, self._done, width=40),
            Text(f" {self._done}/{self._total}"),
        )
