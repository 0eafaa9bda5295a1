"""One result with all that is known of it, as plain text."""

import textwrap

from runner.model.case import Role
from runner.model.observation import Observation
from runner.model.result import Result
from runner.reports.phrases import counted


def in_full(result: Result) -> str:
    seen = result.observation
    name = result.case + " (workaround)" * (result.script is Role.WORKAROUND)
    facts = {
        "Verdict": f"{result.verdict}. {result.reason}",
        "Variant": str(result.variant),
        "Ran": _how_it_ran(result, seen) if seen else "",
        "Machine": ", ".join(
            filter(None, (result.platform, result.backend, result.device.name if result.device else ""))
        ),
        "Packages": " ".join(f"{package}=={version}" for package, version in sorted(result.packages.items())),
    }
    lines = [f"== {name} on {result.cell}"]
    for label, value in facts.items():
        head = f"{label + ':':<10}"
        lines += textwrap.wrap(value, 110, initial_indent=head, subsequent_indent=" " * 10, break_on_hyphens=False)
    if seen:
        texts = {"Output": seen.stdout, "Standard error": seen.stderr, "Traceback": seen.traceback}
        texts |= {f"Error {n}, which did not end it": one.traceback for n, one in enumerate(seen.side_errors, 1)}
        lines += [f"\n-- {title}\n{text.rstrip()}" for title, text in texts.items() if text.strip()]
        lines += ["\nPart of the output was not kept."] * seen.truncated
        lines += [f"\nFiles that it wrote: {', '.join(seen.files)}"] * bool(seen.files)
    return "\n".join(lines)


def _how_it_ran(result: Result, seen: Observation) -> str:
    ending = "timed out" if seen.timed_out else seen.signal or f"exit status {seen.exit_code}"
    usage = f", {seen.cpu_seconds:.2f} s of CPU, {seen.peak_megabytes} MB at most" * bool(seen.peak_megabytes)
    when = result.finished_at[:16].replace("T", " ")
    return f"{when} UTC, {counted(result.runs, 'run')}, {seen.process}: {ending} after {seen.seconds:.2f} s{usage}"
