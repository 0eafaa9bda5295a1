"""Runs a script in two cells, through the engine and the real harness, on the interpreter that runs the tests.

That needs no environment, so it is quick. The script sees `B`, which is true in the second cell alone.
"""

import json
import os
import re
import subprocess
import sys
import textwrap

import msgspec
from msgspec.structs import replace

from runner.backends import harness_files
from runner.domain.axes import Variant
from runner.domain.observation import Observation
from runner.matrix.cases import script_from_text
from tests.world import CELL

PREAMBLE = "import os, sys, time; B = os.environ['SIDE'] == 'b'\n"


class Harness:
    def __init__(self, folder, target="cpu"):
        command = [sys.executable, harness_files.FOLDER / "__main__.py", "serve", folder, "native"]
        variables = {
            "PATH": os.environ["PATH"],
            "TFMATRIX_TARGET": target,
            "TFMATRIX_MODE": "as-written",
        }
        self._work = re.compile(rf'(?<=File "){re.escape(str(folder))}[^"]*/')
        self._process = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=variables
        )

    def run(self, job, **variables):
        self._process.stdin.write(
            json.dumps({**job, "env": variables, "fork": False}).encode() + b"\n"
        )
        self._process.stdin.flush()
        observation = msgspec.json.decode(self._process.stdout.readline(), type=Observation)
        return observation.with_text_changed(lambda text: self._work.sub("", text))

    def close(self):
        self._process.communicate()


def both_sides(world, harness, code, files=()):
    """The results of the second cell and of the first, each inspected."""
    script = script_from_text("sides", PREAMBLE + textwrap.dedent(code), files)
    results = []
    with world.lab() as lab:
        for side in "ba":
            world.behave = lambda job, side=side: harness.run(job, SIDE=side)
            cell = replace(CELL, variant=Variant(env=(("SIDE", side),)))
            results.append(lab.trials(script).result(cell, inspect=True))
    assert all(result.values for result in results), [result.reason for result in results]
    return results
