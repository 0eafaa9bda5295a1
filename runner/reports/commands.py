"""The command lines that reports offer for copying."""

import re
import shlex
from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import PurePath

from runner.domain.axes import Cell, Mode, Target, Variant, release_order
from runner.domain.result import CaseInfo
from runner.domain.secret_names import is_secret
from runner.judge.conclusion import Conclusion

_DIGEST = re.compile(r" [0-9a-f]{8}$")


def rerun_command(case: CaseInfo) -> str:
    """Options may follow it, and `case_words` must come last."""
    if case.report and not case.matrix:
        return shlex.join(["tfmatrix", "triage", case.report.source])
    # A word that begins with a dash would be read as an option.
    source = f"./{case.matrix}" if case.matrix.startswith("-") else case.matrix or "matrix.yaml"
    return shlex.join(
        ["tfmatrix", source, "--case", case.name] if _is_in_a_matrix(case) else ["tfmatrix", source]
    )


def case_words(case: CaseInfo) -> str:
    """The project, the data and the script's arguments."""
    return shlex.join(case.words)


def rerun_commands(conclusion: Conclusion) -> list[str]:
    """One for the plain results, and one for each set of pinned packages and variables, whose values form axes."""
    alike: dict[object, list[Variant]] = defaultdict(list)
    for variant in conclusion.by_variant:
        alike[variant.requirements, tuple(dict(variant.pins)), tuple(dict(variant.env))].append(
            variant
        )
    case, commands = conclusion.case, []
    for variants in alike.values():
        releases = {
            result.tensorflow for result in conclusion.results if result.variant in variants
        }
        words = [rerun_command(case)]
        if variants[0] or not _is_in_a_matrix(case):
            words += (
                ["--tf", shlex.quote(",".join(sorted(releases, key=release_order)))]
                if releases
                else []
            )
        if not _is_in_a_matrix(case):
            words += _axis("--target", [result.target for result in conclusion.results], Target.CPU)
            words += _axis(
                "--mode", [result.mode for result in conclusion.results], Mode.AS_WRITTEN
            )
        commands.append(" ".join([*words, *variant_options(variants), case_words(case)]).rstrip())
    return commands


def export_command(case: CaseInfo) -> str:
    source = (
        case.name if _is_in_a_matrix(case) else case.matrix or f"triage-results/triaged/{case.name}"
    )
    return shlex.join(["tfmatrix", "export", source])


def why_command(source: str, reference: Cell, other: Cell, arguments: Sequence[str] = ()) -> str:
    """`source` is the shell words that name a script or a test, quoted already, and `arguments` are the script's."""
    words = _axis("--tf", [reference.tensorflow, other.tensorflow])
    words += _axis("--target", [reference.target, other.target], Target.CPU)
    words += _axis("--mode", [reference.mode, other.mode], Mode.AS_WRITTEN)
    variants = variant_options([reference.variant, other.variant])
    if {"-r", "--with"} & set(source.split()):
        variants = [option for option in variants if not option.startswith(("-r ", "--with "))]
    ending = [shlex.join(["--", *arguments])] if arguments else []
    return " ".join(["tfmatrix why", source, *words, *variants, *ending])


def cell_options(cell: Cell) -> str:
    options = f"--tf {shlex.quote(cell.tensorflow)} --target {cell.target} --mode {cell.mode}"
    return " ".join([options, *variant_options([cell.variant])])


def variant_options(variants: Iterable[Variant]) -> list[str]:
    options = []
    for variant in variants:
        options += _package_options(variant.requirements)
        options += [f"--pin {shlex.quote(f'{name}=={version}')}" for name, version in variant.pins]
        options += [f"--env {_assignment(name, value)}" for name, value in variant.env]
    return list(dict.fromkeys(options))


def _package_options(title: str) -> list[str]:
    """Turns `OwnPackages.title`, such as "req.txt 0a1b2c3d with tqdm, ../keras 4e5f6a7b", back into options."""
    file, _, added = f" {title}".partition(" with ")
    pairs = [
        ("-r", file.strip()),
        *(("--with", package) for package in re.split(r", (?![<>=!~])", added)),
    ]
    return [f"{option} {shlex.quote(_DIGEST.sub('', value))}" for option, value in pairs if value]


def _axis(option: str, values: Sequence[str], usual: str = "") -> list[str]:
    return [] if set(values) <= {usual} else [option, shlex.quote(",".join(dict.fromkeys(values)))]


def _is_in_a_matrix(case: CaseInfo) -> bool:
    """False for a script or a case folder that was run by itself, and for a report."""
    if not case.matrix:
        return case.report is None
    return not (
        case.matrix.endswith(".py")
        or "::" in case.matrix
        or PurePath(case.matrix).name in (case.name, "")
    )


def _assignment(name: str, value: str) -> str:
    """Only a digest of a secret is stored, so the command takes its value from the user's shell."""
    if not is_secret(name, value):
        return shlex.quote(f"{name}={value}")
    return (
        f'{name}="${name}"' if name.isascii() and name.isidentifier() else shlex.quote(f"{name}=")
    )
