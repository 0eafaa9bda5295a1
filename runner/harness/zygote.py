"""Imports TensorFlow once, and forks a child for each run. `processes.Zygote` is the other end.

It must touch nothing else: loading Keras here hides real bugs, and after one operation the children
would hang. For scripts that themselves begin by importing Keras or TFP, it forks a second zygote,
which makes just those imports.
"""

from __future__ import annotations

import array
import atexit
import ctypes
import gc
import importlib
import os
import socket
import sys
import tempfile
import threading
from typing import Any

from . import devices, hooks, processes, script
from .workspace import Workspace


def main(root: str, descriptor: str) -> None:
    supervisor = socket.socket(fileno=int(descriptor))
    _import_for_children(["tensorflow"])
    said_on_import = [b"", b""]
    while True:  # Only a new child gets past the fork. It runs a script, or becomes a zygote.
        request, descriptors = _fork_on_request(supervisor)
        supervisor.close()
        os.setsid()
        if request == "run":
            break
        supervisor = socket.socket(fileno=descriptors[0])
        said_on_import = _import_aside(request.split()[1:])
    for standard, (output, said) in enumerate(zip(descriptors, said_on_import), start=1):
        os.dup2(output, standard)
        os.close(output)
        os.write(standard, said)
    if "numpy.random" in sys.modules:  # Or every child would draw the same numbers.
        sys.modules["numpy.random"].seed()
    _run(root, {"import_log": said_on_import[1].decode("utf-8", "replace")})


def _import_for_children(modules: list[str]) -> None:
    """Imports the modules, and ends this process if a child would not be like a fresh one.

    The supervisor then does without this zygote.
    """
    with hooks.without_collecting():  # Or each child's collector would copy every page too.
        for module in modules:
            importlib.import_module(module)
    context = sys.modules["tensorflow.python.eager.context"]
    if threading.active_count() > 1 or devices.has_run_operations(context):
        os._exit(0)


def _import_aside(modules: list[str]) -> list[bytes]:
    """Imports the modules, and returns what they wrote, which each script's output gets."""
    with tempfile.TemporaryFile(dir="/tmp") as stdout, tempfile.TemporaryFile(dir="/tmp") as stderr:
        os.dup2(stdout.fileno(), 1)
        os.dup2(stderr.fileno(), 2)
        _import_for_children(modules)
        return [os.pread(standard, 2**15, 0) for standard in (1, 2)]


def _fork_on_request(supervisor: socket.socket) -> tuple[str, list[int]]:
    """Forks for each request. It returns only in the child, with what was sent."""
    supervisor.send(b"0")
    while True:
        descriptors = array.array("i")
        request, ancillary, _, _ = supervisor.recvmsg(
            4096, socket.CMSG_LEN(2 * descriptors.itemsize)
        )
        if not request:
            os._exit(0)
        descriptors.frombytes(ancillary[0][2])
        pid = os.fork()
        if pid == 0:
            return request.decode(), list(descriptors)
        for descriptor in descriptors:
            os.close(descriptor)
        supervisor.send(b"%d" % pid)
        if request == b"run":
            supervisor.send(b"%d %f %d" % processes.wait_for(pid))


def _run(root: str, changes: dict[str, Any]) -> None:
    """Runs the script and exits, but never by `os._exit`, which would hide a crash at exit."""
    if Workspace(root).read_job()["full_exit"]:
        script.main(root, changes)
        return
    pid, status = os.getpid(), 0
    try:
        script.main(root, changes)
    except SystemExit as request:
        if not isinstance(request.code, (int, type(None))) or os.getpid() != pid:
            raise
        status = request.code or 0
    _exit_quickly(status)


def _exit_quickly(status: int) -> None:
    """Exits with C++ destructors and all, but does not tear down the imported modules."""
    private: Any = threading
    private._shutdown()
    atexit._run_exitfuncs()
    vars(sys.modules["__main__"]).clear()
    gc.collect()
    for stream in (sys.stdout, sys.stderr):
        if stream is not None and not getattr(stream, "closed", False):
            stream.flush()
    ctypes.PyDLL(None).exit(status)
