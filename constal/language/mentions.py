"""Finds the checkable things in a text. A reply and its evidence are both read by this, so that they agree.

Every repeat in a pattern is bounded, or starts only at the edge of a token, which keeps reading linear.
"""

import re
import unicodedata
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from decimal import Decimal
from typing import Literal

Kind = Literal["citation", "link", "identifier", "ending", "date", "time", "money", "percent", "period", "number"]


@dataclass(frozen=True)
class Mention:
    kind: Kind
    text: str
    readings: tuple[str, ...] = ()
    """What it may stand for, each in one spelling: "01/02/2027" is either of two dates."""
    values: tuple[Decimal, ...] = ()
    """The same for a quantity."""
    unit: str = ""


_SMALL = "one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen seventeen"
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
_WORDS = {word: value for value, word in enumerate(f"{_SMALL} eighteen nineteen".split(), 1)}
_WORDS |= {word: 10 * value for value, word in enumerate(_TENS.split(), 2)}
_MONTHS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]

_DASH = "[-\u2010-\u2014]"
_SIGN = "[$\u00a3\u00a5\u20a0-\u20bf]"
_CODE = "USD|EUR|GBP|CAD|AUD|NZD|CHF|JPY|INR|SEK|NOK|DKK|PLN|BRL|MXN"
_DIGITS = (
    r"(?:\d{1,3}(?:[,.']\d{2,3}){1,5}(?:[.,]\d{1,4})?|\d{1,3}(?: \d{3}){1,3},\d\d|\d{1,15}(?:[.,]\d{1,17})?)(?!\d)"
)
_SPELT = rf"(?:{'|'.join(_WORDS)})\b(?:[- ](?:{'|'.join(_WORDS)}|hundred|thousand)\b){{0,4}}"
_NUMBER = rf"(?:{_DIGITS}|(?i:{_SPELT}))"
_UNIT = (
    rf" ?(?P<money>{_SIGN}(?! ?\d)|(?:{_CODE}|(?i:dollars?|euros?|bucks|cents?))\b)| ?(?P<percent>%|per ?cent\b)"
    r"|[- ]?(?i:(?:(?:business|working|calendar|full) )?(?P<period>minute|hour|day|week|month|year)s?\b)"
)
_MONTH = (
    r"(?i:(?P<month>jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|(?-i:May)|june?|july?|aug(?:ust)?|sep(?:t|tember)?"
    r"|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?))\b"
)
_DAY = r"(?P<day>[0-3]?\d)(?:st|nd|rd|th)?\b(?![:.]\d)"
_YEAR = r"(?:,? (?P<year>(?:19|20)\d\d)\b)?"
_URL_TAIL = r"[^\s<>]"
_INVISIBLE = re.compile("[\u00ad\u200b-\u200f\u202a-\u202e\u2060-\u2069\ufeff]")

Reader = Callable[[re.Match[str]], Iterator[Mention]]


def mentions(text: str) -> list[Mention]:
    """Each reader takes its matches out of the text, so the digits of a link or date are not also numbers."""
    found: list[Mention] = []

    def take(readers: list[tuple[re.Pattern[str], Reader]], rest: str) -> str:
        def taken(match: re.Match[str]) -> str:
            read_here = list(read(match))
            found.extend(read_here)
            return " \0 " if read_here else match[0]

        for pattern, read in readers:  # noqa: B007
            rest = pattern.sub(taken, rest)
        return rest

    # Links are read as written. Everything else is read as a person would see it.
    rest = unicodedata.normalize("NFKC", _INVISIBLE.sub("", take(_LINKS, text)))
    take(_FIGURES, re.sub(r"\*\*(?=\S)(?<!\*\*\*)(?!\*)|`", "", rest))
    return found


def _target(match: re.Match[str]) -> Iterator[Mention]:
    yield Mention("link", match["target"], (match["target"].removeprefix("mailto:"),))


def _link(match: re.Match[str]) -> Iterator[Mention]:
    link = re.sub(r"(?:\[\d{1,3}\]){1,9}$", "", match[0].rstrip(".,;:!?*\"'`\u201d\u2019"))
    for opening, closing in ("()", "[]"):
        if link.count(closing) > link.count(opening):
            link = link.removesuffix(closing)
    link = link.rstrip(".,;:!?*\"'`\u201d\u2019")
    yield Mention("link", link, (link.removeprefix("mailto:"),))


