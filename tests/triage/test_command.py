import functools
import json
import os

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from runner.domain.case import Header
from runner.domain.errors import InputError
from runner.domain.symptom import Symptom
from runner.intake.sources import MAX_TEXT_BYTES, read_report
from runner.matrix.cases import load_case
from runner.matrix.header import header_text, split_header
from runner.triage.choices import Overrides
from runner.triage.saving import case_text
from tests import support

REPORT = """\
Reshaping to a size that does not fit

TensorFlow version: 2.9

```
print(tf.reshape(tf.ones(3), [2]))
```

    InvalidArgumentError: Input to reshape is a tensor with 3 values, but the requested shape has 2 [Op:Reshape]
"""
HEADED = """\
# /// script
# dependencies = ["tensorflow>=2.1", "rare-lib"]
#
# [tool.tfmatrix]
# symptom = { prints = "nan" }
# args = ["a b"]
# repeat = 3
# ///
import rare_lib

print(rare_lib.f())  # ValueError: not this one
"""


@pytest.fixture
def triage(tmp_path):
    (tmp_path / "report.md").write_text(REPORT)
    return functools.partial(support.tfmatrix, "triage", cwd=tmp_path)


def test_a_dry_run_prints_the_case_and_writes_nothing(triage, tmp_path):
    done = triage("report.md", "--dry-run")
    assert "Reported on: 2.9\n" in done.stderr
    assert split_header(done.stdout, "")[0] == Header(
        dependencies=("tensorflow",),
        title="Reshaping to a size that does not fit",
        symptom=Symptom(raises="InvalidArgumentError", message="Input to reshape is a tensor"),
        untrusted=True,
    )
    assert (done.status, os.listdir(tmp_path)) == (0, ["report.md"])


def test_a_report_with_no_code_exits_2(triage, tmp_path):
    (tmp_path / "empty.md").write_text("It is broken.")
    done = triage("empty.md")
    assert done.status == 2
    assert done.stderr.startswith("error: empty.md: holds no Python code.")


def test_without_docker_nothing_runs(triage, tmp_path):
    done = triage(
        "report.md", DOCKER_HOST=f"unix://{tmp_path}/absent", TFMATRIX_CACHE=str(tmp_path / "cache")
    )
    assert (done.status, done.stdout) == (3, "")
    assert "add --backend native" in done.stderr


@pytest.mark.tensorflow
def test_a_report_runs_in_docker_and_other_modes_stay_apart(triage, tmp_path, engine):
    (tmp_path / "report.md").write_text(REPORT.replace("2.9", support.ANY))
    done = triage("report.md", "--tf", support.ANY, "--json")
    assert done.status == 0, done.stderr
    assert done.verdicts("backend", "mode") == {("docker", "as-written"): "reproduced"}
    found = json.loads(done.stdout)["triage"]
    assert [result["mode"] for result in found["other_modes"]] == ["eager", "graph", "xla"]
    assert found["comment"].endswith(f"tfmatrix triage report.md --tf {support.ANY}\n```\n")
    saved = load_case(tmp_path / "triage-results" / "triaged" / "report")
    assert saved.scripts[0].case_hash == done.results[0]["case_hash"]


@pytest.mark.tensorflow
@support.needs_old
def test_a_boundary_is_confirmed_by_repeats(triage, tmp_path):
    (tmp_path / "bug.py").write_text("print('has it:', hasattr(tf.nn, 'gelu'))\n")
    releases = f"{support.OLD},{support.NEW}"
    done = triage(
        "bug.py",
        "--prints",
        "has it: False",
        "--tf",
        releases,
        "--mode",
        "as-written",
        "--backend",
        "native",
    )
    assert done.stdout.startswith(
        f"**Fixed after {support.OLD}, by {support.NEW}; not known for the latest"
    ), done.stderr
    assert done.stdout.count(", 5 runs") == 2


@pytest.mark.parametrize(
    ("name", "text"), [("a.py", HEADED), ("a.md", f"Run\n\n```python\n{HEADED}```")]
)
def test_a_header_goes_before_what_could_be_inferred(tmp_path, name, text):
    (tmp_path / name).write_text(text)
    report = read_report(str(tmp_path / name))
    (program,) = report.programs
    assert program.unknown_modules == ()
    header, code = split_header(case_text(program, program.header), "")
    assert (header, code.strip()) == (
        replace(split_header(HEADED, "")[0], untrusted=True),
        HEADED.partition("///\n")[2].strip(),
    )


@pytest.mark.tensorflow
def test_a_case_folder_keeps_its_files_and_a_later_triage_does_not_inherit_them(triage, tmp_path):
    (tmp_path / "bug").mkdir()
    repro = support.case("print(open('data.txt').read())\n", symptom='{ prints = "nan" }')
    for name, text in {"repro.py": repro, "workaround.py": "print(1)\n", "data.txt": "nan"}.items():
        (tmp_path / "bug" / name).write_text(text)
    options = "--tf", support.ANY, "--mode", "as-written", "--backend", "native", "--json"
    assert triage("bug", *options).verdicts() == {"bug": "reproduced"}
    saved = tmp_path / "triage-results/triaged/bug"
    assert sorted(os.listdir(saved)) == ["data.txt", "repro.py", "workaround.py"]
    (tmp_path / "bug.py").write_text(repro)
    assert triage("bug.py", *options).verdicts() == {"bug": "other-failure"}
    assert os.listdir(saved) == ["repro.py"]


def test_a_report_over_the_limit_is_refused(tmp_path):
    (tmp_path / "big.md").write_text("x" * (MAX_TEXT_BYTES + 1))
    with pytest.raises(InputError, match="larger than the limit of 1 MiB"):
        read_report(str(tmp_path / "big.md"))


def test_options_replace_the_whole_symptom_and_are_checked(tmp_path):
    (tmp_path / "report.md").write_text(REPORT)
    report = read_report(str(tmp_path / "report.md"))
    overrides = Overrides(Symptom(signal="abrt"), Symptom(raises="ValueError"), ("scipy",))
    (program,) = overrides.applied_to(report).programs
    header = program.header
    assert (header.symptom, header.dependencies) == (
        Symptom(signal="SIGABRT"),
        ("tensorflow", "scipy"),
    )
    assert overrides.as_options() == ["--signal", "abrt", "--correct-raises", "ValueError"]
    with pytest.raises(InputError, match="is not a signal"):
        Overrides(Symptom(signal="boom"), Symptom()).applied_to(report)


@settings(max_examples=100)
@given(st.text(min_size=1).filter(lambda text: text.strip() and "\0" not in text))
def test_any_text_survives_the_header(text):
    header = Header(
        symptom=Symptom(message=text, hangs=True), args=(text,), env=(("A", text),), timeout=30.0
    )
    assert split_header(header_text(header) + "pass\n", "") == (header, "pass\n")
