"""Sets up the folders (a `Workspace`) and the variables that a run sees.

They are the same on both back ends and in an exported image. The paths stay the same from run to
run, so a forked child needs no new variables.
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
import time
from collections.abc import Iterator
from typing import Any

from .file_states import is_within
from .stand_in import declare_tensorflow

SHARED_IN_CONTAINER = ("/tmp", "/dev/shm", "/var/tmp")
"""All that a container's user can write to. Only Podman makes the last one writable."""
_WORKING_FOLDER = "_/_/_/work"
"""Some levels down, so that `../../results` stays in the tree. The back ends know this path too."""
_MOST_BYTES_KEPT = 32 * 2**20
_MOST_FILES_KEPT = 2000
_KEPT_BETWEEN_RUNS = {".data", ".cuda", ".cuda-cache"}
_PIECE = 4 * 2**20
_COMMON = {
    "PYTHONUNBUFFERED": "1",  # An abort loses buffered output.
    "PYTHONUTF8": "1",
    "PYTHONNOUSERSITE": "1",
    "MPLBACKEND": "Agg",
    # Idle threads of a pool sleep, and do not spin against a neighbour's. The sizes of the pools
    # stay, since bugs depend on them.
    "OMP_WAIT_POLICY": "PASSIVE",
    "KMP_BLOCKTIME": "0",
    "OPENBLAS_THREAD_TIMEOUT": "4",
}


