"""Checks that what a reply states traces to what was retrieved. It needs no model and no Django."""

import json
import re
from collections import defaultdict, deque
from collections.abc import Iterable, Iterator, Mapping, Sequence
from decimal import Decimal
from functools import cached_property
from itertools import chain, combinations, count, islice, product
from typing import Any, NamedTuple

from constal.language import arithmetic
from constal.language.action_claims import claims_action
from constal.language.arithmetic import Results
from constal.language.mentions import Mention, mentions
from constal.language.sentences import Sentences

__all__ = ["Evidence", "Sentences", "claims_action"]

_FREE_COUNT = 10  # "Two of your 3 orders" and "step 4" are counted by the writer, not looked up.
_REMEMBERED = 12
_MOST_DERIVED = 50  # In one sentence.
_MOST_EXCHANGES = 5000
_MINUTES = {"minute": 1, "hour": 60, "day": 1440, "week": 10_080}
_MONTHS = {"month": 1, "year": 12}
_MONEY_FIELD = re.compile("price|amount|total|balance|cost|fee|refund|paid|tax|charge|credit|discount|due|cents")
_LIST_MARKER = re.compile(r"(?m)^[ \t#*]{0,12}\d{1,2}[.)](?=\s|\*|$)")


class _Place(NamedTuple):
    """Where a value stands. A column is one field across the records of one table, as the prices in an order are."""

    field: str = ""
    record: int = 0
    table: int = 0
    name: str = ""
    """Of the nearest record that has one."""


