import json
from urllib.parse import quote

import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from runner.domain.axes import Variant
from runner.domain.observation import Raised
from runner.system import secrets
from runner.system.secrets import without_paths
from tests.support import files_in
from tests.world import BUG, CELL, RAISES


def frames(*files):
    return "".join(f'File "{file}", line 1, in main\n' for file in files)


@pytest.mark.parametrize("shared", ["/", "/srv/", "/home/someone/", "/home/someone/deep/project/"])
@pytest.mark.parametrize("dropped", [False, True])
def test_frames_read_the_same_wherever_the_folders_lie(shared, dropped):
    paths = {
        f"{shared}tfmatrix-1a/case/": "",
        f"{shared}runner/harness": "<harness>",
        f"{shared}envs/2.18": "<env>",
    }
    files = ["runner/harness/script.py", "tfmatrix-1a/case/repro.py", "envs/2.18/lib/ops.py"]
    text = frames(*(file if dropped else shared + file for file in files))
    assert without_paths(text, paths) == frames(
        "<harness>/script.py", "repro.py", "<env>/lib/ops.py"
    )


def test_a_frame_that_only_shares_a_folders_name_is_left_alone():
    text = frames("python/ops/math_ops.py", "case/mine.py")
    assert without_paths(text, {"/opt/python/": "<python>/", "/srv/run/case/": ""}) == text


def test_a_home_at_the_root_is_hidden():
    assert without_paths(frames("/someone/a.py", "someone/b.py"), {"/someone/": "~/"}) == frames(
        "~/a.py", "~/b.py"
    )


SECRET = "hf_Pl4nted/Secret+9"


@pytest.fixture(autouse=True)
def nothing_noted(monkeypatch):
    monkeypatch.setattr(secrets, "_noted", set())


@pytest.mark.parametrize(
    "variable",
    [("HF_TOKEN", SECRET), ("DATABASE", f"postgres://me:{quote(SECRET, safe='')}@db/x")],
    ids=str,
)
@given(before=st.text(max_size=5), after=st.text(max_size=5))
def test_a_secret_is_replaced_in_each_form_that_a_script_may_print(variable, before, after):
    secrets.note_secrets([variable])
    for form in (SECRET, repr(SECRET), json.dumps({"a": SECRET}), quote(SECRET, safe="")):
        assert "Pl4nted" not in secrets.redact(before + form + after)
        assert b"Pl4nted" not in secrets.redact_document(f"{before}{form}{after}".encode())


def test_a_setting_with_a_secrets_name_spoils_no_other_text():
    secrets.note_secrets(
        [
            ("USE_AUTH", "true"),
            ("KEY_SIZE", "2048"),
            ("PASSWORD", "123456"),
            ("SORT_KEY", "verdict"),
        ]
    )
    assert secrets.redact("true 2048 0.1234567 pin 123456.") == "true 2048 0.1234567 pin ***."
    assert secrets.redact_document(b'{"verdict": 1}') == b'{"verdict": 1}'


def test_a_printed_secret_reaches_neither_the_cache_nor_a_result(world, tmp_path):
    said = {
        "stdout": f"token {SECRET}\n",
        "traceback": SECRET,
        "files": {"log.txt": SECRET.encode()},
    }
    world.behave = lambda job: replace(RAISES, exceptions=(Raised(("KeyError",), SECRET),), **said)
    with world.lab() as lab:
        result = lab.trials(BUG).result(replace(CELL, variant=Variant(env=(("HF_TOKEN", SECRET),))))
        whole = lab.whole(result)
    assert (result.verdict, whole.stdout) == ("reproduced", "token ***\n")
    assert "Pl4nted" not in repr((result, whole))
    assert not [path for path in files_in(tmp_path) if b"Pl4nted" in path.read_bytes()]
