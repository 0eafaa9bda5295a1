"""matrix.yaml as people write it."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from runner.domain.errors import InputError
from runner.matrix.config import load_matrix

CLEAN = "tensorflow: [2.10, 2.20]\ntargets: [cpu, cuda]\nmodes: [as-written]\ncases: café cases\n"


@pytest.fixture(scope="module")
def load(tmp_path_factory):
    path = tmp_path_factory.mktemp("config") / "matrix.yaml"

    def from_text(content):
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return load_matrix(path)

    return from_text


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        CLEAN.encode("cp1252"),
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("\n", " \t\n"),
        CLEAN.replace(": ", ":\t"),
        CLEAN.replace(": ", ":\xa0"),
        CLEAN + "exclude:\n\t- target: cuda\n\t\tmode: xla\n\t- target: cpu\n    mode: xla\n",
        "---\n" + CLEAN + "...\n",
        "TensorFlow:\n\t- '2.10'\n\t- 2.20\nTARGETS: CPU, gpu\nModes: As_Written\ncases: [café cases]\n",
        '{"tensorflow": [2.10, 2.20], "targets": ["cpu", "cuda"], "cases": "café cases"}',
        "runners: {cpu: &old [2.10]}\ntensorflow: [*old, 2.20]\ntargets: [cpu, cuda]\ncases: café cases\n",
    ],
)
def test_every_spelling_reads_the_same(load, content):
    axes = load(content).axes
    assert [word.text for word in axes.tensorflow] == ["2.10", "2.20"]
    assert (axes.targets, axes.modes, axes.cases[0].text) == (
        ("cpu", "cuda"),
        ("as-written",),
        "café cases",
    )


def test_settings_are_read(load):
    text = "timeout: 2m\nrepeat: 3\nmemory: 4GiB\nfork: no\ndocker: {base: a/b:1}"
    settings = load(text).settings
    assert (settings.timeout, settings.repeat, settings.memory, settings.fork) == (
        120,
        3,
        4 * 2**30,
        False,
    )
    assert settings.docker_base == "a/b:1"


BOMB = "a: &a0 [x, x]\n" + "".join(f"a{n}: &a{n + 1} [{f'*a{n}, ' * 9}]\n" for n in range(30))


@pytest.mark.parametrize(
    ("content", "line", "said"),
    [
        ("tensorflow: 2.9\ntarget: cpu", 2, "Did you mean 'targets'?"),
        ("tensorflow: 2.9\n\ntensorflow: 2.8", 3, "given twice"),
        ("tensorflow: 2.9\nTensorFlow: 2.8", 2, "given twice"),
        ("modes:\n  - eager\n  - grpah", 3, "Did you mean 'graph'?"),
        ("targets: tpu", 1, "not a target"),
        ("tensorflow: []", 1, "is empty"),
        ("tensorflow: [2.9\nmodes: eager", 2, "not valid YAML"),
        ("tensorflow: {a: b}", 1, "single value"),
        ("- 2.9", 1, "key: value"),
        ("exclude: [{}]", 1, "is empty"),
        ("exclude: [{tf: 2.9}]", 1, "not a key"),
        ("timeout: -1", 1, "above 0"),
        ("repeat: many", 1, "whole number"),
        ("memory: 4", 1, "such as 4GB"),
        ("docker: {base: 'x\\nRUN evil'}", 1, "not a name that Docker accepts"),
        ("pins: {tensorflow: 2.9.0}", 1, "cannot be pinned"),
        ("pins: {numpy: --index-url x}", 1, "exact version"),
        ("env: {A B: c}", 1, "environment variable"),
        ("builds: {latest: {wheel: a-1-py3-none-any.whl, like: 2.4}}", 1, "cannot name a build"),
        ("builds: {mine: {wheel: a.zip, like: 2.4}}", 1, "not a wheel"),
        ("builds: {mine: {wheel: a-1-py3-none-any.whl}}", 1, "has no `like`"),
        ("a: &a [*a]", 1, "anchor"),
        ("tensorflow: 2.9\n---\ntensorflow: 2.8", 3, "second document"),
        (BOMB, 6, "more than 100,000 values"),
        ("[" * 50 + "]" * 50, 1, "nested more than"),
    ],
)
def test_a_mistake_is_named_with_its_line(load, content, line, said):
    with pytest.raises(InputError) as raised:
        load(content)
    assert raised.value.where.endswith(f"matrix.yaml:{line}")
    assert said in str(raised.value)


@pytest.mark.parametrize(
    ("content", "said"),
    [("#" * 2**21, "limit of 1 MiB"), (b"PK\3\4\0\0\x81", "not text")],
    ids=["large", "binary"],
)
def test_what_is_no_matrix_is_refused(load, content, said):
    with pytest.raises(InputError, match=said):
        load(content)


PIECES = [
    "tensorflow",
    "builds",
    "exclude",
    "env",
    "docker",
    "runners",
    "wheel",
    "<<",
    "2.9",
    "~",
    "&a ",
    "*a",
    "!x ",
]
PIECES += [": ", "- ", "? ", "\n", "  ", "[", "]", "{", "}", ", ", "'", '"', "\t", "\x7f"]


@given(st.lists(st.sampled_from(PIECES), max_size=25).map("".join) | st.binary(max_size=50))
def test_anything_gives_a_matrix_or_an_error_with_a_place(load, content):
    try:
        assert load(content).axes.targets
    except InputError as error:
        assert "matrix.yaml" in error.where
