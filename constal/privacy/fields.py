"""Decides which fields of a JSON value are personal, from its schema and from the fields' names."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from constal.sdk.values import Json

PUBLIC = ""
"""The kind of a field that its schema opts out."""

_FORMATS = {"email": "email", "idn-email": "email", "phone": "phone", "tel": "phone", "ipv4": "ip", "ipv6": "ip"}
_PEOPLE = (
    "customer|user|client|member|person|passenger|travell?er|guest|recipient|sender|contact|owner|holder|cardholder"
    "|buyer|shopper|patient|payer|payee|beneficiary|employee|subscriber|profile|account|author|caller|claim|people"
)
_ORDERS = "order|reservation|booking|invoice|shipment|purchase|receipt|transaction|refund|return|fulfill?ment|parcel"
_ID = "(id|number|no|num|nr|ref|reference|code)"


def _table(**patterns: str) -> dict[str, re.Pattern[str]]:
    """Each pattern is for the last words of a name in snake case."""
    return {kind: re.compile(rf"(^|_)({pattern})(e?s)?(_?\d)?$") for kind, pattern in patterns.items()}


_ANYWHERE = _table(
    email="e_?mail(_?address)?",
    ip="ip(_?address)?",
    phone=f"(phone|telephone|tel|mobile|cell|cellphone|fax|whatsapp|msisdn)(_?{_ID})?|contact_number",
    name=f"(first|last|middle|given|family|full|sur|fore|nick|maiden|legal|preferred|billing|shipping|{_PEOPLE})_?name"
    "|[fl]name|name_on_card|signed_by|cardholder",
    address="(address|addr|street)(_?(line|name|number))?|(zip|post|postal)_?code|zip|house_?number|apartment|po_box",
    birth_date="dob|date_of_birth|birth_?(date|day)|born",
    card="(card|cc)_?(number|no|num)|pan|last_?(four|4)(_digits)?|cv[vc]",
    bank=f"iban|bic|sort_code|(account|routing)_?(number|no)|bank_account|(payment(_method)?|card)_{_ID}",
    government_id=f"(ssn|nino|passport|social_security|national_insurance|licen[cs]e|nhs)(_{_ID})?"
    f"|(tax|national|vat|government)_{_ID}|id_number",
    order=f"({_ORDERS}|tracking|confirmation|rma)_?{_ID}|pnr|tracking(_url|_link)?",
    user_id=f"({_PEOPLE}|loyalty|membership|external)_?{_ID}|^sub|login",
    secret="password|passcode|pin|secret|(access|refresh|id)_token|api_key",
)
_RECORDS = _table(
    name="^name",
    address="address|addr|shipping|billing|ship_to|bill_to",
    payment="payment(_method|_history)?|card|bank",
    order=f"({_ORDERS})(_details|_history)?",
    person=f"({_PEOPLE})(_details|_info)?",
    thing="product|variant|item|line|option|plan|category|categorie|brand|store|carrier|tool|function|file|attachment",
)
_PLACE = "city|town|state|province|county|region|locality|district|suburb"
_WITHIN = {
    "name": _table(name="first|last|middle|given|family|full|display"),
    "address": _table(name="name", address=f"{_PLACE}|line|unit|suite|number|formatted|lat|latitude|lo?ng?|longitude"),
    "payment": _table(bank="^id|number", name="^name", amount="amount|balance"),
    "order": _table(order=f"^{_ID}", name="^name", amount="total|subtotal|amount|price", address=_PLACE),
    "order_line": _table(item="^name|title|description|sku|(item|product)_(id|name)", amount="total|amount|price"),
    "person": _table(user_id="^id", name="^name|display_name", address=_PLACE),
    "": _table(name="^name|display_name", address="city|town"),
}
_BARE_VALUES = {"order": "order", "person": "user_id", "payment": "bank", "order_line": "item"}
_LINES = {"items", "line_items", "lines"}
_ORDER_FIELDS = {"status", "subtotal", "total_price", "shipping_address"}
_THING_FIELDS = {"price", "sku", "product_id", "variants", "description", "arguments", "args", "parameters", "stock"}


@dataclass(frozen=True)
class Field:
    """A place in a JSON value."""

    root: Json
    schemas: tuple[Json, ...]
    """All that may apply here."""
    name: str = ""
    record: str = ""
    """What the enclosing record is about."""
    marked: str | None = None
    """The kind that the schema gives this field or one around it."""

    @classmethod
    def top(cls, schema: Json | None) -> "Field":
        schemas = _expand(schema or {}, [schema])
        return cls(schema or {}, schemas, marked=_mark(schemas))

    def members(self, value: Json) -> Iterator[tuple[str, Any, "Field"]]:
        names = {key: _snake(str(key)) for key in value}
        record = self._about(set(names.values()))
        for key, item in value.items():
            found = [_member(schema, key) for schema in self.schemas]
            yield key, item, self._inner(found, names[key], record)

    def element(self) -> "Field":
        found = [[schema.get("items"), schema.get("prefixItems")] for schema in self.schemas]
        return self._inner(found, self.name, self.record)

    def kind(self) -> str | None:
        """Of a string or number here; None if nothing says that it is personal."""
        if self.marked not in (None, "personal"):
            return self.marked
        formats = (_FORMATS.get(str(schema.get("format"))) for schema in self.schemas)
        return (
            next(filter(None, formats), None)
            or _lookup(_ANYWHERE, self.name)
            or _lookup(_WITHIN.get(self.record, {}), self.name)
            or self.marked
        )

    def reference(self) -> str | None:
        """The kind of an id that stands for a whole record, as in "orders": ["W1"]."""
        return _BARE_VALUES.get(self._named() or "")

    def _inner(self, found: list[Any], name: str, record: str) -> "Field":
        schemas = _expand(self.root, found)
        mark = _mark(schemas)
        return Field(self.root, schemas, name, record, self.marked if mark is None else mark)

    def _named(self) -> str | None:
        # A name with digits is an id that keys a record, and says nothing about it.
        named = None if re.search(r"\d\d", self.name) else _lookup(_RECORDS, self.name)
        return "order_line" if named == "thing" and self.record in ("order", "order_line") else named

    def _about(self, names: set[str]) -> str:
        if named := self._named():
            return named
        if any(_ANYWHERE["order"].search(name) for name in names) or (names & _LINES and names & _ORDER_FIELDS):
            return "order"
        if names & _THING_FIELDS:
            return "order_line" if self.record in ("order", "order_line") else "thing"
        kinds = {_lookup(_ANYWHERE, name) for name in names}
        if self.record in ("", "thing") and kinds & {"email", "phone", "name", "birth_date", "address"}:
            return "person"
        return self.record


def _member(schema: Json, key: str) -> Any:
    properties = schema.get("properties")
    return properties[key] if isinstance(properties, dict) and key in properties else schema.get("additionalProperties")


def _snake(name: str) -> str:
    return re.sub(r"[\W_]+|(?<=[a-z])(?=[A-Z])", "_", name[-60:]).lower().strip("_")


def _lookup(table: dict[str, re.Pattern[str]], name: str) -> str | None:
    return next((kind for kind, pattern in table.items() if pattern.search(name)), None)


def _mark(schemas: tuple[Json, ...]) -> str | None:
    marks = [schema["x-personal"] for schema in schemas if "x-personal" in schema]
    if not any(marks):
        return PUBLIC if marks else None
    return next((mark for mark in marks if mark and isinstance(mark, str)), "personal")


def _expand(root: Json, pending: list[Any]) -> tuple[Json, ...]:
    """These schemas, with all that they refer to or are combined from."""
    found: dict[int, Json] = {}
    while pending:
        schema = pending.pop()
        if isinstance(schema, list):
            pending += schema
        elif isinstance(schema, dict) and id(schema) not in found:
            found[id(schema)] = schema
            pending += [_resolve(root, schema.get("$ref")), *map(schema.get, ("allOf", "anyOf", "oneOf"))]
    return tuple(found.values())


def _resolve(root: Json, reference: object) -> Any:
    if not isinstance(reference, str) or not reference.startswith("#"):
        return None
    target: Any = root
    for step in reference.split("/")[1:]:
        target = target.get(step.replace("~1", "/").replace("~0", "~")) if isinstance(target, dict) else None
    return target
