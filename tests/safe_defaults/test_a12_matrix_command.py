"""The command that a matrix's table prints also reruns the cells that options had chosen."""

import re
import shlex

import pytest

from tests.support import NEW, needs_linux, project, tfmatrix


@needs_linux
@pytest.mark.parametrize(
    "options", ["", "--mode xla", "--tf 2.17.0", "--mode as-written", "--mode graph --env A=1"]
)
def test_the_tables_command_has_every_cell_that_ran(tmp_path, options):
    """Metal cells get a result on Linux with nothing built."""
    project(tmp_path, {"bug": "pass"}, tensorflow=NEW, targets=["metal"], modes=["eager"])

    def cells(*words):
        done = tfmatrix(*words, "--backend", "native", "--json", cwd=tmp_path)
        return done.verdicts("tensorflow", "target", "mode").keys()

    ran = cells("matrix.yaml", *options.split())
    table = (tmp_path / "results/README.md").read_text()
    (printed,) = re.findall(r"(?m)^tfmatrix (matrix\.yaml.*)", table)
    assert cells(*shlex.split(printed)) == ran
