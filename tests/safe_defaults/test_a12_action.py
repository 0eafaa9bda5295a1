"""The action refuses a release that YAML may have shortened."""

import tomllib

import pytest

from tests import support
from tests.workflows.test_action import run_action

CATALOG = tomllib.loads((support.ROOT / "runner/catalog/catalog.toml").read_text())
ENDING_IN_ZERO = [minor for minor in CATALOG["minors"] if minor.endswith("0") and minor != "2.0"]
"""When 2.30 joins the catalog, these tests ask for it in action.yml."""


def planned(workspace, release):
    """Metal cells are planned and not run on Linux, so nothing is built."""
    (workspace / "plain.py").write_text("pass")
    return run_action(workspace, matrix="plain.py", tf=release, target="metal")


@support.needs_linux
@pytest.mark.parametrize("written", ENDING_IN_ZERO)
def test_a_release_that_lost_its_zero_is_refused(tmp_path, written):
    done = planned(tmp_path, str(float(written)))
    assert done.status == 2
    assert f"Write {written}.x" in done.log


@support.needs_linux
def test_the_advised_spelling_selects_that_minor(tmp_path):
    assert "2.20.0" in planned(tmp_path, "2.20.x").summary