def _email(match: re.Match[str]) -> Iterator[Mention]:
    yield Mention("link", match[0], (match[0].lower(),))


def _citations(match: re.Match[str]) -> Iterator[Mention]:
    for number in re.findall(r"\d+", match[0]):
        yield Mention("citation", f"[{number}]", values=(Decimal(number),))


def _date(match: re.Match[str]) -> Iterator[Mention]:
    parts = match.groupdict()
    month, day, year = parts["month"], int(parts["day"]), (parts["year"] or "")[-2:]
    number = int(month) if month.isdigit() else _MONTHS.index(month[:3].lower()) + 1
    pairs = [(number, day), (day, number)] if parts.get("either") else [(number, day)]
    if readings := tuple(f"{m}/{d}/{year}" for m, d in pairs if 1 <= m <= 12 and 1 <= d <= 31):
        yield Mention("date", match[0], readings, (Decimal(parts["year"]),) if year else ())


def _time(match: re.Match[str]) -> Iterator[Mention]:
    hour, minute, half = int(match["hour"]), int(match["minute"] or 0), (match["half"] or "").lower()
    if half:
        hours = [hour % 12 + (12 if half == "p" else 0)]
    else:
        hours = [hour] if match["hour"][0] == "0" or hour > 12 or match["seconds"] else [hour, (hour + 12) % 24]
    if match["minute"] or half:
        yield Mention("time", match[0], tuple(f"{one}:{minute}" for one in hours))


def _ending(match: re.Match[str]) -> Iterator[Mention]:
    yield Mention("ending", match["digits"], (match["digits"],))


def _phone(match: re.Match[str]) -> Iterator[Mention]:
    yield Mention("ending", match[0], (re.sub(r"\D", "", match[0]),))


def _named_code(match: re.Match[str]) -> Iterator[Mention]:
    yield Mention("identifier", match["code"], (match["code"].casefold(),))


def _identifier(match: re.Match[str]) -> Iterator[Mention]:
    token = match[0]
    if not any(map(str.isdigit, token)) or _MEASURE.fullmatch(token):
        return
    if token.isdigit() and len(token) < 5 and not (token[0] == "0" and len(token) > 2):
        return
    if not re.fullmatch(r"#\d", token):
        yield Mention("identifier", token, (re.sub(r"[\W_]", "", token).casefold(),))


def _quantities(match: re.Match[str]) -> Iterator[Mention]:
    """The two ends of a range share its unit."""
    parts = match.groupdict()
    kind: Kind = "money" if parts.get("sign") or parts.get("money") else "number"
    kind = "percent" if parts.get("percent") else "period" if parts.get("period") else kind
    scale = {"k": 1000, "m": 10**6, "b": 10**9, "t": 1000}.get((parts.get("scale") or " ").strip()[:1].lower(), 1)
    factor = Decimal("0.01") if (parts.get("money") or "").lower().startswith("cent") else scale
    unit = (parts.get("period") or parts.get("suffix") or "").lower()
    for number in filter(None, (parts.get("low"), parts["number"])):
        yield Mention(kind, match[0], values=tuple(value * factor for value in _values(number)), unit=unit)


def _values(number: str) -> list[Decimal]:
    if not number[0].isdigit():
        total = 0
        for word in re.split("[- ]", number.lower()):
            total = total * {"hundred": 100, "thousand": 1000}.get(word, 1) + _WORDS.get(word, 0)
        return [Decimal(total)]
    *groups, last = re.split("[,.' ]", number)
    whole, fraction = Decimal("".join(groups) + last), Decimal(f"{''.join(groups) or 0}.{last}")
    marks = re.findall("[,.' ]", number)
    if not marks or (len(last) == 3 and marks[-1] == marks[0] and (len(marks) > 1 or marks[0] != ".")):
        return [whole]
    return [fraction, whole] if len(last) == 3 and len(marks) == 1 and int(groups[0]) else [fraction]


def _readers(*pairs: tuple[str, Reader]) -> list[tuple[re.Pattern[str], Reader]]:
    return [(re.compile(pattern), read) for pattern, read in pairs]


