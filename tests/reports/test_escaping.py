from html import unescape

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from runner.reports.escaping import code, fenced, link, text
from tests.reports.samples import MARKUP

PARSER = MarkdownIt("commonmark").enable(["table", "strikethrough"])
PIECES = [
    *"\\`*_[]()<>|~&$#!-+=:.@ \n\ta1é",
    "```",
    "<b>",
    "&amp;",
    "1. ",
    "    ",
    "---",
    "http://",
    "www.",
]
TEXTS = st.lists(st.sampled_from(PIECES), min_size=1, max_size=10).map("".join).filter(str.strip)
quick = settings(derandomize=True, database=None, deadline=None, max_examples=150)


def between(html, start, end):
    inner = html.partition(start)[2].partition(end)[0]
    assert "<" not in inner
    return unescape(inner).replace("\u2060", "")


def in_table(markdown):
    return PARSER.render(f"| a | b |\n| - | - |\n| {markdown} | last |")


@quick
@given(TEXTS)
@example(MARKUP)
def test_text_stays_text(value):
    line = " ".join(value.split())
    assert between(PARSER.render(text(value)), "<p>", "</p>") == line
    assert between(PARSER.render(f"## {text(value)}"), "<h2>", "</h2>") == line
    assert between(in_table(text(value)), "<td>", "</td>\n<td>last") == line


@quick
@given(TEXTS)
@example(MARKUP)
def test_code_stays_code(value):
    line = " ".join(value.split())
    assert between(PARSER.render(code(value)), "<p><code>", "</code></p>") == line
    assert between(in_table(code(value)), "<td><code>", "</code></td>\n<td>last") == line


@quick
@given(TEXTS)
def test_a_block_cannot_close_its_fence(value):
    assert [(token.type, token.content) for token in PARSER.parse(fenced(value))] == [
        ("fence", value.rstrip("\n") + "\n")
    ]


@pytest.mark.parametrize(
    "reference", ["@octocat", "#12", "GH-12", ":smile:", "https://a.example", "www.a.example"]
)
def test_what_github_would_link_is_broken_up(reference):
    assert reference not in text(f"see {reference}")


def test_ordinary_text_is_left_readable():
    assert (
        text("chained_gather-nd fails on 2.0.4 (cpu): no.")
        == "chained_gather-nd fails on 2.0.4 (cpu): no."
    )


def test_control_characters_reach_no_terminal():
    assert text("\x1b[1mbold\x1b[0m\x07") == "bold\ufffd"


@pytest.mark.parametrize(
    "address", ["javascript:alert(1)", "//a.example", "JIRA-12", "https://a.example b"]
)
def test_only_web_addresses_become_links(address):
    assert between(PARSER.render(link(address)), "<p>", "</p>") == address


def test_an_address_cannot_end_its_link():
    assert '<a href="https://a.example/x%29%7C%3Cb%3E?a&amp;b">' in in_table(
        link("https://a.example/x)|<b>?a&b")
    )
