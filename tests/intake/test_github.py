# ruff: noqa: F811
from urllib.parse import quote

import pytest

from runner.domain.errors import InputError, MachineError, RunnerError
from runner.intake.github import GitHub
from runner.intake.sources import read_report
from tests.intake.github_server import github  # noqa: F401

URL = "https://github.com/owner/repo/issues/7"
PATH = "/api/repos/owner/repo/issues/7"


def fetch_issue(url):
    return GitHub(lambda notice: None).issue(url)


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
        (
            (403, {"X-RateLimit-Remaining": "0", "X-RateLimit-Reset": "3660"}, ""),
            MachineError,
            "01:01 UTC, or set",
        ),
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
    [
        "https://example.com/owner/repo/issues/7",
        "https://github.com/owner/repo",
        "https://github.com/a/../issues/7",
    ],
)
def test_other_addresses_are_refused_without_a_request(github, url):
    with pytest.raises(InputError, match="not the address of a GitHub issue"):
        fetch_issue(url)
    assert github.requests == []


@pytest.mark.parametrize(
    ("answer", "complaint"),
    [
        (
            (403, {}, {"message": "You have exceeded a secondary rate limit."}),
            "rate limit is used up",
        ),
        ((410, {}, {"message": "Issues are disabled for this repo"}), "Issues are disabled"),
    ],
)
def test_a_refusal_is_read_from_its_message(github, answer, complaint):
    github.answers[PATH] = answer
    with pytest.raises(RunnerError, match=complaint):
        fetch_issue(URL)


def test_a_netrc_does_not_replace_the_token(github, monkeypatch, tmp_path):
    (tmp_path / "netrc").write_text("machine 127.0.0.1 login someone password made-up")
    monkeypatch.setenv("NETRC", str(tmp_path / "netrc"))
    monkeypatch.setenv("GITHUB_TOKEN", "made-up")
    github.answers[PATH] = 301, {"Location": "/api/moved"}, ""
    github.answers["/api/moved"] = 200, {}, {"title": "Odd"}
    fetch_issue(URL)
    assert github.requests == [(PATH, "Bearer made-up"), ("/api/moved", "Bearer made-up")]


def test_a_public_issue_is_not_asked_of_an_enterprise_server(github, monkeypatch):
    local = f"http://127.0.0.1:{github.server_port}"
    monkeypatch.setattr("runner.intake.github.addresses._PUBLIC_API", f"{local}/api")
    monkeypatch.setenv("GITHUB_API_URL", f"{local}/enterprise/api/v3")
    monkeypatch.setenv("GITHUB_TOKEN", "made-up")
    github.answers[PATH] = 200, {}, {"title": "Odd"}
    fetch_issue(URL)
    assert github.requests == [(PATH, None)]


def test_code_is_found_in_a_comment_or_a_gist_where_the_post_has_none(github):
    code = "import tensorflow as tf\nprint(tf.ones(-1))\n"
    github.answers[PATH] = 200, {}, {"title": "Odd", "body": "It fails on TF 2.9.", "comments": 2}
    github.answers[f"{PATH}/comments?per_page=100"] = (
        200,
        {},
        [{"body": "Me too"}, {"body": f"```\n{code}```"}],
    )
    (program,) = read_report(URL).programs
    assert (program.script, program.notes[0]) == (code, "took it from a comment")

    github.answers[PATH] = (
        200,
        {},
        {"title": "Odd", "body": f"See https://gist.github.com/owner/{'a' * 32}"},
    )
    github.answers[f"/api/gists/{'a' * 32}"] = 200, {}, {"files": {"bug.py": {"content": code}}}
    assert read_report(URL).programs[0].notes[0] == "took it from a linked gist"


def test_a_tracker_is_paged_past_a_rate_limit_and_without_pull_requests(github):
    second = f"http://127.0.0.1:{github.server_port}/api/second"
    first = [{"number": 1}, {"number": 2, "pull_request": {}}]
    github.answers["/api/repos/owner/repo/issues?state=open&per_page=100&labels=type%3Abug"] = (
        200,
        {"Link": f'<{second}>; rel="next"'},
        first,
    )
    github.answers["/api/second"] = 429, {"Retry-After": "0"}, ""

    def lift_the_limit(notice):
        github.answers["/api/second"] = 200, {}, [{"number": 3}]

    issues = GitHub(lift_the_limit).issues("https://github.com/owner/repo/issues", ["type:bug"])
    assert [issue.name for issue in issues] == ["repo-1", "repo-3"]


def post(number, *labels, **fields):
    return {"number": number, "labels": [{"name": label} for label in labels], **fields}


POSTS = [
    post(1, "lite", type={"name": "Bug"}, user={"login": "first"}),
    post(2, "needs info", type={"name": "Feature"}, assignees=[{"login": "second"}]),
    post(3, type=None, milestone={"title": "Next"}),
]


