"""Hides secrets in a script's text, in a way that keeps every comparison of that text true.

A secret gives way to a mark, such as `<***bdfhkmpt>`, whose letters are a digest of what it
replaces. So texts that differed still differ, and texts that were equal are still equal. `Hider`
does that for one script. `secrets_in_code` finds the secrets that the code itself holds.
"""

import hashlib
import re
from collections.abc import Iterator
from functools import lru_cache
from mmap import mmap
from typing import NamedTuple

from runner.domain.errors import InputError
from runner.domain.secret_looks import is_distinctive, is_ordinary, is_trivial
from runner.domain.secret_names import evident_secrets, is_name_of_a_secret, names_a_secret
from runner.system.secrets import noted_secrets

MARK = re.compile(r"<\*\*\*[b-t]{8}>")
# A mark has no digit, which would be compared as a number, and no vowel, so that it spells no word.
_AS_LETTERS = str.maketrans("0123456789abcdef", "bcdfghjklmnpqrst")

# Where pytest, a library or we have left out part of a long text.
_CUT = re.compile(r"\n?\[?(?:\.\.\.|…)\]?\n?|\A|[\"'.]{0,2}\Z")
_SHORTEST_WITHIN_A_WORD = 8
"""A shorter password, such as `pass`, is often part of another word, such as `passed`."""
_SHORTEST_WITH_PIECES = 8
_SHORTEST_PIECE_AT_A_CUT = 4
_SHORTEST_PIECE_AT_AN_END = 6
"""Text is seldom cut with no sign of it, so a piece at its very start or end needs more proof."""
_SHORTEST_PIECE_ANYWHERE = 12

# Tracebacks are read again when results are compared, and these parts of them are Python's words.
_OF_A_TRACEBACK = re.compile(
    r'File "[^"\n]*", line \d+,? ?(?:in \S+)?|Traceback \(most recent call last\)'
    r"|\b[A-Z]\w*(?:Error|Exception)(?=:|$)"
)
# What comes before a value in output: `DB_PASSWORD=`, `'password': '`, `--token `, `password is `.
_NAME_IN_OUTPUT = re.compile(r"""([\w-]+)["']?(?: ?[=:,] ?| is | )b?["']?\Z""")
# The same in code, where the value is a string: `password="`, `["TOKEN"] = "`, `get("TOKEN", "`.
_NAME_IN_CODE = re.compile(r"""([\w-]+)(?:: str)?(?:["']?\]? *==?|["']? *:|["'],) *b?["']\Z""")
# The same within a string or a comment: `"--token X"`, `"a;Password=X"`, `# TOKEN=X`, `://me:X`.
_NAME_IN_STRING = re.compile(r"""(--[\w-]+)[ =]\Z|(?:[;?&"']|#.*?)([\w-]+)=\Z|(://[^/\s:@]*:)\Z""")
# A string that could be a token, as it is assigned to a name, a keyword or a key of `os.environ`.
_LONG_VALUE_IN_CODE = re.compile(
    r"""(?<![\w-])(?P<name>[\w-]{3,80}+)(?:["']\]?)?\ *[=:]\ *["']
    (?P<value>(?=[\w+/=-]{0,200}[A-Za-z0-9]{12})[\w+/=-]{20,200}+)["']""",
    re.VERBOSE,
)
_LONGEST_NAME = 100

_hidden_by: dict[str, str] = {}
"""What each mark that this command has made stands for."""


class Place(NamedTuple):
    """Where a text holds a secret, or a piece of one."""

    start: int
    end: int
    name: str = ""
    salt: str = ""
    """For a piece so short that its plain digest would give it away."""


