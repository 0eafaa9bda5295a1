"""Prepares the comparison of releases for a report in which no symptom was found.

`judge.conclusion.drift` decides. This module says whether the reporter's run is one that can be
compared, and gives an unseeded script the same random numbers on each release.
"""

import ast

from runner.domain.observation import Observation
from runner.domain.result import Result
from runner.intake.candidates import Program, Report
from runner.triage.claims.account import Account
from runner.triage.claims.base import Facts
from runner.triage.claims.code import Code
from runner.triage.claims.error_claim import is_out_of_date
from runner.triage.claims.matching import Matching
from runner.triage.claims.printing import own_output

_SEEDS = (
    "import random as _random, numpy as _numpy, tensorflow as _tensorflow; "
    "_random.seed(1); _numpy.random.seed(1); _tensorflow.compat.v1.set_random_seed(1)"
)
_FRAMEWORKS = ("tensorflow", "keras", "tf_keras")


def why_not_comparable(report: Report, program: Program, result: Result, facts: Facts) -> str:
    """Returns why a run cannot stand for the reporter's, or "" if it can.

    A comparison says nothing of the bug unless the run holds what the reporter saw.
    """
    run = facts.run
    account = Account(report, program)
    if program.cut_short:
        return "the report breaks off inside its script"
    if not _has_results(result, run):
        return "the script shows no result that could be compared"
    if run.ran_to_end and (account.failures or account.names_a_signal):
        return "the script does not fail as the report says"
    if not run.ran_to_end and (is_out_of_date(run) or account.failures):
        return "the script fails in another way than the report says"
    matching = Matching(account, program.script, facts)
    # What this run lacks may come from another program, or from a notebook's last expression.
    if matching.lacks_a_figure() and not matching.is_pasted_whole():
        return "the script prints other values than the report shows"
    return ""


def _has_results(result: Result, run: Observation) -> bool:
    prints = result.values.prints if result.values else ()
    return bool(own_output(run)) or any(one.is_in_a_file for one in prints)


def with_seeds(program: Program) -> Program | None:
    """Returns the program with fixed seeds, or None if it has seeds or never imports TensorFlow."""
    if "seed" in program.script.lower():
        return None  # Its seeds may be what the report is about.
    code = Code(program)
    for statement in code.statements:
        if _imports_a_framework(statement) and statement.end_lineno:
            lines = list(code.lines)
            lines.insert(statement.end_lineno, f"{_SEEDS}  # Added.")
            return code.edited(lines, "added seeds, so that releases draw the same numbers")
    return None


def _imports_a_framework(statement: ast.stmt) -> bool:
    match statement:
        case ast.Import(names=names):
            return any(alias.name.partition(".")[0] in _FRAMEWORKS for alias in names)
        case ast.ImportFrom(module=str(module)):
            return module.partition(".")[0] in _FRAMEWORKS
    return False
