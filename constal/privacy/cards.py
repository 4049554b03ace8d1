"""Removes card numbers and their security codes. What is removed is lost for good, so look-alikes are left alone."""

import re
from collections.abc import Iterator
from typing import Any

from stdnum import luhn

from constal.privacy.spans import Span, merge

MARKERS = {"card": "[card number removed]", "security_code": "[security code removed]"}

_ISSUED = re.compile(
    r"4(\d{12}|\d{15}|\d{18})"  # Visa
    r"|(5[1-5]\d\d|222[1-9]|22[3-9]\d|2[3-6]\d\d|27[01]\d|2720)\d{12}"  # Mastercard
    r"|3[47]\d{13}"  # American Express
    r"|3(0[0-59]|[689]\d)(\d{11}|\d{13})"  # Diners Club
    r"|35\d{14,17}"  # JCB
    r"|(220[0-5]|5[06-8]\d\d|6\d{3}|8[12]\d\d)\d{12,15}"  # Mir, Maestro, Discover, UnionPay, RuPay
    r"|9792\d{12}"  # Troy
)
_GAP = r"[\s.\-_\u00ad\u00b7\u200b-\u200f\u2010-\u2015\u2060\u2212\ufeff\uff0d\uff0e]"
_RUN = re.compile(rf"\d+(?:{_GAP}{{1,4}}\d+)*+")
_GROUP = re.compile(r"\d+")
_THREE_DIGITS = re.compile(r"\d\D{0,4}\d\D{0,4}\d")
_CARD_CUE = re.compile(r"(?<![a-z])(card|visa|master|amex|maestro|credit|debit|cc(?![a-z])|pan(?![a-z]))", re.I)
_OTHER_CUE = re.compile(
    r"(order|tracking|parcel|shipment|invoice|reference|serial|imei|barcode|phone)"
    r"[ _-]?(number|no|id|code)?( is)?\W*\Z",
    re.I,
)
_CONTINUED = re.compile(r"(\+|\d\.|\b[A-Z]{2}\d\d( [A-Z\d]{4})* )\Z")  # A phone number, a fraction or an IBAN.
_CODE_NAME = (
    r"(?:c[vs][vc]2?|cvn|ccv|cv2|(?:security|sec|card|card[ _-]?verification)[ _-]?(?:code|value)|security[ _-]?number)"
)
_CODE_CUE = rf"(?<![a-z])(?:{_CODE_NAME}|(?:digits|numbers?|code) (?:on|at|from) the back)(?![a-z])"
_FILLER = r"(?:\W{0,4}(?:is|are|was|it|s|no|number|code|on|of|for|the|my|this|that|back|card|should|be|reads)\b){0,7}"
_CODE = r"(?<!\d)(?P<code>\d{3,4}|\d(?:[ -]\d){2,3})(?![.,/-]?\d|[ -]digit)"
_EXPIRY = r"(?:(?:0?[1-9]|1[0-2]) ?[/.|-] ?(?:20)?\d\d|(?:0[1-9]|1[0-2]) ?(?:20)?[2-4]\d(?=\W{1,4}\d{3}))"
_CUED_CODES = (
    re.compile(rf"{_CODE_CUE}{_FILLER}[^\w$£€]{{0,8}}{_CODE}", re.I),
    re.compile(rf"(?<![\w/.-]){_CODE} (?:is|as) (?:the|my|its) {_CODE_CUE}", re.I),
)
_TRAILING_CODE = re.compile(
    rf"(?:\W{{1,4}}(?:exp[a-z]{{0,7}}(?: date)?\W{{0,4}})?{_EXPIRY})?+"
    rf"[\s,;|/:(-]{{1,4}}(?:and )?(?:(?:code|cid)\W{{1,3}})?"
    rf"(?!20[2-4]\d){_CODE}"
    r"(?!\w| ?(?:dollars|euros|pounds|usd|eur|gbp)|(?: \w{1,20}){1,2} (?:street|st|road|rd|avenue|ave|lane|drive)\b)",
    re.I,
)
_CODE_FIELD = re.compile(rf"{_CODE_NAME}(?:[ _-]?(?:code|number))?$|card[ .](?:code|cid)$", re.I)


def remove_cards(text: str) -> str:
    pieces, position = [], 0
    for span in find(text):
        pieces += [text[position : span.start], MARKERS[span.kind]]
        position = span.end
    return "".join(pieces) + text[position:]