class Workspace:
    """A run's folders: `work` for the script, `home`, `tmp`, and `control` for the harness.

    The run's tree is all that it alone can write to, and so all that is sure to be its output.
    """

    def __init__(self, root: str) -> None:
        self.root = os.path.realpath(root)
        self.work = os.path.join(self.root, _WORKING_FOLDER)
        self.home = os.path.join(self.root, "home")
        self.tmp = os.path.join(self.root, "tmp")
        self.data = os.environ.get("TFMATRIX_DATA") or os.path.join(self.root, ".data")
        self.control = os.path.join(self.root, "control")
        self.job = os.path.join(self.control, "job.json")
        self.events = os.path.join(self.control, "events.jsonl")
        self.import_log = os.path.join(self.control, "import.log")
        self.crash_log = os.path.join(self.control, "crash.log")
        self.xla_dump = os.path.join(self.control, "xla")
        self.tree = (self.root, *(SHARED_IN_CONTAINER if is_in_container() else ()))
        self.not_in_tree = {
            self.control,
            os.path.join(self.work, ".tfmatrix"),
            *(os.path.join(self.root, name) for name in _KEPT_BETWEEN_RUNS),
        }
        """What lies below the tree's folders and is ours."""

    def holds(self, path: str) -> bool:
        """Says whether a real path is the run's alone. Data is not, since it serves many runs."""
        return is_within(path, *self.tree) and not is_within(path, self.data)

    def reset(self) -> None:
        """Empties the whole root, since projects also write beside their own folder."""
        names = os.listdir(self.root) if os.path.isdir(self.root) else []
        for name in set(names) - _KEPT_BETWEEN_RUNS:
            remove(os.path.join(self.root, name))
        for folder in (self.work, self.home, self.tmp, self.control):
            os.makedirs(folder)

    def fill(self, job: dict[str, Any]) -> None:
        """Writes a job's files, links to its data, and the job itself for the script's side."""
        # File times are coarse. With an earlier one, even the quickest change to an input shows.
        earlier = time.time() - 2
        for name, content in job["files"].items():
            with open(self._new_path(name), "wb") as file:
                file.write(base64.b64decode(content))
            os.utime(file.name, (earlier, earlier))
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
        if job.get("import_path"):
            # The project goes after the standard library, and before any installed copy of itself.
            installed = sysconfig.get_paths()["purelib"]
            if installed in sys.path:
                index = sys.path.index(installed)
                sys.path[index:index] = self.import_path(job)
            os.environ["PATH"] = self.program_path(os.environ["PATH"])
            os.environ["PYTHONPATH"] = self.python_path(job, os.environ.get("PYTHONPATH", ""))
        sys.path.insert(0, os.path.dirname(os.path.join(self.work, job["script"])))
        declare_tensorflow(os.path.join(self.control, "metadata"))

    def import_path(self, job: dict[str, Any]) -> list[str]:
        return [
            os.path.normpath(os.path.join(self.work, folder))
            for folder in job.get("import_path", ())
        ]

    def python_path(self, job: dict[str, Any], current: str) -> str:
        """Returns the PYTHONPATH that lets another Python process import the project."""
        return search_path(current, *self.import_path(job))

    def program_path(self, current: str) -> str:
        """Returns the PATH that finds the programs which a project installs."""
        return os.pathsep.join((os.path.join(self.work, ".tfmatrix", "bin"), current))

    def read_job(self) -> dict[str, Any]:
        with open(self.job) as file:
            job: dict[str, Any] = json.load(file)
        return job

    def written_files(self, job: dict[str, Any]) -> tuple[dict[str, str], list[str]]:
        """Returns the new and changed files that the job asks for, and the names left out."""
        kept: dict[str, str] = {}
        left_out = []
        room = _MOST_BYTES_KEPT
        for name, path in self._files_matching(job["kept_files"]):
            size = os.path.getsize(path)
            if size > room or len(kept) == _MOST_FILES_KEPT or not os.access(path, os.R_OK):
                left_out.append(name)
                continue
            with open(path, "rb") as file:
                content = base64.b64encode(file.read()).decode()
            if content != job["files"].get(name):
                kept[name] = content
                room -= size
        return kept, left_out[:100]

    def _files_matching(self, pattern: str) -> Iterator[tuple[str, str]]:
        """Yields the name and the path of each plain file in `work` that matches."""
        if not pattern:
            return
        for parent, folders, names in os.walk(self.work):
            folders[:] = sorted(set(folders) - {"__pycache__"})
            for path in [os.path.join(parent, name) for name in sorted(names)]:
                name = os.path.relpath(path, self.work).encode("utf-8", "replace").decode()
                if _is_plain_file(path) and fnmatch.fnmatch(name, pattern):
                    yield name, path

    def collected_pieces(self) -> Iterator[dict[str, str]]:
        """Yields the plain files under `collected/`, in pieces that are small enough to send."""
        folder = os.path.join(self.work, "collected")
        if os.path.islink(folder):
            return
        for parent, _, names in os.walk(folder):
            for path in [os.path.join(parent, name) for name in sorted(names)]:
                if not _is_plain_file(path) or not os.access(path, os.R_OK):
                    continue
                with open(path, "rb") as file:
                    for _ in range(os.path.getsize(path) // _PIECE + 1):
                        content = base64.b64encode(file.read(_PIECE)).decode()
                        yield {"name": os.path.relpath(path, folder), "content": content}

    def compiled_modules(self) -> int:
        """Counts the modules in XLA's dump, since a request to compile may be dropped silently."""
        names = os.listdir(self.xla_dump) if os.path.isdir(self.xla_dump) else []
        return len({name.split(".")[0] for name in names if name.startswith("module_")})


def is_in_container() -> bool:
    return "TFMATRIX_DATA" in os.environ


def _is_plain_file(path: str) -> bool:
    return os.path.isfile(path) and not os.path.islink(path)


def read_end(path: str, size: int = 16384) -> str:
    try:
        with open(path, "rb") as file:
            file.seek(max(0, os.path.getsize(path) - size))
            return file.read().decode("utf-8", "replace")
    except OSError:
        return ""


def remove(path: str) -> None:
    """Removes a file or a tree, even one that a script has made read-only."""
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
    """Returns the target and the mode that the image, or the native back end, has set."""
    return {"target": os.environ["TFMATRIX_TARGET"], "mode": os.environ["TFMATRIX_MODE"]}


def variables_for(workspace: Workspace, job: dict[str, Any]) -> dict[str, str]:
    """Returns the environment variables of a job's process."""
    target = job["target"]
    variables = {
        **os.environ,
        **_COMMON,
        "HOME": workspace.home,
        "TMPDIR": workspace.tmp,
        **job["env"],
    }
    variables["PATH"] = search_path(
        os.path.dirname(sys.executable), variables.get("PATH", os.defpath)
    )
    if target == "cpu":
        variables["CUDA_VISIBLE_DEVICES"] = "-1"
        if variables.get("KERAS_BACKEND") == "torch":  # It would take a Mac's GPU.
            variables["KERAS_TORCH_DEVICE"] = "cpu"
    if target == "cuda":
        variables.update(_cuda_variables(workspace, variables))
    return variables


def add_xla_flag(current: str, flag: str) -> str:
    return current if flag in current else f"{current} {flag}".strip()


def _cuda_variables(workspace: Workspace, variables: dict[str, str]) -> dict[str, str]:
    """Returns the variables with which TensorFlow and XLA find CUDA in this environment."""
    wheels = os.path.join(sysconfig.get_paths()["purelib"], "nvidia")
    toolkit = variables.get("TFMATRIX_CUDA_TOOLKIT")
    libraries = sorted(glob.glob(os.path.join(glob.escape(wheels), "*", "lib")))
    if toolkit:
        libraries.insert(0, os.path.join(toolkit, "lib"))
    data = _xla_data_folder(
        os.path.join(workspace.root, ".cuda"), os.path.join(wheels, "cuda_nvcc"), toolkit
    )
    return {
        "LD_LIBRARY_PATH": search_path(*libraries, variables.get("LD_LIBRARY_PATH", "")),
        "PATH": search_path(os.path.join(data, "bin"), variables["PATH"]),
        "XLA_FLAGS": add_xla_flag(
            variables.get("XLA_FLAGS", ""), f"--xla_gpu_cuda_data_dir={data}"
        ),
        "TF_FORCE_GPU_ALLOW_GROWTH": "true",
        "CUDA_CACHE_PATH": variables.get("CUDA_CACHE_PATH")
        or os.path.join(workspace.root, ".cuda-cache"),
        "CUDA_CACHE_MAXSIZE": str(2**31),
    }


def _xla_data_folder(folder: str, nvcc: str, toolkit: str | None) -> str:
    """Links ptxas and libdevice into one tree, as XLA wants them, and returns it.

    conda-forge's toolkit has its own libdevice, but no ptxas.
    """
    own_libdevice = os.path.join(toolkit or "", "lib", "libdevice.10.bc")
    libdevice = "nvvm/libdevice/libdevice.10.bc"
    sources = {"bin": os.path.join(nvcc, "bin"), libdevice: os.path.join(nvcc, libdevice)}
    if toolkit and os.path.exists(own_libdevice):
        sources[libdevice] = own_libdevice
    for name, source in sources.items():
        link = os.path.join(folder, name)
        os.makedirs(os.path.dirname(link), exist_ok=True)
        if not os.path.lexists(link):
            os.symlink(source, link)
    return folder


def search_path(*paths: str) -> str:
    """Joins folders as PATH does, leaving out empty ones."""
    return os.pathsep.join(path for path in paths if path)
