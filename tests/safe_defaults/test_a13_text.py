"""A file gives the same text however it was saved, and whatever it says about encodings."""

import pytest

from tests.support import tfmatrix

REPORT = "# {title}\n\nTensorFlow 2.9.0\n\n```python\nimport tensorflow as tf\nprint(tf.constant('café'))\n```\n"


def understood(path):
    done = tfmatrix("triage", path, "--dry-run")
    assert done.status == 0, done.stderr
    return done.stdout


@pytest.mark.parametrize("title", ["One-hot encoding: wrong shape", "Decoding: cp1251 text fails"])
@pytest.mark.parametrize("encoding", ["utf-16", "cp1252"])
def test_a_reports_title_does_not_choose_its_encoding(tmp_path, title, encoding):
    path = tmp_path / "report.md"
    path.write_bytes(REPORT.format(title=title).replace("\n", "\r\n").encode(encoding))
    assert "print(tf.constant('café'))" in understood(path)


def test_a_very_short_script_in_utf_8_is_read_as_that(tmp_path):
    (tmp_path / "short.py").write_bytes("import keras\nkeras.Input(name='✅')".encode())
    assert "name='✅'" in understood(tmp_path / "short.py")
