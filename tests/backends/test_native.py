"""The native back end, with no TensorFlow in its environment."""

import venv

from runner.backends.native import NativeChannel
from runner.backends.protocol import Limits
from runner.backends.session import Job, Session
from runner.domain.axes import Mode
from runner.system.cache import Cache
from runner.system.cancel import Cancellation


def test_tensorflow_is_compiled_beside_the_first_run(tmp_path):
    venv.create(tmp_path, symlinks=True)
    folder = next(tmp_path.glob("lib/*/site-packages")) / "tensorflow/python"
    folder.mkdir(parents=True)
    (folder / "ops.py").write_text("")
    waiting = f"import os, time\nwhile not os.path.exists({str(folder / '__pycache__')!r}):\n    time.sleep(0.05)"
    job = Job(
        script="a.py",
        files=(("a.py", waiting.encode()),),
        mode=Mode.AS_WRITTEN,
        timeout=300,
        fork=False,
    )
    variables = {"PATH": "/usr/bin:/bin", "TFMATRIX_TARGET": "cpu", "TFMATRIX_MODE": "as-written"}
    channel = NativeChannel(tmp_path / "bin/python", variables, {}, "test")
    session = Session(lambda: channel, Limits(2**31, 100), Cache(), Cancellation())
    try:
        assert session.run(job).ran_to_end
    finally:
        session.close()
