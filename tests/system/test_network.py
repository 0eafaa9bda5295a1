import pytest

from runner.system import network
from runner.system.secrets import redact


@pytest.fixture
def home(tmp_path, monkeypatch):
    for name in (
        "UV_DEFAULT_INDEX",
        "UV_INDEX_URL",
        "PIP_INDEX_URL",
        "XDG_CONFIG_HOME",
        "PIP_CONFIG_FILE",
        "NETRC",
    ):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("HOME", str(tmp_path))

    def write(name, text):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)

    return write


def test_the_index_comes_from_variables_then_uv_then_pip(home, monkeypatch):
    home(".config/pip/pip.conf", "[global]\nindex-url = https://pip.test/x\n")
    assert network.python_index() == "https://pip.test/x"
    home(".config/uv/uv.toml", '[[index]]\nurl = "https://uv.test/x"\ndefault = true\n')
    assert network.python_index() == "https://uv.test/x"
    monkeypatch.setenv("PIP_INDEX_URL", "https://variable.test/x")
    home(".netrc", "machine variable.test login me password p@ss")
    assert network.index_variables()["UV_DEFAULT_INDEX"] == "https://me:p%40ss@variable.test/x"


def test_uv_settings_that_would_change_a_lock_are_dropped(monkeypatch):
    monkeypatch.setenv("UV_PRERELEASE", "allow")
    monkeypatch.setenv("UV_HTTP_TIMEOUT", "9")
    variables = network.tool_variables()
    assert ("UV_PRERELEASE" in variables, variables["UV_HTTP_TIMEOUT"]) == (False, "9")


@pytest.mark.parametrize(
    "text",
    [
        "https://me:SECRET@a.test/x",
        "https://SECRET@a.test",
        "https://a.test/t/SECRET0123456789ab/conda-forge",
        "x?token=SECRET",
    ],
)
def test_credentials_are_redacted(text):
    assert "SECRET" not in redact(f"failed: {text} (twice)")
