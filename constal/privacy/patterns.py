"""Personal data with a recognisable form, and the patterns that admins add."""

import ipaddress
import re
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import phonenumbers
import re2
from stdnum import iban, luhn
from stdnum.br import cpf
from stdnum.es import dni, nie
from stdnum.fr import nir
from stdnum.in_ import aadhaar
from stdnum.it import codicefiscale
from stdnum.us import itin, ssn

from constal.privacy import cards
from constal.privacy.spans import Span

LONGEST_PATTERN = 500
_LARGEST_PROGRAM = 2000
_WINDOW, _OVERLAP = 1024, 256
_REGIONS = ("US", "GB", "DE", "FR", "AU", "IN")


def check(regex: str) -> None:
    """Raises ValueError, with a sentence for the admin, if a pattern cannot be used."""
    _compile(regex)


def _compile(regex: str) -> Any:
    if len(regex) > LONGEST_PATTERN:
        raise ValueError(f"A pattern may have at most {LONGEST_PATTERN} characters.")
    options = re2.Options()
    options.log_errors = False
    options.case_sensitive = False
    options.never_capture = True
    try:
        compiled = re2.compile(regex, options)
    except (re2.error, UnicodeError) as error:
        reason = error.args[0].decode(errors="replace") if isinstance(error.args[0], bytes) else error.args[0]
        raise ValueError(
            f"This pattern cannot be read ({reason}). Use RE2 syntax, which has no look-around or back-references."
        ) from None
    if compiled.programsize > _LARGEST_PROGRAM:
        raise ValueError("This pattern is too complex. Use smaller repeat counts, or split it in two.")
    if compiled.search("") is not None:
        raise ValueError("This pattern matches empty text. Make it require at least one character.")
    return compiled


class Custom:
    """An admin's patterns, by kind."""

    def __init__(self, patterns: Mapping[str, str]) -> None:
        self._compiled = {kind: _compile(regex) for kind, regex in patterns.items()}

    def find(self, text: str) -> Iterator[Span]:
        # One search is linear, but each of many may read to the text's end, as with `a.*b|a`. So search in windows.
        for offset in range(0, len(text) if self._compiled else 0, _WINDOW):
            lead = min(offset, _OVERLAP)
            window = text[offset - lead : offset + _WINDOW + _OVERLAP].encode(errors="replace").decode()
            for kind, compiled in self._compiled.items():
                for match in compiled.finditer(window):
                    start, end = match.span()
                    if start < end and end > lead and start < lead + _WINDOW:
                        yield Span(offset - lead + start, offset - lead + end, kind)


def _is_ip(text: str) -> bool:
    try:
        ipaddress.ip_address(text)
    except ValueError:
        return False
    return len(text) > 6


def _is_phone(text: str) -> bool:
    number = re.split(r"[a-z]", text, flags=re.I)[0].strip()
    digits = re.sub(r"\D", "", number)
    if not 7 <= len(digits) <= 17 or _NOT_PHONE.fullmatch(number):
        return False
    if _PHONE_LAYOUT.fullmatch(number):
        return True
    # Without a leading zero or any spacing, a number is as likely to be a product's.
    if number.isdigit() and number[0] != "0":
        return False
    try:
        return any(phonenumbers.is_valid_number(phonenumbers.parse(number, region)) for region in _REGIONS)
    except phonenumbers.NumberParseException:
        return False


def _has_digits(least: int) -> Callable[[str], bool]:
    return lambda text: sum(map(str.isdigit, text)) >= least


def _alone(pattern: str) -> re.Pattern[str]:
    return re.compile(rf"(?<![^\W_])(?P<value>{pattern})(?![^\W_])", re.I)


def _after(cue: str, pattern: str) -> re.Pattern[str]:
    filler = r"(?:\W{1,4}(?:number|no|nr|id|code|is|was|me|us|on|at|to|my|it|s|back)\b){0,5}"
    return re.compile(rf"\b(?:{cue})\b{filler}[^\w+(#$£€]{{1,6}}(?P<value>{pattern})(?![^\W_])", re.I)


_NOT_PHONE = re.compile(r"(\d{4}[-.]\d\d?[-.]\d\d?|\d\d?[-.]\d\d?[-.]\d{4})( \d\d?)?|\d+\.\d+|[1-9]\d{0,2}([ .]000)+")
_PHONE_LAYOUT = re.compile(
    r"(\+|00[1-9]).{8,}|(1[ .-])?(\(\d{2,5}\)[ .-]?\d{3,4}[ .-]?\d{2,4}([ -]\d\d)?|\d{3}[ .-]\d{3}[ .-]\d{4})"
    r"|0\d{1,4}([ .-]\d{2,8}){2,4}|\d{2,3}([ -]\d{2,3}){3,4}"
)
_PHONE = r"\+?\(?\d(?:[ .()\-\u00a0\u2010-\u2013]{0,2}\d){6,16}(?: ?(?:x|ext\.?) ?\d{1,6})?"
_CODE = r"#?(?:[a-z]{1,5}-?)?\d[a-z\d]{0,24}(?:-[a-z\d]{1,12}){0,4}"
_SPACED_CODE = r"[a-z]{0,5}[ -]?\d[a-z\d]{0,20}(?:[ .-]\d{1,10}){0,5}"
_DATE = (
    r"\d{1,4}[/.-]\d\d?[/.-]\d{1,4}"
    r"|(?:\d\d?(?:st|nd|rd|th)?(?: of)? [a-z]{3,9}|[a-z]{3,9} \d\d?(?:st|nd|rd|th)?),? \d{4}"
)
_EMAIL = re.compile(r"(?<![\w.%+-])(?P<value>[\w.%+-]++(?:'[\w.%+-]{1,64})?@[\w-]{1,63}(?:\.[\w-]{1,63}){1,8})")
_IBAN = re.compile(r"(?<![^\W_])[a-z]{2}\d\d(?=((?:[ -]?[a-z\d]){11,30}))", re.I)

