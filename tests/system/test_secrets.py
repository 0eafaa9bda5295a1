"""Telling secrets from settings, and hiding them without changing what is compared."""

import json
import subprocess
from urllib.parse import quote

import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from runner.domain.axes import Variant
from runner.domain.errors import InputError
from runner.domain.observation import Raised
from runner.domain.secret_arguments import shell_words
from runner.domain.secret_names import digest_if_secret, is_secret
from runner.system import secrets
from runner.system.secret_files import fit_to_write, why_private
from runner.system.secret_text import (
    MARK,
    check_code_has_no_secret,
    hider_for,
    quotable_code,
    revealed,
    revealed_where_public,
)
from tests.support import files_in
from tests.world import BUG, CELL, RAISES

SECRET = "hf_Pl4nted/Secret+9"
TOKEN = "Zq7Xw2Kp9Lm4Rt6Yv8Bn3Cd5Fg1Hj0Sa"


@pytest.fixture(autouse=True)
def nothing_noted(monkeypatch):
    monkeypatch.setattr(secrets, "_noted", {})
    monkeypatch.setattr(secrets, "_logins", set())


def words(text):
    return text.split()


def hidden(text, code=""):
    return MARK.sub("***", hider_for(code.encode()).hide(text))


@pytest.mark.parametrize(
    "variable",
    words("""MODEL_KEY=resnet50 METRIC_KEY=loss MAX_TOKENS=512 MAX_TOKENS=1000000 TOKENIZER=bert
    MODEL_KEY=efficientnet_v2_b0 MODEL_KEY=wav2vec2 BACKBONE_KEY=MobileNetV3Small KEY=val_loss
    S3_KEY=models/2024/best.h5 PAD_TOKEN=[PAD] EOS_TOKEN=</s> KEY_SIZE=2048 USE_AUTH=true
    TOKENIZERS_PARALLELISM=false TOKEN_DROPOUT=0.1 MAX_NEW_TOKENS=64 FORWARD_PASS=2 AUTHOR=ann
    PASSWORD_FILE=/run/pw KEYBOARD=us V=abfss://box@acct.example/x V=ssh://git@example.test/a
    XLA_FLAGS=--xla_dump_to=/tmp/x OPTIONS=key=loss;max_tokens=5 V=hf_hub_download
    SOS_TOKEN=[SOS] ODD_TOKEN=<|odd|> PLACEHOLDER_TOKEN=zwx TWO_PASS=0 FILE_PAT=*.tfrecord LOWPASS=abc
    FUSION_PASS=remapper STORAGE_KEY=models/a.h5 V=gs://b/t/experiment_resnet50_v2/ckpt
    V=https://a.test/b?page_token=2 MODEL_KEY=bert_en_uncased_L-12_H-768_A-12"""),
)
def test_a_setting_is_no_secret(variable):
    assert not is_secret(*variable.split("=", 1))


@pytest.mark.parametrize(
    "variable",
    words(f"""DB_PASSWORD=loss DB_PASSWORD=a PGPASSWORD=abc DB_PASS=abc MYSQL_PWD=abc HF_TOKEN=abc
    AWS_SECRET_ACCESS_KEY=abc OPENAI_API_KEY=abc API_KEY_2=abc apiKey=abc SECRET_KEY_BASE=abc
    GITHUB_PAT=abc ACME_KEY={TOKEN} MODEL_KEY={TOKEN} MINE=hf_{TOKEN} V=postgres://me:abc@db/x
    V=https://{TOKEN}@example.test V=https://a.test/b?sv=1&sig=abc V=a=b;AccountKey=abc==;c=d
    V=Server=x;Password=abc;User=y V=Uid=a;Pwd=abc V={{"password":"abc"}}
    MODEL_KEY=sha256:0123456789ab MODEL_TOKEN=r8_{TOKEN} GHTOKEN=abc NEPTUNETOKEN={TOKEN} SSHPASS=abc
    DATASET_TOKEN=3f9a1c7b-e2d8-4f60-a5b1-c9d7e3f20a4b ACME_TOKEN=swordfish DB_PASS=1 AUTH_HEADER={TOKEN}
    V=https://chat.example.test/api/webhooks/12/{TOKEN}"""),
)
def test_a_secret_is_one(variable):
    name, value = variable.split("=", 1)
    assert is_secret(name, value)
    assert digest_if_secret(name, value).startswith("sha256:")


@pytest.mark.parametrize(
    "value",
    [
        "https://a.test/b?sv=1&sig=swordfish&se=2",
        "Name=a;AccountKey=swordfish;Suffix=b",
        "Server=x;Password=swordfish;User=y",
        "Server=x;Pwd={swordfish};",
        "host=db password=swordfish user=me",
        "--fast --api-key swordfish",
        "Authorization: Bearer swordfish",
        '{"user": "me", "client_secret": "swordfish"}',
    ],
)
def test_a_secret_within_a_variable_is_hidden_when_printed_alone(value):
    secrets.note_secrets([("V", value)])
    assert hidden("it is swordfish.") == "it is ***."


