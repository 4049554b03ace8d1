"""Values as a person reads them: display templates, and the rows of a card."""

import json
import re
from datetime import datetime
from typing import Any

from constal.sdk.values import Json

_SLOT = re.compile(r"\{([\w.]+)(?::([\w-]+))?\}")
_SYMBOLS = {"USD": "$", "EUR": "€", "GBP": "£"}


def shown(value: Any, style: str | None = None) -> str:
    """`style` is "date", "date-time" or a currency code. A value that the style would alter is shown as it is."""
    if isinstance(value, bool):
        return "Yes" if value else "No"
    if style and re.fullmatch("[A-Z]{3}", style) and isinstance(value, int | float) and round(value, 2) == value:
        return f"{_SYMBOLS[style]}{value:,.2f}" if style in _SYMBOLS else f"{value:,.2f} {style}"
    if style in ("date", "date-time") and isinstance(value, str):
        try:
            moment = datetime.fromisoformat(value)
        except ValueError:
            return value
        day = f"{moment:%a} {moment.day} {moment:%b %Y}"
        return day if style == "date" else f"{day}, {moment:%H:%M %Z}".strip()
    if isinstance(value, list):
        return ", ".join(shown(item, style) for item in value)
    if isinstance(value, dict):
        return json.dumps(value, ensure_ascii=False)
    return "" if value is None else str(value)


def render(template: str, value: Any) -> str:
    """Fill slots such as {id}, {address.city} and {total:USD}. A list gives one line for each item."""
    if isinstance(value, list):
        return "\n".join(render(template, item) for item in value)
    if not template:
        return (
            "\n".join(f"{r['label']}: {r['value']}" for r in rows(value)) if isinstance(value, dict) else shown(value)
        )
    return _SLOT.sub(lambda slot: shown(pick(value, slot[1]), slot[2]), template)


def pick(value: Any, path: str) -> Any:
    for name in path.split("."):
        value = value.get(name) if isinstance(value, dict) else None
    return value


def rows(values: Json, schema: Json | None = None) -> list[Json]:
    """Every value with its label, in the schema's order."""
    fields = (schema or {}).get("properties", {})
    found = []
    for name in {**fields, **values}:
        if name in values:
            field = fields.get(name, {})
            text = shown(values[name], field.get("x-currency") or field.get("format"))
            found.append({"label": field.get("title") or name.replace("_", " ").capitalize(), "value": text})
    return found
