"""Tells a secret from a setting, by its name and by the look of its value.

`is_secret` decides for a whole variable, and `secrets_within` finds those inside a longer value.
docs/secrets.md has the rules for users.
"""

import hashlib
import re
from enum import Enum, auto
from functools import lru_cache

from runner.domain.secret_looks import (
    MUST_LOOK_MADE_UP,
    SECRET_IN_TEXT,
    has_known_prefix,
    is_ordinary,
    is_plainly_a_setting,
    is_trivial,
)


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


_DIGEST = re.compile(r"sha256:[0-9a-f]{12}")
# The words of `DB_PASSWORD`, `--api-key` and `AccountKey` alike.
_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
# These mean a secret whatever comes before them, even with no separator, as in `PGPASSWORD`.
_ALWAYS_SECRET = re.compile(
    r"\w*(password|passwd|passphrase|secret|credential|creds|cookie|authorization"
    r"|(api|access|private|secret|account|license)key|(api|access|auth|hf|hub|git|gh)token"
    r"|(db|ssh|sql)(pass|pwd))s?"
)
# These also have an everyday meaning in machine learning: a sort key, a token, a forward pass.
_SOMETIMES_SECRET = _words("key keys token tokens pass pwd pw pat auth bearer jwt webhook")
# The same, at the end of a longer word: `NEPTUNETOKEN`, but also `lowpass`.
_ENDS_LIKE_A_SECRET = re.compile(r"\w+(token|key|pass|pwd)")
_SELDOM_SECRET = _words("key keys tokens auth webhook")
_BEFORE_A_SECRET = _words(
    "access account admin anthropic api app auth aws azure basic client comet consumer crypt "
    "database db decryption deploy encryption fernet gcp gpg hf hmac hub jwt kaggle licence "
    "license master mysql openai postgres private redis root sas service session shared sign "
    "signing smtp ssh storage subscription tls user wandb webhook"
)
_BEFORE_A_SETTING = _words(
    "backward blank bos cache class cls column config data dataset delimiter end eos feature file "
    "first foreign forward fusion grappler group id image index initializer input instance join "
    "label last layer loss mask max metric min model monitor n new next num oov optimizer output "
    "pad padding partition per placeholder primary prng public random rng second seed sep "
    "separator signature single sort sos special split start stop target task text total trigger "
    "unk unknown weight weights"
)
_AFTER_A_SETTING = _words(
    "budget column count dim dir enabled field file folder format header ids len length limit "
    "method mode name path required size timeout ttl type"
)
_SWITCH_WORDS = _words("ask disable enable has is need no prompt require skip use")
# A long string with an unbroken run of 12, perhaps after a scheme such as `Token`.
_LONG_AND_RANDOM = re.compile(r"(?:[A-Za-z]+ )?(?=.*[A-Za-z0-9]{12})[\w+/=-]{24,}")

# `name=value` or `name: value` within a connection string, an address, JSON or a list of options.
# The value is only looked at, since it may hold a further pair.
_PAIR = re.compile(
    r"""(?<![\w-])(?P<name>[\w-]{1,80}+)["']?\ *[=:]\ *
    (?= "(?P<double>[^"]+)" | '(?P<single>[^']+)' | \{(?P<braced>[^{}"']+)\}
      | (?P<field>[^;&\n"']{1,300});
      | (?:(?:Bearer|Basic|Token)\ )?(?P<bare>[^\s;&,"']+))
    | (?<!\S)(?P<option>--[\w-]{1,80}+)\ +(?=(?!--)["']?(?P<argument>[^\s"']+))""",
    re.VERBOSE,
)
# What stands in the place of a secret: `${TOKEN}`, `$TOKEN`, `{token}`, `%s`, `<token>` or `***`.
_STAND_IN = re.compile(r"\$\{\w+\}|\$[A-Z_]+|\{\w*\}|%s|<[^<>]*>|\*+")


class _Suggests(Enum):
    """What a name says about its value."""

    NOTHING = auto()
    A_SETTING = auto()
    """It has a word such as `key`, in its everyday meaning: `MODEL_KEY`."""
    EITHER = auto()
    LIKELY_A_SECRET = auto()
    """It ends in such a word, after one that we do not know: `ACME_TOKEN`, or `TWO_PASS`."""
    A_SECRET = auto()


