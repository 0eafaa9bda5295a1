"""`test` passes only what ran, lists what a release skips, and blames no test for a restart."""

import textwrap

import pytest

from tests.support import ANY, NEW, OLD, needs_old, tfmatrix

pytestmark = pytest.mark.tensorflow
SIDES = ("--env", "SIDE=old", "--env", "SIDE=new")
SKIPS_THE_NEW_SIDE = """
    import os, pytest
    if os.environ["SIDE"] == "new":
        pytest.skip("too new", allow_module_level=True)
    def test_one(): pass
"""


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(textwrap.dedent(text))


def suite(folder, *arguments, tf=ANY):
    return tfmatrix("test", "--tf", tf, "--backend", "native", "--json", *arguments, cwd=folder)


@needs_old
def test_a_release_outside_the_projects_bound_is_no_pass(tmp_path):
    declared = '[project]\nname = "toy"\nversion = "1"\ndependencies = ["tensorflow<2.16"]'
    write(tmp_path, {"pyproject.toml": declared, "test_a.py": "def test_a(): pass"})
    assert suite(tmp_path, tf=f"{OLD},{NEW}").status == 3


def test_a_cell_that_skips_every_test_is_no_pass(tmp_path):
    write(tmp_path, {"test_a.py": SKIPS_THE_NEW_SIDE})
    assert suite(tmp_path, *SIDES).status == 3


def test_a_file_that_one_cell_skips_or_ignores_is_listed(tmp_path):
    ignoring = "import os\ncollect_ignore = ['test_c.py'] if os.environ['SIDE'] == 'new' else []"
    passing = dict.fromkeys(["test_b.py", "test_c.py"], "def test_two(): pass")
    write(tmp_path, {"test_a.py": SKIPS_THE_NEW_SIDE, "conftest.py": ignoring, **passing})
    done = suite(tmp_path, *SIDES)
    table = (tmp_path / "tfmatrix-tests/README.md").read_text()
    assert "test_a.py::test_one" in table.partition("with different outcomes")[2].partition("##")[0]
    assert "too new" in done.stderr and "test_c.py" in done.stderr
    assert done.status == 0


@pytest.mark.parametrize("crashes", [1, 5])
def test_a_test_that_needs_an_earlier_one_is_not_blamed_for_a_restart(tmp_path, crashes):
    tests = f"""
        import os, pytest
        STATE = []
        def test_sets(): STATE.append(1)
        @pytest.mark.parametrize("number", range({crashes}))
        def test_crashes(number): os.abort()
        def test_needs_it(): assert STATE
        def test_is_wrong(): assert 1 == 2
    """
    write(tmp_path, {"test_a.py": tests})
    done = suite(tmp_path)
    failed = {name for name, verdict in done.verdicts().items() if verdict != "completed"}
    crashed = {f"test_a.py::test_crashes[{number}]" for number in range(crashes)}
    assert failed == {*crashed, "test_a.py::test_is_wrong"}
    assert all("restarted" in done.result(name)["reason"] for name in failed)