@pytest.mark.parametrize(
    "variable",
    [("HF_TOKEN", SECRET), ("DATABASE", f"postgres://me:{quote(SECRET, safe='')}@db/x")],
    ids=str,
)
@given(before=st.text(max_size=5), after=st.text(max_size=5))
def test_a_secret_is_hidden_in_each_form_that_a_script_may_print(variable, before, after):
    secrets.note_secrets([variable])
    for form in (SECRET, repr(SECRET), json.dumps({"a": SECRET}), quote(SECRET, safe="")):
        text = before + form + after
        assert "Pl4nted" not in hidden(text) + secrets.redact(text)
        assert "Pl4nted" not in secrets.without_noted_secrets(text)


@given(st.lists(st.sampled_from(["loss", TOKEN, TOKEN[:5], TOKEN[-5:], "...", " ", "\n", "1"])))
def test_hiding_loses_nothing_so_that_different_texts_stay_different(parts):
    secrets.note_secrets([("DB_PASSWORD", "loss"), ("HF_TOKEN", TOKEN)])
    text = "".join(parts)
    assert revealed(hider_for(b"").hide(text)) == text


@pytest.mark.parametrize(
    ("text", "wanted"),
    [
        (f"assert '{TOKEN[:7]}...{TOKEN[-5:]}' == 'a'", "assert '***...***' == 'a'"),
        (f"a {TOKEN[:5]}\n...\n{TOKEN[-4:]} b", "a ***\n...\n*** b"),
        (f"KeyError: {TOKEN[:9]}…", "KeyError: ***…"),
        (f"cut at {TOKEN[:8]}", "cut at ***"),
        (f"a {TOKEN[:15]}\n{TOKEN[15:]} b", "a ***\n*** b"),
    ],
)
def test_what_shortening_leaves_of_a_token_is_hidden(text, wanted):
    secrets.note_secrets([("HF_TOKEN", TOKEN)])
    assert hidden(text) == wanted


def test_a_plain_password_spoils_no_other_text():
    secrets.note_secrets([("A_PASSWORD", "line"), ("B_PASSWORD", "1"), ("C_PASSWORD", "123456")])
    frame = 'File "repro.py", line 1, in main: linear 0.123456'
    assert hidden(frame) == frame
    assert hidden("line, 123456, password=1") == "***, ***, password=***"
    assert secrets.without_noted_secrets('{"line": 1}') == '{"line": 1}'


def test_a_plain_password_in_the_shell_is_hidden_only_in_the_logs_of_tools_that_read_it():
    secrets.note_own_secrets(
        {"PIP_INDEX_URL": "https://me:pass@a.test", "DB": "db://me:numpy@db/x"}, []
    )
    assert hidden("pass passed") == "pass passed"
    assert secrets.redact("pass passed numpy") == "*** passed numpy"


@pytest.mark.parametrize(
    "code",
    [
        'print("loss went down")',
        "login(password=loss)",
        'print(os.environ["DB_PASSWORD"], "loss")',
        'sorted(rows, key="loss")',
    ],
)
def test_code_that_has_a_password_by_chance_is_left_alone(code):
    secrets.note_secrets([("DB_PASSWORD", "loss")])
    assert quotable_code(code) == code
    assert hidden("loss fell, {'DB_PASSWORD': 'loss'}", code) == "loss fell, {'DB_PASSWORD': '***'}"


@pytest.mark.parametrize(
    "code",
    [
        'login(password="swordfish")',
        'os.environ["DB_PASSWORD"] = "swordfish"',
        'os.environ.get("DB_PASSWORD", "swordfish")',
        '# args = ["--password", "swordfish"]',
        'connect("db://me:swordfish@db")',
        f'use("{SECRET}")',
        f'use("ghp_{TOKEN}")',
    ],
)
def test_code_that_really_holds_a_secret_is_refused_with_its_place(code):
    secrets.note_secrets([("DB_PASSWORD", "swordfish"), ("HF_TOKEN", SECRET)])
    assert "***" in quotable_code(code)
    with pytest.raises(InputError, match=r"a\.py, line 2"):
        check_code_has_no_secret(f"import os\n{code}\n", "a.py")


def test_a_word_that_a_report_quotes_can_be_matched_against_it():
    secrets.note_secrets([("A_PASSWORD", "shapes"), ("B_PASSWORD", "marlin"), ("HF_TOKEN", TOKEN)])
    text = hider_for(b"").hide(f"bad shapes marlin {TOKEN}")
    shown = revealed_where_public(text, f"It says: bad shapes {TOKEN}")
    assert MARK.sub("***", shown) == "bad shapes *** ***"


@pytest.mark.parametrize("secret", ["marlin", TOKEN])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-32-le"])
def test_a_secret_is_found_in_a_binary_file(secret, encoding):
    secrets.note_secrets([("DB_PASSWORD", secret)])
    assert hider_for(b"").finds_a_secret(b"\x93NUMPY\0\n" + secret.encode(encoding))


