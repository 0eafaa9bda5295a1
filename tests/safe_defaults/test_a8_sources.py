"""A dependency from a path, a repository or another index never becomes the public package."""

import textwrap

import pytest

from tests.servers import OwnIndex, wheel_of
from tests.support import ANY, tfmatrix

NATIVE = ("--tf", ANY, "--backend", "native")
APP = '[project]\nname = "app"\nversion = "0"\ndependencies = ["tqdm"]\n'
POETRY = "[tool.poetry]\npackage-mode = false\n[tool.poetry.dependencies]\n"
REPOSITORY = "https://example.invalid/me/tqdm"
INDEX = "https://me:made-up-word@example.invalid/simple"
BUILT = '[build-system]\nrequires = ["hatchling"]\nbuild-backend = "hatchling.build"\n'
BUILT_BY_POETRY = """
    [build-system]
    requires = ["poetry-core"]
    build-backend = "poetry.core.masonry.api"
    [tool.poetry]
    name = "s"
    version = "1"
    description = ""
    authors = []
    [tool.poetry.dependencies]
    python = "^3.7"
    tqdm = { path = "../patched" }
"""
PATCHED = {
    "pyproject.toml": f'{BUILT}[project]\nname = "tqdm"\nversion = "99"\n',
    "tqdm/__init__.py": "WHOSE = 'ours'",
}
REFUSED_IN_PYPROJECT = {
    "uv git": f'{APP}[tool.uv.sources]\ntqdm = {{ git = "{REPOSITORY}" }}',
    "uv absent path": f'{APP}[tool.uv.sources]\nTQDM = [{{ path = "../absent" }}]',
    "uv workspace": f"{APP}[tool.uv.sources]\ntqdm = {{ workspace = true }}",
    "uv named index": f'{APP}[tool.uv.sources]\ntqdm = {{ index = "ours" }}\n'
    f'[[tool.uv.index]]\nname = "ours"\nurl = "{INDEX}"\nexplicit = true',
    "uv general index": f'{APP}[[tool.uv.index]]\nurl = "{INDEX}"',
    "pdm index": f'{APP}[[tool.pdm.source]]\nname = "ours"\nurl = "{INDEX}"',
    "poetry absent path": f'{POETRY}tqdm = {{ path = "../absent", develop = true }}',
    "poetry git": f'{POETRY}tqdm = {{ git = "{REPOSITORY}" }}',
    "poetry source": f'{POETRY}tqdm = {{ version = "*", source = "ours" }}\n'
    f'[[tool.poetry.source]]\nname = "ours"\nurl = "{INDEX}"\npriority = "explicit"',
}
REFUSED_IN_REQUIREMENTS = [
    f"-e git+{REPOSITORY}.git#egg=tqdm",
    f"git+{REPOSITORY}.git@main",
    f"tqdm @ {REPOSITORY}/tqdm-4.66.0-py3-none-any.whl",
    "tqdm @ file:///absent/tqdm-4.66.0-py3-none-any.whl",
    f"--index-url {INDEX}\ntqdm",
    f"--extra-index-url={INDEX}\ntqdm",
    f"-f {REPOSITORY}\ntqdm",
]


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(textwrap.dedent(text))


def planned(folder, *arguments, **variables):
    (folder / "s.py").touch()
    return tfmatrix("plan", "s.py", *NATIVE, *arguments, cwd=folder, **variables)


def assert_refused(done, file):
    assert done.status == 2
    assert all(word in done.stderr for word in (f"{file}:", "tqdm", "--with")), done.stderr
    assert "made-up-word" not in done.stderr


@pytest.mark.parametrize("kind", REFUSED_IN_PYPROJECT)
def test_a_projects_source_that_cannot_be_used_is_refused(tmp_path, kind):
    write(tmp_path, {"pyproject.toml": REFUSED_IN_PYPROJECT[kind]})
    assert_refused(planned(tmp_path, "--project", "."), "pyproject.toml")


@pytest.mark.parametrize("lines", REFUSED_IN_REQUIREMENTS)
def test_a_files_source_that_cannot_be_used_is_refused(tmp_path, lines):
    write(tmp_path, {"needs.txt": f"{lines}\nsix"})
    assert_refused(planned(tmp_path, "-r", "needs.txt"), "needs.txt")


def test_the_sources_of_the_tests_own_requirements_count(tmp_path):
    write(
        tmp_path,
        {"requirements-test.txt": f"six\ntqdm @ git+{REPOSITORY}", "test_a.py": "def test_a(): 0"},
    )
    done = tfmatrix("plan", "test_a.py::test_a", *NATIVE, cwd=tmp_path)
    assert_refused(done, "requirements-test.txt")


def test_the_sources_of_a_checkout_count_too(tmp_path):
    write(tmp_path, {"library/pyproject.toml": REFUSED_IN_PYPROJECT["uv git"]})
    assert_refused(planned(tmp_path, "--with", "./library"), "library/pyproject.toml")


def test_a_projects_index_holds_for_what_its_local_packages_need(tmp_path):
    sources = f'[tool.uv.sources]\napp = {{ path = "inner" }}\n[[tool.uv.index]]\nurl = "{INDEX}"'
    outer = f'[project]\nname = "outer"\nversion = "0"\ndependencies = ["app"]\n{sources}'
    write(tmp_path, {"pyproject.toml": outer, "inner/pyproject.toml": APP})
    assert_refused(planned(tmp_path, "--project", "."), "pyproject.toml")


def test_each_way_forward_ends_the_refusal(tmp_path):
    write(tmp_path, {"needs.txt": f"tqdm @ git+{REPOSITORY}\nsix"})
    write(tmp_path / "clone", PATCHED)
    ways = [[], ["--with", "tqdm"], ["--with", "./clone"]]
    assert [planned(tmp_path, "-r", "needs.txt", *way).status for way in ways] == [2, 0, 0]


