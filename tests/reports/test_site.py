import json
import re
from xml.etree import ElementTree

import pytest

from runner.reports.site import render_site
from tests.reports.samples import MARKUP, result, result_set, series


def badge_words(svg):
    return [node.text for node in ElementTree.fromstring(svg).findall(".//{*}text")]


def details_of(site):
    return json.loads(site["details/bug.js"].removeprefix("receiveDetails(").removesuffix(");\n"))


def test_every_file_that_the_page_names_is_in_the_site():
    site = render_site(result_set([result("2.9.3", "Y")]))
    named = set(re.findall(r'(?:src|href)="(?!data:)([^"?]+)', site["index.html"]))
    assert named == {path for path in site if path.startswith("assets/")}


def test_any_case_name_gives_a_safe_file_of_its_own():
    names = ["../up", "a:b", "a/b", "A-b", "a-b", "é", "x" * 300, MARKUP]
    site = render_site(result_set([result("2.9.3", "Y", case=name) for name in names]))
    badges = [path for path in site if path.startswith("badges/")]
    assert len(badges) == len(names)
    assert all(re.fullmatch(r"badges/[a-z0-9_][a-z0-9_.-]{0,80}\.svg", path) for path in badges)


@pytest.mark.parametrize(
    ("letters", "message"),
    [
        ("nnY", "affects TF 2.9.3"),
        ("Ynn", "fixed in 2.1 (by 2.1.4)"),
        ("nnn", "not reproduced on TF 2.9.3"),
        ("Yno", "unknown on TF 2.9.3"),
    ],
)
def test_a_badge_gives_the_state_in_the_latest_release(letters, message):
    site = render_site(result_set(series("2.0.4 2.1.4 2.9.3", letters), latest="2.9.3"))
    assert badge_words(site["badges/bug.svg"]) == ["bug", message]


def test_a_badge_keeps_markup_as_text():
    site = render_site(result_set([result("2.9.3", "o", case="<a>&\0", signature=MARKUP)]))
    (svg,) = [content for path, content in site.items() if path.endswith(".svg")]
    assert badge_words(svg)[0] == "<a>&\ufffd"


@pytest.mark.parametrize(
    ("path", "link"),
    [
        ("locks/a b.txt", "locks/a%20b.txt"),
        ("javascript:x", "javascript%3Ax"),
        ("//a.example", ""),
        ("../x", ""),
    ],
)
def test_file_links_stay_within_the_site(path, link):
    site = render_site(result_set([result("2.9.3", "Y", lock=path)]))
    assert details_of(site)["results"][0]["lock"] == link


def test_no_results_still_make_a_page():
    assert "<b>0</b> bugs" in render_site(result_set([]))["index.html"]


def test_the_order_of_results_does_not_matter():
    results = series("2.0.4 2.1.4 2.9.3", "Yno") + series("2.0.4 2.9.3", "nn", mode="xla")
    assert render_site(result_set(results)) == render_site(result_set(results[::-1]))


def test_a_patch_that_only_idle_hardware_has_gets_no_column():
    results = series("2.9.3 2.15.1", "Yn") + series("2.9.2 2.15.1 2.16.2", "---", target="metal")
    page = render_site(result_set(results))["index.html"]
    data = json.loads(re.search(r'id="data"[^>]*>(.*?)</script>', page)[1])
    assert data["releases"] == ["2.9.3", "2.15.1", "2.16.2"]
    assert [data["bugs"][0]["rows"][0]["letters"][view] for view in ("cpu|", "metal|", "|")] == [
        "Yn ",
        " --",
        "Yn-",
    ]
