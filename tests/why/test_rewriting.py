"""A watched script must do what the plain one does. These run without TensorFlow."""

import json
import subprocess
import sys

import pytest

from runner.why import rewriting
from runner.why.traces import watcher_files

EVERY_FORM = '''\
"""A docstring."""
from __future__ import annotations
import dataclasses, functools
import numpy as np

@dataclasses.dataclass
class Point:
    x: float = 1.5 * 2
    def moved(self, by, *more, scale=2, **rest):
        """Another."""
        self.x += by * scale  # é
        return Point(self.x + sum(more))

class Named(Point):
    def moved(self, by): return super().moved(by + 1)

def outer(n):
    @functools.lru_cache(None)
    def inner(k): return k * n
    total = 0
    for i, (a, b) in enumerate([(1, 2), (3, 4)]): total += inner(a) - b * i
    else:
        total -= 1
    while (total := total - 1) > 3: pass
    yield total
    got = yield from (m + 1 for m in range(2) if m >= 0)
    return got

é = "ü"; rows = np.arange(6.0).reshape(2, 3)[:, 1:]
rows[0, 0] += 1; del é
try:
    missing = {}["key"]
except KeyError as error:
    print(f"{error!r:>8} {rows.sum() + 1:.1f} {len(rows)}")
finally:
    first, *rest = sorted(map(lambda v: -v * 2, [1, 2, 3]), key=lambda v: abs(v))
if first > 0: print("no")
elif not rest or undefined_if_reached is None if False else True:
    print(first, *rest, list(outer(3)), Named().moved(1), {k: k * 2 for k in (1, 2)})
match first:
    case -2: print(max(x * 2 for x in rest))
assert np.allclose(rows * 2, rows + rows), "never"
'''


def run(folder, files, held=None, data=None):
    plan = {"muted": [], "uses_keras": False, "held": held or {}, "data": data or {}}
    ours = watcher_files() | {f"{rewriting.FOLDER}/plan.json": json.dumps(plan).encode()}
    for name, content in (files | ours).items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)
    done = subprocess.run([sys.executable, "repro.py"], cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.mark.parametrize(
    "saved", [str.encode, lambda text: text.replace("\n", "\r\n").encode("utf-8-sig")]
)
def test_every_form_of_statement_does_the_same_when_watched(tmp_path, saved):
    plain = {"repro.py": saved(EVERY_FORM)}
    watched = rewriting.watched(plain)
    assert run(tmp_path / "watched", watched.files) == run(tmp_path / "plain", plain)
    seen = (tmp_path / "watched" / rewriting.FOLDER / "seen.jsonl").read_text().splitlines()
    lines = {watched.sites[json.loads(line)["key"].partition("|")[0]].line for line in seen}
    assert lines >= {8, 11, 19, 21, 24, 29, 36}


def test_each_statement_can_be_watched_in_detail(tmp_path):
    plain = {"repro.py": EVERY_FORM.encode()}
    sites = rewriting.watched(plain).sites
    detailed = [rewriting.watched(plain, name) for name, site in sites.items() if site.has_parts]
    assert len(detailed) > 3
    assert all(len(one.sites) > len(sites) for one in detailed)
    assert {run(tmp_path, one.files) for one in detailed} == {run(tmp_path, plain)}


def test_a_switch_is_set_after_the_import_and_moves_no_line():
    files = {
        "a.py": b"import os\nos.environ['X'] = '1'\nfrom keras import (\n    ops,\n)  # note\nf()\n",
        "b.py": b"f()\n",
    }
    assert rewriting.with_statement(files, "off()") == {
        "a.py": files["a.py"].replace(b")  # note", b"); off()  # note")
    }