def remove_cards_in(value: Any, field: str = "") -> Any:
    """A copy of a JSON value without cards. The name of a `field` counts as the words before its value."""
    if isinstance(value, dict):
        outer = "card " if field.lower().endswith(("card", "cards")) else ""
        return {remove_cards_in(key): remove_cards_in(item, f"{outer}{key}") for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [remove_cards_in(item, field) for item in value]
    if not isinstance(value, str | int | float):
        return value
    text = str(value).strip().removesuffix(".0")
    if re.fullmatch(_CODE, text) and _CODE_FIELD.search(field[-40:]):
        return MARKERS["security_code"]
    if text.isdecimal():
        return MARKERS["card"] if _is_card([text], f"{field[-40:]} ") else value
    return remove_cards(value) if isinstance(value, str) else value


def remove_cards_from_record(value: Any, field: str = "") -> Any:
    """The same for what a system sent. One long id in ten passes for a card, so ids and addresses are kept."""
    if isinstance(value, dict):
        return {key: remove_cards_from_record(item, f"{field[-20:]}.{key}") for key, item in value.items()}
    if isinstance(value, list):
        return [remove_cards_from_record(item, field) for item in value]
    is_id = field.lower().endswith("id")
    named = _CODE_FIELD.search(field[-40:]) or (_CARD_CUE.search(field[-40:]) and not is_id)
    text = isinstance(value, str) and (" " in value or not (value.isdecimal() or is_id or "://" in value))
    return remove_cards_in(value, field) if named or text else value


def find(text: str) -> list[Span]:
    if not _THREE_DIGITS.search(text):
        return []
    cards = [card for run in _RUN.finditer(text) if len(run[0]) >= 13 for card in _cards(text, run)]
    codes = [match for cued in _CUED_CODES for match in cued.finditer(text)]
    codes += [match for card in cards if (match := _TRAILING_CODE.match(text, card.end))]
    return merge([*cards, *(Span(*match.span("code"), "security_code") for match in codes)])


def _cards(text: str, run: re.Match[str]) -> Iterator[Span]:
    """A run of digits may hold more than a card: a second card, a date, a code."""
    groups = list(_GROUP.finditer(text, *run.span()))
    free = 0
    for first, group in enumerate(groups):
        if first < free or (first > free and _continues(text, groups[first - 1], group)):
            continue
        if count := _card_length(text, groups[first : first + 19]):
            free = first + count
            yield Span(group.start(), groups[free - 1].end(), "card")


def _continues(text: str, earlier: re.Match[str], group: re.Match[str]) -> bool:
    """Whether a group is in the middle of a longer number, such as a parcel's."""
    if len(earlier[0]) != len(group[0]) or len(group[0]) >= 13 or "\n" in text[earlier.end() : group.start()]:
        return False
    before = text[max(0, earlier.start() - 20) : earlier.start()]
    return not (_CARD_CUE.search(before) or before.lower().endswith(("/", "#", "order ")))


def _card_length(text: str, groups: list[re.Match[str]]) -> int:
    """How many of the first groups make a card number. The shortest reading wins, since a code may follow."""
    before = text[max(0, groups[0].start() - 40) : groups[0].start()]
    digits = 0
    for count, group in enumerate(groups, 1):
        digits += len(group[0])
        if digits > 19:
            break
        if digits >= 13 and _is_card([part[0] for part in groups[:count]], before, text[group.end() : group.end() + 4]):
            return count
    return 0


def _is_card(groups: list[str], before: str, after: str = "") -> bool:
    if not 13 <= sum(map(len, groups)) <= 19:
        return False
    number = "".join(groups)
    number = number if number.isascii() else "".join(str(int(digit)) for digit in number)
    if not (_ISSUED.fullmatch(number) and luhn.is_valid(number)):
        return False
    if len(number) < 16 and re.match(r"\D\d(?!\d)", after) and len(groups[0]) == 1:
        return False  # Spelt out digit by digit, and not finished yet.
    if _CARD_CUE.search(before):
        return True
    sizes = [len(group) for group in groups]
    if sizes == [4, 4, 4, 4] and not _CONTINUED.search(before.rstrip(".")):
        return True
    attached = re.search(r"[A-Za-z]\Z", before) or re.match(r"[A-Za-z](?![xXvV])", after)
    laid_out = len(set(sizes[:-1])) <= 1 or sizes[:2] == [4, 6] or all(size % 4 == 0 for size in sizes)
    return laid_out and not (attached or _OTHER_CUE.search(before) or _CONTINUED.search(before))