class Hider:
    """Hides the noted secrets, and the evident ones, in what one script has printed or raised.

    A secret may be an ordinary word that the script's code spells out for reasons of its own.
    Blanking that word in `loss went down` would only tell a reader of the code what the password
    is. So it is hidden only after a secret's name, as trivial values such as `1` are.
    """

    def __init__(self, code: str, secrets: tuple[str, ...]) -> None:
        self.has_secrets = bool(secrets)
        held = {code[place.start : place.end] for place in secrets_in_code(code)}
        self._distinctive = [secret for secret in secrets if is_distinctive(secret)]
        """Secrets that no text holds by chance, such as tokens. They are hidden everywhere."""
        self._words: list[str] = []
        """Secrets that are ordinary words. They are hidden wherever the script wrote them."""
        self._words_after_a_name: list[str] = []
        """Secrets that the script spells by chance. They are hidden only as in `password=loss`."""
        for secret in secrets:
            if secret in self._distinctive:
                continue
            is_by_chance = secret not in held and any(_whole_words(secret, code))
            if is_by_chance or is_trivial(secret):
                self._words_after_a_name.append(secret)
            else:
                self._words.append(secret)

    def hide(self, text: str) -> str:
        """Returns text that came from the script, with a mark for each secret."""
        if not text:
            return text
        return marked(text, [*self._certain_places(text), *self._places_of_words(text)])

    def hide_in_sentence(self, sentence: str) -> str:
        """Does the same for a sentence of ours. Ordinary words go only from what it quotes."""
        quotations = [found.span() for found in re.finditer(r"\".*\"|(?<!\w)'.*'", sentence)]
        quoted_words = [
            place
            for place in self._places_of_words(sentence)
            if any(start < place.start < end for start, end in quotations)
        ]
        return marked(sentence, [*self._certain_places(sentence), *quoted_words])

    def hide_in_name(self, name: str) -> str:
        """Does the same for the name of a file that the script wrote. Ordinary words stay."""
        places = [place for secret in self._distinctive for place in _occurrences(secret, name)]
        return marked(name, places)

    def finds_a_secret(self, content: bytes) -> bool:
        """Says whether a file that cannot be rewritten holds a whole secret."""
        if any(holds(content, secret) for secret in self._distinctive):
            return True
        for word in self._words:
            if holds(content, word):
                # Without its zero bytes, a wide string reads as a plain one.
                readings = (content, content.replace(b"\0", b""))
                if any(any(_whole_words(word, one.decode(errors="replace"))) for one in readings):
                    return True
        return False

    def _certain_places(self, text: str) -> Iterator[Place]:
        """Yields the places that surely hold a secret, and so are hidden in our sentences too.

        An ordinary word is not among them, since our own wording may use it.
        """
        for _, start, end in evident_secrets(text):
            yield Place(start, end)
        for secret in self._distinctive:
            yield from _occurrences(secret, text)
            yield from _long_pieces(secret, text)
        for secret in self._distinctive + self._words:
            if len(secret) >= _SHORTEST_WITH_PIECES:
                yield from _pieces_at_cuts(secret, text)
        for word in self._words_after_a_name + self._words:
            for place in _whole_words(word, text):
                named = _NAME_IN_OUTPUT.search(_before(place, text))
                if named and names_a_secret(named[1], word):
                    yield place

    def _places_of_words(self, text: str) -> Iterator[Place]:
        for word in self._words:
            yield from places_of_word(word, text)


def hider_for(code: bytes) -> Hider:
    """Returns the hider for a script with that source, with the secrets that are noted by now."""
    return _hider(code, tuple(noted_secrets()))


@lru_cache(maxsize=256)
def _hider(code: bytes, secrets: tuple[str, ...]) -> Hider:
    return Hider(code.decode(errors="replace"), secrets)


def holds(content: bytes | mmap, secret: str) -> bool:
    """Says whether a binary file has a secret in it. NumPy stores its strings as UTF-32."""
    encoded = (secret.encode(encoding, "replace") for encoding in ("utf-8", "utf-32-le"))
    return any(content.find(spelling) >= 0 for spelling in encoded)


def mark_of(text: str) -> str:
    """Returns the mark that stands for a text, on any machine."""
    digest = hashlib.sha256(text.encode(errors="replace")).hexdigest()
    return f"<***{digest[:8].translate(_AS_LETTERS)}>"


def marked(text: str, places: list[Place]) -> str:
    """Returns the text with a mark at each place. Places that overlap get one mark."""
    joined: list[Place] = []
    for place in sorted(places, key=lambda one: (one.start, -one.end, one.salt)):
        if not joined or place.start >= joined[-1].end:
            joined.append(place)
        elif place.end > joined[-1].end:
            joined[-1] = joined[-1]._replace(end=place.end)
    parts = []
    position = 0
    for place in joined:
        secret = text[place.start : place.end]
        mark = mark_of(place.salt + secret)
        _hidden_by[mark] = secret
        parts += [text[position : place.start], mark]
        position = place.end
    return "".join(parts) + text[position:]


def revealed(text: str) -> str:
    """Returns text as it was before it was hidden, as far as this command knows the secrets."""
    if "<***" not in text:
        return text
    known = {mark_of(secret): secret for secret in noted_secrets()} | _hidden_by
    return MARK.sub(lambda mark: known.get(mark[0], mark[0]), text)


def revealed_where_public(text: str, public: str) -> str:
    """Returns text with those ordinary words put back that a public text has in any case."""
    for secret in noted_secrets():
        if not is_distinctive(secret) and any(_whole_words(secret, public)):
            text = text.replace(mark_of(secret), secret)
    return text


def secrets_in_code(code: str) -> list[Place]:
    """Returns the places at which code really holds a secret, and not just the same word."""
    places = []
    for secret, name in noted_secrets().items():
        if is_distinctive(secret):
            places += [place._replace(name=name) for place in _occurrences(secret, code)]
        elif not is_trivial(secret):
            assigned = [place for place in _whole_words(secret, code) if _is_assigned(place, code)]
            places += [place._replace(name=name) for place in assigned]
    return sorted([*places, *_evident_in_code(code)], key=lambda place: place.start)


@lru_cache(maxsize=1024)
def secrets_in_source(source: bytes) -> frozenset[str]:
    """Returns the secrets that show in a script's source, whatever this command has noted."""
    code = source.decode(errors="replace")
    return frozenset(code[place.start : place.end] for place in _evident_in_code(code))


