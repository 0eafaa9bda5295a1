import functools
import json
import os

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from runner.intake.sources import MAX_TEXT_BYTES, read_source
from runner.matrix.cases import load_case
from runner.matrix.header import split_header
from runner.model.case import Header, Symptom
from runner.model.errors import InputError
from runner.triage.case_folder import header_text, save_case
from runner.triage.overrides import Overrides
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
    )
    assert (done.status, os.listdir(tmp_path)) == (0, ["report.md"])


def test_a_report_with_no_code_exits_2(triage, tmp_path):
    (tmp_path / "empty.md").write_text("It is broken.")
    done = triage("empty.md")
    assert done.status == 2
    assert done.stderr.startswith("error: empty.md: holds no Python code.")


def test_without_docker_nothing_runs(triage, tmp_path):
    done = triage("report.md", DOCKER_HOST=f"unix://{tmp_path}/absent", TFMATRIX_CACHE=str(tmp_path / "cache"))
    assert (done.status, done.stdout) == (3, "")
    assert "add --backend native" in done.stderr


@pytest.mark.tensorflow
def test_a_report_runs_in_docker_and_other_modes_stay_apart(triage, tmp_path, engine):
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
        "bug.py", "--prints", "has it: False", "--tf", releases, "--mode", "as-written", "--backend", "native"
    )
    assert done.stdout.startswith(f"**Fixed after {support.OLD}, by {support.NEW}; not known for the latest"), (
        done.stderr
    )
    assert done.stdout.count(", 5 runs") == 2


@pytest.mark.parametrize(("name", "text"), [("a.py", HEADED), ("a.md", f"Run\n\n```python\n{HEADED}```")])
def test_a_header_goes_before_what_could_be_inferred(tmp_path, name, text):
    (tmp_path / name).write_text(text)
    report = read_source(str(tmp_path / name))
    assert report.header == split_header(HEADED, "")[0]
    assert report.unknown_modules == ()
    save_case(report, tmp_path / "saved")
    assert (tmp_path / "saved" / "repro.py").read_text() == HEADED


def test_a_case_folder_keeps_its_files(tmp_path):
    (tmp_path / "bug").mkdir()
    for name, text in {"repro.py": HEADED, "workaround.py": "print(1)\n", "data.txt": "1"}.items():
        (tmp_path / "bug" / name).write_text(text)
    case = save_case(read_source(str(tmp_path / "bug")), tmp_path / "out" / "bug")
    assert load_case(tmp_path / "out" / "bug") == load_case(tmp_path / "bug")
    assert [script.role for script in case.scripts] == ["repro"]


def test_a_report_over_the_limit_is_refused(tmp_path):
    (tmp_path / "big.md").write_text("x" * (MAX_TEXT_BYTES + 1))
    with pytest.raises(InputError, match="larger than the limit of 1 MiB"):
        read_source(str(tmp_path / "big.md"))


def test_options_replace_the_whole_symptom_and_are_checked(tmp_path):
    (tmp_path / "report.md").write_text(REPORT)
    report = read_source(str(tmp_path / "report.md"))
    overrides = Overrides(Symptom(signal="abrt"), Symptom(raises="ValueError"), ("scipy",))
    header = overrides.applied_to(report).header
    assert (header.symptom, header.dependencies) == (Symptom(signal="SIGABRT"), ("tensorflow", "scipy"))
    assert overrides.as_options() == ["--with", "scipy", "--signal", "abrt", "--correct-raises", "ValueError"]
    with pytest.raises(InputError, match="not from a URL"):
        Overrides(Symptom(), Symptom(), ("x @ https://example.com/x.whl",)).applied_to(report)


@settings(max_examples=100)
@given(st.text(min_size=1).filter(lambda text: text.strip() and "\0" not in text))
def test_any_text_survives_the_header(text):
    header = Header(symptom=Symptom(message=text, hangs=True), args=(text,), env=(("A", text),), timeout=30.0)
    assert split_header(header_text(header) + "pass\n", "") == (header, "pass\n")