@pytest.mark.parametrize(
    ("search", "numbers", "asked"),
    [
        ("is:issue state:open sort:created-desc", [1, 2, 3], "state=open&per_page=100"),
        ("-label:lite", [2, 3], "state=open&per_page=100"),
        ('-label:"needs info" AND -label:Lite', [3], "state=open&per_page=100"),
        ('label:lite,"needs info"', [1, 2], "state=open&per_page=100"),
        ('label:"type:bug" is:closed', [1, 2, 3], "state=closed&per_page=100&labels=type%3Abug"),
        ("type:Bug", [1], "state=open&per_page=100&type=Bug"),
        ("-type:Bug", [2, 3], "state=open&per_page=100"),
        ("no:label milestone:Next", [3], "state=open&per_page=100"),
        ("has:assignee -author:first", [2], "state=open&per_page=100"),
    ],
)
def test_a_trackers_search_is_honoured(github, search, numbers, asked):
    github.answers["/api/repos/owner/repo/issues"] = 200, {}, POSTS
    issues = GitHub(print).issues(f"https://github.com/owner/repo/issues?q={quote(search)}", [])
    assert [issue.name for issue in issues] == [f"repo-{number}" for number in numbers]
    assert github.requests[0][0].partition("?")[2] == asked


@pytest.mark.parametrize(
    "search",
    [
        "gradient",
        "label:a OR label:b",
        "(label:a)",
        "created:>2024-01-01",
        "is:pr",
        "author:@me",
        'label:"a',
    ],
)
def test_a_search_that_cannot_be_honoured_is_refused(github, search):
    with pytest.raises(InputError, match=r"cannot search for|never closed"):
        list(GitHub(print).issues(f"https://github.com/owner/repo/issues?q={quote(search)}", []))
    assert github.requests == []


CODE = "import tensorflow as tf\nprint(tf.ones(-1))\n"
GIST = f"/api/gists/{'a' * 32}"
LINKS_A_GIST = 200, {}, {"title": "Odd", "body": f"https://gist.github.com/{'a' * 32}"}
LIMITED = 403, {"Retry-After": "7"}, ""


def test_a_rate_limit_is_waited_out_for_an_issue_a_gist_and_comments(github):
    github.answers[PATH] = [LIMITED, LINKS_A_GIST]
    github.answers[GIST] = [LIMITED, (200, {}, {"files": {}})]
    second = f"http://127.0.0.1:{github.server_port}/api/second"
    github.answers[f"{PATH}/comments"] = [LIMITED, (200, {"Link": f'<{second}>; rel="next"'}, [])]
    github.answers["/api/second"] = 200, {}, [{"body": CODE}]
    assert read_report(URL).programs[0].script == CODE
    assert github.waits == [7, 7, 7]


def test_after_a_long_rate_limit_no_more_is_asked(github):
    github.answers[PATH] = 403, {"Retry-After": "900"}, ""
    client = GitHub(print)
    for _ in range(2):
        with pytest.raises(MachineError, match="in 900 seconds"):
            client.issue(URL)
    assert (len(github.requests), github.waits) == (1, [])


@pytest.mark.parametrize(
    ("answer", "complaint"),
    [
        ((403, {}, {"message": "Resource not accessible by integration"}), "not accessible"),
        ((404, {}, ""), "no such gist"),
        (
            (200, {}, {"files": {"bug.py": {"content": "import", "truncated": True}}}),
            "only a part of bug.py",
        ),
    ],
)
def test_a_gist_that_cannot_be_had_is_named(github, answer, complaint):
    github.answers[PATH], github.answers[GIST] = LINKS_A_GIST, answer
    github.answers[f"{PATH}/comments"] = 200, {}, []
    with pytest.raises(InputError, match=f"its gist a+ cannot be read: .*{complaint}"):
        read_report(URL)


def test_a_truncated_gist_is_fetched_whole_and_without_the_token(github, monkeypatch):
    monkeypatch.setenv("GITHUB_TOKEN", "made-up")
    file = {
        "content": CODE[:30],
        "truncated": True,
        "raw_url": f"http://127.0.0.1:{github.server_port}/raw",
    }
    github.answers[PATH], github.answers[GIST] = (
        LINKS_A_GIST,
        (200, {}, {"files": {"bug.py": file}}),
    )
    github.answers["/raw"] = 200, {}, CODE
    assert read_report(URL).programs[0].script == CODE
    assert github.requests[-1] == ("/raw", None)


def test_an_issue_is_dated_by_its_post(github):
    github.answers[PATH] = (
        200,
        {},
        {"title": "Odd", "body": CODE, "created_at": "1970-01-02T00:00:00Z"},
    )
    assert read_report(URL).setup.written == 86400


def test_a_gist_is_read_without_a_token_that_github_refuses_for_it(github, monkeypatch):
    monkeypatch.setenv("GITHUB_TOKEN", "of-a-workflow")
    refused = 403, {}, {"message": "Resource not accessible by integration"}
    files = {"bug.py": {"content": "import tensorflow as tf\nprint(tf.ones(1))\n"}}
    github.answers[PATH], github.answers[GIST] = (
        LINKS_A_GIST,
        [refused, (200, {}, {"files": files})],
    )
    assert "tf.ones" in read_report(URL).programs[0].script
    assert github.requests[-1] == (GIST, None)
