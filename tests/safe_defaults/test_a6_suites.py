"""Testing a second project into the same folder loses nothing of the first."""

import pytest

from tests.support import ANY, tfmatrix


@pytest.mark.tensorflow
def test_a_second_project_joins_the_first_or_is_refused(tmp_path):
    def tested(project, file):
        (tmp_path / project).mkdir()
        (tmp_path / project / file).write_text(f"def test_{project}(): pass")
        options = ("--project", project, "--tf", ANY, "--backend", "native")
        return tfmatrix("test", *options, cwd=tmp_path).status

    statuses = [
        tested("first", "test_a.py"),
        tested("second", "test_b.py"),
        tested("third", "test_a.py"),
    ]
    table = (tmp_path / "tfmatrix-tests/README.md").read_text()
    assert "test_first" in table and "test_second" in table
    assert statuses == [0, 0, 2]
