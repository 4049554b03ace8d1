"""Checks on what adapters put in a header and take from a body."""

import json
import math
import re
from typing import Any

MAX_DEPTH = 64
OWN_HEADERS = {"accept", "authorization", "connection", "content-length", "content-type", "host", "transfer-encoding"}
_MAX_REASON = 200


def fits_header(value: str) -> bool:
    return re.fullmatch(r"[!-~]+( [!-~]+)*", value) is not None


def free_header(name: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9_-]+", name):
        raise ValueError("a header's name has only letters, digits, - and _")
    if name.lower() in OWN_HEADERS:
        raise ValueError(f"the {name} header has another use")
    return name


def one_line(text: str) -> str:
    """A service's own words, short and plain enough to show."""
    text = " ".join("".join(c if c.isprintable() else " " for c in text[: 2 * _MAX_REASON]).split())
    return text if len(text) <= _MAX_REASON else text[: _MAX_REASON - 1] + "…"


def parse_json(data: str | bytes) -> Any:
    """Raise ValueError unless the data is JSON that can be journalled and given to a policy: finite and shallow."""
    try:
        value = json.loads(data, parse_float=_finite, parse_constant=_finite)
    except RecursionError:
        raise ValueError("The JSON is nested too deeply.") from None
    level = [value]
    for _ in range(MAX_DEPTH + 1):
        level = [child for parent in level for child in _children(parent)]
        if not level:
            return value
    raise ValueError("The JSON is nested too deeply.")


def _finite(text: str) -> float:
    if not math.isfinite(number := float(text)):
        raise ValueError("The JSON holds a number that is not finite.")
    return number


def _children(value: Any) -> Any:
    if isinstance(value, dict):
        return value.values()
    return value if isinstance(value, list) else ()
