"""A local stand-in for GitHub's API. A test imports the fixture `github`, and fills in its `answers` by path."""

import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from types import SimpleNamespace

import pytest


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append((self.path, self.headers["Authorization"]))
        answer = self.server.answers.get(self.path) or self.server.answers.get(
            self.path.partition("?")[0]
        )
        status, headers, body = (answer.pop(0) if isinstance(answer, list) else answer) or (
            404,
            {},
            "",
        )
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write((body if isinstance(body, str) else json.dumps(body)).encode())

    def log_message(self, *_):
        pass


@pytest.fixture
def github(monkeypatch):
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.answers, server.requests = {}, []
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        monkeypatch.setenv("GITHUB_API_URL", f"http://127.0.0.1:{server.server_port}/api/")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.delenv("GITHUB_TOKEN", raising=False)
        monkeypatch.delenv("GH_TOKEN", raising=False)
        server.waits = []
        monkeypatch.setattr(
            "runner.intake.github.connection.time",
            SimpleNamespace(sleep=server.waits.append, time=lambda: 0),
        )
        yield server
        server.shutdown()