def test_code_and_binary_files_are_written_whole_or_not_at_all():
    secrets.note_secrets([("DB_PASSWORD", "loss"), ("HF_TOKEN", TOKEN)])
    assert fit_to_write("a.md", f"{TOKEN} DB_PASSWORD=loss loss".encode()) == (
        b"*** DB_PASSWORD=*** loss"
    )
    for name, content in [("a.py", b"DB_PASSWORD=loss"), ("a.h5", b"\0DB_PASSWORD=loss")]:
        assert fit_to_write(name, content) == content
        with pytest.raises(InputError, match="HF_TOKEN"):
            fit_to_write(name, content + TOKEN.encode())


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("vocab.json", '{"password": 2041, "token": 7, "secret": 9}'),
        ("tokenizer_config.json", '{"pad_token": "[PAD]", "eos_token": "<|endoftext|>"}'),
        ("requirements.txt", "--index-url https://me:${PASSWORD}@example.test/simple"),
        ("ci.yml", "token: ${{ secrets.TOKEN }}"),
        (".env.example", "TOKEN="),
        ("rows.json", f'{{"key": "{TOKEN}"}}'),
        ("train.py", f'cache_key = "{TOKEN}"\napi_key = "put-your-own-api-key-here"'),
        ("run.sh", "export HF_TOKEN=$1"),
    ],
)
def test_a_file_that_only_speaks_of_secrets_may_be_copied(name, text):
    assert not why_private(name, text.encode())


@pytest.mark.parametrize(
    ("name", "text"),
    [
        (".comet.config", f"[comet]\napi_key={TOKEN}"),
        ("config.json", f'{{"apiKey": "{TOKEN}"}}'),
        ("config.yaml", f"wandb:\n  key: {TOKEN}"),
        ("db.yaml", "DB_PASS: swordfish"),
        ("db.yaml", "db_password: 73920184"),
        ("docker-compose.yml", "environment:\n  - DB_PASSWORD=swordfish"),
        ("Dockerfile", f"ENV WANDB_API_KEY={TOKEN}"),
        ("env.sh", f"export WANDB_API_KEY={TOKEN}"),
        ("settings.py", f'WANDB_API_KEY = "{TOKEN}"'),
        ("settings.py", f'os.environ["WANDB_API_KEY"] = "{TOKEN}"'),
    ],
)
def test_a_file_that_holds_a_login_is_private_though_nobody_gave_it(name, text):
    assert why_private(name, text.encode())


def test_a_published_command_takes_its_secrets_from_the_shell():
    words = ["--api-key", "a b", "--token=xyz", "db://me:db@db", "--key", "loss", "it's $HOME"]
    line = shell_words(words)
    assert not any(secret in line for secret in ("a b", "xyz", ":db@"))
    variables = {"API_KEY": "a b", "TOKEN": "xyz", "PASSWORD": "db"}
    done = subprocess.run(
        ["/bin/sh", "-c", f"printf '%s\\n' {line}"], env=variables, capture_output=True, text=True
    )
    assert done.stdout.splitlines() == words


def test_a_printed_secret_reaches_neither_the_cache_nor_a_result(world, tmp_path):
    files = {"log.txt": SECRET.encode(), "m.h5": b"\0" + SECRET.encode(), "other.h5": b"\0"}
    said = {"stdout": f"token {SECRET}\n", "traceback": SECRET, "files": files}
    world.behave = lambda job: replace(RAISES, exceptions=(Raised(("KeyError",), SECRET),), **said)
    cell = replace(CELL, variant=Variant(env=(("HF_TOKEN", SECRET),)))
    with world.lab() as lab:
        result = lab.trials(BUG).result(cell)
        whole = lab.whole(result)
    assert (result.verdict, MARK.sub("***", whole.stdout)) == ("reproduced", "token ***\n")
    assert (set(whole.files), whole.files_left_out) == ({"log.txt", "other.h5"}, ("m.h5",))
    assert "Pl4nted" not in repr((result, whole))
    assert not [path for path in files_in(tmp_path) if b"Pl4nted" in path.read_bytes()]
    with world.lab() as lab:
        (again,) = lab.trials(BUG).each_run(cell)
    assert (len(world.jobs), again.observation.stdout) == (1, f"token {SECRET}\n")


def test_our_own_record_of_a_run_is_read_exactly_and_never_cached(world, tmp_path):
    files = {".tfmatrix/trace": f'{{"loss": "{SECRET}"}}'.encode()}
    world.behave = lambda job: replace(RAISES, files=files)
    variables = (("DB_PASSWORD", "loss"), ("HF_TOKEN", SECRET))
    with world.lab() as lab:
        result = lab.trials(BUG).result(replace(CELL, variant=Variant(env=variables)))
        assert lab.whole(result).files == files
    assert not [path for path in files_in(tmp_path) if b"trace" in path.read_bytes()]
