import pytest
from hypothesis import given
from hypothesis import strategies as st

from runner.matrix.requirements import read_requirements
from runner.model.errors import InputError

CLEAN = "keras==3.6.0\nnumpy==2.0.2\ntensorflow==2.18.0\n"


def read(folder, text, encoding="utf-8"):
    (folder / "requirements.txt").write_bytes(text.encode(encoding, "replace"))
    return read_requirements(folder / "requirements.txt")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize(
    "text",
    [
        CLEAN.replace("\n", "\r\n"),
        "# Mine\nKeras == 3.6.0  # why\nnumpy==2.0.2 \\\n    --hash=sha256:00\ntensorflow==2.18.0",
        "Package    Version\n---------- -------\nkeras      3.6.0\nnumpy      2.0.2\ntensorflow 2.18.0\n",
        "keras=3.6.0=pypi_0\nnumpy @ file:///croot/numpy-2.0.2-py3-none-any.whl\ntensorflow==2.18.0\n",
        "-r other.txt\n",
    ],
)
def test_every_spelling_reads_the_same(tmp_path, text, encoding):
    (tmp_path / "other.txt").write_text(CLEAN)
    own, passed_over = read(tmp_path, text, encoding)
    assert (own, passed_over, own.release) == (read(tmp_path, CLEAN)[0], [], "2.18.0")


def test_what_is_passed_over_is_named_with_its_line(tmp_path):
    own, passed_over = read(tmp_path, f"{CLEAN}-e .\nsix @ file:///build/six_1700/work\n--no-binary :all:\n")
    assert own.requirements == ("keras==3.6.0", "numpy==2.0.2")
    assert [line.partition(": ")[0][-2:] for line in passed_over] == [":4", ":5", ":6"]


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("keras is 3", "txt:1: 'keras is 3' is not"),
        ("-r requirements.txt", "includes itself"),
        ("", "names no package"),
    ],
)
def test_a_mistake_is_named(tmp_path, text, said):
    with pytest.raises(InputError, match=said):
        read(tmp_path, text)


@given(st.lists(st.sampled_from(["a", "==", "1", " ", "\\", "\n", "-r ", "#", ";", "@", "[", "--hash=", "file:"])))
def test_any_text_gives_packages_or_a_placed_error(tmp_path_factory, pieces):
    try:
        assert read(tmp_path_factory.getbasetemp(), "".join(pieces))[0].requirements
    except InputError as error:
        assert error.where
