"""Imports TensorFlow once, and forks a child for each run.

It must touch nothing else. Loading Keras here hides real bugs, and after one operation the children would hang. For
scripts that themselves begin by importing Keras or TFP, it forks a second zygote, which makes just those imports.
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

from . import devices, processes, script
from .workspace import Workspace


def main(root: str, descriptor: str) -> None:
    supervisor = socket.socket(fileno=int(descriptor))
    _import_for_children(["tensorflow"])
    said_on_import = [b"", b""]
    while True:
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
    if "numpy.random" in sys.modules:
        sys.modules["numpy.random"].seed()
    _run(root, {"import_log": said_on_import[1].decode("utf-8", "replace")})


def _import_for_children(modules: list[str]) -> None:
    """Ends this process where a child would not be like a fresh one. The supervisor then does without it."""
    gc.disable()  # An import makes little garbage, and looking for it takes a fifth of the time.
    for module in modules:
        importlib.import_module(module)
    if threading.active_count() > 1 or devices.has_run_operations(
        sys.modules["tensorflow.python.eager.context"]
    ):
        os._exit(0)
    gc.freeze()  # Or each child's collector copies every page of the parent, at the latest when it exits.
    gc.enable()


def _import_aside(modules: list[str]) -> list[bytes]:
    """Returns what the imports wrote to standard output and error, which is part of each script's output."""
    with tempfile.TemporaryFile(dir="/tmp") as stdout, tempfile.TemporaryFile(dir="/tmp") as stderr:
        os.dup2(stdout.fileno(), 1)
        os.dup2(stderr.fileno(), 2)
        _import_for_children(modules)
        return [os.pread(standard, 2**15, 0) for standard in (1, 2)]


def _fork_on_request(supervisor: socket.socket) -> tuple[str, list[int]]:
    """Returns only in a child, with the request and the descriptors that came with it."""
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
    """Never ends with `os._exit`, which would hide every crash at exit."""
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
    """Does all that an exit does, C++ destructors included, but for tearing down the imported modules."""
    private: Any = threading
    private._shutdown()
    atexit._run_exitfuncs()
    vars(sys.modules["__main__"]).clear()
    gc.collect()
    for stream in (sys.stdout, sys.stderr):
        if stream is not None and not getattr(stream, "closed", False):
            stream.flush()
    ctypes.PyDLL(None).exit(status)