class Evidence:
    """Give it the sentences of one reply in order: an amount that traced may be an operand in a later sentence."""

    def __init__(self, values: Iterable[Any], passages: int) -> None:
        """`values` are texts and JSON, parsed or not. `passages` is how many passages may be cited."""
        self._passages = passages
        self._readings: dict[str, set[str]] = defaultdict(set)
        self._values: dict[str, set[Decimal]] = defaultdict(set)
        self._columns: dict[tuple[int, str], list[int]] = defaultdict(list)
        self._namesakes: dict[str, dict[int, set[int]]] = defaultdict(lambda: defaultdict(set))
        self._most_counted = _FREE_COUNT
        self._stated: deque[int] = deque(maxlen=_REMEMBERED)
        self._counts: deque[int] = deque(maxlen=3)
        self._read(values)

    def faults(self, sentence: str) -> list[str]:
        """Each citation, link, identifier and figure that does not trace, as the sentence wrote it."""
        found = mentions(_LIST_MARKER.sub("", sentence))
        untraced = []
        for mention in found:
            if not self._retrieved(mention):
                untraced.append(mention)
            elif _is_amount(mention):
                self._state(mention)
            elif mention.kind in ("number", "period") and 1 < mention.values[0] < 1000 and mention.values[0] % 1 == 0:
                self._counts.append(int(mention.values[0]))
        percents = [float(mention.values[0]) for mention in found if mention.kind == "percent"][:3]
        if len(untraced) <= _MOST_DERIVED:
            for _ in range(2):  # A total may stand before the amounts that it adds up.
                untraced = [mention for mention in untraced if not self._derive(mention, percents)]
        return list(dict.fromkeys(mention.text for mention in untraced))

    def _read(self, values: Iterable[Any]) -> None:
        pending = deque((value, _Place()) for value in values)
        texts: dict[str, None] = {}
        serials = count(1)
        while pending:
            value, place = pending.popleft()
            value = _parsed(value)
            if isinstance(value, Mapping | list | tuple):
                pending.extend(_children(value, place, next(serials)))
                texts |= dict.fromkeys(map(str, value) if isinstance(value, Mapping) else ())
                self._most_counted = max(self._most_counted, len(value))
                self._read_record(value)
            elif (number := _number(value)) is not None:
                self._read_number(number, place)
                self._readings["identifier"].add(str(value))
            elif isinstance(value, str) and re.fullmatch(r"[/#]\S+", value):
                self._readings["link"].add(value)
                texts[value] = None
            elif value is not None:
                texts[str(value)] = None
        self._read_text("\n".join(texts))

    def _read_record(self, record: Any) -> None:
        if not isinstance(record, Mapping):
            return
        numbers = {str(name).lower(): number for name, value in record.items() if (number := _number(value))}
        amounts = [_in_units(number, name) for name, number in numbers.items() if _MONEY_FIELD.search(name)][
            :_REMEMBERED
        ]
        self._columns[-len(self._columns) - 1, "record"] = list(map(_cents, amounts))
        quantity = numbers.get("quantity") or numbers.get("qty") or 1
        self._values["money"].update(amount * quantity for amount in amounts)
        if "currency" in record:  # Payment services count in cents.
            self._values["minor"].update(amount / 100 for amount in amounts if amount % 1 == 0)

    def _read_number(self, number: Decimal, place: _Place) -> None:
        number = _in_units(number, place.field)
        self._values["number"].add(number)
        if _MONEY_FIELD.search(place.field) or number % 1:
            self._values["money"].add(number)
            self._columns[place.table, place.field].append(_cents(number))
            self._namesakes[place.name][place.table].add(_cents(number))
        if number < 1:
            self._values["percent"].add(number * 100)

    def _read_text(self, text: str) -> None:
        for mention in mentions(text):
            self._readings[mention.kind].update(mention.readings)
            if mention.kind == "period":
                self._readings["period"].add(_period(mention))
            if mention.kind == "date":
                self._readings["date"].update(reading.rstrip("0123456789") for reading in mention.readings)
            if mention.kind == "link":
                self._readings["link"].update(re.sub("^https?://", "", reading) for reading in mention.readings)
            if mention.kind != "citation":
                self._values["measure" if mention.kind == "number" and mention.unit else mention.kind].update(
                    mention.values
                )
        # A reply may quote a part of an identifier or link, such as the 1001 of A-1001, and case does not matter.
        self._readings["identifier"].update(re.findall(r"[^\W_]+", text.casefold()), re.findall(r"\d+", text))
        self._readings["identifier"].update(re.sub(r"\W|_", "", token) for token in text.casefold().split())
        self._readings["identifier"] |= self._readings["ending"]

    def _retrieved(self, mention: Mention) -> bool:
        match mention.kind:
            case "citation":
                return 1 <= mention.values[0] <= self._passages
            case "ending":
                return any(reading[-10:] in self._endings for reading in mention.readings)
            case "date" if not any(reading[-1] != "/" for reading in self._readings["date"]):
                return any(reading.rstrip("0123456789") in self._readings["date"] for reading in mention.readings)
            case "identifier" if mention.text.isdigit() and self._has(Decimal(mention.text), "number", "money"):
                return True
            case "link" | "identifier" | "date" | "time":
                return not self._readings[mention.kind].isdisjoint(mention.readings)
            case "period":
                return _period(mention) in self._readings["period"] or self._has(mention.values[0], "number")
            case "money" | "percent":
                kinds = ("money", "minor", "number") if mention.kind == "money" else ("percent", "number")
                return any(self._has(value, *kinds) for value in mention.values)
            case "number":
                return any(self._is_known_number(value, mention) for value in mention.values)

    def _is_known_number(self, value: Decimal, mention: Mention) -> bool:
        counted = not mention.unit and mention.text.isdigit() and value <= self._most_counted
        return counted or self._has(value, *self._values) or mention.text.casefold() in self._readings["identifier"]

    def _has(self, value: Decimal, *kinds: str) -> bool:
        return any(value in self._values.get(kind, ()) for kind in kinds)

    def _state(self, mention: Mention) -> None:
        self._stated.append(_cents(mention.values[0]))

    def _derive(self, mention: Mention, percents: Sequence[float]) -> bool:
        if not _is_amount(mention) or mention.values[0] * 100 % 1:
            return False
        amount = _cents(mention.values[0])
        derived = amount == 0 or any(results.explain(amount) for results in self._derivations(percents))
        if derived:
            self._state(mention)
        return derived

    def _derivations(self, percents: Sequence[float]) -> Iterator[Results]:
        stated = list(self._stated)
        percents = percents or [float(percent) for percent in sorted(self._values["percent"])[:3]]
        yield Results(arithmetic.pairs(stated[-3:]))
        yield Results(chain(arithmetic.pairs(stated), arithmetic.balances(stated)))
        yield Results(arithmetic.sums(stated, 4))
        yield Results(arithmetic.scaled(stated[-3:] or self._amounts, [2, *self._counts], percents))
        yield Results(abs(old - new) for old, new in self._exchanges if old in stated or new in stated)
        yield from self._from_evidence
        yield Results(arithmetic.against(stated[-2:], self._amounts))

    @cached_property
    def _from_evidence(self) -> list[Results]:
        columns = [column for column in self._columns.values() if len(column) > 1]
        return [
            Results(map(sum, columns)),
            Results(chain.from_iterable(arithmetic.sums(column, 6) for column in columns if len(column) <= 6)),
            Results(abs(old - new) for old, new in self._exchanges),
            Results(arithmetic.pairs(self._amounts)),
        ]

    @cached_property
    def _exchanges(self) -> list[tuple[int, int]]:
        """Pairs of one thing's amounts in two tables, such as the price paid and that of a variant."""
        tables = (two for name, own in self._namesakes.items() if name for two in combinations(own.values(), 2))
        return list(islice((pair for two in tables for pair in product(*two)), _MOST_EXCHANGES))

    @cached_property
    def _amounts(self) -> list[int]:
        return sorted({_cents(amount) for amount in self._values["money"]})

    @cached_property
    def _endings(self) -> set[str]:
        known = [token for token in self._readings["identifier"] if token.isdigit()]
        return {token[-length:] for token in known for length in range(2, 11)}


