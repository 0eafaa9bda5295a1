import pytest

from runner.system.private_paths import public_path, without_paths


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


@pytest.mark.parametrize(
    ("given", "short", "whole"),
    [
        ("a/bug.py", "a/bug.py", "a/bug.py"),
        ("-bug.py", "./-bug.py", "./-bug.py"),
        ("../other/bug.py", "bug.py", "../other/bug.py"),
        ("../home/ann/x/bug.py", "bug.py", "~/x/bug.py"),
    ],
)
def test_a_public_path_names_no_home_folder(given, short, whole, tmp_path, monkeypatch):
    (tmp_path / "work").mkdir()
    monkeypatch.chdir(tmp_path / "work")
    monkeypatch.setenv("HOME", str(tmp_path / "home/ann"))
    assert (public_path(given), public_path(given, must_lead_back=True)) == (short, whole)
