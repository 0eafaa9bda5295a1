import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from runner.intake.github import fetch_issue
from runner.model.errors import InputError, MachineError

URL = "https://github.com/owner/repo/issues/7"
PATH = "/api/repos/owner/repo/issues/7"


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append((self.path, self.headers["Authorization"]))
        status, headers, body = self.server.answers.get(self.path, (404, {}, ""))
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
        yield server
        server.shutdown()


def test_an_issue_is_fetched_with_the_token_if_there_is_one(github, monkeypatch):
    github.answers[PATH] = 200, {}, {"title": "Odd", "body": "a\r\nb", "state": "open"}
    issue = fetch_issue(URL + "?from=mail")
    assert (issue.url, issue.name, issue.title, issue.body) == (URL, "repo-7", "Odd", "a\nb")
    monkeypatch.setenv("GITHUB_TOKEN", "made-up")
    fetch_issue(URL)
    assert github.requests == [(PATH, None), (PATH, "Bearer made-up")]


def test_a_link_to_a_comment_reads_that_comment_of_a_moved_issue(github):
    github.answers[PATH] = 301, {"Location": "/moved"}, ""
    github.answers["/moved"] = 200, {}, {"title": "Odd", "body": None}
    github.answers["/api/repos/owner/repo/issues/comments/12"] = 200, {}, {"body": "smaller"}
    issue = fetch_issue(URL + "#issuecomment-12")
    assert (issue.title, issue.body) == ("Odd", "smaller")


@pytest.mark.parametrize(
    ("answer", "error", "complaint"),
    [
        ((404, {}, ""), InputError, "no such issue, or it is private"),
        ((410, {}, ""), InputError, "deleted"),
        ((401, {}, ""), InputError, "did not accept the token"),
        ((403, {"X-RateLimit-Remaining": "0", "X-RateLimit-Reset": "3660"}, ""), MachineError, "01:01 UTC, or set"),
        ((429, {"Retry-After": "60"}, ""), MachineError, "in 60 seconds"),
        ((502, {}, ""), MachineError, "status 502"),
        ((200, {}, "<html>"), MachineError, "not an issue"),
        ((200, {"Content-Length": "99"}, "{"), MachineError, "could not be reached"),
        ((200, {}, {"body": "x" * 2**21}), InputError, "larger than the limit"),
    ],
)
def test_each_failure_is_told_in_a_sentence(github, answer, error, complaint):
    github.answers[PATH] = answer
    with pytest.raises(error, match=complaint):
        fetch_issue(URL)


@pytest.mark.parametrize(
    "url",
    ["https://example.com/owner/repo/issues/7", "https://github.com/owner/repo", "https://github.com/a/../issues/7"],
)
def test_other_addresses_are_refused_without_a_request(github, url):
    with pytest.raises(InputError, match="not the address of a GitHub issue"):
        fetch_issue(url)
    assert github.requests == []
