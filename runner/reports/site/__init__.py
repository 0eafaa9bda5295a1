"""The compatibility table as a static page that needs no server and makes no outside request."""

import hashlib
from importlib.resources import files

import msgspec
from jinja2 import Environment, StrictUndefined

from runner.model.result import ResultSet
from runner.reports.cases import case_reports, newest_release
from runner.reports.hardware import hardware_note
from runner.reports.site.badges import render_badge
from runner.reports.site.details import case_details
from runner.reports.site.grid import Grid

PAGE_MARK = b"<title>TensorFlow compatibility table</title>"
"""Every page that any release has written holds this."""
# In loading order. They are classic scripts that share one scope, because browsers refuse modules from file://.
_SCRIPTS = (
    *("dom.js", "model.js", "view.js"),
    *("grid.js", "compare.js", "destinations.js", "charts.js", "result.js", "drawer.js", "main.js"),
)
_STYLES = ("page.css", "grid.css", "drawer.css")


def render_site(results: ResultSet) -> dict[str, str]:
    """Each file's text by its relative path. Locks and Dockerfiles are linked, and are the caller's to copy."""
    site = {f"assets/{name}": _source(f"assets/{name}") for name in (*_SCRIPTS, *_STYLES)}
    results = results.split()[1]
    newest = newest_release(results)
    grid = Grid(results)
    for case in case_reports(results):
        grid.add(case)
        site[f"badges/{case.slug}.svg"] = render_badge(case, newest)
        # A script, since a page from file:// may not fetch.
        site[f"details/{case.slug}.js"] = f"receiveDetails({_json(case_details(case))});\n"
    edition = _edition(site)
    template = Environment(autoescape=True, undefined=StrictUndefined, keep_trailing_newline=True)
    site["index.html"] = template.from_string(_source("index.html.jinja")).render(
        grid=grid,
        hardware_note=hardware_note(results.results),
        data=_json({**grid.as_data(), "edition": edition}),
        edition=edition,
        scripts=_SCRIPTS,
        styles=_STYLES,
    )
    return site


def _source(name: str) -> str:
    return files(__name__).joinpath(name).read_text(encoding="utf-8")


def _json(value: object) -> str:
    """With no `<`, so that no text can end the script element that holds it."""
    return msgspec.json.encode(value).decode().replace("<", "\\u003c")


def _edition(site: dict[str, str]) -> str:
    """Goes into each address, so that a browser never mixes this page with files cached from an earlier one."""
    digest = hashlib.sha256()
    for content in site.values():
        digest.update(content.encode())
    return digest.hexdigest()[:10]
