"""The folders and variables that a run sees, which are the same on both back ends and in an exported image.

The folders' paths stay the same from run to run, so a forked child needs no new variables.
"""

from __future__ import annotations

import base64
import contextlib
import fnmatch
import glob
import json
import os
import shutil
import sys
import sysconfig
from collections.abc import Iterator
from typing import Any

_MOST_BYTES_KEPT = 32 * 2**20
_MOST_FILES_KEPT = 2000
_KEPT_BETWEEN_RUNS = {".data", ".cuda", ".cuda-cache"}
_PIECE = 4 * 2**20
_COMMON = {
    "PYTHONUNBUFFERED": "1",  # An abort loses buffered output.
    "PYTHONUTF8": "1",
    "PYTHONNOUSERSITE": "1",
    "MPLBACKEND": "Agg",
    # Idle pool threads sleep instead of spinning against a neighbour's. Pool sizes stay, for bugs depend on them.
    "OMP_WAIT_POLICY": "PASSIVE",
    "KMP_BLOCKTIME": "0",
    "OPENBLAS_THREAD_TIMEOUT": "4",
}


class Workspace:
    def __init__(self, root: str) -> None:
        self.root = os.path.realpath(root)
        self.work = os.path.join(self.root, "work")
        self.home = os.path.join(self.root, "home")
        self.tmp = os.path.join(self.root, "tmp")
        self.data = os.environ.get("TFMATRIX_DATA") or os.path.join(self.root, ".data")
        self.control = os.path.join(self.root, "control")
        self.job = os.path.join(self.control, "job.json")
        self.events = os.path.join(self.control, "events.jsonl")
        self.import_log = os.path.join(self.control, "import.log")
        self.crash_log = os.path.join(self.control, "crash.log")
        self.xla_dump = os.path.join(self.control, "xla")

    def reset(self) -> None:
        """Projects also write beside their own folder, as to `../checkpoints`, and the next run must not find that."""
        for name in (
            set(os.listdir(self.root) if os.path.isdir(self.root) else ()) - _KEPT_BETWEEN_RUNS
        ):
            remove(os.path.join(self.root, name))
        for folder in (self.work, self.home, self.tmp, self.control):
            os.makedirs(folder)

    def fill(self, job: dict[str, Any]) -> None:
        for name, content in job["files"].items():
            with open(self._new_path(name), "wb") as file:
                file.write(base64.b64decode(content))
        for name in job.get("executables", ()):
            os.chmod(os.path.join(self.work, name), 0o755)
        for name, digest in job.get("data", {}).items():
            os.symlink(os.path.join(self.data, digest), self._new_path(name))
        with open(self.job, "w") as job_file:
            json.dump({**job, "files": {}}, job_file)

    def _new_path(self, name: str) -> str:
        path = os.path.join(self.work, name)
        os.makedirs(os.path.dirname(path), exist_ok=True)
        return path

    def enter(self, job: dict[str, Any]) -> None:
        """Sets up this process as `python SCRIPT` would, in a project that is installed."""
        os.chdir(self.work)
        installed = sysconfig.get_paths()["purelib"] if job.get("import_path") else None
        if (
            installed in sys.path
        ):  # After the standard library, and before the release's own copy of a package.
            at = sys.path.index(installed)
            sys.path[at:at] = self.import_path(job)
        if installed:
            os.environ["PATH"] = self.program_path(os.environ["PATH"])
            os.environ["PYTHONPATH"] = self.python_path(job, os.environ.get("PYTHONPATH", ""))
        sys.path.insert(0, os.path.dirname(os.path.join(self.work, job["script"])))

    def import_path(self, job: dict[str, Any]) -> list[str]:
        return [
            os.path.normpath(os.path.join(self.work, folder))
            for folder in job.get("import_path", ())
        ]

    def python_path(self, job: dict[str, Any], current: str) -> str:
        """What lets another Python process import the project."""
        return os.pathsep.join(filter(None, (current, *self.import_path(job))))

    def program_path(self, current: str) -> str:
        """What finds the programs that a project installs."""
        return os.pathsep.join((os.path.join(self.work, ".tfmatrix", "bin"), current))

    def read_job(self) -> dict[str, Any]:
        with open(self.job) as file:
            job: dict[str, Any] = json.load(file)
        return job

    def written_files(self, job: dict[str, Any]) -> tuple[dict[str, str], list[str]]:
        """The new and changed files that the job asks for, and the names of those for which there is no room."""
        kept: dict[str, str] = {}
        left_out, room = [], _MOST_BYTES_KEPT
        for parent, folders, names in os.walk(self.work) if job["kept_files"] else ():
            folders[:] = sorted(set(folders) - {"__pycache__"})
            for path in (os.path.join(parent, name) for name in sorted(names)):
                name = os.path.relpath(path, self.work).encode("utf-8", "replace").decode()
                if (
                    os.path.islink(path)
                    or not os.path.isfile(path)
                    or not fnmatch.fnmatch(name, job["kept_files"])
                ):
                    continue
                if (
                    os.path.getsize(path) > room
                    or len(kept) == _MOST_FILES_KEPT
                    or not os.access(path, os.R_OK)
                ):
                    left_out.append(name)
                    continue
                with open(path, "rb") as file:
                    content = base64.b64encode(file.read()).decode()
                if content != job["files"].get(name):
                    kept[name], room = content, room - os.path.getsize(path)
        return kept, left_out[:100]

    def collected_pieces(self) -> Iterator[dict[str, str]]:
        """The plain files under `collected/`, in pieces that are small enough to send."""
        folder = os.path.join(self.work, "collected")
        for parent, _, names in () if os.path.islink(folder) else os.walk(folder):
            for path in (os.path.join(parent, name) for name in sorted(names)):
                if os.path.islink(path) or not os.path.isfile(path) or not os.access(path, os.R_OK):
                    continue
                with open(path, "rb") as file:
                    for _ in range(os.path.getsize(path) // _PIECE + 1):
                        content = base64.b64encode(file.read(_PIECE)).decode()
                        yield {"name": os.path.relpath(path, folder), "content": content}

    def compiled_modules(self) -> int:
        """XLA drops a request to compile without a word in several places; its dump folder does not lie."""
        names = os.listdir(self.xla_dump) if os.path.isdir(self.xla_dump) else []
        return len({name.split(".")[0] for name in names if name.startswith("module_")})


def read_end(path: str, size: int = 16384) -> str:
    try:
        with open(path, "rb") as file:
            file.seek(max(0, os.path.getsize(path) - size))
            return file.read().decode("utf-8", "replace")
    except OSError:
        return ""


def remove(path: str) -> None:
    if os.path.islink(path) or not os.path.isdir(path):
        with contextlib.suppress(OSError):
            os.unlink(path)
        return
    shutil.rmtree(path, ignore_errors=True)
    if os.path.exists(path):
        with contextlib.suppress(OSError):
            os.chmod(path, 0o700)
            for name in os.listdir(path):
                remove(os.path.join(path, name))
            os.rmdir(path)


def this_cell() -> dict[str, str]:
    """What the cell's image, or the native back end, says this cell is."""
    return {"target": os.environ["TFMATRIX_TARGET"], "mode": os.environ["TFMATRIX_MODE"]}


def variables_for(workspace: Workspace, job: dict[str, Any]) -> dict[str, str]:
    target = job["target"]
    variables = {
        **os.environ,
        **_COMMON,
        "HOME": workspace.home,
        "TMPDIR": workspace.tmp,
        **job["env"],
    }
    variables["PATH"] = _joined(os.path.dirname(sys.executable), variables.get("PATH", os.defpath))
    if target == "cpu":
        variables["CUDA_VISIBLE_DEVICES"] = "-1"
    if target == "cuda":
        variables.update(_cuda_variables(workspace, variables))
    return variables


def add_xla_flag(current: str, flag: str) -> str:
    return current if flag in current else f"{current} {flag}".strip()


def _cuda_variables(workspace: Workspace, variables: dict[str, str]) -> dict[str, str]:
    wheels = os.path.join(sysconfig.get_paths()["purelib"], "nvidia")
    toolkit = variables.get("TFMATRIX_CUDA_TOOLKIT")
    libraries = sorted(glob.glob(os.path.join(glob.escape(wheels), "*", "lib")))
    if toolkit:
        libraries.insert(0, os.path.join(toolkit, "lib"))
    data = _xla_data_folder(
        os.path.join(workspace.root, ".cuda"), os.path.join(wheels, "cuda_nvcc"), toolkit
    )
    return {
        "LD_LIBRARY_PATH": _joined(*libraries, variables.get("LD_LIBRARY_PATH", "")),
        "PATH": _joined(os.path.join(data, "bin"), variables["PATH"]),
        "XLA_FLAGS": add_xla_flag(
            variables.get("XLA_FLAGS", ""), f"--xla_gpu_cuda_data_dir={data}"
        ),
        "TF_FORCE_GPU_ALLOW_GROWTH": "true",
        "CUDA_CACHE_PATH": variables.get("CUDA_CACHE_PATH")
        or os.path.join(workspace.root, ".cuda-cache"),
        "CUDA_CACHE_MAXSIZE": str(2**31),
    }


def _xla_data_folder(folder: str, nvcc: str, toolkit: str | None) -> str:
    """XLA wants ptxas and libdevice in one tree. conda-forge's toolkit has its own libdevice, but no ptxas."""
    own_libdevice = os.path.join(toolkit or "", "lib", "libdevice.10.bc")
    libdevice = "nvvm/libdevice/libdevice.10.bc"
    sources = {
        "bin": os.path.join(nvcc, "bin"),
        libdevice: own_libdevice
        if toolkit and os.path.exists(own_libdevice)
        else os.path.join(nvcc, libdevice),
    }
    for name, source in sources.items():
        link = os.path.join(folder, name)
        os.makedirs(os.path.dirname(link), exist_ok=True)
        if not os.path.lexists(link):
            os.symlink(source, link)
    return folder


def _joined(*paths: str) -> str:
    return os.pathsep.join(path for path in paths if path)
