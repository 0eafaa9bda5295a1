"""What a sweep says of one report, and the file in which that is stored.

- `Entry` is the answer as the table and `--json` give it.
- `StoredAnswer` is an entry with the results that it rests on.

Reading a file concludes anew from those results, so that a sweep shows what `conclude` decides,
as a result folder does. The format is public, and every later release must open it. See
docs/sweep.md.
"""

from pathlib import Path
from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct
from msgspec.structs import asdict, replace

from runner.domain.axes import version_of
from runner.domain.background import Resource
from runner.domain.errors import InputError
from runner.domain.result import SCHEMA, Result, ResultSet
from runner.judge.conclusion import Status, conclude
from runner.reports.answers import answer


class Entry(Struct, frozen=True, kw_only=True):
    """What a sweep says of one report."""

    source: str
    answer: str
    status: Status
    needs: tuple[Resource, ...] = ()
    reported: Result | None = None
    title: str = ""
    # The name becomes part of a path, so a stranger's folder must not put "../" into it.
    name: Annotated[str, Meta(pattern=r"\A(\w[\w.-]*)?\Z")] = ""
    """The name of its case and its comment under `triaged/`. Empty if the report did not run."""
    verdicts: dict[str, str] = {}
    """The verdict in each of the other cells that were run."""
    complete: bool = True
    """False if the machine or the network kept it from an answer, which a rerun may then give."""
    question: str = ""
    """A digest of the report, the options and the machine. A sweep skips what it has answered."""
    finished_at: str = ""
    outdated: bool = False
    """Whether it was stored before each answer needed its proof. Only `_migrated` sets it."""


class Sweep(Struct, frozen=True, kw_only=True):
    """The JSON document that `sweep` and `report` print."""

    latest: str | None = None
    reports: tuple[Entry, ...]


class StoredAnswer(Struct, frozen=True):
    entry: Entry
    basis: ResultSet | None = None
    """The report's case and results. None if it did not run, or an earlier release stored it."""


def concluded(entry: Entry, basis: ResultSet) -> Entry:
    """Returns the entry with the status and the answer that follow from the results."""
    (case,) = basis.cases
    conclusion = conclude(case, basis.results, basis.latest)
    needs = case.report.needs if case.report else ()
    return replace(
        entry,
        answer=answer(conclusion),
        status=conclusion.status,
        needs=tuple(need.resource for need in needs),
        reported=conclusion.own and replace(conclusion.own, values=None),
    )


def encode_answer(stored: StoredAnswer) -> bytes:
    """Returns the content of an answer's file: the entry's keys, and `basis` beside them."""
    document = asdict(stored.entry)
    if stored.basis:
        document["basis"] = stored.basis
    return msgspec.json.encode(document)


def read_answer(file: Path) -> StoredAnswer:
    """Reads an answer that any release stored. Raises InputError if the file is damaged."""
    try:
        document = _migrated(msgspec.json.decode(file.read_bytes(), type=dict[str, Any]))
        entry = msgspec.convert(document, Entry)
        basis = msgspec.convert(document["basis"], ResultSet | None)
    except (OSError, ValueError, RecursionError, msgspec.MsgspecError) as error:
        raise InputError(f"is not a sweep's answer ({error})", where=str(file)) from error
    if basis is None:
        return StoredAnswer(entry)
    if problem := _problem_with(basis):
        raise InputError(f"is not a sweep's answer ({problem})", where=str(file))
    return StoredAnswer(concluded(entry, basis), basis)


def _migrated(document: dict[str, Any]) -> dict[str, Any]:
    """Brings an answer of an earlier release into today's form.

    No earlier release stored the results, so its words are shown as they are until the report is
    swept again. The first format has no `outdated` key, and called a bug fixed on less proof.
    """
    return {"outdated": True, "basis": None} | document


def _problem_with(basis: ResultSet) -> str:
    if basis.schema > SCHEMA:
        return "a later release of tfmatrix wrote it"
    if len(basis.cases) != 1:
        return "`basis` must hold one case"
    if basis.latest and not version_of(basis.latest):
        return "`latest` is not a version"
    return ""
