"""Builds the wheel of the package in `source`, with the tools in `tools`.

Both folders lie beside this file. It runs on the environment's Python, where the package's code may
run. Its one line of output is JSON: the wheel, or the further tools that the package asks for, or
why it does not build.
"""

import base64
import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any, Dict, Mapping, Optional, Sequence

HERE = Path(__file__).parent


def copy_source(original: str, copy: str) -> None:
    """Copies a file. A script is made executable again, since files arrive without their modes."""
    shutil.copyfile(original, copy)
    with open(copy, "rb") as file:
        if file.read(2) == b"#!":
            os.chmod(copy, 0o755)


def build_variables(request: Dict[str, Any], scratch: Path, tools: Path) -> Dict[str, str]:
    """Returns the environment variables with which the package's build runs."""
    path = [os.path.dirname(sys.executable), os.environ.get("PATH", os.defpath)]
    return {
        **os.environ,
        **request["variables"],
        "PATH": os.pathsep.join(path),
        "PYTHONPATH": str(tools),
        "PYTHONNOUSERSITE": "1",
        "HOME": str(scratch),
        "TMPDIR": str(scratch),
        "LC_ALL": "C.UTF-8",
        # An image has no compiler, and a package must come out alike on both back ends.
        "CC": "false",
        # 1980, the first date that a zip file can hold. Equal sources then give equal wheels.
        "SOURCE_DATE_EPOCH": "315532800",
    }


def build(request: Dict[str, Any], scratch: Path) -> Dict[str, Any]:
    """Runs the package's build back end on a copy of the source, and returns the answer."""
    sys.path.insert(0, str(HERE / "tools"))
    import pyproject_hooks  # type: ignore[import-not-found, unused-ignore]

    source = scratch / "source"
    shutil.copytree(str(HERE / "source"), str(source), copy_function=copy_source)
    # In a copy, the tools' bytecode can be kept from one hook to the next.
    tools = scratch / "tools"
    shutil.copytree(str(HERE / "tools"), str(tools))
    out = scratch / "out"
    out.mkdir()
    variables = build_variables(request, scratch, tools)

    def run(
        cmd: Sequence[str],
        cwd: Optional[str] = None,
        extra_environ: Optional[Mapping[str, str]] = None,
    ) -> None:
        env = {**variables, **(extra_environ or {})}
        subprocess.run(
            cmd,
            cwd=cwd,
            env=env,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            check=True,
        )

    try:
        hooks = pyproject_hooks.BuildBackendHookCaller(
            str(source), request["backend"], request["backend_path"], run
        )
        needs = hooks.get_requires_for_build_wheel() if request["may_ask"] else []
        if not set(needs) <= {"wheel", *request["tools"]}:
            return {"needs": needs}
        name = hooks.build_wheel(str(out))
    except subprocess.CalledProcessError as error:
        if error.returncode < 0:  # It was killed, which says nothing about the package.
            raise
        return {"failure": error.output[-8000:].decode(errors="replace").replace(str(source), ".")}
    except (pyproject_hooks.BackendUnavailable, ValueError) as error:
        return {"failure": f"its build back end cannot be loaded: {error}"}
    return {"file_name": name, "wheel": base64.b64encode((out / name).read_bytes()).decode()}


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        print(json.dumps(build(json.loads((HERE / "request.json").read_text()), Path(folder))))