def _evident_in_code(code: str) -> Iterator[Place]:
    for kind, start, end in evident_secrets(code):
        # Code is full of examples, such as `user:password@host`, and of fields to be filled in.
        is_a_field = re.search(r"[{$(]|%[s(]", code[start:end])
        if is_distinctive(code[start:end]) and not is_a_field:
            yield Place(start, end, f"a {kind}")
    for assigned in _LONG_VALUE_IN_CODE.finditer(code):
        name, value = assigned["name"], assigned["value"]
        if is_name_of_a_secret(name) and not is_ordinary(value):
            yield Place(*assigned.span("value"), name)


def quotable_code(code: str) -> str:
    """Returns code for a page or a comment to quote. Unless it holds a secret, that is the code."""
    return marked(code, secrets_in_code(code))


def check_code_has_no_secret(code: str | bytes, where: str) -> None:
    """Raises InputError if code holds a secret. It could only be published, or be broken."""
    text = code if isinstance(code, str) else code.decode(errors="replace")
    if places := secrets_in_code(text):
        line = text.count("\n", 0, places[0].start) + 1
        raise InputError(
            f"holds a secret ({places[0].name}), so no copy of it is written",
            where=f"{where}, line {line}",
            hint="Have the script read it from a variable, and give that with --env.",
        )


def places_of_word(word: str, text: str) -> list[Place]:
    """Returns the places at which an ordinary word stands, other than in a traceback's frames."""
    places = list(_whole_words(word, text))
    if not places:
        return []
    pythons = [found.span() for found in _OF_A_TRACEBACK.finditer(text)]
    return [
        place for place in places if not any(start <= place.start < end for start, end in pythons)
    ]


def _is_assigned(place: Place, code: str) -> bool:
    """Says whether the word at a place in code is given as the value of a secret."""
    word, before = code[place.start : place.end], _before(place, code)
    following = code[place.end : place.end + 1]
    if (named := _NAME_IN_CODE.search(before)) and following in ("'", '"'):
        return names_a_secret(named[1], word)
    if named := _NAME_IN_STRING.search(before):
        option, field, address = named.groups()
        return following == "@" if address else names_a_secret(option or field, word)
    return False


def _before(place: Place, text: str) -> str:
    """Returns what stands just before a place, on its line."""
    return text[max(0, place.start - _LONGEST_NAME) : place.start].rpartition("\n")[2]


def _occurrences(secret: str, text: str) -> Iterator[Place]:
    start = text.find(secret)
    while start >= 0:
        yield Place(start, start + len(secret))
        start = text.find(secret, start + len(secret))


def _whole_words(word: str, text: str) -> Iterator[Place]:
    """Yields the places at which a word is not just part of a longer word or number."""
    if len(word) >= _SHORTEST_WITHIN_A_WORD and not word.isdigit():
        yield from _occurrences(word, text)
    elif word in text:
        # An escape such as `\n`, `%3A` or a colour code ends in a letter, and yet parts two words.
        opening = r"(?:(?<![^\W_])(?<!\d\.)|(?<=\\[nrt])|(?<=%[0-9A-F]{2})|(?<=\dm))"
        for found in re.finditer(rf"{opening}{re.escape(word)}(?![^\W_]|\.\d)", text):
            yield Place(*found.span())


def _long_pieces(secret: str, text: str) -> Iterator[Place]:
    """Yields each long stretch that the text shares with a secret, as after line wrapping."""
    # Every stretch that is long enough holds one of these samples whole.
    size = _SHORTEST_PIECE_ANYWHERE // 2
    for offset in range(0, len(secret) - size + 1, size):
        for sample in _occurrences(secret[offset : offset + size], text):
            text_before = text[max(0, sample.start - offset) : sample.start]
            text_after = text[sample.start : sample.start + len(secret) - offset]
            back = _shared_start(text_before[::-1], secret[:offset][::-1])
            forward = _shared_start(text_after, secret[offset:])
            if back + forward >= _SHORTEST_PIECE_ANYWHERE:
                yield Place(sample.start - back, sample.start + forward)


def _shared_start(one: str, other: str) -> int:
    """Returns the number of characters with which two texts begin alike."""
    length = 0
    while length < min(len(one), len(other)) and one[length] == other[length]:
        length += 1
    return length


def _pieces_at_cuts(secret: str, text: str) -> Iterator[Place]:
    """Yields the head and the tail of a secret that was shortened, as in `'hf_AbCd...wXyZ'`."""
    if not (
        secret[:_SHORTEST_PIECE_AT_A_CUT] in text or secret[-_SHORTEST_PIECE_AT_A_CUT:] in text
    ):
        return
    for cut in _CUT.finditer(text):
        is_marked = "..." in cut[0] or "…" in cut[0]
        if not is_marked and not is_distinctive(secret):
            continue
        shortest = _SHORTEST_PIECE_AT_A_CUT if is_marked else _SHORTEST_PIECE_AT_AN_END
        for length in range(shortest, len(secret)):
            if text.endswith(secret[:length], 0, cut.start()):
                yield Place(cut.start() - length, cut.start(), salt=secret)
            if text.startswith(secret[-length:], cut.end()):
                yield Place(cut.end(), cut.end() + length, salt=secret)