def _children(value: Mapping[Any, Any] | Sequence[Any], place: _Place, serial: int) -> list[tuple[Any, _Place]]:
    if not isinstance(value, Mapping):
        return [(item, _Place(place.field, serial, place.record, place.name)) for item in value]
    name = value.get("name") or value.get("title")
    name = name if isinstance(name, str) else place.name
    return [(item, _Place(str(field).lower(), serial, place.record, name)) for field, item in value.items()]


def _is_amount(mention: Mention) -> bool:
    return mention.kind == "money" or (mention.kind == "number" and bool(re.search(r"[.,]\d\d$", mention.text)))


def _period(mention: Mention) -> str:
    """Two weeks are 14 days, but no number of days is a month."""
    if mention.unit in _MINUTES:
        return f"{float(mention.values[0] * _MINUTES[mention.unit])} minutes"
    return f"{float(mention.values[0] * _MONTHS[mention.unit])} months"


def _parsed(value: Any) -> Any:
    if isinstance(value, str) and value.lstrip().startswith(("{", "[")):
        try:
            return json.loads(value)
        except (ValueError, RecursionError):
            pass
    return value


def _number(value: Any) -> Decimal | None:
    """Without its sign, which a reply puts into words, and without the noise of floating point."""
    if isinstance(value, str) and re.fullmatch(r"-?\d{1,15}\.\d{1,20}", value):
        value = Decimal(value)
    if isinstance(value, bool) or not isinstance(value, int | float | Decimal):
        return None
    number = Decimal(value)
    return round(abs(number), 6) if number.is_finite() and abs(number) < 10**15 else None


def _in_units(number: Decimal, field: str) -> Decimal:
    return number / 100 if "cents" in field or "minor" in field else number


def _cents(amount: Decimal) -> int:
    return round(amount * 100)
