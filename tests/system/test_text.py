import pytest
from hypothesis import given
from hypothesis import strategies as st

from runner.domain.errors import InputError
from runner.system.text import decode

WORDS = st.text(st.characters(exclude_categories=["Cs", "Cc", "Cf"]), max_size=12)


@pytest.mark.parametrize("text", ["print('✅')", "x = '❌ ≠ →'", "é", "# ü\n", "print('日本')", ""])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_short_file_is_read_as_it_was_written(text, encoding):
    assert decode(text.encode(encoding), "file") == text


@given(WORDS)
def test_valid_utf_8_is_never_taken_for_anything_else(words):
    assert decode(f"print('{words}')".encode(), "file") == f"print('{words}')"


@pytest.mark.parametrize(
    "text", ["print('é')", "# Größe: 5 €\n", "x = 1  # “quoted” \u2013 and a dash"]
)
def test_windows_1252_is_read(text):
    assert decode(text.encode("cp1252"), "file") == text


@pytest.mark.parametrize(
    "data", [b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR\0\0\0\x01", b"PK\x03\x04\x14\0\0\0\0\0\x81\x8d"]
)
def test_a_binary_file_is_refused(data):
    with pytest.raises(InputError, match="not text"):
        decode(data, "file")
