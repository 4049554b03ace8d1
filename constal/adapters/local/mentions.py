"""The places where a message names a value for one property of a schema.

Each finder gives {position of the word: value}. None stands for something that is plainly meant for the
property but cannot be read exactly, such as "-20": it is never taken, and it makes any other mention doubtful.
"""

import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import date
from typing import Any

from constal.language.keywords import keywords
from constal.sdk.values import Json

Mentions = dict[int, Any]
Words = Sequence[str]

LONGEST_WORD = 100

_CURRENCIES = {
    "USD": ("$", "us$", "usd", "dollar", "dollars", "buck", "bucks"),
    "EUR": ("€", "eur", "euro", "euros"),
    "GBP": ("£", "gbp", "pound", "pounds", "quid"),
}
_SIGNS = frozenset(sign for signs in _CURRENCIES.values() for sign in signs)
_MONTHS = "january february march april may june july august september october november december"
_MONTH_NUMBERS = {name[:size]: number for number, name in enumerate(_MONTHS.split(), 1) for size in (3, None)}
_NUMBER = re.compile(r"(?:0|[1-9]\d{0,8}|[1-9]\d{0,2}(?:,\d{3}){1,2})(?:\.\d{1,6})?", re.ASCII)
_AMOUNT = re.compile(r"(\D*)(\d(?:.*\d)?)(\D*)")
_EMAIL = re.compile(r"[\w.+'-]+@[\w-]+(?:\.[\w-]+)+")
_NEGATION = re.compile(r"not|no|non|never|without|except|\w+n['\u2019]t", re.IGNORECASE)
_ALTERS_NUMBER = re.compile(
    r"[-\u2010-\u2015\u2212+*/x%]|-?[\d.,]+|minus|negative|half|twice|each|k|hundred|thousand|grand|[mb]illion|cents?|pence",
    re.IGNORECASE,
)


def split(text: str) -> list[str]:
    """Words without the punctuation around them. A leading sign or decimal point stays."""
    words = (word.lstrip("\"'([<\u201c\u2018").rstrip("\"')]>\u201d\u2019.,;:!?") for word in text.split())
    return [word.removesuffix("'s").removesuffix("\u2019s") if len(word) <= LONGEST_WORD else "" for word in words]


def has_digit(word: str) -> bool:
    return any(map(str.isdigit, word))


def is_money(word: str) -> bool:
    return word.lower() in _SIGNS or (has_digit(word) and any(sign in word for sign in "$€£"))


def find(words: Words, name: str, field: Json) -> Mentions:
    if "enum" in field:
        return _options(words, field["enum"])
    if field.get("type") in ("number", "integer"):
        labels = set(keywords(f"{name} {field.get('title', '')}"))
        return _amounts(words, field["x-currency"], labels) if "x-currency" in field else _numbers(words, labels)
    if field.get("format") == "email":
        return {at: word for at, word in enumerate(words) if _EMAIL.fullmatch(word)}
    if field.get("format") == "date":
        return _dates(words)
    return identifiers(words, field["pattern"]) if "pattern" in field else {}


def identifiers(words: Words, pattern: str) -> Mentions:
    """Only words with a digit count, since a loose pattern would fit any word."""
    found: Mentions = {}
    for at, word in enumerate(words):
        if has_digit(word) and not _SIGNS.intersection(_around(words, at)):
            bare = word.removeprefix("#")
            if fits := [text for text in (word, bare, bare.upper(), bare.lower()) if re.fullmatch(pattern, text)]:
                found[at] = None if _negated(words, at) else fits[0]
    return found


def _options(words: Words, options: list[Any]) -> Mentions:
    lowered = [word.lower() for word in words]
    found: Mentions = {}
    for option in options:
        # An option such as "a" or "other" is too common a word to be a choice.
        if isinstance(option, str) and keywords(option):
            for spelling in (option.lower().split(), re.split(r"[\s_-]+", option.lower())):
                for at in range(len(words)):
                    if lowered[at : at + len(spelling)] == spelling:
                        rival = found.get(at, option) != option
                        found[at] = None if rival or _negated(words, at) else option
    return found


def _numbers(words: Words, labels: set[str]) -> Mentions:
    """A number counts only beside a word of the property's name, as in "floor 3" or "4 guests"."""
    return {
        at: _number(words, at, word)
        for at, word in enumerate(words)
        if has_digit(word) and not is_money(word) and _labelled(words, at, labels)
    }


def _amounts(words: Words, currency: str, labels: set[str]) -> Mentions:
    """A number counts as money only with a currency, or beside a word of the property's name."""
    ours = {currency.lower(), *_CURRENCIES.get(currency, ())}
    found: Mentions = {}
    for at, word in enumerate(words):
        if not (parts := _AMOUNT.fullmatch(word.lower())):
            continue
        before, after = _around(words, at)
        attached = {parts[1], parts[3]} - {""}
        signs = attached | ({before, after} & (_SIGNS | ours))
        if is_money(word) or signs & (_SIGNS | ours) or (not attached and _labelled(words, at, labels)):
            exact = signs <= ours and len(parts[2].partition(".")[2]) <= 2
            found[at] = _number(words, at, parts[2]) if exact else None
    return found


def _number(words: Words, at: int, digits: str) -> int | float | None:
    altered = any(_ALTERS_NUMBER.fullmatch(word) for word in _around(words, at))
    if altered or _in_range(words, at) or _negated(words, at) or not _NUMBER.fullmatch(digits):
        return None
    value = float(digits.replace(",", ""))
    return int(value) if value.is_integer() else value


def _in_range(words: Words, at: int) -> bool:
    """As in "20 or 30", and in "20 dollars and 50 cents"."""
    for side in (words[max(at - 3, 0) : at][::-1], words[at + 1 : at + 4]):
        match [word.lower() for word in side if word.lower() not in _SIGNS]:
            case ["or" | "to" | "and", other, *_] if _NUMBER.fullmatch(other):
                return True
    return False


def _dates(words: Words) -> Mentions:
    """2031-03-04, 4 March 2031 or March 4th, 2031. "3/4" and "tomorrow" depend on where the customer is."""
    found: Mentions = {}
    for at, word in enumerate(words):
        if re.fullmatch(r"\d{4}-\d\d-\d\d", word):
            found[at] = word
        elif at >= 2 and re.fullmatch(r"\d{4}", word):
            day, month = sorted(part.lower() for part in words[at - 2 : at])
            with suppress(KeyError, ValueError, OverflowError):
                found[at] = date(int(word), _MONTH_NUMBERS[month], int(day.rstrip("stndrh"))).isoformat()
    return found


def _around(words: Words, at: int) -> tuple[str, str]:
    return words[at - 1].lower() if at else "", words[at + 1].lower() if at + 1 < len(words) else ""


def _labelled(words: Words, at: int, labels: set[str]) -> bool:
    before, after = _around(words, at)
    if before in ("of", "is") and at >= 2:
        before = words[at - 2]
    return not labels.isdisjoint(keywords(f"{before} {after}"))


def _negated(words: Words, at: int) -> bool:
    return at > 0 and bool(_NEGATION.fullmatch(words[at - 1]))
