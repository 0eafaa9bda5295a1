"""The harness lists the files that a script reads from outside its case."""

import json

from runner.backends.session import Job
from runner.domain.axes import Mode


def run(harness, code):
    files = (("repro.py", code.encode()),)
    job = Job(script="repro.py", files=files, mode=Mode.AS_WRITTEN, timeout=60, fork=False)
    return harness.run(json.loads(job.encoded(memory=2**31, processes=100)))


def test_a_file_that_is_read_is_listed_and_one_that_is_appended_to_is_not(harness, tmp_path):
    (tmp_path / "read").touch()
    observation = run(harness, f"open('{tmp_path}/read'); open('{tmp_path}/log', 'a')")
    assert observation.ran_to_end
    listed = [path for path in observation.outside_files if path.startswith(str(tmp_path))]
    assert listed == [f"{tmp_path}/read"]