# Earlier rules name a span that several find. Every repeat is bounded or possessive, which keeps the search linear.
_RULES: tuple[tuple[str, re.Pattern[str], Callable[[str], bool]], ...] = (
    ("government_id", _alone(r"\d{3}[ -]\d\d[ -]\d{4}"), lambda text: _is_american_id(text.replace(" ", "-"))),
    ("government_id", _alone(r"[a-ceghj-pr-tw-z]{2} ?\d\d ?\d\d ?\d\d ?[a-d]"), bool),
    ("government_id", _alone(r"[\dxyz]\d{7}-?[a-z]"), lambda text: dni.is_valid(text) or nie.is_valid(text)),
    ("government_id", _alone(r"\d{3}\.\d{3}\.\d{3}-\d\d"), cpf.is_valid),
    ("government_id", _alone(r"[12] ?\d\d ?\d\d ?\d[\dab] ?\d{3} ?\d{3} ?\d\d"), nir.is_valid),
    ("government_id", _alone(r"[a-z]{6}\d\d[a-z]\d\d[a-z]\d{3}[a-z]"), codicefiscale.is_valid),
    ("government_id", _alone(r"\d{4} \d{4} \d{4}"), aadhaar.is_valid),
    (
        "government_id",
        _after(
            r"ssn|sin|social security|social insurance|passport|licen[cs]e|national (?:id|insurance)|tax|nhs|id card",
            _SPACED_CODE,
        ),
        _has_digits(6),
    ),
    ("bank", _after(r"account|acct|routing|sort code|bsb|iban", _SPACED_CODE), _has_digits(6)),
    ("order", _after(r"orders?|tracking|booking|reservation|invoice|confirmation|reference", _CODE), _has_digits(4)),
    ("order", _alone(r"1Z[a-z\d]{16}|#[a-z]{0,3}\d{5,20}|\d{3}-\d{7}-\d{7}"), bool),
    ("card", _after(r"ending(?: in| with)?|ends (?:in|with)|last (?:four|4)(?: digits)?(?: are)?", r"\d{4}"), bool),
    # Wider than what is removed on the way in: hiding a look-alike loses nothing.
    ("card", _alone(r"\d{12,19}"), lambda text: text.isascii() and luhn.is_valid(text)),
    ("card", _after(r"card|visa|mastercard|amex", r"\d(?:[ -]?\d){11,18}"), bool),
    ("birth_date", _after(r"born|dob|date of birth|birth ?day|birth ?date", _DATE), bool),
    ("ip", _alone(r"(?:\d{1,3}\.){3}\d{1,3}|[\da-f]{1,4}(?::[\da-f]{0,4}){2,7}"), _is_ip),
    (
        "phone",
        _after(r"(?:tele|cell)?phone|tel|mobile|cell|fax|call|text|ring|reach|contact|whatsapp|my number", _PHONE),
        lambda text: not _NOT_PHONE.fullmatch(text),
    ),
    ("phone", re.compile(rf"(?<![\w$£€#])(?<!\d[.-])(?P<value>{_PHONE})(?![^\W_])", re.I), _is_phone),
    (
        "address",
        _alone(r"[a-z]{1,2}\d[a-z\d]? \d(?!am|pm|st|nd|rd|th|gb)[abd-hjlnp-uw-z]{2}|[a-z]\d[a-z] \d[a-z]\d"),
        bool,
    ),
    ("address", _after(r"zip|zipcode|postcode|post code|postal", r"\d{4,6}(?:-\d{3,4})?"), bool),
    ("address", _alone(r"p\.? ?o\.? box \d{1,6}|(?:psc|unit) \d{1,5},? box \d{1,5}|[adf]po a[aep] \d{5}"), bool),
)


def _is_american_id(text: str) -> bool:
    return ssn.is_valid(text) or itin.is_valid(text)


def _ibans(text: str) -> Iterator[Span]:
    for match in _IBAN.finditer(text):
        # Words may follow a spaced IBAN, so try each place where it could end.
        for word in re.finditer(r"[^ -]+", match[1]):
            end = match.end() + word.end()
            if word.end() >= 11 and iban.is_valid(text[match.start() : end], check_country=False):
                yield Span(match.start(), end, "bank")
                break


def find(text: str) -> Iterator[Span]:
    """Spans that may overlap, the surest first."""
    if "@" in text:
        yield from (Span(*match.span(), "email") for match in _EMAIL.finditer(text))
    if not re.search(r"\d", text):
        return
    yield from cards.find(text)
    yield from _ibans(text)
    for kind, pattern, is_valid in _RULES:
        for match in pattern.finditer(text):
            if is_valid(match["value"]):
                yield Span(*match.span("value"), kind)