_MEASURE = re.compile(
    rf"\d{{1,4}}(?:{_DASH}\d{{1,4}}|x\d{{1,4}})?(?:[^\W\d_]{{1,3}})?(?:{_DASH}[^\W\d_]{{2,}}){{0,3}}|[xX]\d{{1,2}}"
    r"|[a-z]{3,}-\d{1,2}"
)
_LINKS = _readers(
    (r"\]\(\s{0,9}<?(?P<target>(?:[^\s()<>]|\([^\s()<>]{0,200}\))++)", _target),
    (r"(?m)^ {0,3}\[[^\]\n]{1,200}\]:\s{0,9}<?(?P<target>(?=\S{0,200}[/:&\\])[^\s<>]+)", _target),
    (
        rf"(?i)(?:(?<![a-z])[a-z]{{2,12}}:[/\\]{{2}}|\b(?:https?|mailto|tel|sms|javascript|data):(?![\s*])){_URL_TAIL}+",
        _link,
    ),
    (r"(?<![\w.+%-])[\w.+%-]++@[\w-]++(?:\.[\w-]++)+", _email),
    (
        rf"(?<![\w-])(?<![\w-]\.)(?:[\w-]++\.)+(?:[a-z]{{2,24}}|[A-Z]{{2,24}}|[A-Za-z]{{2,24}}(?=/)|xn--[\w-]+|(?<=\d\.)\d+(?=/\D))"
        rf"(?![\w-])(?:(?::\d+)?[/?#]{_URL_TAIL}*)?",
        _link,
    ),
)
_FIGURES = _readers(
    (rf"\[\^?\d{{1,3}}(?: ?(?:[,;]|{_DASH}) ?\d{{1,3}}){{0,20}}\]", _citations),
    (r"(?<![\w-])(?P<year>\d{4})[-/](?P<month>\d\d)[-/](?P<day>\d\d)(?:T|\b(?!-))", _date),
    (r"(?<![\w./-])(?P<month>\d\d?)(?P<either>[/.-])(?P<day>\d\d?)(?P=either)(?P<year>\d{4}|\d\d)\b(?!-)", _date),
    (rf"(?<![\w:.$-]){_DAY} (?:of )?{_MONTH}{_YEAR}", _date),
    (rf"\b{_MONTH}\.? (?:the )?{_DAY}{_YEAR}", _date),
    (
        r"(?<![\w:.$])(?P<hour>[0-2]?\d)(?::(?P<minute>[0-5]\d)(?P<seconds>:\d\d(?:\.\d{1,9})?(?:Z|[+-]\d\d:\d\d)?)?)?"
        r"(?: ?(?P<half>[aApP])\.?[mM]\b)?(?!\d)",
        _time,
    ),
    (
        r"(?i:\b(?:end(?:ing|s) (?:in|with)|ending|last (?:four|4)(?: digits)?(?: are| is)?):? |[*\u2022x]{3,12}[ -]?)"
        r"(?P<digits>\d{2,30})\b(?![.,]\d| (?:minute|hour|day|week|month|year))",
        _ending,
    ),
    (r"(?<![\w$.,-])(?:\+\d{1,3}[ .-]?|1[ .-])?(?:\(\d{2,5}\) ?|\d{2,5}[ .-])\d{3,4}[ .-]\d{4}(?![\w-])", _phone),
    (
        rf"(?P<sign>{_SIGN}|\b(?:{_CODE}|Rs\.?)) ?(?:(?P<low>{_DIGITS}){_DASH})?(?P<number>{_DIGITS})"
        r"(?P<scale>[kKM]\b| (?:thousand|million|billion)\b)?",
        _quantities,
    ),
    (
        rf"(?<![\w#])(?<!\w[.,-])(?:(?P<low>{_NUMBER})(?: ?{_DASH} ?| to | or ))?"
        rf"(?P<number>{_NUMBER})(?:{_UNIT})",
        _quantities,
    ),
    (r"(?<![\w#])(?<!\w-)(?P<number>(?=\d{1,15}[.,]\d)" + _DIGITS + r")(?P<suffix>[^\W\d_]{1,4}\b)?", _quantities),
    (r"#?(?<![^\W_])[^\W_]++(?:[_\u2010\u2011-][^\W_]++)*+", _identifier),
    (
        r"\b(?i:code|coupon|voucher|reference|id|number|reservation|booking)(?: is|:)? [\"']?(?P<code>[A-Z]{5,20})\b",
        _named_code,
    ),
    (rf"(?<!\d)(?P<number>{_DIGITS})(?P<suffix>(?!(?:st|nd|rd|th|x)\b)[^\W\d_]{{1,4}}\b)?", _quantities),
)