def is_secret(name: str, value: str) -> bool:
    """Says whether a variable is a secret, holds one, or has the digest of one for its value."""
    return (
        names_a_secret(name, value) or bool(_DIGEST.fullmatch(value)) or bool(secrets_within(value))
    )


def digest_if_secret(name: str, value: str) -> str:
    """Returns a variable's value as it may be stored. Different secrets get different digests."""
    if _DIGEST.fullmatch(value) or not is_secret(name, value):
        return value
    assignment = f"{name}={value}".encode(errors="replace")
    return f"sha256:{hashlib.sha256(assignment).hexdigest()[:12]}"


def names_a_secret(name: str, value: str) -> bool:
    """Says whether the whole value of a variable, an option or a field is a secret."""
    if _STAND_IN.fullmatch(value):
        return False
    match _suggestion(name):
        case _Suggests.A_SECRET:
            return not (name.lower().endswith("key") and is_plainly_a_setting(value))
        case _Suggests.LIKELY_A_SECRET:
            return not (is_trivial(value) or is_plainly_a_setting(value))
        case _Suggests.EITHER:
            return not is_ordinary(value) or has_known_prefix(value)
        case _Suggests.A_SETTING:
            return bool(_LONG_AND_RANDOM.fullmatch(value)) and not is_ordinary(value)
    return False


def is_name_of_a_secret(name: str) -> bool:
    """Says whether a name alone points to a secret, as `api_key` does and `cache_key` does not."""
    return _suggestion(name) in (_Suggests.A_SECRET, _Suggests.LIKELY_A_SECRET)


def secrets_within(value: str) -> list[tuple[str, str]]:
    """Returns the name and text of each secret within a value, such as an address's password."""
    secrets = [(name, value[start:end]) for name, start, end in evident_secrets(value)]
    for pair in _PAIR.finditer(value):
        name = pair["name"] or pair["option"]
        text = pair[pair.lastgroup or 0]
        if names_a_secret(name, text) and not is_trivial(text):
            secrets.append((name, text))
    return secrets


def evident_secrets(text: str) -> list[tuple[str, int, int]]:
    """Returns the name, start and end of each secret that can be recognised in any text."""
    places = []
    for name, pattern in SECRET_IN_TEXT:
        for found in pattern.finditer(text):
            is_plain = name in MUST_LOOK_MADE_UP and is_ordinary(found[1])
            is_a_count = name == "token" and is_trivial(found[1])  # As in `?page_token=2`.
            if not (is_plain or is_a_count or _STAND_IN.fullmatch(found[1])):
                places.append((name, *found.span(1)))
    return places


@lru_cache(maxsize=4096)
def _suggestion(name: str) -> _Suggests:
    words = [word.lower() for word in _WORD.findall(name)]
    suggestions = [_suggestion_at(words, place) for place in range(len(words))]
    return max(suggestions, key=lambda one: one.value, default=_Suggests.NOTHING)


def _suggestion_at(words: list[str], place: int) -> _Suggests:
    """Says what one word of a name suggests, given its neighbours."""
    word = words[place]
    before = words[place - 1] if place else ""
    is_last = place == len(words) - 1
    is_always_secret = bool(_ALWAYS_SECRET.fullmatch(word))
    if not is_always_secret and word not in _SOMETIMES_SECRET:
        return _Suggests.A_SETTING if _ENDS_LIKE_A_SECRET.fullmatch(word) else _Suggests.NOTHING
    if not is_last and words[-1] in _AFTER_A_SETTING:
        return _Suggests.A_SETTING
    if words[0] in _SWITCH_WORDS:
        return _Suggests.EITHER
    if is_always_secret:
        return _Suggests.A_SECRET
    if before in _BEFORE_A_SETTING:
        return _Suggests.A_SETTING
    if before in _BEFORE_A_SECRET:
        return _Suggests.A_SECRET
    if is_last and word not in _SELDOM_SECRET:
        return _Suggests.LIKELY_A_SECRET
    return _Suggests.EITHER
