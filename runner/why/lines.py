"""Finds the first statement that gives another result from the same inputs.

Both cells run with their values watched. The other cell then runs again with every unequal value held at the
reference's, so that each statement gets the reference's inputs, and what still differs is a suspect. A suspect is a
cause if the run agrees with the reference once the causes alone are held.
"""

import re
from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from msgspec.structs import replace

from runner.domain.axes import Cell
from runner.domain.finding import Difference, Line
from runner.domain.observation import Observation
from runner.domain.printed import Agreement, Comparison, Computation
from runner.domain.result import Result
from runner.domain.symptom import Tolerance
from runner.judge import errors
from runner.judge.values.arrays import compare_values
from runner.why import rewriting
from runner.why.experiments import Experiments
from runner.why.traces import Entry, Trace, Turn, Watch

_NAME = re.compile(r"[^\W\d]\w*")
_OF_EACH_ELEMENT = Tolerance(rtol=1e-3)
_MOST_MUTED, _MOST_SWEEPS, _MOST_CAUSES = 4, 3, 5


class Steadied(NamedTuple):
    """The script with the reference's draws put in, and its results in the two cells."""

    experiments: Experiments
    reference: Result
    other: Result


class Located(NamedTuple):
    causes: tuple[Line, ...] = ()
    difference: Difference | None = None
    """Set where the search shows that chance or rounding is all there is."""
    begins_at: Line | None = None
    steadied: Steadied | None = None
    """For a script that depends on chance. Only in this form can a further run agree with the reference."""


class _Unequal(NamedTuple):
    entry: Entry
    comparison: Comparison


@dataclass
class _Sweep:
    """What a run showed in which every statement had the reference's inputs."""

    trace: Trace
    held: set[Turn]
    suspects: list[_Unequal] = field(default_factory=list)
    chance: list[Entry] = field(default_factory=list)
    chance_turns: set[Turn] = field(default_factory=set)
    rounding: list[_Unequal] = field(default_factory=list)
    is_whole: bool = True
    """False if some value could not be compared or held."""


def failing_line(experiments: Experiments, seen: Observation) -> Line | None:
    file, _, number = errors.failing_place(seen).rpartition(":")
    lines = experiments.sources.get(file, b"").decode(errors="replace").split("\n")
    if file not in experiments.sources or not 0 < int(number) <= len(lines):
        return None
    return Line(experiments.shown(file), int(number), lines[int(number) - 1].strip())


