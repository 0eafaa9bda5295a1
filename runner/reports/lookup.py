"""Finds the bugs whose error is in some pasted text. assets/model.js does the same with the same keys."""

import re
from collections.abc import Iterable, Sequence

from runner.judge import messages, signatures
from runner.model.case import Role
from runner.model.result import CaseInfo, Result

_FEWEST_WORDS = 3
_INCIDENTAL = re.compile(r"\x1b\[[0-9;]*m|\{\{.*?\}\}|\b0x[0-9a-f]+|\S*/\S*")


def error_keys(case: CaseInfo, results: Iterable[Result]) -> list[str]:
    """The words of each error that the bug has shown: as its symptom quotes it, and as each release said it."""
    texts = [case.symptom.message or ""] if case.symptom else []
    for result in results:
        if result.script is Role.REPRO and result.shows_bug and signatures.is_for_people(result.signature):
            texts.append(
                result.signature.partition("... (")[0].rpartition(" ")[0]
                if "... (" in result.signature
                else result.signature
            )
            for error in result.observation.exceptions[:1] if result.observation else ():
                texts.append(f"{error.name}: {messages.essence(error.message)[:400]}")
    keys = {
        words(text)
        for text in texts
        if not text.startswith(("no end within", "exit status")) and " at repro.py" not in text
    }
    return sorted(key for key in keys if key.count(" ") >= _FEWEST_WORDS - 1)


def is_about(pasted: str, keys: Sequence[str]) -> bool:
    """Whether the text holds a whole error, as a traceback does, or is a piece of one."""
    asked = words(pasted)
    is_a_piece = asked.count(" ") >= _FEWEST_WORDS - 1
    return any(f" {key} " in f" {asked} " or (is_a_piece and f" {asked} " in f" {key} ") for key in keys)


def words(text: str) -> str:
    """Less numbers, paths, addresses, node names and punctuation, which differ from one sighting to the next."""
    return " ".join(re.findall(r"[a-z]+", _INCIDENTAL.sub(" ", text.lower())))
