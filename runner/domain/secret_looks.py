"""Says what a value looks like: a word that anyone might write, or a made-up string of a secret.

The look decides how a secret can be hidden. A distinctive one is a secret wherever it stands. An
ordinary one, such as the password `loss`, also turns up where it means nothing of the kind.
"""

import re

# One part of an ordinary name: `loss`, `resnet50`, `conv2d`, `MobileNetV3Small`, `LSTM`, `2024`.
_ORDINARY_PART = re.compile(
    r"""(?: (?:[a-z]{1,13}|[A-Z]{1,13}|[A-Z]{1,5}[a-z]{2,13})  # A word,
        (?:[A-Z][a-z]{2,13}){0,3} [A-Z]{0,4} )?                # and more in CamelCase.
    (?: \d{1,8} (?:[A-Za-z]\d{0,2}|[A-Z][a-z]{2,13})? )?       # A number, with a suffix.
    """,
    re.VERBOSE,
)
_BETWEEN_PARTS = re.compile(r"""[-_./:,;= ()\[\]{}<>'"]""")
_TRIVIAL = re.compile(
    r"""(?isx) .{0,2} | true | false | none | null | yes | off | nan | inf
    | [-+]?(\d{1,3}|\d*\.\d+)(e[-+]?\d+)?  # A small number, or a fraction.
    | \d{1,2}\.\d{1,2}\.\d{1,2}             # A version.
    """
)
# How the tokens of Hugging Face, GitHub, GitLab, PyPI, OpenAI, Stripe, Slack and AWS begin.
_PREFIX = r"(?:hf_|gh[pousr]_|github_pat_|glpat-|pypi-|sk-|sk_live_|sk_test_|xox[abps]-|AKIA|ASIA)"
_KNOWN_PREFIX = re.compile(rf"{_PREFIX}\S{{8,}}")

_SHORTEST_DISTINCTIVE = 8
_SHORTEST_PASSPHRASE = 16

SECRET_IN_TEXT = [
    (name, re.compile(pattern))
    for name, pattern in (
        ("password", r"://[^/\s:@]{0,200}:([^/\s]{1,2000})@"),
        ("login", r"://(?<=https://)([\w.~%-]{16,2000})(?::[^/\s@]{0,200})?@"),
        ("credential", r"/t/([\w-]{16,})/"),  # A private conda channel.
        ("token", r"hooks\.slack\.com/services/([\w/]{16,})"),
        ("token", r"/api/webhooks/\d+/([\w-]{16,})"),
        (
            "token",
            r"[?&](?i:(?:[a-z]+[-_]){0,3}(?:sig|token|password|secret|api[-_]?key)"
            r"|x-(?:amz|goog)-(?:signature|credential)|signature(?==[^&\s]{20}))=([^&\s\"'<>]+)",
        ),
        ("key", r"(?:AccountKey|SharedAccessKey)=([^;\s\"'<>]+)"),
        ("key", r"PRIVATE KEY-----((?:[\w+/=\s]|\\n){40,8000})"),
        ("credential", r"Bearer ([\w.~+/=-]{16,})"),
        # Real tokens have a long unbroken run, and names such as `hf_hub_download` have none.
        ("token", rf"\b({_PREFIX}(?=[\w-]{{0,40}}[A-Za-z0-9]{{20}})[\w-]+|AKIA[A-Z0-9]{{16}})"),
    )
]
"""Each kind of secret that shows by its surroundings: its name, and a pattern that captures it."""


MUST_LOOK_MADE_UP = ("login", "credential")
"""Plain words stand in these places too, as in `ssh://git@host` and `/t/my_long_experiment/`."""
# A special token such as `[SOS]` or `<|end|>`, a pattern, or the path of a file.
_OF_A_SETTING = re.compile(r"\[.*\]|<.*>|\*\.\w+|[\w./~*-]*/[\w*-]+\.[a-z]\w{0,8}")


def is_plainly_a_setting(value: str) -> bool:
    """Says whether a value has a form that no token or key has."""
    return bool(_OF_A_SETTING.fullmatch(value)) and is_ordinary(
        value.replace("*", "").replace("|", "")
    )


def is_trivial(value: str) -> bool:
    """Says whether a value is so common that it tells nothing, as `1`, `0.5` and `true` are."""
    return bool(_TRIVIAL.fullmatch(value))


def is_ordinary(value: str) -> bool:
    """Says whether a value is short, or is made of words and numbers as names and paths are."""
    if len(value) < _SHORTEST_DISTINCTIVE or is_trivial(value):
        return True
    return all(map(_ORDINARY_PART.fullmatch, _BETWEEN_PARTS.split(value)))


def has_known_prefix(value: str) -> bool:
    """Says whether a value begins as the tokens of a well-known service do."""
    return bool(_KNOWN_PREFIX.fullmatch(value))


def is_distinctive(secret: str) -> bool:
    """Says whether a secret is so unusual that no text would hold it by chance."""
    is_passphrase = len(secret) >= _SHORTEST_PASSPHRASE and ("-" in secret or " " in secret)
    if is_trivial(secret):
        return False
    return is_passphrase or has_known_prefix(secret) or not is_ordinary(secret)