class LineSearch:
    def __init__(
        self,
        experiments: Experiments,
        cells: tuple[Cell, Cell],
        results: tuple[Result, Result],
        is_certain: bool,
    ) -> None:
        """The reference comes first. `is_certain` says that the judge calls the two results different."""
        self._experiments = experiments
        self._reference_cell, self._cell = cells
        self._plain = results
        self._is_certain = is_certain
        self._watch = Watch(experiments, rewriting.watched(experiments.sources))
        self._merged: list[str] = []
        self._has_blind_function = False

    def locate(self) -> Located:
        self._experiments.say("Watching the value of each statement.")
        reference, free = self._watched_pair()
        drawn = self._drawn(reference)
        chance = [entry for entry, _ in free.unequal(reference) if entry.turn in drawn]
        if not self._shows((reference, free)):
            if chance and self._agree(free, reference):
                return self._behind_draws(reference, free, chance)
            self._experiments.say("The watched runs do not show the difference.")
            return Located()
        sweep = self._sweep(reference, free)
        if sweep.chance_turns != drawn:
            free = self._watch.run(self._cell, reference, sweep.chance_turns)
            if self._agree(free, reference):
                return self._behind_draws(reference, free, sweep.chance)
        steadied = None
        if sweep.chance:
            files = self._watch.files(reference, sweep.chance_turns)
            steadied = Steadied(self._experiments.with_files(files), reference.result, free.result)
        if suspects := [
            one for one in sweep.suspects if self._is_worth_trying(one, free, reference)
        ]:
            return Located(self._causes(suspects, sweep, reference, free), steadied=steadied)
        slight = sorted(
            [*sweep.rounding, *sweep.suspects], key=lambda one: sweep.trace.entries.index(one.entry)
        )
        is_slight = all(one.comparison.agreement < Agreement.DIFFERENT for one in slight)
        if slight and is_slight and sweep.is_whole and self._agree(sweep.trace, reference):
            return Located((), Difference.GROWN_ROUNDING, self._line(slight[0].entry), steadied)
        return Located(steadied=steadied)

    def _behind_draws(self, reference: Trace, free: Trace, chance: Sequence[Entry]) -> Located:
        """The cells agree with the draws held. But holding a step such as dropout also hides what it is fed."""
        drawn = {entry.turn for entry in chance}
        unequal = [entry for entry, _ in free.unequal(reference)]
        last = max(
            (number for number, entry in enumerate(unequal) if entry.turn in drawn), default=0
        )
        fed = (
            _compare(entry, free, reference) for entry in unequal[:last] if entry.turn not in drawn
        )
        if all(found and found.agreement < Agreement.DIFFERENT for found in fed):
            return (
                Located()
                if self._is_certain
                else Located((), Difference.CHANCE, self._line(chance[0]))
            )
        sweep = self._sweep(reference, free)
        clear = (one for one in sweep.suspects if one.comparison.agreement is Agreement.DIFFERENT)
        suspect = next((one for one in clear if self._is_worth_trying(one, free, reference)), None)
        return Located((self._in_detail(suspect, sweep),) if suspect else ())

    def _watched_pair(self) -> tuple[Trace, Trace]:
        """Fetching a value can stop the very rewrite that makes the difference. Such sites are found and left alone."""
        pair = self._pair(self._watch)
        for _ in range(_MOST_MUTED):
            if self._shows(pair):
                break
            kept = self._watch.muted | {key.partition("|")[0] for key, _ in self._drawn(pair[0])}
            sites = [
                site for site in dict.fromkeys(pair[1].traced + pair[0].traced) if site not in kept
            ]
            if sites and not self._end_alike(pair):
                # The run ended early, so there may be sites that it never reached.
                known = self._watch.rewritten.sites
                sites += [
                    name for name, site in known.items() if site.function[1] and name not in sites
                ]

            def pair_with(count: int, sites: Sequence[str] = sites) -> tuple[Trace, Trace]:
                return self._pair(self._watch._replace(muted=self._watch.muted | {*sites[count:]}))

            if not sites or not self._shows(pair_with(0)):
                break
            self._experiments.say(
                "Watching changes the graph. Looking for the statement that must be left alone."
            )
            count = bisect_left(
                range(len(sites)), True, 1, key=lambda count: not self._shows(pair_with(count))
            )
            self._mute(sites[count - 1], breaks_the_run=not self._end_alike(pair_with(count)))
            pair = self._pair(self._watch)
        return pair

    def _drawn(self, reference: Trace) -> set[Turn]:
        """Random draws, initial weights and the clock, which the other cell is given in every run."""
        free = {name for name, site in self._watch.rewritten.sites.items() if site.is_free}
        return {
            one.turn
            for one in reference.entries
            if one.drew or (one.site in free and not one.is_input)
        }

    def _mute(self, name: str, breaks_the_run: bool) -> None:
        sites, muted = self._watch.rewritten.sites, {name}
        if breaks_the_run:
            self._has_blind_function = True
            muted |= {
                other
                for other, site in sites.items()
                if name in sites and site.function == sites[name].function
            }
        else:
            self._merged.append(name)
        self._watch = self._watch._replace(muted=self._watch.muted | muted)

    def _pair(self, watch: Watch) -> tuple[Trace, Trace]:
        first = self._watch._replace(muted=frozenset()).run(self._reference_cell)
        reference = watch.run(self._reference_cell) if first.traced else first
        return reference, watch.run(self._cell, reference, self._drawn(reference))

    def _end_alike(self, pair: tuple[Trace, Trace]) -> bool:
        """Whether each watched run went as far as its plain one, or to its end."""
        return all(
            _ending(trace.result) in (_ending(plain), ())
            for trace, plain in zip(pair, self._plain, strict=True)
        )

    def _shows(self, pair: tuple[Trace, Trace]) -> bool:
        return (
            self._end_alike(pair)
            and all(one.result.is_answer for one in pair)
            and not self._agree(*pair)
        )

    def _agree(self, ours: Trace, reference: Trace) -> bool:
        return self._experiments.compare(ours.result, reference.result).agrees

    def _sweep(self, reference: Trace, free: Trace) -> _Sweep:
        """Holding values can lead the script down other branches, whose values must then be held too."""
        keys, drawn = {entry.key for entry, _ in free.unequal(reference)}, self._drawn(reference)
        for _ in range(_MOST_SWEEPS):
            sweep = _Sweep(
                self._watch.run(self._cell, reference, held := drawn | reference.turns_of(keys)),
                held,
            )
            unequal = {entry.key for entry, _ in sweep.trace.unequal(reference)}
            if unequal <= keys:
                break
            keys = keys | unequal
        self._sort_out(sweep, reference, self._watch.rewritten)
        self._set_aside_unsteady(sweep, reference)
        sweep.chance_turns = drawn | {entry.turn for entry in sweep.chance}
        return sweep

    def _sort_out(self, sweep: _Sweep, reference: Trace, rewritten: rewriting.Rewritten) -> None:
        trace = sweep.trace
        fed_otherwise: set[str] = set()
        # What Python computes while a graph is traced cannot be held. It is blamed in the place of a line that uses it.
        loose: dict[str, _Unequal] = {}
        for entry, theirs in trace.unequal(reference):
            site, found = rewritten.sites.get(entry.site), _compare(entry, trace, reference)
            is_in_step = len(trace.by_key[entry.key]) == len(
                reference.by_key[entry.key]
            ) or _ending(trace.result)
            if not (theirs and found and is_in_step):
                sweep.is_whole = False
                return
            if (
                "string" in (entry.dtype, theirs.dtype)
                and entry.dtype != theirs.dtype
                and not (site and site.is_call)
            ):
                continue  # A graph has None for a size that it does not know.
            if found.agreement is Agreement.IDENTICAL:
                continue
            origin = next(
                (loose[name] for name in _NAME.findall(site.text if site else "") if name in loose),
                None,
            )
            if site and entry.key in trace.not_held and not found.agrees:
                assigned = site.text if entry.is_input else site.statement.partition("=")[0]
                loose |= {
                    name: origin or _Unequal(entry, found) for name in _NAME.findall(assigned)[-1:]
                }
                sweep.is_whole = False
            elif origin:
                if not (found.agrees or origin.entry.is_input or origin in sweep.suspects):
                    sweep.suspects.append(origin)
            elif site and site.is_lambda and entry.is_input:
                fed_otherwise.add(entry.site)
            elif entry.drew or theirs.drew or (site and site.is_free and not entry.is_input):
                sweep.chance.append(entry)
            elif found.agrees:
                sweep.rounding.append(_Unequal(entry, found))
            elif entry.is_input or entry.site in fed_otherwise or (site and site.is_lookup):
                # It was made where nothing is watched. A slight difference that comes later cannot be blamed for it.
                sweep.is_whole = sweep.is_whole and found.agreement < Agreement.DIFFERENT
            elif sweep.is_whole or found.agreement is Agreement.DIFFERENT:
                sweep.suspects.append(_Unequal(entry, found))
            if entry.turn not in sweep.held:
                sweep.is_whole = False
                return

    def _set_aside_unsteady(self, sweep: _Sweep, reference: Trace) -> None:
        """What differs from the same inputs between two runs of the reference is chance."""
        if sweep.suspects:
            again = self._watch.run(self._reference_cell, reference, sweep.held)
            compared = (
                (entry, _compare(entry, again, reference)) for entry, _ in again.unequal(reference)
            )
            unsteady = {entry.key for entry, found in compared if found and not found.agrees}
            sweep.chance += [one.entry for one in sweep.suspects if one.entry.key in unsteady]
            sweep.chance.sort(key=sweep.trace.entries.index)
            sweep.suspects = [one for one in sweep.suspects if one.entry.key not in unsteady]

    def _is_worth_trying(self, suspect: _Unequal, free: Trace, reference: Trace) -> bool:
        """A slight difference of its own is not blamed if much more had already come from earlier lines."""
        entry = suspect.entry
        if not self._line(entry) or (
            self._has_blind_function and entry.site not in free.traced + reference.traced
        ):
            return False
        if suspect.comparison.agreement is Agreement.DIFFERENT:
            return True
        unheld = (_compare(one, free, reference) for one in free.by_key.get(entry.key, ()))
        return self._is_certain and all(
            found and found.agreement < Agreement.DIFFERENT for found in unheld
        )

    def _causes(
        self, suspects: list[_Unequal], sweep: _Sweep, reference: Trace, free: Trace
    ) -> tuple[Line, ...]:
        by_site: dict[str, list[_Unequal]] = {}
        for suspect in suspects:
            by_site.setdefault(suspect.entry.site, []).append(suspect)

        def without(sites: Sequence[str]) -> Trace:
            keys = {one.entry.key for site in sites for one in by_site[site]}
            lines = dict.fromkeys(
                str(line.line) for site in sites if (line := self._line(by_site[site][0].entry))
            )
            self._experiments.say(f"Taking the reference's result at line {', '.join(lines)}.")
            return self._watch.run(
                self._cell, reference, sweep.chance_turns | reference.turns_of(keys)
            )

        sites = list(by_site)
        if self._agree(first := without(sites[:1]), reference):
            sites = sites[:1]
        elif len(sites) > 1 and self._agree(without(sites), reference):
            for site in sites[:_MOST_CAUSES]:
                rest = [other for other in sites if other != site]
                if rest and self._agree(without(rest), reference):
                    sites = rest
        else:
            # Something else is at work too. The first suspect is named only if it is seen to matter, or cannot be held.
            suspect = suspects[0]
            matters = suspect.entry.key in first.not_held or not self._agree(first, free)
            is_named = suspect.comparison.agreement is Agreement.DIFFERENT and matters
            return (self._in_detail(suspect, sweep),) if is_named else ()
        worst = [
            max(by_site[site], key=lambda one: one.comparison.agreement)
            for site in sites[:_MOST_CAUSES]
        ]
        lines = {
            (line.file, line.line, line.layer): line
            for line in (self._in_detail(one, sweep) for one in worst[::-1])
        }
        return tuple(replace(line, is_taken_away=True) for line in reversed(lines.values()))

    def _in_detail(self, suspect: _Unequal, sweep: _Sweep) -> Line:
        """Names the operation within the statement, unless the difference needs several of them together."""
        sites = self._watch.rewritten.sites
        site = sites.get(suspect.entry.site)
        if site and sites.get(site.owner, site).has_parts:
            watch = self._watch._replace(
                rewritten=rewriting.watched(self._experiments.sources, in_detail=site.owner)
            )
            reference = watch.run(self._reference_cell)
            keys = {key for key, _ in sweep.held | sweep.chance_turns}
            keys |= {
                entry.key
                for entry in reference.entries
                if entry.site in watch.rewritten.sites.keys() - sites
            }
            closer = _Sweep(
                watch.run(self._cell, reference, held := reference.turns_of(keys)), held
            )
            self._sort_out(closer, reference, watch.rewritten)
            sites = watch.rewritten.sites
            inner = (
                one
                for one in closer.suspects
                if one.entry.site in sites and sites[one.entry.site].owner == site.owner
            )
            suspect = next(
                (one for one in inner if one.comparison.agreement >= suspect.comparison.agreement),
                suspect,
            )
            site = sites[suspect.entry.site]
        line = self._line(suspect.entry, sites)
        assert line is not None
        merged = {
            sites[name].line
            for name in self._merged
            if name in sites and site and sites[name].file == site.file
        }
        return replace(
            line,
            operation=site.text if site else "",
            values=suspect.comparison.detail.partition(", but ")[0].removeprefix(": "),
            rewritten_with=tuple(sorted(merged - {line.line})),
        )

    def _line(self, entry: Entry, sites: dict[str, rewriting.Site] | None = None) -> Line | None:
        """A layer's line is that of the statement which ran it."""
        sites = sites or self._watch.rewritten.sites
        site = sites.get(entry.site) or sites.get(entry.within)
        return site and Line(
            self._experiments.shown(site.file), site.line, site.statement, layer=entry.label
        )


def _compare(entry: Entry, trace: Trace, reference: Trace) -> Comparison | None:
    """None where a value is missing. Beside large elements, a small one can be far off and pass for rounding."""
    theirs = reference.at(entry.turn)
    ours, wanted = trace.value(entry), theirs and reference.value(theirs)
    if not (ours and wanted):
        return None
    found = compare_values(ours, wanted, Computation(floats=trace.floats))
    if found.agreement is Agreement.ROUNDING and set(trace.floats) <= {"float32"}:
        by_element = compare_values(ours, wanted, tolerance=_OF_EACH_ELEMENT)
        if by_element.agreement is Agreement.DIFFERENT:
            return replace(by_element, agreement=Agreement.CANNOT_TELL)
    return found


def _ending(result: Result) -> tuple[object, ...]:
    """Empty for a run that reached its end."""
    seen = result.observation
    if seen and seen.ran_to_end:
        return ()
    return (
        (seen.signal, seen.timed_out, [link.name for link in seen.exceptions[:1]])
        if seen
        else (result.verdict,)
    )
