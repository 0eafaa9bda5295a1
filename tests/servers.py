"""Stand-ins, on this machine, for an index and an engine that misbehave. Behind them are the real ones."""

import base64
import contextlib
import hashlib
import http.server
import io
import json
import os
import socket
import tarfile
import threading
import zipfile

from pypi_simple import PYPI_SIMPLE_ENDPOINT, PyPISimple

from runner.system import network


class _HttpServer(http.server.ThreadingHTTPServer):
    # uv opens dozens of connections at once, and each that overflows the queue waits a second.
    request_queue_size = 128


class IndexFront:
    """Sends clients on to the real index, after `behave` has had its say."""

    def __init__(self, behave):
        real = (network.python_index() or PYPI_SIMPLE_ENDPOINT).rstrip("/")
        self.requests = []
        self.released = threading.Event()
        front = self

        class Handler(http.server.BaseHTTPRequestHandler):
            def do_GET(self):
                login = self.headers.get("Authorization", "").removeprefix("Basic ")
                self.login = base64.b64decode(login).decode()
                front.requests.append((self.path, self.login))
                with contextlib.suppress(OSError):
                    self.send_response(behave(front, self) or 302)
                    self.send_header("Location", real + self.path.removeprefix("/simple"))
                    self.send_header("Content-Length", "0")
                    self.end_headers()

            def log_message(self, *_):
                pass

        self._server = _HttpServer(("127.0.0.1", 0), Handler)
        self.address = f"127.0.0.1:{self._server.server_port}/simple"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, daemon=True).start()
        return self

    def __exit__(self, *_):
        self.released.set()
        self._server.shutdown()
        self._server.server_close()


class EngineRelay:
    """A socket through which the real engine answers, until it is cut."""

    def __init__(self, path):
        self.real = os.environ.get("DOCKER_HOST", "unix:///var/run/docker.sock").removeprefix(
            "unix://"
        )
        self.host = f"unix://{path}"
        self._listener = socket.create_server(str(path), family=socket.AF_UNIX)
        self._sockets = [self._listener]
        threading.Thread(target=self._accept, daemon=True).start()

    def cut(self):
        for one in self._sockets:
            with contextlib.suppress(OSError):
                one.shutdown(socket.SHUT_RDWR)
        self._listener.close()

    def _accept(self):
        with contextlib.suppress(OSError):
            while True:
                client, engine = self._listener.accept()[0], socket.socket(socket.AF_UNIX)
                engine.connect(self.real)
                self._sockets += [client, engine]
                for ends in ((client, engine), (engine, client)):
                    threading.Thread(target=self._copy, args=ends, daemon=True).start()

    @staticmethod
    def _copy(source, sink):
        with contextlib.suppress(OSError):
            while data := source.recv(1 << 16):
                sink.sendall(data)
            sink.shutdown(socket.SHUT_WR)


def closed_address():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return f"http://127.0.0.1:{server.getsockname()[1]}"


class _Server:
    def __init__(self, answer):
        """`answer` takes a request's path and login, and gives a status, a content type and a body."""
        self.requests = []
        requests = self.requests

        class Handler(http.server.BaseHTTPRequestHandler):
            def do_GET(self):
                login = base64.b64decode(
                    self.headers.get("Authorization", "").removeprefix("Basic ")
                ).decode()
                requests.append(self.path)
                status, kind, body = answer(self.path, login)
                self.send_response(status)
                self.send_header("Content-Type", kind)
                self.send_header("Content-Length", str(len(body)))
                self.end_headers()
                if self.command == "GET":
                    self.wfile.write(body)

            do_HEAD = do_GET

            def log_message(self, *_):
                pass

        self._server = _HttpServer(("127.0.0.1", 0), Handler)
        self.port = self._server.server_port

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()


class Listener(_Server):
    """Only notes who calls."""

    def __init__(self):
        super().__init__(lambda path, login: (200, "text/plain", b""))


class OwnIndex(_Server):
    """An extra index with the given files. It may ask for a login, and may mirror packages of the real index."""

    def __init__(self, files, *, login="", uploaded="2019-01-01T00:00:00Z", mirrored=()):
        super().__init__(self._answer)
        self._files, self._login, self._uploaded, self._mirrored = files, login, uploaded, mirrored
        self.url = f"http://{login}{'@' if login else ''}127.0.0.1:{self.port}/simple"

    def _answer(self, path, login):
        if login != self._login:
            return 401, "text/plain", b""
        name = path.strip("/").rpartition("/")[2]
        if name in self._files:
            return 200, "application/octet-stream", self._files[name]
        files = [
            {
                "filename": file,
                "url": f"/files/{file}",
                "hashes": {"sha256": hashlib.sha256(content).hexdigest()},
            }
            for file, content in self._files.items()
            if file.partition("-")[0].replace("_", "-") == name
        ]
        if name in self._mirrored:
            with PyPISimple(network.python_index() or PYPI_SIMPLE_ENDPOINT) as real:
                files = [
                    {"filename": one.filename, "url": one.url, "hashes": one.digests}
                    for one in real.get_project_page(name).packages
                ]
        dated = [
            {**file, "upload-time": self._uploaded} if self._uploaded else file for file in files
        ]
        page = json.dumps({"meta": {"api-version": "1.0"}, "name": name, "files": dated}).encode()
        return (
            (200, "application/vnd.pypi.simple.v1+json", page)
            if files
            else (404, "text/plain", b"")
        )


def wheel_of(name, version, files, needs=()):
    """A pure wheel, as `OwnIndex` takes it."""
    info = f"{name}-{version}.dist-info"
    metadata = f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n"
    files = {
        **files,
        f"{info}/METADATA": metadata + "".join(f"Requires-Dist: {need}\n" for need in needs),
        f"{info}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
    }
    files[f"{info}/RECORD"] = "".join(f"{file},,\n" for file in (*files, f"{info}/RECORD"))
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        for file, text in files.items():
            archive.writestr(zipfile.ZipInfo(file), text)
    return {f"{name}-{version}-py3-none-any.whl": content.getvalue()}


def source_of(name, version, files):
    """A source package that says nothing of itself until it is built."""
    content = io.BytesIO()
    with tarfile.open(fileobj=content, mode="w:gz") as archive:
        for file, text in files.items():
            entry = tarfile.TarInfo(f"{name}-{version}/{file}")
            entry.size = len(text.encode())
            archive.addfile(entry, io.BytesIO(text.encode()))
    return {f"{name}-{version}.tar.gz": content.getvalue()}
