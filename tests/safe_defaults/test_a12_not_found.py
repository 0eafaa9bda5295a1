"""What the package index once did not have, it is asked for again."""

import json

import pytest

from tests.servers import IndexFront
from tests.support import ANY, needs_old, project, tfmatrix


def planned(folder, front):
    """Returns what `plan` says of one release, with a cache of this test's own."""
    matrix = project(folder, {"a": "pass"})
    variables = {"UV_DEFAULT_INDEX": f"http://{front.address}", "TFMATRIX_CACHE": folder / "cache"}
    return tfmatrix("plan", matrix, "--backend", "native", **variables)


@pytest.mark.parametrize("lost", ["tensorflow", pytest.param("tensorflow-cpu", marks=needs_old)])
def test_the_command_after_a_404_asks_again(tmp_path, lost):
    missing = {f"/simple/{lost}/"}
    with IndexFront(lambda front, request: request.path in missing and 404) as front:
        planned(tmp_path, front)
        missing.clear()
        front.requests.clear()
        assert planned(tmp_path, front).status == 0
        assert f"/simple/{lost}/" in [path for path, _ in front.requests]


@needs_old
def test_a_version_that_a_mirror_lacked_is_looked_for_again_after_a_day(tmp_path):
    with IndexFront(lambda front, request: None) as front:
        planned(tmp_path, front)
        (path,) = tmp_path.glob("cache/*/index/*/tensorflow-cpu.json")
        page = json.loads(path.read_text())
        del page["versions"][ANY]
        path.write_text(json.dumps({**page, "fetched": page["fetched"] - 2 * 86400}))
        planned(tmp_path, front)
    assert ANY in json.loads(path.read_text())["versions"]
