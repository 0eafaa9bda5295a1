"""Connects this process's terminal, or its pipes, to a container."""

import contextlib
import os
import signal
import socket
import sys
import termios
import threading
import tty
from collections.abc import Iterator
from typing import Any

import docker

from runner.backends.docker import client


def is_interactive() -> bool:
    return sys.stdin.isatty() and sys.stdout.isatty()


def attach(api: docker.APIClient, container: str, *, is_terminal: bool) -> int:
    """Starts the container, and returns its exit status."""
    stream: Any = api.attach_socket(container, {"stdin": 1, "stdout": 1, "stderr": 1, "stream": 1})
    connection = client.socket_of(stream)
    connection.settimeout(None)
    api.start(container)
    with _raw_terminal(api, container) if is_terminal else contextlib.nullcontext():
        threading.Thread(target=_send_input, args=(connection,), daemon=True).start()
        if is_terminal:
            chunks: Iterator[tuple[int, bytes]] = (
                (client.STDOUT, data) for data in iter(lambda: connection.recv(4096), b"")
            )
        else:
            chunks = client.frames(connection.makefile("rb"))
        for source, data in chunks:
            output = (sys.stdout if source == client.STDOUT else sys.stderr).buffer
            output.write(data)
            output.flush()
    return int(api.wait(container)["StatusCode"])


def _send_input(connection: socket.socket) -> None:
    with contextlib.suppress(OSError):
        while data := os.read(0, 4096):
            connection.sendall(data)
        # Half-closing a TLS socket would drop its encryption, so only a plain one passes the end of the input on.
        if type(connection) is socket.socket:
            connection.shutdown(socket.SHUT_WR)


@contextlib.contextmanager
def _raw_terminal(api: docker.APIClient, container: str) -> Iterator[None]:
    """Every key goes to the container as it is typed, Ctrl-C among them."""

    def resize(*_: object) -> None:
        with contextlib.suppress(*client.FAILURES):
            size = os.get_terminal_size()
            api.resize(container, size.lines, size.columns)

    settings, handler = termios.tcgetattr(0), signal.signal(signal.SIGWINCH, resize)
    try:
        tty.setraw(0, termios.TCSANOW)
        resize()
        yield
    finally:
        termios.tcsetattr(0, termios.TCSADRAIN, settings)
        signal.signal(signal.SIGWINCH, handler)
