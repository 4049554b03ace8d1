"""Finds values that are known to be personal, whatever their case, accents and punctuation."""

import re
import unicodedata
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from itertools import islice

from constal.privacy.spans import Span

_UNSPACED = r"\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"
_TOKEN = re.compile(rf"\d+|[{_UNSPACED}]|(?:[^\W\d_{_UNSPACED}]|[\u0300-\u036f])+")
_MOST_TOKENS = 16
"""Longer values are learnt in pieces, which bounds the work at each place in a text."""
_COMMON = re.compile(
    r"a[mnst]|b[ey]|d[aeiou]|go|h[ei]|i[fnst]|l[ae]|m[eyrs]|no|o[fhknr]|so|to|up|us|we|al|el|jr|sr|dr|mrs|miss"
    r"|the|and|for|you|not|can|may|will|bill|mark|van|von|de[lnr]|bin|one|new|day|way|see|man|son|her|his|she|our"
    r"|long|best|good|more|hope|page|back|call|case|cash|chip|love|price|read|still|just|soon|than|then|young"
    r"|none|null|true|false|yes|unknown|customer|user|guest|test|home|work|other|default|order|card|item|name"
)


def normalise(value: str) -> str:
    """The same for every way of writing a value that `Known` would find."""
    return _joined([_fold(token) for token in _TOKEN.findall(value)])


class Known:
    def __init__(self) -> None:
        self._kinds: dict[str, str] = {}
        self._sorted: list[str] = []

    def add(self, value: str, kind: str) -> None:
        tokens = [_fold(token) for token in _TOKEN.findall(value)]
        for form in _forms(value, tokens, kind):
            key = _joined(form)
            if key and key not in self._kinds and _distinctive(key, kind):
                self._kinds[key] = kind

    def find(self, text: str) -> Iterator[Span]:
        if not self._kinds:
            return
        if len(self._sorted) < len(self._kinds):
            self._sorted += islice(reversed(self._kinds), len(self._kinds) - len(self._sorted))
            self._sorted.sort()
        matches = list(_TOKEN.finditer(text))
        tokens = [_fold(match[0]) for match in matches]
        for first, match in enumerate(matches):
            count, key = self._longest(tokens[first : first + 2 * _MOST_TOKENS])
            if count and not (_COMMON.fullmatch(key) and _is_plain_word(text, match)):
                start = match.start() - (text[match.start() - 1 : match.start()] in ("#", "+"))
                yield Span(start, matches[first + count - 1].end(), self._kinds[key])

    def _longest(self, tokens: list[str]) -> tuple[int, str]:
        longest, key = (0, ""), ""
        for count, token in enumerate(tokens, 1):
            key = _extended(key, token)
            place = bisect_left(self._sorted, key)
            if place == len(self._sorted) or not self._sorted[place].startswith(key):
                break
            if key in self._kinds:
                longest = count, key
        return longest


def _forms(value: str, tokens: list[str], kind: str) -> Iterator[Sequence[str]]:
    for start in range(0, len(tokens), _MOST_TOKENS):
        yield tokens[max(0, min(start, len(tokens) - _MOST_TOKENS)) : start + _MOST_TOKENS]
    if kind == "name":
        yield ["".join(tokens)]
        yield from ([token] for token in tokens if token.isascii() or len(token) > 1)
    elif kind == "address":
        parts = [part for part in re.split(r"[,\n]", value) if len(part) > 3]
        for part in parts:
            words = [_fold(token) for token in _TOKEN.findall(part)]
            yield words
            if len(words) > 2 and words[0].isdigit():
                yield words[1:]  # The street without the house.
    elif kind == "phone":
        digits = "".join(token for token in tokens if token.isdigit())
        for country_code in range(1, min(4, len(digits) - 7)):
            yield from ([digits[country_code:]], ["0", digits[country_code:]])
    elif kind == "order":
        yield from ([token] for token in tokens if token.isdigit() and len(token) >= 5)


def _distinctive(key: str, kind: str) -> bool:
    if key.isdigit():
        return len(key) >= (3 if kind == "order" else 4)
    return len(key) >= (2 if kind in ("name", "address") else 3)


def _is_plain_word(text: str, match: re.Match[str]) -> bool:
    """Tells "I will" and "Will you?" from "Thanks, Will" and "Will, it has shipped"."""
    if match[0].islower():
        return len(match[0]) < len(text)
    before = text[max(0, match.start() - 4) : match.start()].rstrip(" ")
    return before[-1:] in ("", ".", "!", "?", "\n") and text[match.end() : match.end() + 1] == " "


def _fold(token: str) -> str:
    if token.isascii():
        return token.lower()
    if token.isdecimal():
        return "".join(str(int(digit)) for digit in token)
    # Letter by letter, because normalising a long run of accents at once takes quadratic time.
    letters = "".join(unicodedata.normalize("NFKD", letter) for letter in token).casefold()
    return "".join(letter for letter in letters if not unicodedata.combining(letter)).replace("\u0131", "i")


def _extended(key: str, token: str) -> str:
    """Spaces count only between words: "555 0100" is "5550100", but "an a" is not "Ana"."""
    return f"{key} {token}" if key[-1:].isalpha() and token[:1].isalpha() else key + token


def _joined(tokens: Sequence[str]) -> str:
    return re.sub(r" (?![^\W\d])|(?<![^\W\d]) ", "", " ".join(filter(None, tokens)))
