"""Clean runs that cannot rule out a rare bug get no green tick in the table, a badge or the page."""

import json
import shutil

import pytest

from tests.support import tfmatrix

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
GREEN = "#1a7f4b"
TOO_FEW, ENOUGH = 1, 60


def stored(release, runs, sightings=0, mode="as-written"):
    return {
        "case": "rare",
        "script": "repro",
        "tensorflow": release,
        "target": "cpu",
        "platform": "linux-x86_64",
        "mode": mode,
        "backend": "docker",
        "verdict": "flaky" if sightings else "not-reproduced",
        "cause": "runs-disagree" if sightings else "correct",
        "reason": f"Reproduced in {sightings} of {runs} runs." if sightings else "It ran well.",
        "case_hash": "hash",
        "lock_hash": f"lock-{release}",
        "finished_at": "2026-12-25T06:00:00Z",
        "runs": runs,
        "runs_reproduced": sightings,
    }


def published(folder, *results):
    """Returns the folder into which `report` has written the table and the page."""
    case = {
        "name": "rare",
        "hashes": {"repro": "hash"},
        "seen_at": "2026-12-25",
        "symptom": {"raises": "ValueError"},
    }
    document = {"schema": 1, "latest": "2.18.0", "cases": [case], "results": results}
    (folder / "results.json").write_text(json.dumps(document))
    done = tfmatrix("report", folder / "results.json", "--format", "html", "--out", folder / "site")
    assert done.status == 0, done.stderr
    return folder / "site"


def table_without_legend(site):
    return (site / "README.md").read_text().partition("## Legend")[0]


@pytest.fixture(scope="module")
def browser():
    if not CHROMIUM:
        pytest.skip("THE PAGE IS NOT TESTED: no chromium is installed")
    with pytest.importorskip("playwright.sync_api").sync_playwright() as driver:
        chromium = driver.chromium.launch(executable_path=CHROMIUM)
        yield chromium
        chromium.close()


def page_at(browser, site, view):
    page = browser.new_page()
    page.goto(f"{(site / 'index.html').as_uri()}#{view}")
    return page


def symbols(page):
    return "".join(page.locator("#grid tbody td").all_inner_texts())


def group_of_the_bug(page):
    return page.locator(".group", has=page.locator("li")).locator("h2").inner_text()


def test_one_clean_run_after_a_rare_sighting_has_no_tick_in_the_table_or_the_badge(tmp_path):
    site = published(tmp_path, stored("2.17.0", 20, 1), stored("2.18.0", TOO_FEW))
    table = table_without_legend(site)
    assert "✅" not in table and "fixed" not in table.lower()
    assert "| 2.18.0 | ❔ not seen |" in table
    assert "| ❔ not seen | `not-reproduced` |" in (site / "README.md").read_text()
    badge = (site / "badges" / "rare.svg").read_text()
    assert GREEN not in badge and "unknown on TF 2.18.0" in badge


def test_one_clean_run_before_a_rare_sighting_has_no_tick_either(tmp_path):
    site = published(tmp_path, stored("2.17.0", TOO_FEW), stored("2.18.0", 20, 1))
    assert "✅" not in table_without_legend(site)


def test_the_page_neither_ticks_nor_clears_a_release_with_too_few_runs(browser, tmp_path):
    site = published(tmp_path, stored("2.17.0", 20, 1), stored("2.18.0", TOO_FEW))
    page = page_at(browser, site, "from=2.18")
    assert symbols(page) == "≈?"
    assert "Unknown on 2.18.0" in group_of_the_bug(page)
    assert "Change unknown" in group_of_the_bug(page_at(browser, site, "from=2.17&to=2.18"))
    page = page_at(browser, site, "bug=rare&tf=2.18")
    assert "too few runs" in page.locator("#result .verdict").inner_text()
    assert page.locator(".clear").count() == 0


def test_each_filter_of_the_page_has_its_own_conclusion(browser, tmp_path):
    site = published(
        tmp_path,
        stored("2.17.0", 20, 1, mode="eager"),
        stored("2.18.0", ENOUGH, mode="eager"),
        stored("2.17.0", 20, 1, mode="graph"),
        stored("2.18.0", TOO_FEW, mode="graph"),
    )
    for mode, expected, group in (
        ("", "≈?", "Change unknown"),
        ("graph", "≈?", "Change unknown"),
        ("eager", "≈✓", "Fixed by the move"),
    ):
        page = page_at(browser, site, f"from=2.17&to=2.18&mode={mode}")
        assert symbols(page) == expected
        assert group in group_of_the_bug(page)


def test_enough_clean_runs_are_a_fix(tmp_path):
    site = published(tmp_path, stored("2.17.0", 20, 1), stored("2.18.0", ENOUGH))
    table = table_without_legend(site)
    assert "| ✅ fixed |" in table and "| 2.18.0 | ✅ ok |" in table
    assert GREEN in (site / "badges" / "rare.svg").read_text()