@pytest.mark.tensorflow
@pytest.mark.parametrize(
    "declared",
    [
        f'{APP}[tool.uv.sources]\ntqdm = {{ path = "../patched", editable = true }}',
        f'{POETRY}tqdm = {{ path = "../patched" }}',
        pytest.param(
            APP.replace('"tqdm"', '"tqdm @ {root:uri}/../patched"'), marks=pytest.mark.exhaustive
        ),
        pytest.param(BUILT_BY_POETRY, marks=pytest.mark.exhaustive),
        APP,  # The workspace above it has the source.
    ],
)
def test_a_path_is_built_and_used(tmp_path, declared):
    write(tmp_path / "patched", PATCHED)
    write(tmp_path / "app", {"pyproject.toml": declared, "s.py": "import tqdm; print(tqdm.WHOSE)"})
    if declared == APP:
        root = (
            '[tool.uv.workspace]\nmembers = ["*"]\n[tool.uv.sources]\ntqdm = { workspace = true }'
        )
        write(tmp_path, {"pyproject.toml": root})
    done = tfmatrix("s.py", "--project", ".", *NATIVE, "--json", cwd=tmp_path / "app")
    assert done.results[0]["observation"].get("stdout") == "ours\n"


@pytest.mark.tensorflow
@pytest.mark.exhaustive
def test_an_address_that_only_a_build_tells_is_refused(tmp_path):
    setup = f"import setuptools; setuptools.setup(name='a', install_requires=['tqdm @ git+{REPOSITORY}'])"
    write(tmp_path, {"setup.py": setup})
    assert_refused(planned(tmp_path, "--project", "."), "the project")


@pytest.mark.tensorflow
@pytest.mark.exhaustive
def test_an_index_that_the_users_settings_name_is_used_whatever_was_locked_before(tmp_path):
    words = ("s.py", "--project", ".", *NATIVE, "--json")
    write(tmp_path, {"pyproject.toml": APP, "s.py": "import tqdm; print(tqdm.WHOSE)"})
    assert tfmatrix(*words, cwd=tmp_path).verdicts() == {"s": "other-failure"}
    with OwnIndex(wheel_of("tqdm", "0.0.1", {"tqdm.py": "WHOSE = 'ours'"})) as index:
        write(tmp_path, {"pyproject.toml": f'{APP}[[tool.uv.index]]\nurl = "{index.url}"'})
        assert tfmatrix(*words, cwd=tmp_path).status == 2
        done = tfmatrix(*words, cwd=tmp_path, UV_INDEX=index.url)
    assert done.results[0]["observation"].get("stdout") == "ours\n"


@pytest.mark.parametrize("lines", [f"-e git+{REPOSITORY}.git#egg=tqdm", f"-i {INDEX}\ntqdm"])
def test_requirements_txt_gives_the_source_of_what_the_metadata_lists(tmp_path, lines):
    write(tmp_path, {"pyproject.toml": APP, "requirements.txt": lines})
    assert_refused(planned(tmp_path, "--project", "."), "requirements.txt")


@pytest.mark.parametrize(
    "declared",
    [
        f'{POETRY}tqdm = "*"\n[tool.poetry.dev-dependencies]\ntqdm = {{ git = "{REPOSITORY}" }}',
        f'{APP}[tool.pdm.dev-dependencies]\ndev = ["-e tqdm @ git+{REPOSITORY}"]',
    ],
)
def test_a_source_among_the_dependencies_for_development_counts(tmp_path, declared):
    write(tmp_path, {"pyproject.toml": declared})
    assert_refused(planned(tmp_path, "--project", "."), "pyproject.toml")


def test_the_tests_requirements_are_not_dropped_for_being_unreadable(tmp_path):
    write(tmp_path, {"requirements-test.txt": "-c absent.txt\nsix", "test_a.py": "def test_a(): 0"})
    done = tfmatrix("plan", "test_a.py::test_a", *NATIVE, cwd=tmp_path)
    assert done.status == 2
    assert "requirements-test.txt:1" in done.stderr


@pytest.mark.parametrize(
    "files",
    [
        {"pyproject.toml": APP, "requirements.txt": f"tqdm\nunrelated @ git+{REPOSITORY}"},
        {"requirements.txt": "-e ."},
    ],
)
def test_a_source_that_nothing_needs_refuses_nothing(tmp_path, files):
    write(tmp_path, files)
    assert planned(tmp_path, "--project", ".").status == 0


@pytest.mark.tensorflow
def test_a_library_above_the_project_is_installed_with_its_extras(tmp_path):
    write(tmp_path, PATCHED)
    with (tmp_path / "pyproject.toml").open("a") as file:
        file.write('[project.optional-dependencies]\nfast = ["toolz"]\n')
    code = "import toolz, tqdm; print(tqdm.WHOSE)"
    write(tmp_path / "examples/app", {"requirements.txt": "-e ../..[fast]", "s.py": code})
    done = tfmatrix("s.py", "--project", ".", *NATIVE, "--json", cwd=tmp_path / "examples/app")
    assert done.results[0]["observation"].get("stdout") == "ours\n"


@pytest.mark.tensorflow
def test_a_package_for_another_platform_is_not_taken_from_the_index(tmp_path):
    declared = f'{POETRY}toolz = {{ git = "{REPOSITORY}", platform = "win32" }}'
    write(tmp_path, {"pyproject.toml": declared, "s.py": ""})
    done = tfmatrix("s.py", "--project", ".", *NATIVE, "--json", cwd=tmp_path)
    assert done.results[0]["verdict"] == "completed"
    assert "toolz" not in done.results[0]["packages"]
