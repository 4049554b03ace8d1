"""Values as a person reads them: display templates, and the rows of a card."""

import json
import re
from collections.abc import Sequence
from datetime import datetime
from typing import Any

from constal.sdk.values import Json

_SLOT = re.compile(r"\{([\w.]+)(?::([\w.-]+))?\}")
_STYLE = re.compile("[A-Z]{3}|date|date-time")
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
    return _SLOT.sub(lambda slot: shown(pick(value, slot[1]), _style(slot[2], value)), template)


def _style(name: str | None, value: Any) -> str | None:
    """A style can also be the path of a currency code, as in {total:currency}."""
    return str(pick(value, name) or "").upper() if name and not _STYLE.fullmatch(name) else name


def roots(*templates: str) -> set[str]:
    """The top-level names that templates read."""
    paths = [path for template in templates for slot in _SLOT.findall(template) for path in slot]
    return {path.partition(".")[0] for path in paths if path and not _STYLE.fullmatch(path)}


def only(value: Any, paths: Sequence[str]) -> Any:
    """The value with nothing but these fields, such as "address.city". A list is narrowed item by item."""
    if isinstance(value, list):
        return [only(item, paths) for item in value]
    if not isinstance(value, dict):
        return None
    inner = {name: [path[len(name) + 1 :] for path in paths if path.startswith(f"{name}.")] for name in value}
    return {
        name: v if name in paths else only(v, inner[name]) for name, v in value.items() if name in paths or inner[name]
    }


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
