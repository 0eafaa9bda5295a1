"""Sets any variable or argument to any word that a script prints, with a secret planted beside it.

No answer, name or file of code may change, and the planted secret may not be published.
"""

import random
import re
import string

import pytest

from tests.support import ANY, case, files_in, project, tfmatrix

pytestmark = pytest.mark.tensorflow
NAMES = "DB_PASSWORD HF_TOKEN OPENAI_API_KEY AWS_SECRET_ACCESS_KEY MODEL_KEY MAX_TOKENS PLAIN"
OPTIONS = "--api-key --token --password --client-secret --key --epochs"
# Among them are our own verdicts, JSON keys and sentences, and the names of the cases.
WORDS = """loss resnet50 val_accuracy sparse_categorical_crossentropy float32 512 0.25 true nan
passed completed reproduced verdict stdout schema identical end symptom repro line File KeyError
steady moves raises fails cpu native Python"""
SHOWS_ITS_SECRETS = """\
import os, sys
given = [word for word in [*sys.argv, *os.environ.values()] if "Pl4nt" in word]
print(*given, *(word[:-3] + "..." for word in given))
open("log.txt", "w").write(repr(given))
open("model.bin", "wb").write(b"\\0" + repr(given).encode())
raise KeyError(*given)
"""
# The script spells none of the words in the first of these, and all of them in the second.
BACKWARDS = f"print({' '.join(WORDS.split())[::-1]!r}[::-1])\n"
SPELT_OUT = f"print({' '.join(WORDS.split())!r})\n"
CASES = {
    "steady": BACKWARDS,
    "moves": f"import os\n{BACKWARDS}print(['loss', 'resnet50'][int(os.environ['SIDE'])])\n",
    "raises": case(f"{SPELT_OUT}{{}}['loss']\n", symptom='{ raises = "KeyError", prints = "end" }'),
    "loss": case(SPELT_OUT, symptom='{ prints = "loss is nan" }'),
    "fails": case(SHOWS_ITS_SECRETS, symptom='{ raises = "KeyError" }'),
}


def outcome(folder, variables=(), arguments=()):
    """Returns all that must not change, and the command's output."""
    matrix = project(folder, CASES, ANY, env={"SIDE": ["0", "1"]})
    options = ["--backend", "native", "--json", "--keep-files", *(f"--env={v}" for v in variables)]
    done = tfmatrix(matrix.name, *options, "--", *arguments, cwd=folder)
    assert done.status == 0, done.stderr
    results = {
        (one["case"], one["env"]["SIDE"]): (one["verdict"], one["cause"], one["reason"])
        for one in done.results
    }
    code = {path.parent.name: path.read_text() for path in folder.glob("results/data/*/repro.py")}
    table = tfmatrix("report", "results", cwd=folder).stdout
    answers = {}
    for section in table.split("\n## ")[1:]:
        name, _, rest = section.partition("\n")
        # Cells and rerun commands now have more variables and arguments. The rest must be the same.
        rest = re.sub(r"=\S+|--[\w-]+ \S+", "", rest)
        answers[name] = re.findall(r"(?i)identical|differs?\b|cannot tell|never|present", rest)
    return {"results": results, "code": code, "answers": answers}, done.stdout + done.stderr + table


@pytest.fixture(scope="module")
def usual(tmp_path_factory):
    found, _ = outcome(tmp_path_factory.mktemp("usual"))
    assert found["code"] == CASES
    assert "identical" in found["answers"]["steady"]
    assert "identical" not in found["answers"]["moves"]
    return found


@pytest.mark.parametrize(
    "seed", [*range(2), *(pytest.param(n, marks=pytest.mark.exhaustive) for n in range(2, 20))]
)
def test_no_word_changes_an_answer_and_no_secret_is_published(seed, usual, tmp_path):
    chance = random.Random(seed)
    variables = [f"{name}={chance.choice(WORDS.split())}" for name in NAMES.split()]
    arguments = []
    for option in OPTIONS.split():
        word = chance.choice(WORDS.split())
        arguments += chance.choice([[option, word], [f"{option}={word}"]])
    planted = ["".join(chance.choices(string.ascii_letters, k=16)) for _ in range(2)]
    as_variable = chance.choice(["MY_SECRET={}", "URL=db://me:{}@db/x", "URL=https://x?sig={}"])
    variables.append(as_variable.format(f"Pl4nt{planted[0]}"))
    arguments += [chance.choice(["--access-token", "--db-password"]), f"Pl4nt{planted[1]}"]

    found, printed = outcome(tmp_path, variables, arguments)

    assert found == usual
    published = b"".join(path.read_bytes() for path in files_in(tmp_path)) + printed.encode()
    assert [secret for secret in planted if secret[:6].encode() in published] == []
